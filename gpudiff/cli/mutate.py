"""gpudiff mutate"""

import sys
from pathlib import Path
from typing import Any

import click

from gpudiff.cli import _options
from gpudiff.cli._progress import progress_bar


@click.command()
@_options.paths
@_options.devices
@_options.keyword
@click.option("--limit", metavar="N", type=click.IntRange(1), help="Try a sample of N mutants.  [default: all]")
@click.option("--seed", type=int, default=0, show_default=True, help="Changes the sample and the drawn numbers.")
@_options.effort
@click.option("--jobs", metavar="N", type=click.IntRange(1, 64), help="Mutants at once.  [default: the cores, up to 8]")
def mutate(paths: tuple[Path, ...], limit: int | None, **options: Any) -> None:
    """Break kernels on purpose, to find what their cases would miss.

    PATH is a case file or a folder. Your files are never changed. Exits with 1 if a mutant survives.
    """
    from gpudiff.case import BUNDLED_NOTE, uses_bundled
    from gpudiff.engine import Options
    from gpudiff.tools.mutate import mutate as run
    from gpudiff.tools.mutate.terminal import print_score

    if uses_bundled(paths):
        click.echo(BUNDLED_NOTE, err=True)
    with progress_bar("Mutating") as progress:
        score = run(paths, Options(**options), limit, progress)
    print_score(score)
    sys.exit(score.exit_code)
