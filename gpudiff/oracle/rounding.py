"""What one rounding adds to a bound."""

import math

import numpy as np

from gpudiff.dtypes import Array, DType
from gpudiff.oracle.bounded import Bounded


def _reach(value: Array, unsigned: bool, error: Array | None) -> Array:
    """The largest magnitude that a kernel may hold, in a new array."""
    if unsigned:
        return value.copy() if error is None else value + error
    reach: Array = np.abs(value)
    if error is not None:
        reach += error
    return reach


def rounded(
    operands: tuple[Bounded, ...],
    value: Array,
    inherited: Array | None,
    relative: float | Array,
    absolute: float | Array = 0,
    whole: float = math.inf,
    unsigned: bool = False,
) -> Bounded:
    """The result of one step: the error that it inherits, and its own on top."""
    model = operands[0].model
    dtype = model.intermediates
    error = _reach(value, unsigned, inherited)
    may_overflow = not error.max(initial=0) <= dtype.limits[1]
    error *= relative
    if inherited is not None:
        error += inherited
    error += absolute + dtype.tiny  # subnormal results may be flushed
    if may_overflow:
        # An infinity that came in exactly, as a mask's does, goes out exactly. Any other is an overflow.
        given = np.zeros(np.shape(value), bool)
        for operand in operands:
            given |= np.isinf(operand.value) & (operand.spread == 0)
        for operand in operands:
            given &= operand.spread < np.inf
        error = np.where(np.abs(value) <= dtype.limits[1], error, np.where(given & np.isinf(value), 0, np.inf))
    result = Bounded(model, value, error, whole)
    result.unsigned = unsigned
    return result


def converted(x: Bounded, dtype: DType, relative: float) -> Bounded:
    """Rounded to a float type. An exact value that the type holds stays exact; one past its range is not judged."""
    value = x.value
    error = _reach(value, x.unsigned, x.error)
    overflows = None if error.max(initial=0) <= dtype.limits[1] else ~(error <= dtype.limits[1])
    error *= relative
    error += dtype.tiny
    if x.error is not None:
        error += x.error
    if overflows is not None:
        error = np.where(overflows, np.inf, error)
    if x.error is None or not x.error.min(initial=1) > 0:
        held = (value.astype(dtype.numpy) == value) & ((np.abs(value) >= dtype.tiny) | (value == 0))
        error = np.where(held & (x.spread == 0), 0, error)
    return Bounded(x.model, value, error, x.whole if x.whole * dtype.unit <= 1 else math.inf)
