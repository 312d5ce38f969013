"""Rules for the numpy calls that are short formulas over the others."""

import functools
import itertools
from typing import Any

import numpy as np

from gpudiff.oracle.bounded import Bounded
from gpudiff.oracle.rules import RULES, rule

RULES["add.accumulate"] = lambda x, axis=0: np.cumsum(x, axis)
RULES["multiply.reduce"] = lambda x, axis=0, **kwargs: np.prod(x, axis, **kwargs)
RULES["ptp"] = lambda x, *args, **kwargs: np.max(x, *args, **kwargs) - np.min(x, *args, **kwargs)
RULES["count_nonzero"] = lambda x, *args, **kwargs: np.sum(x != 0, *args, **kwargs)
RULES["nonzero"] = lambda x: np.nonzero(np.asarray(x != 0))
RULES["nansum"] = lambda x, *args, **kwargs: np.sum(np.where(np.isnan(x), 0, x), *args, **kwargs)
RULES["nanmax"] = lambda x, *args, **kwargs: np.max(np.where(np.isnan(x), -np.inf, x), *args, **kwargs)
RULES["nanmin"] = lambda x, *args, **kwargs: np.min(np.where(np.isnan(x), np.inf, x), *args, **kwargs)


@rule("nan_to_num")
def nan_to_num(x: Bounded, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None) -> Any:
    low, high = x.model.steps.limits
    choices = [nan, high if posinf is None else posinf, low if neginf is None else neginf]
    return select([np.isnan(x), np.isposinf(x), np.isneginf(x)], choices, x)


@rule("select")
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = np.where(condition, choice, default)
    return default


@rule("polyval")
def polyval(p: Any, x: Any) -> Any:
    return functools.reduce(lambda total, coefficient: total * x + coefficient, p)


@rule("average")
def average(x: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return np.mean(x, axis, keepdims=keepdims)
    if np.shape(weights) != x.shape:
        weights = np.reshape(weights, (-1, *[1] * (x.ndim - 1 - axis % x.ndim)))
    weights = np.full_like(x, weights, np.float64)
    return np.sum(x * (weights / weights.sum(axis, keepdims=True)), axis, keepdims=keepdims)


@rule("median")
def median(x: Bounded, axis: int | None = None, *, keepdims: bool = False) -> Any:
    ordered, count = np.sort(x, axis), np.size(x, axis)
    middle = (ordered.take((count - 1) // 2, axis) + ordered.take(count // 2, axis)) * 0.5
    undefined = np.isnan(np.max(x.value, axis, keepdims=keepdims))  # sorting hides a NaN
    return np.where(undefined, np.nan, middle.reshape(undefined.shape))


@rule("cumprod")
def cumprod(x: Any, axis: int | None = None) -> Any:
    x, axis = (x.ravel(), 0) if axis is None else (x, axis)
    return np.stack(list(itertools.accumulate(np.moveaxis(x, axis, 0), np.multiply)), axis)


@rule("bincount")
def bincount(x: Any, weights: Bounded, minlength: int = 0) -> Any:
    totals = np.zeros_like(weights, np.float64, shape=np.bincount(np.asarray(x), minlength=minlength).shape)
    np.add.at(totals, np.asarray(x), weights)
    return totals
