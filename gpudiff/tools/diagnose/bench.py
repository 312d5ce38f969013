"""Extra checks of one kernel on one device, within an allowance."""

import dataclasses
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpudiff.case import Case, Kernel
from gpudiff.engine import Options, Session
from gpudiff.engine.tasks import Task
from gpudiff.engine.trial import Trial
from gpudiff.errors import UserError
from gpudiff.plan.setups import Setup
from gpudiff.results.model import Check
from gpudiff.tools.diagnose.space import Space, setup_of

# What a check costs, in small checks.
_ELEMENTS = 1 << 15  # one more for each this many
_SIMULATED, _CRASH = 25, 90
_STAGE_TIME = 1 / 6


class Spent(Exception):
    """The allowance does not cover these checks."""


class Quota(NamedTuple):
    """The work allowed. It is counted in checks, so that results repeat; the clock is a backstop for slow drivers."""

    checks: int
    seconds: float


class Allowance:
    def __init__(self, quota: Quota) -> None:
        self.quota, self.checks, self.deadline = quota, quota.checks, time.monotonic() + quota.seconds

    def covers(self, cost: int) -> bool:
        return cost <= self.checks and time.monotonic() < self.deadline


class Bench:
    """Asks the engine for checks, and remembers their results."""

    def __init__(
        self, session: Session, options: Options, case: Case, kernel: Kernel, planned: list[Check], whole: Allowance
    ) -> None:
        self._session, self._options = session, options
        self.case, self.kernel, self.device = case, kernel, planned[0].device
        self.planned, self._whole, self._stage = planned, whole, Allowance(Quota(0, 0))
        self.space = Space(case, kernel)
        self.simulated = session.info(self.device).is_simulator
        # By the setup's name: the run's own checks, then ours. None is a setup that the op refuses.
        self.known: dict[str, Check | None] = {setup_of(check).name: check for check in planned}
        self._hung = False

    def begin(self, checks: int) -> None:
        """Starts a stage, which may also take only a part of the run's time."""
        self._stage = Allowance(Quota(checks, self._whole.quota.seconds * _STAGE_TIME))

    def begin_with(self, allowance: Allowance) -> None:
        """Starts a stage that may take all of another allowance."""
        self._whole, self._stage = allowance, Allowance(allowance.quota)

    def _spend(self, cost: int) -> None:
        self._stage.checks -= cost
        self._whole.checks -= cost

    def having(self, status: str) -> list[Check]:
        """Returns every known check with this status, simplest first."""
        return sorted((c for c in self.known.values() if c and c.status == status), key=self.space.simplicity)

    def checks(self, setups: Iterable[Setup | None]) -> list[Check]:
        """Returns the checks at these setups, running those that are not yet known."""
        wanted = {setup.name: setup for setup in setups if setup}
        new = [setup for name, setup in wanted.items() if name not in self.known]
        found = {trial.setup.name: trial.attempts[0].check for trial in self.trials(new)}
        self.known |= {setup.name: found.get(setup.name) for setup in new}
        return [check for name in wanted if (check := self.known[name])]

    def trials(
        self, setups: Sequence[Setup], redraw: int = 0, kernel: Kernel | None = None, nudge: float = 0
    ) -> list[Trial]:
        """Runs the setups. The trials are valid until the next call. A `redraw` draws other numbers."""
        if not setups:
            return []
        cost = sum(_SIMULATED if self.simulated else 1 + setup.size // _ELEMENTS for setup in setups)
        if self._hung or not (self._stage.covers(cost) and self._whole.covers(cost)):
            raise Spent
        self._spend(cost)
        case = dataclasses.replace(self.case, kernels=[kernel]) if kernel else self.case
        options = dataclasses.replace(self._options, seed=self._options.seed + redraw)
        tasks = [Task(setup, [(self.kernel.name, self.device)]) for setup in setups]
        try:
            trials = self._session.trials(case, tasks, options, nudge)
        except UserError:  # the case allows a point that its op or its launch cannot take
            return self._without_refused(setups, redraw, kernel, nudge)
        trials = [trial for trial in trials if trial.attempts]
        reasons = [trial.attempts[0].check.reason for trial in trials]
        self._spend(_CRASH * reasons.count("crash"))
        self._hung = "timeout" in reasons
        return trials

    def _without_refused(
        self, setups: Sequence[Setup], redraw: int, kernel: Kernel | None, nudge: float
    ) -> list[Trial]:
        taken = [setup for setup in setups if len(setups) > 1 and self.trials([setup], redraw, kernel, nudge)]
        return self.trials(taken, redraw, kernel, nudge)


def spread(checks: Sequence[Check], count: int) -> list[Check]:
    """Picks `count` checks at even steps, with the first and the last."""
    last = len(checks) - 1
    return [checks[i] for i in sorted({last * i // (count - 1) for i in range(count)})] if checks else []
