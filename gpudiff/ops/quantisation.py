"""Quantising, dequantising, and products of quantised data."""

from typing import Literal

import numpy as np

from gpudiff.formats import Array, Minifloat
from gpudiff.ops.draws import halves, steps
from gpudiff.ops.matmul import matmul
from gpudiff.ops.record import batchwise, dtype_named, dtype_of, op, require
from gpudiff.ops.special import round_to, widening
from gpudiff.ops.window import AutoPad, Sizes, conv

_WEIGHTS_AT_ONCE = 1 << 15


def _spread(values: Array, x: Array, axis: int, block_size: int) -> Array:
    """Scales or zero points, one for the tensor, for each index of an axis or for each block, laid over x."""
    if block_size:
        shape = list(x.shape)
        shape[axis] = -(-shape[axis] // block_size)
        require(list(values.shape) == shape, f"blocks of {block_size} need scales and zero points of shape {shape}")
        return values.take(np.arange(x.shape[axis]) // block_size, axis)
    if values.size == 1:
        return values.reshape(())
    require(values.shape == (x.shape[axis],), f"axis {axis} needs {x.shape[axis]} scales and zero points")
    return values.reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim))


def dequantized(codes: Array, scale: Array, zero: Array | int) -> Array:
    return codes * scale - zero * scale  # as many kernels have it; this budget covers (codes - zero) * scale too


@op(inputs={"x": halves, "y_scale": steps}, patterns={"halves": {"x": "halves", "y_scale": "halves"}})
def quantize_linear(
    x: Array,
    y_scale: Array,
    y_zero_point: Array | None = None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: str | None = None,
    saturate: bool = True,
) -> Array:
    """round(x / scale) + zero point, saturated to `output_dtype`: by default the zero point's, or u8.

    A float of a byte or less is rounded to its own numbers, and with `saturate` false it overflows instead.
    """
    dtype = dtype_named(output_dtype or "u8") if output_dtype or y_zero_point is None else dtype_of(y_zero_point)
    scaled = x / _spread(y_scale, x, axis, block_size)
    codes = scaled if isinstance(dtype, Minifloat) else np.rint(scaled)
    if y_zero_point is not None:
        codes = codes + _spread(y_zero_point, x, axis, block_size)
    if isinstance(dtype, Minifloat):
        return round_to(codes, dtype, "nearest", saturate)
    return np.clip(codes, *dtype.limits)


@op(inputs={"x_scale": steps})
def dequantize_linear(
    x: Array, x_scale: Array, x_zero_point: Array | None = None, axis: int = 1, block_size: int = 0
) -> Array:
    """(x - zero point) * scale, with one of each for the tensor, for each index of `axis`, or for each block."""
    require(x_scale.dtype.kind not in "iub", "the scale must be a float")
    scale = _spread(x_scale, x, axis, block_size)
    return x * scale if x_zero_point is None else dequantized(x, scale, _spread(x_zero_point, x, axis, block_size))


@op()
@widening
def dynamic_quantize_linear(x: Array) -> tuple[Array, Array, Array]:
    """x as u8 over its own range and 0, with the scale and the zero point."""
    low = np.minimum(x.min(), 0)
    scale = (np.maximum(x.max(), 0) - low) / 255
    zero = np.rint(np.clip(-low / scale, 0, 255))
    judged = np.where(scale > 0, scale, np.nan)  # for all zeros, runtimes choose a scale of their own
    return np.clip(np.rint(x / scale) + zero, 0, 255), judged, zero


@op()
@widening
def matmul_integer(a: Array, b: Array, a_zero_point: Array | None = None, b_zero_point: Array | None = None) -> Array:
    """(a - zero point) @ (b - zero point) in integers. Zero points are scalars, or for a's rows and b's columns."""
    if a_zero_point is not None:
        a = a - (a_zero_point[:, None] if a_zero_point.ndim == 1 < a.ndim else a_zero_point)
    return matmul(a, b if b_zero_point is None else b - b_zero_point)


@op(independent=batchwise)
@widening
def conv_integer(
    x: Array,
    w: Array,
    x_zero_point: Array | None = None,
    w_zero_point: Array | None = None,
    strides: Sizes = None,
    pads: Sizes = None,
    dilations: Sizes = None,
    group: int = 1,
    auto_pad: AutoPad = "NOTSET",
) -> Array:
    """conv of (x - zero point) with (w - zero point) in integers. w may have a zero point for each output channel."""
    if x_zero_point is not None:
        x = x - x_zero_point.reshape(())
    if w_zero_point is not None:
        w = w - w_zero_point.reshape(-1, *[1] * (w.ndim - 1))
    return conv(x, w, None, strides, pads, dilations, group, auto_pad)


def _unpacked(packed: Array, bits: int) -> Array:
    """The codes along the last axis, from the low bits of each byte up."""
    codes = np.stack([packed >> shift & (2**bits - 1) for shift in range(0, 8, bits)], -1)
    return codes.reshape(*packed.shape[:-1], -1)


@op(inputs={"scales": steps}, reduces=True)
def matmul_nbits(
    a: Array,
    b: Array,
    scales: Array,
    zero_points: Array | None = None,
    bias: Array | None = None,
    bits: Literal[2, 4, 8] = 4,
    block_size: int = 32,
) -> Array:
    """ONNX Runtime's MatMulNBits: a [..., K] times u8 b [N, blocks, bytes], with scales and zero points [N, blocks]."""
    rows, depth = len(b), a.shape[-1]
    blocks = -(-depth // block_size)
    shape = [rows, blocks, block_size * bits // 8]
    require(list(b.shape) == shape and b.dtype == np.uint8, f"b must be u8, of shape {shape}")
    require(scales.size == rows * blocks, f"the scales must have the shape {shape[:2]}")
    zeros = np.full((rows, blocks), 2 ** (bits - 1))
    if zero_points is not None:
        packed = zero_points.dtype == np.uint8
        width = -(-blocks * bits // 8) if packed else blocks
        require(zero_points.size == rows * width, f"the zero points must have the shape {[rows, width]}")
        zeros = _unpacked(zero_points.reshape(rows, width), bits) if packed else zero_points.reshape(rows, width)

    def product(cut: slice) -> Array:
        scale = scales.reshape(rows, blocks, 1)[cut]
        weights = dequantized(_unpacked(b[cut], bits), scale, zeros[cut, :blocks, None])
        return a @ weights.reshape(len(weights), -1)[:, :depth].T

    step = max(_WEIGHTS_AT_ONCE, a.size) // depth + 1
    y = np.concatenate([product(slice(start, start + step)) for start in range(0, rows, step)], -1)
    return y if bias is None else y + bias
