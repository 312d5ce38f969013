"""Points just past the thresholds that lie on products of sizes: 2^16 and 2^24 elements, rows and launch groups.

A 16-bit index, or one axis of a grid, ends at 2^16. An index that is held in f32 is exact up to 2^24.
"""

import bisect
import math
from collections.abc import Callable, Collection
from functools import cache, partial
from typing import NamedTuple

from gpudiff.case import Case, Kernel, Point
from gpudiff.case.schema import Range
from gpudiff.plan.extent import Extent, extent
from gpudiff.plan.setups import Setup
from gpudiff.plan.sizes import is_narrow
from gpudiff.plan.switches import dropped_by_rank, ranked

POWERS = (16, 24)
_MOST_WORK = {"normal": 5 << 24, "deep": 1 << 30}
_STAND_IN_SHARE = 1 / 4  # of that, for a power that only stands in for a threshold
_BEYOND = 1 + 1 / 64  # so that more than one row or group lies past the threshold
_CHEAP = 1 << 20  # work up to which no axis is left at 1, which hides a wrong stride
_LEVELS = sorted({int(2 ** (step / 32)) for step in range(32 * 32)})  # the sizes that a search tries
_TILES = (1, 8, 256)  # what `where` may want sizes to be multiples of
_STARTS = 4  # choices of the lists that a search tries
_CANNOT_RUN = 1e300  # the work at such a point; where there is no point at all, it is infinite

Gauge = Callable[[Point, Extent], int]


class _Goal(NamedTuple):
    """A quantity that should pass a power of two, at a point that the kernel runs."""

    kernel: Kernel
    gauge: Gauge
    power: int
    names: list[str]  # the ranges that may grow


def crossing_points(case: Case, effort: str, setups: list[Setup]) -> list[Point]:
    """Find a cheap point for each threshold that the ranges allow a kernel, and that no setup crosses yet."""
    search = _Search(case, effort, setups)
    if search.ranges and effort in _MOST_WORK:
        for kernel in _distinct(case.kernels):
            _cross_all(search, kernel)
    return search.found


def uncrossed(case: Case, kernel: Kernel, setups: list[Setup]) -> list[str]:
    """Name the lowest threshold of elements, of rows and of groups that none of the kernel's setups crosses."""
    extents = (extent(case, point, [kernel]) for point in _largest(setups))
    taken = [each for each in extents if each and each.launches[kernel].runs]
    most = {
        "elements": max((each.elements for each in taken), default=0),
        "rows": max((each.rows for each in taken), default=0),
        "groups": max((each.launches[kernel].groups for each in taken), default=0),
    }
    lowest = {name: next((p for p in POWERS if count <= 1 << p), None) for name, count in most.items() if count}
    return [f"2^{power} {name}" for name, power in lowest.items() if power]


def _largest(setups: list[Setup]) -> list[Point]:
    """Pick the points that may cross a threshold: the largest, and those whose sizes have a large product."""
    ordered = sorted(setups, key=lambda setup: -setup.size)
    chosen = ordered[:8] + [setup for setup in ordered if max(setup.size, _product(setup.point)) > 1 << POWERS[0]]
    return list({tuple(setup.point.items()): setup.point for setup in chosen}.values())


def _product(point: Point) -> int:
    return math.prod(abs(size) or 1 for size in point.values() if type(size) is int)


def _distinct(kernels: list[Kernel]) -> list[Kernel]:
    """Keep one of the kernels that take the same points and are launched alike."""

    def launch(kernel: Kernel) -> tuple[str, ...]:
        parts = [part for step in kernel.passes for part in (step.groups, step.threads, step.group_size)]
        return kernel.backend, *(part.text for part in (*kernel.where, *parts) if part)

    return list({launch(kernel): kernel for kernel in kernels}.values())


def _cross_all(search: "_Search", kernel: Kernel) -> None:
    ranges = search.ranges
    wide = [name for name, span in ranges.items() if not is_narrow(span)]

    def cross(gauge: Gauge, *powers: int, names: Collection[str] = ranges) -> bool:
        """Pass the first of these powers of two that can be passed."""
        return any(search.cross(_Goal(kernel, gauge, power, list(names))) for power in powers)

    def groups(_: Point, found: Extent) -> int:
        return found.launches[kernel].groups

    def rows(_: Point, found: Extent) -> int:
        return found.rows

    def elements(_: Point, found: Extent) -> int:
        return found.elements

    def elements_in_real_rows(_: Point, found: Extent) -> int:
        """Rows of one element hide too much: their softmax is 1, whatever the kernel reads."""
        return found.elements if found.elements > found.rows else 0

    def outer(point: Point, _: Extent) -> int:
        """The product of the two longest ranges, which an output may have though no input does."""
        return math.prod(sorted(point[name] for name in wide)[-2:])

    def length(name: str, point: Point, _: Extent) -> int:
        return 0 if name in dropped_by_rank(search.case, point) else int(point[name])

    ranks = [name for name in ranges if name not in wide and name in ranked(search.case)]
    for name in (name for name, span in ranges.items() if span.is_open):
        cross(partial(length, name), 16, 15, 14, 13, names=[name, *ranks])
    many_groups = cross(groups, 16)
    for gauge in (rows, elements, outer):
        cross(gauge, 16)
    # A runtime's launch is unknown, and a wrong one may have too few groups. So stand in for 2^16 groups of some size.
    # An op that is evaluated whole, as a user's is, takes seconds over 2^24 rows.
    if not ((search.case.op.independent or search.effort == "deep") and cross(rows, 24)) and not many_groups:
        cross(rows, 22, 20, 18)
    if not any(tensor.shape and set(wide) <= tensor.shape.names for tensor in search.case.inputs.values()):
        cross(outer, 24, names=wide)  # otherwise one input has every product of ranges
    # Elements come late, as one of those points may have enough.
    if not cross(elements_in_real_rows, 24):
        cross(elements, 24, *([] if many_groups else [22]))
    cross(groups, 24)


