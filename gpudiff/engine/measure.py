"""Measured precision: the strictest model that all of a kernel's checks fit, on each device."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, get_args

from msgspec import UNSET

from gpudiff.engine.trial import Attempt, Trial
from gpudiff.formats import F64
from gpudiff.judge.verdict import compare
from gpudiff.oracle import PrecisionModel
from gpudiff.results.model import Check, KernelEntry, Measured, loosest

_PRECISIONS: dict[Measured, dict[str, Any]] = {"f32": {"intermediates": "f32"}, "mixed": {}}
# What each kernel has needed on each device, so that no check tries a model that another has ruled out.
Needs = dict[tuple[str, str, str], Measured]


def measure(trial: Trial, attempt: Attempt, needs: Needs) -> None:
    """Sets `needs` in the attempt's check, if that passed."""
    check = attempt.check
    key = check.case, check.kernel, check.device
    if check.status == "fail":
        needs[key] = "declared"  # a kernel that fails has no measured precision, only advice
    elif check.status == "pass":
        order = get_args(Measured)
        untried = order[order.index(needs.get(key, "f32")) :]
        check.needs = needs[key] = next(rung for rung in untried if _fits(trial, attempt, rung))


def _fits(trial: Trial, attempt: Attempt, rung: Measured) -> bool:
    if rung == "declared":
        return True
    model = trial.model(_PRECISIONS[rung], attempt.device, attempt.programs)
    if _judges_alike(trial, model, attempt.model):
        return True
    parts = [part for answer in attempt.answers for part in answer.comparisons.values()]
    if attempt.model.narrow and not attempt.check.unjudged and not any(part.suspect for part in parts):
        return True  # as accurate as its dtype allows
    compare(trial.reference(model), answers := [answer.again() for answer in attempt.answers])
    return all(answer.wrong is None for answer in answers)


def _judges_alike(trial: Trial, one: PrecisionModel, other: PrecisionModel) -> bool:
    """Says whether two models give the same budgets. What is `pinned` matters only inside a graph, and to f64."""
    if trial.case.graph or any(given.dtype is F64 for given in trial.inputs.values()):
        return one == other
    return replace(one, pinned=other.pinned) == other


def record(kernels: Sequence[KernelEntry], checks: Iterable[Check]) -> None:
    """Sets each kernel's measured precision, and clears its checks' own, which depend on the order that they ran in."""
    by_name, failed = {(kernel.case, kernel.name): kernel for kernel in kernels}, set()
    for check in checks:
        measured = by_name[check.case, check.kernel].measured
        if check.status == "fail":
            failed.add((check.case, check.kernel, check.device))
        elif check.needs is not UNSET:
            measured[check.device] = loosest(check.needs, measured.get(check.device, "f32"))
            check.needs = UNSET
    for case, name, device in failed:
        by_name[case, name].measured.pop(device, None)
