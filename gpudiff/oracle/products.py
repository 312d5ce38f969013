"""Rules for matrix products, and all else that is a sum of products."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpudiff.formats import DTYPES, F16, F32, Array
from gpudiff.oracle import accumulation, simulated_sums
from gpudiff.oracle.accumulation import Linear, worst_case
from gpudiff.oracle.bounded import Bounded, all_discrete, lift_all
from gpudiff.oracle.precision import OPERAND_UNITS
from gpudiff.oracle.quick import all_finite, highest
from gpudiff.oracle.rounding import limited, narrowed
from gpudiff.oracle.rules import RULES, rule
from gpudiff.oracle.simulated_sums import Axes
from gpudiff.oracle.simulation import rounded_to_bits
from gpudiff.oracle.trace import trace

# A rearranged product rounds sums of its operands. This covers their growth in Winograd's F(4, 3).
_TRANSFORM = 4


def _largest(sizes: Array) -> Array:
    """Returns the largest size in each matrix, as a block or a tile may lie along either of its axes."""
    return np.asarray(sizes.max(tuple(range(sizes.ndim))[-2:], keepdims=True, initial=0))


def _operand(x: Bounded) -> Bounded:
    """Returns an operand as the multiplier receives it."""
    model, name = x.model, x.model.operands
    if name == "f32":
        return x
    if name in DTYPES:
        return narrowed(x, DTYPES[name])
    if name == "tf32" and (x.held or x.whole_operand * F16.unit <= 1):
        return x
    size = np.abs(x.value) + x.spread
    error = OPERAND_UNITS[name] * (_largest(size) if name == "q8" else size)
    if not (run := trace().simulation):
        return Bounded(model, x.value, x.spread + error)
    if run.leans:  # tensor cores truncate to tf32
        return Bounded(model, x.value * (1 - F16.unit * (name == "tf32")))
    if name == "tf32":
        return Bounded(model, rounded_to_bits(x.value * run.stretch, F16.mantissa) / run.stretch)
    step = np.maximum(2 * error / run.stretch, F32.tiny)
    return Bounded(model, np.rint(x.value / step) * step)


def contract(function: Linear, *operands: Any, terms: int | None = None, axes: list[Axes] | None = None) -> Bounded:
    """A function that is linear in each operand. Tensor cores truncate, so the bound is the worst case."""
    given = lift_all(*operands)
    factors, deferred = [_operand(x) for x in given], math.prod(x.deferred for x in given)
    model, values = factors[0].model, [x.value for x in factors]
    if terms is None:
        terms = int(np.max(function(*map(np.ones_like, values)), initial=0))
    whole = math.prod(max(x.whole_operand, 1) for x in factors) * max(terms, 1)
    # With f32 arithmetic, the product that enters the sum is not a step of its own. An earlier one is.
    own = max((len(factors) - 1) * model.step - model.narrowing, 0)
    if model.rearranged:
        return _rearranged(function, factors, terms)
    if run := trace().simulation:
        result = simulated_sums.products(run, model, function, values, terms, axes, whole)
        if own > F16.unit / 2 and result.whole * model.steps.unit > 1:
            spread = np.sqrt(function(*map(np.square, values)) + terms * F16.tiny**2)
            spread = own * (2 * spread * run.noise(spread + np.abs(result.value)) - result.value * run.leans)
            result.data = result.value + spread
        return result
    sizes = [np.abs(value) for value in values]
    mass = upper = function(*sizes)
    if any(x.error is not None for x in factors):
        sizes = [size if x.error is None else size + x.error for size, x in zip(sizes, factors, strict=True)]
        upper = function(*sizes)
    elif whole < math.inf:
        whole = min(whole, highest(mass))
    if math.prod(max(x.whole, 1) for x in factors) * (model.steps if len(factors) > 2 else model.arithmetic).unit > 1:
        whole = math.inf
    error = upper * (worst_case(model, terms) + own)
    if model.accumulate is not F32 and terms > accumulation.SHORT:
        error = np.fmin(error, accumulation.of_few_terms(model, function, sizes, upper) + upper * own)
    if upper is not mass:
        error += upper - mass
    accumulation.note_sum(terms)
    result = accumulation.accumulated(model, function(*values), error, upper, terms, whole)
    if model.ieee and upper is mass and not all_finite(result.value):
        result = _not_finite(function, values, result)
    return limited(result, mass * deferred) if deferred > 1 else result


def _not_finite(function: Linear, values: list[Array], result: Bounded) -> Bounded:
    """A sum with a term that is infinite or NaN is one or the other. But a kernel may skip a term whose factor is 0."""
    nonzero = function(*(1.0 * (value != 0) for value in values))
    due = nonzero > function(*(1.0 * ((value != 0) & np.isfinite(value)) for value in values))
    result.data, result.error = np.where(due, np.nan, result.value), np.where(due, 0, result.spread)
    return result


def _rearranged(function: Linear, factors: list[Bounded], terms: int) -> Bounded:
    """Any element of an operand may enter any sum, and cancel again. So errors follow the largest of each."""
    model, values = factors[0].model, [x.value for x in factors]
    exact = function(*values)
    term = math.prod(float((np.abs(x.value) + x.spread).max(initial=0)) for x in factors)
    unit = max(model.step, OPERAND_UNITS.get(model.operands) or DTYPES[model.operands].unit)
    if run := trace().simulation:
        spread = term * math.sqrt(terms) * (unit + model.accumulate.unit * math.sqrt(terms) / 4) * _TRANSFORM
        lasting = exact * terms * model.accumulate.unit * run.leans
        noise = 2 * run.normal(np.abs(exact) + term)  # some places in a tile get far more than others
        return accumulation.finished(Bounded(model, exact + spread * noise - lasting), 0)
    mass = np.full(np.shape(exact), terms * term)
    inherited = function(*(np.abs(x.value) + x.spread for x in factors)) - function(*map(np.abs, values))
    accumulation.note_sum(terms)
    error = inherited + mass * (worst_case(model, terms) + _TRANSFORM**2 * unit)
    return accumulation.accumulated(model, exact, error, mass, terms, math.inf)


def _integer_product(a: Array, b: Array) -> Array:
    """Multiplies integer matrices, in float64 where that is exact, as numpy is 30 times slower on integers."""
    left, right = a.astype(np.float64), b.astype(np.float64)
    if np.abs(left).max(initial=0) * np.abs(right).max(initial=0) * max(a.shape[-1:], default=1) >= 2**53:
        return np.asarray(a @ b)
    return np.asarray(left @ right).astype(np.int64).astype(np.result_type(a, b))


@rule("matmul")
def matmul(a: Any, b: Any) -> Bounded:
    if all_discrete([a, b]):
        left, right = map(np.asarray, (a, b))
        if left.dtype.kind in "iub" and right.dtype.kind in "iub":
            return Bounded((a if isinstance(a, Bounded) else b).model, _integer_product(left, right))
    return contract(np.matmul, a, b, terms=np.shape(a)[-1] if np.ndim(a) else 0, axes=[[-1], [-min(np.ndim(b), 2)]])


@rule("einsum")
def einsum(subscripts: str, *operands: Any, optimize: Any = True) -> Bounded:
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")

    def summed(letters: str) -> list[int]:
        before, _, after = letters.rpartition("...")
        places = [*enumerate(before), *enumerate(after, -len(after))]
        return [i for i, letter in places if (letter not in output if arrow else inputs.count(letter) > 1)]

    axes: list[Axes] = [summed(letters) for letters in inputs.split(",")]
    return contract(partial(np.einsum, subscripts, optimize=True), *operands, axes=axes)


def _bilinear(function: Callable[..., Array], a: Any, b: Any, *args: Any, **kwargs: Any) -> Bounded:
    axes: list[Axes] | None = None
    if function in (np.dot, np.inner, np.vecdot) and np.ndim(a) and np.ndim(b) and not (args or kwargs):
        axes = [[-1], [-min(np.ndim(b), 2) if function is np.dot else -1]]
    return contract(lambda x, y: function(x, y, *args, **kwargs), a, b, axes=axes)


_BILINEAR: tuple[Any, ...] = (
    *(np.dot, np.vdot, np.vecdot, np.inner, np.outer),
    *(np.tensordot, np.kron, np.convolve, np.correlate),
)
RULES.update({function.__name__: partial(_bilinear, function) for function in _BILINEAR})
