"""Where a tensor's elements lie in its buffer."""

import math
import operator
import zlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gpudiff.case.expression import Record
from gpudiff.dtypes import Array, DType, Shape, pack_nibbles, unpack_nibbles

# What each claim is tested with, plainest first. A tensor that does not claim the check's layout takes its last.
LAYOUTS = {
    "dense": ("dense",),
    "rows": ("dense", "offset", "padded"),
    "any": ("dense", "offset", "padded", "permuted", "stepped"),
}


@dataclass
class View(Record):
    """Offsets and strides count items: elements, or the blocks of a block format."""

    name: str
    buffer: str
    type: DType
    shape: Shape
    offset: int
    strides: Shape
    slack: int = 0
    present: bool = True

    members = ("size", "shape", "ndim", "offset", "dim", "stride", "strides", "itemsize", "dtype")

    def __post_init__(self) -> None:
        items = self.type.item_shape(self.shape) if self.present else ()
        self.size = math.prod(self.shape) if self.present else 0
        self.dense = self.strides == dense_strides(items)
        last = sum(map(operator.mul, items, self.strides)) - sum(self.strides)
        # The bytes from the start of the buffer to just past the last element.
        self.end = self.type.nbytes(self.offset + last + 1) if self.size else 0
        self.reach = self.end + self.type.nbytes(self.slack)  # with the slack that a kernel may overwrite

    def __bool__(self) -> bool:
        return self.present

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> str:
        return self.type.name

    @property
    def itemsize(self) -> float:
        return 0.5 if self.type.nibbles else self.type.itemsize

    def dim(self, axis: int) -> int:
        return self._along(self.shape, axis)

    def stride(self, axis: int) -> int:
        return self._along(self.strides, axis)

    def _along(self, values: Shape, axis: int) -> int:
        if self.present and not -self.ndim <= axis < self.ndim:
            raise ValueError(f"{self.name} has the shape {list(self.shape)}, with no axis {axis}")
        return values[axis] if self.present else 0

    def within(self, buffer: Array) -> Array:
        """The tensor inside its buffer's bytes, without a copy. Packed 4-bit data comes as its bytes."""
        if self.type.nibbles:
            return buffer[: self.end]
        item = self.type.itemsize
        shape, strides = self.type.item_shape(self.shape), [step * item for step in self.strides]
        return np.ndarray(shape, self.type.numpy, buffer.data, self.offset * item if self.size else 0, strides)

    def read(self, buffer: Array) -> Array:
        """As `within`, but 4-bit data comes unpacked."""
        items = self.within(buffer)
        return unpack_nibbles(items, self.type, self.shape) if self.type.nibbles else items

    def write(self, buffer: Array, values: Array | int) -> None:
        packed = self.type.nibbles and not isinstance(values, int)
        self.within(buffer)[...] = pack_nibbles(np.asarray(values)) if packed else values


@lru_cache(maxsize=256)
def dense_strides(shape: Shape) -> Shape:
    strides, step = [], 1
    for extent in reversed(shape):
        strides.append(step)
        step *= extent
    return tuple(reversed(strides))


def swept(shape: Shape, layout: str, position: int, align: int) -> tuple[int, Shape]:
    """An offset and strides that differ from one tensor of a check to the next, and from one shape to the next."""
    if layout == "dense":
        return 0, dense_strides(shape)
    salt = zlib.crc32(repr(shape).encode())
    # Multiples of 4 let a kernel take its vector path; other amounts must keep it off that path.
    unit = math.lcm(align, 4 if salt % 3 == 0 else 1)
    salt //= 3
    order = list(reversed(range(len(shape))))  # fastest first
    if layout == "permuted" and len(shape) > 1:
        turn = 1 + (salt + position) % (len(shape) - 1)
        order = order[turn:] + order[:turn]
    strides = [0] * len(shape)
    step = 2 + (salt + position) % 3 if layout == "stepped" else 1
    for i, axis in enumerate(order):
        strides[axis] = step
        padding = 0 if layout == "offset" else 1 + position + (salt >> 2 * i) % 3
        multiple = align if layout == "offset" else unit
        step = (-(-step * shape[axis] // multiple) + padding) * multiple
    return unit * (1 + 2 * position + salt % 5), tuple(strides)
