"""What every backend has in common."""

import importlib.util
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from gpudiff.dtypes import Array
from gpudiff.filters import EFFORTS
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.launch import Launch, Program

REFUSED = 77  # a worker's exit code, where a runtime can refuse a launch only by ending the process
GROUP_BYTES, GROUP_BUFFERS = 1 << 22, 96  # the most that a device that queues is given together
OUT_OF_MEMORY = "the device is out of memory"


class Driver(NamedTuple):
    """A process to look for devices in. Earlier drivers keep the bare ids."""

    environment: Mapping[str, str | None]  # None unsets a variable
    efforts: tuple[str, ...] = EFFORTS
    only: str | None = None  # its one device's id, where that is known beforehand
    suffix: str = ""  # for the ids of its devices
    solitary: bool = False  # a device never gets a second worker


class Skip(Exception):
    """The device cannot run this, and the kernel is not to blame."""


class Fault(Exception):
    """A failure that needs no look at the outputs. After a `crash` the device gets a new process."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Device(ABC):
    """Opening one proves that it can run a kernel, and raises if it cannot."""

    info: DeviceInfo
    in_place = False  # its kernels run in our own memory, so it wants large buffers writable and moated
    remark: str | None = None  # `run` may set it, for the check's record: which precision ran, say

    def compile(self, program: Program) -> Any:
        raise NotImplementedError

    @abstractmethod
    def run(self, launch: Launch, compiled: list[Any], before: list[Array]) -> Iterable[Array]:
        """Takes each buffer's bytes with their guards, and gives them as the kernel left them.

        It may work in those that are writable. The result is not read until after `finish`.
        """

    def finish(self) -> None:  # noqa: B027
        """Waits for the launches that are queued. They run in order, and each finds only its own buffers."""


def has_module(name: str) -> bool:
    return importlib.util.find_spec(name) is not None


def shader_api() -> str:
    """Whose accuracy a runtime's GPU kernels get, where it states none: that of the hardware's own functions."""
    return "metal" if sys.platform == "darwin" else "wgsl"


def slug(name: str) -> str:
    """A device's name as part of an id: `NVIDIA H100 80GB HBM3` is `h100`."""
    name = re.sub(r"\([^)]*\)|/.*", " ", name.lower())
    words = re.sub(r"\b(nvidia|geforce|amd|graphics|gpu|\d+gb|hbm\w*|sxm\d*|pcie)\b", " ", name)
    return "-".join(re.findall(r"[a-z0-9]+", words) or re.findall(r"[a-z0-9]+", name)) or "device"


# A device that rounds to nearest gets 1 + 2^-23 for this sum; one that truncates gets 1.
ROUNDING_PROBE = (1.0, 0.75 * 2**-23)
TRUNCATES = "its additions truncate, so long sums get the worst-case budget"
