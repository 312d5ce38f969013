"""One pass over a recording's steps, with bounds or as a simulation."""

import dataclasses
import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import as_strided
from torch.utils._pytree import tree_map_only

from gpudiff.formats import F32, Array, DType, Shape
from gpudiff.formats.tensors import dtype_of
from gpudiff.oracle.bounded import Bounded
from gpudiff.oracle.precision import PrecisionModel
from gpudiff.oracle.pytorch import generic
from gpudiff.oracle.pytorch.generic import AtenCall
from gpudiff.oracle.pytorch.record import READERS, Recording, Slot, Step
from gpudiff.oracle.pytorch.steps import data_operands, evaluate
from gpudiff.oracle.rounding import narrowed
from gpudiff.oracle.rules import Unbounded
from gpudiff.oracle.trace import trace

Layout = tuple[Shape, Shape, int]
Choices = dict[tuple[int, int], Bounded]  # the results that are not floats, by their step and their place in it

_FACTS = ("statistic", "unsigned", "least", "is_mask")  # which hold for any view of an array
# This simulation regroups no sums. Eager PyTorch does not, so its roundings of nearly equal values all lean one way.
_IN_ORDER = ("literal", 2)
_wide = lru_cache(maxsize=64)(lambda model: dataclasses.replace(model, storage=F32, operands="f32"))


def _layout(slot: Slot) -> Layout:
    return slot.shape, slot.strides, slot.offset


def _addresses(layout: Layout) -> Array:
    shape, strides, offset = layout
    end = offset + sum(max(size - 1, 0) * stride for size, stride in zip(shape, strides, strict=True))
    return as_strided(np.arange(offset, end + 1), shape, [8 * stride for stride in strides])


def _places(held: Layout, wanted: Layout) -> Array:
    """For each element of one view of a storage, its flat place in another view, or -1."""
    own, others = _addresses(held), _addresses(wanted)
    places = np.full(max(own.max(initial=0), others.max(initial=0)) + 1, -1)
    places[own] = np.arange(own.size).reshape(own.shape)
    return np.asarray(places[others])


