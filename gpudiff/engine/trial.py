"""Preparing a batch: drawing each setup's inputs, evaluating its reference, and binding its launches."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from gpudiff.backends import backend
from gpudiff.case import Case, Kernel
from gpudiff.case.expression import Expression
from gpudiff.engine.tasks import Batch, Task
from gpudiff.errors import UserError
from gpudiff.judge.verdict import Answer
from gpudiff.ops.pytorch import TorchOp
from gpudiff.oracle import Input, PrecisionModel, Reference
from gpudiff.oracle.declared import as_compiled, declared, default_types, model_of
from gpudiff.patterns import NAN
from gpudiff.plan.bind import dispatches
from gpudiff.plan.data import draw_inputs
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.graphs import graph_of, options_of
from gpudiff.plan.images import Image, Images
from gpudiff.plan.launch import Launch, OpNode, Program
from gpudiff.plan.scope import Scope
from gpudiff.plan.setups import check_id, is_stress, patterns
from gpudiff.plan.views import View
from gpudiff.results.model import Check
from gpudiff.workers.arena import Arena, Arenas
from gpudiff.workers.protocol import Outcome

Launches = dict[str, list[Launch]]  # by device
Outcomes = dict[str, list[Outcome]]


@dataclass
class Attempt:
    """A check with all that went into it. `launches` has one entry for each repeat, or none for a skip."""

    check: Check
    kernel: Kernel
    device: DeviceInfo
    model: PrecisionModel
    programs: list[Program] = field(default_factory=list)
    images: list[Image] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)  # of the launches that ran
    answer: Answer | None = None  # once judged, the one that the verdict rests on


class _Drawn:
    """A setup's inputs, with the kernels and devices that will get them."""

    def __init__(self, case: Case, task: Task, batch: Batch, arena: Arena) -> None:
        self.setup = setup = task.setup
        self.enlargement = task.enlargement
        self.scope = scope = Scope(case, setup.point, setup.layout)
        coins = zlib.crc32(setup.data_name.encode())  # each for half the setups, whatever the seed
        self.mirrored = bool(coins & 1024)
        self.unwatched = task.unwatched
        self.attrs, self.views = scope.attrs(), scope.inputs()
        self.images = Images(arena, self.views.values(), huge=bool(coins & 8), remarked=batch.nudge > 0)
        alone = {} if scope.shared_buffers() else self.views
        rooms = {name: room for name, view in alone.items() if (room := self.images.room(view)) is not None}
        self.data = data = draw_inputs(scope, setup, self.attrs, batch.seed, rooms, batch.nudge)
        self.inputs = {
            name: Input(data[name], view.type, case.inputs[name].captured is None) for name, view in self.views.items()
        }
        self.dtypes = [scope.output_dtype(output) if scope.wants(output) else None for output in case.outputs.values()]
        self.types = default_types((view.type for view in self.views.values()), self.dtypes)
        kernels = {kernel.name: kernel for kernel in case.kernels}
        pairs = [(kernels[kernel], batch.devices[device]) for kernel, device in task.cells]
        self.cells = [(kernel, device, declared(kernel, scope.on(kernel, device))) for kernel, device in pairs]

    def reference(self) -> Reference:
        case, (_, device, precision) = self.scope.case, self.cells[0]
        model = model_of(precision, self.types, device.api, device.truncates)
        keeps_nan = NAN in patterns(case)[self.setup.values].values()
        return Reference(case.op, self.inputs, self.attrs, self.dtypes, model, case.op_place, keeps_nan)


