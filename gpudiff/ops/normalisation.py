"""Softmax and the norms."""

import numpy as np

from gpudiff.dtypes import Array
from gpudiff.ops.record import op, rowwise
from gpudiff.ops.special import pivot

MASKED_LOGITS = {name: {"x": name} for name in ("masked", "lowest")}


@op(independent=rowwise, patterns=MASKED_LOGITS)
def softmax(x: Array, axis: int = -1) -> Array:
    """exp(x) over its sum along an axis."""
    weights: Array = np.exp(x - pivot(x.max(axis, keepdims=True)))
    return weights / weights.sum(axis, keepdims=True)


@op(independent=rowwise)
def layer_norm(x: Array, scale: Array, bias: Array | None = None, eps: float = 1e-5, axis: int = -1) -> Array:
    """Zero mean and unit variance over the axes from `axis` on, then scale and bias."""
    axes = tuple(range(axis % x.ndim, x.ndim))
    centred = x - x.mean(axes, keepdims=True)
    y = centred / np.sqrt(np.square(centred).mean(axes, keepdims=True) + eps) * scale
    return y if bias is None else y + bias


@op(independent=rowwise)
def rms_norm(x: Array, scale: Array, eps: float = 1e-5, axis: int = -1) -> Array:
    """x over its root mean square over the axes from `axis` on, then scale."""
    axes = tuple(range(axis % x.ndim, x.ndim))
    return x / np.sqrt(np.square(x).mean(axes, keepdims=True) + eps) * scale
