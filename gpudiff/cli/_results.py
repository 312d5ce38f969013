"""The end of `gpudiff run`. It is imported beforehand, while the drivers load."""

import importlib
from pathlib import Path

import click

from gpudiff.engine import Options
from gpudiff.errors import Exit
from gpudiff.reports import folder, terminal
from gpudiff.results.model import Results
from gpudiff.results.summary import exit_code

importlib.import_module("gpudiff.reports.write")


def show_results(options: Options, out: Path, baseline: Path | None, note: str | None, results: Results) -> Exit:
    """Writes and prints the results, and returns their exit code."""
    code, comparison = exit_code(results), None
    if baseline is not None:
        from gpudiff import gate

        comparison = gate.compare(results, gate.load_baseline(baseline))
        code = comparison.exit_code
    if not folder.finish(results, out, comparison):
        click.echo("Interrupted before any check had finished. Nothing was written.")
        return Exit.INTERRUPTED
    terminal.print_results(results, out, note)
    if comparison is not None:
        from gpudiff.reports.changes import print_comparison

        print_comparison(comparison, results)
    if options.again:
        from gpudiff.cli._failed import print_fates

        if not print_fates(options.again, results):
            return code or Exit.NOTHING_CHECKED
    return code
