"""Value patterns: the numbers that go into a tensor."""

import math

import numpy as np

from gpudiff.dtypes import F32, Array, DType
from gpudiff.patterns.decisive import DECISIVE
from gpudiff.patterns.draw import Domain, Draw
from gpudiff.patterns.general import GENERAL, ORDINARY, SPECIAL

__all__ = ["DECISIVE", "DRAWS", "GENERAL", "ORDINARY", "PATTERNS", "Domain", "Draw", "generate", "stored"]

DRAWS = 2  # goes up whenever a seed gives other numbers, so that the gate does not take them for a baseline's
PATTERNS = GENERAL | SPECIAL | DECISIVE


def generate(draw: Draw, domain: Domain | None = None, room: Array | None = None) -> Array:
    """The pattern's values in the dtype, inside the domain. They may be put straight into a dense `room`."""
    if draw.pattern == "normal" and draw.dtype is F32 and domain is None:
        return draw.normal(room)
    if draw.dtype.block > 1:
        return _blocks(draw)
    if not math.prod(draw.shape):
        return np.empty(draw.shape, draw.dtype.numpy)
    if not draw.dtype.is_float:
        return _codes(draw, domain)
    values = np.asarray(PATTERNS.get(draw.pattern, Draw.normal)(draw))
    return stored(values, draw.dtype) if domain is None else _folded(values, draw.dtype, domain)


def stored(values: Array, dtype: DType) -> Array:
    """Rounded to the dtype. Subnormals become 0, as a device may read them either way."""
    if dtype.is_float and dtype.tiny > 1e-30:
        values = np.where(np.abs(values) < dtype.tiny, 0, values)
    return np.asarray(values, dtype.numpy)


def _folded(values: Array, dtype: DType, domain: Domain) -> Array:
    """Values outside the domain are reflected into it, which keeps their spread."""
    low, high = max(domain.low, dtype.limits[0]), min(domain.high, dtype.limits[1])
    wide = values.astype(np.float64)
    edge = np.clip(wide, low, high)
    with np.errstate(invalid="ignore"):
        depth = np.nan_to_num(np.abs(wide - edge) % (2 * (high - low)))
    depth = np.minimum(depth, 2 * (high - low) - depth)
    result = stored(np.where(wide < low, low + depth, np.where(wide > high, high - depth, wide)), dtype)
    # Rounding to the dtype can step back out.
    for limit, inward in ((low, np.inf), (high, -np.inf)):
        outside = np.sign(limit - result.astype(np.float64)) == np.sign(inward)
        step = np.nextafter(result[outside], np.asarray(inward, dtype.numpy))
        result[outside] = np.where(result[outside] == 0, np.sign(inward) * dtype.tiny, step)
    return result


def _codes(draw: Draw, domain: Domain | None) -> Array:
    """Narrow integers take their whole range. Wide ones stay small enough to add and multiply."""
    low, high = draw.dtype.limits
    if domain is not None:
        low, high = max(low, domain.low), min(high, domain.high)
    bounded = domain is not None and math.isfinite(domain.high - domain.low)
    if draw.dtype.itemsize > 1 and not bounded:
        low, high = max(low, min(high, 0) - 100), min(high, max(low, 0) + 100)
    if math.prod(draw.shape) > 1 << 16:  # no int64 copy of a large table
        return draw.rng.integers(math.ceil(low), math.floor(high), draw.shape, draw.dtype.numpy, endpoint=True)
    return draw.whole(math.ceil(low), math.floor(high)).astype(draw.dtype.numpy)


def _blocks(draw: Draw) -> Array:
    """Every code and sub-scale at random, with a distinct scale for each block."""
    shape = draw.dtype.item_shape(draw.shape)
    raw = draw.rng.integers(256, size=(*shape, draw.dtype.itemsize), dtype=np.uint8)
    for offset in draw.dtype.scales:
        scales = draw.rng.uniform(0.1, 0.4, (*shape, 1)) / draw.dtype.block
        raw[..., offset : offset + 2] = scales.astype(np.float16).view(np.uint8)
    return raw.view(draw.dtype.numpy).reshape(shape)
