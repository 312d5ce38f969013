"""Rounding to a float of a byte or less.

One such rounding is so coarse that a bound on it would admit truncation, and a wrong scale. So the oracle really
rounds, as it does to an integer. An element has a budget only where a kernel's own error can tip that rounding.
"""

import numpy as np

from gpudiff.formats import Array, Minifloat, Rounding
from gpudiff.oracle.bounded import Bounded
from gpudiff.oracle.rounding import sharpened
from gpudiff.oracle.rules import rule
from gpudiff.oracle.trace import trace


def _rounded(x: Bounded, dtype: Minifloat, rounding: Rounding, saturate: bool | None) -> tuple[Array, Array]:
    """The rounded values, and how far from them a correct kernel's may be."""
    value = dtype.rounded(x.value, rounding, saturate)
    # An f64 may be rounded to f32 on its way.
    spread = sharpened(x).spread + np.nan_to_num(np.abs(x.value.astype(np.float32) - x.value), posinf=0)
    either_neighbour = x.model.truncates and rounding == "nearest"
    low = dtype.rounded(x.value - spread, "down" if either_neighbour else rounding, saturate)
    high = dtype.rounded(x.value + spread, "up" if either_neighbour else rounding, saturate)
    settled = (low == high) | (np.isnan(low) & np.isnan(high))
    error = np.where(settled, 0, np.maximum(high - value, value - low))
    # Converters differ on a NaN where the type has none, and on a scale that is negative or too small.
    undefined = ~(spread < np.inf) | np.isnan(error) | (np.isnan(x.value) & (not dtype.has_nan))
    if dtype.limits[0] > 0:
        undefined |= x.value - spread < (0 if saturate else dtype.limits[0])
    trace().erratic |= bool(error.any())
    return value, np.where(undefined, np.inf, error)


@rule("round_to")
def round_to(x: Bounded, dtype: Minifloat, rounding: Rounding = "nearest", saturate: bool | None = None) -> Bounded:
    """Round inside an op. With no word on saturation, what lies past the range is not judged."""
    x = x.lift(x)
    value, error = _rounded(x, dtype, rounding, saturate)
    if saturate is None and x.held is not dtype:
        error[np.abs(value) + error > dtype.limits[1]] = np.inf
    result = Bounded(x.model, value, error if error.any() and not trace().simulation else None)
    result.held = dtype
    return result


def as_output(x: Bounded, dtype: Minifloat) -> tuple[Array, Array, Array]:
    """The values and budgets of a store, and the elements that overflow, which a kernel may saturate or not."""
    if x.held is dtype:
        return x.value, x.spread, np.zeros(x.shape, bool)
    value, error = _rounded(x, dtype, "nearest", None)
    size, limit = np.abs(value), dtype.limits[1]
    overflows = size - error > limit
    budget = np.where(overflows, 0, np.where((error > 0) & (size + error > limit), np.inf, error))
    return np.where(overflows, np.copysign(np.inf, value), value), budget, overflows
