"""A whole mutation run."""

import contextlib
import dataclasses
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gpudiff.case import BaseCase, Case, Kernel, load_cases
from gpudiff.engine import Options, Session
from gpudiff.engine.run import Progress, chosen_devices, searched
from gpudiff.engine.tasks import tasks
from gpudiff.errors import Exit
from gpudiff.filters import require_kernels, selects_kernel
from gpudiff.languages import BY_BACKEND
from gpudiff.plan.cover import plan
from gpudiff.tools.mutate.hunt import hunt
from gpudiff.tools.mutate.mutants import Mutant, mutants, sample
from gpudiff.tools.mutate.sessions import SessionPool
from gpudiff.tools.mutate.subject import Subject, in_batches

_TOGETHER = 16  # mutants
_LOOP = re.compile(r"\b(for|while|break)\b")


@dataclass
class Score:
    subjects: list[Subject] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # kernels that were not mutated, and why
    possible: int = 0  # mutants, before sampling
    mutants: list[Mutant] = field(default_factory=list)  # whose runs have finished
    complete: bool = True
    seconds: float = 0.0

    @property
    def fates(self) -> Counter[str]:
        return Counter(mutant.fate for mutant in self.mutants)

    @property
    def failing(self) -> list[Subject]:
        """The subjects that fail with no mutation."""
        return [s for s in self.subjects if s.objection is not None and s.objection.status == "fail"]

    @property
    def exit_code(self) -> Exit:
        if not self.complete:
            return Exit.INTERRUPTED
        if self.failing or self.fates["survived"]:
            return Exit.FINDINGS
        return Exit.CLEAN if self.fates["caught"] else Exit.NOTHING_CHECKED


def mutate(
    paths: Sequence[Path], options: Options, limit: int | None = None, progress: Progress | None = None
) -> Score:
    """Mutates the kernels at these paths. `options.seed` chooses the sample of `limit` mutants, and the numbers."""
    began, score = time.monotonic(), Score()
    loaded = load_cases(searched(paths))
    require_kernels(options.keyword, [f"{case.name}/{kernel.name}" for case in loaded for kernel in case.kernels])
    mutable = {case: list(_mutable(case, options, score)) for case in loaded}
    cases = [dataclasses.replace(case, kernels=kernels) for case, kernels in mutable.items() if isinstance(case, Case)]
    try:
        with contextlib.closing(SessionPool(options, {k.backend for case in cases for k in case.kernels})) as pool:
            _run(pool, cases, limit, score, progress)
    except KeyboardInterrupt:
        score.complete = False
    score.mutants.sort(key=lambda mutant: (mutant.file, mutant.edit))
    score.seconds = time.monotonic() - began
    return score


def _mutable(case: BaseCase, options: Options, score: Score) -> Iterator[Kernel]:
    for kernel in case.kernels:
        if not selects_kernel(options.keyword, case.name, kernel.name):
            continue
        if kernel.backend not in BY_BACKEND:
            score.left_out[f"{case.name}/{kernel.name}"] = "it has no source to compile"
        elif kernel.expect == "fail":
            score.left_out[f"{case.name}/{kernel.name}"] = "it is marked `expect: fail`"
        else:
            yield kernel


def _run(pool: SessionPool, cases: list[Case], limit: int | None, score: Score, progress: Progress | None) -> None:
    subjects = list(_subjects(pool, cases, score))
    # A mutant that hangs should meet a software driver before a GPU. Simulators are slow, and see only survivors.
    subjects.sort(key=lambda subject: (subject.device.is_simulator, subject.device.hardware))

    def run_original(session: Session, subject: Subject) -> None:
        with pool.turn(subject):
            subject.run_original(session)

    def run_mutants(session: Session, group: list[Mutant]) -> None:
        for subject in subjects:
            if alive := [mutant for mutant in group if subject in mutant.subjects and not mutant.settled]:
                with pool.turn(subject):
                    hunt(session, pool.options, subject, alive)

    score.subjects = sorted(pool.each(run_original, subjects), key=subjects.index)
    failing = {subject.kernel for subject in score.failing}
    whole = mutants([subject for subject in subjects if subject.passed and subject.kernel not in failing])
    score.possible, chosen = len(whole), sample(whole, limit, pool.options.seed)
    for groups in _rounds(chosen, len(pool.sessions)):
        for group in pool.each(run_mutants, groups):
            score.mutants += group
            if progress:
                progress(len(score.mutants), len(chosen))


def _rounds(chosen: list[Mutant], sessions: int) -> Iterator[list[list[Mutant]]]:
    """Yield one mutant that is unlikely to hang, and then the others in groups.

    A hang waits out the whole allowance for compiling, until some mutant has shown how long that really takes.
    """
    ordered = sorted(chosen, key=lambda mutant: (mutant.file, bool(_LOOP.search(mutant.lines[0]))))
    size = max(1, min(_TOGETHER, len(ordered) // sessions))
    yield [ordered[:1]]
    yield [ordered[i : i + size] for i in range(1, len(ordered), size)]


def _subjects(pool: SessionPool, cases: list[Case], score: Score) -> Iterator[Subject]:
    options = pool.options
    plans = {case: plan(case, options.effort) for case in cases if case.kernels}
    devices = chosen_devices(pool.sessions[0], pool.backends, options.devices)
    missing = pool.sessions[0].workers.missing()
    for case, setups in plans.items():
        for kernel in case.kernels:
            work = [(device, tasks(case, [kernel], setups, [device], options.effort)) for device in devices]
            yield from (Subject(case, kernel, device, list(in_batches(own))) for device, own in work if own)
            if not any(own for _, own in work):
                remedy = f" ({missing[kernel.backend]})" if kernel.backend in missing else ""
                has_device = any(device.backend == kernel.backend for device in devices)
                why = "its devices get none of its checks" if has_device else f"it has no device{remedy}"
                score.left_out[f"{case.name}/{kernel.name}"] = why
