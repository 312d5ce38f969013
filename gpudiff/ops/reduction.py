"""Reductions, scans and rankings."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpudiff.formats import Array
from gpudiff.ops.draws import extremes
from gpudiff.ops.record import Axes, before, op, require, rowwise
from gpudiff.ops.special import pivot, top_indices, widening
from gpudiff.patterns import Draw, stored

Over = Sequence[int] | int | None


def _axes(data: Array, axes: Over) -> tuple[int, ...]:
    """All of them, where none is named."""
    return (() if axes is None else normalize_axis_tuple(axes, data.ndim)) or tuple(range(data.ndim))


def _kept(data: Array, axes: Over = None, axis: int | None = None, **_: Any) -> Axes:
    return before(min(_axes(data, axes if axis is None else axis)), data=data)


@op(independent=_kept, reduces=True, big="big-terms")
def reduce_sum(data: Array, axes: Over = None, keepdims: bool = True) -> Array:
    """The sum over `axes`, by default all."""
    return data.sum(_axes(data, axes), keepdims=bool(keepdims))


@op(independent=_kept, reduces=True)
def reduce_mean(data: Array, axes: Over = None, keepdims: bool = True) -> Array:
    """The mean over `axes`."""
    return data.mean(_axes(data, axes), keepdims=bool(keepdims))


@op(independent=_kept, patterns=extremes("data"), big="big")
def reduce_max(data: Array, axes: Over = None, keepdims: bool = True) -> Array:
    """The largest value over `axes`."""
    return data.max(_axes(data, axes), keepdims=bool(keepdims))


@op(independent=_kept, patterns=extremes("data"), big="big")
def reduce_min(data: Array, axes: Over = None, keepdims: bool = True) -> Array:
    """The smallest value over `axes`."""
    return data.min(_axes(data, axes), keepdims=bool(keepdims))


def _factors(draw: Draw) -> Array:
    """So near to 1 or -1 that no order of multiplying overflows."""
    if not draw.dtype.is_float:
        return draw.rng.choice([-1, 1], draw.shape).astype(draw.dtype.numpy)
    terms = math.prod(draw.shape[i] for i in _axes(np.empty(draw.shape, bool), draw.attrs["axes"]))
    signs = 1 if draw.pattern == "positive" else draw.rng.choice([-1, 1], draw.shape)
    return stored(signs * np.exp(draw.uniform(-1, 1) * min(1, 30 / max(terms, 1))), draw.dtype)


@op(independent=_kept, inputs={"data": _factors})
def reduce_prod(data: Array, axes: Over = None, keepdims: bool = True) -> Array:
    """The product over `axes`."""
    return data.prod(_axes(data, axes), keepdims=bool(keepdims))


@op(independent=_kept, reduces=True, big="big-terms")
@widening
def reduce_l1(data: Array, axes: Over = None, keepdims: bool = True) -> Array:
    """The sum of magnitudes over `axes`."""
    return reduce_sum(np.abs(data), axes, keepdims)


@op(independent=_kept, reduces=True)
@widening
def reduce_sum_square(data: Array, axes: Over = None, keepdims: bool = True) -> Array:
    """The sum of squares over `axes`."""
    return reduce_sum(data * data, axes, keepdims)


@op(independent=_kept, reduces=True)
def reduce_l2(data: Array, axes: Over = None, keepdims: bool = True) -> Array:
    """The root of the sum of squares over `axes`."""
    return np.sqrt(reduce_sum_square(data, axes, keepdims))


@op(independent=_kept, reduces=True)
@widening
def reduce_log_sum_exp(data: Array, axes: Over = None, keepdims: bool = True) -> Array:
    """log(sum(exp(data))) over `axes`, without overflow."""
    top = pivot(reduce_max(data, axes))
    total = np.log(reduce_sum(np.exp(data - top), axes)) + top
    return total if keepdims else total.squeeze(_axes(data, axes))


@op(independent=rowwise, reduces=True, big="big-terms")
def cumsum(x: Array, axis: int = -1, exclusive: bool = False, reverse: bool = False) -> Array:
    """Running sums along an axis."""
    x = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
    sums = x.cumsum(0)
    if exclusive:
        sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
    return np.moveaxis(sums[:: -1 if reverse else 1], 0, axis)


def _best(data: Array, axis: int, keepdims: bool, last: bool | None, largest: bool) -> Array:
    if last is None:
        return (np.argmax if largest else np.argmin)(data, axis, keepdims=bool(keepdims))
    # A stable sort keeps equal values in order, so it ends on the last of the largest.
    keys = data.astype(np.float64) if largest else -data.astype(np.float64)
    index = np.argsort(keys if last else np.flip(keys, axis), axis, kind="stable").take([-1] if keepdims else -1, axis)
    return index if last else data.shape[axis] - 1 - index


@op(independent=_kept, patterns=extremes("data"), big="big")
def argmax(data: Array, axis: int = 0, keepdims: bool = True, select_last_index: bool | None = None) -> Array:
    """Where the largest value is. Any of several equal ones is right, unless `select_last_index` is set."""
    return _best(data, axis, keepdims, select_last_index, largest=True)


@op(independent=_kept, patterns=extremes("data"), big="big")
def argmin(data: Array, axis: int = 0, keepdims: bool = True, select_last_index: bool | None = None) -> Array:
    """Where the smallest value is. Any of several equal ones is right, unless `select_last_index` is set."""
    return _best(data, axis, keepdims, select_last_index, largest=False)


@op(independent=rowwise, patterns=extremes("x"), big="big")
def top_k(x: Array, k: int, axis: int = -1, largest: bool = True) -> tuple[Array, Array]:
    """The k largest values, best first, and their indices. Ties may come in any order."""
    require(0 <= k <= x.shape[axis], f"k is {k}, but the axis has {x.shape[axis]} elements")
    indices = top_indices(x, k, axis, largest)
    return np.take_along_axis(x, indices, axis), indices


@op(independent=rowwise, patterns=extremes("x"), big="big")
def argsort(x: Array, axis: int = -1, descending: bool = False) -> Array:
    """The indices that sort an axis. Ties may come in any order."""
    return top_indices(x, x.shape[axis], axis, descending)
