"""Which failures get looked into, in what order, and for how long."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from gpudiff.case import Case
from gpudiff.engine import Options, Session
from gpudiff.judge.verdict import failure_detail
from gpudiff.results.harm import harm
from gpudiff.results.model import Check, Diagnosis, Results
from gpudiff.results.summary import Cell, Row, summarise
from gpudiff.results.wording import kinds
from gpudiff.tools.diagnose import hints
from gpudiff.tools.diagnose.advice import advise
from gpudiff.tools.diagnose.bench import Allowance, Bench, Quota, Spent
from gpudiff.tools.diagnose.shrink import nearest_pass, shrink
from gpudiff.tools.diagnose.space import setup_of

if TYPE_CHECKING:
    from gpudiff.engine.models import FailedNodes

UNEXPECTED, EXPECTED = Quota(8000, 40), Quota(3000, 10)  # for a whole run
ADVICE = Quota(100_000, 120)
# Checks of one kernel on one device. Each stage has its own, so that none starves the next.
_SHRINKING, _TRIGGERS, _LOOKING = 250, 300, 100
_MOST_CAUSES = 12  # among the failing nodes of models
_NOT_RERUN = {"timeout", "compile"}
_ONLY_LATER = "a check that crashed passes by itself, so suspect what an earlier launch leaves behind, or a race"


def diagnose(
    session: Session,
    cases: "Sequence[Case | FailedNodes]",
    results: Results,
    options: Options | None = None,
    quota: Quota | None = None,
) -> None:
    """Fills `results.diagnoses` as it goes, so an interrupt keeps what was learnt.

    `options` are those of the run. `quota` replaces the allowance for the whole run.
    """
    if not results.complete or all(check.status != "fail" for check in results.checks):
        return
    options = options or Options(seed=results.seed, effort=results.effort)
    for failed in [each for each in cases if not isinstance(each, Case)][:_MOST_CAUSES]:
        from gpudiff.tools.diagnose.nodes import diagnose_nodes

        results.diagnoses.append(diagnose_nodes(session, failed, options, diagnose))
    kernels = {f"{case.name}/{k.name}": (case, k) for case in cases if isinstance(case, Case) for k in case.kernels}
    rows = [row for row in summarise(results) if row.name in kernels]
    simulators = {device.id for device in results.devices if device.sampled}
    for verdict, default in (("fail", UNEXPECTED), ("caught", EXPECTED)):
        whole, benches = Allowance(quota or default), []
        for row, cell in _in_turn(rows, verdict, simulators):
            benches.append(bench := Bench(session, options, *kernels[row.name], cell.checks, whole))
            results.diagnoses += _of_replay(bench, row) if results.selection.only else _of_kernel(bench, row)
        # Advice needs all of a kernel's checks. A known bug needs none.
        if benches and not rows[0].partial and (quota or verdict == "fail"):
            whole = whole if quota else Allowance(ADVICE)
            for bench in benches:
                _add_advice(bench, whole, results.diagnoses)


def _add_advice(bench: Bench, allowance: Allowance, diagnoses: list[Diagnosis]) -> None:
    bench.begin_with(allowance)
    if bench.simulated or not (advice := advise(bench)):
        return
    key = bench.case.name, bench.kernel.name, bench.device
    if not (first := next((d for d in diagnoses if (d.case, d.kernel, d.device) == key), None)):
        diagnoses.append(first := Diagnosis(*key, kinds(bench.having("fail"))[0]))
    first.hints.append(str(advice))
    first.precision = advice.keys


def _in_turn(rows: list[Row], verdict: str, simulators: set[str]) -> Iterator[tuple[Row, Cell]]:
    """Order the cells: each kernel's first device before any's second, and then by harm. A known bug gets one."""
    turns = []
    for row in rows:
        devices = [device for device, cell in row.cells.items() if cell.verdict == verdict]
        devices.sort(key=lambda device: device in simulators)
        turns += [(turn, row, device) for turn, device in enumerate(devices[: 1 if verdict == "caught" else None])]
    turns.sort(key=lambda item: max(map(harm, item[1].cells[item[2]].failures)), reverse=True)
    return ((row, row.cells[device]) for _, row, device in sorted(turns, key=lambda item: item[0]))


def _of_replay(bench: Bench, row: Row) -> Iterator[Diagnosis]:
    bench.begin(_LOOKING)
    reason = str(bench.having("fail")[0].reason)
    if found := hints.what(bench, reason):
        yield Diagnosis(row.kernel.case, row.kernel.name, bench.device, reason, hints=[found])


def _of_kernel(bench: Bench, row: Row) -> Iterator[Diagnosis]:
    reasons = kinds(bench.having("fail"))
    found = [Diagnosis(row.kernel.case, row.kernel.name, bench.device, reason) for reason in reasons]
    # A kernel that has hung once may hang at any new point.
    probed = [] if "timeout" in reasons else [diagnosis for diagnosis in found if diagnosis.reason not in _NOT_RERUN]
    if "crash" in reasons and probed and _crashes_only_later(bench):  # no one check shows that, so it cannot be shrunk
        found[reasons.index("crash")].hints, probed = [_ONLY_LATER], []
    for diagnosis in probed:
        bench.begin(_SHRINKING)
        shrink(bench, diagnosis.reason)
    bench.begin(_TRIGGERS if probed == found else 0)
    when = hints.when(bench, row)
    bench.begin(_LOOKING if probed == found else 0)
    finite = hints.only_infinite(bench)
    for diagnosis in probed:
        bench.begin(_LOOKING)
        _complete(bench, diagnosis)
    said: set[str] = set()
    for diagnosis in found:
        diagnosis.hints = [line for line in (*diagnosis.hints, when, finite) if line and line not in said]
        said.update(diagnosis.hints)
        if diagnosis.smallest or diagnosis.hints:
            yield diagnosis


def _crashes_only_later(bench: Bench) -> bool:
    """Runs the simplest crash again, twice. If the first try crashes, the second is the first launch of a process."""
    crash = next(check for check in bench.having("fail") if check.reason == "crash")
    bench.begin(_LOOKING)
    with contextlib.suppress(Spent):
        return any(_again(bench, crash).status == "pass" for _ in range(2))
    return False


def _complete(bench: Bench, diagnosis: Diagnosis) -> None:
    # Testing the triggers may have met a simpler failure.
    with contextlib.suppress(Spent):
        smallest = next(check for check in bench.having("fail") if check.reason == diagnosis.reason)
        again = _again(bench, smallest)
        if again.status == "pass":
            diagnosis.hints = [hints.FLAKY]
        elif again.reason == diagnosis.reason:
            what = hints.what(bench, diagnosis.reason)
            diagnosis.smallest, diagnosis.hints = again, [what] if what else []
            if nearest := nearest_pass(bench, smallest):
                diagnosis.nearest_pass = replace(nearest)


def _again(bench: Bench, check: Check) -> Check:
    """Runs a check again, and adds its detail. What is reported as the smallest must fail when the user replays it."""
    [trial] = bench.trials([setup_of(check)])
    [attempt] = trial.attempts
    if attempt.answer:
        attempt.check.detail = failure_detail(trial.reference(attempt.model), attempt.answer)
    return attempt.check
