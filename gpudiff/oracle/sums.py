"""Rules for sums and products of many terms, which kernels add up in any order."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpudiff.formats import F32, Array
from gpudiff.oracle import accumulation, simulated_sums
from gpudiff.oracle.accumulation import SHORT, accumulated, note_sum, worst_case
from gpudiff.oracle.bounded import Bounded
from gpudiff.oracle.precision import PrecisionModel
from gpudiff.oracle.quick import highest, nan_to_num
from gpudiff.oracle.rounding import ceiling, limited, rounded
from gpudiff.oracle.rules import RULES, rule
from gpudiff.oracle.simulation import rounded_to_bits
from gpudiff.oracle.trace import trace

Axis = int | tuple[int, ...] | None


def _sum(x: Bounded, axis: Axis, keepdims: bool, per_term: float) -> tuple[Bounded, int]:
    x = x.lift(x)
    axes = tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    terms = math.prod([x.shape[i] for i in axes])
    kept = [i for i in range(x.ndim) if i not in axes]
    values = x.value

    def rows() -> Array:
        return values.transpose(*kept, *axes).reshape(*(x.shape[i] for i in kept), terms)

    if run := trace().simulation:
        # Integers that are divided first are no longer exact.
        whole = math.inf if per_term and x.model.accumulate is F32 else x.whole * max(terms, 1)
        result = simulated_sums.sums(run, x, rows(), whole)
        if x.blur is not None:
            blur = nan_to_num(np.broadcast_to(x.blur, x.shape).sum(axes), posinf=0)
            result.data = result.value + blur * run.normal(blur)
    else:
        model, total = x.model, values.sum(axes)
        inherited = 0 if x.error is None else x.error.sum(axes)
        mass = (total if x.unsigned else np.abs(values).sum(axes)) + inherited
        own, slack = worst_case(model, terms) * mass, None
        if terms > SHORT and model.accumulate is not F32:
            sizes = [np.abs(values) + x.spread]
            own = np.fmin(own, accumulation.of_few_terms(model, partial(np.sum, axis=axes), sizes, mass))
        elif terms > SHORT and not model.truncates:
            own = np.fmin(own, accumulation.likely(model, rows(), mass))
            # One term after another, the error is about sqrt(n) u / 4 times the partial sums.
            slack = (
                float(np.fmax.reduce(own / mass, None, initial=0)) * 4 / F32.unit / (terms**0.5 if x.unsigned else 1)
            )
        note_sum(terms, slack)
        error = inherited + own + per_term * mass if per_term else inherited + own
        result = accumulated(model, total, error, mass, terms, _whole(x, terms, mass), x.tidy)
        if x.deferred > 1:
            result = limited(result, mass * x.deferred)
        result = accumulation.not_finite(result, inherited)
    if keepdims:
        shape = [1 if i in axes else size for i, size in enumerate(x.shape)]
        result.data, result.error = result.data.reshape(shape), None if run else result.spread.reshape(shape)
    result.unsigned = x.unsigned
    return result, terms


def _whole(x: Bounded, terms: int, mass: Array) -> float:
    whole = x.whole_operand * max(terms, 1)
    # Terms that are computed may be differences, which a kernel can sum apart.
    return min(whole, highest(mass)) if whole < math.inf and (x.error is None or x.unsigned) else whole


@rule("sum")
def sum_(x: Bounded, axis: Axis = None, *, keepdims: bool = False) -> Bounded:
    return _sum(x, axis, keepdims, 0)[0]


def _count_error(model: PrecisionModel, terms: int) -> float:
    """A kernel may round n, or 1 / n, to its narrow type."""
    if not model.narrowing or not terms or model.narrowing > model.steps.unit:
        return model.narrowing
    spellings = np.array([terms, 1 / terms])
    return float(np.abs(rounded_to_bits(spellings, model.steps.mantissa) / spellings - 1).max())


@rule("mean")
def mean(x: Bounded, axis: Axis = None, *, keepdims: bool = False) -> Any:
    # A kernel may divide each term, as Welford's does, so the division is paid on the terms.
    model = x.model
    division = model.accuracy("divide").ulps * model.ulp
    total, terms = _sum(x, axis, keepdims, division)
    relative = model.step + _count_error(model, terms)
    if trace().simulation:
        result = rounded((total,), total.value / terms, None, relative + division, unsigned=total.unsigned)
    else:
        result = rounded((total,), total.value / terms, total.spread / terms, relative, unsigned=total.unsigned)
    result.statistic = None if total.unsigned else "mean"
    return result


@rule("var")
def var(x: Bounded, axis: Axis = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    centred = x - mean(x, axis, keepdims=True)
    total, terms = _sum(centred * centred, axis, keepdims, 0)
    return total / (terms - ddof)


RULES["std"] = lambda *args, **kwargs: np.sqrt(var(*args, **kwargs))
RULES["add.reduce"] = lambda x, axis=0, **kwargs: sum_(x, axis, **kwargs)
RULES["trace"] = lambda x, *args, **kwargs: sum_(x.diagonal(*args, **kwargs), -1)


@rule("norm")
def norm(x: Bounded, ord: int = 2, axis: Axis = None, keepdims: bool = False) -> Any:
    if ord not in (1, 2) or (ord == 1 and not isinstance(axis, int) and x.ndim > 1):
        raise ValueError("write this norm as a formula")
    return sum_(abs(x), axis, keepdims=keepdims) if ord == 1 else np.sqrt(sum_(x * x, axis, keepdims=keepdims))


@rule("cumsum")
def cumsum(x: Bounded, axis: int | None = None) -> Any:
    x, axis = (x.lift(x).ravel(), 0) if axis is None else (x.lift(x), axis % x.ndim)
    model, length = x.model, x.shape[axis]
    if run := trace().simulation:
        rows = np.moveaxis(x.value, axis, -1)
        sums = simulated_sums.running_sums(run, x, rows)
        if model.rearranged and length:  # a total less the running sums from the other end
            back = simulated_sums.running_sums(run, x, rows[..., ::-1]).value
            others = np.concatenate([back[..., -2::-1], np.zeros_like(back[..., :1])], -1)
            largest = np.abs(sums.value).max(-1, keepdims=True)  # the total may be summed in any other order
            jitter = largest * (math.sqrt(length) * model.accumulate.unit + 2 * model.narrowing)
            sums = rounded((sums,), sums.value[..., -1:] - others, None, model.step, jitter=jitter)
        return RULES["moveaxis"](sums, -1, axis)
    terms: Any = np.arange(1, length + 1).reshape(-1, *[1] * (x.ndim - axis - 1))
    inherited, sizes = x.spread.cumsum(axis), np.abs(x.value) + x.spread
    mass = sizes.cumsum(axis)
    own = worst_case(model, terms) * mass
    if model.rearranged:
        terms, mass = 2 * length, sizes.sum(axis, keepdims=True)
        own = (worst_case(model, terms) + 2 * model.narrowing) * mass
    elif model.accumulate is not F32:
        own = np.fmin(own, accumulation.of_few_terms(model, partial(np.cumsum, axis=axis), [sizes], mass))
    note_sum(length)
    whole = math.inf if model.rearranged else _whole(x, length, mass)
    sums = accumulated(model, x.value.cumsum(axis), inherited + own, mass, terms, whole)
    return sums if model.rearranged else accumulation.not_finite(sums, inherited)


@rule("add.at")
def add_at(x: Bounded, index: Any, updates: Any) -> None:
    """Scatter with accumulation: each element is a sum of its old value and the updates that reach it."""
    model, updates = x.model, x.lift(updates)
    value, inherited, terms = x.value.copy(), x.spread.copy(), np.zeros(x.shape)
    mass = np.abs(value)
    for total, part in ((value, updates.value), (inherited, updates.spread), (mass, np.abs(updates.value)), (terms, 1)):
        np.add.at(total, index, part)
    own = worst_case(model, terms) * (mass + inherited)
    whole = x.whole_operand + updates.whole_operand * max(terms.max(initial=0), 1)
    if run := trace().simulation:
        x[...] = accumulation.finished(Bounded(model, value + own / 2 * run.noise(mass), None, whole), 0)
    else:
        x[...] = accumulated(model, value, inherited + own, mass, terms, whole)


@rule("prod")
def prod(x: Bounded, axis: Axis = None, *, keepdims: bool = False) -> Bounded:
    x = x.lift(x)
    model = x.model
    product: Any = partial(np.prod, axis=axis, keepdims=keepdims)
    value, size = product(x.value), np.abs(x.value)
    own = np.expm1(2 * (x.size // max(value.size, 1)) * model.accumulate.unit)
    if run := trace().simulation:
        return accumulation.finished(Bounded(model, value * (1 + own / 2 * run.noise(value))), 0)
    upper = product(size + x.spread) * (1 + own)
    # Some order takes all the large factors first, or all the small ones, whose product may be flushed.
    rising = product(np.maximum(size + x.spread, 1))
    error = upper - np.abs(value) + rising * model.underflow(model.accumulate)
    if (limit := ceiling(model, model.accumulate, rising)) is not None:
        error = np.where(rising <= limit, error, np.inf)
    return accumulation.finished(Bounded(model, value, error), 0)
