"""Building a ggml graph over a launch's buffers."""

from collections.abc import Sequence
from ctypes import c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gpudiff.backends.base import Skip
from gpudiff.backends.call import only
from gpudiff.backends.ggml.library import TYPES, InitParams, Library, head
from gpudiff.dtypes import DTYPES, Array, DType, Shape
from gpudiff.plan.launch import FRONT
from gpudiff.plan.views import View

_CONTEXT_BYTES = 1 << 18  # descriptions of tensors, and no data
_DTYPES = {number: DTYPES[name] for name, number in TYPES.items()}
_VIEWS = ("view_4d", "reshape_4d", "permute", "transpose", "argsort_top_k", "clamp")


@dataclass
class Tensor:
    _as_parameter_: c_void_p
    owns: bool = False  # it is an op's result, and has no memory yet
    lies_in: View | None = None  # the case's tensor that it is a view of, or that it writes

    @property
    def shape(self) -> Shape:
        """Always four axes, in numpy's order."""
        return tuple(head(self._as_parameter_).ne)[::-1]

    @property
    def strides(self) -> Shape:
        """In bytes."""
        return tuple(head(self._as_parameter_).nb)[::-1]

    @property
    def type(self) -> DType:
        return _DTYPES[head(self._as_parameter_).type]


def four(values: Sequence[int], fill: int = 1) -> Shape:
    only(len(values) <= 4, "four axes at most")
    return (*[fill] * (4 - len(values)), *values)


def ne(shape: Sequence[int]) -> list[c_int64]:
    """A shape as ggml takes it: four numbers, innermost first."""
    return [c_int64(extent) for extent in reversed(four(shape))]


def type_of(dtype: DType) -> int:
    if dtype.name not in TYPES:
        raise Skip(f"ggml has no {dtype.name}")
    return TYPES[dtype.name]


class Graph:
    """`g.add(a, b)` adds a node through `ggml_add`."""

    def __init__(self, library: Library, buffers: dict[str, c_void_p], images: dict[str, Array]) -> None:
        self.library, self.buffers, self.images = library, buffers, images
        self.context = library.init(InitParams(_CONTEXT_BYTES, None, True))
        self.uploads: list[tuple[Tensor, Array]] = []

    def __getattr__(self, name: str) -> Any:
        return partial(self.op, name)

    def op(self, name: str, *arguments: Any) -> Tensor:
        made = getattr(self.library, name)(self.context, *arguments)
        if name == "cpy":
            return Tensor(made, lies_in=arguments[1].lies_in)
        if name == "set_rows" or name.endswith("_inplace"):
            return Tensor(made, lies_in=arguments[0].lies_in)
        return Tensor(made, owns=name not in _VIEWS)

    def place(self, tensor: Tensor, buffer: str, offset: int) -> Tensor:
        base = self.library.backend_buffer_get_base(self.buffers[buffer]).value
        self.library.backend_tensor_alloc(self.buffers[buffer], tensor, c_void_p(base + offset))
        return tensor

    def span(self, dtype: DType, buffer: str, offset: int) -> Tensor:
        """A vector from the offset to the end of the buffer's guard."""
        items = (len(self.images[buffer]) - offset) // dtype.itemsize
        return self.place(self.new_tensor_1d(type_of(dtype), c_int64(items * dtype.block)), buffer, offset)

    def tensor(self, view: View) -> Tensor:
        """A tensor of the case, as a view into its buffer."""
        only(view.size, "tensors that are not empty")
        item = view.type.itemsize
        outer = view.type.item_shape(view.shape)[0] * view.strides[0] if view.ndim else 1
        strides = [step * item for step in four(view.strides, outer)]
        made = self.strided(self.span(view.type, view.buffer, FRONT), view.shape, strides, view.offset * item)
        made.lies_in = view
        return made

    def strided(self, tensor: Tensor, shape: Sequence[int], strides: Sequence[int], offset: int) -> Tensor:
        made = self.op("view_4d", tensor, *ne(shape), *map(c_size_t, (*strides[2::-1], offset)))
        head(made._as_parameter_).nb[0] = strides[3]  # as ggml_permute sets it
        return made

    def reshaped(self, tensor: Tensor, *shape: int) -> Tensor:
        if tensor.shape == four(shape):
            return tensor
        return self.op("reshape_4d", tensor if self.library.is_contiguous(tensor) else self.cont(tensor), *ne(shape))

    def values(self, view: View) -> Array:
        return view.within(self.images[view.buffer][FRONT:])

    def constant(self, values: Array, dtype: str) -> Tensor:
        made = self.op("new_tensor_4d", TYPES[dtype], *ne(values.shape))
        self.uploads.append((made, np.ascontiguousarray(values, DTYPES[dtype].numpy)))
        return made
