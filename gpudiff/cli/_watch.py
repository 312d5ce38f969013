"""gpudiff run --watch: what the terminal shows of each run."""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path

import click

from gpudiff.cli._progress import progress_bar
from gpudiff.errors import UserError
from gpudiff.reports.terminal import preview_lines
from gpudiff.results.model import Results
from gpudiff.results.store import load
from gpudiff.text import printable, some
from gpudiff.tools.watch.loop import Started, Watcher
from gpudiff.tools.watch.runner import ChecksDone, Preview, Request
from gpudiff.workers import fork
from gpudiff.workers.process import Died


def watch(request: Request, out: Path, begin: Callable[[], object], finish: Callable[[Results], object]) -> None:
    """Runs until Ctrl-C. `begin` is called as each run starts, and `finish` with the results of each that ends."""
    fork.enabled = False  # this process has threads
    last, began, move = None, 0.0, None
    with contextlib.suppress(UserError):
        last = load(out / "results.json")
    with contextlib.closing(Watcher(request, last)) as watcher, contextlib.ExitStack() as bar:
        for event in watcher.events():
            if isinstance(event, ChecksDone):
                if move := move or bar.enter_context(progress_bar()):
                    move(*event)
                continue
            bar.close()
            move = None
            if isinstance(event, Started):
                began = time.monotonic()
                _announce(event.changed)
                begin()
            elif isinstance(event, Preview):
                for line in preview_lines(event.results, time.monotonic() - began):
                    click.echo(line)
            elif isinstance(event, Results | Exception):
                click.echo()
                _conclude(event, finish)


def _announce(changed: set[Path]) -> None:
    names = sorted(os.path.relpath(file) if file.is_relative_to(Path.cwd()) else str(file) for file in changed)
    if changed:
        click.clear()  # so that no old verdict stays in view
    click.secho(printable(f"{time.strftime('%X')} {f'{some(names, 3)} changed' if changed else 'Running'}"), bold=True)


def _conclude(end: Results | Exception, finish: Callable[[Results], object]) -> None:
    try:
        if isinstance(end, Exception):
            raise end
        finish(end)
    except Died as death:
        click.echo(printable(f"error: the run's process died, perhaps in a Python op: {death}"), err=True)
    except (UserError, RuntimeError) as error:
        click.echo(printable(f"error: {error}"), err=True)
    click.secho("Waiting for a save. Ctrl-C ends it.", dim=True)
