"""Jobs take batches of setups through the oracle and the judge. All but one run in processes of their own."""

import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gpudiff.arena import Arena
from gpudiff.backends.worker import Outcome
from gpudiff.case import Case, load_case
from gpudiff.engine.trial import Trial
from gpudiff.errors import UserError
from gpudiff.judge.verdict import failure_detail
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.launch import Launch
from gpudiff.plan.setups import Setup
from gpudiff.process import Channel, Worker
from gpudiff.results.model import Check

DETAILS = 3  # kept for each kind of failure of a kernel on a device

Launcher = Callable[[dict[str, list[Launch]]], dict[str, list[Outcome]]]


class Task(NamedTuple):
    setup: Setup
    targets: list[tuple[str, str]]  # kernel names and device ids


class Batch(NamedTuple):
    tasks: list[Task]
    devices: dict[str, DeviceInfo]
    seed: int
    repeats: int


class Gallery:
    """Remembers the plainest few failures of each kind, which are the ones that keep their detail."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str | None, ...], list[Check]] = {}

    def admit(self, check: Check) -> bool:
        kept = self._kept.setdefault((check.case, check.kernel, check.device, check.reason), [])
        kept.append(check)
        kept.sort(key=lambda c: (c.stress, c.size, c.id))
        if len(kept) > DETAILS:
            dropped = kept.pop()
            dropped.detail = None
            return dropped is not check
        return True


class Job:
    def __init__(self, arenas: tuple[int, int]) -> None:
        self.arenas = Arena(arenas[0]), Arena(arenas[1])
        self.gallery = Gallery()

    def trials(self, case: Case, batch: Batch, launcher: Launcher) -> list[Trial]:
        """Judged. Their arrays last until the next batch."""
        for arena in self.arenas:
            arena.clear()
        kernels = {kernel.name: kernel for kernel in case.kernels}
        trials = []
        for setup, names in batch.tasks:
            targets = [(kernels[kernel], batch.devices[device]) for kernel, device in names]
            trials.append(Trial(case, setup, targets, batch.seed, self.arenas, batch.repeats))
        attempts = [attempt for trial in trials for attempt in trial.attempts]
        launches: dict[str, list[Launch]] = {}
        for attempt in attempts:
            launches.setdefault(attempt.device.id, []).extend(attempt.launches)
        outcomes = {device: iter(own) for device, own in launcher(launches).items()}
        for attempt in attempts:
            attempt.outcomes = [next(outcomes[attempt.device.id]) for _ in attempt.launches]
        for trial in trials:
            trial.judge()
        return trials

    def check(self, case: Case, batch: Batch, launcher: Launcher) -> list[Check]:
        checks = []
        for trial in self.trials(case, batch, launcher):
            for attempt in trial.attempts:
                checks.append(check := attempt.check)
                if check.status == "fail" and attempt.answer and self.gallery.admit(check):
                    check.detail = failure_detail(trial.reference(attempt.model), attempt.answer)
        return checks


class RemoteJob:
    """A job in another process. Its launches come back through here, as the main process holds the devices."""

    def __init__(self, arenas: tuple[int, int]) -> None:
        self.worker = Worker(__name__, {}, arenas)
        self.worker.send(arenas)

    def wait(self) -> None:
        """Until it can start work."""
        self.worker.receive()

    def check(self, case: Case, batch: Batch, launcher: Launcher) -> list[Check]:
        self.worker.send((case.path, batch))
        while isinstance(answer := self.worker.receive(), dict):
            self.worker.send(launcher(answer))
        if isinstance(answer, Exception):
            raise answer
        return list(answer)


def main(channel: Channel) -> None:
    job = Job(channel.receive())
    load: Callable[[Path], Case] = cache(load_case)

    def launcher(launches: dict[str, list[Launch]]) -> dict[str, list[Outcome]]:
        channel.send(launches)
        return dict(channel.receive())

    channel.send("ready")
    while True:
        path, batch = channel.receive()
        try:
            channel.send(job.check(load(path), batch, launcher))
        except UserError as error:
            channel.send(error)
        except Exception:
            channel.send(RuntimeError(f"in a job:\n{traceback.format_exc()}"))
