"""The goals that a plan reaches for: sizes, patterns and layouts, alone and together."""

import itertools
from collections.abc import Iterable, Iterator

from gpudiff.formats import F32
from gpudiff.patterns import UNREAD
from gpudiff.plan.long_axes import add_long_axes
from gpudiff.plan.rows import LAYOUT, VALUES, Assignment, Rows
from gpudiff.plan.setups import Setup, big_integer_choices, patterns
from gpudiff.plan.sizes import THRESHOLDS, nearest
from gpudiff.plan.switches import inner_ranges, mask_axes, ragged, settings
from gpudiff.plan.usual import usual_goals

# These find one lost term in a long sum: exactly where the op is linear, and by its weight where it is not.
LONG_SUM_PATTERNS = ("integers", "outlier")
_RAGGED_SETUPS = 100  # at most, but for the deep effort
_ATTEMPTS = 60  # to meet `where`, for a goal that it may well forbid
_UNREAD_DRAWS = 8  # setups, as the data decide which elements are unread
_AMPLE_SHARES = (1, 2, 4, 8)  # of the effort's limits, for the few setups that have several long axes
_LONG_PAIRS = ((257, 256), (129, 128), (65, 64), (33, 32))  # the first passes 2^16
_LONG, _BESIDE_LONG = 384, ((17, 15, 13, 11), (3, 5, 7, 9))  # one axis, and the others, with each pattern
_TILES = ((64, 8), (64, 2), (32, 8), (32, 2), (16, 4), (8, 4), (4, 2))  # the last two axes, and those before them
_TINY, _ROOMY = (3, 5, 7, 9), (33, 7)
_CHOICES, _DECISIVE_POINTS = 8, 256  # of the lists, with ranges and without


def complete(rows: Rows, extra: int) -> list[Setup]:
    """Make the setups that are always wanted, then up to `extra` more that cover pairs of values."""
    if not all(rows.factors.values()):
        return []
    for goal in _wanted(rows):
        rows.reach(goal, insist=True)
    limit = len(rows.made) + extra
    for goal in itertools.islice(_pairs(rows), 20 * extra):
        if len(rows.made) < limit:
            rows.reach(goal, insist=False)
    if extra and len(rows.ranges) > 1:
        _mix(rows, extra)
        add_long_axes(rows)
        _mix_tiles(rows)
    return rows.made


def decisive(rows: Rows, names: list[str]) -> list[Setup]:
    """Make setups with the decisive patterns, at each range's longest size.

    A narrow dtype gets more sizes, because its rounding hides a lost term from every other pattern.
    """
    if not all(rows.factors.values()):
        return []
    choices = _each_value(rows)
    if not rows.ranges:
        choices += itertools.islice(rows.combinations(), _DECISIVE_POINTS)
    goals = [] if rows.ranges else choices
    for name, values in rows.ranges.items():
        if name in rows.batches:
            continue
        goals += [{name: values[-1]} | choice for choice in choices]
        if not rows.quick and (narrow := [choice for choice in choices if _is_narrow(rows, choice)]):
            goals += [{name: size} | narrow[i % len(narrow)] for i, size in enumerate(values) if size > 64]
    for goal, pattern in itertools.product(goals, names):
        rows.reach(goal | {VALUES: pattern}, insist=True)
    return rows.made


def big_integers(rows: Rows, name: str) -> list[Setup]:
    """Make setups with the op's big integers: in each dtype that takes them, with each value of the other lists."""
    if not all(rows.factors.values()):
        return []
    crossed = itertools.product(big_integer_choices(rows.case), _each_value(rows))
    wanted = (choice | typed | {VALUES: name} for typed, choice in crossed)
    for goal in {rows.key(goal): goal for goal in wanted}.values():
        # Which elements lie close together is drawn, so a few elements would show nothing.
        if not rows.add(goal | _roomy(rows), _ATTEMPTS, insist=True) or not rows.quick:
            rows.add(goal, _ATTEMPTS, insist=True)
    return rows.made


def _each_value(rows: Rows) -> list[Assignment]:
    return rows.choices(min(max(map(len, rows.lists.values()), default=1), _CHOICES))


