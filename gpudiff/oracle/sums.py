"""Rules for sums and products of many terms, which kernels add up in any order."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpudiff.dtypes import DTYPES, F32, Array
from gpudiff.oracle.bounded import Bounded, lift_all
from gpudiff.oracle.model import OPERAND_UNITS, Model
from gpudiff.oracle.rounding import converted, rounded
from gpudiff.oracle.rules import RULES, rule

Axis = int | tuple[int, ...] | None

# Roundings that are independent and to nearest add up like a random walk. The worst order gives a deviation of
# sqrt(n / 3) * u * sum|terms|, so this factor is over 8 deviations, and by Hoeffding's argument a chance below 1e-15.
_WALK = 5
_SHORT = 24  # up to here the walk is no shorter than the worst case


def _worst_case(model: Model, terms: Any) -> Any:
    """The relative error of a sum in any order, even one that truncates: 2n u, compounded."""
    return np.expm1(2 * terms * model.accumulate.unit)


@lru_cache(maxsize=16)
def _shuffle(bits: int) -> Array:
    return np.random.default_rng(bits).permutation(1 << bits)


@lru_cache(maxsize=256)
def _partners(terms: int) -> Array:
    """Each term's partner: the next in a fixed shuffle, so that no period of the data lines up with it."""
    order = _shuffle((terms - 1).bit_length())
    order = order.compress(order < terms)
    partners = np.empty_like(order)
    partners[order[1:]], partners[order[0]] = order[:-1], order[-1]
    return partners


def _likely(model: Model, rows: Array, mass: Array) -> Array:
    """A sharper bound for the sum of each row, measured from how its terms can round.

    Roundings stop being independent in two ways. Terms that are equal, as far as the accumulator can
    tell, round alike: groups of k + 1 lengthen the walk by sqrt(k + 1). And terms on a grid, or too
    small to register, all round one way: that drift is measured at the accumulator's coarsest spacing.
    """
    terms, unit = rows.shape[-1], model.accumulate.unit
    spacing = np.ldexp(unit, np.frexp(mass)[1])[..., None]
    steps = rows * (1 / spacing)
    work = steps.take(_partners(terms), axis=-1)
    work -= steps
    close = np.abs(work, out=work) < 1 / 64
    alike = np.add.reduce(close.view(np.uint8), -1, np.uint16 if terms < 1 << 16 else np.uint32)
    steps -= np.rint(steps, out=work)
    # Drift builds up in runs, which may cancel over the row. One within 32 terms is far below the walk.
    runs = np.add.reduceat(steps, np.arange(0, terms, 32), -1).cumsum(-1)
    drift = runs.max(-1, initial=0) - runs.min(-1, initial=0)
    bound: Array = _WALK * unit * np.sqrt(terms * (1.0 + alike)) * mass + drift * spacing[..., 0]
    return bound


def _accumulated(x: Bounded, value: Array, error: Array, mass: Array, terms: Any, whole: float) -> Bounded:
    dtype = x.model.accumulate
    error = error + terms * max(dtype.tiny, x.model.intermediates.tiny)
    if not mass.max(initial=0) <= dtype.limits[1]:  # some order overflows
        error = np.where(mass <= dtype.limits[1], error, np.inf)
    result = Bounded(x.model, value, error, whole)
    if x.model.intermediates.unit > dtype.unit:
        result = rounded((result,), value, error, x.model.step, whole=whole)
    result.carry = float(_worst_case(x.model, terms if isinstance(terms, int) else terms.max(initial=0)))
    return result


def _sum(x: Bounded, axis: Axis, keepdims: bool, per_term: float) -> tuple[Bounded, int]:
    x = x.lift(x)
    model, values = x.model, x.value
    axes = tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    terms = math.prod([values.shape[i] for i in axes])
    total = values.sum(axes)
    inherited = 0 if x.error is None else x.error.sum(axes)
    mass = (total if x.unsigned else np.abs(values).sum(axes)) + inherited
    own = _worst_case(model, terms) * mass
    if terms > _SHORT and not model.truncates and model.accumulate is F32:
        kept = [i for i in range(x.ndim) if i not in axes]
        own = np.fmin(own, _likely(model, values.transpose(*kept, *axes).reshape(*mass.shape, terms), mass))
    error = inherited + own + per_term * mass if per_term else inherited + own
    if keepdims:
        shape = [1 if i in axes else size for i, size in enumerate(x.shape)]
        total, error, mass = total.reshape(shape), error.reshape(shape), mass.reshape(shape)
    result = _accumulated(x, total, error, mass, terms, x.whole * max(terms, 1))
    result.unsigned = x.unsigned
    return result, terms


@rule("sum")
def sum_(x: Bounded, axis: Axis = None, *, keepdims: bool = False) -> Bounded:
    return _sum(x, axis, keepdims, 0)[0]


