"""One check beyond 2^31 elements for each kernel whose ranges allow it, or the reason why there is none."""

import math
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from gpudiff.backends import backend
from gpudiff.backends.launching import Skip
from gpudiff.case import Case, Kernel
from gpudiff.case.schema import Range
from gpudiff.engine.large_source import enlarge
from gpudiff.engine.options import Options
from gpudiff.engine.session import Session
from gpudiff.engine.tasks import Task, in_shard
from gpudiff.errors import UserError
from gpudiff.filters import backend_of
from gpudiff.formats import Array, Shape
from gpudiff.oracle import Input, PrecisionModel, Reference
from gpudiff.oracle.reference import part_of
from gpudiff.plan import large
from gpudiff.plan.cover import sized, takes
from gpudiff.plan.data import draw_inputs
from gpudiff.plan.large import Enlargement
from gpudiff.plan.scope import Scope
from gpudiff.plan.setups import Setup, check_id, parse_id, patterns
from gpudiff.results import model

_CAUSE = "An input has {:,} elements, so offsets must be computed in 64 bits, or the case must end sooner"
_ON_THE_CPU = 1 << 26  # elements, which only a lowered threshold stays under


def check_large(session: Session, cases: Iterable[Case], results: model.Results, options: Options) -> None:
    """Adds the checks to the results. It comes last, as a wrapped offset may leave the device unusable."""
    if options.only and results.checks:  # it named an ordinary check
        return
    kernels = {(case.name, kernel.name): (case, kernel) for case in cases for kernel in case.kernels}
    failed = {(check.case, check.kernel) for check in results.checks if check.status == "fail"}
    for record in results.kernels:
        devices = [device.id for device in results.devices if backend_of(device.id) == record.backend]
        if not devices or (key := (record.case, record.name)) not in kernels or key in failed:
            continue
        case, kernel = kernels[key]
        if ways := _ways(case, kernel, options):
            try:
                results.checks.append(_check(session, case, kernel, devices, ways, options))
            except (Skip, UserError) as why:  # an argument may have no value at so large a size, or not fit its type
                record.not_large = str(why)


def _ways(case: Case, kernel: Kernel, options: Options) -> list[Enlargement]:
    if options.only:
        return list(large.of_point(case, parse_id(options.only, [case])[2].point))
    ways = list(large.enlargements(case, kernel))
    return ways if ways and in_shard(case, Setup(ways[0].point, _pattern(case)), options.shard) else []


def _pattern(case: Case) -> str:
    return next(iter(patterns(case)))


def _check(
    session: Session, case: Case, kernel: Kernel, devices: list[str], ways: list[Enlargement], options: Options
) -> model.Check:
    device = devices[0] if kernel.is_function else _compiling(session, case, kernel, devices, options)
    if options.effort == "quick" and not options.only:
        raise Skip("--effort quick leaves it out")
    if (way := next(_repeating(case, kernel, ways), None)) is None:
        rows = "rows" if kernel.is_function else "outermost rows"
        raise Skip(f"no output has {rows} that the op treats apart, and that are small enough to judge")
    info = None if kernel.is_function else session.info(device)
    if condition := way.scope(case).on(kernel, info).unmet(case.where + kernel.where):  # on an output's shape
        raise Skip(f"so large a point does not meet `{condition.text}`")
    task = Task(sized(case, Setup(way.small(), _pattern(case))), [(kernel.name, device)], way)
    (trial,) = session.trials(case, [task], options)
    if not trial.attempts:
        raise Skip("`where` leaves out the small point that it would repeat")
    check = trial.attempts[0].check
    if check.status == "skip" or check.reason == "timeout":
        raise Skip(check.message or check.reason)
    if not kernel.is_function:
        if check.status == "fail":  # already at the small point
            return check
        enlarge(session, trial, way, options)
    check.id, check.point = check_id(case, kernel, Setup(way.point, task.setup.values), device), way.point
    check.size = sum(view.size for view in way.scope(case).inputs().values())
    if check.status == "fail":
        first, *rest = (check.message or "").splitlines()
        place = f", where {check.remark}" if check.remark else ""
        check.message = "\n".join([f"{first}{place}. {_CAUSE.format(large.largest(case, way.point))}", *rest])
        check.remark = None
    return check


