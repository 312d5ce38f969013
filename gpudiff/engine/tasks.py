"""Which kernels run on which devices at each setup, and which setups go together."""

import math
import zlib
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from gpudiff.case import BaseCase, Case, Kernel
from gpudiff.errors import UserError
from gpudiff.filters import select_devices
from gpudiff.plan.cover import takes
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.large import Enlargement
from gpudiff.plan.scope import Scope
from gpudiff.plan.setups import Setup

# How many checks of each kernel a simulator runs in full.
SIMULATED = {"quick": 2, "normal": 6, "deep": 48}
# How many larger checks it samples, by running two groups; and the most input elements that a group may then have.
SAMPLED = {"quick": 1, "normal": 2, "deep": 16}
_GROUP_SHARE = {"quick": 1 << 10, "normal": 1 << 13, "deep": 1 << 15}
# The checks of each kernel that run with a device's race detector. Twice as many cost over a tenth of a run.
WATCHED = {"quick": 3, "normal": 6, "deep": 96}
# A batch pays for a round trip between processes once, and still fits the cache.
BATCH_ELEMENTS, BATCH_LAUNCHES = 1 << 19, 96
_HELD = 1 << 15  # of a larger setup's values and budgets, a job holds only the first block while its batch is under way


class Task(NamedTuple):
    setup: Setup
    cells: list[tuple[str, str]]  # kernel names and device ids
    enlargement: Enlargement | None = None  # the device repeats the setup's inputs up to this
    unwatched: Collection[tuple[str, str]] = ()  # the cells that run without their device's race detector


class Batch(NamedTuple):
    tasks: list[Task]
    devices: dict[str, DeviceInfo]
    seed: int
    repeats: int
    nudge: float = 0  # every float input is made smaller by at least this share, and the poison is new


def tasks(
    case: Case, kernels: list[Kernel], setups: list[Setup], devices: list[DeviceInfo], effort: str = "normal"
) -> list[Task]:
    found = [Task(setup, []) for setup in setups]
    watched: set[tuple[int, str, str]] = set()  # a task's id, and a cell
    for kernel in kernels:
        own = [device for device in devices if device.backend == kernel.backend]
        taken = [task for task in found if own and (not kernel.where or takes(case, kernel, task.setup))]
        routes = _by_passes(case, kernel, taken)
        for device in own:
            # A known bug that only a simulator finds must not be missed for want of checks.
            count = SIMULATED["deep" if kernel.expect_on and select_devices(kernel.expect_on, [device.id]) else effort]
            chosen = taken if device.max_elements is None else _few_of_each(routes, device.max_elements, count)
            if device.max_sampled:
                chosen += _sampled(case, kernel, device, taken, effort, has_whole=bool(chosen))
            # Where no point could change the answer, one skip says it all.
            never = (
                Scope(case, {}).on(kernel, device).unmet(c for c in case.where + kernel.where if c.names == {"device"})
            )
            for task in chosen[:1] if never else chosen:
                task.cells.append((kernel.name, device.id))
            if device.detects_races:
                few = _few_of_each(routes, math.inf, WATCHED[effort])
                watched.update((id(task), kernel.name, device.id) for task in few)
    return [
        task._replace(unwatched=[cell for cell in task.cells if (id(task), *cell) not in watched])
        for task in found
        if task.cells
    ]


def _by_passes(case: Case, kernel: Kernel, taken: list[Task]) -> list[list[Task]]:
    """Group tasks by which of the kernel's passes they run, as a race may lie in one that few of them reach."""
    routes: dict[tuple[bool, ...], list[Task]] = {}
    for task in taken:
        runs = tuple(takes(case, kernel, task.setup, step.where) for step in kernel.passes if step.where)
        routes.setdefault(runs, []).append(task)
    return list(routes.values())


