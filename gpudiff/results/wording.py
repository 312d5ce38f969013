"""Words that the gate, the reports and exported bug reports share."""

from collections import Counter
from collections.abc import Iterable, Sequence

from gpudiff.results.model import Check
from gpudiff.results.nodes import WHOLE_MODEL, node_names
from gpudiff.results.summary import Cell, Row
from gpudiff.text import count

NOT_CAUGHT = "marked `expect: fail`, but no check fails; if it is fixed, remove the mark"
UNJUDGED = "overflow or NaN that the API does not define, or no bounded budget"
_ALL_WEAK = "every check is weak, so nothing shows that it is right"


def why_weak(cells: Iterable[Cell]) -> str:
    unproven = next((cell.unproven for cell in cells if cell.unproven), None)
    return f"{unproven}, where every check is weak" if unproven else _ALL_WEAK


def where(check: Check) -> str:
    point = " ".join(f"{name}={_spelt(value)}" for name, value in check.point.items())
    layout = "" if check.layout == "dense" else f", {check.layout} views"
    inputs = f"{check.values} inputs{layout}"
    return f"{point}, {inputs}" if point else inputs


def _spelt(value: object) -> object:
    """Spells a sweep's value as a case file does."""
    if value is None:
        return "null"
    return str(value).lower() if isinstance(value, bool) else list(value) if isinstance(value, tuple) else value


def first_line(text: str | None, most: int = 200) -> str:
    return (text or "").partition("\n")[0][:most]


def commonest_reason(row: Row, status: str) -> str:
    reasons = Counter(c.reason for cell in row.cells.values() for c in cell.checks if c.status == status)
    return str(reasons.most_common(1)[0][0]) if reasons else ""


def failure_tally(cell: Cell) -> str:
    failures = cell.failures
    if all(check.node == WHOLE_MODEL for check in failures):
        return "the model does not run"
    if nodes := len(node_names(failures)) if cell.is_model else 0:
        return f"{nodes:,} of {count(len(node_names(cell.checks)), 'node')} {'fails' if nodes == 1 else 'fail'}"
    verb = "fails" if len(failures) == 1 else "fail"
    reasons = ", ".join(sorted({str(check.reason) for check in failures}))
    only = ", only under stress" if all(check.stress for check in failures) else ""
    return f"{len(failures):,} of {count(len(cell.checks), 'check')} {verb} ({reasons}){only}"


def kinds(failures: Sequence[Check]) -> list[str]:
    """The reasons that each deserve a note. A plain fault may look like `imprecise` or `overflow` in places."""
    gross = [check.stress for check in failures if check.reason == "value"]
    shown = (c for c in failures if c.reason not in ("imprecise", "overflow") or not gross or c.stress < min(gross))
    return list(dict.fromkeys(str(check.reason) for check in shown))


def why_skipped(cell: Cell) -> str | None:
    """Says why a cell that does not fail the build is no pass either, or returns None for a pass."""
    if cell.counts["fail"]:
        return f"{'expected failure' if cell.verdict == 'caught' else 'known failure'}: {failure_tally(cell)}"
    if cell.counts["pass"]:
        return cell.unproven and why_weak([cell])
    return f"{'every check is weak' if cell.counts['weak'] else 'not checked'}: {cell.checks[0].reason}"


def easiest(failures: Iterable[Check]) -> Check:
    """Returns the failure to debug first."""
    return min(failures, key=lambda check: (check.stress, check.detail is None, check.size))
