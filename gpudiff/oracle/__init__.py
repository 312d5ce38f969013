"""The oracle: an op's float64 value and its budget, from one definition."""

from gpudiff.oracle import arithmetic, functions, movement, ordering, sums  # noqa: F401 (they register rules)
from gpudiff.oracle.model import Model
from gpudiff.oracle.reference import Expected, Input, Reference

__all__ = ["Expected", "Input", "Model", "Reference"]
