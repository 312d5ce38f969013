"""Ops that only move data."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from gpudiff.formats import Array
from gpudiff.ops.draws import extremes
from gpudiff.ops.record import elementwise, op, require


@op(independent=elementwise, patterns=extremes("x"), big="big")
def identity(x: Array) -> Array:
    """A copy. With layouts it is a strided copy, and from a block format it dequantises."""
    return x


@op(big="big")
def transpose(data: Array, perm: Sequence[int] | None = None) -> Array:
    """The axes in the order `perm`, by default reversed."""
    return np.transpose(data, perm)


@op(big="big")
def concat(axis: int, **inputs: Array) -> Array:
    """The inputs, under any names, joined along an axis in the case's order."""
    return np.concatenate(list(inputs.values()), axis)


@op(big="big")
def split(x: Array, split: Sequence[int], axis: int = 0) -> tuple[Array, ...]:
    """Parts of these lengths along an axis, one to an output."""
    require(sum(split) == x.shape[axis], f"the parts must add up to {x.shape[axis]}")
    return tuple(np.split(x, np.cumsum(split)[:-1], axis))


@op(big="big")
def slice_(
    data: Array,
    starts: Sequence[int],
    ends: Sequence[int],
    axes: Sequence[int] | None = None,
    steps: Sequence[int] | None = None,
) -> Array:
    """data[start:end:step] along each of `axes`."""
    index = [slice(None)] * data.ndim
    for axis, start, end, step in zip(
        axes or range(len(starts)), starts, ends, steps or [1] * len(starts), strict=True
    ):
        index[axis] = slice(max(start, -data.shape[axis]), end, step)  # ONNX clamps the start even going backwards
    return data[tuple(index)]


def padded(data: Array, pads: Sequence[tuple[int, int]], mode: Any = "constant", value: float = 0) -> Array:
    """Negative pads remove elements, and what they remove is not reflected or repeated."""
    kept = tuple(slice(max(-low, 0), high if high < 0 else None) for low, high in pads)
    widths = np.maximum(pads, 0)
    if not widths.any():
        return data[kept]
    return np.pad(data, widths, constant_values=value)[kept] if mode == "constant" else np.pad(data[kept], widths, mode)


@op(big="big")
def pad(
    data: Array,
    pads: Sequence[int],
    mode: Literal["constant", "reflect", "edge", "wrap"] = "constant",
    constant_value: float = 0,
) -> Array:
    """data with borders. `pads` lists every axis's start, then every axis's end."""
    require(len(pads) == 2 * data.ndim, f"pads needs {2 * data.ndim} numbers")
    return padded(data, list(zip(pads[: data.ndim], pads[data.ndim :], strict=True)), mode, constant_value)


@op(big="big")
def expand(x: Array, shape: Sequence[int]) -> Array:
    """x broadcast against a shape."""
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape)))


@op(big="big")
def tile(x: Array, repeats: Sequence[int]) -> Array:
    """Whole copies of x along each axis."""
    require(len(repeats) == x.ndim, f"repeats needs {x.ndim} numbers")
    return np.tile(x, repeats)


@op(big="big")
def trilu(x: Array, k: int = 0, upper: bool = True) -> Array:
    """The triangle above (or below) diagonal k of each matrix, and zeros elsewhere."""
    require(x.ndim >= 2, "x needs two axes or more")
    return np.triu(x, k) if upper else np.tril(x, k)


@op(big="big")
def depth_to_space(x: Array, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Array:
    """Channels of [N, C, H, W] become square blocks of pixels. CRD is pixel shuffle."""
    require(x.ndim == 4 and x.shape[1] % blocksize**2 == 0, f"x must be [N, a multiple of {blocksize**2}, H, W]")
    n, _, height, width = x.shape
    if mode == "DCR":
        blocks = x.reshape(n, blocksize, blocksize, -1, height, width).transpose(0, 3, 4, 1, 5, 2)
    else:
        blocks = x.reshape(n, -1, blocksize, blocksize, height, width).transpose(0, 1, 4, 2, 5, 3)
    return blocks.reshape(n, -1, height * blocksize, width * blocksize)
