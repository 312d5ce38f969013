"""From example inputs, and what the caller says may vary, to the case that a file would have described."""

import contextlib
import dataclasses
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from gpudiff.api.arguments import as_input
from gpudiff.api.pairing import Pair
from gpudiff.case import Case, Kernel, Point, TensorSpec, schema
from gpudiff.case.expression import CONSTANTS, Constant, Expression
from gpudiff.errors import Place, UserError, suggest
from gpudiff.formats import Array, Shape
from gpudiff.ops.pytorch import is_tensor
from gpudiff.oracle import Input
from gpudiff.patterns import Domain, Draw, generate, stored
from gpudiff.plan.views import dense_strides

Layout = Literal["dense", "rows", "any"]
Size = range | Sequence[int]
Values = Literal["example"] | tuple[float | str | None, float | str | None] | Callable[[Any], Any]

EXAMPLE = "example"  # the pattern that holds the caller's own values
_ENDS = {"bottom": 0, "top": 1}  # patterns near one of `DType.limits`, for a maximum that starts short of it
_POSITIVE, _PROBABILITY = Domain(1e-6), Domain(1e-6, 1)


@dataclasses.dataclass(frozen=True)
class Freedom:
    """What may vary. Each table is by the names of the reference's parameters, but for `sizes`."""

    shapes: Mapping[str, str]
    sizes: Mapping[str, Size]
    layouts: Mapping[str, Layout]
    values: Mapping[str, Values]


def case_of(pair: Pair, free: Freedom, kernel: Kernel) -> tuple[Case, Point]:
    """Returns the case, and the point at which its inputs have the examples' shapes."""
    place = kernel.place
    for what, table in vars(free).items():
        if not isinstance(table, Mapping):
            raise UserError(f"`{what}` must be a dict by name, not {table!r}")
    for what in ("shapes", "layouts", "values"):
        for name in getattr(free, what).keys() - pair.examples.keys():
            raise UserError(f"in {what}: there is no tensor '{name}'{suggest(name, pair.examples)}")
    axes = {name: _axes(name, free.shapes.get(name), x.data.shape, place) for name, x in pair.examples.items()}
    point = _point(pair, axes, free.sizes)
    inputs = {name: _input(pair, name, axes[name], free, place) for name in pair.examples}
    rules = {name: _rule(pair, name, free.values.get(name)) for name in inputs}
    for name, rule in rules.items():
        rule.peers = [other for other in rules if not rules[other].is_fixed]
        rule.bound = _bound(pair, name, axes, point) if rule.is_fixed and name not in free.values else None
    names = [EXAMPLE, "extremes", *_ENDS] if pair.only_chooses else [EXAMPLE]
    own_patterns = {**pair.op.patterns, **{name: dict.fromkeys(inputs, name) for name in names}}
    outputs = {
        name: TensorSpec(name, place, Constant(output.dtype.name, place), _dense(place), [], into=output.into)
        for name, output in pair.outputs.items()
    }
    case = Case(
        name=pair.op.name,
        path=Path(place.file),
        title="",
        origin="",
        op=dataclasses.replace(pair.op, inputs=rules, patterns=own_patterns),
        op_place=place,
        sweep={name: _swept(name, free.sizes.get(name, range(1, size + 1)), place) for name, size in point.items()},
        points=[],
        deep_points=[],
        let={},
        where=[],
        inputs=inputs,
        outputs=outputs,
        attrs={name: Constant(value, place) for name, value in pair.attrs.items()},
        kernels=[kernel],
        sweep_place=place,
    )
    return case, point


def _axes(name: str, text: str | None, shape: Shape, place: Place) -> list[Expression]:
    """Returns an expression for each axis. `_` keeps the example's size, and `...` keeps as many as are left."""
    if text is not None and not isinstance(text, str):
        raise UserError(f"in shapes: write the shape of '{name}' as one text, such as \"M, N\"")
    words = [word.strip() for word in ("..." if text is None else text).split(",") if word.strip()]
    if words.count("...") == 1 and len(words) <= len(shape) + 1:
        start = words.index("...")
        words[start : start + 1] = "_" * (len(shape) + 1 - len(words))
    if len(words) != len(shape):
        raise UserError(
            f"in shapes: '{name}' is {list(shape)}, so \"{text}\" needs an entry for each axis, with commas"
        )
    return [Expression(str(size) if word == "_" else word, place) for word, size in zip(words, shape, strict=True)]


