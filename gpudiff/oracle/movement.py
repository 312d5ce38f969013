"""Rules for moving data, which costs nothing: values and errors go to the same places."""

from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import ref

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gpudiff.formats import Array
from gpudiff.oracle.bounded import Bounded, lift_all, plain
from gpudiff.oracle.rules import NEVER_PLAIN, RULES, Unbounded, rule
from gpudiff.oracle.ties import Ties
from gpudiff.oracle.trace import trace


def settled(index: Any) -> tuple[Any, list[Ties]]:
    """Indices as numpy's own, and the ties that leave some of them in doubt."""
    if isinstance(index, Bounded) and index.ties is not None:
        return index.data, [index.ties] if index.in_doubt else []
    if isinstance(index, list | tuple):
        parts = [settled(part) for part in index]
        return type(index)(part for part, _ in parts), [ties for _, some in parts for ties in some]
    return plain(index), []


def _shifted(index: Any) -> Any:
    """The indices, with each one that is in doubt changed."""
    if isinstance(index, Bounded) and index.ties is not None:
        return np.where(index.ties.doubtful, index.data == 0, index.data)
    return type(index)(map(_shifted, index)) if isinstance(index, list | tuple) else plain(index)


def _picked_by_rank(source: Bounded, result: Bounded, affected: Array, ties: Ties) -> Bounded:
    """Tied indices still pick the same values from what they ranked. From anything else, they may pick others."""
    result, ranking = result.lift(result), ties.ranking
    ranked = ties.ranked(ranking.value)
    if np.array_equal(np.abs(ranked.ravel()), np.abs(result.value.ravel())) and ranking.ranks(source.value):
        if ranking.error is None:
            return result
        worst = ties.ranked(np.broadcast_to(ranking.error.max(-1, keepdims=True), ranking.error.shape))
        return Bounded(result.model, result.value, result.spread + affected * 2 * worst.reshape(result.shape))
    return Bounded(result.model, result.value, np.where(affected, np.inf, result.spread))


def _moved(function: Callable[..., Any], x: Any, *args: Any, **kwargs: Any) -> Any:
    given = (args, tuple(kwargs.values()))
    (args, values), doubts = settled(given)
    if not isinstance(x, Bounded):  # a constant, picked from by a tensor of indices
        return function(x, *plain(given[0]), **dict(zip(kwargs, plain(given[1]), strict=True)))

    def move(plane: Array, args: Any = args, values: Any = values) -> Any:
        return function(plane, *args, **dict(zip(kwargs, values, strict=True)))

    data = move(x.data)
    if isinstance(data, list | tuple):
        return [_part(x, part, lambda plane, i=i: move(plane)[i]) for i, part in enumerate(data)]  # type: ignore[misc]
    result = _part(x, data, move)
    if doubts:
        trace().erratic = True
        places = np.arange(x.size).reshape(x.shape)
        result = _picked_by_rank(x, result, move(places) != move(places, *_shifted(given)), doubts[0])
    return result


def _part(x: Bounded, data: Any, move: Callable[[Array], Array]) -> Bounded:
    result = Bounded(x.model, data, None, x.whole)
    result.carry, result.held, result.tidy, result.centred = x.carry, x.held, x.tidy, x.centred
    if x.ties is not None:
        result.ties = Ties(x.ties.ranking, np.asarray(move(x.ties.places)))
    if np.may_share_memory(result.data, x.data):
        result.base = x
        if x.error is None:  # a write will give x new memory, which the view must follow
            x.views = x.views or []
            while x.views and x.views[-1][0]() is None:
                x.views.pop()
            x.views.append((ref(result), move))
    if x.error is not None:
        result.error = np.asarray(move(x.error))
        if np.may_share_memory(result.error, x.error) != (result.base is not None):
            # The two lie differently in memory, so a reshape copied only one. Writing through it would part them.
            result.error = result.error.copy()
            result.error.flags.writeable = result.base is None
    return result


_MOVES: tuple[Any, ...] = (
    *(np.reshape, np.ravel, np.squeeze, np.expand_dims, np.broadcast_to, np.atleast_1d, np.atleast_2d),
    *(np.transpose, np.matrix_transpose, np.swapaxes, np.moveaxis, np.flip, np.roll, np.repeat, np.tile),
    *(np.take, np.take_along_axis, np.delete, np.diagonal, np.diag, np.tril, np.triu),
    *(np.fliplr, np.flipud, np.real, np.split, np.array_split, np.hsplit, np.vsplit, np.unstack, sliding_window_view),
)
RULES.update({function.__name__: partial(_moved, function) for function in _MOVES})
NEVER_PLAIN.update(function.__name__ for function in _MOVES)
RULES["getitem"] = partial(_moved, lambda data, index: data[index])
RULES["shape"] = lambda x: x.shape
RULES["ndim"] = lambda x: x.ndim
RULES["size"] = lambda x, axis=None: np.size(x.data, axis)


def _joined(function: Callable[..., Any], arrays: Any, *args: Any, **kwargs: Any) -> Bounded:
    parts = lift_all(*arrays)
    exact = all(part.error is None for part in parts)
    value = function([part.value for part in parts], *args, **kwargs)
    error = None if exact else function([part.spread for part in parts], *args, **kwargs)
    result = Bounded(parts[0].model, value, error, max(part.whole for part in parts))
    result.carry = max(part.carry for part in parts)
    result.held = parts[0].held if len({part.held for part in parts}) == 1 else None
    return result


_JOINS: tuple[Any, ...] = (np.concatenate, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack)
RULES.update({function.__name__: partial(_joined, function) for function in _JOINS})


@rule("append")
def append(x: Any, values: Any, axis: int | None = None) -> Any:
    return np.concatenate([x, values], axis)


@rule("broadcast_arrays")
def broadcast_arrays(*arrays: Any) -> list[Any]:
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    return [np.broadcast_to(array, shape) for array in arrays]


@rule("meshgrid")
def meshgrid(*vectors: Any, indexing: Any = "xy") -> tuple[Any, ...]:
    grids = np.meshgrid(*(np.arange(np.size(vector)) for vector in vectors), indexing=indexing)
    return tuple(np.take(vector, grid) for vector, grid in zip(vectors, grids, strict=True))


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
