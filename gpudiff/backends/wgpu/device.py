"""A WebGPU device: what it can do, and running a launch on it."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import wgpu

from gpudiff.backends import install
from gpudiff.backends.base import OUT_OF_MEMORY, ROUNDING_PROBE, TRUNCATES, Device, Fault, Skip, slug
from gpudiff.backends.wgpu import naga
from gpudiff.backends.wgpu.pipeline import Pipeline, build
from gpudiff.backends.wgpu.queue import Queue
from gpudiff.dtypes import Array
from gpudiff.errors import UserError
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.launch import FRONT, Constants, Headed, Launch, Program
from gpudiff.source.signature import Parameter, round_up
from gpudiff.source.wgsl import Module
from gpudiff.source.wgsl_harness import STATUS
from gpudiff.source.wgsl_naga import for_naga

_FEATURES = ("shader-f16", "subgroup", "subgroups", "subgroup-barrier", "shader-int64")
_LOOP_CAP = f"its driver ends loops after 65,535 iterations; `{install.COMMAND} lavapipe` brings one that does not"
_PROBE = """
@group(0) @binding(0) var<storage, read_write> x: array<f32>;
@compute @workgroup_size(1) fn main(SUBGROUP) {
  x[0] += x[1];
  var turns = 0.0;
  while (turns < x[2]) { turns += 1.0; }
  x[2] = turns;
  x[3] = f32(lanes);
  let converted = f32(Half(x[4]) + Half(x[1])); // adding next to nothing keeps a compiler from dropping the conversion
  x[4] = min(converted, min(quantizeToF16(x[4]), unpack2x16float(pack2x16float(vec2(x[4]))).x));
}"""
_THREE_QUARTERS = 1 + 0.75 * 2**-10  # of the way to the next f16
_PROBE_TURNS = 70_000


class WebGPU(Device):
    def __init__(self, adapter: Any) -> None:
        self.features = [name for name in _FEATURES if name in adapter.features]
        self.subgroups = any(name.startswith("subgroup") for name in self.features)
        self.device = adapter.request_device_sync(required_features=self.features)
        self.limits, about = self.device.limits, adapter.info
        self.queue = Queue(self.device)
        total, _, turns, lanes, narrowed = self._probe()
        if not 1 <= total < 1.001:
            raise RuntimeError(f"{about['device']} cannot add two numbers")
        self.caps_loops = turns != _PROBE_TURNS
        self.info = DeviceInfo(
            id=f"wgpu:{about['backend_type'].lower()}:{slug(about['device'])}",
            name=about["device"],
            driver=about["description"] or about["vendor"],
            api="metal" if about["backend_type"] == "Metal" else "wgsl",
            hardware=about["adapter_type"] != "CPU",
            truncates={"f32": total == 1, "f16": narrowed == 1},
            quirks=[TRUNCATES] * (total == 1)
            + [_LOOP_CAP] * self.caps_loops
            + ["no f16"] * ("shader-f16" not in self.features),
            max_group_size=self.limits["max-compute-invocations-per-workgroup"],
            max_groups=self.limits["max-compute-workgroups-per-dimension"],
            local_memory=self.limits["max-compute-workgroup-storage-size"],
            max_buffer=min(self.limits["max-storage-buffer-binding-size"], self.limits["max-buffer-size"]),
            queues=True,
            subgroup_size=int(lanes),
            f16="shader-f16" in self.features,
        )

    def _probe(self) -> list[float]:
        code = _PROBE.replace("SUBGROUP", "@builtin(subgroup_size) lanes: u32" if self.subgroups else "")
        code += "" if self.subgroups else "const lanes = 0;"
        code = f"enable f16; alias Half = f16;{code}" if "shader-f16" in self.features else f"alias Half = f32;{code}"
        module = self.device.create_shader_module(code=code)
        pipeline = self.device.create_compute_pipeline(layout="auto", compute={"module": module})
        buffer = self.queue.filled("probe", np.array([*ROUNDING_PROBE, _PROBE_TURNS, 0, _THREE_QUARTERS], np.float32))
        entries = [{"binding": 0, "resource": {"buffer": buffer}}]
        self.queue.dispatch(pipeline, [pipeline.get_bind_group_layout(0)], [entries], (1, 1, 1))
        self.queue.read([(buffer, 20)])
        self.queue.submit()
        return list(self.queue.returned.view(np.float32).tolist())

    def compile(self, program: Program) -> Pipeline | None:
        try:
            if program.unreadable:
                self.device.create_shader_module(code=for_naga(program.text, Module("", {})))
                return None
            return build(self.device, self.info, self.caps_loops, program)
        except wgpu.GPUError as error:
            raise naga.failure(program, str(error)) from None

    def run(self, launch: Launch, compiled: list[Pipeline], before: list[Array]) -> Iterator[Array]:
        for buffer in launch.buffers:
            if buffer.length > self.info.max_buffer:
                raise Skip(
                    f"'{buffer.name}' is over the device's limit of {self.info.max_buffer:,} bytes for a binding"
                )
        for dispatch in launch.dispatches:
            if max(dispatch.groups) > self.info.max_groups:
                raise Skip(f"the launch is over the device's limit of {self.info.max_groups:,} groups along an axis")
        with _driver_errors():
            return self._encode(launch, compiled, before)

    def finish(self) -> None:
        with _driver_errors():
            self.queue.submit()

    def _encode(self, launch: Launch, compiled: list[Pipeline], before: list[Array]) -> Iterator[Array]:
        queue, encoder, names = self.queue, self.queue.encoder, itertools.count(-1, -1)
        buffers = [queue.filled(slot, memory) for slot, memory in enumerate(before)]
        writable: set[int] = set()
        statuses: list[tuple[Program, Any]] = []
        for made, dispatch in zip(compiled, launch.dispatches, strict=True):
            groups: list[list[Any]] = [[] for _ in made.layouts]
            copies_back = []
            for parameter, argument in zip(dispatch.program.signature.parameters, dispatch.arguments, strict=True):
                guard = made.guards.get(parameter.name, 0)
                if isinstance(argument, int):
                    writable |= {argument} if parameter.writable else set()
                    size = binding_size(parameter, launch.buffers[argument].size, guard)
                    if size > launch.buffers[argument].length - FRONT:
                        raise UserError(f"'{parameter.name}' is larger than the tensor bound to it", parameter.place)
                    resource = {"buffer": buffers[argument], "offset": FRONT, "size": size}
                elif isinstance(argument, Headed):  # a binding cannot start just before the tensor, so it gets a copy
                    header, slot = argument
                    size = round_up(launch.buffers[slot].size, 4) + guard
                    own = queue.filled(next(names), np.frombuffer(header + bytes(size), np.uint8))
                    encoder.copy_buffer_to_buffer(buffers[slot], FRONT, own, len(header), size)
                    if parameter.writable:
                        writable.add(slot)
                        copies_back.append((own, len(header), buffers[slot], FRONT, size))
                    resource = {"buffer": own, "size": len(header) + size}
                else:  # an absent tensor reads as NaN
                    data = argument.data if isinstance(argument, Constants) else b""
                    data = data.ljust(binding_size(parameter, len(data), guard), b"\xff")
                    resource = {"buffer": queue.filled(next(names), np.frombuffer(data, np.uint8)), "size": len(data)}
                groups[parameter.group].append({"binding": parameter.binding, "resource": resource})
            if made.watch:
                status = queue.filled(next(names), np.array((*STATUS, launch.mirrored), np.uint32))
                statuses.append((dispatch.program, status))
                groups[0].append({"binding": made.watch.binding, "resource": {"buffer": status, "size": 16}})
            queue.dispatch(made.pipeline, made.layouts, groups, dispatch.groups)
            for copy in copies_back:
                encoder.copy_buffer_to_buffer(*copy)
        # WGSL cannot write through a read-only binding, so those buffers need not come back.
        wanted = [(buffers[slot], len(before[slot])) for slot in writable]
        places = queue.read(wanted + [(status, 16) for _, status in statuses])

        def after() -> Iterator[Array]:
            for (program, _), place in zip(statuses, places[len(wanted) :], strict=True):
                _heed(program, *queue.returned[place].view(np.uint32).tolist()[1:3])
            changed = {slot: queue.returned[place] for slot, place in zip(writable, places, strict=False)}
            yield from [changed.get(slot, memory) for slot, memory in enumerate(before)]

        return after()


@contextlib.contextmanager
def _driver_errors() -> Iterator[None]:
    try:
        yield
    except wgpu.GPUOutOfMemoryError:
        raise Skip(OUT_OF_MEMORY) from None
    except (wgpu.GPUError, RuntimeError) as error:
        raise Fault("crash", str(error)) from None


def _heed(program: Program, cut_short: int, barrier: int) -> None:
    if cut_short:
        raise Skip(_LOOP_CAP)
    if barrier:
        place = program.lines[barrier - 1]
        raise Fault("race", f"a group's invocations did not all meet the same barriers, at or before {place}")


def binding_size(parameter: Parameter, size: int, guard: int) -> int:
    """A multiple of 4, and at least the declared type with one element of its last array."""
    assert parameter.type is not None
    tail = parameter.type.tail
    return round_up(max(round_up(size, 4) + guard, parameter.type.size + (tail.stride if tail else 0)), 4)