def ragged_patterns(rows: Rows, names: list[str], earlier: list[Setup]) -> list[Setup]:
    """Cross the op's own patterns with its attrs, at short sizes that all leave a tile partly empty."""
    if not all(rows.factors.values()):
        return []
    switched = settings(rows.case, rows.factors)
    rows.ranges = {name: ragged(values, rows.spans[name].multiple_of) for name, values in rows.ranges.items()}
    rows.factors |= rows.ranges
    unread = [name for name in names if UNREAD in patterns(rows.case)[name].values()]
    draws = itertools.islice(itertools.cycle(switched), 2 if rows.quick else _UNREAD_DRAWS)
    goals = [setting | {VALUES: name} for setting in draws for name in unread]
    if rows.ranges and not rows.quick:
        # A mask hides whole tiles only where its own axes are long.
        long = {name: {axis: rows.ranges[axis][-1] for axis in mask_axes(rows.case, name)} for name in names}
        crossed = [each | {VALUES: name} | long[name] for each in switched for name in names if name not in unread]
        goals += rows.random.sample(crossed, min(len(crossed), max(_RAGGED_SETUPS, rows.effort.extra)))
    done = [setup.point | {VALUES: setup.values} for setup in earlier if rows.holds(setup.point)]
    for goal in (goal for goal in goals if not any(goal.items() <= row.items() for row in done)):
        rows.add(goal, _ATTEMPTS, insist=True)
    return rows.made


def _wanted(rows: Rows) -> Iterator[Assignment]:
    """Yield the goals that every effort must reach: each crossing of the lists, size, layout and pattern."""
    plainest, *others = rows.factors[VALUES]
    yield from (choice | {VALUES: plainest} for choice in rows.combinations())
    for name, values in rows.ranges.items():
        for size in values:
            yield {name: size, VALUES: plainest}
            if size > THRESHOLDS[0] and name not in rows.batches and not rows.quick:
                yield from ({name: size, VALUES: pattern} for pattern in LONG_SUM_PATTERNS if pattern in others)
    for layout in rows.factors[LAYOUT]:
        yield {LAYOUT: layout, VALUES: plainest}
    # The shape decides which axes are swapped, so take several, small enough for a simulator.
    for turn in range(len(_TINY)) if "transposed" in rows.factors[LAYOUT] and not rows.quick else ():
        near = zip(rows.ranges.items(), itertools.cycle(_TINY[turn:] + _TINY[:turn]))
        tiny = {name: nearest(values, size) for (name, values), size in near}
        yield tiny | {LAYOUT: "transposed", VALUES: plainest}
    roomy = _roomy(rows)
    for pattern in others:
        if rows.quick and roomy:  # this may be the pattern's only check, and a few elements would show nothing
            yield roomy | {VALUES: pattern}
        yield {VALUES: pattern}
        # Overflow needs a long axis; lost precision shows best on a short one.
        for name, values in ({} if rows.quick and pattern not in LONG_SUM_PATTERNS else rows.ranges).items():
            longest = max((size for size in values if size <= THRESHOLDS[-1] + 2), default=values[0])
            if longest > 64 and name not in rows.batches:
                # A list may pick the dtype, or switch the pattern's input off, so one draw of them is not enough.
                yield from ({name: longest, VALUES: pattern} | choice for choice in rows.choices())
                yield {name: longest, VALUES: pattern}
            if longest > 64:
                yield {name: nearest(values, 33), VALUES: pattern}


def _roomy(rows: Rows) -> Assignment:
    """Choose sizes that give a few hundred elements."""
    inner = sorted(rows.wide, key=lambda name: name not in rows.batches)[::-1]  # the last axis first, batches last
    return {name: nearest(rows.ranges[name], size) for name, size in zip(inner, _ROOMY, strict=False)}


