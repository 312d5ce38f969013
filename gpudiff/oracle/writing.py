"""Rules for making arrays, and for writing into them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpudiff.formats import Array
from gpudiff.ops.constructors import CONVERTERS, MAKERS, holds_tensor
from gpudiff.oracle.bounded import Bounded, plain
from gpudiff.oracle.movement import settled
from gpudiff.oracle.rules import CONSTRUCTORS, INTO_PLAIN, NEVER_PLAIN, RULES, Unbounded, rule

NEVER_PLAIN.add("copy")


@rule("copy")
def copy(x: Bounded, order: Any = None) -> Bounded:
    result = Bounded(x.model, x.data.copy(), None if x.error is None else x.error.copy(), x.whole)
    result.carry, result.mass, result.ties = x.carry, x.mass, x.ties
    return result


@rule("full_like")
def full_like(x: Bounded, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Bounded:
    shape = x.shape if shape is None else shape
    if dtype is not None and np.dtype(dtype).kind in "iub":
        return Bounded(x.model, np.full(shape, plain(fill_value), dtype))
    return copy(RULES["broadcast_to"](x.lift(fill_value), shape))


rule("zeros_like", "empty_like")(lambda x, dtype=None, **kwargs: full_like(x, 0, dtype, **kwargs))
RULES["ones_like"] = lambda x, dtype=None, **kwargs: full_like(x, 1, dtype, **kwargs)


def _made(x: Bounded, function: Callable[..., Array], *args: Any, **kwargs: Any) -> Any:
    if function is np.full and isinstance(args[-1], Bounded) and len(args) == 2:
        return full_like(x, args[1], shape=args[0], **kwargs)
    data = (np.zeros if function is np.empty else function)(*plain(args), **kwargs)
    return Bounded(x.model, data) if data.dtype.kind in "iub" else x.lift(data) if data.dtype.kind == "f" else data


def _converted(x: Bounded, function: Callable[..., Array], values: Any, dtype: Any = None, **kwargs: Any) -> Any:
    if not holds_tensor(values):
        return _made(x, function, values, dtype, **kwargs)
    if not isinstance(values, Bounded):
        values = np.stack([_converted(x, np.asarray, part) for part in values])
    if dtype is not None and np.dtype(dtype) != values.dtype:
        return values.astype(dtype)
    return values.copy() if function is np.array else values


CONSTRUCTORS.update(dict.fromkeys(MAKERS, _made) | dict.fromkeys(CONVERTERS, _converted))


def _rehouse(x: Bounded, data: Array, error: Array | None) -> None:
    x.data, x.error, x.ties, x.held = data, error, None, None
    for reference, move in x.views or ():
        if (view := reference()) is not None:
            _rehouse(view, move(data), None if error is None else move(error))


def _open(x: Bounded, inexact: bool) -> None:
    """Make x and all its views ready for a write. An input gets memory of its own."""
    owner = x.owner
    if (inexact or owner.in_doubt) and owner.error is None:
        lifted = owner.lift(owner)
        owner.whole = lifted.whole
        value = lifted.value.copy("K")
        _rehouse(owner, value, np.zeros_like(value) if lifted.error is None else lifted.error)
    elif not owner.data.flags.writeable and owner.error is None:
        _rehouse(owner, owner.data.copy("K"), None)
    x.ties = x.mass = x.unfolded = owner.ties = owner.mass = owner.unfolded = None
    for written in (x, owner):
        written.unsigned, written.tidy, written.least, written.held = False, False, 0.0, None
        written.unrounded = written.offset = written.factor = None


@rule("setitem")
def setitem(x: Bounded, index: Any, other: Any) -> None:
    if isinstance(index, Bounded) and index.is_mask and np.ndim(other) == 0:
        index, other = ..., np.where(index.reshape(index.shape + (1,) * (x.ndim - index.ndim)), other, x)
    index, doubts = settled(index)
    if x.discrete and isinstance(other, Bounded):
        other = other.astype(x.dtype)
    certain = not isinstance(other, Bounded) or (other.discrete and not other.in_doubt)
    _open(x, inexact=bool(doubts) or not (x.discrete and certain))
    if x.error is None:
        x.data[index] = plain(other)
        return
    other = x.lift(other)
    x.data[index], x.error[index] = other.value, other.spread
    x.whole = max(x.whole, other.whole)
    x.carry = x.owner.carry = max(x.owner.carry, other.carry)
    if doubts:  # a kernel may write elsewhere
        x.error[...], x.whole = np.inf, np.inf


@rule("copyto")
def copyto(x: Any, source: Any, *, where: Any = None) -> None:
    if not isinstance(x, Bounded):
        if isinstance(source, Bounded) and not source.discrete:
            raise Unbounded(INTO_PLAIN)
        np.copyto(x, plain(source), where=True if where is None else plain(where))
        return
    source = source if where is None else np.where(where, source, x)
    mass = source.mass() if isinstance(source, Bounded) and source.mass is not None else None
    x[...] = source
    if mass is not None:  # so that `total += term` is still a sum in any order
        x.mass = partial(np.asarray, mass)


@rule("put_along_axis")
def put_along_axis(x: Bounded, indices: Any, values: Any, axis: int) -> None:
    index: list[Any] = list(np.indices(x.shape, sparse=True))
    index[axis] = indices
    x[tuple(index)] = values


def _extreme_at(ufunc: np.ufunc, x: Bounded, index: Any, updates: Any) -> None:
    old, updates, index = x.lift(x), x.lift(updates), plain(index)
    value, error = old.value.copy(), old.spread.copy()
    ufunc.at(value, index, updates.value)
    np.maximum.at(error, index, updates.spread)
    x[...] = Bounded(x.model, value, error, max(old.whole, updates.whole))


RULES.update({f"{ufunc.__name__}.at": partial(_extreme_at, ufunc) for ufunc in (np.maximum, np.minimum)})
