"""Choosing a case's setups. Lists are crossed in full; ranges, patterns and layouts are covered pairwise.

Nothing here depends on the seed, the devices or the command's filters, so ids are stable.
"""

import itertools
import math
import random
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from gpudiff.case import BaseCase, Case, Kernel, Point
from gpudiff.case.expression import Expression
from gpudiff.case.schema import Range
from gpudiff.errors import UserError
from gpudiff.formats import F32
from gpudiff.patterns import GENERAL, UNREAD
from gpudiff.plan.cost import input_shapes, op_work
from gpudiff.plan.crossings import crossing_points
from gpudiff.plan.extent import extent
from gpudiff.plan.fill import cut_down, draw_sizes
from gpudiff.plan.large import host_ranges, unlimited
from gpudiff.plan.scope import Scope
from gpudiff.plan.setups import Setup, layouts, patterns, point_name
from gpudiff.plan.sizes import THRESHOLDS, is_narrow, nearest, sizes
from gpudiff.plan.switches import batch_ranges, independent_axes, mask_axes, ragged, settings
from gpudiff.plan.usual import large_points, usual_goals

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
# These find one lost term in a long sum: exactly where the op is linear, and by its weight where it is not.
_LONG_SUM_PATTERNS = ("integers", "outlier")
_EXACT_PATTERNS, _CHEAP_WORK = (*_LONG_SUM_PATTERNS, "balanced", "spikes"), 1 << 20
_RAGGED_SETUPS = 100  # at most, but for the deep effort
_ATTEMPTS = 60  # to meet `where`, for a goal that it may well forbid
_UNREAD_DRAWS = 8  # setups, as the data decide which elements are unread
_RETRIES = 6  # with smaller sizes, where `where` keeps a point from being cut down
_SHARES = (1 / 32, 1 / 8, 1 / 2, 1, 1, 1)  # of the effort's limits, from which a setup draws its own
_AMPLE_SHARES = (1, 2, 4, 8)  # likewise, for the few setups that have several long axes
_LONG_PAIRS = ((257, 256), (129, 128), (65, 64), (33, 32))  # the first passes 2^16
_LONG, _BESIDE_LONG = 384, ((17, 15, 13, 11), (3, 5, 7, 9))  # one axis, and the others, with each pattern
_VERY_LONG = 33001  # past the rows that fit in a group's memory
_TINY = (3, 5, 7, 9)
_FIXED_TERMS = 8  # in an op that sums, the efforts allow for this many beside the ranges' product
_OPEN_SIZE = 256  # the most inputs for an open range, in multiples of the effort's elements or of the fixed axes
_TERMS = 16  # of a sum, which cost about as much as one element
_DECISIVE_CHOICES, _DECISIVE_POINTS = 8, 256  # of the lists, with ranges and without
Assignment = dict[str, Any]


def sized(case: Case, setup: Setup) -> Setup:
    """Fill in the setup's size."""
    inputs = Scope(case, setup.point, setup.layout).inputs()
    return setup._replace(size=sum(view.size for view in inputs.values()))


def plan(case: Case, effort: str) -> list[Setup]:
    """Choose the case's setups. It is an error if `where` leaves a kernel with none at any effort."""
    setups = _setups(case, effort)
    for kernel in case.kernels:
        candidates = itertools.chain(setups, (setup for other in EFFORTS for setup in _setups(case, other)))
        if not any(takes(case, kernel, setup) for setup in candidates):
            raise never_met(case, kernel)
    return setups


def takes(case: Case, kernel: Kernel, setup: Setup, also: Sequence[Expression] = ()) -> bool:
    """Whether the kernel runs at this setup, as far as is known without a device or the outputs' shapes."""
    scope = Scope(case, setup.point, setup.layout).on(kernel, None)
    return scope.unmet([*case.where, *kernel.where, *also]) is None


def never_met(case: Case, kernel: Kernel) -> UserError:
    """Build the error for a kernel whose `where`, with the case's, holds at none of the points that were tried."""
    own = kernel.where and (not case.where or _setups(case, "quick"))
    conditions = kernel.where if own else case.where
    text = " and ".join(condition.text for condition in conditions)
    message = f"no point of the sweep meets `where: {text}`, so '{kernel.name}' can never be checked"
    return UserError(f"{message}; if such a point exists, list it under `points`", conditions[0].place)


