"""What a worker's death says of the launch that it was running: `decide` is the whole retry policy.

The invariant: a kernel is blamed only for a death that no other kernel can have caused, unless it has one such death
already; and a death that is not blamed on it is either explained, or is kept as a doubt for the engine to settle.
"""

from collections import Counter
from typing import Literal, NamedTuple

from msgspec import Struct, field

from gpudiff.workers.protocol import Outcome

MAX_KILLS = 8  # from outside; a kernel whose process is killed so often is taken to be the cause
# A kernel is given up after this many failures if it has never finished a launch, and if it has.
_GIVE_UP = {"timeout": (3, 10), "crash": (10, 100)}
_CROWDING = 4  # how much slower each worker could make a launch than it is by itself


class Patience(NamedTuple):
    seconds: float  # for a launch
    first_launch: float  # more, as some drivers compile at a program's first launch
    hasty: bool  # the first hang counts, and a kernel is given up after one failure


class Death(NamedTuple):
    cause: Literal["crash", "timeout", "killed"]
    message: str
    launches: int  # that the worker had under way
    workers: int  # that the device had
    neighbours: frozenset[str]  # the other kernels that had run since the device last started afresh

    @property
    def crowded(self) -> bool:
        return self.launches > 1 or self.workers > 1


class Record(Struct):
    """What has happened to one kernel on one device."""

    finished: bool = False  # it has come to the end of a launch
    failures: Counter[str] = field(default_factory=Counter)  # the deaths that it was blamed for, by reason
    kills: int = 0  # of processes that had run no other kernel
    doubts: list[Death] = field(default_factory=list)
    lost: str | None = None  # why the device did not open again

    def given_up(self, patience: Patience) -> Outcome | None:
        if self.lost is not None:
            return Outcome("skip", f"the device did not come back: {self.lost}")
        for reason, count in self.failures.items():
            if count >= (1 if patience.hasty else _GIVE_UP[reason][self.finished]):
                return Outcome("skip", f"not tried after {count} {'timeouts' if reason == 'timeout' else 'crashes'}")
        return None


History = dict[tuple[str, str], Record]  # by device id and case/kernel


def decide(
    death: Death, retried: list[Outcome], record: Record, patience: Patience
) -> Literal["retry", "blame", "doubt", "explained"]:
    """Says what to do about a death. It is asked at once, with no outcomes, and again after the launches' retries.

    A retry has the device to itself, and takes one launch at a time.
    """
    if death.cause == "killed":
        if retried:
            return "doubt"
        return "blame" if record.kills >= MAX_KILLS and not death.neighbours and not death.crowded else "retry"
    known = record.failures[death.cause] > 0
    if not retried:
        hasty = patience.hasty and death.cause == "timeout"
        return "blame" if not death.crowded and (known or hasty or not death.neighbours) else "retry"
    slow = _CROWDING * death.workers * sum(outcome.seconds for outcome in retried) >= patience.seconds
    if known or (death.cause == "timeout" and death.crowded and slow):
        return "explained"
    return "doubt" if death.neighbours else "blame"
