"""What every storage type has."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

Array = np.ndarray[Any, Any]
Shape = tuple[int, ...]

POISON_MARKS = 60  # buffers that get a poison of their own, so that a copy from one guard to another shows


@dataclass(frozen=True, eq=False)
class DType:
    """An *item* is what numpy holds in one place: an element, or a whole block of a block format."""

    name: str
    numpy_name: str  # in numpy or ml_dtypes. PyTorch's and ONNX's types are found by it too
    itemsize: int  # in bytes
    c_name: str  # in OpenCL C
    cuda_name: str = ""  # where it is not `c_name`
    aliases: tuple[str, ...] = ()  # other spellings that a case may use
    mantissa: int = 0  # stored bits, of a float
    block: int = 1  # elements to an item, along the last axis

    is_float: ClassVar[bool] = False
    computes: ClassVar[bool] = False  # a float that a kernel's steps may be rounded to
    # A float of a byte or less. Its roundings are judged exactly, as an integer's are, and it keeps its subnormals.
    coarse: ClassVar[bool] = False
    packed: ClassVar[bool] = False  # its elements share bytes in memory, so it has no strided views

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if hasattr(np, self.numpy_name):
            return np.dtype(self.numpy_name)
        import ml_dtypes  # slower to load than numpy itself

        made: np.dtype[Any] = np.dtype(getattr(ml_dtypes, self.numpy_name))
        return made

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The lowest and highest finite values."""
        return -np.inf, np.inf

    @cached_property
    def tiny(self) -> float:
        """The smallest normal number."""
        return 1.0

    @cached_property
    def unit(self) -> float:
        """The unit roundoff: the largest relative error of rounding to nearest."""
        return 0.5 ** (self.mantissa + 1)

    @property
    def bits(self) -> int:
        return 8 * self.itemsize

    @property
    def is_wide_integer(self) -> bool:
        """Whether it is an integer of over 8 bits, whose ordinary values are only a small part of its range."""
        return False

    @property
    def has_infinity(self) -> bool:
        return self.is_float

    @property
    def has_nan(self) -> bool:
        return self.is_float

    def covers(self, values: Array) -> Array:
        """Which values lie inside the limits."""
        return np.asarray((values >= self.limits[0]) & (values <= self.limits[1]))

    def item_shape(self, shape: Shape) -> Shape:
        return shape

    def nbytes(self, items: int) -> int:
        return items * self.itemsize

    def encode(self, items: Array) -> Array:
        """The items as they lie in memory."""
        return items

    def decode(self, memory: Array, shape: Shape) -> Array:
        """The items of a dense tensor, from its bytes."""
        return memory.view(self.numpy).reshape(self.item_shape(shape))

    def numbers(self, items: Array) -> Array:
        """The elements that the items stand for."""
        return items

    def stored(self, values: Array) -> Array:
        """Drawn values as an input of this type holds them."""
        return np.asarray(values, self.numpy)

    def draw(self, rng: "np.random.Generator", shape: Shape, low: float, high: float) -> Array:
        """Random items between two limits, which may be infinite. Floats come from the patterns instead."""
        raise NotImplementedError

    def poison(self, huge: bool, position: int, in_place: bool) -> Array:
        """The word that fills the buffer at this position, where it holds no input. `in_place` is for one that is
        both input and output. Half of all checks take the `huge` fill.
        """
        word = int.from_bytes(bytes([0x42 if huge else 0xB5] * self.itemsize))
        return np.array(word + 1 + position % POISON_MARKS, f"u{self.itemsize}")

    def __reduce__(self) -> tuple[Any, ...]:
        from gpudiff.formats import find

        return find, (self.name,)
