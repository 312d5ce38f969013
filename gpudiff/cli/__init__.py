"""The command line. Each public module here holds one command, named like the module.

Commands import what they need when they run, so that `--help` stays quick.
"""

import atexit
import importlib
import os
import pkgutil
import signal
import sys
import traceback

import click

from gpudiff import __version__
from gpudiff.errors import Exit, UserError
from gpudiff.text import printable
from gpudiff.workers import fork
from gpudiff.workers.tuning import ONE_BLAS_THREAD, keep_memory


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = getattr(importlib.import_module(f"{__name__}.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except UserError as error:
            click.echo(f"error: {printable(str(error))}", err=True)
            sys.exit(Exit.USAGE)
        except KeyboardInterrupt:
            sys.exit(Exit.INTERRUPTED)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def cli() -> None:
    """Check GPU kernels against a float64 oracle, on every device you have."""


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ.update(ONE_BLAS_THREAD)
    fork.enabled = True
    keep_memory()
    try:
        cli(prog_name="gpudiff")
    except SystemExit as end:
        # Python's own shutdown takes a tenth of a short run. It would also wait for threads that are still in the
        # oracle after Ctrl-C, and rattler's threads can abort it.
        atexit._run_exitfuncs()
        sys.stdout.flush()
        os._exit(int(end.code or 0))
    except Exception:
        click.echo(printable(traceback.format_exc()), err=True)
        click.echo("gpudiff itself failed; this says nothing about your kernels.", err=True)
        sys.exit(Exit.INTERNAL)
