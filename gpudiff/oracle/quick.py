"""Quicker forms of calls that the oracle and the judge make often.

On a small array, a reduction such as `max` takes three times as long as `argmax`, and `nan_to_num` far longer still.
"""

import math
from functools import cache

import numpy as np

from gpudiff.formats import Array
from gpudiff.ops import special

_ERF_END, _ERF_KNOTS = 6, 1024  # where erf reaches 1 in float64; the table's entries for each unit of x


def highest(x: Array, initial: float = 0) -> float:
    """As `x.max(initial=initial)`, so NaN if any element is."""
    flat = x.ravel("K")
    return float(max(flat.item(flat.argmax()), initial) if flat.size else initial)


def lowest(x: Array, initial: float = 0) -> float:
    """As `x.min(initial=initial)`, so NaN if any element is."""
    flat = x.ravel("K")
    return float(min(flat.item(flat.argmin()), initial) if flat.size else initial)


def all_finite(x: Array) -> bool:
    return bool(np.count_nonzero(np.isfinite(x)) == x.size)


def nan_to_num(x: Array, posinf: float | None = None, neginf: float | None = None) -> Array:
    """As numpy's, but it may return x itself."""
    return x if all_finite(x) else np.nan_to_num(x, posinf=posinf, neginf=neginf)


@cache
def _erf_table() -> tuple[Array, Array]:
    """Returns erf and its slope at each knot."""
    knots = np.arange(_ERF_END * _ERF_KNOTS + 1) / _ERF_KNOTS
    return special.erf(knots), np.exp(-knots * knots) * (2 / math.sqrt(math.pi))


def erf(x: Array) -> Array:
    """As `math.erf`, to float64's last two places and five times as fast: Taylor's series about a table's knots."""
    values, slopes = _erf_table()
    size = np.minimum(np.abs(x), _ERF_END)
    place = np.rint(np.fmin(size, _ERF_END) * _ERF_KNOTS)  # NaN gets a place too
    index, knot = place.astype(np.intp), place / _ERF_KNOTS
    step = size - knot
    p, q = knot * step, step * step
    series = 1 - q * (1 / 3 - q / 10) - p * (1 - q / 2 - p * (2 / 3 - p / 3))
    return np.asarray(np.copysign(values.take(index) + slopes.take(index) * step * series, x))
