"""Compiling a WGSL program, inside our harness, for one device."""

import math
import re
from typing import Any, NamedTuple

import wgpu

from gpudiff.backends.base import Skip
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.images import MIN_GUARD
from gpudiff.plan.launch import Program
from gpudiff.source import wgsl
from gpudiff.source.wgsl_harness import BARRIER, ENTRY, Watch, can_mirror, guard_elements, harness


class Pipeline(NamedTuple):
    pipeline: Any
    layouts: list[Any]
    guards: dict[str, int]  # bytes inside each binding
    watch: Watch | None


def build(device: Any, info: DeviceInfo, caps_loops: bool, program: Program) -> Pipeline:
    signature, module = program.signature, wgsl.Module(program.text, program.overrides)
    parameters = signature.parameters
    spare = device.limits["max-storage-buffers-per-shader-stage"] - sum(not p.uniform for p in parameters)
    if spare < caps_loops:
        raise Skip("the kernel binds more storage buffers than the device allows")
    _check_support(device.limits, info, program)
    room = spare > 0 and signature.local_bytes + 16 <= info.local_memory
    barriers = room and bool(BARRIER.search(program.text))
    free = max((p.binding + 1 for p in parameters), default=0)
    mirrors = room and can_mirror(program.text, signature)
    watch = Watch(free, caps_loops, barriers, mirrors) if caps_loops or barriers or mirrors else None
    guards = guard_elements(program.text, signature, MIN_GUARD - 4)
    shader = device.create_shader_module(code=harness(program.text, module, signature, guards, watch))
    groups: list[list[Any]] = [[] for _ in range(max((p.group for p in parameters), default=0) + 1)]
    bindings = [(p.group, p.binding, p.binding_type) for p in parameters]
    for group, binding, kind in bindings + [(0, free, "storage")] * bool(watch):
        groups[group].append({"binding": binding, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": {"type": kind}})
    layouts = [device.create_bind_group_layout(entries=entries) for entries in groups]
    pipeline = device.create_compute_pipeline(
        layout=device.create_pipeline_layout(bind_group_layouts=layouts),
        compute={"module": shader, "entry_point": ENTRY, "constants": module.constants()},
    )
    tails = {p.name: p.type.tail.stride for p in parameters if p.type and p.type.tail}
    return Pipeline(pipeline, layouts, {name: count * tails[name] for name, count in guards.items()}, watch)


def _check_support(limits: dict[str, int], info: DeviceInfo, program: Program) -> None:
    signature = program.signature
    size = signature.group_size or ()
    if not info.f16 and wgsl.USES_F16.search(program.text):
        raise Skip("the device lacks f16")
    if not info.subgroup_size and re.search(r"@builtin\(\s*(num_)?subgroup|\bsubgroup[A-Z]\w+\s*\(", program.text):
        raise Skip("the device lacks subgroups")
    over_axis = any(n > limits[f"max-compute-workgroup-size-{axis}"] for n, axis in zip(size, "xyz", strict=False))
    if over_axis or math.prod(size) > info.max_group_size:
        raise Skip(f"a group of {list(size)} is over the device's limits")
    if signature.local_bytes > info.local_memory:
        raise Skip(f"{signature.local_bytes:,} bytes of workgroup memory are over the device's {info.local_memory:,}")
