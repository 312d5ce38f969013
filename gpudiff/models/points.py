"""The sizes of a model's dynamic axes, at which it is run."""

import itertools
import re
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from onnx import ValueInfoProto, helper

from gpudiff.case import ModelCase, Point
from gpudiff.case.expression import CONSTANTS, Expression
from gpudiff.case.schema import Range
from gpudiff.errors import UserError, suggest
from gpudiff.formats import Shape, find
from gpudiff.models.file import ModelFile
from gpudiff.plan.sizes import sizes

Axis = int | str  # a fixed size, or a dynamic axis's name

# What an axis's name suggests. Sizes are awkward where any size will do.
_USUAL = {"batch": 2, "channel": 3, "height|width": 224, "mel|feature": 80}
_TOKENS, _SAMPLES = 37, 4001
_FROM_A_RANGE = {"quick": 2, "normal": 5, "deep": 24}
_OPEN_END = {"quick": 65, "normal": 257, "deep": 1025}  # every node of a whole model is judged at each size
_MOST_POINTS = 1000


class ModelScope(dict[str, Any]):
    """The names that a model's case sees: a point's sizes, the constants, and perhaps `device`."""

    def __missing__(self, name: str) -> Any:
        return dtype.name if (dtype := find(name)) else CONSTANTS[name]

    def unmet(self, conditions: Iterable[Expression]) -> Expression | None:
        """Returns the first condition that is false. With no device, one that needs it counts as true."""
        decided = (test for test in conditions if "device" in self or "device" not in test.names)
        return next((test for test in decided if not test(self)), None)


def axes_of(value: ValueInfoProto) -> list[Axis]:
    dims = enumerate(value.type.tensor_type.shape.dim)
    return [dim.dim_value if dim.dim_value > 0 else dim.dim_param or f"{value.name}_{i}" for i, dim in dims]


def dtype_of(value: ValueInfoProto) -> np.dtype[np.generic]:
    element = value.type.tensor_type.elem_type
    dtype: np.dtype[np.generic] = helper.tensor_dtype_to_np_dtype(element) if element else np.dtype(object)
    if dtype.kind == "O":
        raise UserError(f"the input '{value.name}' is not a tensor of numbers")
    return dtype


def points(case: ModelCase, model: ModelFile, fixed: Mapping[str, int], effort: str) -> list[Point]:
    """Returns the points to run: lists are crossed, and ranges step together. `fixed` overrides both."""
    usual = _usual_points(model)
    for axis in (*case.sweep, *fixed):
        if axis not in usual[0] and axis not in _derived_axes(model):
            choices = suggest(axis, usual[0]) if usual[0] else "; all its shapes are fixed"
            raise UserError(f"the model has no dynamic axis '{axis}'{choices}", case.sweep_place)
    for axis, size in fixed.items():
        if not isinstance(size, Integral) or size < 0:
            raise UserError(f"the size of '{axis}' must be a whole number, not {size!r}")
    lists = {axis: values for axis, values in case.sweep.items() if isinstance(values, list)}
    ranges = {axis: _spread(span, effort) for axis, span in case.sweep.items() if isinstance(span, Range)}
    turns = range(max(map(len, ranges.values()), default=1))
    if len(turns) * np.prod([float(len(values)) for values in lists.values()]) > _MOST_POINTS:
        raise UserError(f"the sweep has over {_MOST_POINTS:,} points, the limit for a model", case.sweep_place)
    chosen = [
        dict(zip(lists, crossed, strict=True)) | {axis: own[turn % len(own)] for axis, own in ranges.items()}
        for crossed in itertools.product(*lists.values())
        for turn in turns
    ]
    chosen += case.points + (case.deep_points if effort == "deep" else [])
    whole = [base | given for given in (point | dict(fixed) for point in chosen) for base in _nearest(usual, given)]
    found = {tuple(point.items()): point for point in whole if not ModelScope(point).unmet(case.where)}
    if not found:
        raise UserError("no point of the sweep meets `where`", case.where[0].place)
    return list(found.values())


def _spread(span: Range, effort: str) -> list[int]:
    """Picks a few of a range's awkward sizes, at even steps and with both ends."""
    span = span.up_to(_OPEN_END[effort])
    awkward, steps = sizes(span, "quick" if effort == "quick" else "normal"), _FROM_A_RANGE[effort] - 1
    return sorted({awkward[(len(awkward) - 1) * step // steps] for step in range(steps + 1)})


def _usual_points(model: ModelFile) -> list[Point]:
    """One point; or for a model with a cache, a prompt and then one step of decoding."""
    point, derived = dict[str, int](), _derived_axes(model)
    for value in model.inputs:
        axes = axes_of(value)
        for i, axis in enumerate(axes):
            if isinstance(axis, str) and axis not in derived:
                point.setdefault(axis, _head_size(model, value.name, i) or _usual_size(axis, i, value))
    if not any(map(_is_past, point)):
        return [point]
    tokens = _token_axis(model)
    return [point | {axis: 0 for axis in point if _is_past(axis)}, point | ({tokens: 1} if tokens else {})]


def _nearest(usual: list[Point], given: Point) -> list[Point]:
    """Picks the usual points that agree best with `given` on which axes are empty, and which have one element."""
    misses = [sum(min(point[axis], 2) != min(given[axis], 2) for axis in given.keys() & point) for point in usual]
    return [point for point, count in zip(usual, misses, strict=True) if count == min(misses)]


def _usual_size(axis: str, position: int, value: ValueInfoProto) -> int:
    rank = len(axes_of(value))
    if named := [size for words, size in _USUAL.items() if re.search(words, axis, re.IGNORECASE)]:
        return named[0]
    if position == 0 and rank > 1:
        return _USUAL["batch"]
    return _SAMPLES if rank <= 2 and dtype_of(value).kind == "f" else _TOKENS


def _head_size(model: ModelFile, name: str, position: int) -> int | None:
    """Finds the head size for a cache's last axis, which ONNX Runtime's model builder leaves dynamic."""
    for node in model.nodes if position == 3 else ():
        if node.op_type == "GroupQueryAttention" and name in node.input[3:5]:
            widths = [axes_of(value)[-1:] for value in model.proto.graph.value_info if value.name == node.output[0]]
            if widths and widths[0] and isinstance(width := widths[0][0], int):
                return width // int(helper.get_node_attr_value(node, "num_heads"))
    return None


def _derived_axes(model: ModelFile) -> set[str]:
    """Names the axes that are the cache's length plus the new tokens, and so cannot be chosen."""
    names = {axis for value in model.inputs for axis in axes_of(value) if isinstance(axis, str)}
    return set(filter(_is_total, names)) if any(map(_is_past, names)) else set()


def _is_total(axis: str) -> bool:
    return "total" in axis.lower() or "+" in axis


def _is_past(axis: str) -> bool:
    return "past" in axis.lower() and not _is_total(axis)


def _token_axis(model: ModelFile) -> str | None:
    """The axis along which the first input lists new tokens."""
    axes = axes_of(model.inputs[0])[1:2] if model.inputs else []
    return axes[0] if axes and isinstance(axes[0], str) else None


def past_length(point: Point) -> int:
    return max((size for axis, size in point.items() if _is_past(axis)), default=0)


def shapes_at(model: ModelFile, point: Point) -> dict[str, Shape]:
    total = past_length(point) + point.get(_token_axis(model) or "", 1)
    return {
        value.name: tuple(axis if isinstance(axis, int) else point.get(axis, total) for axis in axes_of(value))
        for value in model.inputs
    }
