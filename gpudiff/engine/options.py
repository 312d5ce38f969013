"""What a run is asked to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gpudiff.errors import UserError, suggest
from gpudiff.filters import EFFORTS, Keywords
from gpudiff.parallel import job_count
from gpudiff.results.model import Check
from gpudiff.workers.policy import Patience


@dataclass(frozen=True)
class Options:
    devices: Sequence[str] = ()  # each an exact id, or else part of one
    keyword: Keywords = None  # parts of case/kernel
    only: str | None = None  # a check's id
    again: Sequence[Check] = ()  # of an earlier run, to repeat in place of the plan
    seed: int = 0
    effort: str = "normal"
    timeout: float | None = None  # seconds for a check
    jobs: int | None = None
    shard: tuple[int, int] | None = None  # (I, N), counted from 1
    inputs: Path | None = None  # for models: an .npz file
    dims: Mapping[str, int] = field(default_factory=dict)  # for models: the sizes of dynamic axes
    releases: Sequence[str] = ()  # requirements, each for a release of a runtime to run beside the installed one
    node_cases: Path | None = None  # the folder in which a model's failing nodes become cases
    first_launch: float = 15  # more seconds for a program's first launch, at which some drivers compile it
    hasty: bool = False  # a kernel's first hang counts, and it is given up after one failure

    def __post_init__(self) -> None:
        if self.effort not in EFFORTS:
            raise UserError(f"unknown effort '{self.effort}'{suggest(self.effort, EFFORTS)}")
        if self.timeout is not None and not 0 < self.timeout <= 1e6:
            raise UserError("timeout must be above 0, and at most 1e6 seconds")
        if self.jobs is not None and not 1 <= self.jobs <= 256:
            raise UserError("jobs must be from 1 to 256")

    @property
    def is_replay(self) -> bool:
        return self.only is not None or bool(self.again)

    @property
    def seconds(self) -> float:
        return self.timeout or (600 if self.effort == "deep" else 30)

    @property
    def patience(self) -> Patience:
        return Patience(self.seconds, self.first_launch, self.hasty)

    @property
    def repeats(self) -> int:
        return 2 if self.effort == "deep" else 1

    @property
    def job_count(self) -> int:
        return job_count(self.jobs)
