"""The keys of a case file. `convert.py` fills these classes from YAML, going by their annotations."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NewType, TypeAlias

from gpudiff.case.expression import Expression
from gpudiff.errors import Place

# Taken as written, unless it starts with "=".
Text = NewType("Text", Expression)
# One expression, or a list whose items must all hold.
Conditions: TypeAlias = Expression | list[Expression]


@dataclass(kw_only=True)
class Section:
    lines: dict[str, Place] = field(default_factory=dict, repr=False)  # of each key given; "" is the section's own

    def at(self, key: str = "") -> Place:
        return self.lines.get(key) or self.lines[""]


@dataclass(kw_only=True)
class Range(Section):
    min: int = 1
    max: int
    multiple_of: int = 1


@dataclass(kw_only=True)
class Layout(Section):
    kind: Literal["dense", "rows", "any"] = "dense"
    align: Expression | None = None
    buffer: str | None = None
    offset: Expression | None = None
    strides: Expression | None = None
    slack: Expression | None = None


@dataclass(kw_only=True)
class Values(Section):
    min: Expression | None = None
    max: Expression | None = None
    unique: bool = False
    file: Path | None = None


@dataclass(kw_only=True)
class Tensor(Section):
    dtype: Expression | None = None
    layout: Literal["dense", "rows", "any"] | Layout = "dense"
    where: Conditions = field(default_factory=list)


@dataclass(kw_only=True)
class Input(Tensor):
    shape: Expression | None = None
    values: str | list[str] | Values | None = None


@dataclass(kw_only=True)
class Output(Tensor):
    into: str | None = None


@dataclass(kw_only=True)
class Scratch(Section):
    shape: Expression
    dtype: Expression | None = None


@dataclass(kw_only=True)
class Approximation(Section):
    relative: float = 0.0
    absolute: float = 0.0
    reason: str


@dataclass(kw_only=True)
class Precision(Section):
    accumulate: Expression | None = None
    intermediates: Expression | None = None
    operands: Expression | None = None
    rounding: Literal["nearest", "truncate"] | None = None
    fast_math: bool | None = None
    approximation: Approximation | None = None


Argument: TypeAlias = "Expression | dict[str, Argument]"


@dataclass(kw_only=True)
class Launch(Section):
    """What a kernel and each of its passes may say."""

    source: Path | None = None
    entry: Text | None = None
    defines: dict[str, Text] = field(default_factory=dict)
    include: Path | list[Path] = field(default_factory=list)
    options: str | list[str] = field(default_factory=list)
    overrides: dict[str, Expression] = field(default_factory=dict)
    args: dict[str, Argument] = field(default_factory=dict)
    groups: Expression | None = None
    group_size: Expression | None = None
    threads: Expression | None = None
    shared_bytes: Expression | None = None
    where: Conditions = field(default_factory=list)


@dataclass(kw_only=True)
class Marks(Section):
    """What a kernel and a runtime may both say."""

    name: str | None = None
    where: Conditions = field(default_factory=list)
    precision: Precision | None = None
    expect: Literal["pass", "fail"] = "pass"
    expect_on: str | list[str] = field(default_factory=list)
    note: str = ""


@dataclass(kw_only=True)
class Kernel(Marks, Launch):
    passes: list[Launch] = field(default_factory=list)
    scratch: dict[str, Scratch] = field(default_factory=dict)
    zeroed: str | list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class File(Section):
    title: str = ""
    origin: str = ""
    op: str
    sweep: dict[str, Range | list[Any] | Any] = field(default_factory=dict)
    points: list[dict[str, Any]] = field(default_factory=list)
    deep_points: list[dict[str, Any]] = field(default_factory=list)
    let: dict[str, Expression] = field(default_factory=dict)
    where: Conditions = field(default_factory=list)
    inputs: dict[str, Input]
    outputs: dict[str, Output]
    attrs: dict[str, Text] = field(default_factory=dict)
    precision: Precision | None = None
    kernels: list[Kernel] = field(default_factory=list)
    runtimes: str | list[str | Marks] = field(default_factory=list)
