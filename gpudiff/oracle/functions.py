"""Rules for roots, exponentials and the other functions.

Each is bounded over its argument's whole interval: first-order terms are unsound for large attention scores.
"""

import functools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpudiff.formats import F32, Array
from gpudiff.ops.activation import sigmoid
from gpudiff.ops.special import either, erf
from gpudiff.oracle import quick
from gpudiff.oracle.arithmetic import monotone, multiply, where
from gpudiff.oracle.bounded import Bounded
from gpudiff.oracle.quick import highest, lowest, nan_to_num
from gpudiff.oracle.rounding import rounded
from gpudiff.oracle.rules import RULES, rule
from gpudiff.oracle.trace import trace

_LN2 = 0.65  # of one rounding: how far ln 2 is from its nearest f16 or bf16
_IN_BASE_2 = ("literal", 1)  # the simulation that builds exp and log from narrow steps, where a kernel may


def _in_narrow_steps(x: Bounded) -> bool:
    """Whether a function of x may be built from narrow steps: where x is such a step, or that is declared."""
    return bool(x.model.narrowing) and (x.model.intermediates is not F32 or x.error is not None or x.simulated)


def _simulates_base_2(x: Bounded) -> bool:
    run = trace().simulation
    return run is not None and (run.kind, run.number) == _IN_BASE_2 and _in_narrow_steps(x)


def _evaluated(name: str, x: Bounded, value: Array, inherited: Array | None, unsigned: bool = False) -> Bounded:
    """Add the function's own error, as the API states it."""
    model = x.model
    accuracy, ulp = model.accuracy(name), model.ulp
    relative: float | Array = accuracy.ulps * ulp + model.narrowing
    absolute: float | Array = accuracy.absolute
    if accuracy.ulps_per_x:
        relative = np.abs(x.value)
        if not highest(relative) < (end := 2 - math.log(model.arithmetic.tiny)):  # exp is 0 or infinite there
            relative = np.fmin(relative, end)
        # exp2(x * log2(e)) may round its product and its constant, where x is a narrow step or that is declared.
        narrow = name == "exp" and (model.intermediates is not F32 or x.error is not None)
        relative *= accuracy.ulps_per_x * ulp + 1.5 * model.narrowing * narrow
        relative += accuracy.ulps * ulp + model.narrowing
    if accuracy.absolute_per_x:
        absolute = absolute + accuracy.absolute_per_x * np.abs(x.value)
    return rounded((x,), value, inherited, relative, absolute, unsigned=unsigned)


def _rising(name: str, function: Callable[[Array], Array], x: Bounded) -> Bounded:
    if x.error is None:
        return _evaluated(name, x, function(x.value), None)
    moved = monotone(function, x)
    return _evaluated(name, x, moved.value, moved.error)


_log = partial(_rising, "log", np.log)  # as one call, in whichever base a formula needs


@rule("log")
def log(x: Bounded) -> Bounded:
    """In narrow steps it may be log2(x) * ln 2, which rounds the constant and the product too."""
    if _simulates_base_2(x):
        return multiply(_rising("log", np.log2, x), x.lift(math.log(2)))
    y = _log(x)
    if trace().simulation or not _in_narrow_steps(x):
        return y
    return rounded((y,), y.value, y.error, (1 + _LN2) * x.model.narrowing)


RULES["tanh"] = partial(_rising, "tanh", np.tanh)
RULES["arctan"] = partial(_rising, "atan", np.arctan)
RULES["arcsin"] = partial(_rising, "asin", np.arcsin)
RULES["arccos"] = lambda x: _rising("asin", lambda negated: np.arccos(-negated), -x)


@rule("saturating")
def saturating(x: Bounded, function: Callable[[Any], Any]) -> Any:
    if x.error is None:
        return function(x)
    trace().slack = math.inf  # its budget may be the whole range, which says nothing of typical errors
    own, moved = function(Bounded(x.model, x.value)), monotone(lambda values: function(values), x)
    return rounded((own,), own.value, own.spread + moved.spread, x.model.step)


@rule("sqrt")
def sqrt(x: Bounded) -> Bounded:
    # An interval that reaches below 0 comes from our bound, not from the kernel: a sum of squares never does.
    root = _rising("sqrt", np.sqrt if x.error is None else lambda v: np.sqrt(np.maximum(v, 0)), x)
    if x.error is not None and lowest(x.value) < 0:
        root.error = np.where(x.value < 0, np.inf, root.spread)
    if root.error is not None and not x.value.all():
        root.error = np.where((x.value == 0) & (x.spread == 0), 0, root.error)
    root.unsigned, root.least = True, 0.9 * math.sqrt(x.least)
    return root


@rule("erf")
def erf_(x: Bounded) -> Bounded:
    """Bounds erf by its steepest slope in the interval, since it is too slow to take at both its ends."""
    if x.error is None:
        return _evaluated("erf", x, quick.erf(x.value), None)
    nearest = np.maximum(np.abs(x.value) - x.spread, 0)
    return _evaluated("erf", x, quick.erf(x.value), x.spread * np.exp(-nearest * nearest) * (2 / math.sqrt(math.pi)))


