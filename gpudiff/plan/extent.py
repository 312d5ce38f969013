"""How large a point is: its elements, rows and launch groups, and an estimate of what it costs to check."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpudiff.case import Case, Kernel, Point
from gpudiff.case.schema import Range
from gpudiff.errors import UserError
from gpudiff.formats import Shape
from gpudiff.languages import BY_BACKEND
from gpudiff.ops.record import elementwise
from gpudiff.plan import large
from gpudiff.plan.cost import op_work
from gpudiff.plan.scope import NotYet, Scope

_USUAL_GROUP = 64  # threads, where only the source says how many


class Launched(NamedTuple):
    groups: int = 0  # in the largest pass; 0 where that is not known before the launch
    threads: int = 0  # in all passes
    runs: bool = True  # `where` allows the point, and every device of the kernel's language takes its grids


class Extent(NamedTuple):
    elements: int  # of the largest input
    rows: int  # the most that an input has before its last axis
    size: int  # elements in all inputs
    work: int  # terms to compute, or threads to start
    launches: dict[Kernel, Launched]


def extent(case: Case, point: Point, kernels: Sequence[Kernel]) -> Extent | None:
    """Measure a point for these kernels. None means that the host cannot hold it, or that it has no shapes."""
    scope = Scope(case, point)
    try:
        named = {name: view.shape for name, view in scope.inputs().items()}
        shapes = list(named.values())
        if case.op.independent is elementwise:  # other ops must run to give their outputs' shapes
            scope.shapes.update(dict.fromkeys(case.outputs, np.broadcast_shapes(*shapes)))
        launches = {kernel: _launched(kernel, scope.on(kernel, None)) for kernel in kernels}
    except (UserError, ValueError):
        return None
    sizes = [math.prod(shape) for shape in shapes]
    if max(sizes, default=0) > large.THRESHOLD:
        return None
    rows = max((math.prod(shape[:-1]) for shape in shapes if len(shape) > 1), default=0)
    ranges = math.prod(abs(point[name]) or 1 for name, span in case.sweep.items() if isinstance(span, Range))
    terms = op_work(scope, named) or [ranges, *_terms(case, point, named)]
    work = max([*terms, *sizes, *(launch.threads for launch in launches.values())])
    return Extent(max(sizes, default=0), rows, sum(sizes), work, launches)


def _terms(case: Case, point: Point, shapes: dict[str, Shape]) -> Iterator[int]:
    """Estimate the terms between the first input and each other one, as if the op were a matrix product."""
    names = list(shapes)
    for name in names[1:]:
        first, other = shapes[names[0]], shapes[name]
        if own := list((Counter(other) - Counter(first)).elements()):
            # Packed weights share the summed range with the first input, though no axis has its length.
            shared = math.prod(abs(point[each]) or 1 for each in _ranges_in(case, names[0]) & _ranges_in(case, name))
            yield math.prod(first) * min(math.prod(own), math.prod(other) // shared)
        elif (case.op.reduces or case.op.file) and len(other) > 1 and other[-1] > 1:
            yield math.prod(first) * other[-2]  # each row may meet every other, as in attention


@lru_cache(maxsize=256)
def _ranges_in(case: Case, name: str) -> set[str]:
    """Name the ranges that an input's shape depends on."""
    used = case.names_in([case.inputs[name].shape])
    return {each for each in used if isinstance(case.sweep.get(each), Range)}


def _launched(kernel: Kernel, scope: Scope) -> Launched:
    if scope.unmet(scope.case.where + kernel.where):
        return Launched(runs=False)
    if kernel.backend not in BY_BACKEND:
        return Launched()
    limits = BY_BACKEND[kernel.backend].portable_groups
    most, threads, fits = 0, 0, True
    for step in kernel.passes:
        try:
            if scope.unmet(step.where):
                continue
            size = step.group_size.integers(scope, 1) if step.group_size else ()
            if step.groups:
                grid = step.groups.integers(scope)
            else:
                totals = step.threads.integers(scope) if step.threads else ()
                sizes = (*(size or [_USUAL_GROUP]), 1, 1)
                grid = tuple(-(-total // each) for total, each in zip(totals, sizes, strict=False))
        except NotYet:
            continue
        most = max(most, math.prod(grid) if step.groups or size else 0)
        threads += math.prod(grid) * math.prod(size or [_USUAL_GROUP])
        fits &= all(groups <= limit for groups, limit in zip(grid, limits, strict=False))
    return Launched(most, threads, fits)
