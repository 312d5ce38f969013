"""A simulated kernel that makes every rounding that its model allows. Its errors are the typical ones.

It is the op itself, run on values that are really rounded. So errors that a row shares, or that equal
values repeat, add up as they do in a kernel.
"""

import math
from collections.abc import Hashable
from typing import Literal

import numpy as np

from gpudiff.formats import F16, F64, Array, DType

# literal:  rounds to the type's own numbers, as a kernel that follows the op step by step does.
# shuffled: rounds to a grid that is as coarse, but stretched. Each is one draw of another kernel's luck.
# leaning:  does not round, but makes the errors that need not average out: of functions, constants and truncation.
Kind = Literal["literal", "shuffled", "leaning"]

_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples spread evenly
_EXPONENT = 0x7FF << 52  # the bits of a float64


class Simulation:
    def __init__(self, kind: Kind, number: int) -> None:
        self.kind, self.number, self.leans = kind, number, kind == "leaning"
        self.stretch = 0.5 ** ((number + 1) * _GOLDEN % 1) if kind == "shuffled" else 1.0
        self._causes: dict[Hashable, int] = {}

    def rounded(self, values: Array, dtype: DType) -> Array:
        """Rounds values to the dtype's precision. Nothing overflows."""
        if self.leans:
            return values
        stretched = values * self.stretch
        if dtype is F16:  # numpy's own conversion overflows, and takes 40 times as long over a subnormal
            result = rounded_to_bits(stretched, F16.mantissa, F16.tiny)
        else:
            result = stretched.astype(dtype.numpy).astype(np.float64)
        result /= self.stretch
        return np.asarray(result)

    def noise(self, key: Array) -> Array | float:
        """Uniform between -1 and 1. Equal keys get equal noise, as equal values round alike."""
        if self.leans:
            return 0.0
        bits = np.asarray(key * (self.stretch * math.pi + self.number)).view(np.int64)
        return np.asarray((bits << 12 + 22) * 2.0**-63)  # what lies below f32's last place

    def normal(self, key: Array) -> Array:
        """As `noise`, with a deviation of 1. It is logistic, so its tails are longer than a normal one's."""
        return np.asarray(np.arctanh(np.clip(self.noise(key), -0.9999, 0.9999)) * (2 * math.sqrt(3) / math.pi))

    def lean(self, cause: Hashable) -> int:
        """The direction of a lasting error. Across the simulations, two causes both agree and disagree.

        In the first, all lean towards zero. Truncation always does, and so nothing cancels it there.
        """
        place = self._causes.setdefault(cause, len(self._causes))
        return 1 if (2 * place) >> self.number & 1 else -1


def rounded_to_bits(values: Array, mantissa: int, tiny: float = F64.tiny) -> Array:
    """Rounds float64 values to so many bits after the point. Below `tiny` the spacing gets no finer."""
    powers_of_two = (values.view(np.int64) & _EXPONENT).view(np.float64)
    spacing = powers_of_two.clip(tiny, 2.0**1023) * 0.5**mantissa
    return np.asarray(np.rint(values / spacing) * spacing)
