"""Big integers, which a kernel gets wrong if it passes them through a float or a narrower integer."""

import math
from collections.abc import Callable

import numpy as np

from gpudiff.formats import Array
from gpudiff.patterns.draw import Draw

_EXACT_BITS = (11, 15, 24, 31, 32, 53)  # of f16, i16, f32, i32, u32 and f64


def _terms(draw: Draw, limit: int) -> int:
    """An op of several inputs adds one element of each, and an op of one input may add all its elements."""
    return limit // (len(draw.shapes) if len(draw.shapes) > 1 else math.prod(draw.shape))


# The largest magnitude of each pattern, given the dtype's. No sum of terms, or product of two factors, overflows.
BIG: dict[str, Callable[[Draw, int], int]] = {
    "big": lambda _, limit: limit,
    "big-terms": _terms,
    "big-factors": lambda _, limit: math.isqrt(limit),
}


def big_integers(draw: Draw) -> Array:
    """Half have any number of bits. The rest lie within 2 of the largest, or of where a narrower type ends."""
    rng, shape = draw.rng, draw.shape
    most = BIG[draw.pattern](draw, int(draw.dtype.limits[1]))
    edges = [2**bits + 1 for bits in _EXACT_BITS if 2**bits < most]
    edges += [most] * (len(edges) or 1)
    near = rng.choice(np.array(edges, np.uint64), shape) - rng.integers(min(3, most + 1), size=shape, dtype=np.uint64)
    shifts = rng.integers(most.bit_length() or 1, size=shape, dtype=np.uint64)
    anywhere = rng.integers(most, size=shape, dtype=np.uint64, endpoint=True) >> shifts
    signs = rng.choice([-1, 1] if draw.dtype.limits[0] else [1], shape).astype(draw.dtype.numpy)
    return np.asarray(np.where(rng.random(shape) < 0.5, near, anywhere).astype(draw.dtype.numpy) * signs)
