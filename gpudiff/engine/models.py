"""Running a model's case: every node, on every device, at each point."""

import contextlib
import dataclasses
import itertools
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from gpudiff.backends.launching import Fault, Skip
from gpudiff.case import Kernel, ModelCase, Point
from gpudiff.engine.describe import kernel_entry
from gpudiff.engine.job import DETAILS
from gpudiff.engine.options import Options
from gpudiff.engine.session import Session
from gpudiff.engine.tasks import in_shard
from gpudiff.errors import Place, UserError
from gpudiff.filters import EFFORTS
from gpudiff.formats import Array
from gpudiff.models.capture import NotCaptured, Rejected, Runtime, capture
from gpudiff.models.file import ModelFile
from gpudiff.models.inputs import draw, read_inputs, require_drawable
from gpudiff.models.load import staged
from gpudiff.models.outputs import control
from gpudiff.models.overflow import blame_overflows
from gpudiff.models.points import ModelScope, points
from gpudiff.models.regions import Judge, NodeRegion
from gpudiff.models.verdicts import JudgedNode, judge_nodes
from gpudiff.oracle.declared import declared
from gpudiff.plan.cover import left_out
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.graphs import options_of
from gpudiff.plan.setups import Setup, check_id
from gpudiff.results.model import CaseEntry, Check, Results
from gpudiff.results.nodes import WHOLE_MODEL, by_cause

_SECONDS = 600  # for one run of a model, which may first compile hundreds of kernels


class FailedNodes(NamedTuple):
    """The nodes that fail for one cause in one run, first to last, with the tensors that they got."""

    case: ModelCase
    kernel: Kernel
    runtime: Runtime
    judge: Judge
    verdicts: list[JudgedNode]


def planned(case: ModelCase, scratch: Path, options: Options) -> tuple[ModelFile, dict[str, Array], list[Setup]]:
    """Returns the model, the inputs that the user gave, and where to run it."""
    model, file = staged(case.model, scratch), options.inputs or case.inputs
    given, sizes = read_inputs(model, file) if file else ({}, {})
    for axis in sizes.keys() & {*case.sweep, *options.dims}:
        if options.dims.get(axis) != sizes[axis]:
            raise UserError(f"the inputs set '{axis}' to {sizes[axis]}, so it cannot be chosen", Place(str(file)))
    chosen = points(case, model, sizes | dict(options.dims), options.effort)
    for point in chosen:
        require_drawable(model, point, given, case.sweep_place)
    for kernel in [] if options.again else case.kernels:  # `--failed` has narrowed the sweep
        # The command's own sizes or effort may leave a runtime out, but the case must not.
        others = (point for effort in EFFORTS for point in points(case, model, {} if options.inputs else sizes, effort))
        _require_point(kernel, itertools.chain(chosen, others))
        declared(kernel, ModelScope(chosen[0]))  # which refuses a wrong precision
    return model, given, [Setup(point, "given" if file else "drawn") for point in chosen]


def _require_point(kernel: Kernel, tried: Iterable[Point]) -> None:
    if all(ModelScope(point).unmet(kernel.where) for point in tried):
        text = " and ".join(condition.text for condition in kernel.where)
        message = f"no point of the sweep meets `where: {text}`, so '{kernel.name}' can never be checked"
        raise UserError(message, kernel.where[0].place)


