"""Which failures get looked into, in what order, and for how long."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gpudiff.case import Case
from gpudiff.diagnose.bench import Allowance, Bench, Spent
from gpudiff.diagnose.shrink import nearest_pass, shrink
from gpudiff.diagnose.space import setup_of
from gpudiff.engine import Session
from gpudiff.judge.verdict import failure_detail
from gpudiff.results.model import Check, Diagnosis, Results
from gpudiff.results.summary import summarise


class Limits(NamedTuple):
    checks: int = 6000
    seconds: float = 30


def diagnose(session: Session, cases: Sequence[Case], results: Results, limits: Limits | None = None) -> None:
    """Fills `results.diagnoses` as it goes, so an interrupt keeps what was learnt."""
    if not results.complete or results.selection.only:
        return
    whole = Allowance(*(limits or Limits()))
    kernels = {f"{case.name}/{kernel.name}": (case, kernel) for case in cases for kernel in case.kernels}
    cells = [(row, device, cell) for row in summarise(results) for device, cell in row.cells.items() if cell.failures]
    for row, device, cell in sorted(cells, key=lambda item: item[2].verdict != "fail"):
        bench = Bench(session, *kernels[row.name], device, cell.checks, Allowance(150, 5, whole))
        reasons = dict.fromkeys(str(check.reason) for check in bench.having("fail"))
        for reason in reasons if not reasons.keys() & {"timeout", "compile"} else ():
            smallest = shrink(bench, next(c for c in bench.having("fail") if c.reason == reason))
            found = Diagnosis(row.kernel.case, row.kernel.name, device, reason, _detailed(bench, smallest))
            found.nearest_pass = nearest_pass(bench, smallest)
            results.diagnoses.append(found)


def _detailed(bench: Bench, check: Check) -> Check:
    with contextlib.suppress(Spent):
        for trial in bench.trials([setup_of(check)]):
            if answer := trial.attempts[0].answer:
                return replace(check, detail=failure_detail(trial.reference(trial.attempts[0].model), answer))
    return replace(check)
