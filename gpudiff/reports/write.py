"""Writing the reports of a run."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from gpudiff.files import write_atomically
from gpudiff.reports.findings import findings_of
from gpudiff.reports.html import render_html
from gpudiff.reports.junit import render_junit
from gpudiff.results.model import Results
from gpudiff.results.summary import summarise

if TYPE_CHECKING:
    from gpudiff.gate import GateResult


def write_reports(results: Results, out: Path, comparison: "GateResult | None" = None) -> None:
    """Write report.html and junit.xml, and tell GitHub."""
    rows = summarise(results)
    findings = findings_of(results, rows, comparison)
    write_atomically(out / "report.html", render_html(results, rows, findings))
    write_atomically(out / "junit.xml", render_junit(results, rows, findings))
    tell_github(results, comparison)


def tell_github(results: Results, comparison: "GateResult | None") -> None:
    """Under GitHub Actions, write the step's summary and annotations."""
    if os.environ.get("GITHUB_ACTIONS") == "true" or os.environ.get("GITHUB_STEP_SUMMARY"):
        from gpudiff.reports.github import publish

        rows = summarise(results)
        publish(results, rows, findings_of(results, rows, comparison))
