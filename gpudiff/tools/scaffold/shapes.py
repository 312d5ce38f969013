"""Fitting a kernel's axes to an op: which axis is the op's own, and the order of each tensor's axes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any

from gpudiff.ops import Op
from gpudiff.ops.record import elementwise
from gpudiff.tools.scaffold.axes import GATHERED, INNER, Axes
from gpudiff.tools.scaffold.naming import PRODUCTS
from gpudiff.tools.scaffold.reading import Unclear

UNIT = "1"  # an axis with one element
_VARIABLES = ("outer", "batch", "rows", "cols")
_ALONG_ANY_AXIS = ("softmax", "log_softmax", "lp_norm", "cumsum", "argsort")
_ALONG_THE_LAST = ("layer_norm", "rms_norm")


@dataclass
class Fit:
    variables: dict[str, str]  # of the sweep, for each axis
    shapes: dict[str, list[str]]  # the axes of each buffer, in the op's order
    inputs: dict[str, str] = field(default_factory=dict)  # the buffer of each input that the axes identify
    attrs: dict[str, Any] = field(default_factory=dict)


def is_elementwise(op: Op) -> bool:
    return op.independent is elementwise or op.name == "identity"


def fits(op: Op, axes: Axes, output: str) -> Iterator[Fit]:
    """Yield the ways to read the axes as the op's, the most usual first. The strides tell which is right."""
    found = {axis for own in axes.strides.values() for axis in own}
    reduces = op.name.startswith(("reduce_", "argm"))
    if len(found) > len(_VARIABLES) + (op.name in PRODUCTS) or (GATHERED in found) != (op.name == "gather"):
        raise Unclear(f"its axes are not those of {op.name}")
    if any(not found >= {*span.axes} for span in axes.spans):
        raise Unclear("it uses only a part of an index")
    found -= {GATHERED, INNER} if op.name in PRODUCTS else {GATHERED}
    depths = {axis: i for span in axes.spans if len(span.axes) > 1 for i, axis in enumerate(span.axes)}
    usual = sorted(found, key=lambda axis: (axis != INNER, depths.get(axis, 0), axis), reverse=True)
    for order in map(list, permutations(usual)):
        variables = dict(zip(order[::-1], _VARIABLES[::-1], strict=False))
        shapes = {buffer: _broadcast(order, own) for buffer, own in axes.strides.items()}
        whole = [buffer for buffer, shape in shapes.items() if shape == order]
        fit = Fit(variables, shapes)
        if not order:
            break
        if op.name in PRODUCTS:
            yield from _product(op, axes, output, order)
        elif op.name == "gather":
            yield from _gather(fit, axes, output, order)
        elif op.name == "transpose":
            if len(whole) == len(shapes) == 2 and len(order) > 1:
                shapes[output] = [*order[:-2], order[-1], order[-2]]
                yield Fit(variables, shapes, attrs={"perm": [order.index(axis) for axis in shapes[output]]})
        elif is_elementwise(op):
            if output in whole:
                yield fit if len(order) > 1 else Fit({order[0]: "n"}, shapes)
        elif not reduces and op.name not in (*_ALONG_ANY_AXIS, *_ALONG_THE_LAST):
            raise Unclear(f"it cannot read the axes of {op.name}")
        elif INNER in order and whole and (order[-1] == INNER or op.name not in _ALONG_THE_LAST):
            shapes[output] = [UNIT if reduces and axis == INNER else axis for axis in order]
            fit.attrs = dict.fromkeys(("axis", "axes"), -1 if order[-1] == INNER else order.index(INNER))
            if axes.strides[output].keys() == {*shapes[output]} - {UNIT}:
                yield fit


def _broadcast(order: list[str], own: dict[str, Any]) -> list[str]:
    shape = [axis if axis in own else UNIT for axis in order]
    while len(shape) > 1 and shape[0] == UNIT:
        del shape[0]
    return shape


def _product(op: Op, axes: Axes, output: str, order: list[str]) -> Iterator[Fit]:
    """`order` has the output's axes. The operands are the buffers that also have the inner one."""
    strides, (*batch, n) = axes.strides, order
    summed = sorted((buffer for buffer in strides if INNER in strides[buffer]), key=lambda buffer: n in strides[buffer])
    if len(summed) != 2 or strides[output].keys() != {*order} or [n in strides[each] for each in summed] != [0, 1]:
        return
    a, b = summed
    m = batch.pop() if batch and batch[-1] not in strides[b] else UNIT
    shapes = {buffer: _broadcast(order, own) for buffer, own in strides.items()}
    for buffer, last in ((a, [m, INNER]), (b, [n, INNER] if op.name == "mul_mat" else [INNER, n]), (output, [m, n])):
        shapes[buffer] = [*(axis if axis in strides[buffer] else UNIT for axis in batch), *last]
    variables = dict(zip(batch[::-1], ("batch", "outer"), strict=False)) | {m: "M", INNER: "K", n: "N"}
    variables.pop(UNIT, None)
    if len(batch) <= 2 and (m == UNIT or m in strides[a]):
        inputs = {"weights": b, "x": a} if op.name == "mul_mat" else {"a": a, "b": b}
        yield Fit(variables, shapes, inputs, {"trans_a": "false", "trans_b": "false"})


def _gather(fit: Fit, axes: Axes, output: str, order: list[str]) -> Iterator[Fit]:
    """Fit a lookup of whole rows in a table."""
    tables = [buffer for buffer, own in axes.strides.items() if own.keys() == {GATHERED, order[-1]}]
    indices = [buffer for buffer, own in axes.strides.items() if own.keys() == {*order[:-1]}]
    if len(tables) == len(indices) == 1 and fit.shapes[output] == order and len(order) > 1:
        shapes = fit.shapes | {tables[0]: [GATHERED, order[-1]], indices[0]: order[:-1]}
        inputs = {"data": tables[0], "indices": indices[0]}
        yield Fit(fit.variables | {GATHERED: "entries"}, shapes, inputs, {"axis": 0})
