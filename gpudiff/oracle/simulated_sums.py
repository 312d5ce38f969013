"""Long sums in a simulation, in the least accurate order that a kernel would take.

A kernel's order does not depend on the data. So the partial sums of terms with random signs stay small in every
order, but those of periodic terms may not: a kernel can meet all the positive ones first.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpudiff.formats import F32, Array
from gpudiff.oracle.accumulation import Linear, finished, large_terms, underflow_of
from gpudiff.oracle.bounded import Bounded
from gpudiff.oracle.precision import PrecisionModel
from gpudiff.oracle.quick import highest, nan_to_num
from gpudiff.oracle.simulation import Simulation

Axes = Sequence[int]

_ROUNDING = 0.45  # the deviation of one rounding's error, over u times the value
# A tensor core truncates each term to the largest, and the sum after every 8 or 16. These are losses for each term.
_TRUNCATION, _TRUNCATION_ONE_SIGNED = 0.1, 0.5
# In deviations of a sum with random signs: how large it seems by chance, and what no part of it reaches (1 in 10^13).
_CHANCE, _NEVER = 2.5, 4
_LINES = 16  # that are searched for a period


def _periodicity(lines: Array, lowest: int, chance: float) -> float:
    """The strongest frequency's share of a line's mass: 1 for a constant, and near 0 for random signs."""
    lines = nan_to_num(lines[:: -(-len(lines) // _LINES) or 1], posinf=0, neginf=0)
    if not lines.size:
        return 0
    peak = np.abs(np.fft.rfft(lines)[:, lowest:]).max(-1, initial=0) - chance * np.sqrt(np.vecdot(lines, lines))
    return highest(nan_to_num(peak / np.abs(lines).sum(-1)))


def _lines(x: Array, axes: Axes) -> Array:
    length = math.prod(x.shape[axis] for axis in axes)
    moved = np.moveaxis(x, axes, range(-len(axes), 0))
    # Strides, so that a large operand is not copied whole.
    some = moved[tuple(slice(None, None, -(-size // _LINES) or 1) for size in moved.shape[: x.ndim - len(axes)])]
    return some.reshape(some.size // max(length, 1), length)


def _whole(whole: float, largest: Array, squares: Array, mass: Array) -> float:
    """For a sum of integers: what no partial sum exceeds."""
    reach = np.minimum(largest + _NEVER * np.sqrt(squares), mass)
    return min(whole, highest(reach)) if whole < math.inf else whole


def _noise(run: Simulation, model: PrecisionModel, terms: Any, partial: Array, key: Array) -> Array:
    """The roundings of partial sums with this RMS."""
    return np.asarray(_ROUNDING * model.accumulate.unit * np.sqrt(terms + 1) * partial * run.normal(key))


def _vanishes(model: PrecisionModel, mass: Array, terms: Any) -> Array:
    """The sums whose terms may all underflow."""
    return np.asarray(mass < 4 * terms * underflow_of(model))


def _finished(model: PrecisionModel, total: Array, whole: float, terms: int, one_signed: Array) -> Bounded:
    carry = model.accumulate.unit * (math.sqrt(terms) + terms * highest(nan_to_num(one_signed)) / 2)
    return finished(Bounded(model, total, None, whole), carry)


def _one_by_one(run: Simulation, model: PrecisionModel, rows: Array, mass: Array) -> Array:
    """The running sums, really rounded."""
    # Scaled down by a power of two where f16 would overflow.
    scale = np.ldexp(run.stretch, -(np.frexp(mass)[1] - 14).clip(0))[..., None]
    return np.asarray((rows * scale).astype(model.accumulate.numpy).cumsum(-1, model.accumulate.numpy) / scale)


def sums(run: Simulation, x: Bounded, rows: Array, whole: float) -> Bounded:
    """The sum of each row."""
    model, terms = x.model, rows.shape[-1]
    exact, mass, squares = rows.sum(-1), np.abs(rows).sum(-1), np.vecdot(rows, rows)
    periodic = mass / 2 * (0 if x.unsigned else _periodicity(_lines(rows, [-1]), lowest=1, chance=_CHANCE))
    whole = _whole(whole, np.abs(exact) + periodic, squares, mass)
    if whole * model.accumulate.unit <= 1 or not terms:
        total = exact
    elif run.leans:
        lost = model.accumulate.unit * np.abs(rows.cumsum(-1)).sum(-1) if model.truncates_sums else 0
        total = np.where(_vanishes(model, mass, terms), 0, exact - np.copysign(lost, exact))
    else:
        total = _one_by_one(run, model, rows[..., :: -1 if run.number % 2 else 1], mass)[..., -1]
        # A kernel may add a term without rounding it first, so even opposite terms need not cancel.
        partial = periodic / math.sqrt(3) + np.sqrt(squares / (terms + 1)) * (x.held is not model.accumulate)
        total = total + nan_to_num(_noise(run, model, terms, partial, mass))
    return _finished(model, total, whole, terms, np.abs(exact) / mass)


def running_sums(run: Simulation, x: Bounded, rows: Array) -> Bounded:
    model, terms = x.model, rows.shape[-1]
    exact, mass = rows.cumsum(-1), np.abs(rows).sum(-1)
    largest = np.abs(exact).max(-1, initial=0)
    whole = _whole(x.whole * max(terms, 1), largest, np.vecdot(rows, rows), mass)
    if whole * model.accumulate.unit <= 1:
        total = exact
    elif run.leans:
        lost = model.accumulate.unit * exact.cumsum(-1) if model.truncates_sums else 0
        total = np.where(_vanishes(model, mass[..., None], terms), 0, exact - lost)
    else:
        total = _one_by_one(run, model, rows, mass)
    return _finished(model, total, whole, terms, largest / mass)


def products(
    run: Simulation,
    model: PrecisionModel,
    add_up: Linear,
    values: list[Array],
    terms: int,
    axes: list[Axes] | None,
    whole: float,
) -> Bounded:
    """A sum of products. Adding them one by one would be slow, so the error is drawn from its partial sums' sizes.

    `axes` has each operand's summed axes, where they are known.
    """
    sizes, unit = [np.abs(value) for value in values], model.accumulate.unit
    exact, mass, squares = add_up(*values), add_up(*sizes), add_up(*map(np.square, values))
    count: Any = terms
    if model.accumulate is not F32:
        count, rest = large_terms(model, add_up, sizes, mass)
        count = np.fmin(count + rest / (mass * unit), terms)
    # The products are periodic only as far as each operand is.
    periods = (_periodicity(_lines(*pair), lowest=0, chance=0) for pair in zip(values, axes or (), strict=False))
    largest = np.maximum(np.abs(exact), mass / 2 * math.prod(periods))
    whole = _whole(whole, largest, squares, mass)
    one_signed = nan_to_num(np.maximum(largest - _CHANCE * np.sqrt(squares), 0) / mass)
    # The RMS of the partial sums. Below the smallest normal number, roundings get no finer.
    partial = np.sqrt(squares / 4 + largest**2 / 3) + model.accumulate.tiny * (mass > 0)
    if whole * unit <= 1:
        error = np.zeros_like(exact)
    elif run.leans:
        # Terms of one sign may all round alike, and more so where they are truncated.
        cores = model.operands != "f32" and model.accumulate is F32
        share = 1 if model.truncates_sums else cores * _TRUNCATION + _TRUNCATION_ONE_SIGNED * one_signed
        error = -np.copysign(np.minimum(share * count * unit * partial, mass), exact)
        error = np.where(_vanishes(model, mass, count), -exact, error)
    else:
        error = _noise(run, model, count, partial, np.abs(exact) + np.sqrt(squares))
    return _finished(model, exact + nan_to_num(error), whole, terms, one_signed)
