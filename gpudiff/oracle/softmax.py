"""The rules that keep a softmax bounded where its logits are far from exact, or are huge."""

import numpy as np

from gpudiff.formats import F32
from gpudiff.oracle.accumulation import worst_case
from gpudiff.oracle.bounded import Bounded
from gpudiff.oracle.quick import highest
from gpudiff.oracle.rewrites import TIED_JITTER
from gpudiff.oracle.rules import rule
from gpudiff.oracle.trace import trace

_LOOSE = 0.05  # below this error in a weight, the formula's own bound is about as good
_CANCELLATION = 1e-15  # what float64 may lose in a sum less one of its terms


@rule("as_softmax")
def as_softmax(weights: Bounded, logits: Bounded, axis: int) -> Bounded:
    """The formula counts a logit's error twice, above the line and below it, though a weight never passes 1."""
    if weights.error is None or logits.error is None or highest(weights.error) < _LOOSE:
        return weights
    if weights.model.overflows and trace().overflowed:
        return weights
    model, top = weights.model, (logits.value + logits.error).max(axis, keepdims=True)
    high, low = np.exp(logits.value + logits.error - top), np.exp(logits.value - logits.error - top)
    others_high = high.sum(axis, keepdims=True) * (1 + _CANCELLATION) - high
    others_low = np.maximum(low.sum(axis, keepdims=True) * (1 - _CANCELLATION) - low, 0)
    upper, lower = np.fmin(high / (high + others_low), 1), np.fmax(low / (low + others_high), 0)
    exp, divide = model.accuracy("exp"), model.accuracy("divide")
    last_step = divide.ulps * model.ulp + 2 * model.step
    gap = np.abs(logits.value).clip(max=-np.log(model.arithmetic.tiny))  # past which exp gives 0
    own = (2 * exp.ulps + exp.ulps_per_x * (gap + np.log(logits.shape[axis]))) * model.ulp + 3 * model.step + last_step
    own += 1.5 * model.narrowing * (gap + np.log(logits.shape[axis]))
    own += worst_case(model, logits.shape[axis])
    above = np.minimum(upper / np.maximum(1 - own, 1 / logits.shape[axis]) * (1 + last_step), 1 + last_step)
    error = np.maximum(above - weights.value, weights.value - lower * np.maximum(1 - own, 0))
    error = np.where(top < np.inf, error + 2 * model.underflow(model.steps), np.inf)
    result = Bounded(model, weights.value, np.fmin(weights.error, error))
    result.unsigned, result.held = weights.unsigned, weights.held
    return result


@rule("or_by_logsumexp")
def or_by_logsumexp(weights: Bounded, logits: Bounded, peak: Bounded) -> Bounded:
    """Beside a huge peak, as in a row that a mask fills, the logarithm of the sum is lost to rounding.

    That can only raise a weight, and no further than to 1. So such a row may be all ones, but never all zeros.
    """
    lost = np.abs(peak.value) * (2 * F32.unit)
    if not highest(lost) <= TIED_JITTER and (huge := (lost > TIED_JITTER) & (lost < np.inf)).any():
        raised = np.fmin(np.exp(logits.value), weights.value * np.exp(lost))
        weights.up_to, trace().erratic = np.where(huge, raised, weights.value), True
    return weights
