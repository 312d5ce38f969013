"""gpudiff new"""

import re
from pathlib import Path

import click

from gpudiff.errors import UserError
from gpudiff.shell import command_line
from gpudiff.text import count, printable


def _ops(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    from gpudiff.ops import built_in

    return [name for name in built_in() if name.startswith(start)]


@click.command()
@click.argument("kernel", type=click.Path(path_type=Path))
@click.option("--op", metavar="OP", shell_complete=_ops, help="What it computes.  [default: from its name]")
@click.option("--entry", metavar="NAME", help="The kernel, where the file has several.")
@click.option("-D", "defines", metavar="NAME[=TEXT]", multiple=True, help="A macro that the source needs. Repeatable.")
def new(kernel: Path, op: str | None, entry: str | None, defines: tuple[str, ...]) -> None:
    """Write a case file beside a kernel, from the kernel's own source."""
    from gpudiff.case.document import TODO
    from gpudiff.languages.preprocess import flag_defines
    from gpudiff.tools.scaffold import new_case
    from gpudiff.tools.scaffold.draft import NOTE

    text, doubt = new_case(kernel, op, entry, flag_defines(defines))
    own = "_".join(re.findall(r"\w+", entry or ""))
    path = kernel.with_name(f"{kernel.stem}_{own}.yaml" if own else f"{kernel.stem}.yaml")
    try:
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(text)
    except FileExistsError:
        raise UserError(f"{path} exists; move it away to get a new one") from None
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None

    def listed(pattern: str) -> list[str]:
        lines = enumerate(text.splitlines(), 1)
        return [f"  {path}:{number}: {' '.join(line.split())}" for number, line in lines if re.search(pattern, line)]

    unfilled = listed(rf"\b{TODO}\b")
    said = [f"Wrote {path}."]
    if noted := listed(f"# {NOTE}"):
        said += ["See that these match the kernel's host:", *noted]
    if unfilled and doubt:
        said.append(f"gpudiff does not guess here, as {doubt}.")
    if unfilled:
        said += [f"Fill in {count(len(unfilled), 'line')}:", *unfilled]
    said.append(f"{'Then' if unfilled else 'Next'}: {command_line(['gpudiff', 'run', str(path)])}")
    click.echo(printable("\n".join(said)))
