"""A PyTorch reference, as the function of the oracle's arrays that `Reference` calls.

A worst-case bound grows by about the root of its terms at each layer, and says nothing after two or three. So where a
sum's bound has grown loose and more steps depend on it, simulated kernels are run up to that step, and the bound is
cut down to many times their errors. The next layer's worst case starts from there.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from gpudiff.formats import Array, DType
from gpudiff.formats.tensors import to_tensor
from gpudiff.ops import Op
from gpudiff.oracle.bounded import Bounded
from gpudiff.oracle.precision import PrecisionModel
from gpudiff.oracle.pytorch import formulas, generic
from gpudiff.oracle.pytorch.evaluation import Choices, Evaluation
from gpudiff.oracle.pytorch.record import Recording, Slot, Step, record
from gpudiff.oracle.simulation import Simulation
from gpudiff.oracle.trace import Trace, trace, tracing

if TYPE_CHECKING:
    from gpudiff.oracle.reference import Input

_SHUFFLED, _LEANING = 6, 2  # simulations
_DEVIATIONS, _LEANS = 12, 2  # times their RMS error, and times the largest lasting one
# A bound is loose above this many roundings of the values. Where no comparison follows, it must pass a share too.
_LOOSE_ROUNDINGS, _LOOSE_SHARE = 8, 2.0**-9
_RESIDUE = 2.0**-26  # of a bound; float64's roundings are 2^-29 of f32's


class Traced:
    """A PyTorch reference as an op's function. Its first call records it, for every model and simulation after."""

    def __init__(self, op: Op, inputs: "Mapping[str, Input]", outputs: Sequence[DType | None]) -> None:
        self._op, self._inputs = op, inputs
        self._common = {given.dtype for given in inputs.values()}.intersection(filter(None, outputs))
        self._recording: Recording | None = None
        self._choices: dict[PrecisionModel, Choices] = {}

    def __call__(self, **arguments: Any) -> list[Bounded | None]:
        arrays = {name: arguments.pop(name) for name in self._inputs}
        if self._recording is None:
            tensors = {name: to_tensor(given.dtype.numbers(given.data)) for name, given in self._inputs.items()}
            self._recording = record(self._op.function, tensors, arguments)
        recording, model = self._recording, next(iter(arrays.values())).model
        evaluation = Evaluation(recording, arrays, self._common, self._choices.setdefault(model, {}))
        if trace().simulation:
            for _ in recording.steps:
                evaluation.advance()
        else:
            _bound(evaluation, arrays)
        outputs = [evaluation.read(slot) if slot else None for slot in recording.outputs]
        if trace().simulation:
            return outputs
        if evaluation.is_undecided:
            return [None if x is None else generic.unjudged(model, x.value) for x in outputs]
        drawn = all(given.drawn for given in self._inputs.values())
        return [x if x is None or x.discrete else _finished(x, drawn) for x in outputs]


def _finished(x: Bounded, drawn: bool) -> Bounded:
    # A NaN from values that gpudiff drew shows that they left the reference's domain.
    if drawn and (undefined := np.isnan(x.value)).any():
        return Bounded(x.model, x.value, np.where(undefined, np.inf, x.spread))
    # The gradient of a bias before a batch norm is 0. What float64 leaves of it is no value for a kernel to match.
    if x.error is not None and (np.abs(x.value) <= _RESIDUE * x.error).all() and (x.error < np.inf).all():
        return Bounded(x.model, np.zeros(x.shape), x.error)
    return x


def _sums(step: Step) -> bool:
    return step.name in formulas.SUMS or step.name in generic.SUMS


def _compares(step: Step) -> bool:
    floats = any(slot.dtype.is_floating_point for slot in step.operands)
    return floats and any(slot and not slot.dtype.is_floating_point for slot in step.results)


def _bound(evaluation: Evaluation, inputs: Mapping[str, Bounded]) -> None:
    steps, simulated = evaluation.recording.steps, None
    last_sum, last_test = (max((i for i, s in enumerate(steps) if kind(s)), default=-1) for kind in (_sums, _compares))
    for i, step in enumerate(steps):
        evaluation.advance()
        if not _sums(step) or i >= max(last_sum, last_test) or trace().erratic:
            continue
        loose = max(_LOOSE_ROUNDINGS * evaluation.model.step, 0 if i < last_test else _LOOSE_SHARE)
        for slot in step.results:
            if slot and slot.dtype != torch.bool and _is_loose(x := evaluation.read(slot), loose):
                simulated = simulated or _Simulated(evaluation, inputs)
                x.error = simulated.tightened(x, slot, evaluation.done)


def _is_loose(x: Bounded, share: float) -> bool:
    known = np.isfinite(x.value + x.spread)
    return x.error is not None and bool(x.error.sum(where=known) > share * np.abs(x.value).sum(where=known))


class _Simulated:
    """Simulated kernels that follow an evaluation, as far as it asks."""

    def __init__(self, leader: Evaluation, inputs: Mapping[str, Bounded]) -> None:
        runs = [Simulation("shuffled", i) for i in range(_SHUFFLED)] + [
            Simulation("leaning", i) for i in range(_LEANING)
        ]
        self._followers = [
            (Trace(run), Evaluation(leader.recording, _disturbed(inputs, run), leader.common, leader.choices))
            for run in runs
        ]

    def tightened(self, x: Bounded, slot: Slot, steps: int) -> Array:
        errors = []
        for notes, follower in self._followers:
            with tracing(notes):
                while follower.done < steps:
                    follower.advance()
                errors.append(np.abs(follower.read(slot).value - x.value))
        typical = np.sqrt(np.mean(np.square(errors[:_SHUFFLED]), 0))
        likely = _DEVIATIONS * typical + _LEANS * np.max(errors[_SHUFFLED:], 0)
        # A few simulations may all be lucky in one element, so none gets a smaller share of its bound than most do.
        shares = likely / x.spread
        known = np.isfinite(shares) & (x.spread < np.inf)
        usual = np.sqrt(np.mean(np.square(shares[known]))) if known.any() else 1.0
        return np.where(known, x.spread * np.minimum(np.maximum(shares, usual), 1), x.spread)


def _disturbed(inputs: Mapping[str, Bounded], run: Simulation) -> dict[str, Bounded]:
    """Returns the inputs without bounds. One that a declaration lets a kernel round is moved by that much."""
    return {
        name: x if x.error is None else Bounded(x.model, x.value + x.error * run.noise(x.value), None, x.whole)
        for name, x in inputs.items()
    }
