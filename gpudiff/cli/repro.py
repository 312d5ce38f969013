"""gpudiff repro"""

import sys
from pathlib import Path
from typing import Any

import click

from gpudiff.cli import _options
from gpudiff.errors import Exit
from gpudiff.shell import command_line
from gpudiff.text import printable


@click.command()
@_options.paths
@click.option("--only", metavar="ID", required=True, help="The failing check, as on a failure's `replay` line.")
@click.option("--out", metavar="DIR", type=Path, default="repro", show_default=True, help="A new or empty folder.")
@_options.devices
@_options.releases
@_options.inputs
@_options.seed
@_options.effort
@_options.timeout
def repro(paths: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Export a failure as a folder that runs without gpudiff.

    It holds the kernel or ONNX model, the data, a bug report, and a repro.py that exits with 1 until the bug is fixed.
    Take a failure's `replay` line, and write `repro` for `run`.
    """
    from gpudiff.engine import Options
    from gpudiff.tools.repro import export

    exported = export(paths, Options(jobs=1, **options), out)
    check = exported.check
    entries = [
        (str(check.reason), (check.message or "").partition("\n")[0]),
        ("report", str(out / "README.md")),
        *([("needs", f"{exported.release}, in place of the installed release")] if exported.release else []),
        ("run", command_line(["python", str(out / "repro.py")])),
        *(("" if i else "fix", str(out / name)) for i, name in enumerate(exported.kernels)),
    ]
    lines = [f"Exported {check.case} / {check.kernel} on {check.device}"]
    click.echo(printable("\n".join(lines + [f"  {label:13} {text}" for label, text in entries])))
    if not exported.confirmed:
        click.echo(
            printable(f"warning: the script did not show the bug when it ran here:\n{exported.output}"), err=True
        )
        sys.exit(Exit.FINDINGS)
