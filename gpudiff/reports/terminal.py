"""A run in the terminal: tables of kernels by devices, then each failure as a short note."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click

from gpudiff.reports import notes
from gpudiff.reports.omissions import has_device, omissions, unchecked_kernels, unused_requests
from gpudiff.results.harm import Harm, most_harmful
from gpudiff.results.model import Incident, Measured, Results
from gpudiff.results.summary import FINDINGS, Cell, Row, Verdict, replay_command, summarise
from gpudiff.results.wording import NOT_CAUGHT, commonest_reason, easiest, failure_tally, first_line, where, why_weak
from gpudiff.text import count, printable, printable_line

_COLOURS = {"pass": "green", "caught": "cyan", "fail": "red", "missed": "red", "weak": "yellow", "unchecked": "yellow"}
_OUTCOMES: dict[Verdict, str] = {
    "fail": "failed",
    "missed": "not caught",
    "weak": "weak",
    "pass": "passed",
    "caught": "caught as expected",
    "unchecked": "not checked",
}
_LISTED, _NOTES_IN_VIEW, _PREVIEW_LINES = 8, 3, 4
_MEASURED = "[Measured precision]: f32 in every step; mixed, with steps rounded to the tensors' type; or as declared."


def print_results(results: Results, out: Path, note: str | None = None) -> None:
    rows = summarise(results)
    parts = _tables(results, rows)
    parts += [_caught(rows)] if results.selection.only is None else []
    parts += findings(results, rows, partial(replay_command, results))
    parts += [_most_harmful(results, rows)]
    # These come last, where even a glance at a green run finds them.
    unchecked = [_styled(printable_line(line), "unchecked") for line in unchecked_kernels(results, rows)]
    parts += [[_styled(note, "weak")] if note else [], [*_totals(results, rows, out), *unchecked]]
    click.echo("\n\n".join("\n".join(lines) for lines in parts if lines))


def preview_lines(results: Results, seconds: float) -> Iterator[str]:
    """Yield a short verdict for each kernel on each device, of a few checks that `--watch` runs ahead of the rest."""
    for row in summarise(results):
        for device, cell in row.cells.items():
            text, verdict = _cell(cell, None)
            check = easiest(cell.failures or cell.checks)
            if len(cell.checks) == 1:
                text = {"fail": "FAIL", "unchecked": "skip"}.get(verdict, verdict)
            place = (
                f" at {where(check)}" if (cell.failures or len(cell.checks) == 1) and check.reason != "compile" else ""
            )
            yield f"{seconds:4.1f} s  {_styled(text, verdict)} {_title(row)} on {printable_line(device + place)}"
            if verdict == "fail":
                yield from (
                    f"        {printable_line(line)}" for line in (check.message or "").splitlines()[:_PREVIEW_LINES]
                )


def findings(results: Results, rows: list[Row], replay: notes.Replay) -> list[list[str]]:
    """Returns a paragraph for each failure, and those on what was not checked. `replay` says how to repeat a check."""
    parts = [_note(results, row, worst.check.device, cell, replay) for row, cell, worst in _by_harm(results, rows)]
    for row in rows:
        if row.verdict in ("missed", "weak"):
            weakness = f"{why_weak(row.cells.values())}: {commonest_reason(row, 'weak')}"
            why = NOT_CAUGHT if row.verdict == "missed" else printable_line(weakness)
            parts.append([f"{_styled(row.verdict.upper(), row.verdict)} {_title(row)}: {why}"])
    omitted = [*omissions(results, rows), *unused_requests(results, rows)]
    parts.append([_incident(incident) for incident in results.incidents])
    return [*parts, [click.style(printable_line(line), fg="yellow") for line in omitted]]


def _by_harm(results: Results, rows: list[Row]) -> list[tuple[Row, Cell, Harm]]:
    """Return the cells that get a note, each with its most harmful failure, and in that order."""
    noted = [(row, cell) for row in rows for cell in row.cells.values() if _deserves_note(results, cell)]
    found = [(row, cell, most_harmful(results, cell)) for row, cell in noted]
    return sorted(found, key=lambda item: item[2].rank, reverse=True)


def _most_harmful(results: Results, rows: list[Row]) -> list[str]:
    """Name the first notes again, where so many follow that they have scrolled away."""
    if len(failing := _by_harm(results, rows)) <= _NOTES_IN_VIEW:
        return []
    lines = [f"  {_title(row)} on {printable_line(h.check.device)}: {h.words}" for row, _, h in failing[:_LISTED]]
    return [_styled("Most harmful:", "fail"), *lines]


def _styled(text: str, verdict: str) -> str:
    return click.style(text, fg=_COLOURS[verdict], bold=verdict in FINDINGS)


def _title(row: Row) -> str:
    return printable_line(f"{row.kernel.case} / {row.kernel.name}")


def _cell(cell: Cell | None, measured: str | None) -> tuple[str, str]:
    if cell is None:
        return "-", "-"
    counts, verdict = cell.counts, cell.verdict
    if counts["fail"]:
        text = f"{'FAIL' if verdict == 'fail' else 'caught'} {counts['fail']:,} of {len(cell.checks):,}"
        return text, verdict
    shown = [f"{counts[status]:,} {status}" for status in ("pass", "weak", "skip") if counts[status]]
    return ", ".join(shown) + (f" [{measured}]" if measured else ""), verdict


def _tables(results: Results, rows: list[Row]) -> list[list[str]]:
    """Return a table for each backend, as a kernel runs on the devices of just one."""
    ran = [row for row in rows if row.cells]
    backends = dict.fromkeys(row.kernel.backend for row in ran)
    tables = [_table(results, [row for row in ran if row.kernel.backend == backend]) for backend in backends]
    if any(_shown_precision(row) for row in ran):
        tables[-1].append(click.style(_MEASURED, dim=True))
    return tables


def _shown_precision(row: Row) -> dict[str, Measured]:
    """Where all is f32 and nothing is declared, there is nothing else that it could be."""
    narrow = any(check.dtype != "f32" for cell in row.cells.values() for check in cell.checks if check.rms)
    return row.kernel.measured if row.kernel.precision or narrow else {}


def _table(results: Results, rows: list[Row]) -> list[str]:
    devices = [device.id for device in results.devices if any(device.id in row.cells for row in rows)]
    grid = [[("kernel", "head"), *((printable_line(device), "head") for device in devices)]]
    for row in rows:
        measured = _shown_precision(row)
        grid.append([(_title(row), "-"), *(_cell(row.cells.get(id_), measured.get(id_)) for id_ in devices)])
    widths = [max(len(text) for text, _ in column) for column in zip(*grid, strict=True)]

    def paint(text: str, kind: str, width: int) -> str:
        painted = click.style(text, bold=True) if kind == "head" else text if kind == "-" else _styled(text, kind)
        return painted + " " * (width - len(text))

    return ["  ".join(paint(*cell, width) for cell, width in zip(line, widths, strict=True)).rstrip() for line in grid]


def _caught(rows: list[Row]) -> list[str]:
    """Known bugs get a line or two each, which keeps a green run short."""
    lines = []
    for row in rows:
        if row.verdict == "caught":
            check = easiest(check for cell in row.cells.values() for check in cell.failures)
            lines.append(f"  {_title(row)}: {printable_line(first_line(check.message))}")
            if row.kernel.note:
                lines.append(click.style(f"      {printable_line(row.kernel.note)}", dim=True))
    return [_styled("Caught, as expected:", "caught"), *lines] if lines else []


def _deserves_note(results: Results, cell: Cell) -> bool:
    return cell.verdict == "fail" or (cell.verdict == "caught" and results.selection.only is not None)


def _note(results: Results, row: Row, device: str, cell: Cell, replay: notes.Replay) -> list[str]:
    verdict = _styled(cell.verdict.upper(), cell.verdict)
    lines = [f"{verdict} {_title(row)} on {printable_line(device)}: {failure_tally(cell)}"]
    for entries in notes.paragraphs(results, cell, replay):
        if len(lines) > 1:
            lines.append("")
        for label, texts in entries:
            lines += [f"  {'' if i else label:13} {printable_line(text)}" for i, text in enumerate(texts)]
    return lines


def _incident(incident: Incident) -> str:
    label = _styled("FAIL", "fail") if incident.fails else _styled("Note", "weak")
    return f"{label} {printable(f'{incident.device}: {incident.message}')}"


def _totals(results: Results, rows: list[Row], out: Path) -> list[str]:
    if not results.checks and results.complete:
        driverless = not all(has_device(results, row) for row in rows)
        remedy = " `gpudiff drivers install` brings software GPUs." if driverless else ""
        no_kernel = " No kernel matches -k." if results.selection.keyword else ""
        return [_styled(f"Nothing was checked.{remedy if rows else no_kernel}", "unchecked")]
    verdicts = Counter(row.verdict for row in rows)
    tally = ", ".join(_styled(f"{verdicts[v]} {word}", v) for v, word in _OUTCOMES.items() if verdicts[v])
    if failed := sum(incident.fails for incident in results.incidents):
        tally += "; " + _styled(count(failed, "device failure"), "fail")
    devices = len({check.device for check in results.checks})
    scale = f"{count(len(results.checks), 'check')} on {count(devices, 'device')} in {results.seconds:.1f} s"
    lines = [] if results.complete else [_styled("Interrupted: these results are partial.", "weak")]
    if verdicts["fail"]:
        lines.append("To export a failure, give its replay arguments to `gpudiff repro --out DIR`.")
    return [*lines, f"Kernels: {tally}. {scale}.", printable_line(f"Report: {out / 'report.html'}")]
