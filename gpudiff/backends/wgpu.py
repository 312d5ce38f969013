"""WGSL kernels, through wgpu."""

import ctypes
import itertools
import math
import os
import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpudiff.backends import install
from gpudiff.backends.base import ROUNDING_PROBE, TRUNCATES, Device, Driver, Fault, Skip, slug
from gpudiff.dtypes import Array
from gpudiff.errors import UserError
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.images import MIN_GUARD
from gpudiff.plan.launch import FRONT, Constants, Dispatch, Launch, Program
from gpudiff.source import wgsl
from gpudiff.source.signature import Parameter, round_up
from gpudiff.source.wgsl_harness import ENTRY, guard_elements, harness

REMEDY = f"{install.COMMAND} lavapipe"

_FEATURES = ("shader-f16", "subgroup", "subgroups", "subgroup-barrier", "shader-int64")
_LOOP_CAP = f"its driver ends loops after 65,535 iterations; `{REMEDY}` brings one that does not"
_PROBE = """
@group(0) @binding(0) var<storage, read_write> x: array<f32>;
@compute @workgroup_size(1) fn main(SUBGROUP) {
  x[0] += x[1];
  var turns = 0.0;
  while (turns < x[2]) { turns += 1.0; }
  x[2] = turns;
  x[3] = f32(lanes);
}"""
_PROBE_TURNS = 70_000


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


def drivers() -> list[Driver]:
    """A deep run also tries our lavapipe at its other subgroup sizes."""
    found = vulkan_drivers()
    widths = (128, 512) if install.installed("lavapipe") else ()
    return found + [
        Driver({**found[0].environment, "LP_NATIVE_VECTOR_WIDTH": str(bits)}, ("deep",), f"-subgroup{bits // 32}")
        for bits in widths
    ]


def find() -> list[Callable[[], Device]]:
    load_vulkan()
    import wgpu.backends.wgpu_native.extras

    if os.environ.get("GPUDIFF_VULKAN_ONLY"):
        wgpu.backends.wgpu_native.extras.set_instance_extras(backends=["Vulkan"])
    return [partial(WebGPU, adapter) for adapter in wgpu.gpu.enumerate_adapters_sync()]


class _Pipeline(NamedTuple):
    pipeline: Any
    layouts: list[Any]
    guards: dict[str, int]  # bytes inside each binding
    canary: int | None


