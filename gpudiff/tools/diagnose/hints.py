"""The lines that a failure gets: what its wrong values look like, and when and where it happens."""

import contextlib

import numpy as np

from gpudiff.engine.verdicts import SAMPLED_REMARK
from gpudiff.oracle.overflow import safe_inputs
from gpudiff.results.model import NUMERIC, Check
from gpudiff.results.summary import Row
from gpudiff.tools.diagnose import symptoms
from gpudiff.tools.diagnose.bench import Bench, Spent, spread
from gpudiff.tools.diagnose.inputs import input_range
from gpudiff.tools.diagnose.places import places
from gpudiff.tools.diagnose.sample import Sample, samples_of
from gpudiff.tools.diagnose.space import setup_of
from gpudiff.tools.diagnose.triggers import triggers

WRONG_OUTPUT = ("value", "nonfinite", "overflow", "unwritten")
FLAKY = "not repeatable: a failing check passed when run again, so suspect a race or uninitialised memory"
FINITE_MATH = "fails only on infinite inputs, which its compiler may assume never occur"
_SAMPLES, _SAMPLE_SIZE = 5, 1 << 14
_CLAUSES = 2


def what(bench: Bench, reason: str) -> str | None:
    if reason == "overflow":
        return _safe_inputs(bench)
    if reason not in WRONG_OUTPUT:
        return None
    failures = bench.having("fail")
    clauses: list[str] = []
    vague: list[str] = []  # only where there is room
    with contextlib.suppress(Spent), np.errstate(all="ignore"):
        samples = _samples(bench, _chosen([check for check in failures if check.reason == reason]))
        if samples and reason == "unwritten":
            clauses += symptoms.left_alone(bench, samples)
        elif samples:
            clauses += [*symptoms.constant(samples), *symptoms.misplaced(samples), *symptoms.row_factors(samples)][:1]
            clauses[:0] = symptoms.stray_reads(bench, samples)
            if not any(symptoms.SAME_FACTOR in clause for clause in clauses):  # which rounding never gives
                vague += symptoms.close(failures)
        if any(places(samples)):
            # One fault is often of two kinds, such as NaN past a buffer's end and a wrong value inside it.
            others = _modest([check for check in failures if check.reason in WRONG_OUTPUT and not check.stress])
            wider = [check for check in spread(others, 2 * _SAMPLES) if all(s.check.id != check.id for s in samples)]
            clauses[1:1] = places(samples + _samples(bench, wider, samples[0].output))
        if len(clauses) < _CLAUSES and len(bench.planned) > 1:
            clauses += input_range(bench, reason)
    return "; ".join((clauses + vague)[:_CLAUSES]) or None


def _safe_inputs(bench: Bench) -> str | None:
    """Says which inputs do not overflow, going by each pattern's largest failure: a longer sum overflows sooner."""
    largest = {check.values: check for check in bench.having("fail") if check.reason == "overflow"}
    with contextlib.suppress(Spent):
        trials = bench.trials([setup_of(check) for check in largest.values()])
        return safe_inputs([trial.reference(trial.attempts[0].model) for trial in trials])
    return None


def only_infinite(bench: Bench) -> str | None:
    """Whether the kernel is wrong only on inputs that its API lets a compiler rule out."""
    failures = bench.having("fail")
    with contextlib.suppress(Spent):
        for check in {check.values: check for check in reversed(failures)}.values():
            [trial] = bench.trials([setup_of(check)])
            floats = [given.data for given in trial.inputs.values() if given.dtype.is_float]
            if check.reason not in NUMERIC or trial.attempts[0].model.ieee or all(np.isfinite(x).all() for x in floats):
                return None
        return FINITE_MATH
    return None


def _samples(bench: Bench, checks: list[Check], output: int | None = None) -> list[Sample]:
    samples = samples_of(bench.trials([setup_of(check) for check in checks]), output)
    return [sample for sample in samples if sample.wrong.any()]


def _modest(failures: list[Check]) -> list[Check]:
    modest = [check for check in failures if check.size <= _SAMPLE_SIZE]
    return modest if len(modest) > 2 else sorted(failures, key=lambda check: check.size)[:3]


def _chosen(failures: list[Check]) -> list[Check]:
    """Picks failures to look at: the plainest values at all sizes, the last in order, and the one furthest out."""
    modest = _modest(failures)
    plain = [check for check in modest if check.values == modest[0].values]
    pool = plain if len(plain) >= _SAMPLES else [check for check in modest if check.stress == modest[0].stress]
    chosen = [*pool[:3], *spread(pool, _SAMPLES), *modest[-2:], max(modest, key=lambda check: check.ulp or 0)]
    return list({check.id: check for check in chosen}.values())


def when(bench: Bench, row: Row) -> str | None:
    clauses = list(triggers(bench))
    if not bench.simulated and (others := _passing_devices(row, bench.device)):
        clauses.append(f"the same checks pass on {' and '.join(others)}")
    return "; ".join(clauses) or None


def _passing_devices(row: Row, device: str) -> list[str]:
    """Lists the devices that have no failure at all, and passed the checks that fail on this one."""
    failing = {setup_of(check).name for check in row.cells[device].failures}
    passing = {
        other: {setup_of(c).name for c in cell.checks if c.status == "pass" and c.remark != SAMPLED_REMARK}
        for other, cell in row.cells.items()
        if not cell.failures
    }
    return [other for other, names in passing.items() if failing <= names]
