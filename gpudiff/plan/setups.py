"""A setup is the data that checks share: a point, a value pattern and a layout. Its name is part of their ids."""

import contextlib
import itertools
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from gpudiff.case import BaseCase, Case, Kernel, ModelCase, Point, TensorSpec
from gpudiff.case.schema import Range
from gpudiff.errors import UserError, suggest
from gpudiff.ops.pytorch import TorchOp
from gpudiff.patterns import DECISIVE, ORDINARY, UNREAD
from gpudiff.plan.scope import NotYet, Scope
from gpudiff.plan.views import LAYOUTS
from gpudiff.text import some


class Setup(NamedTuple):
    point: Point
    values: str
    layout: str = "dense"
    size: int = 0  # elements in the inputs
    crossing: bool = False  # it is planned to cross a threshold

    @property
    def data_name(self) -> str:
        """The name without the layout. The drawn numbers depend on this alone."""
        return f"{point_name(self.point)}/{self.values}"

    @property
    def name(self) -> str:
        return self.data_name if self.layout == "dense" else f"{self.data_name}/{self.layout}"


def sized(case: Case, setup: Setup) -> Setup:
    """Fill in the setup's size."""
    inputs = Scope(case, setup.point, setup.layout).inputs()
    return setup._replace(size=sum(view.size for view in inputs.values()))


def point_name(point: Point) -> str:
    return (
        ",".join([f"{name if name.isidentifier() else spelt(name)}={spelt(value)}" for name, value in point.items()])
        or "-"
    )


def spelt(value: Any) -> str:
    if type(value) is int:
        return str(value)
    if isinstance(value, tuple):
        return "x".join(f"({spelt(item)})" if isinstance(item, tuple) else spelt(item) for item in value) or "()"
    return quote(value, safe="") if isinstance(value, str) else str(value).lower()


def check_id(case: BaseCase, kernel: Kernel, setup: Setup, device: str) -> str:
    return f"{case.name}/{kernel.name}/{setup.name}@{device}"


def layouts(case: Case) -> tuple[str, ...]:
    return max((LAYOUTS[tensor.layout.kind] for tensor in (*case.inputs.values(), *case.outputs.values())), key=len)


@lru_cache(maxsize=256)
def patterns(case: Case, decisive: bool = True) -> dict[str, dict[str, str]]:
    """Map the name of each of the case's patterns, plainest first, to the pattern that each drawn input then has."""
    drawn = {name: tensor for name, tensor in case.inputs.items() if tensor.file is None}
    named = [pattern for tensor in drawn.values() for pattern in tensor.patterns]
    # The general patterns all give integers the same values, so only a float input that names no pattern needs them.
    free = [tensor for tensor in drawn.values() if not tensor.patterns]
    free_floats = not all(_is_always_integer(case, tensor) for tensor in free)
    for_integers = ["normal", *case.op.patterns] if free and not named else []
    general = case.op.pattern_names if free_floats else for_integers
    found: dict[str, dict[str, str]] = {}
    reduces = decisive and free_floats and (case.op.reduces or case.op.file is not None)
    last = [name for name in DECISIVE if reduces and (name != "opposed" or len(free) > 1)]
    last += [UNREAD] if decisive and free_floats and _may_skip_elements(case) else []
    last += [case.op.big] if decisive and case.op.big and big_integer_choices(case) else []
    for lead in dict.fromkeys([*general, *named, *last]):
        chosen = {name: lead if lead in (t.patterns or [lead]) else t.patterns[0] for name, t in drawn.items()}
        floats = (pattern for name, pattern in chosen.items() if free_floats or drawn[name].patterns or not named)
        parts = {name: case.op.pattern_of(pattern, name) for name, pattern in chosen.items()}
        found.setdefault("+".join(dict.fromkeys(floats)), parts)
    return found or {"captured": {}}