class WebGPU(Device):
    def __init__(self, adapter: Any) -> None:
        import wgpu

        self.wgpu: Any = wgpu
        self.features = [name for name in _FEATURES if name in adapter.features]
        self.subgroups = any(name.startswith("subgroup") for name in self.features)
        self.device = adapter.request_device_sync(required_features=self.features)
        self.limits, about = self.device.limits, adapter.info
        self.pool: dict[Any, Any] = {}
        total, _, turns, lanes = self._probe()
        if not 1 <= total < 1.001:
            raise RuntimeError(f"{about['device']} cannot add two numbers")
        self.caps_loops = turns != _PROBE_TURNS
        self.info = DeviceInfo(
            id=f"wgpu:{about['backend_type'].lower()}:{slug(about['device'])}",
            name=about["device"],
            driver=about["description"] or about["vendor"],
            api="wgsl",
            hardware=about["adapter_type"] != "CPU",
            truncates=total == 1,
            quirks=[TRUNCATES] * (total == 1)
            + [_LOOP_CAP] * self.caps_loops
            + ["no f16"] * ("shader-f16" not in self.features),
            max_group_size=self.limits["max-compute-invocations-per-workgroup"],
            max_groups=self.limits["max-compute-workgroups-per-dimension"],
            local_memory=self.limits["max-compute-workgroup-storage-size"],
            max_buffer=min(self.limits["max-storage-buffer-binding-size"], self.limits["max-buffer-size"]),
            subgroup_size=int(lanes),
            f16="shader-f16" in self.features,
        )

    def _probe(self) -> list[float]:
        code = _PROBE.replace("SUBGROUP", "@builtin(subgroup_size) lanes: u32" if self.subgroups else "")
        module = self.device.create_shader_module(code=code + "const lanes = 0;" * (not self.subgroups))
        pipeline = self.device.create_compute_pipeline(layout="auto", compute={"module": module})
        buffer = self._filled("probe", np.array([*ROUNDING_PROBE, _PROBE_TURNS, 0], np.float32))
        entries = [{"binding": 0, "resource": {"buffer": buffer}}]
        encoder = self.device.create_command_encoder()
        self._encode(encoder, pipeline, [pipeline.get_bind_group_layout(0)], [entries], (1, 1, 1))
        return list(self._finish(encoder, [(buffer, 16)])[0].view(np.float32).tolist())

    def compile(self, program: Program) -> _Pipeline | None:
        try:
            if program.unreadable:
                self.device.create_shader_module(code=program.text)
                return None
            self._check_support(program)
            return self._pipeline(program)
        except self.wgpu.GPUError as error:
            raise wgsl_failure(program, str(error)) from None

    def _check_support(self, program: Program) -> None:
        signature, limits = program.signature, self.limits
        size = signature.group_size or ()
        if not self.info.f16 and re.search(r"\benable\b[^;]*\bf16\b", program.text):
            raise Skip("the device lacks f16")
        if not self.subgroups and re.search(r"\bsubgroup(_size|_invocation_id|[A-Z]\w+\s*\()", program.text):
            raise Skip("the device lacks subgroups")
        over_axis = any(n > limits[f"max-compute-workgroup-size-{axis}"] for n, axis in zip(size, "xyz", strict=False))
        if over_axis or math.prod(size) > self.info.max_group_size:
            raise Skip(f"a group of {list(size)} is over the device's limits")
        if signature.local_bytes > self.info.local_memory:
            raise Skip(
                f"{signature.local_bytes:,} bytes of workgroup memory are over the device's {self.info.local_memory:,}"
            )
        if sum(not p.uniform for p in signature.parameters) > limits["max-storage-buffers-per-shader-stage"]:
            raise Skip("the kernel binds more storage buffers than the device allows")

    def _pipeline(self, program: Program) -> _Pipeline:
        parameters, module = program.signature.parameters, wgsl.Module(program.text, program.overrides)
        guards = guard_elements(program.text, program.signature, MIN_GUARD - 4)
        canary = max((p.binding + 1 for p in parameters), default=0) if self.caps_loops else None
        code = harness(program.text, module, program.signature, guards, canary)
        shader = self.device.create_shader_module(code=code)
        groups: list[list[Any]] = [[] for _ in range(max((p.group for p in parameters), default=0) + 1)]
        bindings = [
            (p.group, p.binding, "uniform" if p.uniform else "storage" if p.writable else "read-only-storage")
            for p in parameters
        ]
        for group, binding, kind in bindings + [(0, canary or 0, "storage")] * (canary is not None):
            groups[group].append(
                {"binding": binding, "visibility": self.wgpu.ShaderStage.COMPUTE, "buffer": {"type": kind}}
            )
        layouts = [self.device.create_bind_group_layout(entries=entries) for entries in groups]
        ids = {name: module.declarations[name].attributes.get("id") for name in program.overrides}
        constants = {str(module.number(id_)) if id_ else name: program.overrides[name] for name, id_ in ids.items()}
        pipeline = self.device.create_compute_pipeline(
            layout=self.device.create_pipeline_layout(bind_group_layouts=layouts),
            compute={"module": shader, "entry_point": ENTRY, "constants": constants},
        )
        tails = {p.name: p.type.tail.stride for p in parameters if p.type and p.type.tail}
        return _Pipeline(pipeline, layouts, {name: count * tails[name] for name, count in guards.items()}, canary)

    def run(self, launch: Launch, compiled: list[_Pipeline], before: list[Array]) -> list[Array]:
        for buffer in launch.buffers:
            if buffer.length > self.info.max_buffer:
                raise Skip(
                    f"'{buffer.name}' is over the device's limit of {self.info.max_buffer:,} bytes for a binding"
                )
        for dispatch in launch.dispatches:
            _check_aliases(launch, dispatch)
            if max(dispatch.groups) > self.info.max_groups:
                raise Skip(f"the launch is over the device's limit of {self.info.max_groups:,} groups along an axis")
        try:
            return self._run(launch, compiled, before)
        except self.wgpu.GPUOutOfMemoryError:
            raise Skip("the device is out of memory") from None
        except (self.wgpu.GPUError, RuntimeError) as error:
            raise Fault("crash", str(error)) from None

    def _run(self, launch: Launch, compiled: list[_Pipeline], before: list[Array]) -> list[Array]:
        buffers = [self._filled(slot, memory) for slot, memory in enumerate(before)]
        encoder, names = self.device.create_command_encoder(), itertools.count(-1, -1)
        canary = self._filled("canary", np.array([2, 0], np.uint32)) if self.caps_loops else None
        writable: set[int] = set()
        for made, dispatch in zip(compiled, launch.dispatches, strict=True):
            groups: list[list[Any]] = [[] for _ in made.layouts]
            for parameter, argument in zip(dispatch.program.signature.parameters, dispatch.arguments, strict=True):
                guard = made.guards.get(parameter.name, 0)
                if isinstance(argument, int):
                    writable |= {argument} if parameter.writable else set()
                    size = _binding_size(parameter, launch.buffers[argument].size, guard)
                    if size > launch.buffers[argument].length - FRONT:
                        raise UserError(f"'{parameter.name}' is larger than the tensor bound to it", parameter.place)
                    resource = {"buffer": buffers[argument], "offset": FRONT, "size": size}
                else:  # an absent tensor reads as NaN
                    data = argument.data if isinstance(argument, Constants) else b""
                    data = data.ljust(_binding_size(parameter, len(data), guard), b"\xff")
                    resource = {"buffer": self._filled(next(names), np.frombuffer(data, np.uint8)), "size": len(data)}
                groups[parameter.group].append({"binding": parameter.binding, "resource": resource})
            if canary is not None:
                groups[0].append({"binding": made.canary, "resource": {"buffer": canary}})
            self._encode(encoder, made.pipeline, made.layouts, groups, dispatch.groups)
        # WGSL cannot write through a read-only binding, so those buffers need not come back.
        wanted = [(buffers[slot], len(before[slot])) for slot in writable]
        returned = self._finish(encoder, wanted + [(canary, 8)] * (canary is not None))
        if canary is not None and returned[-1][4]:
            raise Skip(_LOOP_CAP)
        after = dict(zip(writable, returned, strict=False))
        return [after.get(slot, memory) for slot, memory in enumerate(before)]

    def _buffer(self, name: Any, size: int, usage: int) -> Any:
        if name not in self.pool or self.pool[name].size < size:
            size = size if size > 1 << 22 else 1 << size.bit_length()
            self.pool[name] = self.device.create_buffer(size=size, usage=usage)
        return self.pool[name]

    def _filled(self, name: Any, data: Array) -> Any:
        use = self.wgpu.BufferUsage
        buffer = self._buffer(name, data.nbytes, use.STORAGE | use.UNIFORM | use.COPY_SRC | use.COPY_DST)
        self.device.queue.write_buffer(buffer, 0, data)
        return buffer

    def _encode(
        self, encoder: Any, pipeline: Any, layouts: list[Any], groups: list[Any], size: tuple[int, ...]
    ) -> None:
        step = encoder.begin_compute_pass()
        step.set_pipeline(pipeline)
        for index, (layout, entries) in enumerate(zip(layouts, groups, strict=True)):
            step.set_bind_group(index, self.device.create_bind_group(layout=layout, entries=entries))
        step.dispatch_workgroups(*size)
        step.end()

    def _finish(self, encoder: Any, wanted: list[tuple[Any, int]]) -> list[Array]:
        """Submit, and read buffers back. The bytes last until the next launch."""
        for name in [name for name in self.pool if isinstance(name, tuple)]:
            if self.pool[name].map_state == "mapped":
                self.pool[name].unmap()
        use = self.wgpu.BufferUsage
        total, starts = sum(size for _, size in wanted), list(itertools.accumulate((n for _, n in wanted), initial=0))
        if total > self.limits["max-buffer-size"]:
            raise Skip("the outputs are over the device's limit for a buffer")
        staging = self._buffer(("staging",), max(total, 8), use.MAP_READ | use.COPY_DST)
        for (buffer, size), start in zip(wanted, starts, strict=False):
            encoder.copy_buffer_to_buffer(buffer, 0, staging, start, size)
        if not wanted:  # something to wait for
            encoder.clear_buffer(staging, 0, 8)
        self.device.queue.submit([encoder.finish()])
        staging.map_sync("READ_NOSYNC", 0, max(total, 8))
        memory = np.frombuffer(staging.read_mapped(0, max(total, 8), copy=False), np.uint8)
        return [memory[start:end] for start, end in itertools.pairwise(starts)]


