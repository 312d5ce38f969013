"""What gpudiff knows of an op, beside its formula."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gpudiff.formats import Array, DType, find
from gpudiff.ops.constructors import UserFunction
from gpudiff.ops.special import Function
from gpudiff.ops.work import Work
from gpudiff.patterns import GENERAL, Domain, Draw

# For each input, its axis that runs along each of the outputs' leading axes, or None.
Axes = Mapping[str, Sequence[int | None]]


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    function: Callable[..., Any]
    # An input's domain, or a function that draws it where no general pattern fits (indices, masks).
    inputs: Mapping[str, Domain | Callable[[Draw], Array]] = field(default_factory=dict)
    # Patterns of its own: a name to the pattern of each input. Inputs left out are normal.
    patterns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # Called like the function. It names the axes along which the op can be evaluated in blocks.
    independent: Callable[..., Axes] | None = None
    batched: bool = False  # its inputs' leading axes are all independent, though it is not evaluated along them all
    work: Callable[..., Work] | None = None  # called like the function, but with the inputs' shapes
    reduces: bool = False  # it adds up many terms, and so gets the decisive patterns, as every user's op does
    skips: bool = False  # it may leave elements of an input unread, and so gets the `unread` pattern
    big: str | None = None  # the pattern for the largest integers that it takes: a key of `patterns.BIG`
    stored_as: str | None = None  # an attr that names the output's dtype, where storing it is the op's only rounding
    tables: Collection[str] = ()  # inputs from which it only copies some elements, so the oracle reads no others
    file: str | None = None  # where a user's op is defined

    def __post_init__(self) -> None:
        if self.file is not None:
            object.__setattr__(self, "function", UserFunction(self.function))

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        found = inspect.signature(self.function).parameters
        return {name: p for name, p in found.items() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}

    @cached_property
    def variadic(self) -> bool:
        """It takes inputs under any names."""
        return any(p.kind is p.VAR_KEYWORD for p in inspect.signature(self.function).parameters.values())

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return {name: p.default for name, p in self.parameters.items() if p.default is not p.empty}

    @cached_property
    def tensors(self) -> list[str]:
        """The parameters of a built-in op that are inputs; the rest are attrs."""
        return [name for name, p in self.parameters.items() if p.annotation in (Array, Array | None)]

    @property
    def pattern_names(self) -> list[str]:
        for_users = ["halves"] if self.file is not None else []
        return list(dict.fromkeys([*GENERAL, *self.patterns, *for_users]))

    def pattern_of(self, pattern: str, tensor: str) -> str:
        return self.patterns[pattern].get(tensor, "normal") if pattern in self.patterns else pattern


BUILT_IN: dict[str, Op] = {}


def op(**facts: Any) -> Callable[[Function], Function]:
    """Register a built-in op. A trailing underscore, as in `abs_`, is not part of its name."""

    def register(function: Function) -> Function:
        name = function.__name__.rstrip("_")
        BUILT_IN[name] = Op(name, function, **facts)
        return function

    return register


def before(axis: int | None, /, **arguments: Any) -> Axes:
    """The inputs broadcast against each other, and the axes before `axis` are independent (all, for None)."""
    ranks = {name: value.ndim for name, value in arguments.items() if hasattr(value, "ndim")}
    rank = max(ranks.values())
    leading = range(rank if axis is None else axis % max(rank, 1))
    return {name: [i - rank + own if i >= rank - own else None for i in leading] for name, own in ranks.items()}


def elementwise(**arguments: Any) -> Axes:
    return before(None, **arguments)


def rowwise(axis: int = -1, **arguments: Any) -> Axes:
    return before(axis, **arguments)


def batchwise(**_: Any) -> Axes:
    """Only `x` has a batch axis, its first."""
    return {"x": [0]}


def require(condition: object, message: str) -> None:
    """Refuse shapes or attrs that do not fit the op. The message reaches the user with the case's line."""
    if not condition:
        raise ValueError(message)


def dtype_named(name: str) -> DType:
    """The dtype that an attr names."""
    found = find(name)
    if found is None:
        raise ValueError(f"'{name}' is not a dtype")
    return found


def dtype_of(codes: Array) -> DType:
    """The dtype of a tensor of codes. Packed integers arrive unpacked, and only metadata tells them from bytes."""
    packing = codes.dtype.metadata
    return dtype_named(f"{codes.dtype.kind}{packing['bits']}" if packing else codes.dtype.name)
