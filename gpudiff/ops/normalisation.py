"""Softmax and the norms."""

from typing import Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from gpudiff.formats import Array
from gpudiff.ops.draws import VAST
from gpudiff.ops.record import batchwise, op, require, rowwise
from gpudiff.ops.special import as_softmax, either, or_by_logsumexp, pivot, widening
from gpudiff.patterns import Domain

MASKED_LOGITS = {name: {"x": name} for name in ("masked", "lowest")}


@op(independent=rowwise, patterns=MASKED_LOGITS, reduces=True)
@widening
def softmax(x: Array, axis: int = -1) -> Array:
    """exp(x) over its sum along an axis."""
    logits = x - pivot(peak := x.max(axis, keepdims=True))
    weights: Array = np.exp(logits)
    return or_by_logsumexp(as_softmax(weights / weights.sum(axis, keepdims=True), logits, axis), logits, peak)


@op(independent=rowwise, patterns={"masked": {"x": "masked"}}, reduces=True)
@widening
def log_softmax(x: Array, axis: int = -1) -> Array:
    """The logarithm of softmax."""
    shifted = x - pivot(x.max(axis, keepdims=True))
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def _trailing(x: Array, axis: int) -> tuple[int, ...]:
    return tuple(range(normalize_axis_index(axis, x.ndim), x.ndim))


def _over_rms(x: Array, eps: float, axis: int) -> Array:
    return x / np.sqrt(np.square(x).mean(_trailing(x, axis), keepdims=True) + eps)


def _standardised(x: Array, eps: float, axis: int) -> Array:
    return _over_rms(x - x.mean(_trailing(x, axis), keepdims=True), eps, axis)


def _affine(x: Array, scale: Array | None, bias: Array | None = None) -> Array:
    y = x if scale is None else x * scale
    y = y if bias is None else y + bias
    require(y.shape == x.shape, "the scale and bias must broadcast to the shape of x")
    return y


@widening
def _residual(x: Array, skip: Array, bias: Array | None) -> Array:
    return x + skip if bias is None else x + skip + bias


def _per_channel(x: Array, values: Array) -> Array:
    require(values.shape == x.shape[1:2], "each parameter needs one value for each channel, on axis 1 of x")
    return values.reshape(-1, *[1] * (x.ndim - 2))


@op(independent=rowwise, patterns=VAST, reduces=True)
def layer_norm(
    x: Array, scale: Array | None = None, bias: Array | None = None, eps: float = 1e-5, axis: int = -1
) -> Array:
    """Zero mean and unit variance over the axes from `axis` on, then scale and bias."""
    return _affine(_standardised(x, eps, axis), scale, bias)


@op(independent=rowwise, patterns=VAST, reduces=True)
@widening
def rms_norm(x: Array, scale: Array | None = None, eps: float = 1e-5, axis: int = -1) -> Array:
    """x over its root mean square over the axes from `axis` on, then scale."""
    return _affine(_over_rms(x, eps, axis), scale)


@op(independent=rowwise, patterns=VAST, reduces=True)
def skip_layer_norm(
    x: Array, skip: Array, gamma: Array, beta: Array | None = None, bias: Array | None = None, eps: float = 1e-12
) -> tuple[Array, Array]:
    """layer_norm of x + skip + bias, and that sum."""
    total = _residual(x, skip, bias)
    return layer_norm(total, gamma, beta, eps), total


@op(independent=rowwise, patterns=VAST, reduces=True)
def skip_rms_norm(
    x: Array, skip: Array, gamma: Array, bias: Array | None = None, eps: float = 1e-12
) -> tuple[Array, Array]:
    """rms_norm of x + skip + bias, and that sum."""
    total = _residual(x, skip, bias)
    return rms_norm(total, gamma, eps), total


@op(independent=batchwise, patterns=VAST, reduces=True)
def group_norm(
    x: Array, scale: Array | None = None, bias: Array | None = None, *, num_groups: int, eps: float = 1e-5
) -> Array:
    """Zero mean and unit variance in each group of channels of [N, C, ...], then each channel's scale and bias."""
    require(num_groups > 0 and x.shape[1] % num_groups == 0, f"the channels do not split into {num_groups} groups")
    y = _standardised(x.reshape(len(x), num_groups, -1), eps, -1).reshape(x.shape)
    return _affine(y, *(None if values is None else _per_channel(x, values) for values in (scale, bias)))


@op(independent=batchwise, patterns=VAST, reduces=True)
def instance_norm(x: Array, scale: Array, bias: Array, eps: float = 1e-5) -> Array:
    """group_norm with a group for each channel."""
    return group_norm(x, scale, bias, num_groups=x.shape[1], eps=eps)


@op(independent=batchwise, inputs={"var": Domain(low=0)})
@widening
def batch_norm(x: Array, scale: Array, bias: Array, mean: Array, var: Array, eps: float = 1e-5) -> Array:
    """(x - mean) / sqrt(var + eps) * scale + bias, with given statistics for each channel of [N, C, ...]."""
    scale, bias, mean, var = (_per_channel(x, values) for values in (scale, bias, mean, var))
    deviation = np.sqrt(var + eps)
    factor = scale / deviation
    return either(x * factor + (bias - mean * factor), (x - mean) / deviation * scale + bias)


@op(independent=rowwise, patterns=VAST, reduces=True)
@widening
def lp_norm(x: Array, axis: int = -1, p: Literal[1, 2] = 2, eps: float = 0.0) -> Array:
    """x over its L1 or L2 norm along an axis, or over `eps` if that is larger. Zeros give zeros."""
    norm = np.linalg.norm(x, p, axis, keepdims=True)
    return x / (np.maximum(norm, eps) if eps else np.where(np.any(x, axis, keepdims=True), norm, 1))
