"""Rules for + - * /, and for the steps that choose or compare without rounding."""

import dataclasses
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpudiff.formats import F32, F64, Array, Minifloat, find
from gpudiff.oracle import rewrites
from gpudiff.oracle.bounded import Bounded, lift_all
from gpudiff.oracle.minifloats import round_to
from gpudiff.oracle.quick import all_finite, highest
from gpudiff.oracle.rounding import holds, is_tidy, narrowed, rounded, sharpened, total
from gpudiff.oracle.rules import RULES, Unbounded, rule
from gpudiff.oracle.trace import trace

_STEPWISE = (np.floor, np.ceil, np.trunc, np.rint, np.sign)


def _mass(x: Bounded) -> Array:
    return np.abs(x.value) if x.mass is None else x.mass()


def _unsigned(x: Bounded) -> bool:
    return x.unsigned or (x.ndim == 0 and bool(x.value >= x.spread))


def _least(x: Bounded) -> float:
    return max(float(x.value - x.spread), x.least) if x.ndim == 0 else x.least


def _exactly(whole: float, a: Bounded, b: Bounded) -> float:
    """Integers that a narrow type cannot hold stay exact through one step only, as its rounding is the store's."""
    return whole if whole * a.model.steps.unit <= 1 or (a.error is None and b.error is None) else math.inf


def _note_exact(result: Bounded, a: Bounded, b: Bounded, divides: bool = False) -> None:
    """Exact operands give any result that their type holds. A reciprocal and a product do for a power of two."""
    if a.error is not None or b.error is not None or result.simulated:
        return
    dtype, x, y, value = a.model.steps, a.data, b.data, result.data

    def unrounded() -> Array:
        held = holds(dtype, x) & holds(dtype, y) & holds(dtype, value) & np.isfinite(value)
        return np.asarray(held & holds(dtype, 1 / y.astype(np.float64)) if divides else held)

    result.unrounded = unrounded


def _sum(ufunc: np.ufunc, a: Bounded, b: Bounded) -> Bounded:
    model, x, y, mass = a.model, a.value, b.value, None
    value = ufunc(x, y)
    jitter, relative = rewrites.rewritten(a, b, value), model.step + F32.unit * (a.error is None and b.error is None)
    if (a.carry or b.carry) and b.statistic != "extreme":  # which is known too late to start a sum at
        left, right = _mass(a), _mass(b)
        jitter, mass = total(jitter, rewrites.regrouped(a, b, left, right)), left + right
        value = rewrites.shared(a, b, value)
    unsigned, whole = ufunc is np.add and _unsigned(a) and _unsigned(b), _exactly(a.whole + b.whole, a, b)
    result = rounded((a, b), value, total(a.error, b.error), relative, 0, whole, unsigned, jitter)
    result.carry = a.carry + b.carry + model.step
    result.mass = lambda: np.abs(x) + np.abs(y) if mass is None else mass
    _note_exact(result, a, b)
    if unsigned:
        result.least = max(_least(a), _least(b)) / 2
    if result.simulated and model.narrowing and b.size < a.size:
        result.offset = y
    if b.statistic and result.simulated:  # as in exp(x - logsumexp), and in Welford's variance
        result.blur = np.abs(y) * F32.unit
    if b.statistic == "mean":
        result = rewrites.folded(result, x, y) if model.narrowing else result
        result.centred = True
    return result


RULES["add"] = partial(_sum, np.add)
RULES["subtract"] = partial(_sum, np.subtract)


@rule("multiply")
def multiply(a: Bounded, b: Bounded) -> Bounded:
    if a is b and a.unfolded is not None:
        a = b = a.unfolded
    x, y = a.value, b.value
    if a is b and a.error is not None:
        inherited: Array | None = (2 * np.abs(x) + a.error) * a.error
    else:
        from_b = None if b.error is None else (a.magnitude if a.error is None else a.magnitude + a.error) * b.error
        inherited = total(None if a.error is None else b.magnitude * a.error, from_b)
    whole, unsigned = _exactly(max(a.whole, 1) * max(b.whole, 1), a, b), a is b or (a.unsigned and b.unsigned)
    jitter, factor = rewrites.reordered(a, b, value := x * y)
    result = rounded((a, b), value, inherited, a.model.step, whole=whole, unsigned=unsigned, jitter=jitter)
    result.factor, result.centred = factor, a.centred != b.centred
    if a is b and a.blur is not None:
        result.blur = a.blur * np.abs(x)
    _note_exact(result, a, b)
    return result


@rule("square")
def square(x: Bounded) -> Bounded:
    return multiply(x, x)


