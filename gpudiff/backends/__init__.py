"""Running launches on devices, each in a process of its own.

A backend is a module here, named as its devices' ids start. It has:

    REMEDY                      the command that brings it a device
    drivers() -> list[Driver]   the processes to look in; it runs in the main process, so it loads no driver
    find() -> list[Opener]      in such a process, a way to open each device
"""

import importlib
from collections.abc import Callable
from typing import Protocol, cast

from gpudiff.backends.base import Device, Driver

NAMES = ("wgpu", "opencl", "cuda", "onnxruntime", "ggml", "openvino", "python")


class Backend(Protocol):
    REMEDY: str

    def drivers(self) -> list[Driver]: ...

    def find(self) -> list[Callable[[], Device]]: ...


def backend(name: str) -> Backend:
    return cast(Backend, importlib.import_module(f"{__name__}.{name}"))
