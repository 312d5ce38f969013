"""Choosing a case's setups. Lists are crossed in full; ranges, patterns and layouts are covered pairwise.

Nothing here depends on the seed, the devices or the command's filters, so ids are stable.
"""

import itertools
import math
from collections.abc import Sequence

from gpudiff.case import BaseCase, Case, Kernel, Point
from gpudiff.case.expression import Expression
from gpudiff.errors import UserError
from gpudiff.patterns import GENERAL, UNREAD
from gpudiff.plan import goals
from gpudiff.plan.cost import input_shapes
from gpudiff.plan.crossings import crossing_points
from gpudiff.plan.extent import extent
from gpudiff.plan.rows import EFFORTS, LAYOUT, MAX_POINTS, VALUES, Rows
from gpudiff.plan.scope import Scope
from gpudiff.plan.setups import Setup, layouts, patterns, point_name, sized
from gpudiff.plan.switches import independent_axes
from gpudiff.plan.usual import large_points

__all__ = ["LAYOUT", "VALUES", "left_out", "never_met", "plan", "sized", "takes", "unplanned"]

_EXACT_PATTERNS, _CHEAP_WORK = (*goals.LONG_SUM_PATTERNS, "balanced", "spikes"), 1 << 20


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
    setups = goals.complete(Rows(case, case.where, effort, []), EFFORTS[effort].extra)
    # A kernel that takes only some points deserves its own awkward ones.
    narrower = {tuple(c.text for c in kernel.where): kernel.where for kernel in case.kernels if kernel.where}
    for where in narrower.values():
        setups += goals.complete(Rows(case, case.where + where, effort, setups), 0)
    names = list(patterns(case))
    extra = [(point, name, layout) for point in case.points for name in names[:2] for layout in layouts(case)]
    extra += [(point, names[0], "dense") for point in case.deep_points if effort == "deep"]
    setups += [sized(case, Setup(*parts)) for parts in extra]
    late = [name for name in patterns(case) if name not in patterns(case, decisive=False)]
    big = [name for name in late if case.op.big in patterns(case)[name].values()]
    for name, where in itertools.product(big, [[], *narrower.values()]):
        setups += goals.big_integers(Rows(case, case.where + where, effort, []), name)
    if decisive := [name for name in late if name not in big and UNREAD not in patterns(case)[name].values()]:
        for where in [[], *narrower.values()]:
            setups += goals.decisive(Rows(case, case.where + where, effort, setups), decisive)
        setups += [sized(case, Setup(point, name)) for point in case.points for name in decisive]
    own = [name for name in patterns(case) if name in late or name not in (*GENERAL, "halves")]
    own = [name for name in own if name not in big]
    short: list[Setup] = []
    for where in [*narrower.values(), []] if own else []:  # those of a narrower kernel serve the others too
        short += goals.ragged_patterns(Rows(case, case.where + where, effort, []), own, short)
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
