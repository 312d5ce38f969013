"""The work that repeats some checks of an earlier run, whose cases may have changed since."""

import dataclasses
from collections.abc import Iterator, Sequence

from gpudiff.case import Case, Kernel, ModelCase
from gpudiff.engine.options import Options
from gpudiff.engine.tasks import Task, tasks
from gpudiff.errors import UserError
from gpudiff.plan import large
from gpudiff.plan.cover import plan, sized, takes
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.setups import parse_id
from gpudiff.results.model import Check

_DEATHS = ("crash", "timeout")  # an earlier launch may be the cause, and later ones may have been given up


def checks_of(earlier: Sequence[Check], case: Case | ModelCase, kernel: Kernel) -> list[Check]:
    return [check for check in earlier if (check.case, check.kernel) == (case.name, kernel.name)]


def tasks_again(case: Case, kernels: list[Kernel], devices: list[DeviceInfo], options: Options) -> list[Task]:
    """Returns the tasks for `options.again`. Kernels and devices share a setup, as in a whole run."""
    found: dict[str, Task] = {}
    for kernel in kernels:
        for device in devices:
            for task in _of_cell(case, kernel, device, options):
                shared = found.get(task.setup.name, Task(task.setup, []))
                if task.cells[0] not in shared.cells:
                    cells, unwatched = shared.cells + task.cells, [*shared.unwatched, *task.unwatched]
                    found[task.setup.name] = shared._replace(cells=cells, unwatched=unwatched)
    return list(found.values())


def _of_cell(case: Case, kernel: Kernel, device: DeviceInfo, options: Options) -> Iterator[Task]:
    """Yields a kernel's checks on a device.

    If passing those would not show that it is fixed, all its planned checks come first.
    """
    earlier = [check for check in checks_of(options.again, case, kernel) if check.device == device.id]
    setups = []
    for check in earlier:
        try:
            setup = parse_id(check.id, [case])[2]
        except UserError:  # the sweep no longer holds it
            continue
        setups += [setup] if takes(case, kernel, setup) else []
    if len(setups) < len(earlier) or any(check.reason in _DEATHS for check in earlier):
        yield from tasks(case, [kernel], plan(case, options.effort), [device], options.effort)
    for setup in setups:
        if not large.is_large(case, setup.point):  # `check_large` runs those
            yield Task(sized(case, setup), [(kernel.name, device.id)])


def large_again(case: Case, earlier: Sequence[Check]) -> Case:
    """Returns the case with only the kernels that are to repeat their check beyond 2^31 elements."""
    kernels = [k for k in case.kernels if any(c.size > large.THRESHOLD for c in checks_of(earlier, case, k))]
    return dataclasses.replace(case, kernels=kernels)


def model_again(
    case: ModelCase, kernels: list[Kernel], devices: list[DeviceInfo], earlier: Sequence[Check]
) -> tuple[ModelCase, list[Kernel], list[DeviceInfo]]:
    """Narrows a model's case to the points and devices of these checks. It runs whole, so every node is judged."""
    own = [check for check in earlier if check.case == case.name]
    sweep = {axis: [size] for axis, size in own[0].point.items() if own[0].values == "drawn"}
    case = dataclasses.replace(case, sweep=dict(sweep), points=[check.point for check in own], deep_points=[])
    return case, kernels, [device for device in devices if any(check.device == device.id for check in own)]
