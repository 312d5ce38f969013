"""gpudiff validate"""

import sys
from pathlib import Path

import click

from gpudiff.cli import _options
from gpudiff.errors import Exit, UserError
from gpudiff.text import count, printable


@click.command()
@_options.paths
@_options.effort
def validate(paths: tuple[Path, ...], effort: str) -> None:
    """Check case files without a device: keys, names, shapes and bindings."""
    from gpudiff.case import default_paths, find_cases, load_case
    from gpudiff.engine.rehearse import rehearse

    mistakes = 0
    for path in find_cases(paths or default_paths()):
        try:
            case = load_case(path)
            checks = rehearse(case, effort)
            click.echo(printable(f"ok {path}: {count(len(case.kernels), 'kernel')}, {count(checks, 'check')} a device"))
        except UserError as error:
            click.echo(f"error: {printable(str(error))}", err=True)
            mistakes += 1
    sys.exit(Exit.USAGE if mistakes else Exit.CLEAN)