class Trial:
    """One setup, with its inputs, its reference, and an attempt for each kernel and device that shares it."""

    def __init__(self, drawn: _Drawn, reference: Reference, repeats: int, returns: Arena) -> None:
        self._drawn, self._reference, self._returns = drawn, reference, returns
        self.scope, self.case, self.setup = drawn.scope, drawn.scope.case, drawn.setup
        self.attrs, self.views, self.inputs = drawn.attrs, drawn.views, drawn.inputs
        self.scope.shapes.update(zip(self.case.outputs, reference.shapes, strict=True))
        self.outputs: list[View] = [self.scope[name] for name in self.case.outputs]
        self.attempts = [
            self._attempt(kernel, device, precision, repeats)
            for kernel, device, precision in drawn.cells
            if self.scope.on(kernel, None).unmet(self.case.where + kernel.where) is None
        ]

    def model(self, precision: dict[str, Any], device: DeviceInfo, programs: Sequence[Program] = ()) -> PrecisionModel:
        return as_compiled(model_of(precision, self._drawn.types, device.api, device.truncates), programs)

    def reference(self, model: PrecisionModel) -> Reference:
        return self._reference.under(model)

    def _check(self, kernel: Kernel, device: DeviceInfo) -> Check:
        case, setup = self.case, self.setup
        return Check(
            id=check_id(case, kernel, setup, device.id),
            case=case.name,
            kernel=kernel.name,
            device=device.id,
            point=setup.point,
            values=setup.values,
            stress=is_stress(case, setup.values),
            layout=setup.layout,
            dtype=self.outputs[0].dtype,
            size=sum([view.size for view in self.views.values()]),
            status="skip",
        )

    def _attempt(self, kernel: Kernel, device: DeviceInfo, precision: dict[str, Any], repeats: int) -> Attempt:
        case, scope = self.case, self.scope.on(kernel, device)
        attempt = Attempt(self._check(kernel, device), kernel, device, self.model(precision, device))
        if condition := scope.unmet(case.where + kernel.where):
            attempt.check.reason = f"the device does not meet `{condition.text}`"
            return attempt
        written = [view for view in (*self.outputs, *[scope[name] for name in kernel.scratch]) if view]
        attempt.images = self._drawn.images.of(written, kernel.zeroed, self._drawn.data)
        buffers = [made.buffer for made in attempt.images]
        own_kernels = backend(kernel.backend).kind != "compiled"
        node = self._node(kernel, scope, precision) if own_kernels else None
        if node and (way := self._drawn.enlargement):
            large = self._node(kernel, way.scope(case).on(kernel, device), precision)
            node = node._replace(large=large._replace(repeated=way.repeated, padding=way.padding))
        steps = [] if own_kernels else dispatches(kernel, scope, {buffer.name: i for i, buffer in enumerate(buffers)})
        if device.detects_races and (kernel.name, device.id) not in self._drawn.unwatched:
            steps = [step.watched() for step in steps]
        attempt.programs = [step.program for step in steps]
        attempt.model = as_compiled(attempt.model, attempt.programs)
        for _ in range(repeats):
            returns = [self._returns.take(buffer.length) for buffer in buffers]
            launch = Launch(f"{case.name}/{kernel.name}", buffers, returns, steps, node, self._drawn.mirrored)
            launch.sampled = device.samples(attempt.check.size)
            attempt.launches.append(launch)
        return attempt

    def _node(self, kernel: Kernel, scope: Scope, precision: dict[str, Any]) -> OpNode:
        outputs = {name: scope[name] for name in self.case.outputs}
        node = OpNode(self.case.op.name, scope.inputs(), outputs, self.attrs, precision)
        if not kernel.passes:
            return node._replace(graph=graph_of(kernel, scope), options=options_of(kernel, scope))
        step = kernel.passes[0]
        if step.entry is None:
            raise UserError("name the function too: file.py:function", step.place)
        case = self.case
        names = (*case.op.defaults, *case.attrs, *case.sweep, *case.let, *case.inputs, *case.outputs, *kernel.scratch)
        arguments = {name: scope[name] for name in names}
        arguments |= {name: value(scope) for name, value in step.args.items() if isinstance(value, Expression)}
        function = str(step.source), step.entry(scope)
        pytorch = isinstance(case.op, TorchOp)
        return node._replace(function=function, arguments=arguments, given=tuple(step.args), pytorch=pytorch)


def prepare(case: Case, batch: Batch, arenas: Arenas) -> list[Trial]:
    """Returns a trial for each task. They take the place of whatever the arenas held."""
    for arena in arenas:
        arena.clear()
    # Each step is done for the whole batch, so that its code stays in the processor's caches.
    drawn = [_Drawn(case, task, batch, arenas[0]) for task in batch.tasks]
    references = [each.reference() for each in drawn]
    return [Trial(*pair, batch.repeats, arenas[1]) for pair in zip(drawn, references, strict=True)]


def launches_of(trials: list[Trial]) -> Launches:
    launches: Launches = {}
    for attempt in (attempt for trial in trials for attempt in trial.attempts):
        launches.setdefault(attempt.device.id, []).extend(attempt.launches)
    return launches
