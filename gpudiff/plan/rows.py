"""Completing a goal to a setup that meets `where`, and that the effort can afford."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from gpudiff.case import Case, Point
from gpudiff.case.expression import Expression
from gpudiff.case.schema import Range
from gpudiff.errors import UserError
from gpudiff.plan.cost import input_shapes, op_work
from gpudiff.plan.extent import extent
from gpudiff.plan.fill import cut_down, draw_sizes
from gpudiff.plan.large import host_ranges, unlimited
from gpudiff.plan.scope import Scope
from gpudiff.plan.setups import Setup, layouts, patterns, sized
from gpudiff.plan.sizes import THRESHOLDS, is_narrow, sizes
from gpudiff.plan.switches import batch_ranges, dropped_by_rank

MAX_POINTS = 100_000


class Limits(NamedTuple):
    """What an effort can afford."""

    extra: int  # setups for pairs, beyond those that are always wanted
    elements: int  # in the inputs, unless a wanted size needs more
    work: int  # elements in the op's largest array, likewise. The product of the ranges stands in for an unknown one.
    open_end: int  # where an open range ends, but for the few points that cross thresholds


class Cost(NamedTuple):
    inputs: float  # elements
    held: float  # elements in the largest array that the op makes
    terms: float


EFFORTS = {
    "quick": Limits(0, 1 << 14, 1 << 17, 768),
    "normal": Limits(100, 1 << 16, 1 << 19, 4098),
    "deep": Limits(1200, 1 << 19, 1 << 23, 65538),
}

# Factors beside the sweep's variables. No variable can have these names.
VALUES, LAYOUT = " values", " layout"
_RETRIES = 6  # with smaller sizes, where `where` keeps a point from being cut down
_RANK_ATTEMPTS = 15  # to draw a rank that keeps the axes that a goal names
_SHARES = (1 / 32, 1 / 8, 1 / 2, 1, 1, 1)  # of the effort's limits, from which a setup draws its own
_FIXED_TERMS = 8  # in an op that sums, the efforts allow for this many beside the ranges' product
_OPEN_SIZE = 256  # the most inputs for an open range, in multiples of the effort's elements or of the fixed axes
_TERMS = 16  # of a sum, which cost about as much as one element
Assignment = dict[str, Any]


def _load(cost: Cost, limit: Cost) -> float:
    return max(cost.inputs / limit.inputs, cost.held / limit.held, cost.terms / limit.terms)


class Rows:
    """Builds setups that meet `where`, one for each goal that the existing setups do not cover.

    A factor is a sweep variable, the pattern or the layout. A goal gives values to some factors, and a row to all.
    """

    def __init__(self, case: Case, where: list[Expression], effort: str, existing: list[Setup]) -> None:
        self.case, self.where, self.effort = case, where, EFFORTS[effort]
        self.quick = effort == "quick"
        self.random = random.Random(0)
        self.lists = {name: values for name, values in case.sweep.items() if isinstance(values, list)}
        self.spans = host_ranges(case)
        self.open = {name: span for name, span in self.spans.items() if span.is_open}
        self.wide = [name for name, span in self.spans.items() if not is_narrow(span)]
        self._drops: dict[tuple[Any, ...], set[str]] = {}  # by the values of all but the wide ranges
        self.least = {name: max(span.min, min(span.multiple_of, span.max)) for name, span in self.spans.items()}
        self.fixed = self._fixed_work() if self.open else 1
        self.limit = Cost(self.effort.elements, self.effort.work, _TERMS * self.effort.work)
        self.covered: set[tuple[Any, ...]] = set()
        self.factors: dict[str, list[Any]] = {VALUES: list(patterns(case, decisive=False)), LAYOUT: list(layouts(case))}
        self.factors |= self.lists
        self.batches: set[str] = set()
        self.made: list[Setup] = []
        # An open range ends as late as the effort affords, unless `where` then allows no point.
        far = {name: span.up_to(EFFORTS["deep"].open_end) for name, span in self.open.items()}
        for ends in ({name: self._closed(name) for name in self.open}, far):
            self.spans |= ends
            self.ranges = {name: self._allowed(name, span, sizes(span, effort)) for name, span in self.spans.items()}
            self.factors |= self.ranges
            if not self.open or self._has_point():
                break
        self.batches = self._batches()  # a pattern shows no more in a long batch than in a short one
        for setup in existing:
            row = setup.point | {VALUES: setup.values, LAYOUT: setup.layout}
            if self.holds(row):
                self._note(row)

    def _closed(self, name: str) -> Range:
        """End an open range as late as the effort affords, with the other ranges at their least."""
        span = self.spans[name]
        for end in (end for end in (65538, 4098, 1025, 768, 257, 130) if end <= self.effort.open_end):
            points = (self.point(choice | self.least | {name: span.up_to(end).max}) for choice in self.choices())
            extents = (extent(self.case, point, self.case.kernels) for point in points)
            if all(found and found.work <= 16 * self.effort.work for found in extents):
                return span.up_to(end)
        return span.up_to(65)

    def _has_point(self) -> bool:
        rows = (self._filled({}, self.ranges, attempt, retries=0) for attempt in range(200))
        return all(self.ranges.values()) and any(map(self.holds, rows))

    def _fixed_work(self) -> int:
        """Estimate the work for each unit of the ranges' product."""
        found = extent(self.case, self.point(self.choices()[0] | self.least), [])
        return found.work // math.prod(abs(size) or 1 for size in self.least.values()) if found else 1

    def _batches(self) -> set[str]:
        ends = {name: span.max for name, span in self.spans.items() if name not in self.wide}
        points = [self.point(choice | self.least | end) for choice in self.choices(8) for end in ({}, ends)]
        sizes = {name: self.spans[name].max for name in self.wide}
        return batch_ranges(self.case, points, sizes) if len(sizes) > 1 else set()

    def choices(self, count: int = 2) -> list[Assignment]:
        """Set every list to its first value, then to its second, and so on."""
        return [{name: values[i % len(values)] for name, values in self.lists.items()} for i in range(count)]

    def combinations(self) -> Iterator[Assignment]:
        return (dict(zip(self.lists, values, strict=True)) for values in itertools.product(*self.lists.values()))

    def _allowed(self, name: str, span: Range, wanted: list[int]) -> list[int]:
        """Move each size up to the next that `where` allows. If none is near, search the whole range."""
        step = span.multiple_of
        nearby = (range(size, min(span.max, size + 256 * step) + 1, step) for size in wanted)
        found = {next((size for size in sizes if self.holds({name: size})), None) for sizes in nearby}
        if allowed := sorted(size for size in found if size is not None):
            return allowed
        everywhere = itertools.islice(range(span.min, span.max + 1, step), MAX_POINTS)
        return list(itertools.islice((size for size in everywhere if self.holds({name: size})), 3))

    def scope(self, row: Assignment) -> Scope:
        # A size that is only tried is not the case's mistake.
        return unlimited(self.case, self.point(row), row.get(LAYOUT, "dense"))

    def point(self, row: Assignment) -> Point:
        return {name: row[name] for name in self.case.sweep if name in row}

    def holds(self, row: Assignment) -> bool:
        return not self.where or self.scope(row).unmet(self.where) is None

    def key(self, row: Assignment) -> tuple[Any, ...]:
        return tuple(sorted(row.items()))

    def _dropped(self, row: Assignment) -> set[str]:
        key = tuple([row[name] for name in self.case.sweep if name not in self.wide])
        if key not in self._drops:
            self._drops[key] = dropped_by_rank(self.case, self.point(row))
        return self._drops[key]

    def in_effect(self, row: Assignment) -> Assignment:
        """Leave out the ranges whose axes the row's rank drops."""
        dropped = self._dropped(row)
        return {name: value for name, value in row.items() if name not in dropped}

    def _note(self, row: Assignment) -> None:
        row = self.in_effect(row)
        listed = {name: row[name] for name in (*self.lists, VALUES)}
        self.covered.add(self.key(listed))
        self.covered.update(self.key(listed | {name: row[name]}) for name in self.ranges if name in row)
        items = self.key(row)
        self.covered.update(itertools.combinations(items, 2), zip(items))

    def reach(self, goal: Assignment, insist: bool) -> None:
        if self.key(goal) not in self.covered:
            self.add(goal, 200 if insist else 6, insist)

    def add(self, goal: Assignment, attempts: int, insist: bool, shares: Sequence[float] = _SHARES) -> bool:
        """Draw a row and keep it. Returns whether there was one."""
        if row := self.draw(goal, attempts, insist, shares):
            self.keep(row)
        return bool(row)

    def keep(self, row: Assignment) -> None:
        self._note(row)
        self.made.append(sized(self.case, Setup(self.point(row), row[VALUES], row[LAYOUT])))

    def load(self, row: Assignment) -> float:
        """Estimate the row's cost, in multiples of the effort's limits."""
        return _load(self.cost(row), self.limit)

    def draw(self, goal: Assignment, attempts: int, insist: bool, shares: Sequence[float]) -> Assignment | None:
        """Draw an affordable row with the goal's values. If there is none, `insist` gives the cheapest."""
        if not self.holds(goal):
            return None
        free = {name: sizes for name, sizes in self.ranges.items() if name not in goal}
        found: list[tuple[float, Assignment]] = []
        for attempt in range(attempts):
            row = self._filled(goal, free, attempt, retries=len(found))
            is_choosy = found or attempt < min(_RANK_ATTEMPTS, attempts - 1)
            if self.holds(row) and not (is_choosy and self._dropped(row) & goal.keys()):
                least = self._least_cost(row, free) if self.ranges else self.limit
                if not insist and _load(least, self.limit) > max(shares):
                    return None
                found.append(self._cut(row, free, self._allowance(least, shares)) if self.ranges else (0, row))
                if found[-1][0] <= 1 or len(found) == _RETRIES:
                    break
        load, row = min(found, key=lambda pair: pair[0], default=(0, {}))
        if not row or (load > 1 and not insist):
            return None
        # An open range promises only what the effort affords, and `where` may tie a long axis to others.
        affordable = Cost(*(_OPEN_SIZE * max(each, self.fixed) for each in self.limit))
        return None if self.open.keys() & goal.keys() and _load(self.cost(row), affordable) > 1 else row

    def _filled(self, goal: Assignment, free: dict[str, list[int]], attempt: int, retries: int) -> Assignment:
        """Complete the goal to a row. The lists, pattern and layout get the values that cover the most new pairs."""
        row = dict(goal)
        listed = [name for name in self.factors if name not in row and name not in free]
        self.random.shuffle(listed)
        for name in listed:
            choices = self.factors[name]
            if len(choices) > 1:
                tried = self.random.choices(choices, k=1 if attempt > 5 else 4)
                choices = [max(tried, key=lambda value: self._gain(row, name, value))]
            row[name] = choices[0]
        most = (THRESHOLDS[0] - 1) ** (1 / (1 + retries))
        if free:
            row |= draw_sizes(free, self.batches, most, self.random)
        if retries == _RETRIES - 1 and attempt % 2 and self.made:  # the smallest point so far is known to meet `where`
            smallest = min(self.made, key=lambda setup: setup.size)
            row |= {name: smallest.point[name] for name in free}
        elif attempt > 20:  # `where` ties some sizes to others, so look beyond the awkward ones
            longest = max([most, *(goal[name] for name in self.ranges if name in goal)])
            for name in self.random.sample(list(free), len(free)):
                related = [size for size in self._related(name, row) if size <= longest or attempt > 100]
                row[name] = self.random.choice(related or [row[name]])
        return row

    def _least_cost(self, row: Assignment, free: dict[str, list[int]]) -> Cost:
        try:
            return self.cost(row | {name: sizes[0] for name, sizes in free.items()})
        except UserError:  # the shapes need not make sense outside `where`
            return Cost(0, 0, 0)

    def _allowance(self, least: Cost, shares: Sequence[float]) -> Cost:
        """Draw what a setup may cost. If the goal's own sizes cost more, the other axes may still add a half."""
        share = max(self.random.choice(shares), min(1, 4 * _load(least, self.limit)))
        limit = Cost(*(share * each for each in self.limit))
        return Cost(*(max(each, 1.5 * own) for each, own in zip(limit, least, strict=True)))

    def _cut(self, row: Assignment, free: dict[str, list[int]], allowance: Cost) -> tuple[float, Assignment]:
        kept = row.keys() - free.keys() - self._dropped(row)  # a lower rank must not save the goal's own axes

        def load(limit: Cost, row: Assignment) -> float:
            return _load(self.cost(row), limit) if self.holds(row) and not kept & self._dropped(row) else math.inf

        # The inputs come first, which spares an axis that adds little to them, such as the queries beside many keys.
        _, row = cut_down(
            row, free, self.batches, partial(load, Cost(allowance.inputs, math.inf, math.inf)), self.random
        )
        return cut_down(row, free, self.batches, partial(load, allowance), self.random)

    def cost(self, row: Assignment) -> Cost:
        scope = self.scope(row)
        shapes = input_shapes(scope)
        spare = _FIXED_TERMS if self.case.op.reduces or self.case.op.file else 1
        # Nothing else limits the product of open ranges, and a fixed axis multiplies it.
        product = math.prod([abs(row[name]) or 1 for name in self.ranges]) * max(1, self.fixed // spare)
        return Cost(sum(map(math.prod, shapes.values())), *(op_work(scope, shapes) or (product, 0)))

    def _related(self, name: str, row: Assignment) -> list[int]:
        """Guess sizes that a `where` may tie to the row's others: their multiples, fractions and neighbours."""
        span = self.spans[name]
        others = [value for value in row.values() if isinstance(value, int)]
        factor = self.random.choice((1, 1, 2, 3, 4))
        near = [size for other in others for size in (other * factor, other // factor, other + factor - 2)]
        near += [span.min + span.multiple_of * self.random.randrange(size) for size in (4, 16, 256)]
        return [size for size in near if size in range(span.min, span.max + 1, span.multiple_of)]

    def _gain(self, row: Assignment, name: str, value: Any) -> int:
        new = (name, value)
        return sum([((new, old) if name < old[0] else (old, new)) not in self.covered for old in row.items()])
