"""The gate's verdict in the terminal."""

from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING

import click

from gpudiff.reports.findings import ranked, replay
from gpudiff.results.finding import Finding
from gpudiff.results.model import Results
from gpudiff.results.summary import summarise
from gpudiff.text import printable_line

if TYPE_CHECKING:
    from gpudiff.gate import GateResult

SHOWN = 10  # of each kind that does not fail the gate


def print_comparison(comparison: "GateResult", results: Results) -> None:
    """Print the changes with the gravest kind last, and then the verdict. Within a kind, the most harmful is first."""
    rows = summarise(results)
    groups = [ranked(results, rows, list(group)) for _, group in groupby(comparison.changes, lambda c: c.kind)]
    for changes in reversed(groups):
        kind, blocks = changes[0].kind, changes[0].blocks
        label = click.style(f"{kind.upper() if blocks else kind:<14}", fg="red" if blocks else None, bold=blocks)
        for change in changes if blocks else changes[:SHOWN]:
            click.echo(f"{label}{printable_line(str(change))}")
            if blocks and change.check:
                click.echo(f"{'':<14}{printable_line(replay(results, change.check))}")
        if not blocks and changes[SHOWN:]:
            click.echo(f"{label}and {len(changes) - SHOWN:,} more")
    click.secho(f"{comparison.headline}.", fg="red" if comparison.exit_code else "green", bold=True)
    if any(change.kind not in ("incomplete", "other effort", "incident") for change in comparison.blocking):
        click.echo("If that is intended, accept it: gpudiff gate RESULTS --baseline FILE --update")


def print_update(accepted: Iterable[Finding], dropped: Iterable[str]) -> None:
    for change in accepted:
        click.echo(printable_line(f"accepted  {change.kind}: {change}"))
    for entry in dropped:
        click.echo(printable_line(f"dropped   {entry}"))
