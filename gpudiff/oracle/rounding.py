"""What one rounding adds to a bound, or does to a simulated value."""

import math

import numpy as np

from gpudiff.formats import F16, F32, F64, Array, DType
from gpudiff.oracle.bounded import Bounded
from gpudiff.oracle.precision import PrecisionModel
from gpudiff.oracle.quick import highest, lowest, nan_to_num
from gpudiff.oracle.simulation import Simulation
from gpudiff.oracle.trace import trace

_TIDY = 1 / 16  # of one rounding
_JITTER = 0.6  # of its bound, since the roundings behind it are seldom all at their worst


def total(a: Array | None, b: Array | None) -> Array | None:
    """Adds two errors, either of which may be absent."""
    return b if a is None else a if b is None else a + b


def _reach(value: Array, unsigned: bool, error: Array | None) -> Array:
    """The largest magnitude that a kernel may hold, in a new array."""
    if unsigned:
        return value.copy() if error is None else value + error
    reach: Array = np.abs(value)
    if error is not None:
        reach += error
    return reach


def _own_error(reach: Array, relative: float | Array, underflow: float) -> Array:
    """Returns one rounding's error, perhaps in `reach`'s memory. A result that underflows loses at most itself."""
    if underflow <= F32.tiny:
        reach *= relative
        return reach
    lost = np.asarray(np.minimum(reach, underflow))
    lost += F32.tiny
    reach *= relative
    np.maximum(reach, lost, out=lost)
    return lost


def ceiling(model: PrecisionModel, dtype: DType, sizes: Array) -> float | None:
    """The limit above which a step in this dtype has no bound, if any of its magnitudes passes that."""
    if (largest := highest(sizes)) <= dtype.limits[1]:
        return None
    notes = trace()
    notes.outgrew_f16 |= dtype is F16 and bool(((sizes > F16.limits[1]) & (sizes < np.inf)).any())
    if largest <= (limit := model.limit(dtype)):
        return None
    notes.overflowed = True
    return np.finfo(np.float64).max if notes.unlimited else limit


def is_tidy(model: PrecisionModel, value: Array) -> bool:
    """Whether the narrow type holds all of these so nearly that rounding to it costs next to nothing."""
    if not 0 < model.narrowing <= model.steps.unit:
        return False
    return bool((np.abs(value.astype(model.steps.numpy) - value) <= np.abs(value) * (model.narrowing * _TIDY)).all())


def holds(dtype: DType, value: Array) -> Array:
    """Which of these the type holds exactly, even on a device that flushes subnormals."""
    return np.asarray((value.astype(dtype.numpy) == value) & ((np.abs(value) >= dtype.tiny) | (value == 0)))


def sharpened(x: Bounded) -> Bounded:
    """Returns x as a comparison or a floor meets it, with no error where its step had nothing to round.

    Elsewhere such a step keeps its error, which also stands for those of the formulas that kernels use instead.
    """
    if x.unrounded is None or x.model.reassociates:
        return x
    return Bounded(x.model, x.data, np.where(x.unrounded(), 0, x.spread), x.whole)


def _simulated(run: Simulation, value: Array, dtype: DType, relative: float | Array, underflow: float) -> Array:
    if not run.leans:
        return run.rounded(value, dtype)
    cause = relative if isinstance(relative, float) else "varies"
    leant = value * (1 + run.lean(cause) * np.maximum(relative - dtype.unit, 0))
    return np.where(np.abs(value) < underflow, 0, leant)


def rounded(
    operands: tuple[Bounded, ...],
    value: Array,
    inherited: Array | None,
    relative: float | Array,
    absolute: float | Array = 0,
    whole: float = math.inf,
    unsigned: bool = False,
    jitter: Array | None = None,
) -> Bounded:
    """The result of one step: the error that it inherits, and its own on top.

    `jitter` bounds the roundings of other ways to take the step, which have no favoured direction.
    """
    model = operands[0].model
    if run := trace().simulation:
        if jitter is not None:
            shake = _JITTER * jitter * run.noise(np.abs(value) + jitter)
            value = value + nan_to_num(shake, posinf=0, neginf=0)
        if whole * model.steps.unit > 1:
            value = _simulated(run, value, model.steps, relative, model.underflow(model.steps))
        if run.leans and np.any(absolute):  # an odd function's error is odd too
            value = value + absolute * (-1 if run.number == 1 else run.lean("absolute") * np.sign(value))
        result = Bounded(model, value, None, whole)
        result.simulated = True
    else:
        absolute = absolute + F32.tiny  # subnormal results may be flushed
        absolute = absolute if jitter is None else jitter * (1 + model.step) + absolute
        result = _bounded(operands, value, _reach(value, unsigned, inherited), inherited, relative, absolute)
        result.whole = whole
    result.unsigned = unsigned
    if model.steps is not F32:
        result.held = model.steps
    return result


