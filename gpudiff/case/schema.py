"""The keys of a case file. `convert.py` fills these classes from YAML, going by their annotations.

The text under each key is what editors show for it. After a change, run `gpudiff schema > docs/case.schema.json`.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NewType, TypeAlias

from gpudiff.case.expression import Expression
from gpudiff.errors import Place

OPEN = 1 << 62  # the `max` of a range that has none

# Taken as written, unless it starts with "=".
Text = NewType("Text", Expression)
# Text for a compiler.
Define = NewType("Define", Expression)
# One expression, or a list whose items must all hold.
Conditions: TypeAlias = Expression | list[Expression]


@dataclass(kw_only=True, eq=False, repr=False)
class Section:
    lines: dict[str, Place] = field(default_factory=dict, repr=False)  # of each key given; "" is the section's own

    def at(self, key: str = "") -> Place:
        return self.lines.get(key) or self.lines[""]


@dataclass(kw_only=True)
class Range(Section):
    min: int = 1
    """The smallest size."""
    max: int = OPEN
    """The largest size. Leave it out for every threshold that the effort can afford."""
    multiple_of: int = 1
    """Every size is a multiple of this."""

    @property
    def is_open(self) -> bool:
        return OPEN - self.multiple_of < self.max <= OPEN

    def up_to(self, end: int) -> "Range":
        """Close an open range at about `end`, or a little after its start if that is later."""
        last = max(-(-end // self.multiple_of) * self.multiple_of, self.min + 8 * self.multiple_of)
        return replace(self, max=last) if self.is_open else self


@dataclass(kw_only=True, eq=False, repr=False)
class Layout(Section):
    kind: Literal["dense", "rows", "any"] = "dense"
    """What the kernel supports. gpudiff varies the layout inside this claim."""
    align: Expression | None = None
    """The offset and outer strides are multiples of this many elements."""
    buffer: str | None = None
    """Tensors that name one buffer share it, and may overlap."""
    offset: Expression | None = None
    """Of an exact view, in elements."""
    strides: Expression | None = None
    """Of an exact view, in elements: one for each axis."""
    slack: Expression | None = None
    """The kernel may overwrite this many elements after the end."""


@dataclass(kw_only=True, eq=False, repr=False)
class Values(Section):
    min: Expression | None = None
    """Every pattern is folded into the domain from here up."""
    max: Expression | None = None
    """Every pattern is folded into the domain up to here."""
    unique: bool = False
    """For integers: no repeats along the last axis."""
    file: Path | None = None
    """A .npy array to use as it is."""


@dataclass(kw_only=True, eq=False, repr=False)
class TensorKeys(Section):
    dtype: Expression | None = None
    """A dtype, or an expression that gives one. An input is f32; an output is as the first float input."""
    layout: Literal["dense", "rows", "any"] | Layout = "dense"
    """dense; rows (the offset and outer strides vary); any (also transposed, permuted and stepped); or a mapping."""
    where: Conditions = field(default_factory=list)
    """The tensor is present only at the points that meet this."""


@dataclass(kw_only=True, eq=False, repr=False)
class InputKeys(TensorKeys):
    shape: Expression | None = None
    """A list of expressions, or one expression that gives a list."""
    rank: Expression | None = None
    """The number of axes. The shape loses leading axes, or gains short ones, to have this many."""
    values: str | list[str] | Values | None = None
    """A pattern, a list of them, a domain or a file. By default, every pattern that the op has."""


@dataclass(kw_only=True, eq=False, repr=False)
class OutputKeys(TensorKeys):
    into: str | None = None
    """The input that this output overwrites."""


@dataclass(kw_only=True, eq=False, repr=False)
class Scratch(Section):
    shape: Expression
    """A list of expressions."""
    dtype: Expression | None = None
    """By default f32."""


@dataclass(kw_only=True)
class Approximation(Section):
    relative: float = 0.0
    """Its error as a share of the result."""
    absolute: float = 0.0
    """Its error, whatever the result."""
    reason: str
    """What is approximated. Reports show this."""


@dataclass(kw_only=True)
class Precision(Section):
    accumulate: Expression | None = None
    """The type of running sums: f32, the default, f16 or bf16."""
    intermediates: Expression | None = None
    """The type of other arithmetic: f32, f16 or bf16. By default a step may be rounded to the tensors' type."""
    operands: Expression | None = None
    """What a matrix product's operands are rounded to: f32, f16, bf16, tf32 or q8."""
    rounding: Literal["nearest", "truncate"] | None = None
    """How additions round."""
    fast_math: bool | None = None
    """The kernel uses fast, less accurate functions."""
    overflow: bool | None = None
    """A step in f16 may overflow. Elements that depend on one are not judged."""
    rearranged: bool | None = None
    """Terms that cancel enter its sums, as in Winograd's convolution, or a total less a prefix."""
    approximation: Approximation | None = None
    """A deliberate approximation, with its size and reason."""


Argument: TypeAlias = "Expression | dict[str, Argument]"


@dataclass(kw_only=True, eq=False, repr=False)
class PassKeys(Section):
    """What a kernel and each of its passes may say."""

    source: Path | None = None
    """A .wgsl, .cl or .cu file, or file.py:function."""
    entry: Text | None = None
    """Needed where the file has several kernels. A CUDA template takes its arguments: norm<float, 64>."""
    defines: dict[str, Define] = field(default_factory=dict)
    """Macros, taken as written unless they start with =. true is 1, and false is left undefined."""
    include: Path | list[Path] = field(default_factory=list)
    """Folders for #include."""
    options: str | list[str] = field(default_factory=list)
    """Compiler flags."""
    overrides: dict[str, Expression] = field(default_factory=dict)
    """Values for WGSL's override constants."""
    args: dict[str, Argument] = field(default_factory=dict)
    """The parameters, variables and fields that do not bind by name."""
    groups: Expression | None = None
    """How many groups, along up to three axes."""
    group_size: Expression | None = None
    """Threads to a group, along up to three axes. WGSL has this in its source."""
    threads: Expression | None = None
    """In place of groups: the total along each axis, rounded up to whole groups."""
    shared_bytes: Expression | None = None
    """CUDA's dynamic shared memory."""
    where: Conditions = field(default_factory=list)
    """The pass runs only at the points that meet this."""


