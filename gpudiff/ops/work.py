"""Estimates of what an op costs. Its inputs say little about the work of a product, a window or attention."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from gpudiff.formats import Shape

_WEIGHT = 4  # of an output or a score, which passes through several steps, against an element that is only gathered


class Work(NamedTuple):
    held: int  # elements in the largest array that the formula makes, times its weight
    terms: int  # that it adds up, in all


def matmul(a: Shape, b: Shape) -> Work:
    outputs = max(math.prod(a[:-2]), math.prod(b[:-2])) * math.prod(a[-2:-1]) * (b[-1] if len(b) > 1 else 1)
    return Work(_WEIGHT * outputs, outputs * a[-1])


def mul_mat(weights: Shape, x: Shape) -> Work:
    return matmul(x, (weights[-1], weights[-2]))


def attention(q: Shape, k: Shape, past_key: Shape = (0, 0), q_num_heads: int | None = None, **_: Any) -> Work:
    pairs = math.prod(q[:-1]) * (k[-2] + past_key[-2])
    return Work(_WEIGHT * pairs * ((q_num_heads or 1) if len(q) == 3 else 1), pairs * q[-1])


def pool(x: Shape, kernel_shape: Sequence[int], auto_pad: str = "", **attrs: Any) -> Work:
    rank, windows = len(kernel_shape), x[0] * x[1]
    strides, dilations = attrs.get("strides") or [1] * rank, attrs.get("dilations") or [1] * rank
    pads = attrs.get("pads") or [0, 0] * rank
    for i, size in enumerate(kernel_shape):
        lost = 0 if auto_pad.startswith("SAME") else (size - 1) * dilations[i] - pads[i] - pads[rank + i]
        windows *= size * max(1, -((lost - x[2 + i]) // strides[i]))
    return Work(max(windows, _WEIGHT * windows // math.prod(kernel_shape)), windows)


def conv(x: Shape, w: Shape, **attrs: Any) -> Work:
    windows = pool(x, w[2:], **attrs).terms
    outputs = windows // math.prod(w[2:]) // x[1] * w[0]
    return Work(max(windows, _WEIGHT * outputs), outputs * math.prod(w[1:]))


def conv_transpose(x: Shape, w: Shape, group: int = 1, **attrs: Any) -> Work:
    """It is evaluated as a plain convolution, with one window for each output."""
    strides, dilations = (attrs.get(name) or [1] * len(w) for name in ("strides", "dilations"))
    sizes = [(size - 1) * strides[i] + (w[2 + i] - 1) * dilations[i] + 1 for i, size in enumerate(x[2:])]
    return conv((*x[:2], *sizes), (w[1] * group, w[0] // group, *w[2:]), auto_pad="SAME")
