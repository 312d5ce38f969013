"""Chains of ops that ggml's backends fuse into one kernel."""

from gpudiff.ops.matmul import mul_mat
from gpudiff.ops.normalisation import rms_norm
from gpudiff.ops.rotary import rope


def norm_rope(x, scale, positions, n_dims, neox):
    return rope(rms_norm(x, scale), positions, n_dims, neox)


def mul_mat_add(weights, x, bias, skip=None):
    y = mul_mat(weights, x) + bias
    return y if skip is None else y + skip


def adds(a, b, c, d):
    return a + b + c + d
