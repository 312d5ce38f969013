"""Builds and launches WGSL kernels, with wgpu-py."""

import contextlib
import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from gpudiff.backends import launching
from gpudiff.backends.launching import BaseLauncher, Buffers, Changes, Driver, Fault, Json, Skip, round_up
from gpudiff.backends.vulkan import LAVAPIPE, NEEDS_VULKAN, load_lavapipe, vulkan_drivers
from gpudiff.backends.wgpu import harness, naga, races
from gpudiff.backends.wgpu.cffi_types import parse_only_what_is_named
from gpudiff.backends.wgpu.queue import Queue
from gpudiff.errors import UserError

_FEATURES = ("shader-f16", "subgroup", "subgroups", "subgroup-barrier", "shader-int64")
_LOOP_CAP = "its driver ends loops after 65,535 iterations; `gpudiff drivers install lavapipe` brings one that does not"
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


class Pipeline(NamedTuple):
    program: Json
    pipeline: Any
    layouts: list[Any]
    guards: dict[str, int]  # bytes inside each binding
    status: int | None  # the binding of the harness's status buffer, in group 0
    detector: races.Detector | None
    shadow: int  # the binding of the detector's buffer


class Launcher(BaseLauncher):
    software = (LAVAPIPE,)

    @classmethod
    def drivers(cls) -> list[Driver]:
        """A deep run also tries our lavapipe at its other subgroup sizes."""
        *lavapipe, system = vulkan_drivers()
        others = [
            Driver({**ours.environment, "LP_NATIVE_VECTOR_WIDTH": str(32 * n)}, ("deep",), suffix=f"-subgroup{n}")
            for ours in lavapipe
            for n in (4, 16)
        ]
        return [*(ours._replace(only="wgpu:vulkan:llvmpipe") for ours in lavapipe), system, *others]

    @classmethod
    def find(cls) -> list[Callable[[], BaseLauncher]]:
        parse_only_what_is_named()
        if load_lavapipe():  # the system's OpenGL may be another Mesa, and two in one process can abort it
            import_module("wgpu.backends.wgpu_native.extras").set_instance_extras(backends=["Vulkan"])
        wgpu = import_module("wgpu")
        return [partial(cls, wgpu, adapter) for adapter in wgpu.gpu.enumerate_adapters_sync()]

    @classmethod
    def needs(cls, device: str) -> tuple[list[str], str]:
        return ["wgpu"], NEEDS_VULKAN

    def __init__(self, wgpu: Any, adapter: Any) -> None:
        features = [name for name in _FEATURES if name in adapter.features]
        self.wgpu, self.device = wgpu, adapter.request_device_sync(required_features=features)
        self.limits, info, f16 = self.device.limits, adapter.info, "shader-f16" in features
        self.queue = Queue(self.device)
        total, _, turns, lanes, narrowed = self._probe(f16, any(name.startswith("subgroup") for name in features))
        if not 1 <= total < 1.001:
            raise RuntimeError(f"{info['device']} cannot add two numbers")
        self.caps_loops = turns != _PROBE_TURNS
        quirks = {launching.TRUNCATES: total == 1, _LOOP_CAP: self.caps_loops, "no f16": not f16}
        self.about = {
            "id": f"wgpu:{info['backend_type'].lower()}:{launching.slug(info['device'])}",
            "name": info["device"],
            "driver": info["description"] or info["vendor"],
            "api": "metal" if info["backend_type"] == "Metal" else "wgsl",
            "hardware": info["adapter_type"] != "CPU",
            "truncates": {"f32": total == 1, "f16": narrowed == 1},
            "quirks": [quirk for quirk, present in quirks.items() if present],
            "max_group_size": self.limits["max-compute-invocations-per-workgroup"],
            "max_groups": self.limits["max-compute-workgroups-per-dimension"],
            "local_memory": self.limits["max-compute-workgroup-storage-size"],
            "max_buffer": min(self.limits["max-storage-buffer-binding-size"], self.limits["max-buffer-size"]),
            "queues": True,
            "subgroup_size": int(lanes),
            "f16": f16,
            "detects_races": not self.caps_loops,  # the detector's loops would count towards the cap
        }

    def _probe(self, f16: bool, subgroups: bool) -> list[float]:
        code = _PROBE.replace("SUBGROUP", "@builtin(subgroup_size) lanes: u32" if subgroups else "")
        code += "" if subgroups else "const lanes = 0;"
        code = f"enable f16; alias Half = f16;{code}" if f16 else f"alias Half = f32;{code}"
        module = self.device.create_shader_module(code=code)
        pipeline = self.device.create_compute_pipeline(layout="auto", compute={"module": module})
        values = np.array([*launching.ROUNDING_PROBE, _PROBE_TURNS, 0, _THREE_QUARTERS], np.float32)
        buffer = self.queue.filled(values)
        entries = [{"binding": 0, "resource": {"buffer": buffer}}]
        self.queue.dispatch(pipeline, [pipeline.get_bind_group_layout(0)], [entries], (1, 1, 1))
        self.queue.read([(buffer, 20)])
        self.queue.submit()
        return list(self.queue.returned.view(np.float32).tolist())

    def compile(self, program: Json) -> Any:
        code = harness.kernel_text(program)
        try:
            return self._build(program, code) if program["entry"] else self.device.create_shader_module(code=code)
        except self.wgpu.GPUError as error:
            raise naga.failure(program, str(error)) from None

    def _build(self, program: Json, code: str) -> Pipeline:
        bindings, local_bytes = list(program["bindings"].values()), program["local_bytes"]
        spare = self.limits["max-storage-buffers-per-shader-stage"] - sum(b["type"] != "uniform" for b in bindings)
        if spare < self.caps_loops:
            raise Skip("the kernel binds more storage buffers than the device allows")
        self._check_support(program, code)
        room = spare > 0 and local_bytes + 16 <= self.about["local_memory"]
        # Order matters only with workgroup memory. Subgroups tie an invocation's ids to its place in the hardware.
        mirrors = room and local_bytes > 0 and not re.search(r"subgroup|\bquad[BS]", code)
        watch = harness.Watch(self.caps_loops, room and bool(harness.BARRIER.search(code)), mirrors)
        status, guards = max((b["binding"] + 1 for b in bindings), default=0), harness.guard_elements(code, program)
        shader = self.device.create_shader_module(code=harness.wrapped(code, program, guards, watch, status))
        if any(watch):
            bindings.append({"group": 0, "binding": status, "type": "storage"})
        detector = None
        if program["watched"] and room and spare > 1 and math.prod(program["group_size"]) <= races.MAX_INVOCATIONS:
            detector = races.instrumented(code, program["watched"], status + 1)
        if detector:
            code = harness.wrapped(detector.code, program, guards, watch, status, detector.start, detector.end)
            try:
                shader = self.device.create_shader_module(code=code)
                bindings.append({"group": 0, "binding": status + 1, "type": "storage"})
            except self.wgpu.GPUError:  # the kernel itself compiled, so it is not to blame
                detector = None
        groups: list[list[Json]] = [[] for _ in range(max((b["group"] for b in bindings), default=0) + 1)]
        for b in bindings:
            groups[b["group"]].append({"binding": b["binding"], "visibility": "COMPUTE", "buffer": {"type": b["type"]}})
        layouts = [self.device.create_bind_group_layout(entries=entries) for entries in groups]
        pipeline = self.device.create_compute_pipeline(
            layout=self.device.create_pipeline_layout(bind_group_layouts=layouts),
            compute={"module": shader, "entry_point": harness.ENTRY, "constants": program["overrides"]},
        )
        guards = {name: count * program["bindings"][name]["stride"] for name, count in guards.items()}
        return Pipeline(program, pipeline, layouts, guards, status if any(watch) else None, detector, status + 1)

    def _check_support(self, program: Json, code: str) -> None:
        about, size, local_bytes = self.about, program["group_size"], program["local_bytes"]
        if not about["f16"] and re.search(r"\benable\b[^;]*\bf16\b", code):
            raise Skip("the device lacks f16")
        if not about["subgroup_size"] and re.search(r"@builtin\(\s*(num_)?subgroup|\bsubgroup[A-Z]\w+\s*\(", code):
            raise Skip("the device lacks subgroups")
        limits = [self.limits[f"max-compute-workgroup-size-{axis}"] for axis in "xyz"]
        if any(map(int.__gt__, size, limits)) or math.prod(size) > about["max_group_size"]:
            raise Skip(f"a group of {list(size)} is over the device's limits")
        if local_bytes > about["local_memory"]:
            raise Skip(f"{local_bytes:,} bytes of workgroup memory are over the device's {about['local_memory']:,}")

    def run(self, request: Json, compiled: list[Pipeline], buffers: Buffers) -> Changes:
        max_buffer, max_groups = self.about["max_buffer"], self.about["max_groups"]
        for name, memory in buffers.items():
            if len(memory) > max_buffer:
                raise Skip(f"'{name}' is over the device's limit of {max_buffer:,} bytes for a binding")
        if any(max(step["groups"]) > max_groups for step in request["passes"]):
            raise Skip(f"the launch is over the device's limit of {max_groups:,} groups along an axis")
        if any(made.program["watched"] and not made.detector for made in compiled):
            self.remark = "the race detector could not be added to this kernel"
        with self._driver_errors():
            return self._encode(request, compiled, buffers)

    def finish(self) -> None:
        with self._driver_errors():
            self.queue.submit()

    @contextlib.contextmanager
    def _driver_errors(self) -> Iterator[None]:
        try:
            yield
        except self.wgpu.GPUOutOfMemoryError:
            raise Skip(launching.OUT_OF_MEMORY) from None
        except (self.wgpu.GPUError, RuntimeError) as error:
            raise Fault("crash", str(error)) from None

    def _encode(self, request: Json, compiled: list[Pipeline], buffers: Buffers) -> Changes:
        queue, front = self.queue, request["front"]
        held = {name: queue.filled(memory) for name, memory in buffers.items()}
        written = {}  # WGSL cannot write through a read-only binding, so only these need come back
        reports: list[tuple[Any, Callable[[list[int]], None]]] = []  # buffers whose first words may tell of a fault
        for made, step in zip(compiled, request["passes"], strict=True):
            groups: list[list[Json]] = [[] for _ in made.layouts]
            copies_back = []
            for name, argument in step["arguments"].items():
                binding, tensor = made.program["bindings"][name], argument.get("buffer")
                data = argument.get("constants", b"")
                size = round_up(request["sizes"].get(tensor, len(data)), 4) + made.guards.get(name, 0)
                if header := argument.get("header"):  # a binding cannot start just before a tensor, so it gets a copy
                    resource = {"buffer": queue.filled(header + bytes(size)), "size": len(header) + size}
                    queue.encoder.copy_buffer_to_buffer(held[tensor], front, resource["buffer"], len(header), size)
                    if binding["type"] == "storage":
                        copies_back.append((resource["buffer"], len(header), held[tensor], front, size))
                else:
                    size = round_up(max(size, binding["least_size"]), 4)
                    if tensor is None:  # an absent tensor reads as NaN
                        resource = {"buffer": queue.filled(data.ljust(size, b"\xff")), "size": size}
                    elif front + size <= len(buffers[tensor]):
                        resource = {"buffer": held[tensor], "offset": front, "size": size}
                    else:
                        place = made.program.get("places", {}).get(name)
                        raise UserError(f"'{name}' is larger than the tensor bound to it", place)
                if tensor is not None and binding["type"] == "storage":
                    written[tensor] = held[tensor], len(buffers[tensor])
                groups[binding["group"]].append({"binding": binding["binding"], "resource": resource})
            if made.status is not None:
                status = queue.filled(np.array((*harness.STATUS, request["mirrored"]), np.uint32))
                reports.append((status, partial(_check_status, made.program)))
                groups[0].append({"binding": made.status, "resource": {"buffer": status, "size": 16}})
            if detector := made.detector:
                shadow = queue.filled(bytes(detector.shadow_bytes))
                reports.append((shadow, partial(races.check, made.program, detector.sites)))
                groups[0].append(
                    {"binding": made.shadow, "resource": {"buffer": shadow, "size": detector.shadow_bytes}}
                )
            queue.dispatch(made.pipeline, made.layouts, groups, step["groups"])
            for copy in copies_back:
                queue.encoder.copy_buffer_to_buffer(*copy)
        places = queue.read([*written.values(), *((report, 16) for report, _ in reports)])

        def changes() -> Changes:
            for (_, check), place in zip(reports, places[len(written) :], strict=True):
                check(queue.returned[place].view(np.uint32).tolist())
            yield from zip(written, (queue.returned[place] for place in places), strict=False)

        return changes()


def _check_status(program: Json, words: list[int]) -> None:
    _, cut_short, barrier, _ = words
    if cut_short:
        raise Fault(launching.CUT_SHORT, f"a loop is endless, or too long for this device: {_LOOP_CAP}")
    if barrier:
        place = naga.source_line(program, barrier)
        raise Fault("race", f"a group's invocations did not all meet the same barriers, at or before {place}")
