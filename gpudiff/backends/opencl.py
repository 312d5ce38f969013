"""OpenCL C kernels, through pyopencl."""

import importlib.util
import math
import os
import re
import shutil
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpudiff.backends import install
from gpudiff.backends.base import (
    GROUP_BUFFERS,
    OUT_OF_MEMORY,
    ROUNDING_PROBE,
    TRUNCATES,
    Device,
    Driver,
    Fault,
    Skip,
    slug,
)
from gpudiff.backends.moat import Moat, have_room_for
from gpudiff.backends.opencl_memory import DeviceMemory, HostMemory, Memory
from gpudiff.dtypes import Array
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.launch import Argument, Constants, Dispatch, Launch, Local, Program

REMEDY = f"{install.COMMAND} pocl"

_PROBE = "kernel void probe(global float *x) { x[2] = x[0] + x[1]; }"
_PLATFORMS = {"Portable Computing Language": "pocl"}


def drivers() -> list[Driver]:
    """One process for each ICD: two drivers in one process can abort it, or hide each other."""
    ours = install.installed("pocl")
    system = Path(os.environ.get("OCL_ICD_VENDORS") or "/etc/OpenCL/vendors")
    pyopencl = importlib.util.find_spec("pyopencl")
    wheels = Path(str(pyopencl and pyopencl.origin)).parent / ".libs"  # where drivers from PyPI register
    icds = [
        *(sorted(system.glob("*.icd")) if system.is_dir() or system.parent.name == "OpenCL" else [system]),
        *filter(None, os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep)),
        *sorted(wheels.glob("*.icd")),
    ]
    shared = {"OCL_ICD_FILENAMES": None, "POCL_WORK_GROUP_SPECIALIZATION": "0", "PYOPENCL_NO_CACHE": "1"}
    # PoCL 7.1's default way of running a work-group drops the guard from a store that follows barriers in a loop.
    shared["POCL_WORK_GROUP_METHOD"] = os.environ.get("POCL_WORK_GROUP_METHOD", "cbs")
    libraries: dict[str, str] = {}  # one may be listed twice
    for icd in map(str, [*(ours.glob("etc/OpenCL/vendors/*.icd") if ours else ()), *icds]):
        libraries.setdefault(_library(Path(icd)), icd)
    found = [Driver({"OCL_ICD_VENDORS": icd, **shared}) for icd in libraries.values()] or [Driver(shared)]
    return [found[0]._replace(only="opencl:pocl"), *found[1:]] if ours else found


def _library(icd: Path) -> str:
    """Its file's name alone, unless it lies outside the loader's own folders."""
    library = Path(icd.read_text(errors="replace").strip()) if icd.suffix == ".icd" and icd.is_file() else icd
    return (
        library.name.partition(".so")[0]
        if not library.is_absolute() or library.parts[1] in ("usr", "lib")
        else str(library)
    )


def find() -> list[Callable[[], Device]]:
    import pyopencl as cl

    from gpudiff.backends.oclgrind import Oclgrind

    os.environ["PYOPENCL_HOME"] = os.devnull  # or its loader adds every driver from PyPI to this process
    try:
        devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    except cl.Error:  # as the loader reports that there are none
        return []
    return [partial(Oclgrind if device.platform.name == "Oclgrind" else OpenCL, device) for device in devices]


