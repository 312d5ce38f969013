"""Building a ggml graph over a launch's buffers, and recording the calls for the launcher to make again."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gpudiff.backends.call import only
from gpudiff.backends.ggml.library import TYPES, Context, Head, head, library
from gpudiff.backends.launching import Buffers, Skip
from gpudiff.formats import DTYPES, Array, DType, Shape
from gpudiff.plan.launch import FRONT
from gpudiff.plan.views import View

_DTYPES = {number: DTYPES[name] for name, number in TYPES.items()}
_VIEWS = {"view_4d", "reshape_4d", "permute", "transpose", "argsort_top_k", "clamp"}
_VIEWS |= {"conv_1d", "conv_1d_dw", "conv_2d_dw", "conv_3d"}  # these end in a reshape
_OF_THE_CASE = "one of the case's tensors here, not one between nodes"
_ROW_PADDING = 512  # MATRIX_ROW_PADDING: ggml's CUDA, SYCL and CANN kernels read quantised rows up to a multiple of it


@dataclass
class Tensor:
    name: str
    head: Head
    owns: bool = False  # it is an op's result, and has no memory yet
    lies_in: View | None = None  # the case's tensor that it is a view of, or that it writes

    @property
    def shape(self) -> Shape:
        """Always four axes, in numpy's order."""
        return tuple(self.head.ne)[::-1]

    @property
    def strides(self) -> Shape:
        """The strides in bytes, outermost first."""
        return tuple(self.head.nb)[::-1]

    @property
    def type(self) -> DType:
        return _DTYPES[self.head.type]


def four(values: Sequence[int], fill: int = 1) -> Shape:
    only(len(values) <= 4, "four axes at most")
    return (*[fill] * (4 - len(values)), *values)


def ne(shape: Sequence[int]) -> list[str]:
    """Give a shape as ggml takes it: four 64-bit numbers, innermost first."""
    return [f"{extent}L" for extent in reversed(four(shape))]


def type_of(dtype: DType) -> int:
    if dtype.name not in TYPES:
        raise Skip(f"ggml has no {dtype.name}")
    return TYPES[dtype.name]


class Builder:
    """Builds a ggml graph: `g.add(a, b)` adds a node through `ggml_add`."""

    def __init__(self, buffers: Buffers) -> None:
        self.buffers, self.context = buffers, Context()
        self.calls: list[list[Any]] = []
        self.placed: dict[str, tuple[str, int]] = {}  # the buffer and offset of each tensor that lies in one of ours
        self.constants: dict[str, bytes] = {}  # the contents of those that ggml allocates, and we fill

    def __getattr__(self, name: str) -> Any:
        return partial(self.op, name)

    def record(self, result: str, name: str, *arguments: Any) -> None:
        self.calls.append([result, name, *(each.name if isinstance(each, Tensor) else each for each in arguments)])
        self.context.call(*self.calls[-1])

    def op(self, name: str, *arguments: Any) -> Tensor:
        self.record(result := f"t{len(self.context.tensors)}", name, *arguments)
        made = Tensor(result, head(self.context.tensors[result]))
        if name == "cpy":
            made.lies_in = arguments[1].lies_in
        elif name == "set_rows" or name.endswith("_inplace"):
            made.lies_in = arguments[0].lies_in
        else:
            made.owns = name not in _VIEWS
        return made

    def span(self, dtype: DType, buffer: str, offset: int) -> Tensor:
        """Make a vector that runs from the offset to the end of the buffer's guard."""
        items = (len(self.buffers[buffer]) - offset) // dtype.itemsize
        made = self.op("new_tensor_1d", type_of(dtype), f"{items * dtype.block}L")
        self.placed[made.name] = buffer, offset
        return made

    def tensor(self, view: View) -> Tensor:
        """Make a tensor of the case, as a view into its buffer."""
        only(view.buffer, _OF_THE_CASE)
        made = self._view(self.span(view.type, view.buffer, FRONT), view)
        made.lies_in = view
        return made

    def weights(self, view: View) -> Tensor:
        """Make a quantised input that ggml allocates and uploads itself, so that a backend can pad or repack it."""
        if view.dense and not view.offset and view.size:
            return self.constant(self.values(view), view.type)
        items = np.zeros((view.end // view.type.itemsize) + _ROW_PADDING // view.type.block, view.type.numpy)
        view.write(items.view(np.uint8), self.values(view))
        return self._view(self.constant(items, view.type), view)

    def _view(self, vector: Tensor, view: View) -> Tensor:
        only(view.size, "tensors that are not empty")
        item = view.type.itemsize
        outer = view.type.item_shape(view.shape)[0] * view.strides[0] if view.ndim else 1
        return self.strided(vector, view.shape, [step * item for step in four(view.strides, outer)], view.offset * item)

    def strided(self, tensor: Tensor, shape: Sequence[int], strides: Sequence[int], offset: int) -> Tensor:
        made = self.op("view_4d", tensor, *ne(shape), *(f"{size}L" for size in (*strides[2::-1], offset)))
        if made.strides[3] != strides[3]:
            self.record(made.name, "set_innermost_stride", strides[3])
        return made

    def reshaped(self, tensor: Tensor, *shape: int) -> Tensor:
        if tensor.shape == four(shape):
            return tensor
        dense = library().is_contiguous(self.context.tensors[tensor.name])
        return self.op("reshape_4d", tensor if dense else self.cont(tensor), *ne(shape))

    def values(self, view: View) -> Array:
        only(view.buffer, _OF_THE_CASE)
        return view.within(self.buffers[view.buffer][FRONT:])

    def constant(self, items: Array, dtype: DType) -> Tensor:
        made = self.op("new_tensor_4d", type_of(dtype), *ne((*items.shape[:-1], items.shape[-1] * dtype.block)))
        self.constants[made.name] = np.asarray(items, dtype.numpy).tobytes()
        return made
