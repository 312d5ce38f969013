"""What a device is asked to do. No driver starts before this has loaded, so it imports little.

The classes that every launch has are Structs, because those pickle fastest.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct, structs

from gpudiff.errors import UserError
from gpudiff.languages.signature import Signature

if TYPE_CHECKING:
    from gpudiff.plan.views import View

# The guard before a buffer. WebGPU wants a binding's offset to be a multiple of 256 at most.
FRONT = 1024
# A large buffer's start and length are multiples of this, so that a worker can map it by itself on any system.
PAGE, LARGE_BUFFER = 1 << 16, 1 << 22


class Program(NamedTuple):
    key: str  # equal for programs that compile alike
    file: str
    text: str  # C with its includes inlined, or preprocessed WGSL
    lines: tuple[str, ...]  # the user's file:line for each line of WGSL
    signature: Signature
    options: tuple[str, ...]
    overrides: dict[str, float]
    unreadable: UserError | None = None  # to raise if the compiler has no complaint of its own
    trimmed: str = ""  # C with only what the entry point needs, for a file that does not compile whole
    watched: bool = False  # build it with the device's race detector


class Buffer(Struct):
    """An image of device memory: FRONT bytes of guard, `size` bytes that hold tensors, and guard to the end."""

    name: str
    start: int  # in the arena
    size: int
    length: int  # with the guards
    written: bool  # it holds an output or a scratch tensor


class Local(NamedTuple):
    nbytes: int


class Constants(NamedTuple):
    """A buffer of the case's own numbers, such as a uniform struct."""

    data: bytes


class Headed(NamedTuple):
    """A WGSL struct of the case's numbers, whose last field is a tensor."""

    header: bytes
    slot: int  # the tensor's position in the launch


class Pointer(NamedTuple):
    """A CUDA pointer into a buffer."""

    slot: int
    offset: int  # bytes


# A buffer's position in the launch, a value's bytes, or None for a tensor that is absent.
Argument = int | bytes | Constants | Headed | Pointer | Local | None


class Dispatch(Struct):
    program: Program
    arguments: list[Argument]  # one for each parameter
    groups: tuple[int, ...]  # threads, where there is no group size
    group_size: tuple[int, ...] | None
    shared_bytes: int = 0

    def watched(self) -> "Dispatch":
        """Return this dispatch with the race detector, if it has workgroup memory to watch."""
        if not self.program.signature.local_bytes:
            return self
        return structs.replace(self, program=self.program._replace(key=f"{self.program.key}/watched", watched=True))


class OnnxNode(NamedTuple):
    op: str  # after any domain
    inputs: list[str]
    outputs: list[str]
    attrs: dict[str, Any]


@dataclass(frozen=True)
class RuntimeGraph:
    """What a runtime runs in place of an op of its own: a serialised ONNX model, or else nodes."""

    title: str
    constants: tuple[str, ...]  # the inputs that become initialisers
    model: bytes = field(default=b"", repr=False)
    nodes: tuple[OnnxNode, ...] = ()
    values: dict[str, Any] = field(default_factory=dict)  # the numbers that the nodes read, by name
    opset: int | None = None


class OpNode(NamedTuple):
    """The op itself, for a backend that brings its own kernels."""

    op: str
    inputs: dict[str, "View"]  # those that are present
    outputs: dict[str, "View"]  # all that the case lists, in the op's order
    attrs: dict[str, Any]  # only those that the case gives
    precision: dict[str, Any]  # as declared
    function: tuple[str, str] | None = None  # the file and name of a Python kernel
    arguments: dict[str, Any] | None = None  # all that a Python kernel's parameters can bind
    given: tuple[str, ...] = ()  # the names under `args`, which the function must take
    pytorch: bool = False  # the reference is PyTorch's, so a Python kernel is likely to take tensors too
    graph: RuntimeGraph | None = None
    options: Mapping[str, dict[str, str]] = {}  # a runtime's, under "session" and "provider"
    large: "OpNode | None" = None  # the same call on inputs that repeat these, of which the device returns a slice
    repeated: tuple[str, ...] = ()  # of a large call: the outputs that repeat too
    padding: Mapping[str, int] | None = None  # of a large call, as in `Enlargement`


class Launch(Struct):
    kernel: str  # case/kernel
    buffers: list[Buffer]
    returns: list[int]  # where each buffer goes afterwards, in the second arena
    dispatches: list[Dispatch]
    node: OpNode | None
    mirrored: bool = False  # run each group's invocations in reverse order, where a backend can
    sampled: bool = False  # run only the first and last group of the first pass, so the outputs mean nothing

    @property
    def nbytes(self) -> int:
        return sum([buffer.length for buffer in self.buffers])

    @property
    def keys(self) -> set[str]:
        """Name what a driver may compile when it first meets this launch. For a runtime, that is any new shape."""
        return {dispatch.program.key for dispatch in self.dispatches} or {repr(self.node)}


class LargeLaunch(Launch):
    """A large point's dispatches, with a small point's buffers."""

    growth: dict[str, tuple[int, bool]] = {}  # the bytes that each buffer gains, and whether they are zeros or repeats