def unplanned(case: Case, setups: list[Setup]) -> list[str]:
    """Name the listed values and points that `where` keeps from every kernel, and the passes that it never allows."""
    idle = [
        f"the pass on line {step.place.line}"
        for kernel in case.kernels
        for step in kernel.passes
        if step.where and not any(takes(case, kernel, setup, step.where) for setup in setups)
    ]
    if not case.where and not all(kernel.where for kernel in case.kernels):
        return idle
    taken = [setup.point for setup in setups if any(takes(case, kernel, setup) for kernel in case.kernels)]
    return left_out(case, taken) + idle


def left_out(case: BaseCase, taken: list[Point]) -> list[str]:
    """Name the listed values and points that none of the `taken` points has."""
    listed = [{name: value} for name, values in case.sweep.items() if isinstance(values, list) for value in values]
    dropped = [part for part in listed + case.points if not any(part.items() <= point.items() for point in taken)]
    return list(dict.fromkeys(map(point_name, dropped)))


def _setups(case: Case, effort: str) -> list[Setup]:
    points = math.prod(len(values) for values in case.sweep.values() if isinstance(values, list))
    if points > MAX_POINTS:
        raise UserError(f"the sweep's lists cross to {points:,} points; the limit is {MAX_POINTS:,}", case.sweep_place)
    setups = _Cover(case, case.where, effort, []).complete(EFFORTS[effort].extra)
    # A kernel that takes only some points deserves its own awkward ones.
    narrower = {tuple(c.text for c in kernel.where): kernel.where for kernel in case.kernels if kernel.where}
    for where in narrower.values():
        setups += _Cover(case, case.where + where, effort, setups).complete(0)
    names = list(patterns(case))
    extra = [(point, name, layout) for point in case.points for name in names[:2] for layout in layouts(case)]
    extra += [(point, names[0], "dense") for point in case.deep_points if effort == "deep"]
    setups += [sized(case, Setup(*parts)) for parts in extra]
    late = [name for name in patterns(case) if name not in patterns(case, decisive=False)]
    if decisive := [name for name in late if UNREAD not in patterns(case)[name].values()]:
        for where in [[], *narrower.values()]:
            setups += _Cover(case, case.where + where, effort, setups).decisive(decisive)
        setups += [sized(case, Setup(point, name)) for point in case.points for name in decisive]
    own = [name for name in patterns(case) if name in late or name not in (*GENERAL, "halves")]
    short: list[Setup] = []
    for where in [*narrower.values(), []] if own else []:  # those of a narrower kernel serve the others too
        short += _Cover(case, case.where + where, effort, []).ragged(own, short)
    setups += short
    setups += [sized(case, Setup(point, names[0])) for point in large_points(case, effort)]
    for point in crossing_points(case, effort, setups):
        setups += [sized(case, Setup(point, name, crossing=True)) for name in _crossing_patterns(case, point)]
    return list({setup.name: setup for setup in setups}.values())


def _crossing_patterns(case: Case, point: Point) -> list[str]:
    """Choose the plainest pattern and, unless the point is a costly one, those that find a term lost in a long sum."""
    plainest, *others = patterns(case)
    found = extent(case, point, case.kernels)
    if found and found.work <= _CHEAP_WORK:
        return [plainest] + [name for name in others if name in _EXACT_PATTERNS]
    return [plainest] + [name for name in others if name == "spikes" and _sums_millions(case, point)]


def _sums_millions(case: Case, point: Point) -> bool:
    """Whether the op may add up an axis so long that a sum of ordinary values lies inside its own budget of 0."""
    if not (case.op.reduces and case.op.independent):
        return False
    scope = Scope(case, point)
    shapes, apart = input_shapes(scope), independent_axes(scope)
    long = {(name, axis) for name, shape in shapes.items() for axis, n in enumerate(shape) if n > _CHEAP_WORK}
    # A product sums an axis that two inputs share. A window only slides along the axis of one.
    return sum(axis not in apart.get(name, ()) for name, axis in long) >= min(2, len(shapes))


def _load(cost: Cost, limit: Cost) -> float:
    return max(cost.inputs / limit.inputs, cost.held / limit.held, cost.terms / limit.terms)


