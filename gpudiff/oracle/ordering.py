"""Rules for maxima, sorting and ranks."""

from functools import partial
from typing import Any

import numpy as np

from gpudiff.dtypes import Array
from gpudiff.ops import special
from gpudiff.oracle.arithmetic import monotone
from gpudiff.oracle.bounded import RULES, Bounded, rule


def _ordered(function: Any, x: Bounded, *args: Any, **kwargs: Any) -> Bounded:
    return monotone(lambda values: function(values, *args, **kwargs), x, whole=x.whole)


_ORDERED: tuple[Any, ...] = (np.max, np.amax, np.min, np.amin, np.sort)
RULES.update({function.__name__: partial(_ordered, function) for function in _ORDERED})
for _ufunc in (np.maximum, np.minimum):
    for _method in ("reduce", "accumulate"):
        RULES[f"{_ufunc.__name__}.{_method}"] = partial(_ordered, getattr(_ufunc, _method))
RULES["any"] = lambda x, *args, **kwargs: np.max(x != 0, *args, **kwargs)
RULES["all"] = lambda x, *args, **kwargs: np.min(x != 0, *args, **kwargs)


@rule("top_indices")
def top_indices(x: Bounded, k: int, axis: int = -1, largest: bool = True) -> Bounded:
    value, error = x.value, x.spread
    best = special.top_indices(value, k, axis, largest)
    at = partial(np.take_along_axis, axis=axis)

    def accept(answer: Array) -> Array:
        """An index is right if it is used once, and its value may equal the one that belongs there."""
        given = answer.reshape(best.shape).astype(np.int64)
        inside = given.clip(0, x.shape[axis] - 1)
        ours, theirs = at(value, best), at(value, inside)
        tied = (ours == theirs) | ~(np.abs(ours - theirs) > at(error, best) + at(error, inside))
        order = np.argsort(given, axis, kind="stable")
        repeated = at(np.diff(at(given, order), axis=axis, prepend=-1) == 0, np.argsort(order, axis))
        # A repeat must not be excused by happening to be our own choice for that place.
        wrong = np.where(repeated & (given == best), np.roll(best, 1, axis), best)
        return np.where(tied & (given == inside) & ~repeated, given, wrong).reshape(answer.shape)

    result = Bounded(x.model, best)
    result.accept = accept
    return result


def _arg(largest: bool, x: Bounded, axis: int | None = None, *, keepdims: bool = False) -> Bounded:
    found = top_indices(x.ravel() if axis is None else x, 1, axis or 0, largest)
    found.data = found.data.reshape(np.max(x.data, axis, keepdims=keepdims).shape)
    return found


RULES["argmax"] = partial(_arg, True)
RULES["argmin"] = partial(_arg, False)
RULES["argsort"] = lambda x, axis=-1, kind=None, stable=None: top_indices(x, x.shape[axis], axis, largest=False)