@rule("mean")
def mean(x: Bounded, axis: Axis = None, *, keepdims: bool = False) -> Any:
    # A kernel may divide each term, as Welford's does, so the division is paid on the terms.
    total, terms = _sum(x, axis, keepdims, x.model.accuracy("divide").ulps * x.model.ulp)
    return rounded((total,), total.value / terms, total.spread / terms, x.model.step)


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
def cumsum(x: Bounded, axis: int | None = None) -> Bounded:
    x, axis = (x.lift(x).ravel(), 0) if axis is None else (x.lift(x), axis % x.ndim)
    terms = np.arange(1, x.shape[axis] + 1).reshape(-1, *[1] * (x.ndim - axis - 1))
    inherited = x.spread.cumsum(axis)
    mass = np.abs(x.value).cumsum(axis) + inherited
    error = inherited + _worst_case(x.model, terms) * mass
    return _accumulated(x, x.value.cumsum(axis), error, mass, terms, x.whole * max(x.shape[axis], 1))


@rule("add.at")
def add_at(x: Bounded, index: Any, updates: Any) -> None:
    """Scatter with accumulation: each element is a sum of its old value and the updates that reach it."""
    updates = x.lift(updates)
    value, inherited, terms = x.value.copy(), x.spread.copy(), np.zeros(x.shape)
    mass = np.abs(value)
    for total, part in ((value, updates.value), (inherited, updates.spread), (mass, np.abs(updates.value)), (terms, 1)):
        np.add.at(total, index, part)
    error = inherited + _worst_case(x.model, terms) * (mass + inherited)
    x[...] = _accumulated(x, value, error, mass, terms, x.whole + updates.whole * max(terms.max(initial=0), 1))


@rule("prod")
def prod(x: Bounded, axis: Axis = None, *, keepdims: bool = False) -> Bounded:
    x = x.lift(x)
    dtype = x.model.accumulate
    product = partial(np.prod, axis=axis, keepdims=keepdims)
    value, size = product(x.value), np.abs(x.value)
    upper = product(size + x.spread) * (1 + _worst_case(x.model, x.size // max(value.size, 1)))
    # Some order takes all the large factors first, or all the small ones, whose product may be flushed.
    rising = product(np.maximum(size + x.spread, 1))
    error = np.where(rising <= dtype.limits[1], upper - np.abs(value) + rising * dtype.tiny, np.inf)
    return Bounded(x.model, value, error)


def _narrowed(x: Bounded) -> Bounded:
    """An operand as the multiplier receives it."""
    name = x.model.operands
    if name == "f32":
        return x
    if name in DTYPES:
        return converted(x, DTYPES[name], x.model.conversion(DTYPES[name]))
    size = np.abs(x.value) + x.spread
    if name == "q8":  # steps of the largest value in a block, which may lie along either of the last two axes
        size = size.max(tuple(range(x.ndim))[-2:], keepdims=True, initial=0)
    return Bounded(x.model, x.value, x.spread + OPERAND_UNITS[name] * size)


def _contract(function: Callable[..., Array], *operands: Any, terms: int | None = None) -> Bounded:
    """A function that is linear in each operand: a sum of products. Tensor cores truncate, so no walk here."""
    factors = [_narrowed(x) for x in lift_all(*operands)]
    model, values = factors[0].model, [x.value for x in factors]
    if terms is None:
        terms = int(np.max(function(*map(np.ones_like, values)), initial=0))
    sizes = [np.abs(value) for value in values]
    mass = upper = function(*sizes)
    if any(x.error is not None for x in factors):
        upper = function(*(size if x.error is None else size + x.error for size, x in zip(sizes, factors, strict=True)))
    error = upper * (_worst_case(model, terms) + (len(factors) - 1) * model.step)
    if upper is not mass:
        error += upper - mass
    whole = math.prod(max(x.whole, 1) for x in factors) * max(terms, 1)
    return _accumulated(factors[0], function(*values), error, upper, terms, whole)


RULES["matmul"] = lambda a, b: _contract(np.matmul, a, b, terms=a.shape[-1] if a.ndim else 0)


@rule("einsum")
def einsum(subscripts: str, *operands: Any, optimize: Any = True) -> Bounded:
    return _contract(partial(np.einsum, subscripts, optimize=True), *operands)


def _bilinear(function: Callable[..., Array], a: Any, b: Any, *args: Any, **kwargs: Any) -> Bounded:
    return _contract(lambda x, y: function(x, y, *args, **kwargs), a, b)


_BILINEAR: tuple[Any, ...] = (
    np.dot,
    np.vdot,
    np.vecdot,
    np.inner,
    np.outer,
    np.tensordot,
    np.kron,
    np.convolve,
    np.correlate,
)
RULES.update({function.__name__: partial(_bilinear, function) for function in _BILINEAR})
