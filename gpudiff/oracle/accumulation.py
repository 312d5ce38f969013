"""Bounds on the error of adding up many terms in any order."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from gpudiff.formats import F32, Array
from gpudiff.oracle.bounded import Bounded
from gpudiff.oracle.precision import PrecisionModel
from gpudiff.oracle.quick import all_finite
from gpudiff.oracle.rounding import ceiling, rounded
from gpudiff.oracle.trace import trace

Linear = Callable[..., Array]  # in each of its operands

# Roundings that are independent and to nearest add up like a random walk. The worst order gives a deviation of
# sqrt(n / 3) * u * sum|terms|, so this factor is over 8 deviations, and by Hoeffding's argument a chance below 1e-15.
_WALK = 5
SHORT = 24  # up to here the walk is no shorter than the worst case


def worst_case(model: PrecisionModel, terms: Any) -> Any:
    """The relative error of a sum in any order, even one that truncates: 2n u, compounded.

    An addition loses no more than the term that it adds, and a tree of them is shallow, so it never passes 2.
    """
    if isinstance(terms, int):  # most calls, and far quicker
        return min(math.expm1(min(2 * terms * model.accumulate.unit, 2)), 2)
    return np.minimum(np.expm1(np.minimum(2 * terms * model.accumulate.unit, 2)), 2)


def large_terms(model: PrecisionModel, add_up: Linear, sizes: Sequence[Array], mass: Array) -> tuple[Array, Array]:
    """How many terms of each sum are large enough to round it, and the mass of the rest."""
    share = 0 if model.truncates_sums else model.accumulate.unit**2
    large = [1.0 * (size > share * size.max(initial=0)) for size in sizes]
    return add_up(*large), np.abs(mass - add_up(*map(np.multiply, sizes, large)))


def of_few_terms(model: PrecisionModel, add_up: Linear, sizes: Sequence[Array], mass: Array) -> Array:
    """A bound for a narrow accumulator where a few terms decide: each of the rest can cost no more than itself."""
    terms, rest = large_terms(model, add_up, sizes, mass)
    return np.asarray(worst_case(model, terms) * mass + 2 * rest)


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


def likely(model: PrecisionModel, rows: Array, mass: Array) -> Array:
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
    # Evenly spaced terms round in step with their partial sums, and so do the updates of their running mean.
    to_middle, to_end = rows[..., terms // 2] - rows[..., 0], rows[..., -1] - rows[..., 0]
    ramp = np.abs(to_middle * (terms - 1) - to_end * (terms // 2)) < np.abs(to_end) / 4
    if np.count_nonzero(ramp):
        ramp &= np.abs(np.diff(rows, 2)).max(-1) < np.abs(to_end) / terms
        trace().erratic |= bool(ramp.any())
        bound = np.where(ramp, np.inf, bound)
    return bound


def accumulated(
    model: PrecisionModel, value: Array, error: Array, mass: Array, terms: Any, whole: float, tidy: bool = False
) -> Bounded:
    """A sum, from the bound on its roundings."""
    dtype = model.accumulate
    underflow = terms * underflow_of(model)
    error = error + (underflow if dtype is model.arithmetic is F32 else np.minimum(underflow, mass + F32.tiny))
    if (limit := ceiling(model, dtype, mass)) is not None:  # some order overflows
        error = np.where(mass <= limit, error, np.inf)
    total = Bounded(model, value, error, whole)
    total.tidy = tidy
    return finished(total, worst_case(model, terms if isinstance(terms, int) else int(terms.max(initial=0))))


def not_finite(total: Bounded, inherited: Any) -> Bounded:
    """An infinity or NaN that is certain among the terms is certain in their sum."""
    if total.model.ieee and not all_finite(total.value):
        total.error = np.where((inherited < np.inf) & ~np.isfinite(total.value), 0, total.spread)
    return total


def finished(total: Bounded, carry: float) -> Bounded:
    """Returns a sum as it leaves the accumulator."""
    model = total.model
    if total.whole * model.accumulate.unit > 1:
        total.whole = math.inf
    if model.steps.unit > model.accumulate.unit:
        total = rounded((total,), total.value, total.error, model.conversion(model.steps), whole=total.whole)
    total.carry = carry
    return total


def underflow_of(model: PrecisionModel) -> float:
    """What one term may lose by being too small."""
    return max(model.underflow(model.accumulate), model.underflow(model.arithmetic))


def note_sum(terms: int, slack: float | None = None) -> None:
    """The worst case is 2n times the typical error, unless `slack` says otherwise."""
    notes = trace()
    notes.terms, notes.slack = max(notes.terms, terms), max(notes.slack, 2.0 * terms if slack is None else slack)
