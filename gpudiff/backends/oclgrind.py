"""Oclgrind, an OpenCL simulator that reports races and bad accesses which executing drivers hide."""

import math
import os
import re
from typing import Any

from gpudiff.arena import new_descriptor
from gpudiff.backends.base import Fault, Skip
from gpudiff.backends.opencl import OpenCL
from gpudiff.backends.opencl_memory import ExactMemory
from gpudiff.dtypes import Array
from gpudiff.plan.launch import Launch, Program

_MAX_THREADS = 1 << 14
_REASONS = {
    "Invalid": "overrun",
    "Index": "overrun",
    "Unaligned": "overrun",
    "Uninitiali": "unwritten",
    "Controlflow": "unwritten",
}


class Oclgrind(OpenCL):
    def __init__(self, device: Any) -> None:
        self.log, self.read = new_descriptor(), 0
        # It reads these when a context is made. By default it goes silent after 1,000 errors.
        os.environ.update(OCLGRIND_DATA_RACES="1", OCLGRIND_UNINITIALIZED="1", OCLGRIND_MAX_ERRORS=str(2**31 - 1))
        os.environ.update(OCLGRIND_LOG=f"/dev/fd/{self.log}")
        super().__init__(device)
        self.memory = ExactMemory(self.cl, self.queue)
        self._new_reports()  # it does not follow the host memory that the probe uses
        self.info.id, self.info.hardware, self.info.max_elements = "opencl:oclgrind", False, 1200
        self.info.queues = False  # each report must meet its launch
        self.info.quirks.append("a slow simulator that finds races and bad accesses; it gets a few small checks")

    def _build(self, text: str, options: tuple[str, ...]) -> Any:
        # It claims OpenCL C 3.0, and cannot compile even an empty file as that.
        options = tuple(option.replace("-cl-std=CL3.0", "-cl-std=CL2.0") for option in options)
        return super()._build(text, (*options, "-cl-opt-disable"))

    def compile(self, program: Program) -> Any:
        try:
            return super().compile(program)
        finally:
            _skip_if_fatal(self._new_reports())  # as when the kernel calls a built-in function that it lacks

    def run(self, launch: Launch, compiled: list[Any], before: list[Array]) -> list[Array]:
        if any(math.prod(d.groups) * math.prod(d.group_size or ()) > _MAX_THREADS for d in launch.dispatches):
            raise Skip("the launch is too large to simulate")
        try:
            after = super().run(launch, compiled, before)
        finally:
            log = self._new_reports()
        _skip_if_fatal(log)
        if log:
            raise _fault(log)
        return after

    def _new_reports(self) -> str:
        log = os.pread(self.log, 1 << 14, self.read).decode(errors="replace").strip()
        self.read = max(self.read, os.fstat(self.log).st_size)
        os.ftruncate(self.log, 0)  # it goes on writing at its own offset, past a hole
        return log


def _skip_if_fatal(log: str) -> None:
    if found := re.search(r"FATAL ERROR.*\s*(.*)", log):
        raise Skip(f"Oclgrind cannot simulate this: {found[1]}")


def _fault(log: str) -> Fault:
    """The first report, with the source lines that it names."""
    report = re.split(r"\n(?=\S)", log)[0]
    title = re.sub(r" address 0x\w+", "", report.partition("\n")[0])
    places = [f"{file}:{line}" for line, file in re.findall(r"At line (\d+)(?: \(column \d+\))? of (.*):", report)]
    reason = next((reason for start, reason in _REASONS.items() if title.startswith(start)), "race")
    return Fault(reason, f"{title}{' at ' * bool(places)}{' and '.join(dict.fromkeys(places))}")
