"""What a run is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpudiff.parallel import cores


@dataclass(frozen=True)
class Options:
    devices: Sequence[str] = ()  # each an exact id, or else part of one
    keyword: str | None = None  # part of case/kernel
    only: str | None = None  # a check's id
    seed: int = 0
    effort: str = "normal"
    timeout: float | None = None  # seconds for a check
    jobs: int | None = None
    shard: tuple[int, int] | None = None  # (I, N), counted from 1

    @property
    def seconds(self) -> float:
        return self.timeout or (600 if self.effort == "deep" else 30)

    @property
    def repeats(self) -> int:
        return 2 if self.effort == "deep" else 1

    @property
    def job_count(self) -> int:
        return self.jobs or min(cores(), 32)
