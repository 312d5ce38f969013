"""Broadcasting binary ops."""

from gpudiff.dtypes import Array
from gpudiff.ops.record import elementwise, op


@op(independent=elementwise)
def add(a: Array, b: Array) -> Array:
    """a + b."""
    return a + b
