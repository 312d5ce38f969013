"""Storage types, and how their values lie in memory."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np

Array = np.ndarray[Any, Any]
Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class DType:
    name: str
    numpy: np.dtype[Any]  # of one item: an element, or a whole block of a block format
    c_name: str
    is_float: bool = False
    nibbles: bool = False  # two elements to a byte across the flat tensor, the even one low
    block: int = 1  # elements to an item, along the last axis
    scales: tuple[int, ...] = ()  # byte offsets of a block's f16 scales

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The lowest and highest finite values."""
        if self.is_float:
            top = float(ml_dtypes.finfo(self.numpy).max)
            return -top, top
        if self.nibbles:
            return (-8, 7) if self.numpy.kind == "i" else (0, 15)
        return (0, 1) if self.numpy.kind == "b" else (np.iinfo(self.numpy).min, np.iinfo(self.numpy).max)

    @cached_property
    def tiny(self) -> float:
        """The smallest normal number."""
        return float(ml_dtypes.finfo(self.numpy).tiny)

    @cached_property
    def unit(self) -> float:
        """The unit roundoff: the largest relative error of rounding to nearest."""
        return float(ml_dtypes.finfo(self.numpy).eps) / 2

    def item_shape(self, shape: Shape) -> Shape:
        return shape if self.block == 1 else (*shape[:-1], shape[-1] // self.block)

    def nbytes(self, items: int) -> int:
        return (items + 1) // 2 if self.nibbles else items * self.numpy.itemsize

    def __reduce__(self) -> tuple[Any, ...]:
        return find, (self.name,)


def _blocks(name: str, elements: int, nbytes: int, *scales: int) -> DType:
    return DType(name, np.dtype(f"V{nbytes}"), "char", block=elements, scales=scales)


DTYPES = {
    dtype.name: dtype
    for dtype in (
        DType("f32", np.dtype("f4"), "float", is_float=True),
        DType("f16", np.dtype("f2"), "half", is_float=True),
        DType("bf16", np.dtype(ml_dtypes.bfloat16), "ushort", is_float=True),
        DType("i64", np.dtype("i8"), "long"),
        DType("i32", np.dtype("i4"), "int"),
        DType("u32", np.dtype("u4"), "uint"),
        DType("i16", np.dtype("i2"), "short"),
        DType("u16", np.dtype("u2"), "ushort"),
        DType("i8", np.dtype("i1"), "char"),
        DType("u8", np.dtype("u1"), "uchar"),
        DType("bool", np.dtype("?"), "uchar"),
        # The metadata lets an op tell these from bytes.
        DType("i4", np.dtype("i1", metadata={"bits": 4}), "uchar", nibbles=True),
        DType("u4", np.dtype("u1", metadata={"bits": 4}), "uchar", nibbles=True),
        # ggml's block formats, as ggml-common.h lays them out.
        _blocks("q4_0", 32, 18, 0),
        _blocks("q4_1", 32, 20, 0, 2),
        _blocks("q5_0", 32, 22, 0),
        _blocks("q5_1", 32, 24, 0, 2),
        _blocks("q8_0", 32, 34, 0),
        _blocks("q2_k", 256, 84, 80, 82),
        _blocks("q3_k", 256, 110, 108),
        _blocks("q4_k", 256, 144, 0, 2),
        _blocks("q5_k", 256, 176, 0, 2),
        _blocks("q6_k", 256, 210, 208),
    )
}
F32 = DTYPES["f32"]

_ALIASES = {"float": "f32", "half": "f16", "int": "i32", "uint": "u32", "bfloat16": "bf16", "boolean": "bool"}
_ALIASES |= {f"{long}{bits}": f"f{bits}" for long in ("float", "fp") for bits in (16, 32)}
_ALIASES |= {name.replace("i", "int").replace("u", "uint"): name for name in DTYPES if name[0] in "iu"}


def find(name: str) -> DType | None:
    """By our name or a common spelling of it: `f16`, `FP16`, `float16`, `half`."""
    return DTYPES.get(_ALIASES.get(name.lower(), name.lower()))


def pack_nibbles(values: Array) -> Array:
    flat = values.reshape(-1).view(np.uint8)
    packed: Array = flat[0::2] & 15
    packed[: flat.size // 2] |= flat[1::2] << 4
    return packed


def unpack_nibbles(packed: Array, dtype: DType, shape: Shape) -> Array:
    # The arithmetic shift back extends the sign of a signed nibble.
    pairs: Array = np.stack([packed << 4, packed], axis=-1).view(dtype.numpy) >> 4
    return pairs.reshape(-1)[: int(np.prod(shape))].reshape(shape)


def decode_blocks(blocks: Array, dtype: DType) -> Array:
    import gguf

    raw = np.ascontiguousarray(blocks).view(np.uint8)
    return np.asarray(gguf.dequantize(raw, gguf.GGMLQuantizationType[dtype.name.upper()]))