@rule("divide")
def divide(a: Bounded, b: Bounded) -> Bounded:
    model, size, unsigned = a.model, b.magnitude, a.unsigned and _unsigned(b)
    relative: float | Array = model.accuracy("divide").ulps * model.ulp + model.narrowing
    divisor, run = b.value, trace().simulation
    # A kernel may round the reciprocal to its narrow type, and multiply.
    if model.narrowing and run and b.size > 1:
        divisor = 1 / run.rounded(1 / divisor, model.steps)
    elif model.narrowing and not (b.tidy and is_tidy(model, 1 / divisor)):
        relative += model.narrowing
    quotient = a.value / divisor
    if b.error is None:
        inherited = None if a.error is None else a.error / size
    else:  # over the divisor's whole interval. One that holds 0 leaves the quotient unbounded
        inherited = (quotient if unsigned else np.abs(quotient)) * b.error
        if a.error is not None:
            inherited += a.error
        inherited /= np.maximum(size - b.error, b.least)
    underflow = model.underflow(model.steps)
    if highest(size) * model.steps.tiny > 1:  # the reciprocal is subnormal, and may be flushed
        relative = relative + np.where(size * model.steps.tiny > 1, np.minimum(size * underflow, 1), 0)
    jitter, factor = rewrites.reordered(a, b, quotient, divides=True)
    result = rounded((a, b), quotient, inherited, relative, unsigned=unsigned, jitter=jitter)
    result.factor, result.centred = factor, a.centred
    if model.rounds_division:
        _note_exact(result, a, b, divides=True)
    return result


@rule("reciprocal")
def reciprocal(x: Bounded) -> Bounded:
    return divide(x.lift(1), x)


def _exact(ufunc: np.ufunc, x: Bounded) -> Bounded:
    result = Bounded(x.model, ufunc(x.value), None if x.error is None else x.error.copy(), x.whole)
    result.held, result.tidy = x.held, x.tidy
    if ufunc in (np.negative, np.positive):
        result.carry, result.mass = x.carry, x.mass
    return result


RULES.update({ufunc.__name__: partial(_exact, ufunc) for ufunc in (np.negative, np.positive, np.absolute, np.fabs)})


def _interval(x: Bounded) -> tuple[Array, Array]:
    """The least and the most that a kernel may hold."""
    value, error = x.value, x.error
    if error is None:
        return value, value
    if highest(error) < np.inf:
        return value - error, value + error
    return np.where(error < np.inf, value - error, -np.inf), np.where(error < np.inf, value + error, np.inf)


def monotone(function: Callable[..., Array], *operands: Bounded, whole: float = math.inf) -> Bounded:
    """A function that never falls as its operands rise, and adds no error of its own."""
    value = function(*(x.value for x in operands))
    undefined = math.isnan(highest(value))  # APIs differ on whether a maximum passes NaN on
    if all(x.error is None for x in operands):
        error = np.where(np.isnan(value), np.inf, 0) if undefined and not trace().simulation else None
        return Bounded(operands[0].model, value, error, whole)
    low, high = (function(*ends) for ends in zip(*map(_interval, operands), strict=True))
    error = np.maximum(high - value, value - low)
    if not all_finite(error):
        error = np.where(low == high, 0, error)
    if function in _STEPWISE and error.any():
        trace().erratic = True
    if isinstance(function, np.ufunc):  # an operand that overflowed may be NaN, which nothing bounds
        for x in operands:
            if x.error is not None and not highest(x.error) < np.inf:
                error = np.where(x.error < np.inf, error, np.inf)
    return Bounded(operands[0].model, value, error, whole)


def _stepwise(ufunc: np.ufunc, x: Bounded) -> Bounded:
    return monotone(ufunc, sharpened(x))


def _extreme(ufunc: np.ufunc, a: Bounded, b: Bounded) -> Bounded:
    return monotone(ufunc, a, b, whole=max(a.whole, b.whole))


RULES.update({ufunc.__name__: partial(_extreme, ufunc) for ufunc in (np.maximum, np.minimum, np.fmax, np.fmin)})
RULES.update({ufunc.__name__: partial(_stepwise, ufunc) for ufunc in _STEPWISE})


@rule("round", "around")
def round_(x: Bounded, decimals: int = 0) -> Any:
    return np.rint(x) if decimals == 0 else np.rint(x * 10.0**decimals) / 10.0**decimals


@rule("clip")
def clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for limit, ufunc in ((a_min, np.maximum), (min, np.maximum), (a_max, np.minimum), (max, np.minimum)):
        x = x if limit is None else ufunc(x, limit)
    return x


@rule("copysign")
def copysign(a: Bounded, b: Bounded) -> Any:
    return where(np.less(b, 0), -abs(a), abs(a))


def _truth(x: Bounded, truth: Array, doubtful: Array) -> Bounded:
    """Booleans if every kernel must agree on them; else 0 and 1, with an error of 1 where it may not."""
    if not doubtful.any():
        return Bounded(x.model, truth)
    trace().erratic = True
    result = Bounded(x.model, truth.astype(np.float64), doubtful * 1.0)
    result.is_mask = True
    return result


def _compare(ufunc: np.ufunc, a: Bounded, b: Bounded) -> Bounded:
    margin = sharpened(a).spread + sharpened(b).spread
    return _truth(a, ufunc(a.value, b.value), (margin != 0) & ~(np.abs(a.value - b.value) > margin))


def _classify(ufunc: np.ufunc, x: Bounded) -> Bounded:
    return _truth(x, ufunc(x.value), ~(x.spread < np.inf))


_COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
RULES.update({ufunc.__name__: partial(_compare, ufunc) for ufunc in _COMPARISONS})
RULES.update({ufunc.__name__: partial(_classify, ufunc) for ufunc in (np.isnan, np.isinf, np.isfinite)})
RULES["isneginf"] = lambda x: np.logical_and(np.isinf(x), x < 0)
RULES["isposinf"] = lambda x: np.logical_and(np.isinf(x), x > 0)


def _logical(ufunc: np.ufunc, a: Bounded, b: Bounded) -> Bounded:
    (p, p_doubt), (q, q_doubt) = ((x.value != 0, x.spread != 0) for x in (a != 0, b != 0))
    truth = ufunc(p, q)
    others = (ufunc(p ^ p_doubt, q), ufunc(p, q ^ q_doubt), ufunc(p ^ p_doubt, q ^ q_doubt))
    return _truth(a, truth, np.any([other != truth for other in others], 0))


rule("logical_and", "bitwise_and")(partial(_logical, np.logical_and))
rule("logical_or", "bitwise_or")(partial(_logical, np.logical_or))
rule("logical_xor", "bitwise_xor")(partial(_logical, np.logical_xor))
rule("logical_not", "invert")(lambda x: x == 0)


@rule("where")
def where(condition: Any, a: Any, b: Any) -> Bounded:
    test, a, b = lift_all(condition, a, b)
    chosen = test.value != 0
    value = np.where(chosen, a.value, b.value)
    error = None if a.error is None and b.error is None else np.where(chosen, a.spread, b.spread)
    if test.error is not None:  # where the test is in doubt, either branch is right
        either = np.abs(a.value - b.value) + np.maximum(a.spread, b.spread)
        doubtful = (test.error != 0) & ~(np.abs(test.value) > test.error)
        error = np.where(doubtful, either, 0 if error is None else error)
        trace().erratic |= bool(doubtful.any())
    return Bounded(a.model, value, error, max(a.whole, b.whole) if test.error is None else math.inf)


@rule("by_sign")
def by_sign(x: Bounded, negative: Any, positive: Any) -> Bounded:
    notes, erratic = trace(), trace().erratic
    result = where(np.less(x, 0), negative, positive)
    notes.erratic = erratic
    return result


@rule("astype")
def astype(x: Bounded, dtype: Any, copy: bool = True) -> Any:
    target = np.dtype(dtype)
    if x.discrete and target.kind in "iu":
        result = Bounded(x.model, x.data.astype(target))
        result.ties = x.ties
        return result
    x = x.lift(x)
    if target.kind == "b":
        return x != 0
    if target.kind in "iu":
        cut = _stepwise(np.trunc, x)
        info = np.iinfo(target)
        # Conversion out of range is undefined in every API.
        error = np.where((cut.value >= info.min) & (cut.value <= info.max), cut.spread, np.inf)
        trace().erratic |= bool(error.any())
        return Bounded(x.model, cut.value, error) if error.any() else Bounded(x.model, cut.value.astype(target))
    known = find(target.name)
    if isinstance(known, Minifloat):
        return round_to(x, known)
    if known is F64 or (known in (F32, x.model.intermediates) and x.held is not F64):
        return +x  # the kernel's numbers are no wider already
    if known is None:
        raise Unbounded(f"gpudiff has no budget for conversion to {target}")
    return narrowed(+x, known, limit_of=known)  # of a copy, which the op may write into


@rule("floor_divide")
def floor_divide(a: Bounded, b: Bounded) -> Any:
    return np.floor(a / b)


@rule("remainder")
def remainder(a: Bounded, b: Bounded) -> Any:
    return a - b * np.floor(a / b)


@rule("fmod")
def fmod(a: Bounded, b: Bounded) -> Any:
    return a - b * np.trunc(a / b)


RULES["nominal"] = lambda x: x.value


@rule("pivot")
def pivot(x: Bounded) -> Bounded:
    result = Bounded(x.model, x.data.copy())
    result.statistic = "extreme"
    return result


@rule("deferred")
def deferred(x: Bounded, divisor: Any) -> Bounded:
    x.deferred = float(np.nanmax(np.abs(x.lift(divisor).value), initial=1))
    return x


@rule("in_f32")
def in_f32(x: Bounded) -> Bounded:
    model = dataclasses.replace(x.model, storage=F32)
    return Bounded(model, x.data, x.error, x.whole)


@rule("either")
def either(*formulas: Any) -> Bounded:
    first, *others = lifted = lift_all(*formulas)
    if run := trace().simulation:
        chosen = lifted[run.number % len(lifted)].value
        return Bounded(first.model, np.where(np.isfinite(chosen), chosen, first.value))
    error = np.where(first.spread < np.inf, first.spread, np.nan)
    for other in others:
        if other.error is not None and first.model.overflows:  # a kernel may take the formula that overflows
            np.maximum(error, other.error, out=error)
        elif other.error is not None:
            np.fmax(error, other.error, out=error, where=other.error < np.inf)
    return Bounded(first.model, first.value.copy(), error, max(x.whole for x in (first, *others)))
