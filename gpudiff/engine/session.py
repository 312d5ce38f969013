"""Devices and shared memory, kept open for as many requests as the caller has."""

import contextlib
import importlib
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import TYPE_CHECKING, Self

from gpudiff.case import Case
from gpudiff.engine.options import Options
from gpudiff.engine.tasks import Batch, Task, batched
from gpudiff.languages import BY_BACKEND
from gpudiff.plan.device import DeviceInfo
from gpudiff.results.model import Check
from gpudiff.workers import fork
from gpudiff.workers.arena import Arenas
from gpudiff.workers.devices import Devices
from gpudiff.workers.policy import History, Patience
from gpudiff.workers.process import STEP

if TYPE_CHECKING:  # these bring the oracle and the judge, which load while the drivers do
    from gpudiff.engine.trial import Launches, Outcomes, Trial


class Session:
    """The open devices and the arenas. Its options choose the devices and jobs; each request brings the rest."""

    def __init__(self, options: Options, started: Devices | None = None) -> None:
        self.options = options
        self.workers = started or Devices(options.effort, options.job_count, options.releases)
        self._arenas = self.workers.arenas
        self._launchers = ThreadPoolExecutor(1024)  # one that waits for a device must not hold up another
        self._cleanup = contextlib.ExitStack()
        if os.environ.get("OPENBLAS_NUM_THREADS") != "1":  # the command line has seen to it already
            from threadpoolctl import threadpool_limits

            self._cleanup.enter_context(threadpool_limits(1, "blas"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def devices(self, backends: Iterable[str], patterns: Sequence[str] = ()) -> dict[str, DeviceInfo]:
        """Opens these backends if need be, and returns at least those of their devices that the patterns select."""
        wanted = list(backends)
        self.workers.start(wanted, patterns)
        for module in ("scheduler", "describe", "dry_run"):  # which load while the drivers do
            importlib.import_module(f"gpudiff.engine.{module}")
        _ = [BY_BACKEND[name].frontend for name in wanted if name in BY_BACKEND]
        self.workers.wait()
        return {id_: each.info for id_, each in self.workers.supervisors.items() if each.info.backend in wanted}

    def info(self, device: str) -> DeviceInfo:
        return self.workers.supervisors[device].info

    def trials(
        self, case: Case, tasks: list[Task], options: Options, nudge: float = 0, history: History | None = None
    ) -> list["Trial"]:
        """Runs one batch, and judges it in this thread. The trials' arrays are valid until the next request."""
        from gpudiff.engine.trial import launches_of, prepare
        from gpudiff.engine.verdicts import judge

        arenas, history = self._arenas[0], {} if history is None else history
        trials = prepare(case, self._batch(tasks, options, nudge), arenas)
        judge(trials, self._launch(options.patience, history, arenas, launches_of(trials)), arenas[1])
        return trials

    def checks(
        self, work: Sequence[tuple[Case, list[Task]]], options: Options, history: History
    ) -> Iterator[tuple[int, list[Check]]]:
        """Runs the work on all the cores. Yields each batch's place in the order, and its checks, as it finishes."""
        from gpudiff.engine.scheduler import schedule

        batches = [(case, self._batch(some, options)) for case, tasks in work for some in batched(tasks)]
        return schedule(batches, self._arenas, partial(self._launch, options.patience, history))

    def _batch(self, tasks: list[Task], options: Options, nudge: float = 0) -> Batch:
        devices = {device: self.info(device) for task in tasks for _, device in task.cells}
        return Batch(tasks, devices, options.seed, options.repeats, nudge)

    def _launch(self, patience: Patience, history: History, arenas: Arenas, launches: "Launches") -> "Outcomes":
        """Runs all the devices at once. It waits for every one, even if another raises, so that the arenas are free."""
        fork.enabled = False
        started = {
            device: self._launchers.submit(self.workers.supervisors[device].run, arenas, own, patience, history)
            for device, own in launches.items()
        }
        while wait(started.values(), STEP).not_done:
            pass
        return {device: future.result() for device, future in started.items()}

    def close(self) -> None:
        """Ends every worker, without waiting for them to go. A GPU's takes a fifth of a second."""
        self.workers.close()
        self._launchers.shutdown(wait=False)
        self._cleanup.close()
        self._arenas = []
