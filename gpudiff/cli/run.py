"""gpudiff run"""

import re
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpudiff.cli import _options
from gpudiff.cli._progress import progress_bar
from gpudiff.errors import UserError

if TYPE_CHECKING:
    from gpudiff.workers.devices import Devices

_OUT = Path("reports")


def _shard(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)) or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter("write I/N with I from 1 to N, such as 2/4")
    return int(found[1]), int(found[2])


def _diagnose(*arguments: Any) -> None:
    from gpudiff.tools.diagnose import diagnose

    diagnose(*arguments)


def _start_devices(patterns: tuple[str, ...], effort: str, jobs: int | None) -> "Devices":
    """Starts the drivers that `--device` names, so that they load while the engine and the cases do."""
    from gpudiff.parallel import job_count
    from gpudiff.workers.devices import Devices, named_backends

    devices = Devices(effort, job_count(jobs))
    click.get_current_context().call_on_close(devices.close)
    devices.start(named_backends(patterns), patterns)
    return devices


class _Run(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A mistyped command must not leave the last run's results to pass the gate."""
        given = list(args)
        try:
            return super().parse_args(ctx, args)
        except click.UsageError:
            from gpudiff.reports.folder import outdate

            read = super().make_context("run", given, resilient_parsing=True, ignore_unknown_options=True).params
            if not ctx.resilient_parsing and not read["only"] and not read["failed"]:
                outdate(read["out"] or _OUT)
            raise


@click.command(cls=_Run)
@_options.paths
@_options.devices
@_options.releases
@_options.keyword
@click.option("--only", metavar="ID", help="Replay one check.")
@click.option("--failed", is_flag=True, help="Repeat only the checks that failed in the last run.")
@click.option("--watch", is_flag=True, help="Run again at each save, starting with what failed.")
@_options.inputs
@_options.dims
@_options.seed
@_options.effort
@_options.timeout
@_options.jobs
@click.option("--shard", metavar="I/N", callback=_shard, help="Run share I of N, counted from 1.")
@click.option("--baseline", metavar="FILE", type=Path, help="Exit as `gpudiff gate` would against this baseline.")
@click.option("--out", metavar="DIR", type=Path, default=_OUT, show_default=True, help="Where results go.")
def run(paths: tuple[Path, ...], failed: bool, watch: bool, baseline: Path | None, out: Path, **given: Any) -> None:
    """Check cases, or every node of a model, on every device.

    PATH is a case file, a folder of them, or an .onnx model.
    With none: ./cases, else the cases under this folder, else the bundled ones.
    """
    from gpudiff.reports import folder

    if failed and (baseline or given["only"] or given["shard"]):
        raise UserError("--failed cannot go with --only, --shard or --baseline")
    if failed:
        from gpudiff.cli import _failed
        from gpudiff.engine import Options

        paths, again = _failed.request(paths, Options(**given), out)
        given |= again
    target = folder.begin(out, replay=given["only"] is not None, failed=failed)
    started = None if watch or given["releases"] else _start_devices(given["devices"], given["effort"], given["jobs"])

    from gpudiff import engine
    from gpudiff.case import BUNDLED_NOTE, uses_bundled
    from gpudiff.cli._results import show_results

    options = engine.Options(**given, node_cases=target / "nodes")
    note = BUNDLED_NOTE if uses_bundled(paths) else None
    if baseline is not None:
        from gpudiff import gate

        if note:
            raise UserError("there is no case in this folder, and --baseline never falls back on the bundled cases")
        gate.load_baseline(baseline)  # a mistake in it should not wait for the run
    finish = partial(show_results, options, target, baseline, note)
    if watch:
        from gpudiff.cli import _watch
        from gpudiff.engine.run import searched
        from gpudiff.tools.watch.runner import Request

        _watch.watch(Request(searched(paths), options), out, partial(folder.outdate, target), finish)
    with engine.Session(options, started) as session:
        with progress_bar() as progress:
            results = engine.run(paths, options, progress, session, on_failure=_diagnose)
        session.close()  # its processes go while the reports are written
        code = finish(results)
    sys.exit(code)
