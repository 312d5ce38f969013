"""An op's outputs and their budgets, evaluated in blocks that fit the cache."""

import copy
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpudiff.errors import Place, UserError
from gpudiff.files import raised_at
from gpudiff.formats import F32, Array, DType, Minifloat, Shape, find
from gpudiff.ops import Op
from gpudiff.ops.pytorch import TorchOp
from gpudiff.ops.record import Axes
from gpudiff.oracle.arithmetic import monotone
from gpudiff.oracle.bounded import Bounded
from gpudiff.oracle.minifloats import as_output
from gpudiff.oracle.precision import PrecisionModel
from gpudiff.oracle.quick import highest, lowest
from gpudiff.oracle.rounding import converted, sharpened
from gpudiff.oracle.simulation import Simulation
from gpudiff.oracle.tensors import Input as Input
from gpudiff.oracle.tensors import entered
from gpudiff.oracle.trace import Trace, trace, tracing
from gpudiff.text import count

BLOCK_ELEMENTS = 1 << 16  # enough to outweigh the rules' fixed cost, while a block's arrays stay in the cache
# Threads share a check of more elements than this. Their blocks are larger, or they would queue for the interpreter.
_THREADED_ELEMENTS, _THREADED_SCALE = 1 << 20, 4
_KEPT = 1 << 22  # elements of an output whose blocks may all stay in memory
_BUFFER = 256  # elements; with a longer one numpy copies a row's statistic out before it broadcasts it
_FAR = 16  # times below the end of the range, a result must be finite whatever its budget
Region = tuple[slice, ...]  # of an output's leading axes


# glibc gives freed pages back to the system, so each block would fault them in again, at twice the time or more.
# It keeps them once it has freed one piece as large as this. No page of the piece is touched.
np.empty(30 << 20, np.uint8)


def part_of(array: Array, region: Region) -> Array:
    return array[region] if region else array


def _cuttable(axes: Axes, arrays: Mapping[str, Array]) -> Axes:
    """Ends an op's declared axes at one that an input lacks, or along which it counts blocks and not elements."""
    limits = {name: arrays[name].ndim - (arrays[name].dtype.type is np.void) for name in axes}
    stops = [i for name in axes for i, axis in enumerate(axes[name]) if axis is not None and axis >= limits[name]]
    return {name: own[: min(stops, default=None)] for name, own in axes.items()}


@dataclass
class Expected:
    """One block of one output."""

    value: Array
    budget: Array  # infinite or NaN where the element is not judged
    accept: Callable[[Array], Array] | None
    trace: Trace  # of the evaluation that gave it
    overflows: Array | None = None  # the elements that may be infinite or NaN, as the true value may be out of range


def _in_range(expected: Expected, dtype: DType, ieee: bool, unsigned: bool) -> Expected:
    """Past the dtype's range, infinity is due where the API has one. At its very end, infinity is allowed."""
    value, budget, limit = expected.value, expected.budget, dtype.limits[1]
    if max(highest(value), 0 if unsigned else -lowest(value)) + highest(budget) <= limit:
        return expected
    size = np.abs(value)
    # A long sum's bound may pass the range, though its value is nowhere near.
    inside = (size + np.minimum(budget, _FAR * size) <= limit) | (
        (budget == 0) & (np.isinf(value) | (ieee & np.isnan(value)))
    )
    beyond = size - budget > limit * (1 + dtype.unit)
    at_the_end = ~inside & ~beyond & (budget < size)
    expected.budget, expected.overflows = np.where(inside | at_the_end, budget, np.inf), at_the_end
    if ieee and beyond.any():
        expected.overflows = at_the_end | (beyond & (~inside | expected.trace.unlimited))
        expected.value = np.where(beyond, np.copysign(np.inf, value), value)
        expected.budget[beyond] = 0
    return expected


def _approximated(x: Bounded) -> Bounded:
    """Adds the error of a declared approximation, before a store whose rounding that can tip."""
    model = x.model
    if not (model.relative or model.absolute):
        return x
    return Bounded(model, x.value, x.spread + model.absolute + model.relative * np.nan_to_num(x.magnitude, posinf=0))


