"""Rules for moving data, which costs nothing: values and errors go to the same places."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gpudiff.oracle.bounded import RULES, Bounded, Unbounded, lift_all, plain, rule


def _moved(function: Callable[..., Any], x: Any, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = plain(args), {key: plain(value) for key, value in kwargs.items()}
    if not isinstance(x, Bounded):  # a constant, picked from by a tensor of indices
        return function(x, *args, **kwargs)
    data = function(x.data, *args, **kwargs)
    error = None if x.error is None else function(x.error, *args, **kwargs)

    def part(data: Any, error: Any) -> Bounded:
        result = Bounded(x.model, data, error, x.whole)
        result.base = x if np.may_share_memory(result.data, x.data) else None
        return result

    if isinstance(data, list | tuple):
        return [part(*pair) for pair in zip(data, error or [None] * len(data), strict=True)]
    return part(data, error)


_MOVES: tuple[Any, ...] = (
    *(np.reshape, np.ravel, np.squeeze, np.expand_dims, np.broadcast_to, np.atleast_1d, np.atleast_2d),
    *(np.transpose, np.matrix_transpose, np.swapaxes, np.moveaxis, np.flip, np.roll, np.repeat, np.tile),
    *(np.take, np.take_along_axis, np.delete, np.diagonal, np.diag, np.tril, np.triu),
    *(np.split, np.array_split, np.unstack, sliding_window_view),
)
RULES.update({function.__name__: partial(_moved, function) for function in _MOVES})
RULES["getitem"] = partial(_moved, lambda data, index: data[index])
RULES["shape"] = lambda x: x.shape
RULES["ndim"] = lambda x: x.ndim
RULES["size"] = lambda x, axis=None: np.size(x.data, axis)


def _joined(function: Callable[..., Any], arrays: Any, *args: Any, **kwargs: Any) -> Bounded:
    parts = lift_all(*arrays)
    exact = all(part.error is None for part in parts)
    value = function([part.value for part in parts], *args, **kwargs)
    error = None if exact else function([part.spread for part in parts], *args, **kwargs)
    return Bounded(parts[0].model, value, error, max(part.whole for part in parts))


_JOINS: tuple[Any, ...] = (np.concatenate, np.stack, np.hstack, np.vstack)
RULES.update({function.__name__: partial(_joined, function) for function in _JOINS})


@rule("broadcast_arrays")
def broadcast_arrays(*arrays: Any) -> list[Any]:
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    return [np.broadcast_to(array, shape) for array in arrays]


@rule("pad")
def pad(x: Bounded, pad_width: Any, mode: Any = "constant", constant_values: Any = 0) -> Any:
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        return _moved(np.pad, x, pad_width, mode)
    if mode != "constant":
        raise Unbounded(f"gpudiff has no budget for np.pad with mode {mode!r}")
    x, fill = lift_all(x, constant_values)
    value = np.pad(x.value, pad_width, constant_values=fill.value)
    exact = x.error is None and fill.error is None
    error = None if exact else np.pad(x.spread, pad_width, constant_values=fill.spread)
    return Bounded(x.model, value, error, max(x.whole, fill.whole))


@rule("diff")
def diff(x: Bounded, n: int = 1, axis: int = -1) -> Any:
    for _ in range(n):
        x = x.take(np.arange(1, x.shape[axis]), axis) - x.take(np.arange(x.shape[axis] - 1), axis)
    return x


@rule("copy")
def copy(x: Bounded) -> Bounded:
    return Bounded(x.model, x.value.copy(), x.spread.copy(), x.whole)


@rule("full_like")
def full_like(x: Bounded, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Bounded:
    shape = x.shape if shape is None else shape
    if dtype is not None and np.dtype(dtype).kind in "iub":
        return Bounded(x.model, np.full(shape, plain(fill_value), dtype))
    return copy(_moved(np.broadcast_to, x.lift(fill_value), shape))


rule("zeros_like", "empty_like")(lambda x, dtype=None, **kwargs: full_like(x, 0, dtype, **kwargs))
RULES["ones_like"] = lambda x, dtype=None, **kwargs: full_like(x, 1, dtype, **kwargs)


@rule("setitem")
def setitem(x: Bounded, index: Any, other: Any) -> None:
    if x.error is None and not (x.discrete and x.data.flags.writeable):
        if x.base is not None:
            raise Unbounded("this assigns to a view of an input; assign to a .copy() of the input")
        x.data, x.error = (x.data.copy(), None) if x.discrete else (x.value.copy(), x.spread)
    if x.error is None:
        x.data[index] = plain(other)
        return
    other = x.lift(other)
    x.data[index], x.error[index] = other.value, other.spread
    owner: Bounded | None = x
    while owner is not None:
        owner.whole = max(owner.whole, other.whole)
        owner = owner.base


@rule("put_along_axis")
def put_along_axis(x: Bounded, indices: Any, values: Any, axis: int) -> None:
    index: list[Any] = list(np.indices(x.shape, sparse=True))
    index[axis] = indices
    x[tuple(index)] = values
