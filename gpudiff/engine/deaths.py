"""Crashes and hangs that a run could not blame on one kernel. Each suspect runs again by itself, to settle them."""

from collections.abc import Iterator, Sequence

from gpudiff.case import Case
from gpudiff.engine.options import Options
from gpudiff.engine.session import Session
from gpudiff.engine.tasks import Task, batched
from gpudiff.results.model import Check, Incident, Results
from gpudiff.workers.policy import Death, History, Record

_NAMED = 3  # neighbours in a message


def settle_deaths(
    session: Session, work: Sequence[tuple[Case, list[Task]]], options: Options, history: History, results: Results
) -> None:
    """Turns each doubt in the history into a failing check or an incident, and each lost device into an incident."""
    for (device, name), record in history.items():
        if not (doubts := record.doubts.copy()) or record.failures:
            continue
        if failure := _run_alone(session, *_tasks_of(work, device, name), options, record):
            results.checks = [failure if check.id == failure.id else check for check in results.checks]
        elif record.lost is None:
            failing = {f"{c.case}/{c.kernel}" for c in results.checks if c.status == "fail" and c.device == device}
            results.incidents += {each.message: each for each in _incidents(device, name, doubts, failing)}.values()
    lost = {device: record.lost for (device, _), record in history.items() if record.lost is not None}
    for device, why in lost.items():
        results.incidents.append(Incident(device, f"it did not open again, so some checks did not run: {why}", True))


def _tasks_of(work: Sequence[tuple[Case, list[Task]]], device: str, name: str) -> tuple[Case, list[Task]]:
    case, tasks, kernel = next(
        (case, tasks, kernel.name)
        for case, tasks in work
        for kernel in case.kernels
        if f"{case.name}/{kernel.name}" == name
    )
    return case, [Task(task.setup, [(kernel, device)]) for task in tasks if (kernel, device) in task.cells]


def _run_alone(session: Session, case: Case, tasks: list[Task], options: Options, record: Record) -> Check | None:
    """Runs all of a kernel's checks in one fresh worker, until that gives an unbroken run or a death to blame on it."""
    kernel, device = tasks[0].cells[0]
    history = {(device, f"{case.name}/{kernel}"): record}
    while record.doubts and record.lost is None:  # only a kill leaves a doubt here, and enough of those are a failure
        record.doubts.clear()
        session.workers.supervisors[device].restart()
        for batch in batched(tasks):
            for trial in session.trials(case, batch, options, history=history):
                for attempt in trial.attempts:
                    if attempt.check.status == "fail" and attempt.check.reason in record.failures:
                        return attempt.check
    return None


def _incidents(device: str, name: str, doubts: list[Death], failing: set[str]) -> Iterator[Incident]:
    for death in doubts:
        what = death.message.partition("\n")[0]
        if death.cause == "killed":
            yield Incident(device, f"during {name}, {what}; the work was done again")
        else:
            suspects = sorted(death.neighbours & failing or death.neighbours)
            before = ", ".join(suspects[:_NAMED]) + (" and others" if len(suspects) > _NAMED else "")
            message = f"during {name}: {what}. That does not happen when it runs alone, so suspect {before}"
            yield Incident(device, message, fails=not death.neighbours & failing)
