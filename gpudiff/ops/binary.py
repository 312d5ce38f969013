"""Broadcasting binary ops."""

import numpy as np

from gpudiff.formats import Array
from gpudiff.ops.draws import extremes, nonzero
from gpudiff.ops.record import elementwise, op
from gpudiff.patterns import Domain, Draw, generate


@op(independent=elementwise, big="big-terms")
def add(a: Array, b: Array) -> Array:
    """a + b."""
    return a + b


@op(independent=elementwise, big="big-terms")
def sub(a: Array, b: Array) -> Array:
    """a - b."""
    return a - b


@op(independent=elementwise, big="big-factors")
def mul(a: Array, b: Array) -> Array:
    """a * b."""
    return a * b


@op(independent=elementwise, inputs={"b": nonzero}, big="big")
def div(a: Array, b: Array) -> Array:
    """a / b. Integers are truncated towards 0."""
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" and b.dtype.kind in "iu" else a / b


@op(independent=elementwise, patterns=extremes("a", "b"), big="big")
def max_(a: Array, b: Array) -> Array:
    """The larger of a and b."""
    return np.maximum(a, b)


@op(independent=elementwise, patterns=extremes("a", "b"), big="big")
def min_(a: Array, b: Array) -> Array:
    """The smaller of a and b."""
    return np.minimum(a, b)


@op(independent=elementwise, patterns=extremes("a", "b"), big="big")
def equal(a: Array, b: Array) -> Array:
    """a == b."""
    return a == b


@op(independent=elementwise, patterns=extremes("a", "b"), big="big")
def less(a: Array, b: Array) -> Array:
    """a < b."""
    return a < b


@op(independent=elementwise, patterns=extremes("a", "b"), big="big")
def greater(a: Array, b: Array) -> Array:
    """a > b."""
    return a > b


@op(independent=elementwise)
def and_(a: Array, b: Array) -> Array:
    """Logical and."""
    return np.logical_and(a, b)


@op(independent=elementwise)
def or_(a: Array, b: Array) -> Array:
    """Logical or."""
    return np.logical_or(a, b)


def _base(draw: Draw) -> Array:
    """Negative only where the exponents are whole."""
    return generate(draw, None if draw.pattern == "integers" else Domain(low=0))


@op(independent=elementwise, inputs={"x": _base, "y": Domain(-4, 4)})
def pow_(x: Array, y: Array) -> Array:
    """x to the power y."""
    return np.float_power(x, y)


@op(independent=elementwise, patterns=extremes("x", "y"), big="big")
def where(condition: Array, x: Array, y: Array) -> Array:
    """x where the condition holds, else y."""
    return np.where(condition, x, y)