@dataclass(kw_only=True, eq=False, repr=False)
class SharedKeys(Section):
    """What a kernel and a runtime may both say."""

    name: str | None = None
    """By default the source's stem. For a runtime, which one, unless `runtime` says so."""
    where: Conditions = field(default_factory=list)
    """The points, or devices, that this kernel supports."""
    precision: Precision | None = None
    """As on the case, key by key."""
    expect: Literal["pass", "fail"] = "pass"
    """fail marks a known bug: the run fails unless some check finds it."""
    expect_on: str | list[str] = field(default_factory=list)
    """The devices that expect: fail is limited to."""
    note: str = ""
    """A line for reports."""


@dataclass(kw_only=True, eq=False, repr=False)
class KernelKeys(SharedKeys, PassKeys):
    passes: list[PassKeys] = field(default_factory=list)
    """Launches, in order. Each inherits the kernel's keys."""
    scratch: dict[str, Scratch] = field(default_factory=dict)
    """Tensors that the passes share. They start poisoned."""
    zeroed: str | list[str] = field(default_factory=list)
    """Outputs and scratch tensors that the host clears first."""


@dataclass(kw_only=True, eq=False, repr=False)
class NodeKeys(Section):
    op: str
    """An ONNX node type, after any domain: Softmax, com.microsoft.FastGelu. For ggml, a built-in op."""
    inputs: list[Expression]
    """The case's inputs, earlier nodes' outputs, or numbers, which become constants. None leaves one out."""
    outputs: str | list[str]
    """The case's outputs, or new names for later nodes."""
    attrs: dict[str, Text] = field(default_factory=dict)
    """The node's attributes, taken as written unless they start with =."""
    where: Conditions = field(default_factory=list)
    """The node is present only at the points that meet this."""

    @property
    def output_names(self) -> list[str]:
        return [self.outputs] if isinstance(self.outputs, str) else self.outputs


@dataclass(kw_only=True, eq=False, repr=False)
class RuntimeKeys(SharedKeys):
    """What a runtime may say in any case."""

    runtime: str | None = None
    """Which runtime, where one appears under several names."""
    session_options: dict[str, Text] = field(default_factory=dict)
    """ONNX Runtime's session options and configuration entries."""
    provider_options: dict[str, Text] = field(default_factory=dict)
    """ONNX Runtime's provider options, or OpenVINO's properties."""


@dataclass(kw_only=True, eq=False, repr=False)
class OpRuntimeKeys(RuntimeKeys):
    """What a runtime may say in a case of an op."""

    graph: Path | None = None
    """An .onnx file to run against the op. Its inputs and outputs have the case's names."""
    nodes: NodeKeys | list[NodeKeys] = field(default_factory=list)
    """An ONNX node, or a list of them, to run against the op."""
    opset: int | None = None
    """The version of ONNX that the nodes are written in. By default 21."""
    constants: str | list[str] = field(default_factory=list)
    """The inputs that the graph or the nodes get as initialisers, as a model gets its weights."""


@dataclass(kw_only=True, eq=False, repr=False)
class CaseKeys(Section):
    """What a case of an op and a case of a model may both say."""

    title: str = ""
    """A line for reports."""
    origin: str = ""
    """A link to the upstream bug."""
    sweep: dict[str, Range | list[Any] | Any] = field(default_factory=dict)
    """Variables: a list of exact values, or a range in which gpudiff chooses."""
    points: list[dict[str, Any]] = field(default_factory=list)
    """Extra points, which may lie outside the sweep."""
    deep_points: list[dict[str, Any]] = field(default_factory=list)
    """Extra points for --effort deep."""
    where: Conditions = field(default_factory=list)
    """A condition, or a list of them, that a point must meet."""
    precision: Precision | None = None
    """The arithmetic that the kernels use. By default sums are f32, and other steps may have the tensors' type."""


@dataclass(kw_only=True, eq=False, repr=False)
class FileKeys(CaseKeys):
    op: str
    """A built-in op (gpudiff ops lists them), file.py:function, or graph.onnx."""
    let: dict[str, Expression] = field(default_factory=dict)
    """Derived values."""
    inputs: dict[str, InputKeys] = field(default_factory=dict)
    """The op's tensors, by its own names. Only a graph has defaults for them."""
    outputs: dict[str, OutputKeys] = field(default_factory=dict)
    """The op's results, in its order. Their shapes come from the op."""
    attrs: dict[str, Text] = field(default_factory=dict)
    """The op's other arguments, taken as written unless they start with =."""
    kernels: list[KernelKeys] = field(default_factory=list)
    """The kernels to check."""
    runtimes: str | list[str | OpRuntimeKeys] = field(default_factory=list)
    """Runtimes whose own kernels to check."""


@dataclass(kw_only=True, eq=False, repr=False)
class ModelKeys(CaseKeys):
    model: Path
    """An .onnx file. Every node is judged, and the sweep's variables are its dynamic axes."""
    inputs: Path | None = None
    """An .npz file with arrays for some or all of the model's inputs. The others are drawn."""
    runtimes: str | list[str | RuntimeKeys] = field(default_factory=list)
    """The runtimes to run it on. By default, all that take ONNX models."""
