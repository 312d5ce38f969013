"""A case as the later stages see it: checked, with every shorthand spelt out."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from gpudiff.backends import NAMES, backend
from gpudiff.case.expression import Expression
from gpudiff.case.graph_file import GraphFile
from gpudiff.case.named_op import named_op
from gpudiff.case.schema import Argument, Layout, NodeKeys, Precision, Range, Scratch, Values
from gpudiff.errors import Place, UserError
from gpudiff.formats import Array
from gpudiff.languages import BY_SUFFIX
from gpudiff.ops import Op

Point = dict[str, Any]

FUNCTION_SUFFIX = ".py"  # `file.py:function` names a user's op, or a kernel that is a function
# The backend for each suffix of a source. A runtime is a backend of its own name.
BACKEND_BY_SUFFIX = {suffix: language.backend for suffix, language in BY_SUFFIX.items()}
BACKEND_BY_SUFFIX[FUNCTION_SUFFIX] = next(name for name in NAMES if backend(name).kind == "function")


@dataclass(eq=False)
class TensorSpec:
    name: str
    place: Place
    dtype: Expression | None
    layout: Layout
    where: list[Expression]
    shape: Expression | None = None  # of an input
    patterns: list[str] = field(default_factory=list)  # the value patterns that the case limits it to
    domain: Values | None = None
    file: Path | None = None  # a .npy array to use in place of drawn values
    into: str | None = None

    @property
    def captured(self) -> Array | None:
        """The array in `file`. It is mapped on each use, so that a pickled case does not carry it."""
        return open_array(self.file, self.place) if self.file else None


@dataclass(eq=False)
class Pass:
    place: Place
    source: Path
    entry: Expression | None
    defines: dict[str, Expression]
    include: list[Path]
    options: list[str]
    overrides: dict[str, Expression]
    args: dict[str, Argument]
    own_args: list[str]  # the keys of `args` that are not inherited, and so must name parameters of this pass
    groups: Expression | None
    group_size: Expression | None
    threads: Expression | None
    shared_bytes: Expression | None
    where: list[Expression]
    overlay: dict[str, str] = field(default_factory=dict)  # text to read in place of these files


@dataclass(eq=False)
class Kernel:
    name: str
    backend: str
    place: Place
    where: list[Expression]
    precision: Precision
    expect: Literal["pass", "fail"]
    expect_on: list[str]
    note: str
    passes: list[Pass] = field(default_factory=list)  # none for a runtime
    scratch: dict[str, Scratch] = field(default_factory=dict)
    zeroed: list[str] = field(default_factory=list)
    # The rest is for a runtime. With no graph and no nodes, it runs its own op of the same meaning.
    graph: GraphFile | None = None
    nodes: list[NodeKeys] = field(default_factory=list)
    opset: int | None = None
    constants: tuple[str, ...] = ()
    options: dict[str, dict[str, Expression]] = field(default_factory=dict)  # under "session" and "provider"

    @property
    def is_function(self) -> bool:
        """Whether it is a Python function, and not a source to compile or a runtime."""
        return backend(self.backend).kind == "function"


@dataclass(eq=False)
class BaseCase:
    """What a case has, whether it checks an op or a model."""

    name: str
    path: Path
    title: str
    origin: str
    sweep: dict[str, Range | list[Any]]
    sweep_place: Place
    points: list[Point]
    deep_points: list[Point]
    where: list[Expression]
    kernels: list[Kernel]


@dataclass(eq=False)
class ModelCase(BaseCase):
    """The case of an ONNX model. Its variables are the model's dynamic axes, and its kernels are runtimes."""

    model: Path
    inputs: Path | None  # an .npz file


@dataclass(eq=False)
class Case(BaseCase):
    op: Op
    op_place: Place
    let: dict[str, Expression]
    inputs: dict[str, TensorSpec]
    outputs: dict[str, TensorSpec]
    attrs: dict[str, Expression]
    graph: GraphFile | None = None  # where that is the op

    def names_in(self, expressions: Iterable[Expression | None]) -> set[str]:
        """Collect the names that the expressions use, directly or through `let`."""
        pending = [name for expression in expressions if expression for name in expression.names]
        found: set[str] = set()
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                pending += self.let[name].names if name in self.let else ()
        return found

    def __getstate__(self) -> dict[str, Any]:
        """An op holds functions that pickle cannot name, so the other process looks it up again."""
        return vars(self) | {"op": self.op.name}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, op=named_op(state["op"], state["op_place"]))


def open_array(path: Path, place: Place) -> Array:
    try:
        array: Array = np.lib.format.open_memmap(path, mode="r")  # never unpickles
    except Exception as error:  # a damaged header raises almost anything
        raise UserError(f"cannot read {path} as a .npy array: {getattr(error, 'strerror', error)}", place) from None
    return array
