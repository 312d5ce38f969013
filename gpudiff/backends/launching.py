"""What every launcher has in common."""

import importlib.util
import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

Json = dict[str, Any]
Buffers = dict[str, Any]  # by name, each a numpy array of bytes with guards at both ends
Changes = Iterable[tuple[str, Any]]  # the names and new contents of the buffers that a launch may have changed

REFUSED = 77  # the process's exit code, where a runtime can refuse a launch only by ending it
CUT_SHORT = "cut-short"  # a Fault's reason where the driver ended a loop, which may be endless or only long
OUT_OF_MEMORY = "the device is out of memory"
GROUP_BYTES, GROUP_BUFFERS = 1 << 22, 96  # the most that a device is given before `finish`, if it queues launches

# A device that rounds to nearest gets 1 + 2^-23 for this sum; one that truncates gets 1.
ROUNDING_PROBE = (1.0, 0.75 * 2**-23)
TRUNCATES = "its additions truncate, so long sums get the worst-case budget"


class Skip(Exception):
    """The device does not support this launch, and the kernel is not to blame."""


class Fault(Exception):
    """The launch failed, whatever its outputs are. After a fatal one, the device gets a new process."""

    def __init__(self, reason: str, message: str, is_fatal: bool | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.is_fatal = reason == "crash" if is_fatal is None else is_fatal


class Driver(NamedTuple):
    """The settings of a process to look for devices in. Where ids clash, the earlier driver keeps the bare one."""

    environment: Mapping[str, str | None]  # None unsets a variable
    efforts: tuple[str, ...] = ("quick", "normal", "deep")
    only: str | None = None  # its one device's id, where that is known beforehand
    suffix: str = ""  # for the ids of its devices
    solitary: bool = False  # a device never gets a second worker


class Software(NamedTuple):
    """A driver that `gpudiff drivers install` takes from conda-forge."""

    name: str
    packages: tuple[str, ...]
    instead: str  # what to use where it cannot be installed
    platforms: tuple[str, ...] = ("linux",)
    by_default: bool = True
    licence: str = ""  # where it is not open source


class BaseLauncher(ABC):
    """An open device. Opening one proves that it can run a kernel, and raises if it cannot."""

    software: tuple[Software, ...] = ()
    about: Json  # the device's id, name, driver and api, and any other fields of gpudiff's DeviceInfo
    remark: str | None = None  # `run` may set it, for the check's record: which precision ran, say

    @classmethod
    def drivers(cls) -> list[Driver]:
        """List the processes to look in. This runs in the main process, so it must load no driver."""
        return [Driver({})]

    @classmethod
    def drivers_of(cls, package: str) -> list[Driver]:
        """As `drivers`, for the devices that a release of this package brings."""
        return cls.drivers()

    @classmethod
    def find(cls) -> list[Callable[[], "BaseLauncher"]]:
        """Return a way to open each device of this process's driver."""
        return [cls]

    @classmethod
    def needs(cls, device: str) -> tuple[list[str], str]:
        """Return the pip packages that a bug report on this device asks for, and a paragraph on how to get a driver."""
        return [], ""

    def compile(self, program: Json) -> Any:
        """Build one pass of a kernel. A program with no `entry` is built only to hear the compiler's complaints."""
        raise NotImplementedError

    @abstractmethod
    def run(self, request: Json, compiled: list[Any], buffers: Buffers) -> Changes:
        """Start a launch. The buffers are read-only, and the result is not read until after `finish`."""

    def finish(self) -> None:  # noqa: B027
        """Wait for the launches that are queued. They run in order, and each sees only its own buffers."""


def has_module(name: str) -> bool:
    return importlib.util.find_spec(name) is not None


def round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def shader_api() -> str:
    """Return the API whose accuracy a runtime's GPU kernels get, where the runtime states none."""
    return "metal" if sys.platform == "darwin" else "wgsl"


def slug(name: str) -> str:
    """Shorten a device's name for its id: `NVIDIA H100 80GB HBM3` becomes `h100`."""
    name = re.sub(r"\([^)]*\)|/.*", " ", name.lower())
    words = re.sub(r"\b(nvidia|geforce|amd|graphics|gpu|\d+gb|hbm\w*|sxm\d*|pcie)\b", " ", name)
    return "-".join(re.findall(r"[a-z0-9]+", words) or re.findall(r"[a-z0-9]+", name)) or "device"


def prefix(software: Software) -> Path:
    """Return the driver's own folder in the user's cache. Drivers cannot share one, as they need different LLVMs."""
    return cache_folder() / "drivers" / software.name


def cache_folder() -> Path:
    caches = {"darwin": Path.home() / "Library/Caches", "win32": os.environ.get("LOCALAPPDATA")}
    cache = caches.get(sys.platform, os.environ.get("XDG_CACHE_HOME")) or Path.home() / ".cache"
    return Path(os.environ.get("GPUDIFF_CACHE") or Path(cache, "gpudiff")).absolute()


def installed(software: Software) -> Path | None:
    stamp = prefix(software) / "installed"  # written last
    return stamp.parent if stamp.is_file() and stamp.read_text() == repr(software.packages) else None


def how_to_get(software: Software, settings: str) -> str:
    """Tell a bug report's reader how to get a software driver."""
    packages = " ".join(f'"{package}"' for package in software.packages)
    return (
        f"The script finds the {software.name} of `gpudiff drivers install {software.name}`. Without gpudiff, "
        f"`conda create -p ./driver -c conda-forge {packages}` brings the same one; then set {settings}."
    )
