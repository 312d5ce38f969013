"""Rules for whole families of ATen steps. PyTorch evaluates each in float64, so none needs a formula of its own."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from gpudiff.formats import Array
from gpudiff.formats.tensors import to_tensor
from gpudiff.oracle.bounded import Bounded
from gpudiff.oracle.precision import PrecisionModel
from gpudiff.oracle.products import contract
from gpudiff.oracle.rounding import rounded
from gpudiff.oracle.trace import trace

aten = torch.ops.aten


def _ranks(*names: str) -> set[str]:
    return {name.format(f"{rank}d") for name in names for rank in (1, 2, 3)}


_PADS, _NEAREST = ("reflection_pad{}", "replication_pad{}"), ("upsample_nearest{}", "_upsample_nearest_exact{}")
# Each result is one element of an operand, or 0.
GATHERS = {"index", "_unsafe_index", "index_select", "gather", "embedding", "take"}
MOVES = GATHERS | _ranks(*_PADS, *_NEAREST)
MOVES |= {"cat", "stack", "flip", "roll", "repeat", "tril", "triu", "im2col", "constant_pad_nd", "diag_embed"}
MOVES |= {"scatter", "index_put", "_index_put_impl", "index_copy", "masked_select", "masked_scatter", "pixel_shuffle"}
MOVES |= {f"{view}_{use}" for view in ("slice", "select", "diagonal") for use in ("scatter", "backward")}
# Each result is a sum of its operands' elements.
TOTALS = {"index_add", "scatter_add", "embedding_dense_backward", "col2im", "unfold_backward"}
TOTALS |= _ranks(*(f"{name}_backward" for name in (*_PADS, *_NEAREST)))
AVERAGES = _ranks("avg_pool{}", "avg_pool{}_backward", "_adaptive_avg_pool{}", "_adaptive_avg_pool{}_backward")
CONVOLUTIONS = {"convolution", "convolution_backward"}
# Only the shapes of their operands matter.
FACTORIES = {f"new_{what}" for what in ("zeros", "ones", "full", "empty", "empty_strided")} | {"zero"}
FACTORIES |= {f"{what}_like" for what in ("zeros", "ones", "full", "empty")}
# Their decompositions cut a rounded coordinate to an index, which would leave every result in doubt.
_RESAMPLING = {"grid_sampler_2d", "upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d"}
_RESAMPLING |= {"upsample_bicubic2d"}
_FACTORISATIONS = {"_linalg_eigh", "_linalg_svd", "linalg_qr"}  # whose vectors may have either sign
SUMS = TOTALS | AVERAGES | CONVOLUTIONS
NAMES = MOVES | SUMS | FACTORIES | _RESAMPLING

# For a step with no rule. Its own error is taken to be this many f32 roundings, and its inherited error this many
# times the largest that a few probes find.
_OWN_ROUNDINGS, _PROBES, _PROBE_MARGIN = 256, 4, 4


class AtenCall(NamedTuple):
    """A step, with the oracle's arrays for its tensors."""

    op: Any
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    model: PrecisionModel
    data: list[Bounded]  # the operands that hold values, as opposed to indices or masks

    @property
    def operands(self) -> list[Bounded]:
        return [leaf for leaf in tree_leaves((self.args, self.kwargs)) if isinstance(leaf, Bounded)]

    @property
    def indices(self) -> list[Bounded]:
        return [x for x in self.operands if all(x is not y for y in self.data)]

    def run(self, data: Sequence[Array] = ()) -> list[Any]:
        """Returns PyTorch's results. `data` replaces the values of the operands that hold values."""
        given = {id(operand): values for operand, values in zip(self.data, data, strict=False)}

        def plain(leaf: Any) -> Any:
            if isinstance(leaf, Bounded):
                return to_tensor(given.get(id(leaf), leaf.data if leaf.discrete else leaf.value))
            return torch.float64 if isinstance(leaf, torch.dtype) and leaf.is_floating_point else leaf

        result = self.op(*tree_map(plain, self.args), **tree_map(plain, self.kwargs))
        return list(tree_map_only(torch.Tensor, lambda tensor: tensor.numpy(force=True), tree_leaves(result)))

    def on_joined(self, joined: Array) -> Array:
        """As `run`, with the values end to end in one array."""
        parts = np.split(joined, np.cumsum([operand.size for operand in self.data])[:-1])
        return np.asarray(self.run([part.reshape(x.shape) for part, x in zip(parts, self.data, strict=True)])[0])

    def joined(self, *first: Bounded) -> Any:
        parts = [*first, *(operand.ravel() for operand in self.data)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


def unjudged(model: PrecisionModel, values: Array, where: Any = True) -> Bounded:
    trace().erratic = True
    return Bounded(model, values.astype(np.float64), None if trace().simulation else np.where(where, np.inf, 0))


def moved(call: AtenCall) -> Any:
    """Runs the step on the elements' numbers, which says where each result comes from."""
    fill, args = 0, call.args
    if call.name == "constant_pad_nd" and len(args) > 2:
        fill, call = args[2], call._replace(args=args[:2])
    if call.name == "scatter" and not isinstance(args[3], Bounded):
        source = Bounded(call.model, np.full(args[2].shape, args[3]))
        source = source if args[0].discrete else args[0].lift(source.data)
        call = call._replace(op=aten.scatter.src, args=(*args[:3], source), data=[args[0], source])
    first = call.data[0]
    filler = Bounded(call.model, np.full(1, fill, first.data.dtype)) if first.discrete else first.lift(np.full(1, fill))
    filler.held = first.held if filler.error is None else None
    joined = call.joined(filler)
    numbers = np.arange(1.0, joined.size)
    result: Any = np.take(joined, (places := call.on_joined(numbers)).astype(np.int64))
    if not any(x.in_doubt for x in call.indices) or not _erratic():
        return result
    return Bounded(call.model, result.value, result.spread + _moved_in_doubt(call, places, numbers))


def _moved_in_doubt(call: AtenCall, places: Array, numbers: Array) -> Any:
    """Returns the further error of a move whose indices rank values that tie."""
    if call.name in GATHERS:
        others = {
            id(x): Bounded(x.model, np.where(x.ties.doubtful, x.data == 0, x.data)) for x in call.indices if x.ties
        }
        shifted = tree_map_only(Bounded, lambda x: others.get(id(x), x), call.args)
        return np.where(places != call._replace(args=shifted).on_joined(numbers), np.inf, 0)
    if call.name != "scatter":
        return np.inf
    # As in the gradient of a sort: a value in doubt may go to the place of another, or to one that got none.
    x, dim, index, source = call.args
    if source.shape != index.shape or np.delete(x.shape, dim).tolist() != np.delete(index.shape, dim).tolist():
        return np.inf
    doubtful, open_ = index.ties.doubtful, np.ones(x.shape, bool)
    np.put_along_axis(open_, index.data, doubtful, dim)
    largest = np.where(doubtful, np.abs(source.value) + source.spread, 0).max(dim, keepdims=True)
    return np.where(open_ & doubtful.any(dim, keepdims=True), 2 * largest + np.abs(x.value) + x.spread, 0)


def either_nearest(call: AtenCall, result: Bounded) -> Bounded:
    """Leaves a pixel unjudged where its coordinate is so near a whole number that f32 and f64 choose differently."""
    (x,) = call.data
    marks = np.random.default_rng(0).integers(1 << 12, size=x.shape)
    in_f32, in_f64 = (call.run([marks.astype(dtype)])[0] for dtype in (np.float32, np.float64))
    if np.array_equal(in_f32, in_f64) or not _erratic():
        return result
    return Bounded(call.model, result.value, result.spread + np.where(in_f32 != in_f64, np.inf, 0))


def _erratic() -> bool:
    """Notes that no simulation is typical. Returns whether this evaluation has bounds to widen."""
    trace().erratic = True
    return trace().simulation is None


def accumulated_narrowly(x: Bounded) -> Bounded:
    """Terms that are added straight into a tensor, as PyTorch's atomics add them, are rounded at each addition."""
    model = x.model
    narrow = dataclasses.replace(model, accumulate=max(model.accumulate, model.steps, key=lambda dtype: dtype.unit))
    return Bounded(narrow, x.value, x.error, x.whole)


def total(call: AtenCall) -> Any:
    terms = call.joined()
    return contract(call.on_joined, terms if call.name == "embedding_dense_backward" else accumulated_narrowly(terms))


def average(call: AtenCall, shape: Sequence[int]) -> Any:
    x, rank = call.args[0], int(call.name.removesuffix("_backward")[-2])
    if call.name.startswith("_adaptive"):
        widths = [-(-max(pair) // min(pair)) + 1 for pair in zip(x.shape[-rank:], shape[-rank:], strict=True)]
    else:
        kernel = call.args[2 if call.name.endswith("backward") else 1]
        widths = kernel * (rank // len(kernel))
    fractions = Bounded(x.model, x.value, x.error)  # which, unlike a sum of integers, are not exact
    if call.name.endswith("backward"):
        fractions = accumulated_narrowly(fractions * 1.0)
    return contract(lambda values: call.run([values])[0], fractions, terms=math.prod(widths) + 2) * 1.0


def convolution(call: AtenCall) -> Any:
    x, weight, bias, *settings = call.args
    spatial = list(range(2, x.ndim))
    axes: Any = [[1], [0 if settings[3] else 1, *spatial]]
    y = contract(
        lambda a, b: aten.convolution(to_tensor(a), to_tensor(b), None, *settings).numpy(), x, weight, axes=axes
    )
    return y if bias is None else y + bias.reshape(-1, *[1] * len(spatial))


def convolution_backward(call: AtenCall) -> Any:
    grad, x, weight, _, *settings, wanted = call.args
    spatial = list(range(2, x.ndim))

    def part(which: int, *arrays: Array) -> Any:
        mask = [which == i for i in range(3)]
        return aten.convolution_backward(*map(to_tensor, arrays), None, *settings, mask)[which].numpy()

    across: Any = [[1], [1 if settings[3] else 0, *spatial]]
    # A weight's terms may be equal over a whole image, and so round alike: naming no axes assumes that they do.
    return (
        contract(lambda g, w: part(0, g, x.value, w), grad, weight, axes=across) if wanted[0] else None,
        contract(lambda g, a: part(1, g, a, weight.value), grad, x) if wanted[1] else None,
        grad.sum((0, *spatial)) if wanted[2] else None,
    )


def probed(call: AtenCall) -> list[Any]:
    """For a step with no rule: an estimate, from how far its results move when its operands do by their errors."""
    model, values = call.model, call.run([x.value for x in call.data])
    moves: list[Any] = [0.0 for _ in values]
    rng = np.random.default_rng(0)
    reaches = [x.spread + np.nan_to_num(np.abs(x.value), posinf=0) * model.step for x in call.data]
    for probe in range(_PROBES if _erratic() else 0):
        shifts = [reach * (rng.choice([-1, 1], reach.shape) if probe else 1) for reach in reaches]
        for side in (1, -1):
            results = _or_nan(call.run, [x.value + side * shift for x, shift in zip(call.data, shifts, strict=True)])
            for i, value in enumerate(values):
                if isinstance(value, np.ndarray):
                    same_shape = results and results[i].shape == value.shape
                    moves[i] = np.maximum(moves[i], np.abs(1.0 * results[i] - value) if same_shape else np.nan)
    if call.name in _FACTORISATIONS:
        moves = [
            np.inf if np.ndim(value) == call.data[0].ndim else move for value, move in zip(values, moves, strict=True)
        ]
    if "upsample" in call.name:
        moves[0] = moves[0] + _from_coordinates(call, values[0])
    pointwise = torch.Tag.pointwise in call.op.tags
    return [_estimated(model, *pair, pointwise) for pair in zip(values, moves, strict=True)]


def _from_coordinates(call: AtenCall, result: Array) -> float:
    """Returns how far an interpolation moves when its coordinates, which grow with the image, are rounded once."""
    given = call.data[0].value
    image = result if call.name.endswith("backward") else given
    largest = max(np.abs(each).max(initial=0, where=np.isfinite(each)) for each in (given, result))
    return float(call.model.arithmetic.unit * sum(image.shape[2:]) * largest)


def _or_nan(run: Callable[..., list[Any]], data: list[Array]) -> list[Any]:
    try:
        return run(data)
    except RuntimeError:  # as for a matrix that is no longer positive definite
        return []


def _estimated(model: PrecisionModel, value: Any, move: Any, pointwise: bool) -> Bounded | None:
    if not isinstance(value, np.ndarray):
        return None
    move = np.broadcast_to(np.where(move < np.inf, move, np.inf), value.shape)
    if value.dtype.kind != "f":
        return unjudged(model, value, move > 0) if move.any() else Bounded(model, value)
    own = _OWN_ROUNDINGS * model.arithmetic.unit
    if not pointwise:  # one probe's moves may cancel in an element, and its own errors follow its largest terms
        move = move + np.mean(move) + own * np.abs(value).max(initial=0, where=np.isfinite(value))
    return rounded((Bounded(model, value),), value, _PROBE_MARGIN * move, own + model.narrowing, own / 16)
