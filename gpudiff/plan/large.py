"""Points at which an input has more than 2^31 elements, so that offsets of 32 bits wrap.

The host never holds such a point. A device repeats the inputs of a small point along one axis, which works where
the op treats that axis's rows apart. The period is no power of two, so a wrapped offset finds other values.
"""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from gpudiff.backends import backend
from gpudiff.case import Case, Kernel, Point
from gpudiff.case.schema import Range
from gpudiff.errors import UserError
from gpudiff.formats import Shape
from gpudiff.plan.scope import Scope

THRESHOLD = 1 << 31  # elements
ORDINARY = 1 << 20  # the most in one input of the other checks, where a range goes past the threshold
MAX_PERIOD = 1 << 22  # the most in one input of the small point
_BEYOND = 1 / 32  # the share of the rows that should start past it
_PERIODS, _TILE = (1021, 61, 7, 3), 1 << 18  # primes; and elements, above which a shorter period is taken
_CHOICES = 8  # of the lists' values


class Enlargement(NamedTuple):
    """A large point, and the small one that it repeats along a variable."""

    point: Point
    variable: str
    period: int
    shapes: Mapping[str, Shape] = {}  # of the outputs, once the op has given them
    repeated: tuple[str, ...] = ()  # the outputs that repeat too, and so can be judged
    # If set, all periods but the last are zeros, and these tensors of indices are greater by so many rows.
    padding: Mapping[str, int] | None = None
    is_outermost: bool = False  # every tensor that repeats does so along its first axis that is longer than 1

    @property
    def periods(self) -> int:
        return int(self.point[self.variable] // self.period)

    def small(self, periods: int = 1) -> Point:
        return self.point | {self.variable: periods * self.period}

    def scope(self, case: Case) -> Scope:
        scope = unlimited(case, self.point)
        scope.shapes.update(self.shapes)
        return scope


def unlimited(case: Case, point: Point, layout: str = "dense") -> Scope:
    """Return a scope whose tensors may have any size."""
    scope = Scope(case, point, layout)
    scope.max_bytes = math.inf
    return scope


def largest(case: Case, point: Point) -> int:
    """Count the elements of the largest input. A point at which the shapes make no sense has none."""
    try:
        return max((view.size for view in unlimited(case, point).inputs().values()), default=0)
    except UserError:
        return 0


def is_large(case: Case, point: Point) -> bool:
    return largest(case, point) > THRESHOLD


def enlargements(case: Case, kernel: Kernel) -> Iterator[Enlargement]:
    """Yield large points that the kernel takes, at most one for each range."""
    choices = [choice for choice in _choices(case) if is_large(case, _point(case, choice, math.inf))]
    for name in _ranges(case):
        found = (each for choice in choices for each in _along(case, name, choice))
        allowed = (each for each in found if _takes(case, kernel, each.point))
        if first := next(allowed, None):
            yield first


def of_point(case: Case, point: Point) -> Iterator[Enlargement]:
    """Yield the ways to make a given large point from a small one."""
    for name, span in _ranges(case).items():
        periods = (period for period in _periods(case, point, name, span) if point[name] % period == 0)
        if period := next(periods, None):
            yield Enlargement(point, name, period)


def host_ranges(case: Case) -> dict[str, Range]:
    """Return the ranges for ordinary checks. One that takes a kernel past the threshold by itself ends early."""
    ranges = {name: span for name, span in case.sweep.items() if isinstance(span, Range)}
    kernels = [kernel for kernel in case.kernels if backend(kernel.backend).runs_large]
    for name, span in ranges.items():
        if span.is_open or not kernels:  # the planner ends an open one
            continue
        end = max((_point(case, choice, 0) | {name: span.max} for choice in _choices(case)), key=partial(largest, case))
        if is_large(case, end) and any(kernel.is_function or _takes(case, kernel, end) for kernel in kernels):
            ranges[name] = dataclasses.replace(span, max=_inside(span, span.max * ORDINARY // largest(case, end)))
    return ranges


def _ranges(case: Case) -> dict[str, Range]:
    return {name: span.up_to(2 * THRESHOLD) for name, span in case.sweep.items() if isinstance(span, Range)}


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


def _periods(case: Case, point: Point, name: str, span: Range) -> Iterator[int]:
    for prime in _PERIODS:
        step = prime * span.multiple_of
        period = max(-(-span.min // step), 1) * step
        if prime == _PERIODS[-1] or largest(case, point | {name: period}) <= _TILE:
            yield period


def _along(case: Case, name: str, choice: Point) -> Iterator[Enlargement]:
    """The other ranges grow only as far as this one needs them to."""
    span, seen = _ranges(case)[name], []
    for size in (1 << bits for bits in range(6, 32)):
        if (point := _point(case, choice, size) | {name: span.max}) in seen:
            continue
        seen.append(point)
        if (most := largest(case, point)) <= THRESHOLD:
            continue
        wanted = span.max * THRESHOLD * (1 + _BEYOND) / most
        for period in _periods(case, point, name, span):
            count = min(math.ceil(wanted / period), span.max // period)
            if count > 1 and is_large(case, large := point | {name: count * period}):
                yield Enlargement(large, name, period)


def _takes(case: Case, kernel: Kernel, point: Point) -> bool:
    return unlimited(case, point).on(kernel, None).unmet([*case.where, *kernel.where]) is None
