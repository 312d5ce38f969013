"""For backends whose kernels take and return plain arrays."""

from collections.abc import Mapping

import numpy as np

from gpudiff.backends.base import Fault
from gpudiff.dtypes import Array, DType, Shape, unpack_nibbles
from gpudiff.plan.launch import FRONT, Launch
from gpudiff.plan.views import View


def slot(launch: Launch, view: View) -> int:
    return next(i for i, buffer in enumerate(launch.buffers) if buffer.name == view.buffer)


def read_inputs(launch: Launch, before: list[Array]) -> dict[str, Array]:
    """Dense copies. 4-bit data comes unpacked."""
    assert launch.node is not None
    return {name: view.read(before[slot(launch, view)][FRONT:]).copy() for name, view in launch.node.inputs.items()}


def from_bytes(raw: Array, dtype: DType, shape: Shape) -> Array:
    """A runtime's dense tensor. 4-bit data comes unpacked."""
    return unpack_nibbles(raw, dtype, shape) if dtype.nibbles else raw.view(dtype.numpy).reshape(shape)


def write_outputs(launch: Launch, before: list[Array], arrays: Mapping[str, Array]) -> list[Array]:
    """The buffers with these outputs in their places."""
    assert launch.node is not None
    pairs = zip(launch.buffers, before, strict=True)
    after = [np.require(memory, requirements="W") if buffer.written else memory for buffer, memory in pairs]
    for name, array in arrays.items():
        if view := launch.node.outputs[name]:
            if array.shape != view.shape:
                raise Fault("value", f"{name} has the shape {list(array.shape)}, expected {list(view.shape)}")
            if not np.can_cast(array.dtype, np.float64, "same_kind") and view.type.block == 1:
                raise Fault("value", f"{name} holds {array.dtype} values, which are not real numbers")
            with np.errstate(all="ignore"):
                values = array.astype(view.type.numpy, copy=False)
            if not view.type.is_float and not ((values == array) & view.type.covers(array)).all():
                raise Fault("value", f"{name} has {array.dtype} values that {view.dtype} cannot hold")
            view.write(after[slot(launch, view)][FRONT:], values)
    return after
