"""Elementwise maths and casts."""

import numpy as np

from gpudiff.formats import Array, Minifloat, Rounding
from gpudiff.ops import special
from gpudiff.ops.draws import POSITIVE, extremes, halves, nonzero
from gpudiff.ops.record import dtype_named, elementwise, op
from gpudiff.patterns import Domain


@op(independent=elementwise, patterns=extremes("x"), big="big")
def abs_(x: Array) -> Array:
    """The magnitude of x."""
    return np.abs(x)


@op(independent=elementwise, patterns=extremes("x"), big="big")
def neg(x: Array) -> Array:
    """-x."""
    return -x


@op(independent=elementwise, patterns=extremes("x"), big="big")
def sign(x: Array) -> Array:
    """-1, 0 or 1."""
    return np.sign(x)


@op(independent=elementwise, patterns=extremes("x"))
def floor(x: Array) -> Array:
    """x rounded down."""
    return np.floor(x)


@op(independent=elementwise, patterns=extremes("x"))
def ceil(x: Array) -> Array:
    """x rounded up."""
    return np.ceil(x)


@op(independent=elementwise, inputs={"x": halves}, patterns=extremes("x"))
def round_(x: Array) -> Array:
    """The nearest integer; halves go to the even one."""
    return np.rint(x)


@op(independent=elementwise, big="big-factors")
def square(x: Array) -> Array:
    """x times x."""
    return x * x


@op(independent=elementwise, inputs={"x": Domain(low=0)}, patterns=extremes("x"))
def sqrt(x: Array) -> Array:
    """The square root."""
    return np.sqrt(x)


@op(independent=elementwise, inputs={"x": POSITIVE})
def rsqrt(x: Array) -> Array:
    """1 / sqrt(x)."""
    return 1 / np.sqrt(x)


@op(independent=elementwise, inputs={"x": nonzero})
def reciprocal(x: Array) -> Array:
    """1 / x."""
    return 1 / x


@op(independent=elementwise)
def exp(x: Array) -> Array:
    """e to the power x."""
    return np.exp(x)


@op(independent=elementwise, inputs={"x": POSITIVE}, patterns=extremes("x"))
def log(x: Array) -> Array:
    """The natural logarithm."""
    return np.log(x)


@op(independent=elementwise)
def sin(x: Array) -> Array:
    """The sine."""
    return np.sin(x)


@op(independent=elementwise)
def cos(x: Array) -> Array:
    """The cosine."""
    return np.cos(x)


@op(independent=elementwise)
def tan(x: Array) -> Array:
    """The tangent."""
    return np.tan(x)


@op(independent=elementwise)
def atan(x: Array) -> Array:
    """The inverse tangent."""
    return np.arctan(x)


@op(independent=elementwise)
def sinh(x: Array) -> Array:
    """The hyperbolic sine."""
    return np.sinh(x)


@op(independent=elementwise)
def cosh(x: Array) -> Array:
    """The hyperbolic cosine."""
    return np.cosh(x)


@op(independent=elementwise, patterns=extremes("x"))
def tanh(x: Array) -> Array:
    """The hyperbolic tangent."""
    return np.tanh(x)


@op(independent=elementwise, patterns=extremes("x"))
def erf(x: Array) -> Array:
    """The error function."""
    return special.erf(x)


@op(independent=elementwise)
def not_(x: Array) -> Array:
    """Logical not."""
    return np.logical_not(x)


@op(independent=elementwise, patterns=extremes("x"), big="big")
def clip(x: Array, min: float | None = None, max: float | None = None) -> Array:
    """x held between `min` and `max`."""
    return np.clip(x, min, max)


@op(independent=elementwise, inputs={"x": halves}, patterns=extremes("x"), stored_as="to", big="big")
def cast(x: Array, to: str, saturate: bool | None = None, round_mode: Rounding = "nearest") -> Array:
    """x as the dtype `to`, which the output must have too. Floats go to integers by truncation.

    The other attrs are for floats of a byte or less. Unless `saturate` is given, a kernel may saturate or not.
    """
    dtype = dtype_named(to)
    if saturate is not None or round_mode != "nearest":
        if not isinstance(dtype, Minifloat):
            raise ValueError(f"saturate and round_mode are for floats of a byte or less, not {dtype.name}")
        return special.round_to(x, dtype, round_mode, saturate)
    return x if dtype.is_float else x.astype(dtype.numpy)  # storing the output is the rounding
