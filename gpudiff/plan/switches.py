"""What a sweep's variables do: some switch an op's attrs or optional inputs, some span a mask, some count rows."""

import itertools
import math
from typing import Any

import numpy as np

from gpudiff.case import Case, Point
from gpudiff.case.schema import Range
from gpudiff.errors import UserError
from gpudiff.formats import Shape
from gpudiff.ops.record import Axes
from gpudiff.patterns import MASKS
from gpudiff.plan.cost import input_shapes
from gpudiff.plan.large import unlimited
from gpudiff.plan.scope import Scope
from gpudiff.plan.setups import patterns
from gpudiff.plan.sizes import is_narrow

_FEW = 4  # values of a range that is a switch and not a size
_CROSSED = 12  # settings, up to which the switches are crossed in full
_SHORT = 70  # padding weighs most beside a short axis


def settings(case: Case, factors: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """Cross the switches' values. Where that gives too many, change one switch at a time from the first values."""
    conditions = [condition for tensor in case.inputs.values() for condition in tensor.where]
    steering = case.names_in([*case.attrs.values(), *conditions])
    switches = {
        name: factors[name]
        for name in case.sweep
        if name in steering and (isinstance(case.sweep[name], list) or len(factors[name]) <= _FEW)
    }
    if math.prod(map(len, switches.values())) <= _CROSSED:
        return [dict(zip(switches, values, strict=True)) for values in itertools.product(*switches.values())]
    first = {name: values[0] for name, values in switches.items()}
    return [first] + [first | {name: value} for name, values in switches.items() for value in values[1:]]


def ragged(sizes: list[int], step: int) -> list[int]:
    """Keep the sizes that are an odd number of steps above one: the short ones, or else the first few."""
    odd = [size for size in sizes if size // step % 2 and size > step]
    return [size for size in odd if size <= _SHORT] or (odd or sizes)[:_FEW]


def mask_axes(case: Case, pattern: str) -> list[str]:
    """Name the wide ranges of the input that a pattern masks, but for those that all inputs have, such as a batch."""
    names = {name: set(tensor.shape.names) for name, tensor in case.inputs.items() if tensor.shape}
    masked = [own for name, own in names.items() if patterns(case)[pattern].get(name) in MASKS]
    own = masked[0] - set.intersection(*names.values()) if masked else set()
    return [
        name for name, span in case.sweep.items() if name in own and isinstance(span, Range) and not is_narrow(span)
    ]


def batch_ranges(case: Case, points: list[Point], sizes: dict[str, int]) -> set[str]:
    """Name the ranges that only count independent problems. To tell, each in turn is given its size at every point."""
    found = set(sizes) if case.op.independent else set()
    for point, name in itertools.product(points, sizes if found else ()):
        try:
            scope = unlimited(case, point | {name: sizes[name]})
            before, after = input_shapes(unlimited(case, point)), input_shapes(scope)
            apart = independent_axes(scope)
        except (UserError, ValueError):  # the shapes need not make sense outside `where`
            return set()
        for tensor, shape in after.items():
            # Kernels tile the last two axes.
            leading = set(range(len(shape) - min(len(sizes) - 1, 2)))
            batches = leading if case.op.batched else leading.intersection(apart.get(tensor, ()))
            pairs = enumerate(itertools.zip_longest(shape, before.get(tensor, ())))
            if any(new != old and axis not in batches for axis, (new, old) in pairs):
                found.discard(name)
        if after == before:
            found.discard(name)
    return found


def inner_ranges(case: Case, point: Point, sizes: dict[str, int]) -> set[str]:
    """Name the ranges that change one of an input's last two axes, when each in turn is given its size."""

    def last_axes(change: Point) -> dict[str, Shape]:
        try:
            return {name: shape[-2:] for name, shape in input_shapes(unlimited(case, point | change)).items()}
        except (UserError, ValueError):  # the shapes need not make sense outside `where`
            return {}

    before = last_axes({})
    return {name for name, size in sizes.items() if last_axes({name: size}) != before}


def independent_axes(scope: Scope) -> Axes:
    arrays = {name: np.broadcast_to(0, shape) for name, shape in input_shapes(scope).items()}
    return scope.case.op.independent(**arrays, **scope.attrs()) if scope.case.op.independent else {}


def ranked(case: Case) -> set[str]:
    """Name the variables in the shapes and ranks of the inputs that have a `rank`."""
    shapes = [tensor.shape for tensor in case.inputs.values() if tensor.shape and "with_rank(" in tensor.shape.text]
    return {name for shape in shapes for name in shape.names}


def dropped_by_rank(case: Case, point: Point) -> set[str]:
    """Name the ranges whose axes `rank` leaves out of every input at this point. Their sizes check nothing there."""
    spans = {name: span for name, span in case.sweep.items() if isinstance(span, Range) and not is_narrow(span)}
    longer = {name: point | {name: point[name] + spans[name].multiple_of} for name in ranked(case) & spans.keys()}
    try:
        shapes = input_shapes(unlimited(case, point)) if longer else {}
        return {name for name, other in longer.items() if input_shapes(unlimited(case, other)) == shapes}
    except UserError:  # the shapes need not make sense outside `where`
        return set()