@rule("exp")
def exp(x: Bounded) -> Bounded:
    value = np.exp2(multiply(x, x.lift(math.log2(math.e))).value) if _simulates_base_2(x) else np.exp(x.value)
    if x.error is None:
        inherited = None
    elif highest(x.error) < 0.01:
        inherited = value * x.error
        inherited *= 1.01  # expm1(e) < 1.01 e
    else:
        inherited = np.exp(x.value + x.error) - value
    result = _evaluated("exp", x, value, inherited, unsigned=True)
    if x.blur is not None:
        result.blur = x.blur * value
    return result


def _wave(function: np.ufunc, x: Bounded) -> Bounded:
    return _evaluated("sin", x, function(x.value), x.error)  # no slope is steeper than 1


RULES["sin"] = partial(_wave, np.sin)
RULES["cos"] = partial(_wave, np.cos)


def _by_formula(ufunc: np.ufunc, formula: Callable[..., Any], *operands: Bounded) -> Bounded:
    """Kernels may build the function from others, as WGSL's must. So its budget is that formula's."""
    built: Bounded = formula(*operands)
    model, run = built.model, trace().simulation
    own = model.accuracy(_ENTRIES.get(ufunc, "")).ulps * model.ulp
    if run:
        built.data = built.value * (1 - own * run.leans)
        return built
    value = ufunc(*(x.value for x in operands))
    same = (value == built.value) | (np.isnan(value) & np.isnan(built.value))
    error = built.spread + np.where(same, 0, np.abs(value - built.value))
    result = Bounded(model, value, error + own * nan_to_num(np.abs(value), posinf=0) if own else error)
    result.held = built.held
    return result


_ENTRIES = {np.power: "pow", np.sinh: "sinh", np.cosh: "sinh", np.tan: "tan"}  # in the accuracy tables
_FORMULAS: dict[np.ufunc, Callable[..., Any]] = {
    np.exp2: lambda x: np.exp(x * math.log(2)),
    np.expm1: lambda x: np.exp(x) - 1,
    np.log2: lambda x: _log(x) * (1 / math.log(2)),
    np.log10: lambda x: _log(x) * (1 / math.log(10)),
    np.log1p: lambda x: np.log(1 + x),
    np.logaddexp: lambda a, b: np.maximum(a, b) + np.log(1 + np.exp(-abs(a - b))),
    np.sinh: lambda x: (np.exp(x) - np.exp(-x)) * 0.5,
    np.cosh: lambda x: (np.exp(x) + np.exp(-x)) * 0.5,
    np.arcsinh: lambda x: np.log(x + np.sqrt(x * x + 1)),
    np.arccosh: lambda x: np.log(x + np.sqrt(x * x - 1)),
    np.arctanh: lambda x: np.log((1 + x) / (1 - x)) * 0.5,
    np.tan: lambda x: np.sin(x) / np.cos(x),
    np.hypot: lambda a, b: np.sqrt(a * a + b * b),
}
RULES.update({ufunc.__name__: partial(_by_formula, ufunc, formula) for ufunc, formula in _FORMULAS.items()})


def _by_logarithm(a: Bounded, b: Bounded) -> Bounded:
    # OpenCL allows pow 16 ULP, which is more than this formula needs near 1.
    size: Any = np.exp(b * _log(abs(a)))
    size = rounded((size,), size.value, size.error, 16 * a.model.ulp + a.model.narrowing)
    signed = Bounded(a.model, np.copysign(size.value, np.power(a.value, b.value)), size.error)
    return where(np.logical_and(np.equal(a, 0), np.greater(b, 0)), 0, signed)


@rule("float_power")
def float_power(base: Bounded, exponent: Bounded) -> Bounded:
    """The square of an inexact base is bounded as a product: its logarithm has no useful bound near 0."""
    is_square = exponent.size == 1 and exponent.ndim <= base.ndim and exponent.error is None and exponent.value == 2
    if not is_square or (base.error is None and not base.simulated):
        return _by_formula(np.power, _by_logarithm, base, exponent)
    square, base = multiply(base, base), base if base.unfolded is None else base.unfolded
    powered = _by_formula(np.power, _by_logarithm, Bounded(base.model, base.value), exponent)
    if trace().simulation:
        square.data = powered.value
    else:
        square.error = square.spread + powered.spread
    return square


@rule("power")
def power(base: Bounded, exponent: Bounded) -> Any:
    if exponent.ndim == 0 and exponent.error is None and exponent.value in (1, 2, 3, 4):
        product: Any = functools.reduce(multiply, [base] * int(exponent.value))
        # Compilers turn pow(x, 2) into a product. Above that a kernel may have either.
        return +product if exponent.value <= 2 else either(product, np.float_power(base, exponent))
    return np.float_power(base, exponent)


# scipy.special's ufuncs reach us by name too.
RULES["expit"] = sigmoid
RULES["erfc"] = lambda x: 1 - erf(x)
RULES["ndtr"] = lambda x: 0.5 + 0.5 * erf(x * math.sqrt(0.5))
RULES["cbrt"] = lambda x: np.copysign(np.float_power(abs(x), 1 / 3), x)
