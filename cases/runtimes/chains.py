"""Chains of ops that an optimiser may fuse into one kernel."""

import numpy as np

from gpudiff.ops.activation import gelu, hard_sigmoid, leaky_relu, relu, silu
from gpudiff.ops.normalisation import layer_norm
from gpudiff.ops.window import conv

ACTIVATIONS = {
    "none": lambda x: x,
    "relu": relu,
    "leaky_relu": lambda x: leaky_relu(x, 0.25),
    "hard_sigmoid": lambda x: hard_sigmoid(x, 0.125, 0.25),
    "clip": lambda x: np.clip(x, -1, 6),
    "silu": silu,
    "gelu": gelu,
}


def conv_chain(x, w, b=None, skip=None, *, group, border, activation):
    y = conv(x, w, b, pads=[border, 0, 0, border], group=group)
    return ACTIVATIONS[activation](y if skip is None else y + skip)


def matmul_chain(a, w, bias, *, transposed, scale, activation):
    y = (a.swapaxes(-1, -2) if transposed else a) @ w * scale
    return ACTIVATIONS[activation](y + bias)


def norm_chain(x, skip, scale, bias, *, axis):
    return layer_norm(x + skip, scale, bias, 1e-3, axis)