def _compiling(session: Session, case: Case, kernel: Kernel, devices: list[str], options: Options) -> str:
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


def _repeating(case: Case, kernel: Kernel, ways: list[Enlargement]) -> Iterator[Enlargement]:
    """Yields the ways in which some output repeats with the inputs, completed with the outputs."""
    for way in ways:
        small = way.small()
        if large.largest(case, small) > large.MAX_PERIOD or not takes(case, kernel, Setup(small, _pattern(case))):
            continue
        try:
            completed = _with_outputs(case, way)
        except UserError:  # the op cannot take a part of its inputs, as where one holds indices into another
            continue
        if completed.repeated and (kernel.is_function or completed.is_outermost):
            yield completed


def _with_outputs(case: Case, way: Enlargement) -> Enlargement:
    """Evaluates the op on two different periods, apart and together, and sees which outputs are the same both ways."""
    one, two = Scope(case, way.small()), Scope(case, way.small(2))
    if (axes := _input_axes(one, two, way)) is None:
        return way
    data = draw_inputs(two, Setup(way.small(2), _pattern(case)), two.attrs(), seed=0)
    halves = {name: [x, x] if (axis := axes[name]) is None else np.split(x, 2, axis) for name, x in data.items()}
    first, second = (_outputs(one, {name: pair[i] for name, pair in halves.items()}) for i in (0, 1))
    shapes, repeated = {}, []
    outer = [data[name].shape[:axis] for name, axis in axes.items() if axis]
    for name, together in _outputs(two, data).items():
        axis = _doubled(first[name].shape, together.shape)
        if _repeated(first[name].shape, axis, 2) != together.shape:
            return way
        shapes[name] = _repeated(first[name].shape, axis, way.periods)
        if axis is not None and together.size and not one.output_dtype(case.outputs[name]).packed:
            apart, slack = np.concatenate([first[name], second[name]], axis), 1e-9 * np.abs(together).mean()
            if np.allclose(apart, together, rtol=1e-9, atol=np.nan_to_num(slack, posinf=0), equal_nan=True):
                repeated.append(name)
                outer.append(together.shape[:axis])
    is_outermost = all(math.prod(shape) == 1 for shape in outer)
    return way._replace(shapes=shapes, repeated=tuple(repeated), is_outermost=is_outermost)


def _input_axes(one: Scope, two: Scope, way: Enlargement) -> dict[str, int | None] | None:
    """Finds the axis along which each input repeats, if it has one. None means that the point is no repetition."""
    whole, views = way.scope(one.case), one.inputs()
    if one.attrs() != whole.attrs() or one.shared_buffers():
        return None
    if not views.keys() == two.inputs().keys() == whole.inputs().keys():
        return None
    axes = {name: _doubled(view.shape, two[name].shape) for name, view in views.items()}
    for name, view in views.items():
        is_plain = view.type.block == 1 and not view.type.packed and all(view.strides)
        if whole[name].shape != _repeated(view.shape, axes[name], way.periods) or not (is_plain or whole[name] == view):
            return None
    return axes


def _doubled(shape: Shape, twice: Shape) -> int | None:
    """Finds the axis that has doubled."""
    return next((i for i, (a, b) in enumerate(zip(shape, twice, strict=False)) if b == 2 * a > 0), None)


def _repeated(shape: Shape, axis: int | None, count: int) -> Shape:
    return tuple(length * count if i == axis else length for i, length in enumerate(shape))


def _outputs(scope: Scope, data: Mapping[str, Array]) -> dict[str, Array]:
    """Returns the true values of the outputs that the point wants."""
    case = scope.case
    inputs = {name: Input(x, scope[name].type, True) for name, x in data.items()}
    dtypes = [scope.output_dtype(output) if scope.wants(output) else None for output in case.outputs.values()]
    reference = Reference(case.op, inputs, scope.attrs(), dtypes, PrecisionModel("ieee"), case.op_place)
    found = {name: np.empty(shape) for name, shape in zip(case.outputs, reference.shapes, strict=True)}
    for region, blocks in reference.blocks():
        for array, block in zip(found.values(), blocks, strict=True):
            part_of(array, region if block else ())[...] = block.value if block else 0
    return found
