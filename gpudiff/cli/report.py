"""gpudiff report"""

import sys
from pathlib import Path

import click

from gpudiff.errors import Exit
from gpudiff.text import count, printable


@click.command()
@click.argument("paths", metavar="RESULTS...", nargs=-1, required=True, type=Path)
@click.option("--out", metavar="DIR", default="reports", show_default=True, type=Path, help="Where to write.")
@click.option("--baseline", metavar="FILE", type=Path, help="Show what is new since this baseline.")
def report(paths: tuple[Path, ...], out: Path, baseline: Path | None) -> None:
    """Write one report from the results of several shards or machines.

    RESULTS are results.json files, or folders that hold them. Failing kernels do not change the
    exit code, which is 1 only if a shard is missing or a run was interrupted.
    """
    from gpudiff.gate import compare, load_baseline
    from gpudiff.reports.write import write_reports
    from gpudiff.results.merge import load_all
    from gpudiff.results.store import REPORTS, prepare_folder

    results = load_all(paths)
    prepare_folder(out, REPORTS)
    write_reports(results, out, compare(results, load_baseline(baseline)) if baseline else None)
    click.echo(
        f"Wrote {printable(str(out / 'report.html'))} and junit.xml: "
        f"{count(len(results.checks), 'check')} from {count(len(results.runs), 'run')}."
    )
    for gap in results.gaps:
        click.echo(f"incomplete: {printable(gap)}", err=True)
    sys.exit(Exit.FINDINGS if results.gaps else Exit.CLEAN)
