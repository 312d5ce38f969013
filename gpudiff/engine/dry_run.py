"""A dry run: everything that a run does before it launches, with stand-ins for devices."""

import itertools
import math
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from gpudiff.backends import has_module
from gpudiff.case import Case, Kernel, ModelCase
from gpudiff.engine.options import Options
from gpudiff.engine.tasks import Batch, Task, tasks
from gpudiff.engine.trial import Attempt, prepare
from gpudiff.errors import Place, UserError
from gpudiff.languages import BY_BACKEND
from gpudiff.plan.cover import never_met, plan, sized
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.launch import Dispatch, Program
from gpudiff.plan.setups import Setup
from gpudiff.workers.arena import Arena

_MAX_ELEMENTS = 1 << 20  # larger points would make validation as slow as a run


def dry_run(case: Case) -> list[Program]:
    """Raise for the case's first mistake, or return the programs that a run would compile."""
    for point in case.deep_points:
        sized(case, Setup(point, ""))
    planned = tasks(case, case.kernels, plan(case, "quick"), _stand_ins(case))
    programs: dict[str, Program] = {}
    launched = set()
    for attempt in _dry_run(case, _representative(case, planned)):
        for dispatch in _dispatches(attempt):
            if dispatch.program.unreadable:
                raise dispatch.program.unreadable
            programs[dispatch.program.key] = dispatch.program
        if not _oversized_group(attempt):
            launched.add(attempt.kernel)
    for kernel in case.kernels:
        if kernel not in launched:
            require_launchable(case, kernel)
    return list(programs.values())


def too_large(case: Case) -> list[Kernel]:
    """Return the kernels that `dry_run` does not bind, as they have no small check."""
    small = [setup for setup in plan(case, "normal") if setup.size <= _MAX_ELEMENTS]
    bound = {name for task in tasks(case, case.kernels, small, _stand_ins(case)) for name, _ in task.cells}
    return [kernel for kernel in case.kernels if kernel.name not in bound]


def dry_run_model(case: ModelCase, options: Options) -> None:
    """Raise for the first mistake in a model's case, its file or its inputs."""
    if not has_module("onnx"):
        raise UserError("a model needs pip install onnx onnxruntime", Place(str(case.path)))
    from gpudiff.engine.models import planned

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        planned(case, Path(scratch), options)


def require_launchable(case: Case, kernel: Kernel) -> None:
    """Raise if the case itself keeps this kernel from being checked, whatever the machine.

    It stops at the first setup that some device could take, so it is slow only where it raises.
    """
    cause = None
    for effort in ("normal", "deep") if case.deep_points else ("normal",):
        planned = tasks(case, [kernel], plan(case, effort), [_stand_in(kernel.backend)])
        planned.sort(key=lambda task: task.setup.size)
        if not planned or planned[0].setup.size > _MAX_ELEMENTS:
            return
        for attempt in _dry_run(case, planned):
            if not (oversized := _oversized_group(attempt)):
                return
            cause = cause or oversized
    raise cause or never_met(case, kernel)


def _oversized_group(attempt: Attempt) -> UserError | None:
    """The error for a launch whose groups are larger than any device of its language allows."""
    for dispatch in _dispatches(attempt):
        language = BY_BACKEND[attempt.kernel.backend]
        limit = language.max_group_size
        if math.prod(dispatch.group_size or ()) > limit:
            size, name = list(dispatch.group_size or ()), attempt.kernel.name
            message = f"a group of {size} is too large for any {language.name} device, so '{name}' can never be checked"
            return UserError(f"{message}; the most is {limit:,} threads", attempt.kernel.place)
    return None


def _dispatches(attempt: Attempt) -> list[Dispatch]:
    return [dispatch for launch in attempt.launches for dispatch in launch.dispatches]


def _stand_ins(case: Case) -> list[DeviceInfo]:
    return [_stand_in(backend) for backend in {kernel.backend for kernel in case.kernels}]


def _stand_in(backend: str) -> DeviceInfo:
    macros = BY_BACKEND[backend].macros if backend in BY_BACKEND else {}
    return DeviceInfo(backend, "", "", "wgsl", subgroup_size=32, macros=macros)


def _dry_run(case: Case, planned: Iterable[Task]) -> Iterator[Attempt]:
    """Prepare each task's launches, and start none."""
    arenas = Arena(), Arena()
    for task in planned:
        devices = {device: _stand_in(device) for _, device in task.cells}
        (trial,) = prepare(case, Batch([task], devices, seed=0, repeats=1), arenas)
        yield from trial.attempts


def _representative(case: Case, planned: list[Task]) -> Iterator[Task]:
    """Pick the smallest tasks that between them have each kernel, layout, pair of listed values and kind of size."""
    seen: set[Any] = set()
    for task in sorted(planned, key=lambda task: task.setup.size):
        point = task.setup.point
        listed = [(name, point[name]) for name, values in case.sweep.items() if isinstance(values, list)]
        sizes = [(name, size > 1, size > 64, size % 2) for name, size in point.items() if (name, size) not in listed]
        traits = {task.setup.layout, *listed, *sizes, *itertools.combinations(listed, 2)}
        traits |= {(kernel, *value) for kernel, _ in task.cells for value in [(), *listed]}
        if task.setup.size <= _MAX_ELEMENTS and not traits <= seen:
            seen |= traits
            yield task