class _Search:
    def __init__(self, case: Case, effort: str, setups: list[Setup]) -> None:
        self.case, self.effort, self.setups = case, effort, setups
        self.ranges = {name: span for name, span in case.sweep.items() if isinstance(span, Range)}
        self.found: list[Point] = []
        kernels = _distinct(case.kernels)
        self._extent = cache(lambda items: extent(case, dict(items), kernels))
        self._starts = cache(self._smallest)
        self._planned = cache(lambda: _largest(setups))

    def extent(self, point: Point) -> Extent | None:
        return self._extent(tuple(point.items()))

    def cross(self, goal: _Goal) -> bool:
        """Add a point that meets the goal, unless there is one already. Returns whether it is met."""
        if not (starts := [start for start in self._starts(goal.kernel) if self._can_pass(start, goal)]):
            return False
        known = [*self.found, *self._planned()]
        if any(self._passes(point, goal, 1) and self._work(point, goal.kernel) < _CANNOT_RUN for point in known):
            return True
        for start in starts[:_STARTS]:
            work, point = self._cheapest(start, goal)
            if work <= _MOST_WORK[self.effort] * (1 if goal.power in POWERS else _STAND_IN_SHARE):
                self.found.append(self._widened(point, goal))
                return True
        return False

    def _smallest(self, kernel: Kernel) -> list[Point]:
        """List small points that the kernel runs: one each for the first and last few choices of the lists."""
        choices: dict[tuple[object, ...], Point] = {}
        for setup in sorted(self.setups, key=lambda setup: setup.size):
            listed = tuple(value for name, value in setup.point.items() if name not in self.ranges)
            if listed not in choices and setup.point not in self.case.points + self.case.deep_points:
                for point in (self._grown(setup.point, list(self.ranges), 1), setup.point):
                    if self._work(point, kernel) < _CANNOT_RUN:
                        choices.setdefault(listed, point)
        points = sorted(choices.values(), key=lambda point: self._work(point, kernel))
        return points[:_STARTS] + points[_STARTS:][-_STARTS:]

    def _grown(self, start: Point, names: list[str], level: int, tile: int = 1) -> Point:
        """Move these ranges to about one size. They differ a little, as equal axes hide a swap."""
        point = dict(start)
        for i, name in enumerate(names):
            span = self.ranges[name]
            step = math.lcm(span.multiple_of, tile)
            size = (level | 1) + (2 * i if level > 16 else 0)
            point[name] = max(span.min, min(-(-size // step) * step, span.max // step * step or span.max))
        return point

    def _passes(self, point: Point, goal: _Goal, margin: float = _BEYOND) -> bool:
        """A point that is too large to measure passes, so that a bisection turns back from it."""
        found = self.extent(point)
        return found is None or goal.gauge(point, found) > margin * (1 << goal.power)

    def _can_pass(self, start: Point, goal: _Goal) -> bool:
        return any(self._passes(self._grown(start, goal.names, _LEVELS[-1], tile), goal) for tile in _TILES)

    def _work(self, point: Point, kernel: Kernel) -> float:
        found = self.extent(point)
        return found.work if found and found.launches[kernel].runs else _CANNOT_RUN

    def _past(self, start: Point, goal: _Goal) -> tuple[float, Point]:
        """Grow the goal's ranges together until it is met. Returns the work there, and the point."""
        work, point = math.inf, start
        for tile in _TILES:
            if work >= _CANNOT_RUN and (first := self._first_past(start, goal, tile)):
                work, point = self._work(first, goal.kernel), first
        return work, point

    def _first_past(self, start: Point, goal: _Goal, tile: int) -> Point | None:
        at = partial(self._grown, start, goal.names, tile=tile)
        if not self._passes(at(_LEVELS[-1]), goal):
            return None
        index = bisect.bisect(_LEVELS, False, hi=len(_LEVELS) - 1, key=lambda level: self._passes(at(level), goal))
        return at(_LEVELS[index])

    def _cheapest(self, start: Point, goal: _Goal) -> tuple[float, Point]:
        """Grow all the goal's ranges, then leave out one at a time for as long as that saves a fifth of the work."""
        work, point = self._past(start, goal)
        while len(goal.names) > 1:
            fewer = [goal._replace(names=[name for name in goal.names if name != left]) for left in goal.names]
            wide = [name for name in goal.names if not is_narrow(self.ranges[name])]
            if 0 < len(wide) < len(goal.names):  # a window and its stride may save work only together
                fewer.append(goal._replace(names=wide))
            best = min(fewer, key=lambda each: self._past(start, each)[0])
            if (found := self._past(start, best))[0] > (0.8 * work if work < _CANNOT_RUN else work):
                break
            (work, point), goal = found, best
        return work, point

    def _widened(self, point: Point, goal: _Goal) -> Point:
        for name in self.ranges:
            wider = self._grown(point, [name], 3)
            if point[name] < 3 and self._work(wider, goal.kernel) <= _CHEAP and self._passes(wider, goal):
                point = wider
        return point