def _point(pair: Pair, axes: Mapping[str, list[Expression]], sizes: Mapping[str, Size]) -> Point:
    """Reads each variable's value from the examples."""
    lengths = [(name, *both) for name in axes for both in zip(axes[name], pair.examples[name].data.shape, strict=True)]
    point: Point = {}
    for _, axis, length in lengths:
        if axis.text in axis.names:
            point.setdefault(axis.text, length)
    for name, axis, length in lengths:
        if len(unknown := axis.names - point.keys()) == 1:  # as in "2 * N"
            (variable,) = unknown
            fits = (size for size in range(1, 2 * length + 2) if axis(point | {variable: size}) == length)
            point[variable] = next(fits, length)
        if axis.names - point.keys() or axis(point) != length:
            known = ", ".join(f"{key} is {point[key]}" for key in sorted(axis.names & point.keys()))
            raise UserError(
                f"in shapes: '{name}' has an axis of {length}, which is not {axis.text}; {known}".strip("; ")
            )
    for variable in point.keys() & {*pair.examples, *pair.outputs, *pair.attrs, *CONSTANTS, "device"}:
        raise UserError(f"in shapes: the name '{variable}' is already taken; call the size something else")
    for variable in sizes.keys() - point.keys():
        raise UserError(f"in sizes: no axis in `shapes` is called '{variable}'{suggest(variable, point)}")
    return point


def _swept(name: str, sizes: Size, place: Place) -> schema.Range | list[Any]:
    if not isinstance(sizes, range | list | tuple) or not sizes or not all(type(n) is int for n in (*sizes[:99],)):
        raise UserError(f"in sizes: '{name}' needs a range or a list of whole numbers, not {sizes!r}")
    if not isinstance(sizes, range):
        return list(dict.fromkeys(sizes))
    if sizes.step < 0 or sizes.start < 0 or sizes.start % sizes.step:
        raise UserError(f"in sizes: the range of '{name}' must rise, and start at a multiple of its step")
    last = schema.OPEN // sizes.step * sizes.step if sizes.stop == sys.maxsize else sizes[-1]
    return schema.Range(min=sizes[0], max=last, multiple_of=sizes.step, lines={"": place})


def _dense(place: Place) -> schema.Layout:
    return schema.Layout(lines={"": place})


def _input(pair: Pair, name: str, axes: list[Expression], free: Freedom, place: Place) -> TensorSpec:
    layout, example = _dense(place), pair.examples[name]
    if (kind := free.layouts.get(name)) is None:
        layout.strides = _strides((pair.arguments | pair.state)[name], axes, place)
    elif kind not in get_args(Layout):
        raise UserError(f"in layouts: '{name}' cannot be '{kind}'{suggest(str(kind), get_args(Layout))}")
    else:
        layout.kind = kind
    shape = Expression(f"[{', '.join(axis.text for axis in axes)}]", place)
    tensor = TensorSpec(name, place, Constant(example.dtype.name, place), layout, [], shape)
    if isinstance(ends := free.values.get(name), tuple) and len(ends) == 2:
        low, high = (Expression(end, place) if isinstance(end, str) else _limit(end, place) for end in ends)
        tensor.domain = schema.Values(min=low, max=high, lines={"": place})
    elif not (ends is None or callable(ends) or (isinstance(ends, str) and ends == EXAMPLE)):
        raise UserError(f"in values: '{name}' needs \"example\", a pair (lowest, highest) or a function")
    return tensor


def _limit(end: float | None, place: Place) -> Expression | None:
    return None if end is None else Constant(end, place)


