"""Points at which a tensor has more than 2^31 elements, so that offsets of 32 bits wrap.

The host never holds such a point. A device repeats the inputs of a small point along one axis, or puts zeros before
them. The period is no power of two, so a wrapped offset finds other values.
"""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gpudiff.backends import backend
from gpudiff.case import Case, Kernel, Point
from gpudiff.case.schema import Range
from gpudiff.errors import UserError
from gpudiff.formats import Shape
from gpudiff.ops.work import Work
from gpudiff.plan.cost import op_work
from gpudiff.plan.scope import Scope
from gpudiff.plan.shapes import output_shapes
from gpudiff.plan.sizes import is_narrow

THRESHOLD = 1 << 31  # elements, at which a signed offset wraps; an unsigned one wraps at twice as many
ORDINARY = 1 << 20  # the most in one tensor of the other checks, where a range goes past the threshold
MAX_PERIOD = 1 << 22  # the greatest load of the small point
STEPS = (1, 2, 4, 8)  # the largest tensor's size, in thresholds; the last two are for the sake of smaller tensors
_BEYOND = 1 / 16  # the share of the rows that should start past a step
_PERIODS, _TILE = (1021, 61, 7, 3), 1 << 18  # primes; and the load, above which a shorter period is taken
_PROBES = (5, 11, 13, 17, 19, 23, 29, 31)  # sizes that tell the ranges apart in an output's shape
_NEAR = 16  # times, by which an op may enlarge its inputs, as in upsampling
_CHOICES = 8  # of the lists' values

Sizes = dict[str, int]  # elements, by tensor
Crossing = tuple[str, int]  # a tensor, or the range that makes one large; and 1 or 2, for the thresholds that it passes


