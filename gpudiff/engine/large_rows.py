"""Finds which outputs of a large point follow from those of a small one, by evaluating the op on a few periods."""

import math
from collections.abc import Mapping

import numpy as np

from gpudiff.backends.launching import Skip
from gpudiff.case import Case, Kernel
from gpudiff.errors import UserError
from gpudiff.formats import Array, Shape
from gpudiff.oracle import Input, PrecisionModel, Reference
from gpudiff.oracle.reference import part_of
from gpudiff.patterns import stored
from gpudiff.plan import large
from gpudiff.plan.data import draw_inputs
from gpudiff.plan.large import Enlargement
from gpudiff.plan.scope import Scope
from gpudiff.plan.setups import Setup, patterns

Axes = Mapping[str, int | None]  # for each tensor, the axis that grows with the variable, if it has one


def plainest(case: Case) -> str:
    return next(iter(patterns(case)))


def completed(case: Case, kernel: Kernel, way: Enlargement, seed: int) -> Enlargement:
    """Adds the outputs' shapes, and how they can be judged. Raises Skip if none can."""
    if large.load(case, way.small()) > large.MAX_PERIOD:
        raise Skip("a few rows are already too large to judge")
    one, two = Scope(case, way.small()), Scope(case, way.small(2))
    refusal = Skip("the op neither treats the rows apart nor ignores rows of zeros")
    if (inputs := _input_axes(one, two, way)) is None:
        raise refusal
    drawn = draw_inputs(one, Setup(way.small(), plainest(case)), one.attrs(), seed)  # as the check will draw them
    data = draw_inputs(two, Setup(way.small(2), plainest(case)), two.attrs(), seed)
    usual, together = _outputs(one, drawn), _outputs(two, data)
    axes = inputs | {name: _doubled(x.shape, together[name].shape) for name, x in usual.items()}
    if any(_repeated(x.shape, axes[name], 2) != together[name].shape for name, x in usual.items()):
        raise refusal
    way = way._replace(shapes={name: _repeated(x.shape, axes[name], way.periods) for name, x in usual.items()})
    judged = [name for name, x in usual.items() if x.size and not one.output_dtype(case.outputs[name]).packed]
    if any(_is_resampled(one, name, usual[name].shape, axes) for name in judged):
        raise Skip("the op may resample so long an axis at rounded positions")
    if repeated := [name for name in _treated_apart(one, data, together, axes) if name in judged]:
        way = way._replace(repeated=tuple(repeated))
    elif not (way := _padded(case, way, drawn, axes, judged)).repeated:
        raise refusal
    outer = (x.shape[: axes[name] or 0] for name, x in (drawn | usual).items() if name in (*drawn, *way.repeated))
    if not kernel.is_function and any(math.prod(shape) > 1 for shape in outer):
        raise Skip("only the outermost rows of its tensors can be repeated")
    return way


def _is_resampled(one: Scope, output: str, shape: Shape, axes: Axes) -> bool:
    """Whether an output is like an input but for the length of the growing axis, as in a resize."""
    axis, dtype = axes[output], one.output_dtype(one.case.outputs[output])
    if axis is None:
        return False
    like = [view for name, view in one.inputs().items() if (axes[name], view.ndim) == (axis, len(shape))]
    return any(view.type == dtype for view in like) and all(view.shape[axis] != shape[axis] for view in like)


def _treated_apart(one: Scope, data: Mapping[str, Array], together: Mapping[str, Array], axes: Axes) -> list[str]:
    """Names the outputs that are the same for two different periods, whether they are given apart or together."""
    halves = {name: [x, x] if (axis := axes[name]) is None else np.split(x, 2, axis) for name, x in data.items()}
    try:
        first, second = (_outputs(one, {name: pair[i] for name, pair in halves.items()}) for i in (0, 1))
    except UserError:  # the op cannot take a part of its inputs, as where one holds indices into another
        return []
    grown = {name: axis for name in together if (axis := axes[name]) is not None}
    return [name for name, i in grown.items() if _same(np.concatenate([first[name], second[name]], i), together[name])]