def _pairs(rows: Rows) -> Iterator[Assignment]:
    """Yield pairs of values. The pairs of factors take turns, so that stopping early leaves none out."""
    groups = []
    for a, b in itertools.combinations((name for name, values in rows.factors.items() if len(values) > 1), 2):
        first, second = rows.factors[a], rows.factors[b]
        picks = rows.random.sample(range(len(first) * len(second)), min(len(first) * len(second), 2000))
        groups.append([{a: first[i // len(second)], b: second[i % len(second)]} for i in picks])
    yield from (goal for turn in itertools.zip_longest(*groups) for goal in turn if goal)


def _is_narrow(rows: Rows, choice: Assignment) -> bool:
    scope = rows.scope({name: values[0] for name, values in rows.ranges.items()} | choice)
    dtypes = [scope.dtype(tensor.dtype) for tensor in (*rows.case.inputs.values(), *rows.case.outputs.values())]
    return any(dtype.is_float and dtype is not F32 for dtype in dtypes)


def _usual(rows: Rows) -> list[Assignment]:
    settings = {name: values for name, values in rows.factors.items() if name not in (VALUES, *rows.ranges)}
    return usual_goals(settings, rows.ranges, rows.wide, rows.batches)


def _mix(rows: Rows, count: int) -> None:
    """Make setups for the faults that need several conditions at once."""
    plainest = {VALUES: rows.factors[VALUES][0]}
    for goal in _usual(rows)[: 2 * count]:
        rows.add(goal | plainest, 1, insist=False, shares=[2])
    for pair in itertools.permutations(rows.wide, 2):
        ladder = (dict(zip(pair, sizes, strict=True)) for sizes in _LONG_PAIRS)
        _add_first(rows, ladder, plainest, _AMPLE_SHARES[-1])
    if len(rows.wide) > 2:  # otherwise one long axis leaves room for the other
        _mix_patterns(rows, count * (len(rows.wide) - 2) // 4)


def _mix_patterns(rows: Rows, count: int) -> None:
    """Give each pattern a long axis beside others that are not short, and then `count` costlier setups in all."""
    names, tiled = rows.factors[VALUES], [name for name in rows.wide if name not in rows.batches]
    # An attr may hide what a pattern shows in the second dtype, as a mask hides an overflow.
    first, second = rows.choices()
    typed = {name for tensor in rows.case.inputs.values() if tensor.dtype for name in tensor.dtype.names}
    retyped = first | {name: value for name, value in second.items() if name in typed}
    choices = list({rows.key(choice): choice for choice in (first, second, retyped)}.values())
    for name, pattern, choice in itertools.product(tiled, names, choices):
        ladder = (dict(zip(tiled, itertools.cycle(sizes))) | {name: _LONG} for sizes in _BESIDE_LONG)
        _add_first(rows, ladder, choice | {VALUES: pattern}, 2)
    for pattern in itertools.islice(itertools.cycle(names), count):
        rows.add({VALUES: pattern}, _ATTEMPTS, insist=False, shares=_AMPLE_SHARES)


def _mix_tiles(rows: Rows) -> None:
    """Run each pattern, and each change to one usual setting, on whole tiles and on tiles with a remainder."""
    if len(rows.ranges) < 3:  # the pairs have met these
        return
    usual = _usual(rows)[0] | {VALUES: rows.factors[VALUES][0]}
    tiled = [name for name in rows.wide if name not in rows.batches or usual[name] > 1]
    inner = inner_ranges(rows.case, rows.point(usual), {name: rows.ranges[name][-1] for name in tiled}) - rows.batches
    changes = [{VALUES: pattern} for pattern in rows.factors[VALUES]]
    others = (name for name in rows.factors if name not in (VALUES, *rows.wide))
    changes += [{name: value} for name in others for value in rows.factors[name][:_CHOICES] if value != usual[name]]
    for remainder, change in itertools.product((0, 1), changes):
        ladder = ({name: (near if name in inner else far) + remainder for name in tiled} for near, far in _TILES)
        _add_first(rows, ladder, usual | change, 4)


def _add_first(rows: Rows, ladder: Iterable[dict[str, int]], goal: Assignment, share: float) -> None:
    """Add a setup near the first of these sets of sizes that `where` and the share of the limits allow."""
    for wanted in ladder:
        near = {name: nearest(rows.ranges[name], size) for name, size in wanted.items()}
        if rows.add(goal | near, _ATTEMPTS, insist=False, shares=[share]):
            break
