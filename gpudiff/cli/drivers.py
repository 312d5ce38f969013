"""gpudiff drivers"""

import click

from gpudiff.errors import UserError, suggest


@click.group()
def drivers() -> None:
    """Manage software GPUs, for machines with no real one."""


@drivers.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
def install(names: tuple[str, ...]) -> None:
    """Install drivers from conda-forge into your cache, without root.

    NAME is lavapipe or pocl (the default is both), or ggml. Set GPUDIFF_CACHE to choose the folder.
    """
    from gpudiff.backends import install as store

    for name in names:
        if name not in store.PACKAGES:
            raise UserError(f"unknown driver '{name}'{suggest(name, store.PACKAGES)}")
    for name in names or store.DEFAULT:
        if not store.installed(name):
            click.echo(f"Installing {name} ({', '.join(store.PACKAGES[name])})...")
        click.echo(f"{name} is in {store.installed(name) or store.install(name)}")
