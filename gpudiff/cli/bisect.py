"""gpudiff bisect"""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from gpudiff.cli import _options
from gpudiff.cli._progress import progress_bar
from gpudiff.errors import Exit
from gpudiff.text import count, printable


def _version(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    from packaging.version import InvalidVersion, Version

    try:
        return None if text is None else Version(text)
    except InvalidVersion:
        raise click.BadParameter("write a version, such as 1.25.0") from None


def _show(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(printable(line))


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--package", "name", metavar="NAME", required=True, help="A runtime's package, such as onnxruntime.")
@click.option("--from", "first", metavar="VERSION", callback=_version, help="The oldest.  [default: 20 releases back]")
@click.option("--to", "last", metavar="VERSION", callback=_version, help="The newest.  [default: the latest]")
@click.option("--pre/--no-pre", default=True, show_default=True, help="Whether pre-releases count.")
@click.option("--all", "every", is_flag=True, help="Try every release, to find a change that was later undone.")
@_options.devices
@_options.keyword
@click.option("--only", metavar="ID", help="Follow one check, as on a failure's `replay` line.")
@_options.inputs
@_options.dims
@_options.seed
@_options.effort
@_options.timeout
@_options.jobs
def bisect(path: Path, name: str, first: Any, last: Any, pre: bool, every: bool, **given: Any) -> None:
    """Find the release of a runtime at which a verdict changes.

    PATH is a case file, a folder of them, or an .onnx model.
    It exits with 0 if it finds a change, 1 if there is none, and 3 if no two releases could be checked.
    """
    from gpudiff.backends.releases import package_named
    from gpudiff.engine import Options
    from gpudiff.tools import bisect as tool
    from gpudiff.tools.bisect import terminal

    package, options = package_named(name), Options(**given)
    releases = tool.candidates(package, first, last, pre)
    _show([f"Searching {count(len(releases), 'release')} of {package.name}, from {releases[0]} to {releases[-1]}."])
    with progress_bar() as progress:
        found = tool.bisect(
            [path], package, releases, options, every, lambda *tried: _show(terminal.step(*tried)), progress
        )
    for search in found.searches:
        _show(["", *terminal.conclusion(found, search, package.name)])
    if any(map(found.changes, found.searches)):
        sys.exit(Exit.CLEAN)
    if not found.searches:
        _show(["", "No release could be checked."])
    sys.exit(Exit.FINDINGS if any(len(found.checked(each)) > 1 for each in found.searches) else Exit.NOTHING_CHECKED)