class Enlargement(NamedTuple):
    """A large point, and the small one that it repeats along a variable."""

    point: Point
    variable: str
    period: int
    shapes: Mapping[str, Shape] = {}  # of the outputs, once the op has given them
    repeated: tuple[str, ...] = ()  # the outputs that repeat too, or that zeros leave alone, and so can be judged
    # If set, all periods but the last are zeros, and these tensors of indices are greater by so many rows.
    padding: Mapping[str, int] | None = None

    @property
    def periods(self) -> int:
        return int(self.point[self.variable] // self.period)

    def small(self, periods: int = 1) -> Point:
        return self.point | {self.variable: periods * self.period}

    def scope(self, case: Case) -> Scope:
        scope = unlimited(case, self.point)
        scope.shapes.update(self.shapes)
        return scope

    def sizes(self, case: Case, kernel: Kernel) -> Sizes:
        """Count each tensor's elements. The outputs are taken to grow as they do from one period to two."""
        outputs = {}
        if _may_outgrow(case, self.point) and load(case, self.small()) <= MAX_PERIOD:
            one, two = output_shapes(case, self.small()), output_shapes(case, self.small(2))
            for name in (name for name in one if name in two):
                first = math.prod(one[name])
                outputs[name] = first + (math.prod(two[name]) - first) * (self.periods - 1)
        return _estimated(case, kernel, self.point) | outputs

    def crossings(self, case: Case, kernel: Kernel) -> list[Crossing]:
        sizes = self.sizes(case, kernel)
        return _crossings(sizes | {self.variable: max(sizes.values(), default=0)})


def unlimited(case: Case, point: Point, layout: str = "dense") -> Scope:
    """Return a scope whose tensors may have any size."""
    scope = Scope(case, point, layout)
    scope.max_bytes = math.inf
    return scope


def is_large(case: Case, point: Point) -> bool:
    if _largest_input(case, point) > THRESHOLD:
        return True
    ways = of_point(case, point) if _may_outgrow(case, point) else ()
    return any(way.crossings(case, kernel) for way in ways for kernel in case.kernels)


def load(case: Case, point: Point) -> int:
    """Estimate what judging a point costs the host: the elements of its largest tensor, or work that is worth more."""
    inputs = _input_shapes(case, point)
    work = op_work(unlimited(case, point), inputs) or Work(0, 0)
    shapes = inputs | _guessed_outputs(case, point, inputs)
    return max(work.held // 4, work.terms // 64, *map(math.prod, shapes.values()))


def enlargements(case: Case, kernel: Kernel) -> Iterator[Enlargement]:
    """Yield large points that the kernel takes: two for each range, then any that make a further tensor large."""
    choices = [each for each in _choices(case) if _largest(case, kernel, _point(case, each, math.inf)) > THRESHOLD]
    names, seen = list(_ranges(case)) if choices else [], set[Crossing]()
    least = _point(case, choices[0], 1) if choices else {}
    usual = [(name, _lean(case, name)) for name in names] + [(name, {}) for name in names]
    further = [(name, {other: least[other]}) for name, other in itertools.permutations(names, 2)]
    for i, (name, short) in enumerate(usual + further):
        turn = names.index(name) % len(choices)  # the lists' values take turns
        found = (way for each in choices[turn:] + choices[:turn] for way in _along(case, kernel, name, each, short))
        if first := next((way for way in found if _takes(case, kernel, way.point)), None):
            crossings = _crossings(_estimated(case, kernel, first.point))
            if i < len(usual) or not seen.issuperset(crossings):
                yield first
            seen.update(crossings)


def at_step(case: Case, kernel: Kernel, way: Enlargement, step: int) -> Enlargement | None:
    """Lengthen a way until its largest tensor is past a step, or its range ends. None if `where` forbids that."""
    wanted = way.periods * step * THRESHOLD * (1 + _BEYOND) / max(way.sizes(case, kernel).values())
    point = way.small(min(math.ceil(wanted), _ranges(case)[way.variable].max // way.period))
    return way._replace(point=point) if _takes(case, kernel, point) else None


def allowed(case: Case, kernel: Kernel) -> list[Crossing]:
    """List what the ranges could take past the thresholds: each tensor, and each range that needs no other for it."""
    found = []
    for choice in _choices(case):
        if _takes(case, kernel, corner := _point(case, choice, math.inf)):
            found += _crossings(_estimated(case, kernel, corner))
        for name, span in _ranges(case).items():
            if _takes(case, kernel, end := _point(case, choice, 1) | {name: span.max}):
                found += _crossings({name: _largest(case, kernel, end)})
    return found


def of_point(case: Case, point: Point) -> Iterator[Enlargement]:
    """Yield the ways to make a given large point from a small one."""
    for name, span in _ranges(case).items():
        periods = (period for period in _periods(case, point, name, span) if point[name] % period == 0)
        if (period := next(periods, None)) and point[name] > period:
            yield Enlargement(point, name, period)


def host_ranges(case: Case) -> dict[str, Range]:
    """Return the ranges for ordinary checks. One that takes a kernel past the threshold by itself ends early."""
    ranges = {name: span for name, span in case.sweep.items() if isinstance(span, Range)}
    kernels = [kernel for kernel in case.kernels if backend(kernel.backend).runs_large]
    for name, span in ranges.items():
        if span.is_open or not kernels:  # the planner ends an open one
            continue
        ends = [_point(case, choice, 0) | {name: span.max} for choice in _choices(case)]
        most, end = max(((_largest(case, None, end), end) for end in ends), key=lambda pair: pair[0])
        if most > THRESHOLD and any(kernel.is_function or _takes(case, kernel, end) for kernel in kernels):
            ranges[name] = dataclasses.replace(span, max=_inside(span, span.max * ORDINARY // most))
    return ranges


def _crossings(sizes: Sizes) -> list[Crossing]:
    return [(name, step) for name, size in sizes.items() for step in STEPS[:2] if size > step * THRESHOLD]


def _input_shapes(case: Case, point: Point) -> dict[str, Shape]:
    """A point at which the shapes make no sense has none."""
    try:
        return {name: view.shape for name, view in unlimited(case, point).inputs().items()}
    except UserError:
        return {}


def _largest_input(case: Case, point: Point) -> int:
    return max(map(math.prod, _input_shapes(case, point).values()), default=0)


def _largest(case: Case, kernel: Kernel | None, point: Point) -> int:
    return max(_estimated(case, kernel, point).values(), default=0)


def _may_outgrow(case: Case, point: Point) -> bool:
    """Whether an output that grew with every range would near the threshold. Most cases so need no call of the op."""
    growth = math.prod(point[name] or 1 for name, span in case.sweep.items() if isinstance(span, Range))
    return growth * _largest_input(case, _point(case, point, 1)) * _NEAR > THRESHOLD


def _estimated(case: Case, kernel: Kernel | None, point: Point) -> Sizes:
    """Count the elements of the inputs and the kernel's scratch tensors, and estimate those of the outputs."""
    shapes = _input_shapes(case, point)
    if shapes and _may_outgrow(case, point):
        shapes |= _guessed_outputs(case, point, shapes)
    if kernel:
        with contextlib.suppress(UserError):  # they may depend on the device
            shapes |= {name: unlimited(case, point).on(kernel, None)[name].shape for name in kernel.scratch}
    return {name: math.prod(shape) for name, shape in shapes.items()}


def _guessed_outputs(case: Case, point: Point, inputs: Mapping[str, Shape]) -> dict[str, Shape]:
    """Take each axis of an output to follow the inputs' axis that is as long at a tiny point."""
    spans = zip(_ranges(case).items(), _PROBES, strict=False)
    probe = point | {name: _inside(span, size * span.multiple_of) for (name, span), size in spans}
    if _largest_input(case, probe) > MAX_PERIOD:
        return {}
    axes = (zip(shape, inputs.get(name, ()), strict=False) for name, shape in _input_shapes(case, probe).items())
    lengths = dict(sorted((pair for pairs in axes for pair in pairs), reverse=True))  # of several, the shortest
    return {name: tuple(lengths.get(n, n) for n in shape) for name, shape in output_shapes(case, probe).items()}


def _ranges(case: Case) -> dict[str, Range]:
    """Return the ranges that are sizes, and not windows or ranks."""
    spans = {name: span for name, span in case.sweep.items() if isinstance(span, Range) and not is_narrow(span)}
    return {name: span.up_to(4 * THRESHOLD) for name, span in spans.items()}


def _choices(case: Case) -> list[Point]:
    """Set every list to its first value, then to its second, and so on; and then lists of sizes to their largest."""
    lists = {name: values for name, values in case.sweep.items() if isinstance(values, list)}
    count = min(max(map(len, lists.values()), default=1), _CHOICES)
    choices = [{name: values[i % len(values)] for name, values in lists.items()} for i in range(count)]
    sizes = {name: max(values) for name, values in lists.items() if all(type(value) is int for value in values)}
    return choices + [choice | sizes for choice in choices if choice | sizes != choice]


def _inside(span: Range, size: float) -> int:
    return int(max(min(size, span.max), span.min)) // span.multiple_of * span.multiple_of


def _point(case: Case, choice: Point, size: float) -> Point:
    """Give every range the nearest that it has to one size."""
    return {name: _inside(span, size) if isinstance(span, Range) else choice[name] for name, span in case.sweep.items()}


def _lean(case: Case, name: str) -> Point:
    """Shorten the ranges before this one, so that an offset wraps even within one batch.

    The last but one stays, or else a single axis would have to pass the threshold. Windows and ranks are 2.
    """
    wide = list(_ranges(case))
    spans = {each: span for each, span in case.sweep.items() if isinstance(span, Range)}
    narrow = {each: _inside(span, 2) for each, span in spans.items() if each not in wide}
    return narrow | {each: _inside(spans[each], 1) for each in wide[:-2][: wide.index(name)]}


def _periods(case: Case, point: Point, name: str, span: Range) -> Iterator[int]:
    for prime in _PERIODS:
        step = prime * span.multiple_of
        period = max(-(-span.min // step), 1) * step
        if prime == _PERIODS[-1] or load(case, point | {name: period}) <= _TILE:
            yield period


def _along(case: Case, kernel: Kernel, name: str, choice: Point, short: Point) -> Iterator[Enlargement]:
    """The other ranges, but for the `short` ones, are 64, or less where a few rows would be too large.

    They grow only as far as this one needs them to, to pass both thresholds or else the first.
    """
    span = _ranges(case)[name]
    points = [_point(case, choice, 1 << bits) | short | {name: span.max} for bits in (6, 4, 2, *range(7, 32))]
    distinct = [point for i, point in enumerate(points) if point not in points[:i]]
    few = {name: _inside(span, _PERIODS[-1] * span.multiple_of)}
    distinct.sort(key=lambda point: load(case, point | few) > MAX_PERIOD)
    goal = 2 * THRESHOLD if _largest(case, kernel, points[-1]) > 2 * THRESHOLD else THRESHOLD
    for point in distinct:
        if (most := _largest(case, kernel, point)) <= goal:
            continue
        wanted = span.max * THRESHOLD * (1 + _BEYOND) / most
        for period in _periods(case, point, name, span):
            count = min(math.ceil(wanted / period), span.max // period)
            if count > 1 and _largest(case, kernel, large := point | {name: count * period}) > THRESHOLD:
                yield Enlargement(large, name, period)


def _takes(case: Case, kernel: Kernel, point: Point) -> bool:
    return unlimited(case, point).on(kernel, None).unmet([*case.where, *kernel.where]) is None
