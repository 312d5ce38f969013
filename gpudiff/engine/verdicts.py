"""Turning the outcomes of a batch's launches into the verdicts of its checks."""

from gpudiff.backends import backend
from gpudiff.backends.launching import CUT_SHORT
from gpudiff.engine.trial import Attempt, Outcomes, Trial
from gpudiff.judge.verdict import Answer, compare, conclude
from gpudiff.oracle import PrecisionModel
from gpudiff.plan.launch import Launch
from gpudiff.workers.arena import Arena
from gpudiff.workers.protocol import Outcome

SAMPLED_REMARK = "only the first and last group were simulated, with no fault"


def judge(trials: list[Trial], outcomes: Outcomes, returned: Arena) -> None:
    """Fills in the trials' checks. Each device's outcomes are in the order of `launches_of`."""
    left = {device: iter(own) for device, own in outcomes.items()}
    attempts = [
        (trial, attempt, [next(left[attempt.device.id]) for _ in attempt.launches])
        for trial in trials
        for attempt in trial.attempts
    ]
    for trial, attempt, own in attempts:
        runs = zip(attempt.launches, own, strict=True)
        whole = [(launch, outcome) for launch, outcome in runs if outcome.status == "ran" and not launch.sampled]
        attempt.answers = [_answer(trial, attempt, *run, returned) for run in whole]
    for trial in trials:
        _compare(trial)
    for trial, attempt, own in attempts:
        _conclude(trial, attempt, own)


def _answer(trial: Trial, attempt: Attempt, launch: Launch, outcome: Outcome, returned: Arena) -> Answer:
    places = zip(launch.returns, launch.buffers, outcome.returned, strict=True)
    after = [returned.bytes(start, buffer.length) if back else None for start, buffer, back in places]
    return Answer.read(trial.outputs, attempt.images, after, backend(attempt.kernel.backend).whole_words)


def _compare(trial: Trial) -> None:
    """Compares the trial's answers with the reference, which is evaluated once for each precision model."""
    by_model: dict[PrecisionModel, list[Answer]] = {}
    for attempt in trial.attempts:
        by_model.setdefault(attempt.model, []).extend(attempt.answers)
    for model, shared in by_model.items():
        if shared:
            compare(trial.reference(model), shared)


def _conclude(trial: Trial, attempt: Attempt, outcomes: list[Outcome]) -> None:
    check = attempt.check
    finished_elsewhere = any(other.kernel is attempt.kernel and other.answers for other in trial.attempts)
    for launch, outcome in zip(attempt.launches, outcomes, strict=True):
        if outcome.status == CUT_SHORT:  # the driver ended a loop, which was only long if another device ends it
            outcome = Outcome("skip" if finished_elsewhere else "timeout", outcome.message)
        check.remark = outcome.remark
        if outcome.status == "skip":
            check.reason = outcome.message
        elif outcome.status != "ran":
            check.status, check.reason, check.message = "fail", outcome.status, outcome.message
            return
        elif launch.sampled and finished_elsewhere:  # another device answers for the values
            check.status, check.remark = "pass", SAMPLED_REMARK
        elif launch.sampled:
            check.reason = f"{SAMPLED_REMARK}, and no other device checked the values"
    ran = attempt.answers
    failed = [answer for answer in ran if answer.trespass or answer.wrong is not None]
    if ran:
        attempt.answer = (failed or ran)[0]
        conclude(check, trial.reference(attempt.model), attempt.answer)
    if 0 < len(failed) < len(ran):
        check.reason, check.message = "unstable", f"wrong in {len(failed)} of {len(ran)} runs: {check.message}"
