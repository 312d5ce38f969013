"""Options that several commands take."""

import re
from pathlib import Path

import click

from gpudiff.filters import EFFORTS


def _dims(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> dict[str, int]:
    matches = [re.fullmatch(r"(.+)=(\d{1,9})", text) for text in texts]
    if not all(matches):
        raise click.BadParameter("write NAME=N, such as batch_size=2")
    return {found[1]: int(found[2]) for found in matches if found}


paths = click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
devices = click.option(
    "--device", "devices", metavar="TEXT", multiple=True, help="A device's id, or part of one. Repeatable."
)
keyword = click.option(
    "-k", "keyword", metavar="TEXT", multiple=True, help="Only kernels whose case/kernel holds this text. Repeatable."
)
seed = click.option("--seed", type=int, default=0, show_default=True, help="Changes the drawn numbers, not the sizes.")
effort = click.option(
    "--effort",
    type=click.Choice(EFFORTS),
    default="normal",
    show_default=True,
    help="How many checks. Deep adds real-model shapes, repeats and more devices.",
)
timeout = click.option(
    "--timeout",
    metavar="SECONDS",
    type=float,
    help="For each check.  [default: 30; 600 at deep, and for a model]",
)
jobs = click.option("--jobs", metavar="N", type=int, help="Oracle processes, up to 64.  [default: the cores]")
releases = click.option(
    "--with",
    "releases",
    metavar="REQUIREMENT",
    multiple=True,
    help="Also this release of a runtime, such as onnxruntime==1.25.0. Repeatable.",
)
inputs = click.option("--inputs", metavar="FILE.npz", type=Path, help="A model's inputs.  [default: drawn]")
dims = click.option(
    "--dim", "dims", metavar="NAME=N", multiple=True, callback=_dims, help="A model's dynamic axis. Repeatable."
)
