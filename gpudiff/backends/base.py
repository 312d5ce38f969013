"""What every backend has in common."""

import importlib.util
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from gpudiff.dtypes import Array
from gpudiff.filters import EFFORTS
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.launch import Launch, Program

REFUSED = 77  # a worker's exit code, where a runtime can refuse a launch only by ending the process


class Driver(NamedTuple):
    """A process to look for devices in. Earlier drivers keep the bare ids."""

    environment: Mapping[str, str | None]  # None unsets a variable
    efforts: tuple[str, ...] = EFFORTS
    only: str | None = None  # its one device's id, where that is known beforehand
    suffix: str = ""  # for the ids of its devices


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
    arena: int  # the descriptor of the file that holds the current launch's buffers
    remark: str | None = None  # `run` may set it, for the check's record: which precision ran, say

    def compile(self, program: Program) -> Any:
        raise NotImplementedError

    @abstractmethod
    def run(self, launch: Launch, compiled: list[Any], before: list[Array]) -> Sequence[Array]:
        """Takes each buffer's bytes, read-only and with their guards, and gives them as the kernel left them."""

    def start(self, launch: Launch, compiled: list[Any], before: list[Array]) -> Callable[[], Sequence[Array]]:
        """As `run`, but the result is fetched later. A device with a `lookahead` returns before it has finished."""
        after = self.run(launch, compiled, before)
        return lambda: after


def has_module(name: str) -> bool:
    return importlib.util.find_spec(name) is not None


def slug(name: str) -> str:
    """A device's name as part of an id: `NVIDIA H100 80GB HBM3` is `h100`."""
    name = re.sub(r"\([^)]*\)|/.*", " ", name.lower())
    words = re.sub(r"\b(nvidia|geforce|amd|graphics|gpu|\d+gb|hbm\w*|sxm\d*|pcie)\b", " ", name)
    return "-".join(re.findall(r"[a-z0-9]+", words) or re.findall(r"[a-z0-9]+", name)) or "device"


# A device that rounds to nearest gets 1 + 2^-23 for this sum; one that truncates gets 1.
ROUNDING_PROBE = (1.0, 0.75 * 2**-23)
TRUNCATES = "its additions truncate, so long sums get the worst-case budget"
