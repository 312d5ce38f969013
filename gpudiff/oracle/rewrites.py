"""The errors that kernels make by arranging + - * / otherwise than the op does."""

import numpy as np

from gpudiff.formats import F16, F32, Array
from gpudiff.oracle.bounded import Bounded
from gpudiff.oracle.quick import highest, nan_to_num
from gpudiff.oracle.rounding import total
from gpudiff.oracle.trace import trace

TIED_JITTER = 2**-4  # what one f32 rounding does to a logit of half a million


def regrouped(a: Bounded, b: Bounded, left: Array, right: Array) -> Array:
    """Kernels add up a + b + c in any order, and may start a long sum at the bias that follows it here."""
    model = a.model
    # A long sum takes its bias in the accumulator, which a narrow type does not round.
    step = model.step if a.mass or b.mass else model.step - model.narrowing
    return left * (b.carry + step) + right * (a.carry + step)


def shared(a: Bounded, b: Bounded, value: Array) -> Array:
    """In a simulation, x - m - n may be x - (m + n), whose one rounding a whole row then shares."""
    if a.offset is None or b.size >= a.size or not (run := trace().simulation):
        return value
    size = nan_to_num(np.abs(a.offset) + np.abs(b.value), posinf=0)
    return np.asarray(value + size * a.model.narrowing * run.noise(size))


def rewritten(a: Bounded, b: Bounded, value: Array) -> Array | None:
    """The roundings that other formulas make before the two cancel."""
    model, x, y = a.model, a.value, b.value
    if model.reassociates:  # (a - b) * c may become a * c - b * c
        return np.asarray((np.abs(x) + np.abs(y)) * 2 * model.step)
    jitter = None
    if a.error is None and b.error is None:
        # The answer may be that of inputs one f32 rounding away: u (|x| + |y|) <= u |result| + 2u |either|.
        jitter = np.abs(x if x.size < y.size else y) * (2 * F32.unit)
        # Inputs that equal their maximum move with it, so a row that a mask fills with -3e38 is still uniform.
        if b.statistic == "extreme" and not highest(jitter) <= TIED_JITTER:
            jitter = np.where(x == y, np.minimum(jitter, TIED_JITTER), jitter)
    if a.centred != b.centred:  # a norm's mean may be folded into its bias, which rounds that
        jitter = total(jitter, np.abs(y if a.centred else x) * model.step)
    if a.simulated and b.simulated:  # equal values round alike, but a fused multiply-add rounds only one of them
        jitter = total(jitter, (np.abs(value) <= model.step * np.abs(x)) * model.step * np.abs(x))
    return jitter


def folded(centred: Bounded, x: Array, mean: Array) -> Bounded:
    """A norm may be folded into x * r + (bias - mean * r), which rounds before it cancels. Its variance is not."""
    model, run = centred.model, trace().simulation
    error = (np.abs(x) + 2 * np.abs(mean)) * model.narrowing
    if run:
        result = Bounded(model, centred.value + nan_to_num(error, posinf=0) * run.noise(error) / 2)
    else:
        result = Bounded(model, centred.value, centred.spread + error)
    result.unfolded = centred
    return result


def reordered(a: Bounded, b: Bounded, value: Array, divides: bool = False) -> tuple[Array | None, Array | None]:
    """Kernels multiply three factors in any order, and the first two may give an f16 subnormal.

    Returns what its rounding can cost, and the largest factor.
    """
    model = a.model
    if model.steps is not F16 or a is b:
        return None, None
    right = 1 / b.magnitude if divides else b.magnitude if b.factor is None else b.factor
    largest = np.fmax(a.magnitude if a.factor is None else a.factor, right)
    if a.factor is None and (divides or b.factor is None):
        return None, largest
    size, last = np.abs(value), np.maximum(largest, 1) * F16.tiny
    return np.where(size < last, np.minimum(last * model.conversion(F16), 2 * size), 0), largest
