"""Running a few mutants until each has failed or passed everything. Those that go on together share the oracle."""

import dataclasses
import statistics
import time

from gpudiff.case import Kernel
from gpudiff.engine import Options, Session
from gpudiff.errors import UserError
from gpudiff.plan.setups import Setup
from gpudiff.tools.mutate.mutants import Mutant
from gpudiff.tools.mutate.subject import Subject

# A launch hangs if it takes a second more than this many times the original's whole batch.
_PATIENCE = 5
_SHARED_ELEMENTS = 1 << 20  # larger setups take one mutant at a time, to bound the memory


def hunt(session: Session, options: Options, subject: Subject, mutants: list[Mutant]) -> None:
    """Runs the mutants on the subject's checks, and sets the fate of each."""
    alive = {mutant: mutant.within(subject, f"{subject.kernel.name}#{id(mutant)}") for mutant in mutants}
    for setups, seconds in zip(subject.batches, subject.seconds, strict=True):
        first = setups is subject.batches[0]
        alone = first or setups[0].size > _SHARED_ELEMENTS
        for group in [{mutant: kernel} for mutant, kernel in alive.items()] if alone else [alive]:
            # The original may have come from a driver's cache, so only mutants tell how long compiling takes.
            seen = subject.first_launches
            first_launch = _PATIENCE * statistics.median(seen) if seen else options.first_launch
            hasty = dataclasses.replace(options, timeout=1 + _PATIENCE * seconds, first_launch=first_launch, hasty=True)
            began = time.monotonic()
            _try(session, hasty, subject, group, setups)
            hung = any(mutant.failure and mutant.failure.reason == "timeout" for mutant in group)
            if first and not hung and not any(mutant.fate == "unbuilt" for mutant in group):
                seen.append(time.monotonic() - began)
        if not (alive := {mutant: kernel for mutant, kernel in alive.items() if not mutant.settled}):
            return


def _try(
    session: Session, options: Options, subject: Subject, group: dict[Mutant, Kernel], setups: list[Setup]
) -> None:
    try:
        trials = subject.trials(session, options, list(group.values()), setups)
    except UserError:  # an edit has broken the signature
        for mutant, kernel in group.items():
            if len(group) > 1:
                _try(session, options, subject, {mutant: kernel}, setups)
            else:
                mutant.fate = "unbuilt"
        return
    owners = {kernel: mutant for mutant, kernel in group.items()}
    for attempt in (attempt for trial in trials for attempt in trial.attempts):
        mutant, check = owners[attempt.kernel], attempt.check
        if mutant.settled:
            continue
        if check.status == "fail":
            mutant.fate, mutant.failure = "unbuilt" if check.reason == "compile" else "caught", check
        elif check.status == "pass":
            mutant.fate = "survived"
