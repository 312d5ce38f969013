"""Running the cases on one release after another. Each kernel on each device is a search of its own."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from gpudiff import engine
from gpudiff.backends.description import Package
from gpudiff.backends.releases import install_all, versions
from gpudiff.case import ModelCase, load_cases
from gpudiff.engine import Options, Session
from gpudiff.engine.dry_run import dry_run, dry_run_model
from gpudiff.engine.run import Progress, searched
from gpudiff.errors import UserError
from gpudiff.filters import backend_of, require_kernels, select_devices, selects_kernel, without_release
from gpudiff.plan.setups import parse_id
from gpudiff.results.model import Check, Results
from gpudiff.results.nodes import WHOLE_MODEL
from gpudiff.results.summary import Cell, summarise
from gpudiff.results.wording import failure_tally, why_skipped
from gpudiff.text import some
from gpudiff.tools.bisect.search import changes, next_to_try, with_verdict

NEWEST = 20  # releases to search where there is no lower bound


class Search(NamedTuple):
    """One kernel on one kind of device, across the releases."""

    kernel: str  # case/kernel
    device: str  # its id without the release

    def __str__(self) -> str:
        return f"{self.kernel} on {self.device}"


class Behaviour(NamedTuple):
    """What one release does with a kernel on a device."""

    failing: frozenset[str] | None  # a model's types of node, or "" for a kernel. None where it cannot be told
    text: str


@dataclass
class Bisection:
    releases: list[Version]
    cells: dict[int, dict[Search, Cell]] = field(default_factory=dict)  # by position, of each release that ran
    passed_over: dict[int, str] = field(default_factory=dict)  # why each of the others did not

    @property
    def searches(self) -> list[Search]:
        return list({search: None for cells in self.cells.values() for search in cells})

    def verdicts(self, search: Search) -> dict[int, Behaviour]:
        own = {position: cells[search] for position, cells in self.cells.items() if search in cells}
        fail_somewhere = {_name(check) for cell in own.values() for check in cell.failures}
        found = {position: Behaviour(None, why) for position, why in self.passed_over.items()}
        found |= dict.fromkeys(self.cells, Behaviour(None, "it does not have this device"))
        return found | {position: _verdict(cell, fail_somewhere) for position, cell in own.items()}

    def checked(self, search: Search) -> list[int]:
        return with_verdict(self._tried(search))

    def changes(self, search: Search) -> list[tuple[int, int]]:
        return changes(self._tried(search))

    def next_release(self, every: bool) -> int | None:
        total = len(self.releases)
        if every or not self.searches:
            return next_to_try(dict.fromkeys([*self.cells, *self.passed_over]), total)
        wanted = (next_to_try(self._tried(search), total) for search in self.searches)
        return next((position for position in wanted if position is not None), None)

    def _tried(self, search: Search) -> dict[int, frozenset[str] | None]:
        return {position: verdict.failing for position, verdict in self.verdicts(search).items()}


class _NoSuchDevice(UserError):
    """The command is wrong, so no other release would do better."""


def candidates(package: Package, first: Version | None, last: Version | None, pre: bool) -> list[Version]:
    """List the releases to search, oldest first. A bound is among them even if it is a pre-release."""
    listed = [version for version in versions(package) if pre or not version.is_prerelease or version in (first, last)]
    inside = [version for version in listed if (not first or version >= first) and (not last or version <= last)]
    if len(inside) < 2:
        there_are = some([str(version) for version in reversed(listed)], 40) or "none"
        raise UserError(f"there are not two releases of {package.name} to compare; the index has {there_are}")
    return inside if first else inside[-NEWEST:]


def bisect(
    paths: Sequence[Path],
    package: Package,
    releases: list[Version],
    options: Options,
    every: bool = False,
    on_tried: Callable[[Bisection, int], None] = lambda *_: None,
    progress: Progress | None = None,
) -> Bisection:
    """Try releases until each change lies between two neighbours. With `every`, try them all."""
    _require_sound(searched(paths), package, options)
    found = Bisection(releases)
    while (position := found.next_release(every)) is not None:
        try:
            results = _run(paths, f"{package.name}=={releases[position]}", options, progress)
        except _NoSuchDevice:
            raise
        except UserError as error:
            found.passed_over[position] = " ".join(error.message.split())
        else:
            found.cells[position] = {
                Search(row.name, without_release(device)): cell
                for row in summarise(results)
                for device, cell in row.cells.items()
            }
        on_tried(found, position)
    return found


def _require_sound(paths: list[Path], package: Package, options: Options) -> None:
    """Raise for the user's own mistakes now, so that they are not blamed on one release after another."""
    cases, runtime = load_cases(paths), backend_of(package.label)
    kernels = [(case, kernel) for case in cases for kernel in case.kernels]
    require_kernels(options.keyword, [f"{case.name}/{kernel.name}" for case, kernel in kernels])
    if options.only is not None:
        kernels = [parse_id(options.only, cases)[:2]]
    chosen = {
        case for case, k in kernels if k.backend == runtime and selects_kernel(options.keyword, case.name, k.name)
    }
    if not chosen:
        raise UserError(f"nothing here runs on {runtime}; add it to the case's `runtimes`")
    if (options.inputs or options.dims) and not any(isinstance(case, ModelCase) for case in cases):
        raise UserError("--inputs and --dim are for models, and there is none here")
    for case in chosen:
        if isinstance(case, ModelCase):
            dry_run_model(case, options)
        else:
            dry_run(case)


def _run(paths: Sequence[Path], requirement: str, options: Options, progress: Progress | None) -> Results:
    """Run on the chosen devices of this release, and on no others."""
    (release,) = install_all([requirement])
    options = dataclasses.replace(options, releases=[requirement])
    named = (options.only or "").partition("@")[2]
    patterns = options.devices or ([without_release(named)] if named else [])
    with Session(options) as session:
        ids = {without_release(id_): id_ for id_ in session.devices([release.backend], [f"{release.prefix}:"])}
        if not ids:
            raise UserError(f"it has no device: {session.workers.why_no_device(release)}")
        for pattern in patterns:
            if not select_devices([pattern], ids):
                raise _NoSuchDevice(f"{requirement} has no device '{pattern}'; it has {', '.join(ids)}")
        chosen = [ids[bare] for bare in select_devices(patterns, ids)]
        results = engine.run(paths, dataclasses.replace(options, devices=chosen), progress, session)
    if not results.complete:
        raise KeyboardInterrupt
    if incident := next((incident for incident in results.incidents if incident.fails), None):
        raise UserError(incident.message)
    return results


def _name(check: Check) -> str:
    return check.id.rpartition("@")[0]


def _verdict(cell: Cell, fail_somewhere: set[str]) -> Behaviour:
    """Say what a release did. One that skips a check which fails on another release has no verdict."""
    if cell.failures:
        nodes = Counter(check.op or check.node or "" for check in cell.failures)
        has_nodes = cell.is_model and WHOLE_MODEL not in nodes
        tally = ", ".join(f"{number} {op}" for op, number in nodes.items()) if has_nodes else failure_tally(cell)
        return Behaviour(frozenset(nodes), f"fails: {tally}")
    if why := why_skipped(cell):
        return Behaviour(None, why)
    if lost := next((c for c in cell.checks if c.status != "pass" and _name(c) in fail_somewhere), None):
        return Behaviour(None, f"what fails on another release is not checked: {lost.reason}")
    return Behaviour(frozenset(), "passes")
