"""Matrix products."""

from typing import Any

import numpy as np

from gpudiff.formats import Array
from gpudiff.ops import work
from gpudiff.ops.record import Axes, before, op, require
from gpudiff.ops.special import deferred, widening


def _batch_and_rows(a: Array, b: Array) -> Axes:
    if a.ndim < 2 or b.ndim < 2:
        return {}
    batch = before(-2, a=a, b=b)
    if b.size <= a.size or (b.ndim == 2 and a.shape[-2] > 1):
        return {"a": [*batch["a"], a.ndim - 2], "b": [*batch["b"], None]}
    if a.shape[-2] == 1:  # one row against a large matrix: cut its columns
        return {"a": [*batch["a"], a.ndim - 2, None], "b": [*batch["b"], None, b.ndim - 1]}
    return batch


def _same_depth(left: int, right: int) -> None:
    require(left == right, f"the summed axes differ: {left} and {right}")


@op(independent=_batch_and_rows, reduces=True, work=work.matmul)
@widening
def matmul(a: Array, b: Array) -> Array:
    """a @ b, broadcast as in numpy."""
    require(a.ndim and b.ndim, "a scalar is not a matrix")
    _same_depth(a.shape[-1], b.shape[-min(b.ndim, 2)])
    return a @ b


def _gemm_rows(a: Array, c: Array | None = None, trans_a: bool = False, **_: Any) -> Axes:
    if a.ndim != 2:
        return {}
    return {"a": [int(trans_a)]} | ({"c": [0]} if c is not None and c.ndim == 2 else {})


@op(independent=_gemm_rows, reduces=True)
@widening
def gemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    trans_a: bool = False,
    trans_b: bool = False,
) -> Array:
    """alpha * a @ b + beta * c, for matrices that may be transposed first."""
    require(b.ndim == 2, "b must be a matrix")
    a = a.mT if trans_a else a
    if alpha != 1:  # a kernel may scale the sum instead, and so overflow sooner
        a = deferred(alpha * a, np.asarray(1 / abs(alpha or 1)))
    y = matmul(a, b.T if trans_b else b)
    return y if c is None else y + np.broadcast_to(beta * c, y.shape)


def _weight_rows(weights: Array, x: Array) -> Axes:
    if not weights.ndim == x.ndim == 2:
        return {}
    return {"x": [0, None], "weights": [None, 0]} if len(x) == 1 else {"x": [0]}


@op(independent=_weight_rows, reduces=True, work=work.mul_mat)
def mul_mat(weights: Array, x: Array) -> Array:
    """ggml's product of weights [..., N, K] and x [..., M, K], giving [..., M, N]. Groups of x may share weights."""
    require(2 <= weights.ndim <= x.ndim, "the weights need two axes or more, and x at least as many")
    for axis in range(-weights.ndim, -2):
        share, rest = divmod(x.shape[axis], weights.shape[axis])
        require(not rest, "each batch axis of x must be a multiple of the weights'")
        if share > 1 and weights.shape[axis] > 1:
            weights = weights.repeat(share, axis)
    return matmul(x, weights.mT)
