"""Devices and jobs, kept alive for as many checks as the caller has."""

import contextlib
import os
import queue
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Self

from gpudiff.arena import new_descriptor
from gpudiff.backends.fleet import Fleet
from gpudiff.backends.worker import Outcome
from gpudiff.case import Case
from gpudiff.engine.job import Batch, Gallery, Job, RemoteJob, Task
from gpudiff.engine.options import Options
from gpudiff.engine.trial import Trial
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.launch import Launch
from gpudiff.process import Died, allow_forks
from gpudiff.results.model import Check

# A batch pays for a round trip between processes once, and still fits the cache.
BATCH_ELEMENTS, BATCH_LAUNCHES = 1 << 19, 96
_BATCHES_PER_JOB = 4  # fewer do not repay starting a process
_LARGE = 1 << 24  # elements; such setups run one at a time, so that memory does not grow with the cores


class Session:
    def __init__(self, options: Options) -> None:
        self.options = options
        self._arenas = [(new_descriptor(), new_descriptor()) for _ in range(options.job_count)]
        self.fleet = Fleet(
            [descriptor for pair in self._arenas for descriptor in pair],
            options.effort,
            int(os.environ.get("WORKERS", 0)) or max(1, options.job_count // 3),
        )
        self._job = Job(self._arenas[0])
        self._remote: list[RemoteJob] = []
        self._threads: list[threading.Thread] = []
        self._launchers = ThreadPoolExecutor(64)
        self._one_large = threading.Lock()
        self._cleanup = contextlib.ExitStack()
        if os.environ.get("OPENBLAS_NUM_THREADS") != "1":  # the command line has seen to it already
            from threadpoolctl import threadpool_limits

            self._cleanup.enter_context(threadpool_limits(1, "blas"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def devices(self, backends: Iterable[str], patterns: Sequence[str] = ()) -> dict[str, DeviceInfo]:
        """Opens these backends if need be: at least the devices that the patterns select."""
        wanted = list(backends)
        self.fleet.start(wanted, patterns)
        self.fleet.wait()
        return {id_: handle.info for id_, handle in self.fleet.handles.items() if handle.backend in wanted}

    def trials(self, case: Case, tasks: list[Task]) -> list[Trial]:
        """One batch, judged in this thread, so the case may be one that no file holds. Valid until the next call."""
        allow_forks(False)
        return self._job.trials(case, self._batch(tasks), partial(self._launch, self._arenas[0]))

    def checks(self, work: Sequence[tuple[Case, list[Task]]]) -> Iterator[tuple[int, list[Check]]]:
        """The checks of each batch, with the batch's place in the order, as they finish on all the cores."""
        batches = [(case, self._batch(some)) for case, tasks in work for some in batched(tasks)]
        pending = deque(enumerate(batches))
        finished: queue.SimpleQueue[tuple[int, list[Check]] | BaseException] = queue.SimpleQueue()
        self._job.gallery, gallery = Gallery(), Gallery()
        jobs = max(1, min(len(self._arenas), len(batches) // _BATCHES_PER_JOB))
        self._remote = [RemoteJob(arenas) for arenas in self._arenas[1:jobs]]
        allow_forks(False)
        self._threads = [
            threading.Thread(target=self._serve, args=(i, pending, finished), daemon=True) for i in range(jobs)
        ]
        for thread in self._threads:
            thread.start()
        try:
            for _ in batches:
                if isinstance(result := finished.get(), BaseException):
                    raise result
                for check in result[1]:
                    if check.detail:
                        gallery.admit(check)
                yield result
        except (Exception, GeneratorExit):
            pending.clear()
            self._finish()
            raise
        finally:
            pending.clear()
        self._finish()

    def _serve(
        self,
        index: int,
        pending: deque[tuple[int, tuple[Case, Batch]]],
        finished: queue.SimpleQueue[tuple[int, list[Check]] | BaseException],
    ) -> None:
        job = self._remote[index - 1] if index else self._job
        launcher = partial(self._launch, self._arenas[index])
        try:
            if isinstance(job, RemoteJob):
                job.wait()
        except Died:
            return
        while True:
            try:
                order, (case, batch) = item = pending.popleft()
            except IndexError:
                return
            try:
                with self._one_large if batch.tasks[0].setup.size > _LARGE else threading.Lock():
                    finished.put((order, job.check(case, batch, launcher)))
            except Died:  # killed from outside: the main process's job takes over this thread's share
                pending.appendleft(item)
                job = Job(self._arenas[index])
            except BaseException as error:
                finished.put(error)
                return

    def _finish(self) -> None:
        # A job that is still starting has nothing left to do.
        for job in self._remote:
            job.worker.kill()
        for thread in self._threads:
            thread.join()
        for job in self._remote:
            job.worker.close()
        self._remote, self._threads = [], []

    def _batch(self, tasks: list[Task]) -> Batch:
        devices = {device: self.fleet.handles[device].info for task in tasks for _, device in task.targets}
        return Batch(tasks, devices, self.options.seed, self.options.repeats)

    def _launch(self, arenas: tuple[int, int], launches: dict[str, list[Launch]]) -> dict[str, list[Outcome]]:
        def run(device: str) -> list[Outcome]:
            return self.fleet.handles[device].run(arenas, launches[device], self.options.seconds)

        outcomes = self._launchers.map(run, launches) if len(launches) > 1 else map(run, launches)
        return dict(zip(launches, outcomes, strict=True))

    def close(self) -> None:
        for job in self._remote:
            job.worker.kill()
        self.fleet.close()
        for job in self._remote:
            job.worker.reap(1)
        self._launchers.shutdown(wait=False, cancel_futures=True)
        self._cleanup.close()
        # After an interrupt a job's thread may still be at work, and must not find another file under its numbers.
        if not any(thread.is_alive() for thread in self._threads):
            for pair in self._arenas:
                for descriptor in pair:
                    os.close(descriptor)
        self._arenas = []


def batched(tasks: Iterable[Task]) -> Iterator[list[Task]]:
    batch: list[Task] = []
    elements = launches = 0
    for task in tasks:
        elements, launches = elements + task.setup.size, launches + len(task.targets)
        if batch and (elements > BATCH_ELEMENTS or launches > BATCH_LAUNCHES):
            yield batch
            batch, elements, launches = [], task.setup.size, len(task.targets)
        batch.append(task)
    if batch:
        yield batch
