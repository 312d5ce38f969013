"""gpudiff gate"""

import os
import sys
from pathlib import Path

import click

from gpudiff.errors import Exit
from gpudiff.text import count, printable


@click.command()
@click.argument("paths", metavar="RESULTS...", nargs=-1, required=True, type=Path)
@click.option("--baseline", "file", metavar="FILE", required=True, type=Path, help="The baseline file.")
@click.option("--update", is_flag=True, help="Write these results into the baseline, and keep its other entries.")
@click.option(
    "--all",
    "everything",
    is_flag=True,
    help="The results should cover the whole baseline: what they lack is gone, whatever their filters.",
)
@click.option("--out", metavar="DIR", type=Path, help="Also write report.html and junit.xml here.")
def gate(paths: tuple[Path, ...], file: Path, update: bool, everything: bool, out: Path | None) -> None:
    """Compare results with a baseline, or write it.

    RESULTS are results.json files, or folders that hold them, from any number of shards and machines.
    Exits with 1 for a new or worse failure, accuracy drift, lost coverage or missing results.
    """
    from gpudiff.gate import Baseline, accepted, compare, dropped, load_baseline, locked, save_baseline, updated
    from gpudiff.reports.changes import print_comparison, print_update
    from gpudiff.reports.write import tell_github, write_reports
    from gpudiff.results.merge import load_all
    from gpudiff.results.store import REPORTS, prepare_folder
    from gpudiff.results.summary import summarise

    results = load_all(paths)
    if out:
        prepare_folder(out, REPORTS)
    if update:
        with locked(file):
            old = load_baseline(file) if os.path.lexists(file) else Baseline()
            new = updated(Baseline() if everything else old, results)
            if all(check.status == "skip" for check in results.checks):
                click.echo("Nothing was checked, so the baseline was not written.", err=True)
                sys.exit(Exit.NOTHING_CHECKED)
            save_baseline(new, file)
        print_update(accepted(old, results), dropped(old, new))
        failing = sum(cell.verdict == "fail" for row in summarise(results) for cell in row.cells.values())
        size = f"{count(len(new.kernels), 'kernel')} on {count(len(new.drivers), 'device')}"
        known = f" These results bring {count(failing, 'known failure')}." if failing else ""
        click.echo(f"Wrote {printable(str(file))}: {size}.{known}")
        if out:
            write_reports(results, out, compare(results, new))
        return

    comparison = compare(results, load_baseline(file), everything=everything)
    print_comparison(comparison, results)
    if out:
        write_reports(results, out, comparison)
    else:
        tell_github(results, comparison)
    sys.exit(comparison.exit_code)
