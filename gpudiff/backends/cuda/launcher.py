"""Builds CUDA kernels with NVRTC, and launches them through the driver."""

import ctypes
import math
import os
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpudiff.backends import repeating
from gpudiff.backends.cuda import racecheck
from gpudiff.backends.cuda.nvrtc import build
from gpudiff.backends.launching import OUT_OF_MEMORY, BaseLauncher, Buffers, Changes, Driver, Fault, Json, Skip, slug
from gpudiff.backends.staging import Staging
from gpudiff.backends.tensors import Array

_PROBE = {"code": "__global__ void probe() {}", "trimmed": "", "entry": "probe", "options": []}
_MAX_GRID = (2**31 - 1, 65535, 65535)
_ALIGNMENT = 256  # as cuMemAlloc gives


def _call(result: tuple[Any, ...]) -> Any:
    """Check the status that a function of the driver returned, and give the value that follows it."""
    if status := result[0]:
        raise (Skip(OUT_OF_MEMORY) if status.name.endswith("OUT_OF_MEMORY") else Fault("crash", status.name))
    return result[-1]


class Launcher(BaseLauncher):
    @classmethod
    def drivers(cls) -> list[Driver]:
        """In a deep run, or on request, each GPU is listed a second time, under compute-sanitizer."""
        plain, wish = Driver({racecheck.SETTING: None}), os.environ.get(racecheck.SETTING)
        if wish == "0" or not racecheck.sanitizer():
            return [plain]
        sanitized = Driver({racecheck.SETTING: "1"}, suffix="-racecheck")
        return [plain, sanitized if wish == "1" else sanitized._replace(efforts=("deep",))]

    @classmethod
    def find(cls) -> list[Callable[[], BaseLauncher]]:
        from cuda.bindings import driver

        try:
            (status,) = driver.cuInit(0)
        except RuntimeError:  # there is no driver
            return []
        if status.name == "CUDA_ERROR_NO_DEVICE":
            return []
        _call((status,))
        kind = Racecheck if os.environ.get(racecheck.SETTING) else cls
        return [partial(kind, index) for index in range(_call(driver.cuDeviceGetCount()))]

    @classmethod
    def needs(cls, device: str) -> tuple[list[str], str]:
        return ["cuda-core[cu13]", "nvidia-cuda-runtime", "nvidia-cuda-cccl", "nvidia-cuda-crt"], (
            "It needs an NVIDIA GPU and its driver. With a driver for CUDA 12, take `cuda-core[cu12]`. To look for "
            "races, run `compute-sanitizer --tool racecheck --target-processes all python repro.py`."
        )

    def __init__(self, index: int) -> None:
        from cuda import core
        from cuda.bindings import driver

        self.driver: Any = driver
        device = core.Device(index)
        device.set_current()
        major, minor = device.compute_capability
        self.arch, version = f"sm_{major}{minor}", _call(driver.cuDriverGetVersion())
        self.staging, self.base = Staging(self._allocate, _ALIGNMENT), 0
        macros = {"__CUDACC__": "1", "__CUDACC_RTC__": "1", "__cplusplus": "201703"}
        self.about = {
            "id": f"cuda:{slug(device.name)}",
            "name": device.name,
            "driver": f"CUDA {version // 1000}.{version % 1000 // 10}",
            "api": "cuda",
            "hardware": True,
            "macros": macros | {"__CUDA_ARCH__": f"{major}{minor}0"},
            "max_group_size": device.properties.max_threads_per_block,
            "max_groups": _MAX_GRID[1],
            "local_memory": device.properties.max_shared_memory_per_block_optin,
            "max_buffer": _call(driver.cuDeviceTotalMem(index)),
            "subgroup_size": device.properties.warp_size,
            "queues": True,
        }
        self._launch(
            Launcher.compile(self, _PROBE), {"groups": (1, 1, 1), "group_size": (1, 1, 1), "shared_bytes": 0}, []
        )
        self.finish()

    def compile(self, program: Json) -> Any:
        cubin = build(program, self.arch)
        if not program["entry"]:
            return None
        kernel = cubin.get_kernel(program["entry"])
        return kernel, _call(self.driver.cuKernelGetFunction(self.driver.CUkernel(int(kernel.handle))))

    def run(self, request: Json, compiled: list[Any], buffers: Buffers) -> Changes:
        """The buffers and the constants are parts of one allocation, so a launch takes one copy each way."""
        front, steps = request["front"], request["passes"]
        constants = {
            f"constants {i} {name}": np.frombuffer(bytes(front) + argument["constants"] + bytes(front), np.uint8)
            for i, step in enumerate(steps)
            for name, argument in step["arguments"].items()
            if "constants" in argument
        }
        if "growth" in request:
            return self._run_large(request, compiled, buffers, constants)
        whole, offsets, copies = self.staging.hold(buffers | constants, front)
        _call(self.driver.cuMemcpyHtoDAsync(self.base, whole.ctypes.data, len(whole), 0))
        self._launch_passes(compiled, steps, {name: self.base + offset for name, offset in offsets.items()})
        _call(self.driver.cuMemcpyDtoHAsync(whole.ctypes.data, self.base, len(whole), 0))
        return [(name, copies[name]) for name in buffers]

    def _run_large(self, request: Json, compiled: list[Any], buffers: Buffers, constants: Buffers) -> Changes:
        """After an exception the process ends, which frees the memory."""
        driver = self.driver
        memory = repeating.Blocks(
            allocate=lambda size: int(_call(driver.cuMemAlloc(size))),
            write=lambda block, at, data: _call(driver.cuMemcpyHtoD(block + at, data.ctypes.data, len(data))),
            copy=lambda block, to, at, size: _call(driver.cuMemcpyDtoD(block + to, block + at, size)),
            read=lambda block, at, data: _call(driver.cuMemcpyDtoH(data.ctypes.data, block + at, len(data))),
        )
        blocks = repeating.grown(memory, request, buffers | constants)
        self._launch_passes(compiled, request["passes"], {name: at + request["front"] for name, at in blocks.items()})
        repeating.wait(self.finish, is_hardware=True)
        changes = repeating.last_repeats(memory, request, buffers, blocks)
        for block in blocks.values():
            self._free(driver.cuMemFree, block)
        return changes

    def _launch_passes(self, compiled: list[Any], steps: list[Json], addresses: dict[str, int]) -> None:
        for i, (kernel, step) in enumerate(zip(compiled, steps, strict=True)):
            values = []
            for name, argument in step["arguments"].items():
                start = addresses.get(argument.get("buffer", f"constants {i} {name}"))
                address = 0 if start is None else start + argument.get("offset", 0)
                values.append(argument.get("value", address.to_bytes(8, "little")))
            self._launch(kernel, step, values)

    def finish(self) -> None:
        self.staging.clear()
        _call(self.driver.cuCtxSynchronize())

    def _allocate(self, size: int) -> Array:
        """Replace the device's memory, and return as much pinned host memory."""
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
        """Free memory once no launch uses it. If a launch has failed, the next call to the driver reports that too."""
        self.driver.cuCtxSynchronize()
        free(address)

    def _launch(self, compiled: Any, step: Json, values: list[bytes]) -> None:
        """Launch through the driver, because cuda.core's own launch takes no struct by value."""
        driver, function, names = self.driver, compiled[1], self.driver.CUfunction_attribute
        groups, size, dynamic = step["groups"], step["group_size"], step["shared_bytes"]
        limit = _call(driver.cuFuncGetAttribute(names.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function))
        shared = dynamic + _call(driver.cuFuncGetAttribute(names.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function))
        if math.prod(size) > limit or size[2] > 64:
            raise Skip(f"a group of {list(size)} is over the device's limit for this kernel, {limit}")
        if any(map(int.__gt__, groups, _MAX_GRID)):
            raise Skip("the launch is over the device's limit of 65,535 groups along y or z, or 2^31 along x")
        if shared > self.about["local_memory"]:
            raise Skip(f"{shared:,} bytes of shared memory are over the device's {self.about['local_memory']:,}")
        if shared > 48 << 10:  # more than this must be asked for
            _call(driver.cuFuncSetAttribute(function, names.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic))
        held = [ctypes.create_string_buffer(value) for value in values]
        pointers = (ctypes.c_void_p * len(held))(*map(ctypes.addressof, held))
        if all(groups):
            _call(driver.cuLaunchKernel(function, *groups, *size, dynamic, 0, ctypes.addressof(pointers), 0))


class Racecheck(Launcher):
    """Repeats each launch under compute-sanitizer. That takes seconds, so it counts as a simulator."""

    def __init__(self, index: int) -> None:
        super().__init__(index)
        self.index = index
        quirk = "compute-sanitizer looks for races in shared memory; it gets only a few checks"
        self.about |= {"quirks": [quirk], "max_elements": 1 << 20, "queues": False}

    def compile(self, program: Json) -> Any:
        return program, super().compile(program)

    def run(self, request: Json, compiled: list[Any], buffers: Buffers) -> Changes:
        programs = [program | {"line_info": True} for program, _ in compiled]
        self.remark = racecheck.run(partial(_launch_once, self.index, programs, request, buffers))
        return super().run(request, [kernel for _, kernel in compiled], buffers)


def _launch_once(index: int, programs: list[Json], request: Json, buffers: Buffers) -> None:
    launcher = Launcher(index)
    compiled = [launcher.compile(program) for program in programs]
    launcher.run(request, compiled, buffers)
    launcher.finish()
