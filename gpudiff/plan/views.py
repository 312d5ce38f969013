"""Where a tensor's elements lie in its buffer."""

import math
import operator
import zlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gpudiff.formats import Array, DType, Shape

# The layouts that test each `layout` of a case, plainest first.
# Where a check has a layout that is not in a tensor's list, the tensor takes the last in its list.
LAYOUTS = {
    "dense": ("dense",),
    "rows": ("dense", "offset", "padded"),
    "any": ("dense", "offset", "padded", "transposed", "permuted", "stepped"),
}


@dataclass
class View:
    """A tensor's place in its buffer. Offsets and strides count items: elements, or the blocks of a block format."""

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
        return self.type.nbytes(8) / 8 if self.type.packed else self.type.itemsize

    def dim(self, axis: int) -> int:
        return self._along(self.shape, axis)

    def stride(self, axis: int) -> int:
        return self._along(self.strides, axis)

    def _along(self, values: Shape, axis: int) -> int:
        if self.present and not -self.ndim <= axis < self.ndim:
            raise ValueError(f"{self.name} has the shape {list(self.shape)}, with no axis {axis}")
        return values[axis] if self.present else 0

    def within(self, buffer: Array) -> Array:
        """Return the tensor inside its buffer's bytes, without a copy. Packed data comes as bytes."""
        if self.type.packed:
            return buffer[: self.end]
        item = self.type.itemsize
        shape, strides = self.type.item_shape(self.shape), [step * item for step in self.strides]
        return np.ndarray(shape, self.type.numpy, buffer.data, self.offset * item if self.size else 0, strides)

    def read(self, buffer: Array) -> Array:
        """Return the tensor's items. This copies only to unpack packed data."""
        items = self.within(buffer)
        return self.type.decode(items, self.shape) if self.type.packed else items

    def write(self, buffer: Array, values: Array | int) -> None:
        self.within(buffer)[...] = values if isinstance(values, int) else self.type.encode(values)


@lru_cache(maxsize=256)
def dense_strides(shape: Shape) -> Shape:
    strides, step = [], 1
    for extent in reversed(shape):
        strides.append(step)
        step *= extent
    return tuple(reversed(strides))


def swept(shape: Shape, layout: str, position: int, align: int) -> tuple[int, Shape]:
    """Choose an offset and strides for a layout. They differ between the tensors of a check, and between shapes."""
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
    if layout == "transposed" and len(shape) > 1:  # as `transpose` leaves a dense tensor, which fast paths look for
        i = (salt + position) % (len(shape) - 1)
        order[i], order[i + 1] = order[i + 1], order[i]
    # Half of the padded views are like `cache[..., :used, :]`, whose only gaps lie after each matrix.
    sliced = layout == "padded" and len(shape) > 2 and (salt >> 16) % 2 == 0
    strides = [0] * len(shape)
    step = 2 + (salt + position) % 3 if layout == "stepped" else 1
    for i, axis in enumerate(order):
        strides[axis] = step
        gapless = layout in ("offset", "transposed") or (sliced and i != 1)
        padding = 0 if gapless else 1 + position + (salt >> 2 * i) % 3
        multiple = align if gapless else unit
        step = (-(-step * shape[axis] // multiple) + padding) * multiple
    return unit * (1 + 2 * position + salt % 5), tuple(strides)