class ModelChecker:
    """Adds the checks of models to the results. The tensors of `failures` stay on disk until `cleanup` closes."""

    def __init__(
        self,
        session: Session,
        options: Options,
        results: Results,
        cleanup: contextlib.ExitStack,
        progress: Callable[[int, int], None] | None,
    ) -> None:
        self.session, self.options, self.results, self.cleanup = session, options, results, cleanup
        self.progress = progress or (lambda done, total: None)
        self.failures: dict[tuple[str | None, ...], FailedNodes] = {}  # the first run that shows each cause
        self._threads = ThreadPoolExecutor(options.job_count)
        cleanup.callback(self._threads.shutdown, wait=False, cancel_futures=True)
        self._done = self._total = 0

    def check(self, case: ModelCase, kernels: list[Kernel], devices: Sequence[DeviceInfo]) -> None:
        model, given, setups = planned(case, self.cleanup.enter_context(_scratch()), self.options)
        taken = [s.point for s in setups if any(not ModelScope(s.point).unmet(k.where) for k in case.kernels)]
        dropped = [] if self.options.dims else left_out(case, taken)
        lacking = [value.name for value in model.inputs if value.name not in given] if given else []
        entry = CaseEntry(case.name, str(case.path), "model", case.title, case.origin, dropped, lacking)
        self.results.cases.append(entry)
        swept = dataclasses.replace(case, sweep={axis: [] for axis in setups[0].point} | case.sweep)
        self.results.kernels += [kernel_entry(swept, kernel, setups) for kernel in kernels]
        pairs = [(kernel, device) for kernel in kernels for device in devices if device.backend == kernel.backend]
        runs = [
            (setup, [(kernel, device) for kernel, device in pairs if not ModelScope(setup.point).unmet(kernel.where)])
            for setup in setups
            if in_shard(case, setup, self.options.shard)
        ]
        self._total += sum(len(cells) for _, cells in runs) * len(model.nodes)
        for setup, cells in runs:
            inputs = draw(model, setup.point, self.options.seed, given)
            drawn = not given or len(given) < len(inputs)
            rejections = [self._run(case, model, setup, inputs, drawn, kernel, device) for kernel, device in cells]
            if any(rejections) and all(why is not None for why in rejections):
                raise _unfit_inputs(case, inputs, next(filter(None, rejections)), drawn)

    def _run(
        self,
        case: ModelCase,
        model: ModelFile,
        setup: Setup,
        inputs: Mapping[str, Array],
        drawn: bool,  # some of the inputs are ours
        kernel: Kernel,
        device: DeviceInfo,
    ) -> str | None:
        """Runs and judges the model once. If it did not run, returns the runtime's error, or "" for a skip."""
        supervisor, precision = self.session.workers.supervisors[device.id], declared(kernel, ModelScope(setup.point))
        seconds, done = self.options.timeout or _SECONDS, self._done + len(model.nodes)
        runtime = Runtime(
            lambda run: supervisor.call(methodcaller("run_model", run), seconds), precision, options_of(kernel, {})
        )
        whole, rejection = Check.blank(device.id, WHOLE_MODEL), None
        self.progress(self._done, self._total)
        with contextlib.ExitStack() as scratch:
            try:
                if condition := ModelScope(setup.point, device=device).unmet(case.where + kernel.where):
                    raise Skip(f"the device does not meet `{condition.text}`")
                judge = Judge(capture(runtime, model, inputs, scratch.enter_context(_scratch())), device, precision)
            except Skip as skip:
                whole.reason, rejection = str(skip), ""
            except NotCaptured as error:
                whole.reason = f"it runs, but not with its tensors exposed: {error}"
            except Fault as fault:
                whole.status, whole.reason, whole.message = "fail", fault.reason, str(fault)
                rejection = str(fault) if isinstance(fault, Rejected) else None
            else:
                verdicts = judge_nodes(judge, partial(self._each, done))
                blame_overflows(judge, verdicts, drawn)
                checks = [*(verdict.check for verdict in verdicts), control(judge.capture, device.id, verdicts)]
                added = {check.node for check in self._add(case, kernel, setup, checks)}
                verdicts = [verdict for verdict in verdicts if verdict.check.node in added]
                if self._note_failures(FailedNodes(case, kernel, runtime, judge, verdicts)):
                    self.cleanup.push(scratch.pop_all())
        if whole.reason:
            self._add(case, kernel, setup, [whole])
        self._done = done
        return rejection

    def _add(self, case: ModelCase, kernel: Kernel, setup: Setup, checks: list[Check]) -> list[Check]:
        """Gives the checks their ids, and adds those that the command asked for to the results."""
        prefix = check_id(case, kernel, setup, "").removesuffix("@")
        for check in checks:
            check.case, check.kernel, check.point, check.values = case.name, kernel.name, setup.point, setup.values
            check.id = f"{prefix}/{quote(str(check.node), safe='/:()')}@{check.device}"
        if self.options.only and checks[0].node != WHOLE_MODEL:
            wanted = self.options.only.removeprefix(f"{case.name}/{kernel.name}/").partition("@")[0]
            _, values, node = wanted.split("/", 2)
            if values != setup.values:
                raise UserError(f"--only: this check is on {values} inputs; see --inputs")
            if not (checks := [check for check in checks if check.node == unquote(node)]):
                raise UserError(f"--only: the device runs no node '{node}'")
        self.results.checks += checks
        return checks

    def _each(self, most: int, judge: Callable[[NodeRegion], Check], regions: Iterable[NodeRegion]) -> Iterator[Check]:
        for check in self._threads.map(judge, regions):
            self._done = min(self._done + 1, most)
            self.progress(self._done, self._total)
            yield check

    def _note_failures(self, run: FailedNodes) -> bool:
        """Returns whether this run is the first to show some cause."""
        known, verdicts = len(self.failures), {id(verdict.check): verdict for verdict in run.verdicts}
        for cause, checks in by_cause(verdict.check for verdict in run.verdicts).items():
            for check in checks[DETAILS:]:
                check.detail = None
            key = (run.case.name, run.kernel.name, run.judge.device.id, *cause)
            self.failures.setdefault(key, run._replace(verdicts=[verdicts[id(check)] for check in checks]))
        return len(self.failures) > known


@contextlib.contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="gpudiff-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def _unfit_inputs(case: ModelCase, inputs: Mapping[str, Array], error: str, drawn: bool) -> UserError:
    shapes = ", ".join(f"{name} {list(array.shape)}" for name, array in list(inputs.items())[:4])
    remedy = "\nChoose sizes with --dim NAME=N, or give real inputs with --inputs FILE.npz." if drawn else ""
    return UserError(f"no device can run the model on {shapes}: {error}{remedy}", Place(str(case.model)))
