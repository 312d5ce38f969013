"""CUDA kernels from source, through NVRTC and cuda.core."""

import ctypes
import math
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpudiff.backends.base import OUT_OF_MEMORY, Device, Driver, Fault, Skip, has_module, slug
from gpudiff.backends.nvrtc import compile_cubin
from gpudiff.backends.staging import Staging, split
from gpudiff.dtypes import Array
from gpudiff.plan.device import MACROS, DeviceInfo
from gpudiff.plan.launch import FRONT, Constants, Dispatch, Launch, Pointer, Program
from gpudiff.source.signature import Signature, round_up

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
        raise (Skip(OUT_OF_MEMORY) if status.name.endswith("OUT_OF_MEMORY") else Fault("crash", status.name))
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
        self.staging, self.base = Staging(self._pinned), 0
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
            queues=True,
        )
        self._launch(self.compile(_PROBE), Dispatch(_PROBE, [], (1, 1, 1), (1, 1, 1)), [])
        self.finish()

    def compile(self, program: Program) -> Any:
        cubin = compile_cubin(program, self.arch)
        if program.unreadable:
            return None
        kernel = cubin.get_kernel(program.signature.entry)
        return kernel, _call(self.driver.cuKernelGetFunction(self.driver.CUkernel(int(kernel.handle))))

    def run(self, launch: Launch, compiled: list[Any], before: list[Array]) -> list[Array]:
        """The buffers, and then the constants, are parts of one allocation. So a launch takes one copy each way."""
        constants = [a.data for dispatch in launch.dispatches for a in dispatch.arguments if isinstance(a, Constants)]
        padded = [np.frombuffer(data.ljust(round_up(len(data) + 1, FRONT), b"\0"), np.uint8) for data in constants]
        held, starts = self.staging.hold([*before, *padded])
        base, spare = self.base, iter(starts[len(before) :])
        _call(self.driver.cuMemcpyHtoDAsync(base, held.ctypes.data, len(held), 0))
        for kernel, dispatch in zip(compiled, launch.dispatches, strict=True):
            values = []
            for argument in dispatch.arguments:
                if isinstance(argument, Constants):
                    address = base + next(spare)
                elif isinstance(argument, Pointer):
                    address = base + starts[argument.slot] + FRONT + argument.offset
                else:
                    address = base + starts[argument] + FRONT if isinstance(argument, int) else 0
                values.append(argument if isinstance(argument, bytes) else address.to_bytes(8, "little"))
            self._launch(kernel, dispatch, values)
        _call(self.driver.cuMemcpyDtoHAsync(held.ctypes.data, base, len(held), 0))
        return split(held, starts)[: len(before)]

    def finish(self) -> None:
        self.staging.clear()
        _call(self.driver.cuCtxSynchronize())

    def _pinned(self, size: int) -> Array:
        driver = self.driver
        old, self.base = self.base, 0
        if old:
            self._free(driver.cuMemFree, old)
        self.base = int(_call(driver.cuMemAlloc(size)))
        address = _call(driver.cuMemAllocHost(size))
        owner: Any = (ctypes.c_char * size).from_address(address)
        weakref.finalize(owner, self._free, driver.cuMemFreeHost, address)
        return np.frombuffer(owner, np.uint8)

    def _free(self, free: Callable[[int], Any], address: int) -> None:
        """Once no launch is using it. If one has failed, the next call reports that too."""
        self.driver.cuCtxSynchronize()
        free(address)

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
