"""The request to run a whole ONNX model, and its answer. Tensors come back in a file, as there may be gigabytes."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from gpudiff.backends.tensors import Array

# plain: as an application would. inspect: likewise, and tell what the optimiser made of the model.
# saved: the model is a graph that the optimiser gave, and is to run unchanged.
Mode = Literal["plain", "inspect", "saved"]

_ALIGN = 64


class ModelRun(NamedTuple):
    model: Path
    inputs: Mapping[str, Array]
    outputs: Path  # the file to write them to
    mode: Mode
    precision: dict[str, Any]
    options: dict[str, dict[str, str]]


class Stored(NamedTuple):
    onnx_type: int
    held_as: int  # the type of its bytes, which is wider where the runtime computes in that
    shape: tuple[int, ...]
    offset: int
    length: int


class Written(NamedTuple):
    name: str
    onnx_type: int
    held_as: int
    shape: tuple[int, ...]
    raw: Array


class ModelOutcome(NamedTuple):
    tensors: Mapping[str, Stored]
    error: str = ""  # the runtime's own, if it would not run the model
    # A runtime gives its optimised graph as a file, or else names its kernels, each by the last node that it covers.
    optimised: Path | None = None
    kernels: tuple[tuple[str, str], ...] = ()
    on_cpu: frozenset[str] = frozenset()  # the nodes that a GPU left to the CPU


def store(path: Path, tensors: Iterable[Written]) -> dict[str, Stored]:
    stored = {}
    with path.open("wb") as file:
        for name, onnx_type, held_as, shape, raw in tensors:
            offset = file.seek(-(-file.tell() // _ALIGN) * _ALIGN)
            stored[name] = Stored(onnx_type, held_as, shape, offset, file.write(np.ascontiguousarray(raw).data))
    return stored
