"""How accurate each API says that its functions are.

Each entry is the API's own figure or, where that is worse, the cost of a formula that kernels use instead:
    divide: a reciprocal, then a product          sqrt: x * rsqrt(x)
    exp: exp2(x * log2(e)), two roundings of x    tanh: 1 - 2 / (exp(2x) + 1), accurate only in absolute terms
    erf: Abramowitz and Stegun 7.1.26, good to 1.5e-7 before rounding
`pow`, `sinh` (with cosh) and `tan` always get the budget of their formulas. An entry adds to that.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from gpudiff.formats import F16, F32


class Accuracy(NamedTuple):
    """The error of a function f(x): (ulps + ulps_per_x * |x|) ULP, plus absolute + absolute_per_x * |x|."""

    ulps: float
    ulps_per_x: float = 0
    absolute: float = 0
    absolute_per_x: float = 0

    def or_worse(self, other: "Accuracy") -> "Accuracy":
        return Accuracy(*map(max, self, other))

    def in_f16(self) -> "Accuracy":
        """Returns the accuracy of this f32 function once its result is rounded to f16."""
        ratio = F32.unit / F16.unit
        return self._replace(ulps=self.ulps * ratio + 0.5, ulps_per_x=self.ulps_per_x * ratio)


Table = dict[str, Accuracy]
Overrides = tuple[tuple[str, Accuracy], ...]

# WGSL, "Accuracy of Concrete Floating Point Expressions".
_WGSL = {
    "basic": Accuracy(1),  # "correctly rounded" there means either neighbour
    "divide": Accuracy(2.5 + 1),
    "sqrt": Accuracy(2 + 2.5),  # as 1 / inverseSqrt(x)
    "exp": Accuracy(3, ulps_per_x=2),
    "log": Accuracy(3, absolute=2**-21),
    "tanh": Accuracy(2 * 4 + 2.5, ulps_per_x=2 * 2, absolute=1e-5),  # as sinh / cosh, each from exp
    # Unbounded outside [-pi, pi]. Hardware multiplies by 1 / 2pi first, which costs up to 2 ULP of x.
    "sin": Accuracy(0, absolute=2**-11, absolute_per_x=2**-22),
    "erf": Accuracy(4, absolute=2**-19),  # not in WGSL
    "atan": Accuracy(4096),
    "asin": Accuracy(4096, absolute=6.81e-5),  # and acos: as atan2, or that absolute error
}
_WGSL_F16 = _WGSL | {
    "exp": Accuracy(1, ulps_per_x=2),
    "log": Accuracy(3, absolute=2**-7),
    "tanh": Accuracy(2 * 2 + 2.5, ulps_per_x=2 * 2, absolute=2**-8),
    "sin": Accuracy(0, absolute=2**-7, absolute_per_x=2**-9),
    "erf": Accuracy(4, absolute=2**-7),
    "atan": Accuracy(5),
    "asin": Accuracy(5, absolute=3.91e-3),
}
# OpenCL C 3.0, "Relative Error as ULPs": the tables for single and half precision, in the full and embedded profiles.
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
    "asin": Accuracy(4),
}
_OPENCL_F16 = {
    "basic": Accuracy(0.5),
    "divide": Accuracy(1 + 0.5),
    "sqrt": Accuracy(1.5),
    "exp": Accuracy(2, ulps_per_x=1),
    "log": Accuracy(2),
    "tanh": Accuracy(2, absolute=2**-8),
    "sin": Accuracy(2),
    "erf": Accuracy(4, absolute=2**-7),
    "atan": Accuracy(2),
    "asin": Accuracy(2),
}
_EMBEDDED = _OPENCL | {
    "divide": Accuracy(3 + 0.5),
    "sqrt": Accuracy(4 + 0.5),
    "exp": Accuracy(4, ulps_per_x=1),
    "log": Accuracy(4),
}
_EMBEDDED_F16 = _OPENCL_F16 | {
    "exp": Accuracy(3, ulps_per_x=1),
    "log": Accuracy(3),
    "tanh": Accuracy(3, absolute=2**-8),
    "atan": Accuracy(3),
    "asin": Accuracy(3),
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
    "asin": Accuracy(2.5),
}
# Frameworks and runtimes state no figures. These cover OpenCL's and CUDA's, and the polynomials that CPUs vectorise.
_IEEE = _OPENCL | {
    "log": Accuracy(4, absolute=2**-22),
    "tanh": Accuracy(5, absolute=2**-21),
    "sin": Accuracy(4, absolute=2**-23),
    "asin": Accuracy(4, absolute=2**-22),
}

# WGSL's figures are those of GPU hardware, and cover CUDA's intrinsics, but for __tanhf with its 2^-11.
FAST = _WGSL | {"tanh": Accuracy(4096, absolute=1e-5)}
# OpenCL's table for unsafe math. It gives 8192 ULP to a function that is not derived from its formula.
_RELAXED = FAST | {"exp": Accuracy(4, ulps_per_x=2), "log": Accuracy(4, absolute=2**-21)}
_RELAXED |= {"tanh": Accuracy(8192, absolute=1e-5)} | dict.fromkeys(("pow", "sinh", "tan"), Accuracy(8192))


class Api(NamedTuple):
    single: Table
    half: Table
    fast: Table = FAST  # under `fast_math`
    ieee: bool = True  # it has infinity and NaN
    truncates_f16: bool = False  # a conversion may give either neighbour
    flushes_f16: bool = False
    rounds_division: bool = False  # correctly, so that dividing by a power of two is exact
    reassociates: bool = False  # its compiler may turn (a - b) * c into a * c - b * c


APIS = {
    "ieee": Api(_IEEE, _OPENCL_F16, rounds_division=True),
    "cuda": Api(_CUDA, _OPENCL_F16, rounds_division=True),  # its half functions widen, and have no table
    "opencl": Api(_OPENCL, _OPENCL_F16, _RELAXED, flushes_f16=True),
    "opencl-embedded": Api(_EMBEDDED, _EMBEDDED_F16, _RELAXED, ieee=False, flushes_f16=True),
    "wgsl": Api(_WGSL, _WGSL_F16, ieee=False, truncates_f16=True, flushes_f16=True),
    # wgpu leaves Metal's fast math on. WGSL's figures cover its functions.
    "metal": Api(_WGSL, _WGSL_F16, ieee=False, truncates_f16=True, flushes_f16=True, reassociates=True),
}

_FAMILIES = {"recip": ["divide"], "fdivide": ["divide"], "rsqrt": ["sqrt"], "cos": ["sin"], "sincos": ["sin"]}
_FAMILIES |= {"tan": ["sin", "divide"], "pow": ["exp", "log"], "powr": ["exp", "log"]}
_NAMES = "sincos|sin|cos|tanh|tan|exp|log|powr|pow|rsqrt|sqrt|recip|f?divide"
_ROUGH_CALL = re.compile(rf"\b(?:(native|half)_({_NAMES})(?:2|10)?|__({_NAMES})(?:2|10)?f)\s*\(")


def overrides(source: str, options: Iterable[str]) -> Overrides:
    """The functions that a kernel asks to have less accurately: by OpenCL's prefixes, CUDA's intrinsics or a flag."""
    found = {("divide", Accuracy(2.5 + 0.5))} if any(o.endswith("-prec-div=false") for o in options) else set()
    for prefix, opencl, cuda in _ROUGH_CALL.findall(source):
        for name in _FAMILIES.get(opencl or cuda, [opencl or cuda]):
            # `native_` has no stated accuracy, and is the hardware's own.
            found.add((name, Accuracy(8192).or_worse(FAST[name]) if prefix == "half" else FAST[name]))
    return tuple(sorted(found))
