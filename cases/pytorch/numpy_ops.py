"""Ops that gpudiff does not have, as a user would write them."""

import numpy as np


def variance(x):
    return x.var(-1, ddof=1)


def cross_entropy(logits, labels):
    shifted = logits - logits.max(-1, keepdims=True)
    return np.log(np.exp(shifted).sum(-1)) - np.take_along_axis(shifted, labels[:, None], -1)[:, 0]


def cosine_similarity(a, b):
    a, b = (x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-8) for x in (a, b))
    return (a * b).sum(-1)


def einsum(x, w):
    return np.einsum("shd,hdm->sm", x, w)


def mlp(x, w_gate, w_up, w_down):
    gate = x @ w_gate.T
    return (gate / (1 + np.exp(-gate)) * (x @ w_up.T)) @ w_down.T
