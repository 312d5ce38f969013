"""Activations, plain and gated."""

import math
from typing import Literal

import numpy as np

from gpudiff.formats import Array
from gpudiff.ops.draws import extremes
from gpudiff.ops.record import elementwise, op
from gpudiff.ops.special import by_sign, either, erf, widening

Approximate = Literal["none", "tanh"]


@op(independent=elementwise, patterns=extremes("x"), big="big")
def relu(x: Array) -> Array:
    """max(x, 0)."""
    return np.maximum(x, 0)


@op(independent=elementwise, patterns=extremes("x"))
def leaky_relu(x: Array, alpha: float = 0.01) -> Array:
    """x, times `alpha` where it is negative."""
    return by_sign(x, alpha * x, x)


@op(independent=elementwise)
def prelu(x: Array, slope: Array) -> Array:
    """x, times `slope` where it is negative."""
    return by_sign(x, slope * x, x)


@op(independent=elementwise, patterns=extremes("x"))
@widening
def elu(x: Array, alpha: float = 1.0) -> Array:
    """x, or alpha * (exp(x) - 1) where it is negative."""
    return by_sign(-x, x, alpha * np.exp(x) - alpha)  # this budget covers expm1's too


@op(independent=elementwise)
def selu(x: Array, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805) -> Array:
    """gamma * elu(x, alpha)."""
    return gamma * elu(x, alpha)


@op(independent=elementwise, patterns=extremes("x"))
@widening
def sigmoid(x: Array) -> Array:
    """1 / (1 + exp(-x))."""
    upper = 1 / (1 + np.exp(-np.abs(x)))  # it cannot overflow, and its budget covers the plain formula
    return either(by_sign(x, 1 - upper, upper), 0.5 + 0.5 * np.tanh(0.5 * x))


@op(independent=elementwise, patterns=extremes("x"))
def hard_sigmoid(x: Array, alpha: float = 0.2, beta: float = 0.5) -> Array:
    """alpha * x + beta, held between 0 and 1."""
    return np.clip(alpha * x + beta, 0, 1)


@op(independent=elementwise)
def hard_swish(x: Array) -> Array:
    """x * hard_sigmoid(x, 1 / 6, 0.5)."""
    return either(x * hard_sigmoid(x, 1 / 6), x * np.clip(x + 3, 0, 6) / 6)


@op(independent=elementwise)
def silu(x: Array) -> Array:
    """x * sigmoid(x), also called swish."""
    return x * sigmoid(x)


@op(independent=elementwise)
def quick_gelu(x: Array, alpha: float = 1.702) -> Array:
    """x * sigmoid(alpha * x)."""
    return x * sigmoid(alpha * x)


@op(independent=elementwise)
def gelu(x: Array, approximate: Approximate = "none") -> Array:
    """x times the normal distribution function of x, or its approximation by tanh."""
    if approximate == "none":
        return 0.5 * x * (1 + erf(x * math.sqrt(0.5)))
    near = np.clip(x, -30, 30)  # far past saturation, and the cube cannot overflow
    return x * sigmoid(math.sqrt(8 / math.pi) * (near + 0.044715 * near * near * near))


@op(independent=elementwise)
@widening
def bias_gelu(x: Array, bias: Array, approximate: Approximate = "none") -> Array:
    """gelu(x + bias)."""
    return gelu(x + bias, approximate)


@op(independent=elementwise, patterns=extremes("x"))
def softplus(x: Array) -> Array:
    """log(1 + exp(x))."""
    return either(np.logaddexp(x, 0), np.log(1 + np.exp(x)))


@op(independent=elementwise)
@widening
def softsign(x: Array) -> Array:
    """x / (1 + abs(x))."""
    return x / (1 + np.abs(x))


@op(independent=elementwise)
def mish(x: Array) -> Array:
    """x * tanh(softplus(x))."""
    return x * np.tanh(softplus(x))


@op(independent=elementwise)
def swiglu(gate: Array, up: Array) -> Array:
    """silu(gate) * up."""
    return silu(gate) * up


@op(independent=elementwise)
def geglu(gate: Array, up: Array, approximate: Approximate = "none") -> Array:
    """gelu(gate) * up."""
    return gelu(gate, approximate) * up


@op(independent=elementwise)
def reglu(gate: Array, up: Array) -> Array:
    """relu(gate) * up."""
    return relu(gate) * up
