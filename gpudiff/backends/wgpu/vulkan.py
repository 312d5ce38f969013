"""The Vulkan drivers to look in. The runtimes' backends share them."""

import ctypes
import os

from gpudiff.backends import install
from gpudiff.backends.base import Driver


def vulkan_drivers() -> list[Driver]:
    """Our lavapipe, then whatever the system has. Call `load_vulkan` in the worker."""
    ours = install.installed("lavapipe")
    if ours is None:
        return [Driver({})]
    icd = str(next(ours.glob("share/vulkan/icd.d/*.json")))
    own = {"VK_DRIVER_FILES": icd, "GPUDIFF_VULKAN_LOADER": str(ours / "lib/libvulkan.so.1")}
    return [Driver(own | {"GPUDIFF_VULKAN_ONLY": "1"}), Driver({})]


def load_vulkan() -> None:
    """Once a loader is in the process, later requests for it by name get that one."""
    if loader := os.environ.get("GPUDIFF_VULKAN_LOADER"):
        ctypes.CDLL(loader, ctypes.RTLD_GLOBAL)
