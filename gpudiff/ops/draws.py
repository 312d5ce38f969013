"""Values for the inputs that no general pattern fits."""

import dataclasses
import math

import numpy as np

from gpudiff.formats import Array
from gpudiff.patterns import Domain, Draw, generate, stored

POSITIVE = Domain(low=1e-30)
VAST = {"vast": {"x": "vast"}}  # the pattern for a norm, whose result does not depend on the scale of x


def extremes(*names: str) -> dict[str, dict[str, str]]:
    """The pattern for an op that is defined on the whole of these inputs' range."""
    return {"extremes": dict.fromkeys(names, "extremes")}


def halves(draw: Draw) -> Array:
    """The pattern, but `positions` gives halfway cases of both signs and parities."""
    return generate(dataclasses.replace(draw, pattern="halves") if draw.pattern == "positions" else draw)


def nonzero(draw: Draw) -> Array:
    values = generate(draw)
    return np.where(values == 0, np.ones_like(values), values)


def steps(draw: Draw) -> Array:
    """Quantisation scales: a distinct one for each block, and whole ones where the data is exact."""
    if draw.pattern == "halves":  # powers of two keep the ties exact
        return stored(2.0 ** draw.whole(0, 2), draw.dtype)
    return stored(draw.whole(1, 4) if draw.pattern == "integers" else draw.uniform(0.01, 0.1), draw.dtype)


def below(draw: Draw, limit: int) -> Array:
    """Indices from 0. A case asks for negative ones with `values`."""
    return draw.whole(0, int(min(limit - 1, draw.dtype.limits[1]))).astype(draw.dtype.numpy)


def distinct(draw: Draw, limit: int, shape: tuple[int, ...], axis: int) -> Array:
    """Indices that do not repeat along an axis."""
    count = shape[axis]
    if count > limit:
        raise ValueError(f"{count} updates cannot go to different places among {limit}")
    moved = np.moveaxis(np.empty(shape, bool), axis, -1).shape
    rows = [draw.rng.choice(limit, count, replace=False) for _ in range(math.prod(moved[:-1]))]
    return np.moveaxis(np.reshape(rows, moved), -1, axis).astype(np.int64)
