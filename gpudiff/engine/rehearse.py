"""Everything that a run does before it launches, with stand-ins for devices."""

import itertools
import os
from collections.abc import Iterator
from typing import Any

from gpudiff.arena import Arena, new_descriptor
from gpudiff.case import Case
from gpudiff.engine.tasks import Task, tasks
from gpudiff.engine.trial import Trial, prepared
from gpudiff.plan.cover import plan, sized
from gpudiff.plan.device import MACROS, DeviceInfo
from gpudiff.plan.launch import Program
from gpudiff.plan.setups import Setup

_MAX_ELEMENTS = 1 << 20  # larger points would make validation as slow as a run


def rehearse(case: Case) -> list[Program]:
    """Raises for the case's first mistake, and otherwise gives the programs that it met."""
    stand_ins = {
        kernel.backend: DeviceInfo(
            kernel.backend, "", "", "wgsl", subgroup_size=32, macros=MACROS.get(kernel.backend, {})
        )
        for kernel in case.kernels
    }
    for point in case.deep_points:
        sized(case, Setup(point, ""))
    planned = tasks(case, case.kernels, plan(case, "quick"), list(stand_ins.values()))
    kernels = {kernel.name: kernel for kernel in case.kernels}
    programs: dict[str, Program] = {}
    arena = Arena(new_descriptor())
    try:
        for setup, names in _telling(case, planned):
            arena.clear()
            targets = [(kernels[name], stand_ins[device]) for name, device in names]
            (trial,) = prepared([Trial(case, setup, targets, 0, (arena, arena))])
            for attempt in trial.attempts:
                for dispatch in (dispatch for launch in attempt.launches for dispatch in launch.dispatches):
                    if dispatch.program.unreadable:
                        raise dispatch.program.unreadable
                    programs[dispatch.program.key] = dispatch.program
    finally:
        os.close(arena.descriptor)
    return list(programs.values())


def _telling(case: Case, planned: list[Task]) -> Iterator[Task]:
    """The smallest tasks that between them have each kernel, layout, pair of listed values and kind of size."""
    seen: set[Any] = set()
    for task in sorted(planned, key=lambda task: task.setup.size):
        point = task.setup.point
        listed = [(name, point[name]) for name, values in case.sweep.items() if isinstance(values, list)]
        sizes = [(name, size > 1, size > 64, size % 2) for name, size in point.items() if (name, size) not in listed]
        traits = {task.setup.layout, *listed, *sizes, *itertools.combinations(listed, 2)}
        traits |= {(kernel, *value) for kernel, _ in task.targets for value in [(), *listed]}
        if task.setup.size <= _MAX_ELEMENTS and not traits <= seen:
            seen |= traits
            yield task
