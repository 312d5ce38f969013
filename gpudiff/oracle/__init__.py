"""The oracle: an op's float64 value and its budget, from one definition."""

# These register rules.
from gpudiff.oracle import arithmetic, composite, functions, movement, ordering, sums, writing  # noqa: F401
from gpudiff.oracle.model import Model
from gpudiff.oracle.reference import Expected, Input, Reference

__all__ = ["Expected", "Input", "Model", "Reference"]
