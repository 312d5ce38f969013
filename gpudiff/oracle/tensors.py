"""Tensors as they enter an op, and as they pass from one op of a graph to the next."""

import math
from typing import NamedTuple

import numpy as np

from gpudiff.formats import F32, F64, Array, DType, Minifloat
from gpudiff.oracle.arithmetic import astype
from gpudiff.oracle.bounded import Bounded, largest_integer
from gpudiff.oracle.minifloats import round_to
from gpudiff.oracle.precision import PrecisionModel
from gpudiff.oracle.rounding import converted, narrowed, rounded
from gpudiff.oracle.trace import trace

_LARGE = 1 << 18  # elements


class Input(NamedTuple):
    data: Array
    dtype: DType
    drawn: bool = False  # by gpudiff, so it holds no subnormals


def entered(model: PrecisionModel, given: Input, is_table: bool = False) -> Bounded:
    """An input as a kernel reads it. A large table is not looked at: storing its copies allows for their flushing."""
    data, dtype, drawn = given
    if dtype.block > 1:
        # Kernels apply a block's scale and offset after summing its codes, so errors follow its largest value.
        value = dtype.numbers(data).astype(np.float64)
        largest = np.abs(value).reshape(*data.shape, dtype.block).max(-1).repeat(dtype.block, -1)
        if not (run := trace().simulation):
            return Bounded(model, value, 4 * model.step * largest)
        wide = 4 * (model.step - model.narrowing)
        error = wide if run.leans else (wide + model.narrowing) * run.noise(value)
        return Bounded(model, value + error * largest)
    if not dtype.is_float:
        return Bounded(model, data.view(dtype.numpy))
    if is_table and data.size > _LARGE and dtype.computes and dtype is not F64 and model.intermediates is F32:
        return Bounded(model, data)
    if dtype is F32 and data.size <= _LARGE:  # once, and not at each use
        data = data.astype(np.float64)
        data.flags.writeable = False
    result = Bounded(model, data, None, largest_integer(data))
    flushes = dtype.computes and model.underflow(dtype, storing=True) == dtype.tiny
    if not drawn and flushes and np.count_nonzero(subnormal := (np.abs(data) < dtype.tiny) & (data != 0)):
        if not (run := trace().simulation):
            result = Bounded(model, result.value, np.where(subnormal, np.abs(result.value), 0))
        elif run.leans:
            result = Bounded(model, np.where(subnormal, 0, result.value))
    result.held, result.tidy = None if dtype is F32 else dtype, result.whole * dtype.unit <= 1
    declared = model.intermediates
    if dtype is F64 and declared is F32 and "storage" not in model.pinned:  # nothing is declared
        return result
    if dtype.unit < declared.unit or declared.limits[1] < dtype.limits[1] / 2:
        result = narrowed(result, declared)
    return result


def passed_on(x: Bounded, dtype: DType, converts: bool) -> Bounded:
    """One op's result as the next reads it: rounded to `dtype`, or kept wider.

    Unless the op `converts` to that type, its own steps have paid for any rounding that the model allows.
    """
    model = x.model
    if x.error is not None and x.whole < math.inf:
        if x.whole * max(model.steps.unit, dtype.unit if dtype.is_float else 0) > 1:
            x.whole = math.inf
        elif not model.fast_math:  # small integers are exact in any order
            x = x.under(model, copy=True)
            x.error = None
    if not dtype.is_float:
        return _as_integers(x, dtype)
    if isinstance(dtype, Minifloat):
        return x if x.held is dtype else round_to(x, dtype)
    if dtype is F64 or (x.held is F64 and dtype is F32):
        return converted(x, dtype)
    x = x.lift(x)
    if dtype.unit <= F32.unit or not (converts or model.steps is dtype):
        return x
    notes = trace()
    notes.slack = math.inf  # the budget of a narrow step says little of typical errors, whatever the output's type
    if model.steps is not dtype:
        x = narrowed(x, dtype)
    result = x.under(model, copy=True)
    if x.error is not None or x.simulated:  # and else it may be a copy from a table
        result.held = dtype
    if model.underflow(dtype, storing=True) > model.underflow(dtype):
        stored = converted(result, dtype, storing=True)
        result.data, result.error = stored.data, stored.error
    result.held = dtype
    return result


def rescaled(x: Bounded) -> Bounded:
    """Adds the rounding of a product, whose factor is accounted for elsewhere."""
    if not x.model.narrowing and x.whole == math.inf:
        return x  # in f32, the bound on a sum of these covers it
    return rounded((Bounded(x.model, x.data, x.error),), x.value, x.error, 2 * x.model.step)


def _as_integers(x: Bounded, dtype: DType) -> Bounded:
    """Integers wrap. Those that a rounding can change stay as floats, with their errors."""
    if not x.discrete:
        nearest, slack = np.rint(x.value), 4 * x.model.steps.unit if trace().simulation else 0
        if not (np.abs(nearest - x.value) > slack * np.abs(nearest)).any():  # the op has done its own rounding
            x = Bounded(x.model, nearest, None if x.error is None else np.floor(x.error))
        x = astype(x, dtype.numpy)
    if x.discrete and dtype.packed and not (inside := dtype.covers(x.data)).all():  # runtimes wrap these, or saturate
        return Bounded(x.model, x.value, np.where(inside, 0, np.inf))
    if x.discrete and (x.data.dtype != dtype.numpy or x.data.dtype.metadata != dtype.numpy.metadata):
        x = astype(x, dtype.numpy)
    return x
