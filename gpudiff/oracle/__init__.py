"""The oracle: an op's float64 value and its budget, from one definition."""

# These register rules.
from gpudiff.oracle import (  # noqa: F401
    arithmetic,
    composite,
    fourier,
    functions,
    movement,
    ordering,
    products,
    softmax,
    sums,
    writing,
)
from gpudiff.oracle.precision import PrecisionModel
from gpudiff.oracle.reference import Expected, Input, Reference

__all__ = ["Expected", "Input", "PrecisionModel", "Reference"]
