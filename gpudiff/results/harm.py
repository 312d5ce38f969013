"""How much harm a failure does. The terminal, the report and the summaries for CI all rank by this."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpudiff.results.model import NUMERIC, Check, Diagnosis, Results
from gpudiff.results.nodes import by_cause, cause_of, spoilt_share
from gpudiff.results.summary import Cell, Row
from gpudiff.text import percent

SLIGHT = 10.0  # in budgets: a smaller error is more often lost precision than a wrong formula
_UNBOUNDED = 1e20  # an error over a budget of zero
_TINY_BUDGET = 1e6  # a budget counts as 0 if this many of it make a ULP of the largest output
_GROSS_SHARE = 0.01  # of a model's largest output
_F32_BUDGET = 1e-6  # as a share of a value, roughly: it ranks a model's error among those of kernels
_LOUD = ("crash", "timeout", "compile")

_WORDS = {
    "imprecise": "imprecise",
    "overflow": "a step overflows",
    "nonfinite": "NaN or infinity",
    "unwritten": "output not written",
    "overrun": "memory overrun",
    "input-changed": "changes an input",
    "unstable": "results vary",
    "race": "data race",
    "crash": "crash",
    "timeout": "timeout",
    "compile": "does not compile",
}


def harm(failure: Check) -> tuple[int, float]:
    """Return a key that is larger for a more harmful failure.

    A wrong result that nobody notices does more harm than a failure that announces itself. So the order is: faults of
    memory and races; gross errors on ordinary inputs; crashes and the like; gross errors under stress; slight errors.
    Within each, the larger error comes first.
    """
    if failure.reason in _LOUD:
        return 2, 0.0
    if failure.reason not in NUMERIC:
        return 4, 0.0
    size = _UNBOUNDED if failure.worst is None else failure.worst  # an output of the wrong shape has no error
    size = _ulp_instead(failure) or size
    if failure.reason == "imprecise" or (failure.reason == "value" and size < SLIGHT):
        return 0, size
    return 1 if failure.stress else 3, size


class Harm(NamedTuple):
    rank: tuple[int, float]  # larger for more harm
    words: str
    check: Check


def most_harmful(results: Results, cell: Cell, among: Sequence[Check] = ()) -> Harm:
    """Find the most harmful of these failures; or else of all the cell's, with those that shrinking found."""
    failures, shares = list(among) or _with_shrunk(results, cell), dict(_spoilt_shares(results, cell))
    rank, worst = max(((_rank(check, shares.get(check.id)), check) for check in failures), key=lambda pair: pair[0])
    words, share = describe_harm(worst), shares.get(worst.id)
    if share == 0:
        words += ", outputs unharmed"
    elif share and share >= _GROSS_SHARE:
        words = f"outputs off by {percent(share)}" if share < 10 else "outputs ruined"
    return Harm(rank, words, worst)


def _rank(failure: Check, share: float | None) -> tuple[int, float]:
    """A node counts for what it does to the model's outputs, where that is known."""
    if share == 0:
        return 0, -1 / (1 + harm(failure)[1])  # below every other, and still by size
    return max(harm(failure), (3, share / _F32_BUDGET)) if share and share >= _GROSS_SHARE else harm(failure)


def _spoilt_shares(results: Results, cell: Cell) -> Iterator[tuple[str, float | None]]:
    """Yield how far a model's outputs are off, for each wrong number in a node. A cause is tried at its first point."""
    for failures in by_cause(cell.failures).values() if cell.is_model else ():
        found = diagnosis_of_node(results, failures[0])
        for check in failures:
            if found and found.reach and check.point == failures[0].point and check.reason in NUMERIC:
                yield check.id, spoilt_share(found.reach)


def _with_shrunk(results: Results, cell: Cell) -> list[Check]:
    failures = unexcused(cell)
    reasons = {check.reason for check in failures}
    return failures + [d.smallest for d in diagnoses_of(results, failures[0]) if d.smallest and d.reason in reasons]


def failures_to_repeat(results: Results, row: Row) -> list[Check]:
    """Return the checks that fail a kernel, with those that shrinking found."""
    failing = [cell for cell in row.cells.values() if cell.verdict == "fail"]
    return list({check.id: check for cell in failing for check in _with_shrunk(results, cell)}.values())


def diagnosis_of_node(results: Results, failure: Check) -> Diagnosis | None:
    return next((d for d in diagnoses_of(results, failure) if (d.op, d.reason) == cause_of(failure)), None)


def diagnoses_of(results: Results, check: Check) -> list[Diagnosis]:
    """Return the diagnoses of a check's kernel on its device."""
    return [d for d in results.diagnoses if (d.case, d.kernel, d.device) == (check.case, check.kernel, check.device)]


def unexcused(cell: Cell) -> list[Check]:
    """Return the failures that `expect: fail` does not cover, or all if it covers each."""
    return [check for check in cell.failures if not cell.excuses(check)] or cell.failures


def describe_harm(failure: Check) -> str:
    """Say in a few words how large a failure is, such as "53,000x the budget, under stress"."""
    words = _size(failure) if failure.reason == "value" else _WORDS.get(str(failure.reason), "fails")
    return f"{words}, under stress" if failure.stress and failure.reason in NUMERIC else words


def _ulp_instead(failure: Check) -> float | None:
    """Where the budget is next to 0, as for a result that must be exact, a multiple of it says nothing of the harm."""
    if failure.reason == "value" and failure.worst and failure.ulp and failure.worst > _TINY_BUDGET * failure.ulp:
        return failure.ulp
    return None


def _size(failure: Check) -> str:
    if ulp := _ulp_instead(failure):
        return f"off by {_figure(ulp)} ULP"
    if failure.worst is None or failure.worst >= _UNBOUNDED:
        return "wrong values"
    return f"{_figure(failure.worst)}x the budget"


def _figure(value: float) -> str:
    digits = 4 if 1 < value < 1.1 else 2  # just over the budget must not read as the budget itself
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,g}".replace("e+0", "e").replace("e+", "e")
