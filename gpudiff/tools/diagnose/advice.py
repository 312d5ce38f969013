"""Advice on `precision`. It is given only after all of the kernel's checks have passed with it.

A loose precision passes many faults too. So the errors must also behave as roundings do, and not be far too small.
"""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gpudiff.case import Kernel
from gpudiff.case.expression import Expression
from gpudiff.engine.tasks import Task, batched
from gpudiff.engine.trial import Trial
from gpudiff.formats import DTYPES
from gpudiff.judge.typical import share_of_typical
from gpudiff.plan.scope import Scope
from gpudiff.results.model import NUMERIC, Check
from gpudiff.results.summary import Cell
from gpudiff.tools.diagnose import rounding
from gpudiff.tools.diagnose.bench import Bench, Spent, spread
from gpudiff.tools.diagnose.space import setup_of

Keys = dict[str, Any]

_SAMPLES, _MODEST = 9, 1 << 17  # failures that are examined, and their elements
# Of the precision's typical error, which some failure's must reach. The typical kernel rounds at every step and term,
# and a real one may do so only once.
_SHARE = 0.02
_OVERFLOW, _REARRANGING = {"overflow": True}, {"rearranged": True}
_REARRANGED = "rearranged sums, as in Winograd's convolution or a total less a prefix"


class Advice(NamedTuple):
    name: str
    keys: Keys

    def __str__(self) -> str:
        keys = ", ".join(f"{key}: {'true' if value is True else value}" for key, value in self.keys.items())
        return f"fits {self.name} (if that is meant, declare `precision: {{{keys}}}`)"


def is_advice(hint: str) -> bool:
    return hint.startswith("fits ")


def advise(bench: Bench) -> Advice | None:
    """Returns the strictest precision that explains the kernel's failures."""
    reasons = {check.reason for check in bench.having("fail")}
    failures = [check for check in bench.having("fail") if check.reason != "overflow"]
    if not reasons <= NUMERIC or not all(DTYPES[check.dtype].is_float for check in failures):
        return None
    with contextlib.suppress(Spent), np.errstate(all="ignore"):
        if not failures:
            return _verified(bench, Advice("f16 steps that overflow", _OVERFLOW))
        # Sums are exact on `balanced` inputs, so a failure there says nothing for a lower precision.
        if not (samples := _samples([check for check in failures if check.values != "balanced"])):
            return None
        if rounding.truncated(bench, samples):
            return _verified(bench, Advice("rounding towards zero", {"rounding": "truncate"}))
        # The roundings of a sweep's narrow dtypes must not outvote a fault that shows in f32.
        wide = _samples([check for check in failures if check.dtype == "f32" and check.values != "balanced"])
        if wide and any(check.dtype != "f32" for check in failures) and not rounding.falls_afresh(bench, wide):
            return None
        afresh = cache(lambda of_sums: rounding.falls_afresh(bench, samples, of_sums))
        plausible = cache(lambda: _may_compute_in_f16(bench, samples))
        for candidate in _candidates(bench, failures):
            if "f16" in candidate.keys.values() and not plausible():
                continue
            telling = _explains(bench, candidate.keys, samples)
            if telling is False and "operands" in candidate.keys and not _may_rearrange(bench):
                break  # what follows is looser still
            of_sums = "accumulate" in candidate.keys and "intermediates" not in candidate.keys
            rounds = telling and (
                afresh(of_sums) or (list(candidate.keys) == ["accumulate"] and rounding.stalls(bench, samples))
            )
            if rounds and (advice := _verified(bench, candidate)):
                return advice
    return None


