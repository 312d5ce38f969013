"""Sharing a run's batches among the jobs."""

import contextlib
import queue
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence

from gpudiff.case import Case
from gpudiff.engine.job import Job, JobProcess, keeps_detail
from gpudiff.engine.tasks import Batch
from gpudiff.engine.trial import Launches, Outcomes
from gpudiff.results.model import Check
from gpudiff.workers.arena import Arenas
from gpudiff.workers.process import STEP, Died

_BATCHES_PER_JOB = 4  # fewer do not repay starting a process
_FEW_JOBS = 4  # with more, the main process has enough to do passing their launches on
_OVERLAPPED = 1 << 22  # elements; a job holds no other batch beside a larger one
_LARGE = 1 << 24  # elements; larger setups run one at a time, so that memory does not grow with the cores


class _Pending:
    """The batches that have not started. It hands out first those whose devices are the least busy.

    In their plain order, every job would wait for one slow device, such as a simulator or a driver that is compiling.
    """

    def __init__(self, batches: Sequence[tuple[Case, Batch]]) -> None:
        self._lock = threading.Lock()
        self._under_way: Counter[str] = Counter()  # by device
        self._queues: dict[frozenset[str], deque[tuple[int, Case, Batch]]] = {}  # by their devices
        for order, (case, batch) in enumerate(batches):
            self._queues.setdefault(frozenset(batch.devices), deque()).append((order, case, batch))

    def _rank(self, devices: frozenset[str]) -> tuple[int, int]:
        return max(self._under_way[device] for device in devices), self._queues[devices][0][0]

    def take(self) -> tuple[int, Case, Batch] | None:
        with self._lock:
            if not (left := [devices for devices, own in self._queues.items() if own]):
                return None
            self._under_way.update(devices := min(left, key=self._rank))
            return self._queues[devices].popleft()

    def finish(self, batch: Batch) -> None:
        with self._lock:
            self._under_way.subtract(batch.devices.keys())


def schedule(
    batches: Sequence[tuple[Case, Batch]], arenas: Sequence[Arenas], launch: Callable[[Arenas, Launches], Outcomes]
) -> Iterator[tuple[int, list[Check]]]:
    """Yields the checks of each batch as it finishes, with its place in the order.

    Each pair of arenas gets a thread, which takes one batch after another. Two threads share a job, so that it works
    on one batch while the devices run the other.
    """
    pending, stopped = _Pending(batches), threading.Event()
    finished: queue.SimpleQueue[tuple[int, list[Check]] | BaseException] = queue.SimpleQueue()
    one_large = threading.Lock()

    def run(job: Job | JobProcess, pair: Arenas, case: Case, batch: Batch) -> list[Check]:
        size, free = batch.tasks[0].setup.size, contextlib.nullcontext()
        with job.lock if size > _OVERLAPPED else free, one_large if size > _LARGE else free:
            return job.checks(pair, launch(pair, job.prepare(pair, case, batch)))

    def serve(job: Job | JobProcess, pair: Arenas) -> None:
        try:
            while not stopped.is_set() and (taken := pending.take()):
                order, case, batch = taken
                try:
                    finished.put((order, run(job, pair, case, batch)))
                except Died:  # the job was killed from outside, so one in this process takes over
                    if not stopped.is_set():
                        finished.put((order, run(job := Job(), pair, case, batch)))
                pending.finish(batch)
        except BaseException as error:
            finished.put(error)

    count = min(len(arenas) // 2, max(1, len(batches) // _BATCHES_PER_JOB))
    local = [Job()] if count <= _FEW_JOBS else []
    remote = [JobProcess(arenas[2 * i : 2 * i + 2]) for i in range(len(local), count)]
    jobs: list[Job | JobProcess] = [*local, *remote]
    threads = [threading.Thread(target=serve, args=(jobs[i // 2], arenas[i]), daemon=True) for i in range(2 * count)]
    detailed: dict[tuple[str | None, ...], list[Check]] = {}
    try:
        for thread in threads:
            thread.start()
        for _ in batches:
            order, checks = _wait_for(finished)
            for check in checks:
                if check.detail:
                    keeps_detail(check, detailed)
            yield order, checks
    except Exception:  # the session may be used again, so wait until its arenas are free; Ctrl-C must not wait
        stopped.set()
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()
        raise
    finally:
        stopped.set()
        for job in remote:
            job.close()


def _wait_for(finished: queue.SimpleQueue[tuple[int, list[Check]] | BaseException]) -> tuple[int, list[Check]]:
    while True:
        with contextlib.suppress(queue.Empty):
            if isinstance(result := finished.get(timeout=STEP), BaseException):
                raise result
            return result
