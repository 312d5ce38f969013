"""Storage types, and how their values lie in memory."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from gpudiff.errors import UserError

Array = np.ndarray[Any, Any]
Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class DType:
    name: str
    kind: str  # numpy's letter: f, i, u, b, or V for a block
    itemsize: int  # bytes in numpy of one item: an element, or a whole block of a block format
    c_name: str
    mantissa: int = 0  # stored bits, of a float
    nibbles: bool = False  # two elements to a byte across the flat tensor, the even one low
    block: int = 1  # elements to an item, along the last axis
    scales: tuple[int, ...] = ()  # byte offsets of a block's f16 scales

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self.name == "bf16":
            import ml_dtypes  # slower to load than numpy itself

            return cast(np.dtype[Any], np.dtype(ml_dtypes.bfloat16))
        code = f"{self.kind}{self.itemsize}"
        # The metadata lets an op tell 4-bit data from bytes.
        made: np.dtype[Any] = np.dtype(code, metadata={"bits": 4}) if self.nibbles else np.dtype(code)
        return made

    @cached_property
    def is_float(self) -> bool:
        return self.kind == "f"

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The lowest and highest finite values."""
        if self.is_float:
            top = (4 - 4 * self.unit) / self.tiny
            return -top, top
        codes = 2 if self.kind == "b" else 16 if self.nibbles else 1 << 8 * self.itemsize
        return (-codes // 2, codes // 2 - 1) if self.kind == "i" else (0, codes - 1)

    @cached_property
    def tiny(self) -> float:
        """The smallest normal number."""
        exponent_bits = 8 * self.itemsize - 1 - self.mantissa
        return math.ldexp(1, 2 - (1 << exponent_bits - 1))

    @cached_property
    def unit(self) -> float:
        """The unit roundoff: the largest relative error of rounding to nearest."""
        return math.ldexp(1, -self.mantissa - 1)

    def covers(self, values: Array) -> Array:
        """Which values lie inside the limits."""
        return np.asarray((values >= self.limits[0]) & (values <= self.limits[1]))

    def item_shape(self, shape: Shape) -> Shape:
        return shape if self.block == 1 else (*shape[:-1], shape[-1] // self.block)

    def nbytes(self, items: int) -> int:
        return (items + 1) // 2 if self.nibbles else items * self.itemsize

    def __reduce__(self) -> tuple[Any, ...]:
        return find, (self.name,)


def _blocks(name: str, elements: int, nbytes: int, *scales: int) -> DType:
    return DType(name, "V", nbytes, "char", block=elements, scales=scales)


DTYPES = {
    dtype.name: dtype
    for dtype in (
        DType("f32", "f", 4, "float", mantissa=23),
        DType("f16", "f", 2, "half", mantissa=10),
        DType("bf16", "f", 2, "ushort", mantissa=7),
        DType("i64", "i", 8, "long"),
        DType("i32", "i", 4, "int"),
        DType("u32", "u", 4, "uint"),
        DType("i16", "i", 2, "short"),
        DType("u16", "u", 2, "ushort"),
        DType("i8", "i", 1, "char"),
        DType("u8", "u", 1, "uchar"),
        DType("bool", "b", 1, "uchar"),
        DType("i4", "i", 1, "uchar", nibbles=True),
        DType("u4", "u", 1, "uchar", nibbles=True),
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
F32, F16 = DTYPES["f32"], DTYPES["f16"]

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
    try:
        import gguf
    except ImportError:
        raise UserError(f"{dtype.name} is decoded by the gguf package; pip install gguf") from None

    raw = np.ascontiguousarray(blocks).view(np.uint8)
    return np.asarray(gguf.dequantize(raw, gguf.GGMLQuantizationType[dtype.name.upper()]))
