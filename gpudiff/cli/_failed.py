"""gpudiff run --failed: which checks to repeat, and what has become of them."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from gpudiff.backends.releases import install_all
from gpudiff.case import find_cases
from gpudiff.engine import Options
from gpudiff.errors import Exit, UserError
from gpudiff.filters import select_devices, selects_kernel
from gpudiff.results.harm import failures_to_repeat
from gpudiff.results.model import Check, Results
from gpudiff.results.store import load
from gpudiff.results.summary import exit_code, summarise
from gpudiff.text import count, printable, some


def request(paths: Sequence[Path], options: Options, out: Path) -> tuple[tuple[Path, ...], dict[str, Any]]:
    """Returns the cases, and the options to change, to repeat the failures in `out`. Filters narrow them."""
    if not (out / "results.json").exists():
        raise UserError(f"there is no earlier run in {out}; run without --failed, or name its folder with --out")
    last = load(out / "results.json")
    inputs = Path(last.selection.inputs) if last.selection.inputs else None
    if option := next(_other_options(options, last, inputs), None):
        raise UserError(f"--failed repeats the last run, which had another --{option}; leave out one of the two")

    files = {file.stem: file for file in find_cases(paths)} if paths else {c.name: Path(c.path) for c in last.cases}
    devices = select_devices(options.devices, [device.id for device in last.devices])
    failures = [check for row in summarise(last) for check in failures_to_repeat(last, row)]
    chosen = [
        check
        for check in failures
        if check.case in files and check.device in devices and selects_kernel(options.keyword, check.case, check.kernel)
    ]
    if not chosen:
        click.secho(f"Nothing was checked: {_why_none(last, failures)}.", fg="yellow")
        sys.exit(Exit.NOTHING_CHECKED)
    used = {check.device for check in chosen}
    return tuple({files[check.case]: None for check in chosen}), {
        "again": chosen,
        "keyword": None,
        "devices": options.devices or last.selection.devices,
        "seed": last.seed,
        "effort": last.effort,
        "inputs": inputs if any(check.node for check in chosen) else None,
        "dims": {},
        "releases": sorted({device.release for device in last.devices if device.release and device.id in used}),
    }


def _other_options(options: Options, last: Results, inputs: Path | None) -> Iterator[str]:
    """Names the options of this command that ask for what the last run did not check."""
    for name, then in {"seed": last.seed, "effort": last.effort, "inputs": inputs}.items():
        is_given = click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT
        if is_given and getattr(options, name) != then:
            yield name
    if options.dims and not any(check.node and options.dims.items() <= check.point.items() for check in last.checks):
        yield "dim"
    if any(release.requirement not in last.selection.releases for release in install_all(options.releases)):
        yield "with"


def _why_none(last: Results, failures: list[Check]) -> str:
    if failures:
        return f"the paths, -k and --device select none of the last run's {count(len(failures), 'failing check')}"
    if exit_code(last) == Exit.CLEAN:
        return "nothing failed in the last run"
    return "the last run did not pass, but it has no failing check to repeat; run without --failed"


def print_fates(earlier: Sequence[Check], results: Results) -> bool:
    """Says what has become of the earlier failures. Returns whether each ran again, or its whole plan in its place."""
    now = {check.id: check.status for check in results.checks}
    ran = {(check.case, check.kernel, check.device) for check in results.checks if check.status != "skip"}
    fates = [now.get(c.id, "gone" if (c.case, c.kernel, c.device) in ran else "skip") for c in earlier]
    words = {"pass": "now passing", "fail": "still failing", "weak": "now weak", "gone": "no longer among the checks"}
    tally = Counter(words.get(fate, "not run") for fate in fates)
    parts = ", ".join(f"{number:,} {fate}" for fate, number in tally.most_common())
    click.echo(f"The last run's failures, shrunk ones included: {parts}.")
    if unrun := [
        f"{c.case}/{c.kernel} on {c.device}" for c, fate in zip(earlier, fates, strict=True) if fate == "skip"
    ]:
        click.secho(printable(f"Not run again: {some(list(dict.fromkeys(unrun)))}"), fg="yellow")
    click.secho("This is part of a run. To check everything, run without --failed.", fg="yellow")
    return not unrun
