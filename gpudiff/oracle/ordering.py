"""Rules for maxima, sorting and ranks."""

import math
from functools import partial
from typing import Any

import numpy as np

from gpudiff.ops import special
from gpudiff.oracle.arithmetic import monotone
from gpudiff.oracle.bounded import Bounded
from gpudiff.oracle.rules import RULES, rule
from gpudiff.oracle.ties import Ranking, Ties


def _ordered(function: Any, x: Bounded, *args: Any, **kwargs: Any) -> Bounded:
    result = monotone(lambda values: function(values, *args, **kwargs), x, whole=x.whole)
    result.statistic = "extreme"
    return result


_ORDERED: tuple[Any, ...] = (np.max, np.amax, np.min, np.amin, np.sort)
RULES.update({function.__name__: partial(_ordered, function) for function in _ORDERED})
for _ufunc in (np.maximum, np.minimum):
    for _method in ("reduce", "accumulate"):
        RULES[f"{_ufunc.__name__}.{_method}"] = partial(_ordered, getattr(_ufunc, _method))
RULES["any"] = lambda x, *args, **kwargs: np.max(x != 0, *args, **kwargs)
RULES["all"] = lambda x, *args, **kwargs: np.min(x != 0, *args, **kwargs)


RULES["partition"] = lambda x, kth, axis=-1: np.sort(x, axis)


@rule("top_indices")
def top_indices(x: Bounded, k: int, axis: int = -1, largest: bool = True, stable: bool = False) -> Bounded:
    x = x.lift(x) if x.in_doubt else x
    rows = np.moveaxis(x.value, axis, -1)
    flat = (math.prod(rows.shape[:-1]), rows.shape[-1])
    # Copies, as the op may go on to write into x.
    value, error = (
        rows.copy().reshape(flat),
        None if x.error is None else np.moveaxis(x.error, axis, -1).copy().reshape(flat),
    )
    ranking = Ranking(value, error, special.top_indices(value, k, -1, largest), stable)
    places = np.moveaxis(np.arange(ranking.best.size).reshape(*rows.shape[:-1], k), -1, axis)
    result = Bounded(x.model, ranking.best.take(places))
    result.ties = Ties(ranking, places)
    return result


def _arg(largest: bool, x: Bounded, axis: int | None = None, *, keepdims: bool = False) -> Any:
    if axis is None:
        return top_indices(x.ravel(), 1, 0, largest).reshape((1,) * x.ndim * keepdims)
    found = top_indices(x, 1, axis, largest)
    return found if keepdims else found.squeeze(axis)


RULES["argmax"] = partial(_arg, True)
RULES["argmin"] = partial(_arg, False)


@rule("argsort")
def argsort(x: Bounded, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None) -> Bounded:
    x, axis = (x.ravel(), 0) if axis is None else (x, axis)
    return top_indices(x, x.shape[axis], axis, False, bool(stable) or kind in ("stable", "mergesort"))


RULES["argpartition"] = lambda x, kth, axis=-1: argsort(x, axis)
