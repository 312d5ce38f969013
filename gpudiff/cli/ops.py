"""gpudiff ops"""

import click

from gpudiff.errors import UserError, suggest


@click.command()
@click.argument("name", required=False)
@click.option("--markdown", is_flag=True, hidden=True, help="Print the tables of docs/ops.md.")
def ops(name: str | None, markdown: bool) -> None:
    """List the built-in ops with their arguments, or show the definition of one."""
    from gpudiff.cli import _catalogue as catalogue
    from gpudiff.ops import built_in

    if name is None:
        click.echo(catalogue.markdown() if markdown else catalogue.listing())
    elif name in built_in():
        click.echo(catalogue.details(built_in()[name]))
    else:
        raise UserError(f"unknown op '{name}'{suggest(name, built_in()) or '; `gpudiff ops` lists them'}")