class _Cover:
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
            if self._holds(row):
                self._note(row)

    def complete(self, extra: int) -> list[Setup]:
        """Make the setups that are always wanted, then up to `extra` more that cover pairs of values."""
        if not all(self.factors.values()):
            return []
        for goal in self._wanted():
            self._reach(goal, insist=True)
        limit = len(self.made) + extra
        for goal in itertools.islice(self._pairs(), 20 * extra):
            if len(self.made) < limit:
                self._reach(goal, insist=False)
        if extra and len(self.ranges) > 1:
            self._mix(extra)
        return self.made

    def _mix(self, count: int) -> None:
        """Make setups for the faults that need several conditions at once."""
        plainest = {VALUES: self.factors[VALUES][0]}
        settings = {name: values for name, values in self.factors.items() if name not in (VALUES, *self.ranges)}
        for goal in usual_goals(settings, self.ranges, self.wide, self.batches)[: 2 * count]:
            self._add(goal | plainest, 1, insist=False, shares=[2])
        for pair in itertools.permutations(self.wide, 2):
            ladder = (dict(zip(pair, sizes, strict=True)) for sizes in _LONG_PAIRS)
            self._add_first(ladder, plainest, _AMPLE_SHARES[-1])
        tiled = [name for name in self.wide if name not in self.batches]
        # The point that crosses a threshold has only one choice of the lists.
        choices = list(self._combinations()) if self.open and self.lists else []
        choices = self.random.sample(choices, min(len(choices), count // 8))
        for name, choice in itertools.product(filter(self.open.get, tiled), choices):
            goal = choice | plainest | {name: self.open[name].up_to(_VERY_LONG).max, LAYOUT: "dense"}
            self._add(goal, _ATTEMPTS, insist=False, shares=_AMPLE_SHARES[-1:])
        if len(self.wide) > 2:  # otherwise one long axis leaves room for the other
            self._mix_patterns(tiled, count * (len(self.wide) - 2) // 4)

    def _mix_patterns(self, tiled: list[str], count: int) -> None:
        """Give each pattern a long axis beside others that are not short, and then `count` costlier setups in all."""
        names = self.factors[VALUES]
        # An attr may hide what a pattern shows in the second dtype, as a mask hides an overflow.
        first, second = self._choices()
        typed = {name for tensor in self.case.inputs.values() if tensor.dtype for name in tensor.dtype.names}
        retyped = first | {name: value for name, value in second.items() if name in typed}
        choices = list({self._key(choice): choice for choice in (first, second, retyped)}.values())
        for name, pattern, choice in itertools.product(tiled, names, choices):
            ladder = (dict(zip(tiled, itertools.cycle(sizes))) | {name: _LONG} for sizes in _BESIDE_LONG)
            self._add_first(ladder, choice | {VALUES: pattern}, 2)
        for pattern in itertools.islice(itertools.cycle(names), count):
            self._add({VALUES: pattern}, _ATTEMPTS, insist=False, shares=_AMPLE_SHARES)

    def _add_first(self, ladder: Iterable[dict[str, int]], goal: Assignment, share: float) -> None:
        """Add a setup near the first of these sets of sizes that `where` and the share of the limits allow."""
        for wanted in ladder:
            near = {name: nearest(self.ranges[name], size) for name, size in wanted.items()}
            if self._add(goal | near, _ATTEMPTS, insist=False, shares=[share]):
                break

    def decisive(self, names: list[str]) -> list[Setup]:
        """Make setups with the decisive patterns, at each range's longest size.

        A narrow dtype gets more sizes, because its rounding hides a lost term from every other pattern.
        """
        if not all(self.factors.values()):
            return []
        choices = self._choices(min(max(map(len, self.lists.values()), default=1), _DECISIVE_CHOICES))
        if not self.ranges:
            choices += itertools.islice(self._combinations(), _DECISIVE_POINTS)
        goals = [] if self.ranges else choices
        for name, values in self.ranges.items():
            if name in self.batches:
                continue
            goals += [{name: values[-1]} | choice for choice in choices]
            if not self.quick and (narrow := [choice for choice in choices if self._is_narrow(choice)]):
                goals += [{name: size} | narrow[i % len(narrow)] for i, size in enumerate(values) if size > 64]
        for goal, pattern in itertools.product(goals, names):
            self._reach(goal | {VALUES: pattern}, insist=True)
        return self.made

    def ragged(self, names: list[str], earlier: list[Setup]) -> list[Setup]:
        """Cross the op's own patterns with its attrs, at short sizes that all leave a tile partly empty."""
        if not all(self.factors.values()):
            return []
        switched = settings(self.case, self.factors)
        self.ranges = {name: ragged(values, self.spans[name].multiple_of) for name, values in self.ranges.items()}
        self.factors |= self.ranges
        unread = [name for name in names if UNREAD in patterns(self.case)[name].values()]
        draws = itertools.islice(itertools.cycle(switched), 2 if self.quick else _UNREAD_DRAWS)
        goals = [setting | {VALUES: name} for setting in draws for name in unread]
        if self.ranges and not self.quick:
            # A mask hides whole tiles only where its own axes are long.
            long = {name: {axis: self.ranges[axis][-1] for axis in mask_axes(self.case, name)} for name in names}
            crossed = [each | {VALUES: name} | long[name] for each in switched for name in names if name not in unread]
            goals += self.random.sample(crossed, min(len(crossed), max(_RAGGED_SETUPS, self.effort.extra)))
        rows = [setup.point | {VALUES: setup.values} for setup in earlier if self._holds(setup.point)]
        for goal in (goal for goal in goals if not any(goal.items() <= row.items() for row in rows)):
            self._add(goal, _ATTEMPTS, insist=True)
        return self.made

    def _closed(self, name: str) -> Range:
        """End an open range as late as the effort affords, with the other ranges at their least."""
        span = self.spans[name]
        for end in (end for end in (65538, 4098, 1025, 768, 257, 130) if end <= self.effort.open_end):
            points = (self._point(choice | self.least | {name: span.up_to(end).max}) for choice in self._choices())
            extents = (extent(self.case, point, self.case.kernels) for point in points)
            if all(found and found.work <= 16 * self.effort.work for found in extents):
                return span.up_to(end)
        return span.up_to(65)

    def _has_point(self) -> bool:
        rows = (self._filled({}, self.ranges, attempt, retries=0) for attempt in range(200))
        return all(self.ranges.values()) and any(map(self._holds, rows))

    def _fixed_work(self) -> int:
        """Estimate the work for each unit of the ranges' product."""
        found = extent(self.case, self._point(self._choices()[0] | self.least), [])
        return found.work // math.prod(abs(size) or 1 for size in self.least.values()) if found else 1

    def _batches(self) -> set[str]:
        ends = {name: span.max for name, span in self.spans.items() if name not in self.wide}
        points = [self._point(choice | self.least | end) for choice in self._choices(8) for end in ({}, ends)]
        sizes = {name: self.spans[name].max for name in self.wide}
        return batch_ranges(self.case, points, sizes) if len(sizes) > 1 else set()

    def _is_narrow(self, choice: Assignment) -> bool:
        scope = self._scope({name: values[0] for name, values in self.ranges.items()} | choice)
        dtypes = [scope.dtype(tensor.dtype) for tensor in (*self.case.inputs.values(), *self.case.outputs.values())]
        return any(dtype.is_float and dtype is not F32 for dtype in dtypes)

    def _wanted(self) -> Iterator[Assignment]:
        """Yield the goals that every effort must reach: each crossing of the lists, size, layout and pattern."""
        plainest, *others = self.factors[VALUES]
        yield from (choice | {VALUES: plainest} for choice in self._combinations())
        for name, values in self.ranges.items():
            for size in values:
                yield {name: size, VALUES: plainest}
                if size > THRESHOLDS[0] and name not in self.batches and not self.quick:
                    yield from ({name: size, VALUES: pattern} for pattern in _LONG_SUM_PATTERNS if pattern in others)
        for layout in self.factors[LAYOUT]:
            yield {LAYOUT: layout, VALUES: plainest}
        # The shape decides which axes are swapped, so take several, small enough for a simulator.
        for turn in range(len(_TINY)) if "transposed" in self.factors[LAYOUT] and not self.quick else ():
            near = zip(self.ranges.items(), itertools.cycle(_TINY[turn:] + _TINY[:turn]))
            tiny = {name: nearest(values, size) for (name, values), size in near}
            yield tiny | {LAYOUT: "transposed", VALUES: plainest}
        for pattern in others:
            yield {VALUES: pattern}
            # Overflow needs a long axis; lost precision shows best on a short one.
            for name, values in ({} if self.quick and pattern not in _LONG_SUM_PATTERNS else self.ranges).items():
                longest = max((size for size in values if size <= THRESHOLDS[-1] + 2), default=values[0])
                if longest > 64 and name not in self.batches:
                    # A list may pick the dtype, or switch the pattern's input off, so one draw of them is not enough.
                    yield from ({name: longest, VALUES: pattern} | choice for choice in self._choices())
                    yield {name: longest, VALUES: pattern}
                if longest > 64:
                    yield {name: nearest(values, 33), VALUES: pattern}

    def _choices(self, count: int = 2) -> list[Assignment]:
        """Set every list to its first value, then to its second, and so on."""
        return [{name: values[i % len(values)] for name, values in self.lists.items()} for i in range(count)]

    def _combinations(self) -> Iterator[Assignment]:
        return (dict(zip(self.lists, values, strict=True)) for values in itertools.product(*self.lists.values()))

    def _pairs(self) -> Iterator[Assignment]:
        """Yield pairs of values. The pairs of factors take turns, so that stopping early leaves none out."""
        groups = []
        for a, b in itertools.combinations((name for name, values in self.factors.items() if len(values) > 1), 2):
            first, second = self.factors[a], self.factors[b]
            picks = self.random.sample(range(len(first) * len(second)), min(len(first) * len(second), 2000))
            groups.append([{a: first[i // len(second)], b: second[i % len(second)]} for i in picks])
        yield from (goal for turn in itertools.zip_longest(*groups) for goal in turn if goal)

    def _allowed(self, name: str, span: Range, wanted: list[int]) -> list[int]:
        """Move each size up to the next that `where` allows. If none is near, search the whole range."""
        step = span.multiple_of
        nearby = (range(size, min(span.max, size + 256 * step) + 1, step) for size in wanted)
        found = {next((size for size in sizes if self._holds({name: size})), None) for sizes in nearby}
        if allowed := sorted(size for size in found if size is not None):
            return allowed
        everywhere = itertools.islice(range(span.min, span.max + 1, step), MAX_POINTS)
        return list(itertools.islice((size for size in everywhere if self._holds({name: size})), 3))

    def _scope(self, row: Assignment) -> Scope:
        # A size that is only tried is not the case's mistake.
        return unlimited(self.case, self._point(row), row.get(LAYOUT, "dense"))

    def _point(self, row: Assignment) -> Point:
        return {name: row[name] for name in self.case.sweep if name in row}

    def _holds(self, row: Assignment) -> bool:
        return not self.where or self._scope(row).unmet(self.where) is None

    def _key(self, row: Assignment) -> tuple[Any, ...]:
        return tuple(sorted(row.items()))

    def _note(self, row: Assignment) -> None:
        listed = {name: row[name] for name in (*self.lists, VALUES)}
        self.covered.add(self._key(listed))
        self.covered.update(self._key(listed | {name: row[name]}) for name in self.ranges)
        items = self._key(row)
        self.covered.update(itertools.combinations(items, 2), zip(items))

    def _reach(self, goal: Assignment, insist: bool) -> None:
        if self._key(goal) not in self.covered:
            self._add(goal, 200 if insist else 6, insist)

    def _add(self, goal: Assignment, attempts: int, insist: bool, shares: Sequence[float] = _SHARES) -> bool:
        """Add an affordable setup with the goal's values. If there is none, `insist` adds the cheapest."""
        if not self._holds(goal):
            return False
        free = {name: sizes for name, sizes in self.ranges.items() if name not in goal}
        found: list[tuple[float, Assignment]] = []
        for attempt in range(attempts):
            row = self._filled(goal, free, attempt, retries=len(found))
            if self._holds(row):
                least = self._least_cost(row, free) if self.ranges else self.limit
                if not insist and _load(least, self.limit) > max(shares):
                    return False
                found.append(self._cut(row, free, self._allowance(least, shares)) if self.ranges else (0, row))
                if found[-1][0] <= 1 or len(found) == _RETRIES:
                    break
        load, row = min(found, key=lambda pair: pair[0], default=(0, {}))
        if not row or (load > 1 and not insist):
            return False
        # An open range promises only what the effort affords, and `where` may tie a long axis to others.
        affordable = Cost(*(_OPEN_SIZE * max(each, self.fixed) for each in self.limit))
        if self.open.keys() & goal.keys() and _load(self._cost(row), affordable) > 1:
            return False
        self._note(row)
        self.made.append(sized(self.case, Setup(self._point(row), row[VALUES], row[LAYOUT])))
        return True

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
            return self._cost(row | {name: sizes[0] for name, sizes in free.items()})
        except UserError:  # the shapes need not make sense outside `where`
            return Cost(0, 0, 0)

    def _allowance(self, least: Cost, shares: Sequence[float]) -> Cost:
        """Draw what a setup may cost. If the goal's own sizes cost more, the other axes may still add a half."""
        share = max(self.random.choice(shares), min(1, 4 * _load(least, self.limit)))
        limit = Cost(*(share * each for each in self.limit))
        return Cost(*(max(each, 1.5 * own) for each, own in zip(limit, least, strict=True)))

    def _cut(self, row: Assignment, free: dict[str, list[int]], allowance: Cost) -> tuple[float, Assignment]:
        def load(limit: Cost, row: Assignment) -> float:
            return _load(self._cost(row), limit) if self._holds(row) else math.inf

        # The inputs come first, which spares an axis that adds little to them, such as the queries beside many keys.
        _, row = cut_down(
            row, free, self.batches, partial(load, Cost(allowance.inputs, math.inf, math.inf)), self.random
        )
        return cut_down(row, free, self.batches, partial(load, allowance), self.random)

    def _cost(self, row: Assignment) -> Cost:
        scope = self._scope(row)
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
