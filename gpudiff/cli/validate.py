"""gpudiff validate"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gpudiff.cli import _options
from gpudiff.errors import Exit, Place, UserError
from gpudiff.text import count, printable

if TYPE_CHECKING:
    from gpudiff.plan.launch import Program


@click.command()
@_options.paths
@click.option("--cuda", is_flag=True, help="Compile the CUDA kernels too. This needs no GPU.")
def validate(paths: tuple[Path, ...], cuda: bool) -> None:
    """Check the keys, shapes and bindings of cases, with no device."""
    from threadpoolctl import threadpool_limits

    from gpudiff.case import BUNDLED_NOTE, ModelCase, default_paths, find_cases, uses_bundled
    from gpudiff.case.load import load_distinct
    from gpudiff.engine.dry_run import dry_run, dry_run_model, too_large
    from gpudiff.engine.options import Options
    from gpudiff.languages import language_of
    from gpudiff.languages.cuda import LANGUAGE as CUDA
    from gpudiff.plan.cover import plan, unplanned

    threadpool_limits(1, "blas")
    if uses_bundled(paths):
        click.echo(BUNDLED_NOTE)
    files, names = find_cases(paths or default_paths()), dict[str, Path]()
    kernels = compiled = mistakes = 0
    for path in files:
        try:
            case = load_distinct(path, names)
            kernels += len(case.kernels)
            if isinstance(case, ModelCase):
                dry_run_model(case, Options())
                continue
            for program in dry_run(case):
                if cuda and language_of(Path(program.file)) is CUDA:
                    _compile(program)
                    compiled += 1
            for kernel in too_large(case):
                why = "it has no small check at normal effort; `gpudiff run` checks it"
                click.echo(printable(f"{kernel.place}: '{kernel.name}' was not bound or compiled, as {why}"))
            if dropped := unplanned(case, plan(case, "normal")):
                click.echo(printable(f"{case.sweep_place}: not checked, as `where` leaves out: {'; '.join(dropped)}"))
        except UserError as error:
            click.echo(f"error: {printable(str(error))}", err=True)
            mistakes += 1
    if mistakes:
        click.echo(f"Found a mistake in {mistakes:,} of {count(len(files), 'case')}.")
        sys.exit(Exit.USAGE)
    built = f" Compiled {count(compiled, 'CUDA program')}." if cuda else ""
    click.echo(f"No mistakes in {count(len(files), 'case')}, with {count(kernels, 'kernel')}.{built}")


def _compile(program: "Program") -> None:
    from gpudiff.backends.cuda.translate import compile_cubin
    from gpudiff.backends.launching import Fault, Skip

    try:
        compile_cubin(program, "sm_90")
    except ImportError:
        raise UserError("--cuda needs pip install 'gpudiff[cuda]'") from None
    except (Fault, Skip) as error:
        raise UserError(f"{program.signature.entry} does not compile:\n{error}", Place(program.file)) from None
