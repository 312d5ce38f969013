"""GitHub Actions: a Markdown summary for the step, and annotations on the kernels' files."""

import os
import re
from collections import Counter
from pathlib import Path

import click

from gpudiff.reports.findings import Findings, explain
from gpudiff.reports.omissions import everything_omitted
from gpudiff.results.finding import Finding
from gpudiff.results.model import Results
from gpudiff.results.summary import Row
from gpudiff.text import printable

MAX_ANNOTATIONS = 10  # GitHub shows no more errors for one step
MAX_ROWS = 100  # a summary over 1 MiB is dropped
MAX_TEXT = 600
STATUSES = ("pass", "fail", "weak", "skip")


def publish(results: Results, rows: list[Row], findings: Findings) -> None:
    if os.environ.get("GITHUB_ACTIONS") == "true":
        for finding in [finding for finding in findings.items if finding.blocks][:MAX_ANNOTATIONS]:
            click.echo(_annotation(results, rows, finding))
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(path).open("a", encoding="utf-8") as file:
                file.write(_summary(results, rows, findings))
        except OSError as error:
            click.echo(f"warning: cannot write the step summary: {error.strerror}", err=True)


def _annotation(results: Results, rows: list[Row], finding: Finding) -> str:
    properties = {"title": f"{finding.kind}: {finding.subject}" if finding.subject else finding.kind}
    if kernel := next((row.kernel for row in rows if row.name == finding.kernel), None):
        file = Path([*kernel.sources, next(c.path for c in results.cases if c.name == kernel.case)][0]).resolve()
        root = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
        properties["file"] = (file.relative_to(root) if file.is_relative_to(root) else file).as_posix()
    listed = ",".join(key + "=" + _escape(value, "%\n:,") for key, value in properties.items())
    return f"::error {listed}::" + _escape(explain(results, finding), "%\n")


def _escape(text: str, special: str) -> str:
    return "".join(f"%{ord(char):02X}" if char in special else char for char in printable(text))


def _summary(results: Results, rows: list[Row], findings: Findings) -> str:
    lines = [f"### {'✅' if findings.clean else '❌'} gpudiff: {findings.headline}", ""]
    if findings.items:
        head = ["Finding", "At worst", "Kernel", "Device", "Detail"]
        lines += _table(head, [_finding_row(finding) for finding in findings.items[:MAX_ROWS]])
        if more := findings.items[MAX_ROWS:]:
            lines += [f"The report has {len(more):,} more.", ""]
        if any("budget" in finding.harm for finding in findings.items):
            lines += ["The most harmful come first. The budget is the largest error that a correct kernel makes.", ""]
    counts = Counter[tuple[str, str]](
        (device, "expected" if check.status == "fail" and cell.excuses(check) else check.status)
        for row in rows
        for device, cell in row.cells.items()
        for check in cell.checks
    )
    lines += _table(
        ["Device", "Driver", "Pass", "Fail", "Weak", "Skip", "Expected failures"],
        [
            [_plain(d.id), _plain(d.driver), *(f"{counts[d.id, key]:,}" for key in (*STATUSES, "expected"))]
            for d in results.devices
        ],
    )
    lines += _list("What was not judged", everything_omitted(results, rows))
    lines += _list("Incidents", [f"{i.device}: {i.message}" for i in results.incidents if not i.fails])
    return "\n".join(lines) + "\n"


def _finding_row(finding: Finding) -> list[str]:
    detail = f"{finding.message}; {finding.hint}" if finding.hint else finding.message
    kind = f"**{finding.kind}**" if finding.blocks else finding.kind
    return [kind, *map(_plain, (finding.harm, finding.kernel, finding.device, detail))]


def _list(title: str, items: list[str]) -> list[str]:
    more = [f"- and {len(items) - MAX_ROWS:,} more"] if len(items) > MAX_ROWS else []
    return [f"{title}:", "", *(f"- {_plain(item)}" for item in items[:MAX_ROWS]), *more, ""] if items else []


def _table(head: list[str], rows: list[list[str]]) -> list[str]:
    return [f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows]] + [""]


def _plain(text: str) -> str:
    clipped = text if len(text) <= MAX_TEXT else text[:MAX_TEXT] + "…"
    return re.sub(r"[\\`*_\[\]<>|&~$!#@]|:(?=//)|(?<=www)\.", r"\\\g<0>", printable(clipped).replace("\n", " "))