class OpenCL(Device):
    def __init__(self, device: Any) -> None:
        import pyopencl

        self.cl: Any = pyopencl
        warnings.simplefilter("ignore", pyopencl.CompilerWarning)  # it would show up in a later crash's message
        self.device, self.context = device, self.cl.Context([device])
        self.queue = self.cl.CommandQueue(self.context)
        self.extensions, self.max_extents = device.extensions.split(), device.max_work_item_sizes
        on_cpu = bool(device.type & self.cl.device_type.CPU)
        platform = _PLATFORMS.get(device.platform.name) or slug(device.platform.name)
        if platform == "pocl" and not shutil.which("ld"):
            raise RuntimeError("PoCL needs a linker, `ld`, on PATH; install binutils")
        self.in_place, total = self._probe(on_cpu)
        self.memory: Memory = (HostMemory if self.in_place else DeviceMemory)(self.cl, self.queue)
        vendor = "PoCL" if platform == "pocl" else device.platform.name
        version = re.findall(r"(\d)\.(\d)", device.version)[0]
        self.info = DeviceInfo(
            id=f"opencl:{platform if on_cpu else slug(device.name)}",
            name=device.name.strip(),
            driver=f"{vendor} {device.driver_version.removeprefix(vendor).strip()}",
            api="opencl-embedded" if device.profile == "EMBEDDED_PROFILE" else "opencl",
            hardware=not on_cpu,
            truncates={"f32": total == 1, "f16": self._truncates_half()},
            quirks=[TRUNCATES] * (total == 1)
            + ["no half arithmetic (cl_khr_fp16)"] * ("cl_khr_fp16" not in self.extensions),
            macros=dict.fromkeys(self.extensions, "1") | {"__OPENCL_VERSION__": "{}{}0".format(*version)},
            max_group_size=device.max_work_group_size,
            max_groups=2**31 - 1,
            local_memory=device.local_mem_size,
            max_buffer=device.max_mem_alloc_size,
            subgroup_size=device.warp_size_nv if "cl_nv_device_attribute_query" in self.extensions else 0,
            f16="cl_khr_fp16" in self.extensions,
            queues=not self.in_place or have_room_for(2 * GROUP_BUFFERS),
        )

    def _truncates_half(self) -> bool:
        """cl_khr_fp16 lets a device offer only rounding to zero."""
        nearest = self.cl.device_fp_config.ROUND_TO_NEAREST
        return "cl_khr_fp16" in self.extensions and not self.device.half_fp_config & nearest

    def _probe(self, on_cpu: bool) -> tuple[bool, float]:
        """Whether kernels work directly in our memory, and the rounding probe's sum."""
        values = Moat().hold(np.array([*ROUNDING_PROBE, *[0] * 254], np.float32).view(np.uint8)).view(np.float32)
        buffer = self.cl.Buffer(self.context, self.cl.mem_flags.USE_HOST_PTR, hostbuf=values)
        kernel = self.cl.Kernel(self._build(_PROBE, ()), "probe")
        kernel.set_arg(0, buffer)
        self.cl.enqueue_nd_range_kernel(self.queue, kernel, (1,), None).wait()
        direct, result = (
            on_cpu and bool(values[2]) and not os.environ.get("GPUDIFF_OPENCL_COPIES"),
            np.empty_like(values),
        )
        self.cl.enqueue_copy(self.queue, result, buffer)
        if not 1 <= result[2] < 1.001:
            raise RuntimeError(f"{self.device.name} cannot add two numbers")
        return direct, float(result[2])

    def _build(self, text: str, options: tuple[str, ...]) -> Any:
        return self.cl.Program(self.context, text).build(list(options))

    def compile(self, program: Program) -> Any:
        try:
            return self._kernel(program, program.text)
        except Skip:  # perhaps only another kernel in the file needs what the device lacks
            if not program.trimmed:
                raise
        return self._kernel(program, program.trimmed)

    def _kernel(self, program: Program, text: str) -> Any:
        try:
            built = self._build(text, program.options)
            return None if program.unreadable else self.cl.Kernel(built, program.signature.entry)
        except self.cl.Error as error:
            if error.code == self.cl.status_code.INVALID_KERNEL_NAME:
                raise Skip(f"the device built the file, but cannot load {program.signature.entry}") from None
            log = "\n".join(line for line in str(error).splitlines() if re.search(r"error|fatal", line, re.I))
            if lacking := self._lacking(text, re.sub(r"[^:\n]+:\d+:\d+", "", log)):
                raise Skip(f"the device lacks {lacking}") from None
            if program.options and not self._accepts(program.options):
                raise Skip(f"the device's compiler refuses {' '.join(program.options)}") from None
            raise Fault("compile", log or str(error)) from None

    def _accepts(self, options: tuple[str, ...]) -> bool:
        """Whether these options can build even our own kernel."""
        try:
            self._build(_PROBE, options)
        except self.cl.Error:
            return False
        return True

    def _lacking(self, text: str, log: str) -> str | None:
        """The extension that explains a failed build, if the device does not have it."""
        needs = {
            "cl_khr_fp16": r"\bhalf\d*\b|__fp16|cl_khr_fp16",
            "cl_khr_fp64": r"\bdouble\d*\b|cl_khr_fp64",
            "cl_khr_subgroups": r"(?<!intel_)sub_group",
            "cl_intel_subgroups": r"intel_sub_group",
        }
        needs |= {
            name: name for name in re.findall(r"#\s*pragma\s+OPENCL\s+EXTENSION\s+(cl_\w+)", text) if name not in needs
        }
        return next(
            (name for name, sign in needs.items() if name not in self.extensions and re.search(sign, log)), None
        )

    def run(self, launch: Launch, compiled: list[Any], before: list[Array]) -> list[Array]:
        if launch.nbytes > self.info.max_buffer:
            raise Skip(f"the tensors are over the device's limit of {self.info.max_buffer:,} bytes for a buffer")
        try:
            buffers = self.memory.upload(launch, before)
            held = []  # a kernel does not keep its arguments alive until it is queued
            for kernel, dispatch in zip(compiled, launch.dispatches, strict=True):
                held.append([self._argument(argument, buffers) for argument in dispatch.arguments])
                self._enqueue(kernel, dispatch, held[-1])
            return self.memory.download()
        except self.cl.Error as error:
            raise self._failure(error) from None

    def finish(self) -> None:
        try:
            self.memory.finish()
        except self.cl.Error as error:
            raise self._failure(error) from None

    def _failure(self, error: Any) -> Exception:
        codes = self.cl.status_code
        if error.code in (codes.MEM_OBJECT_ALLOCATION_FAILURE, codes.OUT_OF_HOST_MEMORY):
            return Skip(OUT_OF_MEMORY)
        return Fault("crash", str(error))

    def _argument(self, argument: Argument, buffers: list[Any]) -> Any:
        if isinstance(argument, Constants):
            return self.cl.Buffer(self.context, self.cl.mem_flags.COPY_HOST_PTR, hostbuf=argument.data or bytes(4))
        if isinstance(argument, Local):
            return self.cl.LocalMemory(argument.nbytes)
        return buffers[argument] if isinstance(argument, int) else argument

    def _enqueue(self, kernel: Any, dispatch: Dispatch, arguments: list[Any]) -> None:
        cl, size = self.cl, dispatch.group_size
        for i, argument in enumerate(arguments):
            kernel.set_arg(i, argument)
        limit = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, self.device)
        if size and (math.prod(size) > limit or any(map(int.__gt__, size, self.max_extents))):
            raise Skip(f"a group of {list(size)} is over the device's limit for this kernel, {limit}")
        local = sum(argument.nbytes for argument in dispatch.arguments if isinstance(argument, Local))
        local = max(local, kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, self.device))
        if local > self.info.local_memory:
            raise Skip(f"{local:,} bytes of local memory are over the device's {self.info.local_memory:,}")
        if all(dispatch.groups):
            cl.enqueue_nd_range_kernel(self.queue, kernel, *dispatch.nd_range)
