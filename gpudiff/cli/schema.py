"""gpudiff schema"""

import json

import click


@click.command()
def schema() -> None:
    """Print the JSON Schema of case files, for editors."""
    from gpudiff.case.json_schema import json_schema

    click.echo(json.dumps(json_schema(), indent=1))
