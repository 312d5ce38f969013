"""What a check costs. The inputs say little about the work of a product, a window or attention."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gpudiff.formats import Shape
from gpudiff.ops.record import BUILT_IN
from gpudiff.plan.scope import NotYet, Scope

_WEIGHT = 4  # of an output or a score, which passes through several steps, against an element that is only gathered


class Work(NamedTuple):
    held: int  # elements in the largest array that the formula makes, times its weight
    terms: int  # that it adds up, in all


def input_shapes(scope: Scope) -> dict[str, Shape]:
    """Evaluate the inputs' shapes alone, which takes far less time than laying the inputs out."""
    tensors = scope.case.inputs.items()
    try:
        return {name: each.shape.integers(scope) for name, each in tensors if each.shape and scope.wants(each)}
    except NotYet:  # the scope's own error names the line
        return {name: view.shape for name, view in scope.inputs().items()}


def op_work(scope: Scope, shapes: dict[str, Shape]) -> Work | None:
    """Estimate the op's work on inputs of these shapes. None for any other op, and for arguments that do not fit."""
    op = scope.case.op
    if op.name not in _ESTIMATES or op is not BUILT_IN[op.name]:
        return None
    try:
        return _ESTIMATES[op.name](**shapes, **{name: value(scope) for name, value in scope.case.attrs.items()})
    except (ArithmeticError, LookupError, TypeError):  # the op itself says what is wrong, once it runs
        return None


def _matmul(a: Shape, b: Shape) -> Work:
    outputs = max(math.prod(a[:-2]), math.prod(b[:-2])) * math.prod(a[-2:-1]) * (b[-1] if len(b) > 1 else 1)
    return Work(_WEIGHT * outputs, outputs * a[-1])


def _mul_mat(weights: Shape, x: Shape) -> Work:
    return _matmul(x, (weights[-1], weights[-2]))


def _attention(q: Shape, k: Shape, past_key: Shape = (0, 0), q_num_heads: int | None = None, **_: Any) -> Work:
    pairs = math.prod(q[:-1]) * (k[-2] + past_key[-2])
    return Work(_WEIGHT * pairs * ((q_num_heads or 1) if len(q) == 3 else 1), pairs * q[-1])


def _pool(x: Shape, kernel_shape: Sequence[int], auto_pad: str = "", **attrs: Any) -> Work:
    rank, windows = len(kernel_shape), x[0] * x[1]
    strides, dilations = attrs.get("strides") or [1] * rank, attrs.get("dilations") or [1] * rank
    pads = attrs.get("pads") or [0, 0] * rank
    for i, size in enumerate(kernel_shape):
        lost = 0 if auto_pad.startswith("SAME") else (size - 1) * dilations[i] - pads[i] - pads[rank + i]
        windows *= size * max(1, -((lost - x[2 + i]) // strides[i]))
    return Work(max(windows, _WEIGHT * windows // math.prod(kernel_shape)), windows)


def _conv(x: Shape, w: Shape, **attrs: Any) -> Work:
    windows = _pool(x, w[2:], **attrs).terms
    outputs = windows // math.prod(w[2:]) // x[1] * w[0]
    return Work(max(windows, _WEIGHT * outputs), outputs * math.prod(w[1:]))


def _conv_transpose(x: Shape, w: Shape, group: int = 1, **attrs: Any) -> Work:
    """It is evaluated as a plain convolution, with one window for each output."""
    strides, dilations = (attrs.get(name) or [1] * len(w) for name in ("strides", "dilations"))
    sizes = [(size - 1) * strides[i] + (w[2 + i] - 1) * dilations[i] + 1 for i, size in enumerate(x[2:])]
    return _conv((*x[:2], *sizes), (w[1] * group, w[0] // group, *w[2:]), auto_pad="SAME")


_ESTIMATES: dict[str, Callable[..., Work]] = {
    "matmul": _matmul,
    "mul_mat": _mul_mat,
    "attention": _attention,
    "max_pool": _pool,
    "average_pool": _pool,
    "conv": _conv,
    "conv_transpose": _conv_transpose,
}
