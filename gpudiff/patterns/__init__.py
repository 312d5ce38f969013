"""Value patterns: the numbers that go into a tensor."""

import dataclasses
import math

import numpy as np

from gpudiff.formats import F32, Array, DType, Minifloat
from gpudiff.patterns.decisive import DECISIVE
from gpudiff.patterns.draw import Domain, Draw
from gpudiff.patterns.general import GENERAL, MASKS, NAN, ORDINARY, ROWWISE, SPECIAL, UNREAD
from gpudiff.patterns.integers import BIG, big_integers

__all__ = [
    "BIG",
    "DECISIVE",
    "DRAWS",
    "GENERAL",
    "MASKS",
    "NAN",
    "ORDINARY",
    "PATTERNS",
    "UNREAD",
    "Domain",
    "Draw",
    "generate",
    "stored",
]

DRAWS = 3  # goes up whenever a seed gives other numbers, so that the gate does not take them for a baseline's
PATTERNS = GENERAL | SPECIAL | DECISIVE | dict.fromkeys(BIG, Draw.normal)  # as floats get it


def generate(draw: Draw, domain: Domain | None = None, room: Array | None = None) -> Array:
    """The pattern's values in the dtype, inside the domain. They may be put straight into a dense `room`."""
    if draw.pattern == "normal" and draw.dtype is F32 and domain is None:
        return draw.normal(room)
    if not math.prod(draw.shape):
        return np.empty(draw.dtype.item_shape(draw.shape), draw.dtype.numpy)
    if draw.pattern in BIG and draw.dtype.is_wide_integer and domain is None:
        return big_integers(draw)
    if not draw.dtype.is_float:
        domain = domain or Domain()
        return draw.dtype.draw(draw.rng, draw.shape, domain.low, domain.high)
    values = _along_axes(draw) if draw.pattern in ROWWISE else np.asarray(PATTERNS.get(draw.pattern, Draw.normal)(draw))
    return stored(values, draw.dtype) if domain is None else _folded(values, draw.dtype, domain)


def _along_axes(draw: Draw) -> Array:
    """Draw a pattern whose rows run along the op's axes, taken together, or else along the last."""
    if not (axes := draw.axes):
        return np.asarray(PATTERNS[draw.pattern](draw))
    others = [length for axis, length in enumerate(draw.shape) if axis not in axes]
    lengths = [draw.shape[axis] for axis in axes]
    rows = PATTERNS[draw.pattern](dataclasses.replace(draw, shape=(*others, math.prod(lengths))))
    return np.ascontiguousarray(np.moveaxis(rows.reshape(*others, *lengths), range(-len(axes), 0), axes))


def stored(values: Array, dtype: DType) -> Array:
    """Drawn values as an input of this dtype holds them."""
    return dtype.stored(values)


def _folded(values: Array, dtype: DType, domain: Domain) -> Array:
    """Values outside the domain are reflected into it, which keeps their spread."""
    low, high = max(domain.low, dtype.limits[0]), min(domain.high, dtype.limits[1])
    wide = values.astype(np.float64)
    edge = np.clip(wide, low, high)
    with np.errstate(invalid="ignore", over="ignore"):
        depth = np.nan_to_num(np.abs(wide - edge) % (2 * (high - low)))
    depth = np.minimum(depth, 2 * (high - low) - depth)
    result = stored(np.where(wide < low, low + depth, np.where(wide > high, high - depth, wide)), dtype)
    # Rounding to the dtype can step back out.
    if isinstance(dtype, Minifloat):
        inside = dtype.finite[(dtype.finite >= low) & (dtype.finite <= high)]
        if not inside.size:
            raise ValueError(f"no {dtype.name} lies between {low} and {high}")
        return stored(np.clip(result.astype(np.float64), inside[0], inside[-1]), dtype)
    for limit, inward in ((low, np.inf), (high, -np.inf)):
        outside = np.sign(limit - result.astype(np.float64)) == np.sign(inward)
        step = np.nextafter(result[outside], np.asarray(inward, dtype.numpy))
        result[outside] = np.where(result[outside] == 0, np.sign(inward) * dtype.tiny, step)
    return result
