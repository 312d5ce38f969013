"""A subject is one kernel on one device."""

import dataclasses
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from gpudiff.case import Case, Kernel
from gpudiff.engine import Options, Session
from gpudiff.engine.tasks import Task, batched
from gpudiff.engine.trial import Trial
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.programs import program, source
from gpudiff.plan.setups import Setup
from gpudiff.results.model import Check
from gpudiff.tools.mutate.live import Passage, passages

_BEST_SIZE = 3000  # elements: enough for several tiles, and still quick


@dataclass(eq=False)
class Subject:
    case: Case
    kernel: Kernel
    device: DeviceInfo
    batches: list[list[Setup]]
    seconds: list[float] = field(default_factory=list)  # for each batch
    first_launches: list[float] = field(default_factory=list)  # the seconds that mutants took, compiling included
    passages: dict[Passage, None] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    passed: bool = False
    objection: Check | None = None  # unmutated: its failing check, or else a weak or skipped one

    @property
    def name(self) -> str:
        return f"{self.case.name}/{self.kernel.name}"

    def trials(self, session: Session, options: Options, kernels: list[Kernel], setups: list[Setup]) -> list[Trial]:
        cells = [(kernel.name, self.device.id) for kernel in kernels]
        case = dataclasses.replace(self.case, kernels=kernels)
        return session.trials(case, [Task(setup, cells) for setup in setups], options)

    def run_original(self, session: Session) -> None:
        """Runs the kernel unmutated, to see that it passes, how long it takes, and which code is live."""
        programs: set[str] = set()
        self.trials(session, session.options, [self.kernel], self.batches[0])  # so that compiling is not timed
        for setups in self.batches:
            began = time.monotonic()
            trials = self.trials(session, session.options, [self.kernel], setups)
            self.seconds.append(time.monotonic() - began)
            for trial, check in ((own, attempt.check) for own in trials for attempt in own.attempts):
                if check.status == "fail":
                    self.passed, self.objection = False, check
                    return
                if check.status == "pass":
                    self.passed = True
                    self._read(trial, programs)
                else:
                    self.objection = check

    def _read(self, trial: Trial, programs: set[str]) -> None:
        scope = trial.scope.on(self.kernel, self.device)
        for step in self.kernel.passes:
            if scope.unmet(step.where) is None and (key := program(step, scope).key) not in programs:
                programs.add(key)
                self.passages |= dict.fromkeys(passages(step, scope))
                self.files |= source(step, scope).files


def in_batches(tasks: list[Task]) -> Iterator[list[Setup]]:
    """Yields the setups, the likeliest to catch a mutant first, in batches that start at one setup and grow."""

    def rank(task: Task) -> tuple[int, bool, float]:
        """Puts first the tasks with awkward, unequal sizes and with views, as they show the most faults."""
        sizes = [value for value in task.setup.point.values() if type(value) is int]
        plain = sum(size == 1 or size % 4 == 0 for size in sizes) + len(sizes) - len(set(sizes))
        return plain // 2, task.setup.layout == "dense", plain + abs(math.log((task.setup.size + 1) / _BEST_SIZE))

    # One of each pattern comes before a second of any.
    turns: dict[str, list[Task]] = {task.setup.values: [] for task in tasks}
    for task in sorted(tasks, key=rank):
        turns[task.setup.values].append(task)
    ordered = [own[0] for own in turns.values()]
    ordered += sorted((task for own in turns.values() for task in own[1:]), key=lambda task: task.setup.size)
    start = 0
    while start < len(ordered):
        end = start + min(2 * start + 1, 32)
        yield from ([task.setup for task in batch] for batch in batched(ordered[start:end]))
        start = end