def _binding_size(parameter: Parameter, size: int, guard: int) -> int:
    """A multiple of 4, and at least the declared type with one element of its last array."""
    assert parameter.type is not None
    tail = parameter.type.tail
    return round_up(max(round_up(size, 4) + guard, parameter.type.size + (tail.stride if tail else 0)), 4)


def _check_aliases(launch: Launch, dispatch: Dispatch) -> None:
    first: dict[int, Parameter] = {}
    for parameter, argument in zip(dispatch.program.signature.parameters, dispatch.arguments, strict=True):
        if (
            isinstance(argument, int)
            and (other := first.setdefault(argument, parameter)).writable != parameter.writable
        ):
            message = f"'{other.name}' and '{parameter.name}' both bind '{launch.buffers[argument].name}'"
            raise UserError(f"{message}, and WebGPU cannot bind a buffer as both read and read_write", parameter.place)


def wgsl_failure(program: Program, log: str) -> Exception:
    """naga's complaint, with the user's own files and lines."""

    def place(line: str) -> str:
        return program.lines[int(line) - 1] if int(line) <= len(program.lines) else program.file

    log = re.sub(r"^.*?(?=Shader\b)", "", log, count=1, flags=re.S)
    log = re.sub(r"(?:┌─ )(?:\w*):(\d+):(\d+)", lambda found: f"┌─ {place(found[1])}:{found[2]}", log)
    log = re.sub(r"(?m)^\s*(\d+) │", lambda found: f"{place(found[1]).rpartition(':')[2][-5:]:>5} │", log)
    log = re.sub(r"(?m)^\s*(?=[│·])", " " * 6, log)
    return Fault("compile", "\n".join(line.rstrip() for line in log.splitlines() if line.strip(" │")))