def _padded(case: Case, way: Enlargement, drawn: Mapping[str, Array], axes: Axes, judged: list[str]) -> Enlargement:
    """Finds the outputs whose last period stays the same after rows of zeros, as a sum or a gather does.

    Only a built-in op qualifies: another formula's zeros may cancel in the end, and yet cost it accuracy.
    """
    one = Scope(case, way.small())
    grown = [name for name in drawn if axes[name] is not None]
    if case.op.file is not None or any(case.inputs[name].domain or name in case.op.inputs for name in grown):
        return way  # zeros may lie outside an input's domain
    # Large values could hide the weight that zeros have in a softmax.
    floats = {name: x.astype(np.float64) for name, x in drawn.items() if name in grown and one[name].type.is_float}
    faint = {name: stored(x / (np.abs(x).max(initial=0) or 1), one[name].type) for name, x in floats.items()}
    integers = [name for name, x in drawn.items() if name not in grown and x.dtype.kind in "iu" and x.itemsize > 1]
    for indices in ([], *([name] for name in integers)):
        trials = ((drawn, 2), ({**drawn, **faint}, 1))
        shifts, others = (_shifts(case, way, data, axes, indices, zeros) for data, zeros in trials)
        if kept := [name for name in judged if name in shifts and shifts[name] == others.get(name)]:
            rows, shifted = way.point[way.variable], indices + [name for name in kept if shifts[name]]
            if narrow := [name for name in shifted if way.scope(case)[name].type.limits[1] < rows]:
                raise Skip(f"{narrow[0]} cannot hold so large an index")
            return way._replace(repeated=tuple(kept), padding=dict.fromkeys(shifted, rows - way.period))
    return way


def _shifts(
    case: Case, way: Enlargement, data: Mapping[str, Array], axes: Axes, indices: list[str], zeros: int
) -> dict[str, bool]:
    """Puts some periods of zeros first. Says of each output that this leaves alone whether it counts those rows."""
    one, rows, padded = Scope(case, way.small()), zeros * way.period, dict(data)
    for name, x in data.items():
        if (axis := axes[name]) is not None:
            padded[name] = np.concatenate([np.zeros(x.shape, x.dtype)] * zeros + [x], axis)
        elif name in indices:
            padded[name] = x + rows
    try:
        usual, outputs = _outputs(one, data), _outputs(Scope(case, way.small(zeros + 1)), padded)
    except UserError:
        return {}
    found = {}
    for name, x in outputs.items():
        last = x if (axis := axes[name]) is None else np.array_split(x, zeros + 1, axis)[-1]
        if _same(last, usual[name]):
            found[name] = False
        elif not one.output_dtype(case.outputs[name]).is_float and _same(last - rows, usual[name]):
            found[name] = True
    return found


def _same(a: Array, b: Array) -> bool:
    slack = np.nan_to_num(1e-9 * np.abs(b).sum() / max(b.size, 1), posinf=0)
    return a.shape == b.shape and np.allclose(a, b, rtol=1e-9, atol=slack, equal_nan=True)


def _input_axes(one: Scope, two: Scope, way: Enlargement) -> dict[str, int | None] | None:
    """Finds the axis along which each input repeats, if it has one. None means that the point is no repetition."""
    whole, views = way.scope(one.case), one.inputs()
    if one.attrs() != whole.attrs() or one.shared_buffers():
        return None
    if not views.keys() == two.inputs().keys() == whole.inputs().keys():
        return None
    axes = {name: _doubled(view.shape, two[name].shape) for name, view in views.items()}
    for name, view in views.items():
        is_plain = view.type.block == 1 and not view.type.packed and all(view.strides)
        if whole[name].shape != _repeated(view.shape, axes[name], way.periods) or not (is_plain or whole[name] == view):
            return None
    return axes


def _doubled(shape: Shape, twice: Shape) -> int | None:
    """Finds the axis that has doubled."""
    return next((i for i, (a, b) in enumerate(zip(shape, twice, strict=False)) if b == 2 * a > 0), None)


def _repeated(shape: Shape, axis: int | None, count: int) -> Shape:
    return tuple(length * count if i == axis else length for i, length in enumerate(shape))


def _outputs(scope: Scope, data: Mapping[str, Array]) -> dict[str, Array]:
    """Returns the true values of the outputs that the point wants."""
    case = scope.case
    inputs = {name: Input(x, scope[name].type, True) for name, x in data.items()}
    dtypes = [scope.output_dtype(output) if scope.wants(output) else None for output in case.outputs.values()]
    reference = Reference(case.op, inputs, scope.attrs(), dtypes, PrecisionModel("ieee"), case.op_place)
    found = {name: np.empty(shape) for name, shape in zip(case.outputs, reference.shapes, strict=True)}
    for region, blocks in reference.blocks():
        for array, block in zip(found.values(), blocks, strict=True):
            part_of(array, region if block else ())[...] = block.value if block else 0
    return found