class Reference:
    """`outputs` gives the dtype of each of the op's leading outputs, or None for one that is not wanted.

    An error that has no place in the op's own file gets `place`. With `keeps_nan`, a NaN must pass through
    even the steps on which APIs disagree, such as a maximum.
    """

    def __init__(
        self,
        op: Op,
        inputs: Mapping[str, Input],
        attrs: Mapping[str, Any],
        outputs: list[DType | None],
        model: PrecisionModel,
        place: Place | None = None,
        keeps_nan: bool = False,
    ) -> None:
        self.place, self.keeps_nan = place, keeps_nan
        self.op, self.inputs, self.attrs, self.outputs, self.model = op, inputs, attrs, outputs, model
        self._function = op.function
        if isinstance(op, TorchOp):
            from gpudiff.oracle.pytorch import Traced  # which imports PyTorch

            self._function = Traced(op, inputs, outputs)
        named = find(str(attrs.get(op.stored_as))) if op.stored_as else None
        if named and named.is_float and outputs[0] not in (None, named):
            raise UserError(f"'{op.stored_as}' is {named.name}, so the output must have that dtype too", place)
        self.threaded = any(given.data.size > _THREADED_ELEMENTS for given in inputs.values())
        self.axes, self.extents = self._independent_axes()
        self.regions = self._regions()
        self._blocks: dict[tuple[int, ...], list[Expected | None]] = {}  # by where they start
        self._others: dict[PrecisionModel, Reference] = {}
        cut = len(self.regions[0])
        self.shapes: list[Shape] = [
            () if block is None else (*self.extents[:cut], *block.value.shape[cut:])
            for block in self.block(self.regions[0])
        ]

    def under(self, model: PrecisionModel) -> "Reference":
        """The same op and inputs at another precision."""
        if model is self.model or model == self.model:
            return self
        if model not in self._others:
            other = self._others[model] = copy.copy(self)
            other.model, other._blocks, other._others = model, {}, {}
        return self._others[model]

    def block(self, region: Region) -> list[Expected | None]:
        start = tuple([cut.start for cut in region])
        blocks = self._blocks.get(start) or self._bounded(region)
        # The first gives the shapes. A narrow kernel's are needed again, for the test of typical error.
        if not any(start) or (self.model.narrow and max(map(math.prod, self.shapes)) <= _KEPT):
            self._blocks[start] = blocks
        return blocks

    def simulate(self, region: Region, simulation: Simulation) -> dict[int, Array]:
        """What one correct kernel could give, for each output that is wanted."""
        return {i: block.value for i, block in enumerate(self._evaluate(region, Trace(simulation))) if block}

    def blocks(self) -> Iterator[tuple[Region, list[Expected | None]]]:
        return ((region, self.block(region)) for region in self.regions)

    def _independent_axes(self) -> tuple[Mapping[str, Any], Shape]:
        arrays = {name: given.data for name, given in self.inputs.items()}
        if self.op.independent is None or all(array.size <= 2 * BLOCK_ELEMENTS for array in arrays.values()):
            return {}, ()
        axes = _cuttable(self._call(self.op.independent, arrays), arrays)
        along = [tuple(1 if i is None else arrays[name].shape[i] for i in own) for name, own in axes.items()]
        return axes, self._call(lambda **_: np.broadcast_shapes(*along), {})

    def _regions(self) -> list[Region]:
        if not math.prod(self.extents) or not self.extents:
            return [()]
        # An input that every block reads whole, like a matmul's weights, must not outweigh the block.
        sizes = {True: [1], False: [0]}
        for name, given in self.inputs.items():
            sizes[any(i is not None for i in self.axes.get(name, ()))].append(given.data.size)
        size = max(sizes[True])
        wanted = max(BLOCK_ELEMENTS * (_THREADED_SCALE if self.threaded else 1), min(max(sizes[False]) // 4, 1 << 20))
        cuts: list[list[slice]] = []
        for extent in self.extents:
            if size <= wanted:
                break
            size //= extent
            step = max(1, wanted // max(size, 1))
            cuts.append([slice(start, min(start + step, extent)) for start in range(0, extent, step)])
        return list(itertools.product(*cuts))

    def _bounded(self, region: Region) -> list[Expected | None]:
        blocks = self._evaluate(region, notes := Trace())
        if not (notes.overflowed and self.model.ieee) or self.model.overflows:
            return blocks
        # What follows an overflow has no bound. But where the true result is out of range too, infinity is due.
        for block, unlimited in zip(blocks, self._evaluate(region, Trace(unlimited=True)), strict=True):
            if block and unlimited and unlimited.overflows is not None:
                due = unlimited.overflows & np.isinf(unlimited.value)
                if self._has_infinity or notes.met_pole:  # an exact infinity, such as a mask's, is no overflow
                    due = due & (block.budget != 0)
                block.value, block.budget = np.where(due, unlimited.value, block.value), np.where(due, 0, block.budget)
                block.overflows = due if block.overflows is None else due | block.overflows
        return blocks

    @cached_property
    def _has_infinity(self) -> bool:
        return any(np.isinf(given.data).any() for given in self.inputs.values() if given.dtype.is_float)

    def _evaluate(self, region: Region, notes: Trace) -> list[Expected | None]:
        notes.model = self.model
        with np.errstate(all="ignore"), tracing(notes):
            np.setbufsize(_BUFFER)
            result = self._call(self._function, {name: self._input(name, region) for name in self.inputs})
            results = list(result) if isinstance(result, tuple | list) else [result]
            wanted = list(itertools.zip_longest(results[: len(self.outputs)], self.outputs))
            if any(value is None and dtype is not None for value, dtype in wanted):
                given = sum(value is not None for value in results)
                message = f"the case has {count(len(self.outputs), 'output')}, but {self.op.name} gives {given} here"
                raise UserError(message, self.place)
            return [None if dtype is None else self._stored(value, dtype) for value, dtype in wanted]

    def _input(self, name: str, region: Region) -> Bounded:
        data, dtype, drawn = self.inputs[name]
        index: list[Any] = [slice(None)] * data.ndim
        for cut, axis in zip(region, self.axes.get(name, ()), strict=False):
            if axis is not None and data.shape[axis] > 1:
                index[axis] = cut
        data = data[(*index, ...)]
        data.flags.writeable = False
        return entered(self.model, Input(data, dtype, drawn), name in self.op.tables)

    def _stored(self, result: Any, dtype: DType) -> Expected:
        model, notes = self.model, trace()
        if not isinstance(result, Bounded | np.ndarray | np.generic | int | float):
            message = f"{self.op.name} must return an array or a tuple of arrays, not {type(result).__name__}"
            raise UserError(message, self.place)
        x = result if isinstance(result, Bounded) else Bounded(model, 0.0).lift(result)
        if not dtype.is_float:
            # Fractions are cut off, as in C, WGSL and ONNX. An op that gives none has done its own rounding.
            if dtype.numpy.kind != "b" and not x.discrete and (np.abs(np.trunc(x.value) - x.value) > 0).any():
                x = monotone(np.trunc, sharpened(x))
            inside = dtype.covers(x.data)
            return Expected(x.data if x.discrete else x.value, np.where(inside, x.spread, np.inf), x.accept, notes)
        # Integers are exact in any order. A narrow last step is only the store, made early.
        exact_up_to = 1 / (F32 if dtype is model.steps else model.steps).unit
        if x.whole <= exact_up_to and not model.fast_math and not notes.simulation:
            x = Bounded(model, x.data)
        if isinstance(dtype, Minifloat):
            value, budget, overflows = as_output(_approximated(x), dtype)
            return Expected(value, budget, x.accept, notes, overflows)
        stored = converted(x, dtype, storing=True)
        value, budget = stored.value, stored.spread
        if model.relative or model.absolute:
            allowed = model.absolute + model.relative * np.where(np.isfinite(value), np.abs(value), 0)
            budget = budget + allowed
            if notes.simulation and notes.simulation.leans:
                value = value - np.copysign(allowed, value)
        if self.keeps_nan and model.ieee:
            budget = np.where(np.isnan(value), 0, budget)
        expected = Expected(value, budget, x.accept, notes)
        return expected if notes.simulation else _in_range(expected, dtype, model.ieee, x.unsigned)

    def _call(self, function: Callable[..., Any], arrays: Mapping[str, Any]) -> Any:
        try:
            return function(**arrays, **self.attrs)
        except UserError as error:  # a graph that cannot be judged, which already says why
            raise type(error)(error.message, error.place or self.place) from None
        except MemoryError:
            raise UserError(f"{self.op.name} needs more memory than there is", self.place) from None
        except (Exception, SystemExit) as error:
            shapes = ", ".join(f"{name} {list(given.data.shape)}" for name, given in self.inputs.items())
            place = None if self.op.file is None else raised_at(error, self.op.file)
            raise UserError(f"{self.op.name} cannot take {shapes}: {error}".strip(), place or self.place) from None