def _strides(example: Any, axes: list[Expression], place: Place) -> Expression | None:
    """Returns the strides of an example that is not dense. Where its sizes vary, they keep its order of axes."""
    if is_tensor(example):
        strides = example.stride()
    else:
        example = np.asarray(example)
        strides = tuple(abs(stride) // example.itemsize for stride in example.strides)
    if strides == dense_strides(tuple(example.shape)):
        return None
    if not any(axis.names for axis in axes):
        return Constant(strides, place)
    order = sorted((i for i, stride in enumerate(strides) if stride), key=lambda i: (strides[i], -i))
    faster = {axis: ["1", *(f"({axes[i].text})" for i in order[:rank])] for rank, axis in enumerate(order)}
    return Expression(f"[{', '.join(' * '.join(faster.get(i, ['0'])) for i in range(len(axes)))}]", place)


@dataclasses.dataclass
class _Rule:
    """How one input's values are drawn."""

    example: Array
    is_fixed: bool  # every pattern gives it the example's values
    domain: Domain | Callable[[Draw], Array] | None = None
    transform: Callable[[Array], Array] | None = None
    peers: Sequence[str] = ()  # the inputs that the patterns vary
    bound: tuple[str, int] | None = None  # of indices: the tensor and the axis that they count along

    def __call__(self, draw: Draw) -> Array:
        if self.is_fixed or draw.pattern == EXAMPLE:
            values = self.example
            for axis, size in enumerate(draw.shape):
                values = values.take(np.arange(size), axis, mode="wrap")
            if self.bound:  # a negative one, such as an ignored label, keeps its meaning
                values = np.where(values < 0, values, values % draw.shapes[self.bound[0]][self.bound[1]])
            if self.is_fixed or draw.shape == self.example.shape:
                return values
        elif draw.pattern in _ENDS and self.domain is None:
            values = stored(draw.uniform(0.5, 1) * draw.dtype.limits[_ENDS[draw.pattern]], draw.dtype)
        else:
            draw = dataclasses.replace(
                draw, peers={name: draw.peers[name] for name in draw.peers if name in self.peers}
            )
            values = self.domain(draw) if callable(self.domain) else generate(draw, self.domain)
        return self.transform(values) if self.transform else values


def _rule(pair: Pair, name: str, given: Values | None) -> _Rule:
    """Chooses an input's rule. By default floats take every pattern; parameters, integers and masks stay as given."""
    data, dtype, _ = pair.examples[name]
    if callable(given):
        return _Rule(data, False, transform=lambda values: _transformed(pair, name, given, values))
    if given is not None:
        return _Rule(data, is_fixed=given == EXAMPLE)
    if own := pair.op.inputs.get(name):
        return _Rule(data, False, own)
    if not dtype.is_float or name in pair.state or _is_mask(data):
        return _Rule(data, is_fixed=True)
    return _Rule(data, False, _domain(pair, name))


def _transformed(pair: Pair, name: str, function: Callable[[Any], Any], values: Array) -> Array:
    given: Any = values
    if devices := pair.devices:
        from gpudiff.formats.tensors import to_tensor

        given = to_tensor(values).to(devices.get(name, "cpu"))
    result = as_input(name, function(given)).data
    if result.shape != values.shape:
        raise ValueError(f"its function in `values` gave the shape {list(result.shape)}")
    return result


def _is_mask(data: Array) -> bool:
    """Whether it holds only zeros and one other value, such as 1 or -inf."""
    values = np.unique(data.astype(np.float32))
    return len(values) == 2 and 0 in values and data.size > 4


def _domain(pair: Pair, name: str) -> Domain | None:
    """Limits an input to positive numbers if its example has no others and the reference needs that, as a log does.

    The example alone is not enough: most such examples come from `rand`.
    """
    example = pair.examples[name]
    values = example.data.astype(np.float32)
    if not values.size or values.min() < 0:
        return None

    def undefined(values: Array) -> float:
        return pair.undefined(pair.examples | {name: Input(np.asarray(values, example.data.dtype), example.dtype)})

    if (negative := undefined(-values)) == 0 or negative <= (usual := undefined(values)):
        return None
    return _PROBABILITY if values.max() <= 1 and undefined(values + 1) > usual else _POSITIVE


def _bound(pair: Pair, name: str, axes: Mapping[str, list[Expression]], point: Point) -> tuple[str, int] | None:
    """Finds the free axis that an integer input indexes: the reference takes its last place, and not the one after."""
    data, dtype, _ = pair.examples[name]

    def takes(index: int) -> bool:
        with contextlib.suppress(OverflowError):
            return pair.undefined(pair.examples | {name: Input(np.full_like(data, index), dtype)}) < np.inf
        return False

    places = {axis.text: (other, i) for other in axes for i, axis in enumerate(axes[other]) if axis.text in point}
    for variable, place in places.items() if data.dtype.kind in "iu" else ():
        if data.max(initial=0) < point[variable] and takes(point[variable] - 1) and not takes(point[variable]):
            return place
    return None