def _bounded(
    operands: tuple[Bounded, ...],
    value: Array,
    reach: Array,
    inherited: Array | None,
    relative: float | Array,
    absolute: float | Array,
) -> Bounded:
    model = operands[0].model
    dtype = model.steps
    limit = ceiling(model, dtype, reach)
    tidy = model.narrowing > 0 and all(operand.tidy for operand in operands) and is_tidy(model, value)
    error = _own_error(reach, relative - model.narrowing if tidy else relative, model.underflow(dtype))
    if inherited is not None:
        error += inherited
    error += absolute
    if tidy:  # the narrow rounding costs only what it does to the two ends of the interval
        ends = (np.abs((value + side * error).astype(dtype.numpy) - value) for side in (1, -1))
        error = np.maximum(error, np.maximum(*ends))
    if limit is not None:
        error = np.where(np.abs(value) <= limit, error, np.where(_certain(operands, value), 0, np.inf))
    result = Bounded(model, value, error)
    result.tidy = tidy
    return result


def _certain(operands: tuple[Bounded, ...], value: Array) -> Array:
    """The results that are infinite or NaN in every kernel. Any other that is out of range has overflowed."""
    ieee = operands[0].model.ieee
    exact, bounded = (np.full(np.shape(value), True) for _ in range(2))
    infinite, undefined, zero = (np.full(np.shape(value), False) for _ in range(3))
    for operand in operands:
        known = operand.spread == 0
        exact &= known & np.isfinite(operand.value)
        bounded &= operand.spread < np.inf
        infinite |= known & np.isinf(operand.value)
        undefined |= known & np.isnan(operand.value)
        zero |= operand.value == 0
    trace().met_pole |= bool((exact & zero & np.isinf(value)).any())
    # An infinity that came in exactly, as a mask's does, goes out exactly. NaN from inf - inf is the formula's own.
    certain = (infinite & np.isinf(value)) | (ieee & undefined) | (ieee & exact & ~np.isfinite(value))
    return np.asarray(certain & bounded)


def converted(x: Bounded, dtype: DType, storing: bool = False) -> Bounded:
    """Rounded to a float type. An exact value that the type holds stays exact. The range is the caller's concern."""
    if dtype is F64:  # which the oracle's own numbers are
        return Bounded(x.model, x.value, x.error, x.whole) if x.discrete else x
    model, underflow = x.model, x.model.underflow(dtype, storing)
    if x.held is dtype and (x.error is None or underflow <= model.underflow(dtype)) and not trace().simulation:
        return x
    value, error = x.value, None
    if run := trace().simulation:
        if x.held is not dtype and x.whole * dtype.unit > 1:
            value = _simulated(run, value, dtype, model.conversion(dtype), underflow)
        elif run.leans and storing:
            value = np.where(np.abs(value) < underflow, 0, value)
    else:
        relative = 0.0 if x.held is dtype else model.conversion(dtype)
        error = _own_error(_reach(value, x.unsigned, x.error), relative, underflow)
        error += F32.tiny
        if x.error is not None:
            error += x.error
        if x.error is None or not lowest(x.error, 1) > 0:
            error = np.where((holds(dtype, value) | np.isnan(value)) & (x.spread == 0), 0, error)
    result = Bounded(model, value, error, x.whole if x.whole * dtype.unit <= 1 else math.inf)
    result.held, result.unsigned = dtype, x.unsigned
    return result


def limited(total: Bounded, undivided: Array) -> Bounded:
    """A sum that a kernel may hold in f16 before it divides."""
    model = total.model
    if F16 in (model.steps, model.accumulate) and (limit := ceiling(model, F16, undivided)) is not None:
        total.error = np.where(undivided <= limit, total.spread, np.inf)
    return total


def narrowed(x: Bounded, dtype: DType, limit_of: DType | None = None) -> Bounded:
    """Converted inside the kernel, where a value past the range of `limit_of` is not judged, if that is given."""
    result = converted(x, dtype)
    if result.error is None or x.held is dtype:
        return result
    reach = np.where(result.error == 0, 0, _reach(x.value, x.unsigned, x.error))
    limit = limit_of.limits[1] if limit_of else ceiling(x.model, dtype, reach)
    if limit is not None:
        result.error = np.where(reach <= limit, result.error, np.inf)
    return result
