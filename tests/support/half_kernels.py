"""Kernels simulated in numpy, with the roundings that real ones make. Cases name them as Python kernels."""

import numpy as np

F = np.float32


def held(x, dtype):
    with np.errstate(over="ignore"):
        return np.asarray(x).astype(dtype).astype(F)


def flash(q, k, v, lost=None, gain=1.0, narrow_sums=False):
    """Online softmax over tiles of 32 keys. The weights are rounded for the second product."""
    dtype = q.dtype
    if lost is not None:
        k, v = (np.delete(x, lost, 2) for x in (k, v))
    q, k, v = (x.astype(F) for x in (q, k, v))
    top, total, mixed = F(-np.inf), F(0), F(0)
    for start in range(0, k.shape[2], 32):
        scores = q @ k[:, :, start : start + 32].mT * F(gain * q.shape[-1] ** -0.5)
        new = np.maximum(top, scores.max(-1, keepdims=True))
        weights, fade = np.exp(scores - new), np.exp(top - new)
        total = total * fade + weights.sum(-1, keepdims=True)
        mixed, top = mixed * fade + held(weights, dtype) @ v[:, :, start : start + 32], new
        mixed = held(mixed, dtype) if narrow_sums else mixed
    return (mixed / total).astype(dtype)


def matmul(a, b, sums=F, operands=F, skipped=None):
    """The running sum is rounded after every 16 terms."""
    dtype, a, b = a.dtype, held(a, operands), held(b, operands)
    if skipped is not None and a.shape[1] > skipped:
        a = np.where(np.arange(a.shape[1]) == skipped, 0, a)
    total = F(0)
    with np.errstate(all="ignore"):
        for start in range(0, a.shape[1], 16):
            total = held(total + a[:, start : start + 16] @ b[start : start + 16], sums)
        return total.astype(dtype)


def rms_norm(x, scale, uncounted=0, squares=F):
    """It rounds before the scale, as Llama does. Rows of over 64 elements may be miscounted."""
    count = x.shape[-1] - uncounted * (x.shape[-1] > 64)
    mean = held(np.square(x.astype(F)), squares).sum(-1, keepdims=True) / F(count)
    return (held(x.astype(F) / np.sqrt(mean + F(1e-5)), x.dtype) * scale.astype(F)).astype(x.dtype)


def total_less_prefix(x):
    sums = x.cumsum(-1)
    return sums[..., -1:] - sums + x


def winograd(x, w):
    """F(2, 3) along the last axis."""
    tiles = np.lib.stride_tricks.sliding_window_view(x, 4, -1)[..., ::2, :]
    data = tiles @ F([[1, 0, 0, 0], [0, 1, -1, 1], [-1, 1, 1, 0], [0, 0, 0, -1]])
    filters = w @ F([[1, 0.5, 0.5, 0], [0, 0.5, -0.5, 0], [0, 0.5, 0.5, 1]])
    y = np.einsum("nctp,mcp->nmtp", data, filters) @ F([[1, 0], [1, 1], [1, -1], [0, -1]])
    return y.reshape(*y.shape[:2], -1)


def sine_through_f16(x):
    return held(np.sin(x), np.float16)


def _tf32(x, offset=0):
    return ((np.ascontiguousarray(x, F).view(np.uint32) + np.uint32(offset)) & np.uint32(0xFFFFE000)).view(F)


def _truncated(x, largest, bits):
    spacing = np.ldexp(1.0, np.frexp(largest)[1] - bits)
    return np.trunc(x / spacing) * spacing


def three_tf32_products(a, b):
    """Each f32 is split into two tf32s. A tensor core adds eight products at once, and truncates them and their sum."""
    (a, a_rest), (b, b_rest) = ((_tf32(x), _tf32(x - _tf32(x), 0x1000)) for x in (a, b.mT))
    total = np.zeros((*(a @ b.mT).shape, 1))
    for start in range(0, a.shape[-1], 8):
        for left, right in ((a_rest, b), (a, b_rest), (a, b)):
            products = left[..., None, start : start + 8].astype(float) * right[..., None, :, start : start + 8]
            terms = np.concatenate([total, products], -1)
            total = _truncated(terms, np.abs(terms).max(-1, keepdims=True), 26).sum(-1, keepdims=True)
            total = _truncated(total, total, 24)
    return total[..., 0].astype(F)
