"""CUDA kernels from source, through NVRTC and cuda.core."""

import ctypes
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpudiff.backends.base import Device, Driver, Fault, Skip, has_module, slug
from gpudiff.backends.nvrtc import compile_cubin
from gpudiff.dtypes import Array
from gpudiff.plan.device import MACROS, DeviceInfo
from gpudiff.plan.launch import FRONT, Constants, Dispatch, Launch, Pointer, Program
from gpudiff.source.signature import Signature

REMEDY = "it takes an NVIDIA GPU, and pip install 'cuda-core[cu13]' (or cu12)"

_PROBE = Program("", "probe", "__global__ void probe() {}", (), Signature("probe", ()), (), {})
_MAX_GRID = (2**31 - 1, 65535, 65535)


def drivers() -> list[Driver]:
    return [Driver({})] * has_module("cuda")


def find() -> list[Callable[[], Device]]:
    from cuda.bindings import driver

    try:
        _call(driver.cuInit(0))
    except (RuntimeError, Fault):  # no driver, or no GPU
        return []
    return [partial(Cuda, index) for index in range(_call(driver.cuDeviceGetCount()))]


def _call(result: tuple[Any, ...]) -> Any:
    """The driver's functions return a status, then their value."""
    if status := result[0]:
        raise (
            Skip("the device is out of memory")
            if status.name.endswith("OUT_OF_MEMORY")
            else Fault("crash", status.name)
        )
    return result[-1]


class Cuda(Device):
    def __init__(self, index: int) -> None:
        from cuda import core
        from cuda.bindings import driver

        self.driver: Any = driver
        device = core.Device(index)
        device.set_current()
        major, minor = device.compute_capability
        self.arch, version = f"sm_{major}{minor}", _call(driver.cuDriverGetVersion())
        self.pool: dict[int, tuple[int, int]] = {}
        self.info = DeviceInfo(
            id=f"cuda:{slug(device.name)}",
            name=device.name,
            driver=f"CUDA {version // 1000}.{version % 1000 // 10}",
            api="cuda",
            hardware=True,
            macros=MACROS["cuda"] | {"__CUDA_ARCH__": f"{major}{minor}0"},
            max_group_size=device.properties.max_threads_per_block,
            max_groups=_MAX_GRID[1],
            local_memory=device.properties.max_shared_memory_per_block_optin,
            max_buffer=_call(driver.cuDeviceTotalMem(index)),
            subgroup_size=device.properties.warp_size,
        )
        self._launch(self.compile(_PROBE), Dispatch(_PROBE, [], (1, 1, 1), (1, 1, 1)), [])
        _call(driver.cuCtxSynchronize())

    def compile(self, program: Program) -> Any:
        cubin = compile_cubin(program, self.arch)
        if program.unreadable:
            return None
        kernel = cubin.get_kernel(program.signature.entry)
        return kernel, _call(self.driver.cuKernelGetFunction(self.driver.CUkernel(int(kernel.handle))))

    def run(self, launch: Launch, compiled: list[Any], before: list[Array]) -> list[Array]:
        addresses = [self._upload(slot, memory) for slot, memory in enumerate(before)]
        spare = len(before)
        for kernel, dispatch in zip(compiled, launch.dispatches, strict=True):
            values = []
            for argument in dispatch.arguments:
                if isinstance(argument, Constants):
                    spare += 1
                    address = self._upload(spare, np.frombuffer(argument.data or bytes(1), np.uint8))
                elif isinstance(argument, Pointer):
                    address = addresses[argument.slot] + FRONT + argument.offset
                else:
                    address = addresses[argument] + FRONT if isinstance(argument, int) else 0
                values.append(argument if isinstance(argument, bytes) else address.to_bytes(8, "little"))
            self._launch(kernel, dispatch, values)
        _call(self.driver.cuCtxSynchronize())
        after = list(map(np.empty_like, before))
        for address, memory in zip(addresses, after, strict=True):
            _call(self.driver.cuMemcpyDtoH(memory.ctypes.data, address, len(memory)))
        return after

    def _upload(self, slot: int, memory: Array) -> int:
        if slot in self.pool and self.pool[slot][1] < len(memory):
            _call(self.driver.cuMemFree(self.pool.pop(slot)[0]))
        if slot not in self.pool:
            size = max(len(memory), 1 << 22)
            self.pool[slot] = int(_call(self.driver.cuMemAlloc(size))), size
        _call(self.driver.cuMemcpyHtoD(self.pool[slot][0], memory.ctypes.data, len(memory)))
        return self.pool[slot][0]

    def _launch(self, compiled: Any, dispatch: Dispatch, values: list[bytes]) -> None:
        """Through the driver, as cuda.core's own launch takes no struct by value."""
        driver, function, size = self.driver, compiled[1], dispatch.group_size or ()
        names = driver.CUfunction_attribute
        limit = _call(driver.cuFuncGetAttribute(names.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function))
        shared = dispatch.shared_bytes + _call(
            driver.cuFuncGetAttribute(names.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function)
        )
        if math.prod(size) > limit or size[2] > 64:
            raise Skip(f"a group of {list(size)} is over the device's limit for this kernel, {limit}")
        if any(map(int.__gt__, dispatch.groups, _MAX_GRID)):
            raise Skip("the launch is over the device's limit of 65,535 groups along y or z")
        if shared > self.info.local_memory:
            raise Skip(f"{shared:,} bytes of shared memory are over the device's {self.info.local_memory:,}")
        if shared > 48 << 10:  # more than this must be asked for
            _call(
                driver.cuFuncSetAttribute(
                    function, names.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dispatch.shared_bytes
                )
            )
        held = [ctypes.create_string_buffer(value) for value in values]
        pointers = (ctypes.c_void_p * len(held))(*map(ctypes.addressof, held))
        if all(dispatch.groups):
            _call(
                driver.cuLaunchKernel(
                    function, *dispatch.groups, *size, dispatch.shared_bytes, 0, ctypes.addressof(pointers), 0
                )
            )
