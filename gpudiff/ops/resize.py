"""Resampling."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Literal

import numpy as np

from gpudiff.formats import Array
from gpudiff.ops.record import op, require
from gpudiff.ops.special import by_sign, in_f32, nominal

Transform = Literal["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
Nearest = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def _ratio(scale: float) -> tuple[int, int]:
    """The fraction that a scale stands for, so that 0.6 and 1 / 3 are exact."""
    return Fraction(float(scale)).limit_denominator(10**8).as_integer_ratio()


def _sources(transform: Transform, old: int, new: int, up: int, down: int) -> tuple[Array, int]:
    """Each new element's place in the old axis, as an exact fraction. The scale is up / down."""
    i = np.arange(new)
    if transform == "asymmetric":
        return i * down, up
    if transform == "align_corners":
        return i * (old - 1), max(new - 1, 1)
    if transform == "pytorch_half_pixel" and new == 1:
        return i, 1
    return (2 * i + 1) * down - up, 2 * up


def picks_exactly(scale: float, transform: str) -> bool:
    """Whether no rounding excuses a Resize that picks another nearest element: it repeats elements, or halves."""
    plain = transform in ("asymmetric", "half_pixel", "pytorch_half_pixel", "tf_half_pixel_for_nn")
    return plain and (scale % 1 == 0 or math.frexp(scale)[0] == 0.5)


def nearest(x: Array, place: Array, rounding: str) -> Array:
    """Along the last axis. Where a rounding can tip the choice, either element is right."""
    offset = {"floor": 0, "ceil": 1, "round_prefer_floor": 0.5, "round_prefer_ceil": 0.5}[rounding]
    upper = np.rint(nominal(place) + offset).astype(np.int64)
    below = place <= upper - offset if rounding in ("ceil", "round_prefer_floor") else place < upper - offset
    return np.where(below, *(x.take(index.clip(0, x.shape[-1] - 1), -1) for index in (upper - 1, upper)))


def cubic(d: Array, a: float) -> Array:
    """The weight of an element at a distance of 2 or less."""
    return by_sign(d - 1, ((a + 2) * d - (a + 3)) * d * d + 1, ((a * d - 5 * a) * d + 8 * a) * d - 4 * a)


@op()
def resize(
    x: Array,
    sizes: Sequence[int] | None = None,
    scales: Sequence[float] | None = None,
    mode: Literal["nearest", "linear", "cubic"] = "nearest",
    coordinate_transformation_mode: Transform = "half_pixel",
    nearest_mode: Nearest = "round_prefer_floor",
    cubic_coeff_a: float = -0.75,
) -> Array:
    """x resampled to `sizes`, or by `scales`, one for each axis. A rounding may tip the choice of the nearest element.

    It may not if the scale is whole or a power of two.
    """
    require((sizes is None) != (scales is None), "give either sizes or scales")
    require(len(sizes or scales or ()) == x.ndim, f"sizes or scales needs {x.ndim} numbers")
    ratios = zip(sizes, x.shape, strict=True) if sizes else map(_ratio, scales or ())
    for axis, (up, down) in enumerate(ratios):
        if up == down:
            continue
        require(up >= 0, "sizes and scales cannot be negative")
        old = x.shape[axis]
        top, bottom = _sources(coordinate_transformation_mode, old, old * up // down, up, down)
        place = top / bottom
        if mode != "nearest" or not picks_exactly(up / down, coordinate_transformation_mode):
            # A kernel finds the place as (i + 0.5) / scale - 0.5. Dividing by 1 gives ours the same roundings,
            # so the weights are inexact, and may reach one element further.
            place = np.full_like(in_f32(x), place + 0.5, np.float64, shape=top.shape) / 1 - 0.5
        if mode == "nearest":
            x = np.moveaxis(nearest(np.moveaxis(x, axis, -1), place, nearest_mode), -1, axis)
            continue
        taps = top // bottom + np.arange(-1, 3)[:, None]
        distance = np.ones_like(x, np.float64, shape=()) * np.abs(place - taps)  # in the tensor's precision again
        weights = np.maximum(1 - distance, 0) if mode == "linear" else cubic(distance, cubic_coeff_a)
        x = (x.take(taps.clip(0, old - 1), axis) * weights.reshape(*taps.shape, *[1] * (x.ndim - 1 - axis))).sum(axis)
    return x