def big_integer_choices(case: Case) -> list[Point]:
    """List the values of the dtypes' variables at which the op's data are wide integers that the case leaves free."""
    ruled = case.op.inputs.keys() - case.op.tensors[:1]  # such as indices
    inputs = [each for each in case.inputs.values() if not (each.patterns or each.domain or each.file)]
    dtypes = [each.dtype for each in inputs if each.name not in ruled]
    used = case.names_in([*dtypes, *(each.dtype for each in case.outputs.values())])
    lists = {name: values for name, values in case.sweep.items() if name in used and isinstance(values, list)}
    found = []
    for values in itertools.product(*lists.values()):
        choice = dict(zip(lists, values, strict=True))
        with contextlib.suppress(NotYet, UserError):  # the dtypes need not make sense outside `where`
            found += [choice] if any(Scope(case, choice).dtype(dtype).is_wide_integer for dtype in dtypes) else []
    return found


def _may_skip_elements(case: Case) -> bool:
    """Whether the op may leave some of an input unread. A user's op needs indices, lengths or attrs to choose by."""
    if case.op.file is None or isinstance(case.op, TorchOp):
        return case.op.skips
    return bool(case.attrs) or any(_is_always_integer(case, tensor) for tensor in case.inputs.values())


def _is_always_integer(case: Case, tensor: TensorSpec) -> bool:
    """Whether the tensor holds integers or quantised blocks, whatever the point."""
    try:
        dtype = Scope(case, {}).dtype(tensor.dtype)
    except NotYet:
        return False
    return not dtype.is_float and dtype.numpy.kind != "b"  # ids in baselines give a bool every pattern


def is_stress(case: Case, values: str) -> bool:
    return any(pattern not in ORDINARY for pattern in patterns(case)[values].values())


def parse_id(text: str, cases: Sequence[Case | ModelCase]) -> tuple[Case | ModelCase, Kernel, Setup, str | None]:
    """Read a check's id, whose device is optional. The check must lie inside the sweep, not the plan."""
    kernels = {f"{case.name}/{kernel.name}/": (case, kernel) for case in cases for kernel in case.kernels}
    prefix = max((prefix for prefix in kernels if text.startswith(prefix)), key=len, default=None)
    if prefix is None:
        start = "/".join(text.split("/")[:2])
        raise UserError(f"--only: there is no kernel '{start}'{suggest(start, (name[:-1] for name in kernels))}")
    case, kernel = kernels[prefix]
    name, _, device = text.removeprefix(prefix).partition("@")
    point, values, layout = [*name.split("/"), "", ""][:3]
    if isinstance(case, ModelCase):  # the rest of its id is a node's name
        if not layout and name.count("/") < 3:
            raise UserError("--only: the id of a model's check ends in its inputs and a node, as a replay line's does")
        return case, kernel, Setup(_parse_sizes(point), values), device or None
    for word, known, what in ((values, patterns(case), "pattern"), (layout or "dense", layouts(case), "layout")):
        if word not in known:
            raise UserError(f"--only: {case.name} has no {what} '{word}'{suggest(word, known)}")
    return case, kernel, Setup(_parse_point(point, case), values, layout or "dense"), device or None


def _parse_sizes(text: str) -> Point:
    given = dict(part.rpartition("=")[::2] for part in text.split(",") if part != "-")
    if not all(size.isdecimal() and len(size) < 20 for size in given.values()):
        raise UserError(f"--only: '{text}' is not a list of sizes, such as batch=2,sequence=37")
    return {unquote(axis): int(size) for axis, size in given.items()}


def _parse_point(text: str, case: Case) -> Point:
    given = dict(part.partition("=")[::2] for part in text.split(",") if part != "-")
    if given.keys() != case.sweep.keys():
        raise UserError(f"--only: a point of {case.name} gives {', '.join(case.sweep)}, not '{text}'")
    point = {}
    for name, values in case.sweep.items():
        word = given[name]
        known = [extra[name] for extra in (*case.points, *case.deep_points)]
        if not isinstance(values, Range):
            known += values
        elif word.removeprefix("-").isdecimal() and len(word) < 30:
            known += [int(word)] if int(word) in range(values.min, values.max + 1, values.multiple_of) else []
        spellings = {spelt(value): value for value in known}
        if word not in spellings:
            listed = "" if isinstance(values, Range) else f", whose ids have {some(list(spellings))}"
            raise UserError(f"--only: {name}={word} is outside the sweep of {case.name}{listed}", case.sweep_place)
        point[name] = spellings[word]
    return point
