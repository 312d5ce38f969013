"""WGSL kernels, through wgpu."""

import os
from collections.abc import Callable
from functools import partial

from gpudiff.backends import install
from gpudiff.backends.base import Device, Driver
from gpudiff.backends.wgpu.cffi_types import parse_only_what_is_named
from gpudiff.backends.wgpu.vulkan import load_vulkan, vulkan_drivers

__all__ = ["REMEDY", "drivers", "find", "load_vulkan", "vulkan_drivers"]

REMEDY = f"{install.COMMAND} lavapipe"


def drivers() -> list[Driver]:
    """A deep run also tries our lavapipe at its other subgroup sizes."""
    found = vulkan_drivers()
    if install.installed("lavapipe"):
        found[0] = found[0]._replace(only="wgpu:vulkan:llvmpipe")
    widths = (128, 512) if install.installed("lavapipe") else ()
    return found + [
        Driver(
            {**found[0].environment, "LP_NATIVE_VECTOR_WIDTH": str(bits)}, ("deep",), suffix=f"-subgroup{bits // 32}"
        )
        for bits in widths
    ]


def find() -> list[Callable[[], Device]]:
    load_vulkan()
    parse_only_what_is_named()
    import wgpu.backends.wgpu_native.extras

    from gpudiff.backends.wgpu.device import WebGPU

    if os.environ.get("GPUDIFF_VULKAN_ONLY"):
        wgpu.backends.wgpu_native.extras.set_instance_extras(backends=["Vulkan"])
    return [partial(WebGPU, adapter) for adapter in wgpu.gpu.enumerate_adapters_sync()]
