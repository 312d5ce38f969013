"""gpudiff ops"""

import click


@click.command()
@click.argument("name", required=False)
@click.option("--markdown", is_flag=True, hidden=True, help="Print the tables of docs/ops.md.")
def ops(name: str | None, markdown: bool) -> None:
    """List the built-in ops, or show the definition of one."""
    from gpudiff.case.named_op import built_in_op
    from gpudiff.cli import _catalogue as catalogue

    if name is None:
        click.echo(catalogue.markdown() if markdown else catalogue.listing())
    else:
        click.echo(catalogue.details(built_in_op(name)))
