"""The checks beyond 2^31 elements for each kernel whose ranges allow them, and the reasons for those left out."""

import itertools
from collections.abc import Iterable, Iterator

from gpudiff.backends import backend
from gpudiff.backends.launching import Skip
from gpudiff.backends.python.large import NO_GPU
from gpudiff.case import Case, Kernel
from gpudiff.case.schema import Range
from gpudiff.engine.large_rows import completed, plainest
from gpudiff.engine.large_source import enlarge
from gpudiff.engine.options import Options
from gpudiff.engine.session import Session
from gpudiff.engine.tasks import Task, in_shard
from gpudiff.errors import UserError
from gpudiff.filters import backend_of
from gpudiff.plan import large
from gpudiff.plan.cover import sized
from gpudiff.plan.large import Crossing, Enlargement
from gpudiff.plan.setups import Setup, check_id, parse_id
from gpudiff.results import model

_CAUSE = "{} has {:,} elements, so sizes and offsets must be computed in 64 bits, or the case must end sooner"
_ON_THE_CPU = 1 << 26  # elements, which only a lowered threshold stays under
_UNPLANNED = "no affordable point goes there"


class _Stop(Skip):
    """No other large check of the kernel is worth a try."""


def check_large(session: Session, cases: Iterable[Case], results: model.Results, options: Options) -> None:
    """Adds the checks to the results. They come last, as a wrapped offset may leave the device unusable."""
    if options.only and results.checks:  # it named an ordinary check
        return
    kernels = {(case.name, kernel.name): (case, kernel) for case in cases for kernel in case.kernels}
    failed = {(check.case, check.kernel) for check in results.checks if check.status == "fail"}
    for record in results.kernels:
        devices = [device.id for device in results.devices if backend_of(device.id) == record.backend]
        if not devices or (key := (record.case, record.name)) not in kernels or key in failed:
            continue
        case, kernel = kernels[key]
        first = next(_ways(case, kernel, options), None)
        if first and (options.only or in_shard(case, Setup(first.point, plainest(case)), options.shard)):
            try:
                device = devices[0] if kernel.is_function else _source_device(session, case, kernel, devices, options)
                checks, record.large_gaps = _checks(session, case, kernel, device, options)
                results.checks += checks
            except Skip as why:
                record.not_large = str(why)


def _ways(case: Case, kernel: Kernel, options: Options) -> Iterator[Enlargement]:
    if options.only:
        return large.of_point(case, parse_id(options.only, [case])[2].point)
    return large.enlargements(case, kernel)


def _checks(
    session: Session, case: Case, kernel: Kernel, device: str, options: Options
) -> tuple[list[model.Check], list[str]]:
    """Runs each way at each step that crosses something new, until one fails. Returns the checks and their gaps."""
    if options.effort == "quick" and not options.only:
        raise Skip("--effort quick leaves it out")
    checks, passed, closed = [], set[Crossing](), set[int]()
    whys: dict[Crossing, str] = {}
    rest, ways = _UNPLANNED, itertools.tee(_ways(case, kernel, options), len(large.STEPS))
    for step, i, start in (
        (step, *each) for step, own in zip(large.STEPS, ways, strict=True) for each in enumerate(own)
    ):
        way = start if options.only else large.at_step(case, kernel, start, step)
        if i in closed or way is None or not (new := [c for c in way.crossings(case, kernel) if c not in passed]):
            continue
        try:
            checks.append(_check(session, case, kernel, device, completed(case, kernel, way, options.seed), options))
        except (Skip, UserError) as why:  # an argument may have no value at so large a size, or not fit its type
            closed.add(i)
            whys = dict.fromkeys(new, str(why)) | whys
            if isinstance(why, _Stop):
                rest = str(why)
                break
            continue
        if checks[-1].status == "fail" or options.only:
            return checks, []
        passed.update(new)
    if not checks:
        raise Skip(rest if rest != _UNPLANNED else next(reversed(whys.values()), rest))
    tensors = [crossing for crossing in whys if crossing[0] not in case.sweep]
    missed = [crossing for crossing in large.allowed(case, kernel) + tensors if crossing not in passed]
    return checks, _gaps({crossing: whys.get(crossing, rest) for crossing in missed})


def _gaps(whys: dict[Crossing, str]) -> list[str]:
    """Words what was left out, such as "beyond 2^32 for rows, x (the device is out of memory)"."""
    groups: dict[tuple[str, str], list[str]] = {}
    for (name, step), why in whys.items():
        if step == 1 or (name, 1) not in whys:
            groups.setdefault(("for" if step == 1 else "beyond 2^32 for", why), []).append(name)
    return [f"{start} {', '.join(names)} ({why})" for (start, why), names in groups.items()]


def _check(
    session: Session, case: Case, kernel: Kernel, device: str, way: Enlargement, options: Options
) -> model.Check:
    info = None if kernel.is_function else session.info(device)
    if condition := way.scope(case).on(kernel, info).unmet(case.where + kernel.where):  # on an output's shape
        raise Skip(f"so large a point does not meet `{condition.text}`")
    task = Task(sized(case, Setup(way.small(), plainest(case))), [(kernel.name, device)], way)
    (trial,) = session.trials(case, [task], options)
    if not trial.attempts:
        raise Skip("`where` leaves out the small point that it would repeat")
    check = trial.attempts[0].check
    if check.status == "skip" or check.reason == "timeout":
        why = check.message or check.reason or ""
        raise _Stop(why) if check.reason == "timeout" or why in NO_GPU else Skip(why)
    if not kernel.is_function:
        if check.status == "fail":  # already at the small point
            return check
        enlarge(session, trial, way, options)
    sizes = way.sizes(case, kernel)
    check.id, check.point = check_id(case, kernel, Setup(way.point, task.setup.values), device), way.point
    # By its size `--failed` knows a large check, also where only an output is large.
    check.size = max(sum(sizes[name] for name in trial.views), *sizes.values())
    if way.padding is not None:
        check.remark = f"the inputs are zeros before the last {way.period:,} of `{way.variable}`"
        check.remark += ", from which indices count" if way.padding else ""
    if check.remark and (others := [view.name for view in trial.outputs if view and view.name not in way.repeated]):
        check.remark += f" ({', '.join(others)} not judged)"
    if check.status == "fail":
        first, *rest = (check.message or "").splitlines()
        place, name = f", where {check.remark}" if check.remark else "", max(sizes, key=sizes.__getitem__)
        check.message = "\n".join([f"{first}{place}. {_CAUSE.format(name, sizes[name])}", *rest])
        check.remark = None
    return check


def _source_device(session: Session, case: Case, kernel: Kernel, devices: list[str], options: Options) -> str:
    """Chooses the device for a kernel that is no Python function."""
    if not backend(kernel.backend).runs_large:
        raise Skip("only PyTorch, CUDA and OpenCL kernels run there")
    infos = [info for info in map(session.info, devices) if not info.is_simulator]
    if not (able := [info.id for info in infos if info.hardware or large.THRESHOLD < _ON_THE_CPU]):
        raise Skip("it needs a GPU")
    # Most such kernels index with an int, and an open range is no promise to go beyond that.
    is_open = any(isinstance(span, Range) and span.is_open for span in case.sweep.values())
    if is_open and options.effort != "deep" and not options.only:
        raise Skip("with a range that has no `max`, only --effort deep goes there")
    return able[0]
