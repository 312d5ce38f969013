"""Integers, booleans, and integers that are packed several to a byte."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from gpudiff.formats.base import Array, DType, Shape
from gpudiff.formats.packing import Packed

_MODEST = 100  # wide integers are drawn up to this, so that they can be added and multiplied
_LARGE_TABLE = 1 << 16  # elements; more are drawn without an int64 copy


class Integer(DType):
    @cached_property
    def limits(self) -> tuple[float, float]:
        codes = 2**self.bits
        return (-codes // 2, codes // 2 - 1) if self.numpy.kind == "i" else (0, codes - 1)

    @property
    def is_wide_integer(self) -> bool:
        return self.itemsize > 1

    def draw(self, rng: "np.random.Generator", shape: Shape, low: float, high: float) -> Array:
        bounded = math.isfinite(high - low)
        low, high = max(low, self.limits[0]), min(high, self.limits[1])
        if self.is_wide_integer and not bounded:
            low, high = max(low, min(high, 0) - _MODEST), min(high, max(low, 0) + _MODEST)
        if math.prod(shape) > _LARGE_TABLE or high > np.iinfo(np.int64).max:
            return rng.integers(math.ceil(low), math.floor(high), shape, self.numpy, endpoint=True)
        return whole_numbers(rng, shape, math.ceil(low), math.floor(high)).astype(self.numpy)


def whole_numbers(rng: "np.random.Generator", shape: Shape, low: int, high: int) -> Array:
    """Integers from `low` to `high`, with both ends where there is room."""
    values = rng.integers(low, high, shape, endpoint=True)
    if values.size > 2:
        values.flat[rng.choice(values.size, 2, replace=False)] = low, high
    return values


class Boolean(Integer):
    bits = 1


class PackedInteger(Packed, Integer):
    @cached_property
    def numpy(self) -> np.dtype[Any]:
        # The metadata lets an op tell these from bytes.
        made: np.dtype[Any] = np.dtype(f"{self.name[0]}1", metadata={"bits": self.bits})
        return made


INTEGERS = (
    Integer("i64", "int64", 8, "long", "long long"),
    Integer("u64", "uint64", 8, "ulong", "unsigned long long"),
    Integer("i32", "int32", 4, "int", aliases=("int",)),
    Integer("u32", "uint32", 4, "uint", aliases=("uint",)),
    Integer("i16", "int16", 2, "short"),
    Integer("u16", "uint16", 2, "ushort"),
    Integer("i8", "int8", 1, "char", "signed char"),
    Integer("u8", "uint8", 1, "uchar"),
    Boolean("bool", "bool", 1, "uchar", "bool", aliases=("boolean",)),
    PackedInteger("i4", "int4", 1, "uchar"),
    PackedInteger("u4", "uint4", 1, "uchar"),
    PackedInteger("i2", "int2", 1, "uchar", width=2),
    PackedInteger("u2", "uint2", 1, "uchar", width=2),
)
