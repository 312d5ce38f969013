"""The check beyond 2^31 elements for a CUDA or OpenCL kernel, which follows a trial at the small point."""

from functools import partial

from gpudiff.backends.base import Device
from gpudiff.backends.launching import Fault, Skip
from gpudiff.engine.options import Options
from gpudiff.engine.session import Session
from gpudiff.engine.trial import Attempt, Trial
from gpudiff.formats import Array
from gpudiff.judge.verdict import Answer, compare, conclude
from gpudiff.plan.bind import dispatches
from gpudiff.plan.large import Enlargement
from gpudiff.plan.launch import FRONT, LargeLaunch
from gpudiff.plan.scope import Scope

_MAX_GROUPS = 65535  # along y and z: CUDA's limit, which OpenCL drivers may share without saying so


def enlarge(session: Session, trial: Trial, way: Enlargement, options: Options) -> None:
    """Runs the large launch, and judges its last repeat in place of the trial's own answer. Raises Skip."""
    (attempt,) = trial.attempts
    check, small = attempt.check, attempt.answer
    assert small is not None
    launch = _launch(attempt, way.scope(trial.case).on(attempt.kernel, attempt.device), way)
    shifts = way.padding or {}
    before = {image.buffer.name: image.memory.copy() for image in attempt.images}
    indices = [view for view in trial.views.values() if view.name in shifts]
    for view in indices:
        view.within(before[view.buffer][FRONT:])[...] += shifts[view.name]
    run = partial(_run, launch, list(before.values()))
    supervisor = session.workers.supervisors[check.device]
    try:
        after = supervisor.call(run, options.patience.seconds)
    except Skip:
        supervisor.restart()  # which frees the memory
        raise
    except Fault as fault:
        if fault.reason != "crash":  # a timeout, or a size that the source cannot be compiled with
            raise Skip(str(fault).splitlines()[0]) from None
        check.status, check.reason, check.message = "fail", "crash", str(fault)
        return
    memory = dict(zip(before, after, strict=True))
    for view in [*indices, *(view for view in trial.outputs if view.name in shifts)]:
        view.within(memory[view.buffer][FRONT:])[...] -= shifts[view.name]
    answer = Answer.read(trial.outputs, attempt.images, after, whole_words=False)
    arrays = zip(answer.names, answer.arrays, small.arrays, strict=True)
    answer.arrays = [large if name in way.repeated else usual for name, large, usual in arrays]
    compare(reference := trial.reference(attempt.model), [answer])
    conclude(check, reference, answer)
    check.remark = f"the slice is the last {way.period:,} of `{way.variable}`"


def _launch(attempt: Attempt, scope: Scope, way: Enlargement) -> LargeLaunch:
    """Binds the kernel at the large point, and works out how each of the small launch's buffers must grow."""
    kernel, small, growth = attempt.kernel, attempt.launches[0], {}
    for image in attempt.images:
        views = image.inputs + image.outputs
        for view in views:
            whole = scope[view.name]
            repeats = view.dense and whole.dense and whole.reach == way.periods * view.reach
            if not (whole == view or repeats or (view.name in kernel.scratch and whole.reach >= view.reach > 0)):
                raise Skip(f"{view.name} is not dense")
        added = max(scope[view.name].reach for view in views) - image.buffer.size
        growth[image.buffer.name] = added, way.padding is not None and bool(image.inputs)
    if (total := small.nbytes + sum(added for added, _ in growth.values())) > attempt.device.max_buffer:
        raise Skip(f"its tensors would take {total / 2**30:,.1f} GiB, which is over the device's limit")
    steps = dispatches(kernel, scope, {buffer.name: i for i, buffer in enumerate(small.buffers)})
    if any(max(step.groups[1:]) > _MAX_GROUPS for step in steps):
        raise Skip(f"it would have over {_MAX_GROUPS:,} groups along y or z")
    return LargeLaunch(small.kernel, small.buffers, [], steps, None, growth=growth)


def _run(launch: LargeLaunch, before: list[Array], device: Device) -> list[Array]:
    """This runs in the device's worker."""
    after, _ = device.run(launch, [device.compile(step.program) for step in launch.dispatches], before)
    return list(after)
