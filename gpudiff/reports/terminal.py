"""A run in the terminal: a kernel x device table, then each failure as a short note."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click

from gpudiff.filters import backend_of, select_devices
from gpudiff.reports import notes
from gpudiff.results.harm import Harm, most_harmful
from gpudiff.results.model import Incident, Results
from gpudiff.results.summary import FINDINGS, Cell, Row, replay_command, summarise
from gpudiff.results.wording import NOT_CAUGHT, UNJUDGED, easiest, failure_tally, some, where, why_weak
from gpudiff.text import count, printable

_COLOURS = {"pass": "green", "caught": "cyan", "fail": "red", "missed": "red", "weak": "yellow", "unchecked": "yellow"}
_LISTED, _NOTES_IN_VIEW, _PREVIEW_LINES = 8, 3, 4
_MEASURED = "[Measured precision]: f32 in every step; mixed, with steps rounded to the tensors' type; or as declared."


def print_results(results: Results, out: Path, note: str | None = None) -> None:
    rows = summarise(results)
    parts = [_table(results, rows)] if results.checks else []
    parts += [_caught(rows)] if results.selection.only is None else []
    parts += findings(results, rows, partial(replay_command, results))
    parts += [_most_harmful(results, rows)]
    parts += [[_styled(note, "weak")] if note else [], [*_totals(results, rows, out), *_unchecked(results, rows)]]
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
            yield f"{seconds:4.1f} s  {_styled(text, verdict)} {_title(row)} on {printable(device + place)}"
            if verdict == "fail":
                yield from (
                    f"        {printable(line)}" for line in (check.message or "").splitlines()[:_PREVIEW_LINES]
                )


def findings(results: Results, rows: list[Row], replay: notes.Replay) -> list[list[str]]:
    """Returns a paragraph for each failure, and those on what was not checked. `replay` says how to repeat a check."""
    parts = [_note(results, row, worst.check.device, cell, replay) for row, cell, worst in _by_harm(results, rows)]
    for row in rows:
        if row.verdict in ("missed", "weak"):
            weakness = f"{why_weak(row.cells.values())}: {_commonest(row, 'weak')}"
            why = NOT_CAUGHT if row.verdict == "missed" else printable(weakness)
            parts.append([f"{_styled(row.verdict.upper(), row.verdict)} {_title(row)}: {why}"])
    return [*parts, [_incident(incident) for incident in results.incidents], _omissions(results, rows)]


def _by_harm(results: Results, rows: list[Row]) -> list[tuple[Row, Cell, Harm]]:
    """Return the cells that get a note, each with its most harmful failure, and in that order."""
    noted = [(row, cell) for row in rows for cell in row.cells.values() if _deserves_note(results, cell)]
    found = [(row, cell, most_harmful(results, cell)) for row, cell in noted]
    return sorted(found, key=lambda item: item[2].rank, reverse=True)


def _most_harmful(results: Results, rows: list[Row]) -> list[str]:
    """Name the first notes again, where so many follow that they have scrolled away."""
    if len(failing := _by_harm(results, rows)) <= _NOTES_IN_VIEW:
        return []
    lines = [f"  {_title(row)} on {printable(h.check.device)}: {h.words}" for row, _, h in failing[:_LISTED]]
    return [_styled("Most harmful:", "fail"), *lines]


def _styled(text: str, verdict: str) -> str:
    return click.style(text, fg=_COLOURS[verdict], bold=verdict in FINDINGS)


def _title(row: Row) -> str:
    return printable(f"{row.kernel.case} / {row.kernel.name}")


def _cell(cell: Cell | None, measured: str | None) -> tuple[str, str]:
    if cell is None:
        return "-", "-"
    counts, verdict = cell.counts, cell.verdict
    if counts["fail"]:
        text = f"{'FAIL' if verdict == 'fail' else 'caught'} {counts['fail']:,} of {len(cell.checks):,}"
        return text, verdict
    shown = [f"{counts[status]:,} {status}" for status in ("pass", "weak", "skip") if counts[status]]
    return ", ".join(shown) + (f" [{measured}]" if measured else ""), verdict


def _table(results: Results, rows: list[Row]) -> list[str]:
    devices = [device.id for device in results.devices if any(device.id in row.cells for row in rows)]
    grid = [[("kernel", "head"), *((device, "head") for device in devices)]]
    for row in (row for row in rows if row.cells):
        # Where all is f32 and nothing is declared, there is nothing else that it could be.
        narrow = any(check.dtype != "f32" for cell in row.cells.values() for check in cell.checks if check.rms)
        measured = row.kernel.measured if row.kernel.precision or narrow else {}
        grid.append([(_title(row), "-"), *(_cell(row.cells.get(id_), measured.get(id_)) for id_ in devices)])
    widths = [max(len(text) for text, _ in column) for column in zip(*grid, strict=True)]

    def paint(text: str, kind: str, width: int) -> str:
        painted = click.style(text, bold=True) if kind == "head" else text if kind == "-" else _styled(text, kind)
        return painted + " " * (width - len(text))

    lines = ["  ".join(paint(*cell, width) for cell, width in zip(line, widths, strict=True)).rstrip() for line in grid]
    if any(text.endswith("]") for line in grid[1:] for text, _ in line[1:]):
        lines.append(click.style(_MEASURED, dim=True))
    return lines


def _caught(rows: list[Row]) -> list[str]:
    """Known bugs get a line or two each, which keeps a green run short."""
    lines = []
    for row in rows:
        if row.verdict == "caught":
            check = easiest(check for cell in row.cells.values() for check in cell.failures)
            lines.append(f"  {_title(row)}: {printable(_first_line(check.message))}")
            if row.kernel.note:
                lines.append(click.style(f"      {printable(row.kernel.note)}", dim=True))
    return [_styled("Caught, as expected:", "caught"), *lines] if lines else []


def _deserves_note(results: Results, cell: Cell) -> bool:
    return cell.verdict == "fail" or (cell.verdict == "caught" and results.selection.only is not None)


def _note(results: Results, row: Row, device: str, cell: Cell, replay: notes.Replay) -> list[str]:
    lines = [f"{_styled(cell.verdict.upper(), cell.verdict)} {_title(row)} on {device}: {failure_tally(cell)}"]
    for entries in notes.paragraphs(results, cell, replay):
        if len(lines) > 1:
            lines.append("")
        for label, texts in entries:
            lines += [f"  {'' if i else label:13} {printable(text)}" for i, text in enumerate(texts)]
    return lines


def _incident(incident: Incident) -> str:
    label = _styled("FAIL", "fail") if incident.fails else _styled("Note", "weak")
    return f"{label} {printable(f'{incident.device}: {incident.message}')}"


def _commonest(row: Row, status: str) -> str:
    reasons = Counter(c.reason for cell in row.cells.values() for c in cell.checks if c.status == status)
    return str(reasons.most_common(1)[0][0]) if reasons else ""


def _omissions(results: Results, rows: list[Row]) -> list[str]:
    skips = Counter(
        (check.device, check.reason) for check in results.checks if check.status == "skip" and not check.node
    )
    lines = [
        f"Skipped {count(n, 'check')} on {device}: {_first_line(why)}"
        for (device, why), n in skips.most_common(_LISTED)
    ]
    if len(skips) > _LISTED:
        lines.append(f"... and {count(len(skips) - _LISTED, 'more reason')} for skips; see the report")
    for row in rows:
        for device, cell in row.cells.items():
            lines += notes.unjudged_nodes(row.name, device, cell) if cell.is_model else []
    lines += [
        f"{row.name} on {device}: {cell.unproven}"
        for row in rows
        for device, cell in row.cells.items()
        if row.verdict == "pass" and cell.unproven
    ]
    lines += [
        f"{case.path}: not checked, as `where` leaves out {some(case.left_out)}"
        for case in results.cases
        if case.left_out
    ]
    lines += _small_sweeps(results)
    for why in dict.fromkeys(kernel.not_large for kernel in results.kernels if kernel.not_large):
        names = some([f"{kernel.case}/{kernel.name}" for kernel in results.kernels if kernel.not_large == why])
        lines.append(f"Not checked beyond 2^31 elements, where 32-bit offsets wrap ({why}): {names}")
    for gap in dict.fromkeys(gap for kernel in results.kernels for gap in kernel.large_gaps):
        names = some([f"{kernel.case}/{kernel.name}" for kernel in results.kernels if gap in kernel.large_gaps])
        lines.append(f"Checked beyond 2^31 elements, but not {gap}: {names}")
    if partly := [check for check in results.checks if check.status == "pass" and check.unjudged]:
        elements = count(sum(check.unjudged for check in partly), "element")
        names = some(list(dict.fromkeys(f"{check.case}/{check.kernel}" for check in partly)))
        lines.append(f"Not judged: {elements} in {count(len(partly), 'passing check')} ({UNJUDGED}): {names}")
    lines += _unmatched(results, rows) if results.checks and not any(row.partial for row in rows) else []
    return [click.style(printable(line), fg="yellow") for line in lines]


def _small_sweeps(results: Results) -> list[str]:
    """Name the kernels whose ranges end before the lowest threshold. The report lists the other thresholds."""
    if results.selection.is_replay or results.effort == "quick":
        return []
    ranged = [kernel for kernel in results.kernels if kernel.coverage and kernel.coverage.ranges]
    names = [f"{k.case}/{k.name}" for k in ranged if k.expect == "pass" and "2^16 elements" in k.uncrossed]
    return [f"Not checked beyond 2^16 elements, as the ranges end sooner: {some(names)}"] if names else []


def _unchecked(results: Results, rows: list[Row]) -> list[str]:
    """The kernels that no device checked. They come last, where even a glance at a green run finds them."""
    by_cause: dict[str, list[str]] = {}
    for row in rows:
        if row.verdict == "unchecked" and (row.cells or not (row.partial and results.checks)):
            by_cause.setdefault(_why_unchecked(results, row), []).append(row.name)
    return [_styled(printable(f"Not checked ({why}): {some(names)}"), "unchecked") for why, names in by_cause.items()]


def _unmatched(results: Results, rows: list[Row]) -> Iterator[str]:
    """Text that names no device in the run may be a typo, which would otherwise pass in silence."""
    used = {device for row in rows for device in row.cells}
    if idle := [text for text in results.selection.devices if not select_devices([text], used)]:
        yield f"Nothing ran on --device {some(idle)}"
    ran = {device.release for device in results.devices if device.id in used}
    if unused := [release for release in results.selection.releases if release not in ran]:
        yield f"Nothing ran on --with {some(unused)}"
    untried = [
        f"{row.name} ({', '.join(row.kernel.expect_on)})"
        for row in rows
        if row.cells and row.kernel.expect_on and not any(cell.expected for cell in row.cells.values())
    ]
    if untried:
        yield f"Known bugs not looked for, as no device here matches `expect_on`: {some(untried)}"


def _first_line(text: str | None) -> str:
    return (text or "").partition("\n")[0][:200]


def _has_device(results: Results, row: Row) -> bool:
    return any(backend_of(device.id) == row.kernel.backend for device in results.devices)


def _why_unchecked(results: Results, row: Row) -> str:
    backend = row.kernel.backend
    if weakness := _commonest(row, "weak"):
        return f"only weak checks: {weakness}"
    if row.cells:
        return f"every check was skipped: {_first_line(_commonest(row, 'skip'))}"
    if backend in results.missing:
        return f"no {backend} device; {results.missing[backend]}"
    if not _has_device(results, row):
        return "no device matches --device; see `gpudiff devices`"
    if not results.complete:
        return "interrupted"
    return (
        "no point at this effort meets its `where`" if results.shard is None else "none of its checks is in this shard"
    )


def _totals(results: Results, rows: list[Row], out: Path) -> list[str]:
    if not results.checks and results.complete:
        driverless = not all(_has_device(results, row) for row in rows)
        remedy = " `gpudiff drivers install` brings software GPUs." if driverless else ""
        no_kernel = " No kernel matches -k." if results.selection.keyword else ""
        return [_styled(f"Nothing was checked.{remedy if rows else no_kernel}", "unchecked")]
    verdicts = Counter(row.verdict for row in rows)
    words = {"fail": "failed", "missed": "not caught", "weak": "weak", "pass": "passed", "caught": "caught as expected"}
    words["unchecked"] = "not checked"
    tally = ", ".join(_styled(f"{verdicts[v]} {word}", v) for v, word in words.items() if verdicts[v])  # type: ignore[index]
    if failed := sum(incident.fails for incident in results.incidents):
        tally += "; " + _styled(count(failed, "device failure"), "fail")
    devices = len({check.device for check in results.checks})
    scale = f"{count(len(results.checks), 'check')} on {count(devices, 'device')} in {results.seconds:.1f} s"
    lines = [] if results.complete else [_styled("Interrupted: these results are partial.", "weak")]
    if verdicts["fail"]:
        lines.append("To export a failure, give its replay arguments to `gpudiff repro --out DIR`.")
    return [*lines, f"Kernels: {tally}. {scale}.", printable(f"Report: {out / 'report.html'}")]