def _few_of_each(routes: list[list[Task]], max_elements: float, count: int) -> list[Task]:
    """Picks about `count` small tasks, shared among the groups of `_by_passes` that have any."""
    small = [route for route in routes if any(task.setup.size <= max_elements for task in route)]
    return [task for route in small for task in _few(route, max_elements, -(-count // len(small)))]


def _few(taken: list[Task], max_elements: float, count: int) -> list[Task]:
    """Picks small tasks, spread from the largest down."""
    plain = _plain([task for task in taken if task.setup.size <= max_elements])
    plain.sort(key=lambda task: -task.setup.size)
    return plain[:: max(1, -(-len(plain) // count))]


def _sampled(
    case: Case, kernel: Kernel, device: DeviceInfo, taken: list[Task], effort: str, has_whole: bool
) -> list[Task]:
    """Picks the tasks of which a simulator runs two groups. `has_whole` says that it runs some others in full."""
    shares = {id(task): _group_share(case, kernel, device, task.setup) for task in taken}
    large = _plain([task for task in taken if shares[id(task)] <= _GROUP_SHARE[effort]])
    sampled = _few(large, device.max_sampled, SAMPLED[effort])
    if effort == "quick" or not large:
        return sampled
    if (longest := max(large, key=lambda task: shares[id(task)])) not in sampled:  # a long row may have its own path
        sampled.append(longest)
    return sampled if has_whole else sampled + _smallest([task for task in large if task not in sampled])


def _plain(taken: list[Task]) -> list[Task]:
    """Keeps the tasks of one pattern, as values make little difference to a race."""
    return [task for task in taken if task.setup.values == taken[0].setup.values]


def _smallest(taken: list[Task]) -> list[Task]:
    """Picks the smallest task, and the smallest with the fewest axes of 1, as many races lie between a loop's turns."""
    ordered = sorted(taken, key=lambda task: task.setup.size)
    fullest = sorted(ordered[1:], key=lambda task: list(task.setup.point.values()).count(1))
    return ordered[:1] + fullest[:1]


def _group_share(case: Case, kernel: Kernel, device: DeviceInfo, setup: Setup) -> float:
    """Returns the input elements for each group; infinity if the setup is too small or too large to sample."""
    if not device.samples(setup.size) or setup.size > device.max_sampled:
        return math.inf
    scope, step = Scope(case, setup.point, setup.layout).on(kernel, device), kernel.passes[0]
    try:
        groups, threads, size = (
            e and math.prod(e.integers(scope)) for e in (step.groups, step.threads, step.group_size)
        )
    except UserError:  # the launch depends on an output's shape, which is not known yet
        return setup.size
    return setup.size / max(1, groups or (threads or 0) // (size or 1))


def idle_simulators(kernel: Kernel, devices: list[DeviceInfo], planned: list[Task]) -> dict[str, str]:
    """Says why, for each simulator that could run the kernel and gets none of its checks."""
    used = {device for task in planned for name, device in task.cells if name == kernel.name}
    idle = [d.id for d in devices if d.backend == kernel.backend and d.is_simulator and d.id not in used]
    return dict.fromkeys(idle, "nothing ran, as no check at this effort is small enough to simulate")


def in_shard(case: BaseCase, setup: Setup, shard: tuple[int, int] | None) -> bool:
    """Goes by the setup's name, so that machines with different devices agree."""
    return shard is None or zlib.crc32(f"{case.name}/{setup.name}".encode()) % shard[1] == shard[0] - 1


def batched(tasks: Iterable[Task]) -> Iterator[list[Task]]:
    batch: list[Task] = []
    elements = launches = 0
    for task in tasks:
        size = max(min(task.setup.size, _HELD), task.setup.size // 4)
        elements, launches = elements + size, launches + len(task.cells)
        if batch and (elements > BATCH_ELEMENTS or launches > BATCH_LAUNCHES):
            yield batch
            batch, elements, launches = [], size, len(task.cells)
        batch.append(task)
    if batch:
        yield batch
