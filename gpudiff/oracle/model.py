"""What a correct kernel may lose at each step: the API's accuracy at the declared precision."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from gpudiff.dtypes import DTYPES, F32, DType


class Accuracy(NamedTuple):
    """The error of a function f(x): (ulps + ulps_per_x * |x|) ULP, plus absolute + absolute_per_x * |x|."""

    ulps: float
    ulps_per_x: float = 0
    absolute: float = 0
    absolute_per_x: float = 0


# Each entry is the API's own figure or, where that is worse, the cost of a formula that kernels use instead:
#   divide: a reciprocal, then a product          sqrt: x * rsqrt(x)
#   exp: exp2(x * log2(e)), two roundings of x    tanh: 1 - 2 / (exp(2x) + 1), accurate only in absolute terms
#   erf: Abramowitz and Stegun 7.1.26, good to 1.5e-7 before rounding

# WGSL, section 15.7.4.1 "Accuracy of Concrete Floating Point Expressions".
_WGSL = {
    "basic": Accuracy(1),  # "correctly rounded" there means either neighbour
    "divide": Accuracy(2.5 + 1),
    "sqrt": Accuracy(2 + 2.5),  # as 1 / inverseSqrt(x)
    "exp": Accuracy(3, ulps_per_x=2),
    "log": Accuracy(3, absolute=2**-21),
    "tanh": Accuracy(5, absolute=1e-5),
    # Unbounded outside [-pi, pi]. Hardware multiplies by 1 / 2pi in f32 first, which costs up to 2 ULP of x.
    "sin": Accuracy(0, absolute=2**-11, absolute_per_x=2**-22),
    "erf": Accuracy(4, absolute=2**-19),  # not in WGSL
    "atan": Accuracy(4096),
}
# OpenCL C 3.0, section 7.4 "Relative Error as ULPs", the full profile's table for single precision.
_OPENCL = {
    "basic": Accuracy(0.5),
    "divide": Accuracy(2.5 + 0.5),
    "sqrt": Accuracy(3),
    "exp": Accuracy(3, ulps_per_x=1),
    "log": Accuracy(3),
    "tanh": Accuracy(5, absolute=2**-22),
    "sin": Accuracy(4),
    "erf": Accuracy(16, absolute=2**-20),
    "atan": Accuracy(5),
}
# CUDA C++ Programming Guide, "Mathematical Functions", single precision. It counts from the rounded result: + 0.5.
_CUDA = {
    "basic": Accuracy(0.5),
    "divide": Accuracy(0.5 + 0.5),
    "sqrt": Accuracy(2.5 + 0.5),
    "exp": Accuracy(2.5, ulps_per_x=1),
    "log": Accuracy(1.5),
    "tanh": Accuracy(2.5, absolute=2**-22),
    "sin": Accuracy(2.5),
    "erf": Accuracy(2.5, absolute=2**-20),
    "atan": Accuracy(2.5),
}
# WGSL's figures are those of GPU hardware, and cover OpenCL's relaxed math and CUDA's intrinsics.
# PTX's tanh.approx.f32 is the exception, with a relative error of 2^-11.
_FAST = _WGSL | {"tanh": Accuracy(4096, absolute=1e-5)}
APIS = {"wgsl": _WGSL, "opencl": _OPENCL, "cuda": _CUDA}

# Unit roundoff of the formats that only the operands of a product take. Tensor cores truncate to tf32.
OPERAND_UNITS = {"tf32": 2.0**-10, "q8": 1 / 254 + 2.0**-11}


@dataclass(frozen=True)
class Model:
    """Kernels with equal models share one evaluation of the oracle."""

    api: str
    accumulate: DType = F32
    intermediates: DType = F32
    operands: str = "f32"
    truncates: bool = False
    fast_math: bool = False
    relative: float = 0.0  # a declared approximation
    absolute: float = 0.0

    def accuracy(self, function: str) -> Accuracy:
        found = (_FAST if self.fast_math else APIS[self.api])[function]
        if self.intermediates is not F32 and found.absolute:
            found = found._replace(
                absolute=16 * self.intermediates.unit,  # WGSL gives 2^-7 for f16
                absolute_per_x=found.absolute_per_x * self.intermediates.unit / F32.unit,  # range reduction, too
            )
        return found

    @cached_property
    def ulp(self) -> float:
        """The most that one ULP of an intermediate can be, relative to it."""
        return 2 * self.intermediates.unit

    @cached_property
    def step(self) -> float:
        """The relative error of one + - or *."""
        return self.ulp if self.truncates else self.accuracy("basic").ulps * self.ulp

    def conversion(self, dtype: DType) -> float:
        """The relative error of rounding to a dtype. WGSL and OpenCL may truncate to f16."""
        either_neighbour = self.truncates or (dtype is DTYPES["f16"] and self.api != "cuda")
        return dtype.unit * (2 if either_neighbour else 1)

    @cached_property
    def exact_up_to(self) -> float:
        """Integers up to this are added and multiplied without rounding, in any order."""
        return 0 if self.fast_math else 1 / max(self.accumulate.unit, self.intermediates.unit)