def _samples(failures: list[Check]) -> list[Check]:
    """Picks failures of all sizes, with plain values if there are enough, grossest first: that ends most tries."""
    modest = [check for check in failures if check.size <= _MODEST]
    if len(modest) < _SAMPLES // 2:  # one or two could behave as roundings by chance
        modest = sorted(failures, key=lambda check: check.size)[:_SAMPLES]
    plain = [check for check in modest if check.values == "normal"]
    chosen = spread(plain if len(plain) >= _SAMPLES // 2 else modest, _SAMPLES)
    return sorted(chosen, key=lambda check: -(check.worst or 0))


def _may_rearrange(bench: Bench) -> bool:
    return bench.case.op.name in ("conv", "conv_transpose", "cumsum") or bench.case.op.file is not None


def _may_compute_in_f16(bench: Bench, samples: list[Check]) -> bool:
    """Says whether anything points to f16. In a user's op, f16 loosens many steps at once, and so fits most faults."""
    inputs = [view for check in samples for view in Scope(bench.case, check.point).inputs().values()]
    types = {view.dtype for view in inputs if view.type.is_float} | {check.dtype for check in samples}
    return bench.case.op.file is None or types != {"f32"} or rounding.gives_f16(bench, samples)


def _candidates(bench: Bench, failures: list[Check]) -> Iterator[Advice]:
    """Yields the precisions that might explain the failures, from strict to loose."""
    case = bench.case
    narrow = next((check for check in failures if check.dtype != "f32"), failures[0])
    scope, tensors = Scope(case, narrow.point), (*case.outputs.values(), *case.inputs.values())
    # In the case's own words, so that it holds for each dtype of a sweep.
    halves = [t.dtype for t in tensors if t.dtype and scope.dtype(t.dtype).computes and scope.dtype(t.dtype).bits < 32]
    stored = next((dtype.text for dtype in halves if scope.dtype(dtype).name == narrow.dtype), "f16")
    if any(view.type.coarse for view in scope.inputs().values()):
        yield Advice("the short sums of fp8 tensor cores", {"accumulate": "f22"})
    summed = f"{stored} accumulation" if stored in DTYPES else "accumulation in the tensors' type"
    tf32, own = Advice("f16 or tf32 operands", {"operands": "tf32"}), Advice(summed, {"accumulate": stored})
    rearranged = [Advice(_REARRANGED, _REARRANGING)] if _may_rearrange(bench) else []
    if narrow.dtype != "f32":
        yield from (tf32, own, *rearranged)
    elif any(check.values == "normal" for check in failures):
        yield from (tf32, *rearranged, own)
    elif all(check.stress for check in failures):  # f16 sums or steps would show on ordinary inputs too
        yield from (*rearranged, tf32)
        return
    else:  # narrow operands would show on normal inputs too
        yield from (*rearranged, tf32, own)
    if narrow.dtype != "f32" and any(check.dtype == "f32" for check in failures):
        yield Advice(f"tf32 operands, and {summed}", tf32.keys | own.keys)
        yield Advice("f16 accumulation", {"accumulate": "f16"})
    if narrow.dtype != "bf16":
        yield Advice("f16 intermediates", {"intermediates": "f16"})
        yield Advice("f16 arithmetic", {"accumulate": stored, "intermediates": stored})
    yield Advice("bf16 operands", {"operands": "bf16"})
    if not all(scope.dtype(tensor.dtype).is_float for tensor in case.inputs.values()):
        yield Advice("8-bit operands", {"operands": "q8"})  # only quantised weights call for it
    yield from (Advice(f"tf32 operands, and {_REARRANGED}", tf32.keys | _REARRANGING) for _ in rearranged)


def _declaring(kernel: Kernel, keys: Keys) -> Kernel:
    formats = ("accumulate", "intermediates", "operands")
    values: Keys = {key: Expression(value, kernel.place) if key in formats else value for key, value in keys.items()}
    return dataclasses.replace(kernel, precision=dataclasses.replace(kernel.precision, **values))


def _tried(bench: Bench, keys: Keys, checks: Sequence[Check]) -> Iterator[Trial]:
    kernel = _declaring(bench.kernel, keys)
    for batch in batched(Task(setup_of(check), [(kernel.name, bench.device)]) for check in checks):
        yield from bench.trials([task.setup for task in batch], kernel=kernel)


def _explains(bench: Bench, keys: Keys, samples: list[Check]) -> bool | None:
    """Whether the samples' errors are of the size that these keys allow. None if they are larger."""
    telling = False
    for checks in (samples[:1], samples[1:]):
        for trial in _tried(bench, keys | _OVERFLOW, checks):
            [attempt] = trial.attempts
            if attempt.check.status == "fail" or not attempt.answer:
                return None
            # An error that fails in a narrow output is already as large as a narrow rounding.
            telling = telling or attempt.check.dtype != "f32" or "rearranged" in keys
            telling = telling or share_of_typical(trial.reference(attempt.model), attempt.answer.arrays) >= _SHARE
    return telling


def _verified(bench: Bench, advice: Advice) -> Advice | None:
    """Returns the advice if all the checks pass under it, with `overflow` added if they need that."""
    failures = bench.having("fail")
    if "overflow" not in advice.keys and any(check.reason == "overflow" for check in failures):
        advice = advice._replace(keys=advice.keys | _OVERFLOW)
    seen: dict[str, Check] = {}
    for trial in _tried(bench, advice.keys, [*failures, *(c for c in bench.planned if c.status in ("pass", "weak"))]):
        check = seen[trial.attempts[0].check.id] = trial.attempts[0].check
        if check.reason == "overflow":
            return _verified(bench, advice._replace(keys=advice.keys | _OVERFLOW))
        if check.status in ("fail", "skip"):
            return None
    cell = Cell([seen.get(check.id, check) for check in bench.planned])
    return advice if cell.verdict == "pass" else None