class Evaluation:
    """It holds an array for each storage that a later step reads.

    The evaluation with bounds fills `choices`. A simulation replays them, and tips those masks that were in doubt.
    """

    def __init__(self, recording: Recording, inputs: Mapping[str, Bounded], common: set[DType], choices: Choices):
        self.recording, self.common, self.choices = recording, common, choices
        self.model: PrecisionModel = next(iter(inputs.values())).model
        self.done = 0  # steps
        self.is_undecided = False  # the reference took a branch that rounding could tip
        slots = recording.inputs
        self._memory = {slot.storage: (slot, inputs[name]) for name, slot in slots.items()}
        self._from_inputs = {slot.storage for slot in slots.values() if slot.dtype.is_floating_point}
        self._last_use = {
            slot.storage: i
            for i, step in enumerate(recording.steps)
            for slot in (*step.operands, *step.results)
            if slot
        }
        self._last_use |= {slot.storage: len(recording.steps) for slot in recording.outputs if slot}

    def read(self, slot: Slot) -> Bounded:
        if not math.prod(slot.shape):
            return Bounded(self.model, np.zeros(slot.shape, float if slot.dtype.is_floating_point else _name(slot)))
        held, whole = self._memory[slot.storage]
        if held.dtype != slot.dtype:
            raise Unbounded("gpudiff has no budget for reading a tensor's bits as another type")
        if _layout(held) == _layout(slot):
            return whole
        view: Any = np.take(whole, _places(_layout(held), _layout(slot)))
        for fact in _FACTS:
            setattr(view, fact, getattr(whole, fact))
        return view  # type: ignore[no-any-return]

    def write(self, slot: Slot, value: Any) -> None:
        held, whole = self._memory.get(slot.storage, (slot, value))
        if _layout(held) != _layout(slot):
            places = _places(_layout(slot), _layout(held))
            value = np.where(places >= 0, np.take(value, places.clip(0)), whole) if value.size else whole
        self._memory[slot.storage] = held, value

    def advance(self) -> None:
        """Takes the next step."""
        index, step = self.done, self.recording.steps[self.done]
        run, wanted = trace().simulation, {i: slot for i, slot in enumerate(step.results) if slot}
        is_float = {i: slot.dtype.is_floating_point for i, slot in wanted.items()}
        results = self._results(step) if not run or any(is_float.values()) else []
        for i, slot in wanted.items():
            if is_float[i]:
                if run and (run.kind, run.number) == _IN_ORDER:
                    results[i].carry = 0.0
                self.write(slot, results[i])
            elif run:
                self.write(slot, _tipped(self.choices[index, i], slot, index, run.number, run.kind))
            else:
                self.write(slot, results[i])
                self.choices[index, i] = results[i]
        for slot in step.operands:
            if self._last_use[slot.storage] == index:
                self._memory.pop(slot.storage, None)
        self.done += 1

    def _results(self, step: Step) -> list[Any]:
        operands = [] if step.name in generic.FACTORIES else step.operands
        slots = [slot for slot in step.results if slot]
        if step.is_backward or any(slot.storage in self._from_inputs for slot in operands):
            self._from_inputs.update(slot.storage for slot in slots)
            model = self.model
        else:  # a table of angles, say, is as precise as the reference makes it
            model = self.model if any(_is_narrow(slot) for slot in slots) else _wide(self.model)
        arrays = {slot: _under(model, self.read(slot)) for slot in step.operands}
        args, kwargs = tree_map_only(Slot, arrays.__getitem__, (step.args, step.kwargs))
        if step.name in READERS:
            self._note_reading(arrays)
            return []
        data = [arrays[slot] for slot in dict.fromkeys(data_operands(step))]
        results = evaluate(AtenCall(step.op, step.name, args, kwargs, model, data), step)
        listed = list(results) if isinstance(results, tuple | list) else [results]
        return [
            slot and self._typed(step, model, result, slot) for result, slot in zip(listed, step.results, strict=False)
        ]

    def _note_reading(self, arrays: Mapping[Slot, Bounded]) -> None:
        """The reference has turned these into Python values, as an `if` does."""
        for slot, x in arrays.items():
            if not slot.dtype.is_floating_point:
                self.is_undecided |= x.in_doubt or not x.discrete
            elif slot.storage in self._from_inputs and x.spread.any():
                raise Unbounded("turning a computed tensor into a Python number would drop its budget; keep the tensor")

    def _typed(self, step: Step, model: PrecisionModel, result: Any, slot: Slot) -> Any:
        """Returns a result in its slot's shape and kind, with the rounding that the reference itself makes."""
        if not math.prod(slot.shape):
            return self.read(slot)
        x: Any = result if isinstance(result, Bounded) else Bounded(model, result)
        if slot.dtype.is_floating_point:
            x = x.lift(x if isinstance(result, Bounded) else result)
            dtype = dtype_of(slot.dtype)
            if dtype and _is_narrow(slot) and x.held is not dtype:
                if dtype not in self.common:
                    x = narrowed(x, dtype, limit_of=dtype)
                elif step.name == "_to_copy" and model.steps is dtype and step.args[0].dtype != slot.dtype:
                    x = narrowed(x, dtype)
        elif slot.dtype == torch.bool and step.name == "_to_copy":
            x = x if step.args[0].dtype == torch.bool else x != 0
        elif x.discrete or step.name == "_to_copy" or not x.spread.any():
            x = x.astype(_name(slot)) if slot.dtype != torch.bool or not x.discrete else x
        return x if x.shape == slot.shape else np.broadcast_to(x, slot.shape)


def _name(slot: Slot) -> str:
    return str(slot.dtype).removeprefix("torch.")


def _is_narrow(slot: Slot) -> bool:
    return bool(slot.dtype.is_floating_point and slot.dtype.itemsize < 4)


def _under(model: PrecisionModel, x: Bounded) -> Bounded:
    if x.model is not model:
        x = _shallow(x)
        x.model = model
    return x


def _shallow(x: Bounded) -> Bounded:
    twin = object.__new__(Bounded)
    vars(twin).update(vars(x))
    return twin


def _tipped(choice: Bounded, slot: Slot, step: int, number: int, kind: str) -> Bounded:
    """The first simulation tips every doubt. Each pair of the others tips opposite halves."""
    if choice.discrete:
        return choice
    if slot.dtype != torch.bool:
        return Bounded(choice.model, np.nan_to_num(choice.value).astype(np.int64))
    coins = np.random.default_rng([step, number // 2]).integers(2, size=choice.shape) == number % 2
    tipped = (choice.spread != 0) & (coins | ((kind, number) == ("literal", 0))) & (kind != "leaning")
    return Bounded(choice.model, (choice.value != 0) ^ tipped)
