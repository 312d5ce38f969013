"""Everything that a run does before it launches, with stand-ins for devices."""

import os

from gpudiff.arena import Arena, new_descriptor
from gpudiff.case import Case
from gpudiff.engine.tasks import tasks
from gpudiff.engine.trial import Trial
from gpudiff.plan.cover import plan
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.setups import patterns

_MAX_ELEMENTS = 1 << 22  # larger points would make validation as slow as a run


def rehearse(case: Case, effort: str) -> int:
    """Raises for the case's first mistake, and otherwise gives the number of its checks."""
    macros = {"__OPENCL_VERSION__": "300", "cl_khr_fp16": "1"}
    stand_ins = {
        kernel.backend: DeviceInfo(kernel.backend, "", "", "wgsl", subgroup_size=32, macros=macros)
        for kernel in case.kernels
    }
    planned = tasks(case, case.kernels, plan(case, effort), list(stand_ins.values()))
    # The values make no difference to shapes and bindings.
    plainest = next(iter(patterns(case)))
    distinct = {task.setup._replace(values=plainest).name: task for task in planned}.values()
    kernels = {kernel.name: kernel for kernel in case.kernels}
    arena = Arena(new_descriptor())
    try:
        for setup, names in (task for task in distinct if task.setup.size <= _MAX_ELEMENTS):
            arena.clear()
            trial = Trial(
                case, setup, [(kernels[name], stand_ins[device]) for name, device in names], 0, (arena, arena)
            )
            for launch in (launch for attempt in trial.attempts for launch in attempt.launches):
                for dispatch in launch.dispatches:
                    if dispatch.program.unreadable:
                        raise dispatch.program.unreadable
    finally:
        os.close(arena.descriptor)
    return sum(len(task.targets) for task in planned)
