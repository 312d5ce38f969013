"""What is wrong, in the same words for every format, with or without a baseline."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from gpudiff.errors import Exit
from gpudiff.reports import notes
from gpudiff.results.finding import Finding
from gpudiff.results.harm import diagnoses_of, diagnosis_of_node, most_harmful, unexcused
from gpudiff.results.merge import gaps_of, runs_of, seed_of
from gpudiff.results.model import NUMERIC, Check, Results
from gpudiff.results.nodes import CONTROL, WHOLE_MODEL
from gpudiff.results.summary import Cell, Row, exit_code, replay_command
from gpudiff.results.wording import NOT_CAUGHT, easiest, failure_tally, first_line, where, why_weak
from gpudiff.text import count

if TYPE_CHECKING:
    from gpudiff.gate import GateResult

MAX_MESSAGE = 2000


class Findings(NamedTuple):
    headline: str
    clean: bool
    gated: bool
    items: Sequence[Finding]


def findings_of(results: Results, rows: list[Row], comparison: "GateResult | None") -> Findings:
    if comparison is not None:
        return Findings(comparison.headline, not comparison.exit_code, True, ranked(results, rows, comparison.changes))
    items = [Finding("incomplete", gap) for gap in gaps_of(results)]
    incidents = [Finding("incident", i.message, device=i.device) for i in results.incidents if i.fails]
    items = ranked(results, rows, [*items, *incidents, *(finding for row in rows for finding in _of_kernel(row))])
    code = exit_code(results)
    cells = [cell for row in rows for cell in row.cells.values()]
    failing = sum(cell.verdict == "fail" for cell in cells)
    if failing and len(results.cases) == 1 and cells[0].is_model:
        headline = f"The model fails on {failing:,} of {count(len(cells), 'device')}"
    elif wrong := {finding.kernel for finding in items if finding.kernel}:
        headline = f"{len(wrong):,} of {count(len(rows), 'kernel')} {'needs' if len(wrong) == 1 else 'need'} attention"
    elif incidents:
        headline = f"The run fails: {count(len(incidents), 'incident')} on a device"
    elif items:
        headline = "These results are incomplete"
    elif code == Exit.NOTHING_CHECKED or not results.checks:
        headline = "Nothing was checked"
    elif any(row.partial for row in rows):
        headline = "No unexpected failure in this part of a run"
    else:
        headline = "No unexpected failure" if any(row.verdict == "caught" for row in rows) else "No check fails"
    return Findings(headline, code == Exit.CLEAN, False, items)


def ranked(results: Results, rows: list[Row], findings: Sequence[Finding]) -> list[Finding]:
    """Give each finding about failures its size and a hint, and sort them all.

    What fails the run comes first: findings about the whole run or a device, then failures by harm, then the rest.
    """
    cells = {(row.name, device): cell for row in rows for device, cell in row.cells.items()}
    keyed = []
    for finding in findings:
        level, size = -1, 0.0
        if finding.check and finding.check.status == "fail":
            cell = cells[finding.kernel, finding.device]
            (level, size), words, worst = most_harmful(results, cell, _newly_failing(finding, cell))
            finding = replace(finding, harm=words, hint=_hint(results, cell, worst))
        keyed.append(((finding.blocks, finding.blocks and not finding.kernel, level, size), finding))
    return [finding for _, finding in sorted(keyed, key=lambda pair: pair[0], reverse=True)]


def replay(results: Results, check: Check) -> str:
    return replay_command(run_of(results, check), check)


def run_of(results: Results, check: Check) -> Results:
    """Find the run that a check came from. Merged results lack its options, such as --inputs."""
    seed = seed_of(results, check)
    for run in runs_of(results):
        has_device = any(device.id == check.device for device in run.devices)
        if run.seed == seed and has_device and any(case.name == check.case for case in run.cases):
            return run
    return replace(results, seed=seed)


def explain(results: Results, finding: Finding) -> str:
    """Return a finding as a few lines of plain text."""
    lines = [f"{finding.message}; at worst: {finding.harm}" if finding.harm else finding.message]
    if not (check := finding.check):
        return lines[0]
    place = check.case, check.kernel, check.device
    cell = Cell([c for c in results.checks if (c.case, c.kernel, c.device) == place])
    paragraphs: Iterable[notes.Entries] = notes.paragraphs(results, cell, partial(replay, results))
    is_narrower = finding.kind == "worse" or _newly_failing(finding, cell)  # than all the failures
    if check.status != "fail" or (is_narrower and not cell.is_model):
        paragraphs = [[("at", [where(check)]), notes.evidence(check), ("replay", [replay(results, check)])]]
    for entries in paragraphs:
        lines += ["", *(f"{label}: {text}" for label, texts in entries for text in texts)]
    return "\n".join(lines)


def _newly_failing(finding: Finding, cell: Cell) -> list[Check]:
    """Return the new failures, where some are known: a known one must not lend them its size or its replay."""
    new = [check for check in cell.failures if check.id in (finding.new or ())]
    return new if finding.blocks and len(new) < cell.counts["fail"] else []


def _hint(results: Results, cell: Cell, worst: Check) -> str:
    if not cell.is_model:
        # The data decide between the reasons for a wrong number, so their hints are of one fault.
        kin = NUMERIC if worst.reason in NUMERIC else {worst.reason}
        hinted = [d for d in diagnoses_of(results, worst) if d.hints and d.reason in kin]
        return "; ".join(min(hinted, key=lambda d: d.reason != worst.reason).hints) if hinted else ""
    first = cell.failures[0]
    if first.node in (WHOLE_MODEL, CONTROL):
        return first_line(first.message, MAX_MESSAGE)
    found = diagnosis_of_node(results, first)
    return f"the error enters at {first.node} ({first.op})" + (f"; {found.reach}" if found and found.reach else "")


def _of_kernel(row: Row) -> Iterator[Finding]:
    for device, cell in row.cells.items():
        if cell.verdict != "fail":
            continue
        failures = unexcused(cell)
        yield Finding(
            "failure", failure_tally(cell), row.name, device, failures[0] if cell.is_model else easiest(failures)
        )
    if row.verdict == "missed":
        yield Finding("not caught", NOT_CAUGHT, row.name)
    elif row.verdict == "weak":
        yield Finding("weak", why_weak(row.cells.values()), row.name)
