"""A whole run: from case files to results."""

import contextlib
import dataclasses
import os
import sys
import time
import traceback
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gpudiff import __version__, backends
from gpudiff.case import Case, Kernel, ModelCase, default_paths, load_cases
from gpudiff.case.schema import Range
from gpudiff.engine import rerun
from gpudiff.engine.deaths import settle_deaths
from gpudiff.engine.options import Options
from gpudiff.engine.session import Session
from gpudiff.engine.tasks import Task, idle_simulators, in_shard, tasks
from gpudiff.errors import Place, UserError
from gpudiff.filters import listed, require_devices, require_kernels, select_devices, selects_kernel
from gpudiff.patterns import DRAWS
from gpudiff.plan.cover import plan, sized, unplanned
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.large import is_large
from gpudiff.plan.scope import Scope
from gpudiff.plan.setups import Setup, parse_id
from gpudiff.results import model
from gpudiff.text import printable
from gpudiff.workers.devices import named_backends
from gpudiff.workers.policy import History

if TYPE_CHECKING:
    from gpudiff.engine.models import FailedNodes

# Called with the checks that have finished and their total, as far as it is known.
Progress = Callable[[int, int], None]
# Looks into the failures while the devices are still open.
FollowUp = Callable[[Session, "list[Case | FailedNodes]", model.Results, Options], None]


def run(
    paths: Sequence[Path],
    options: Options,
    progress: Progress | None = None,
    session: Session | None = None,
    on_failure: FollowUp | None = None,
) -> model.Results:
    """Checks the cases at these paths. After Ctrl-C the results hold what had finished, and are marked as incomplete.

    A `session` keeps its devices open between runs. Its effort decides which devices those are.
    """
    began, paths = time.monotonic(), searched(paths)
    results = header(paths, options)
    with contextlib.ExitStack() as cleanup:
        opened = session or cleanup.enter_context(Session(options))
        try:
            cases = _check(opened, paths, options, results, progress, cleanup)
            if on_failure and any(check.status == "fail" for check in results.checks):
                try:
                    on_failure(opened, cases, results, options)
                except Exception:  # the verdicts stand, and must not be lost with it
                    print(
                        printable(traceback.format_exc()), "gpudiff could not look into the failures.", file=sys.stderr
                    )
            _check_large(opened, cases, results, options)
        except KeyboardInterrupt:
            results.complete = False
    results.seconds = round(time.monotonic() - began, 2)
    return results


def _check(
    session: Session,
    paths: list[Path],
    options: Options,
    results: model.Results,
    progress: Progress | None,
    cleanup: contextlib.ExitStack,
) -> "list[Case | FailedNodes]":
    """Runs the chosen kernels and models. Returns the cases and failing nodes, for `on_failure`."""
    cases, only, patterns = load_cases(paths), None, options.devices
    if (options.inputs or options.dims) and not any(isinstance(case, ModelCase) for case in cases):
        raise UserError("--inputs and --dim are for models, and there is none here")
    if options.only is not None:
        case, kernel, only, device = parse_id(options.only, cases)
        cases = [dataclasses.replace(case, kernels=[kernel])]
        patterns = [device] if device and not patterns else patterns
    require_kernels(options.keyword, [f"{case.name}/{kernel.name}" for case in cases for kernel in case.kernels])
    chosen = {case: kernels for case in cases if (kernels := [k for k in case.kernels if _selects(options, case, k)])}
    needed = _backends({kernel.backend for kernels in chosen.values() for kernel in kernels}, patterns)
    session.workers.start(needed, patterns)
    plans = {case: setups_for(case, only, options) for case in chosen if isinstance(case, Case)}

    devices = chosen_devices(session, needed, patterns)
    results.devices = [
        model.DeviceEntry(d.id, d.name, d.driver, d.hardware, d.quirks, d.is_simulator, d.release) for d in devices
    ]
    _note_releases(session, options, needed, devices, results)
    results.missing = {name: remedy for name, remedy in session.workers.missing().items() if name in needed}
    problems = [(name, problem) for name in needed for problem in session.workers.problems[name]]
    if not patterns or not {device.id for device in devices}.issuperset(patterns):  # --device may mean that one
        results.incidents += [model.Incident(name, f"a device did not open: {problem}") for name, problem in problems]
    _check_ops(session, {case: chosen[case] for case in plans}, plans, devices, options, results, progress)
    if not (models := [case for case in chosen if isinstance(case, ModelCase)]):
        return list(plans)
    if not find_spec("onnx"):
        raise UserError("a model needs pip install onnx onnxruntime", Place(str(models[0].path)))
    from gpudiff.engine.models import ModelChecker

    replayed = dataclasses.replace(options, dims=only.point) if only else options
    checker = ModelChecker(session, replayed, results, cleanup, progress)
    for each in models:
        asked = each, chosen[each], devices
        checker.check(*(rerun.model_again(*asked, options.again) if options.again else asked))
    return [*plans, *checker.failures.values()]


def _selects(options: Options, case: Case | ModelCase, kernel: Kernel) -> bool:
    if options.again and not rerun.checks_of(options.again, case, kernel):
        return False
    return selects_kernel(options.keyword, case.name, kernel.name)


def _tasks(
    case: Case, kernels: list[Kernel], setups: list[Setup], devices: list[DeviceInfo], options: Options
) -> list[Task]:
    if options.again:
        return rerun.tasks_again(case, kernels, devices, options)
    return tasks(case, kernels, setups, devices, options.effort)


def _check_ops(
    session: Session,
    chosen: dict[Case, list[Kernel]],
    plans: dict[Case, list[Setup]],
    devices: list[DeviceInfo],
    options: Options,
    results: model.Results,
    progress: Progress | None,
) -> None:
    from gpudiff.engine.describe import describe  # not sooner, so that the drivers load meanwhile
    from gpudiff.engine.measure import record

    work = []
    for case, kernels in chosen.items():
        whole = _tasks(case, kernels, plans[case], devices, options)
        work.append((case, [task for task in whole if in_shard(case, task.setup, options.shard)]))
        setups = plans[case] or [task.setup for task in whole]
        left_out = [] if options.is_replay else unplanned(case, setups)
        results.cases.append(
            model.CaseEntry(case.name, str(case.path), case.op.name, case.title, case.origin, left_out)
        )
        for kernel in kernels:
            entry = describe(case, kernel, setups, devices, results.sources)
            if plans[case]:
                entry.device_gaps |= idle_simulators(kernel, devices, whole)
            results.kernels.append(entry)

    total = sum(len(task.cells) for _, own in work for task in own)
    finished: dict[int, list[model.Check]] = {}
    done = 0
    history: History = {}
    try:
        for order, checks in session.checks(work, options, history):
            finished[order], done = checks, done + len(checks)
            if progress:
                progress(done, total)
        results.checks = _in_order(finished)
        settle_deaths(session, work, options, history, results)
    finally:  # also after Ctrl-C
        results.checks = results.checks or _in_order(finished)
        record(results.kernels, results.checks)
    if not options.is_replay:
        _require_launchable(chosen, devices, results.checks)


def _check_large(session: Session, cases: "list[Case | FailedNodes]", results: model.Results, options: Options) -> None:
    own = [rerun.large_again(c, options.again) if options.again else c for c in cases if isinstance(c, Case)]
    if any(isinstance(values, Range) for case in own for values in case.sweep.values()):
        from gpudiff.engine.large import check_large  # which is slow to import

        check_large(session, own, results, options)


def _note_releases(
    session: Session, options: Options, needed: list[str], devices: list[DeviceInfo], results: model.Results
) -> None:
    """Records the releases of `--with`, and refuses one that these kernels could use but would not run on."""
    for release in session.workers.releases if options.releases else ():
        results.selection.releases.append(release.requirement)
        if release.backend not in needed or any(device.release == release.requirement for device in devices):
            continue
        session.devices([release.backend], [f"{release.prefix}:"])
        if not (own := session.workers.devices_of(release)):
            raise UserError(f"{release.requirement} has no device: {session.workers.why_no_device(release)}")
        if not options.is_replay:
            raise UserError(f"--device leaves out {release.requirement}, whose devices are {', '.join(own)}")


def _in_order(finished: dict[int, list[model.Check]]) -> list[model.Check]:
    return [check for order in sorted(finished) for check in finished[order]]


def _require_launchable(chosen: dict[Case, list[Kernel]], devices: list[DeviceInfo], checks: list[model.Check]) -> None:
    """Raise for a kernel that had a device and was not checked, if the cause lies in its case."""
    from gpudiff.engine.dry_run import require_launchable

    checked = {(check.case, check.kernel) for check in checks if check.status != "skip"}
    present = {device.backend for device in devices}
    for case, kernels in chosen.items():
        for kernel in kernels:
            if kernel.backend in present and (case.name, kernel.name) not in checked:
                require_launchable(case, kernel)


def chosen_devices(session: Session, needed: Collection[str], patterns: Sequence[str]) -> list[DeviceInfo]:
    """The devices of the needed backends that the patterns select. Every pattern must name a device of this machine."""
    found = session.devices(needed, patterns)
    unmatched = [pattern for pattern in patterns if not select_devices([pattern], found)]
    if unmatched and len(patterns) > 1:  # it may name a device that these kernels have no use for
        require_devices(patterns, found | session.devices(_backends(backends.NAMES, unmatched), unmatched))
    return [found[id_] for id_ in select_devices(patterns, found)]


def searched(paths: Sequence[Path]) -> list[Path]:
    """Makes paths inside the working folder relative to it, so that results mean the same on another machine."""
    whole = {path: Path(os.path.normpath(path.absolute())) for path in paths or default_paths()}
    return [full.relative_to(Path.cwd()) if full.is_relative_to(Path.cwd()) else path for path, full in whole.items()]


def header(paths: list[Path], options: Options) -> model.Results:
    keywords = listed(options.keyword)
    keyword = keywords if len(keywords) > 1 else next(iter(keywords), None)
    inputs = str(options.inputs) if options.inputs else None
    return model.Results(
        seed=options.seed,
        draws=DRAWS,
        shard=options.shard and "{}/{}".format(*options.shard),
        effort=options.effort,
        selection=model.Selection(
            list(map(str, paths)), list(options.devices), keyword, options.only, inputs, failed=bool(options.again)
        ),
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        versions={"gpudiff": __version__, "python": sys.version.split()[0], "numpy": np.__version__},
    )


def _backends(needed: Collection[str], patterns: Sequence[str]) -> list[str]:
    """Returns the backends to start. A pattern that starts with a backend's name rules out the others."""
    return [name for name in named_backends(patterns) or backends.NAMES if name in needed]


def setups_for(case: Case, only: Setup | None, options: Options) -> list[Setup]:
    if only is not None:
        if is_large(case, only.point):  # the host cannot hold it, so `check_large` runs it
            return []
        if condition := Scope(case, only.point, only.layout).unmet(case.where + case.kernels[0].where):
            raise UserError(f"--only: this point does not meet `{condition.text}`", condition.place)
        return [sized(case, only)]
    return [] if options.again else plan(case, options.effort)
