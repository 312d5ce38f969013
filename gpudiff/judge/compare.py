"""One output against its expected values, a block at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpudiff.formats import F32, F64, Array, DType
from gpudiff.oracle import Expected
from gpudiff.oracle.quick import highest, lowest
from gpudiff.oracle.reference import Region
from gpudiff.results.model import Element, Number

CAP = 1e30  # of an error over its budget, so that results stay finite
# Errors below this share of the largest output never fail: a clamped exp is not a bug.
_FLOOR = F32.unit**2
_EXACT = 1e-300  # a budget of 0 that can be divided by
_GROSS = 0.1  # of the true value
_FEW_BYTES = 4  # among many wrong ones, fewer than these may equal the poison by chance
# Errors up to these need no test of typical error, which would cost a simulation.
_SHORT_SUMS = 4  # slack, in f32: the bound is then as sharp
_TYPICAL_RMS, _TYPICAL_WORST = 1, 5  # times the budget over the slack
_F32_RMS, _F32_WORST = 3 * F32.unit, 16 * F32.unit  # of the values' RMS, and of the largest
_STORE = 1.1  # units of roundoff, in a narrow output


class Target:
    """A block of expected values, made ready once for all the kernels and devices that share it."""

    def __init__(self, expected: Expected, dtype: DType) -> None:
        self.dtype, self.accept, self.trace = dtype, expected.accept, expected.trace
        self.overflows = expected.overflows
        value, budget = expected.value, expected.budget
        size = np.abs(value, dtype=np.float64)
        self.top, widest = highest(size), highest(budget)
        self.unjudged: Array | None = None
        self.infinite = not self.top < math.inf
        if self.infinite or not widest < math.inf or self.overflows is not None:
            self.unjudged = ~(budget < np.inf) | (np.isnan(value) & (budget != 0))
            budget = np.where(self.unjudged, np.inf, budget)
            finite = ~self.unjudged & (size < np.inf)
            if self.overflows is not None:  # a masked score must not set the scale for the others
                finite &= ~self.overflows
            self.top, widest = float(size.max(initial=0, where=finite)), float(budget.max(initial=0, where=finite))
        self.value = value
        self.floor = floor = max(_FLOOR * self.top, _EXACT) if widest and dtype.is_float else _EXACT
        self.budget = budget if lowest(budget, floor) >= floor else np.maximum(budget, floor)
        self.blunt = dtype is F64 and widest > 0
        self.judged = value.size - (0 if self.unjudged is None else int(self.unjudged.sum()))
        self.tells_from_zero = widest < self.top or bool((size > self.budget).any())
        self.tells_from_zero |= self.infinite and bool((~np.isfinite(value) & (self.budget < np.inf)).any())

    def errors(self, actual: Array) -> Array:
        """0 where an element is not judged; NaN or infinite where a finite number was due."""
        value = self.accept(actual) if self.accept else self.value
        if value.dtype.kind in "iu":  # float64 cannot tell large integers apart
            return np.where(actual == value, 0.0, np.maximum(np.abs(actual.astype(np.float64) - value), 1))
        errors: Array = actual.astype(np.float64)
        errors -= value
        np.abs(errors, out=errors)
        if self.infinite or self.overflows is not None:
            at_the_end = actual.astype(np.float64) * np.sign(value) >= self.dtype.limits[1]
            errors[(actual == value) | (np.isnan(value) & ~np.isfinite(actual))] = 0
            if not self.dtype.coarse:  # WGSL has no infinities to rely on, so the end of the range will do for one
                errors[np.isinf(value) & at_the_end] = 0
            if self.overflows is not None:  # a step that overflows too may give NaN
                errors[self.overflows & (at_the_end | np.isnan(actual))] = 0
        if self.unjudged is not None:
            errors[self.unjudged] = 0
        return errors

    def is_plainly_typical(self, errors: Array, largest: float, worst: float, squares: float, narrow: bool) -> bool:
        """Whether the errors are no more than the most accurate kernels make. `narrow` steps have wide budgets."""
        slack, value = self.trace.slack, self.value
        if not largest or not self.dtype.is_float or self.dtype.coarse:
            return True
        if self.dtype.unit > F32.unit:
            allowed = np.maximum(np.abs(value), self.dtype.tiny) * (_STORE * self.dtype.unit)
            return not (errors > allowed + _F32_WORST * self.top).any()
        if not narrow and slack <= _SHORT_SUMS:
            return True
        if not narrow and worst * slack <= _TYPICAL_WORST and squares * slack**2 <= _TYPICAL_RMS * errors.size:
            return True
        if self.unjudged is not None:
            value = np.where(self.unjudged | ~np.isfinite(value), 0, value)
        return bool(largest <= _F32_WORST * self.top and np.vdot(errors, errors) <= _F32_RMS**2 * np.vdot(value, value))

    def ratios(self, errors: Array) -> Array:
        return np.asarray(np.fmin(errors / self.budget, CAP))

    def element(self, region: Region, actual: Array, flat: int) -> Element:
        at = np.unravel_index(flat, actual.shape)
        starts = [cut.start for cut in region] + [0] * actual.ndim
        budget = self.budget[at] if self.budget[at] > _EXACT else 0
        value = self.accept(actual) if self.accept else self.value
        index = [int(i + start) for i, start in zip(at, starts, strict=False)]
        return Element(index, number(value[at]), number(actual[at]), number(budget))


def number(value: float) -> Number:
    return float(value) if math.isfinite(value) else str(float(value))


class Miss(NamedTuple):
    """The element that best explains a failure."""

    severity: tuple[int, float]
    reason: str
    element: Element
    bits: int


class Excess(NamedTuple):
    """Errors that are each inside their budget, and together too large.

    Over the regions, the weighted errors add up to more than `limit`: as they are if `signed`, and else squared.
    """

    words: str
    regions: Sequence[Region]
    weights: Array  # flat
    limit: float
    signed: bool


@dataclass
class Comparison:
    poison: Array | None  # what an unwritten element still holds
    narrow: bool = False  # its model allows some rounding that is coarser than f32's
    elements: int = 0
    judged: int = 0
    wrong: int = 0
    worst: float = 0.0
    squares: float = 0.0
    largest_error: float = 0.0
    top: float = 0.0
    tells_from_zero: bool = False
    miss: Miss | None = None
    suspect: bool = False  # its errors need the test of typical error
    excess: Excess | None = None
    left_f16: bool = False  # a step or a constant is outside f16's range
    blunt: bool = False  # it is f64, and has a budget, which is that of f32 arithmetic

    def add(self, target: Target, region: Region, actual: Array) -> None:
        self.elements += actual.size
        self.judged += target.judged
        self.top = max(self.top, target.top)
        self.tells_from_zero |= target.tells_from_zero
        self.blunt |= target.blunt
        errors = target.errors(actual)
        largest = highest(errors)
        self.largest_error = max(self.largest_error, largest if largest < math.inf else math.inf)
        ratios = errors / target.budget
        worst = highest(ratios)
        if not worst <= 1 or target.unjudged is not None or actual.dtype == bool:
            ratios = self.ratios(target, actual)
            worst = highest(ratios)
            if worst > 1:
                self._note(target, region, actual, ratios)
        self.worst = max(self.worst, worst)
        self.squares += (squares := float(np.vdot(ratios, ratios)))
        self.left_f16 |= target.trace.outgrew_f16 or target.trace.vanished_in_f16
        if not (self.miss or self.suspect):
            self.suspect = not target.is_plainly_typical(errors, largest, worst, squares, self.narrow)

    def merge(self, later: "Comparison") -> None:
        for name in ("elements", "judged", "wrong", "squares"):
            setattr(self, name, getattr(self, name) + getattr(later, name))
        for name in ("worst", "largest_error", "top", "tells_from_zero", "suspect", "left_f16", "blunt"):
            setattr(self, name, max(getattr(self, name), getattr(later, name)))
        self.miss = max(filter(None, (self.miss, later.miss)), key=lambda miss: miss.severity, default=None)

    def ratios(self, target: Target, actual: Array) -> Array:
        """Each element's error over its budget, finite."""
        ratios = target.ratios(target.errors(actual))
        # An element that is not judged must still be written. A fill of 16 bits could be a real value.
        if target.unjudged is not None and self.poison is not None and target.dtype in (F32, F64):
            ratios[target.unjudged & (actual.view(self.poison.dtype) == self.poison)] = CAP
        if self.poison is not None and actual.dtype == bool:  # every byte but 0 reads as true, and so does the poison
            ratios[actual.view(np.uint8) == self.poison] = CAP
        return ratios

    def _note(self, target: Target, region: Region, actual: Array, ratios: Array) -> None:
        wrong, bits = ratios > 1, actual.view(f"u{actual.itemsize}")
        self.wrong += int(np.count_nonzero(wrong))
        kinds = {"value": wrong, "nonfinite": wrong & ~np.isfinite(actual)}
        # A byte has so few NaNs that the poison's is also the one that an overflow gives.
        if self.poison is not None and not (target.dtype.coarse and np.isnan(self.poison.view(actual.dtype))):
            kinds["unwritten"] = wrong & (bits == self.poison)
            # A narrow fill is also a number that a wrong kernel can hit by chance.
            chance = max(actual.size / 100, _FEW_BYTES if actual.itemsize == 1 else 0)
            if actual.itemsize < 4 and kinds["unwritten"].sum() < min(wrong.sum() / 2, chance):
                del kinds["unwritten"]
        rank, (reason, chosen) = [kind for kind in enumerate(kinds.items()) if kind[1][1].any()][-1]
        flat = int(np.where(chosen, ratios, 0).argmax())
        severity = (rank, float(ratios.flat[flat]))
        if self.miss is None or severity > self.miss.severity:
            self.miss = Miss(severity, reason, target.element(region, actual, flat), int(bits.flat[flat]))

    @property
    def failed(self) -> bool:
        return bool(self.miss or self.excess)

    @property
    def is_gross(self) -> bool:
        """Whether it is as wrong as an overflow makes it."""
        if self.miss is None:
            return self.largest_error > _GROSS * self.top
        expected, actual = float(self.miss.element.expected), float(self.miss.element.actual)
        return self.miss.reason != "unwritten" and not abs(actual - expected) < _GROSS * abs(expected)

    @property
    def passes_zeros(self) -> bool:
        return bool(self.top and not self.tells_from_zero)

    @property
    def weakness(self) -> str | None:
        """Why passing would be no evidence."""
        if 2 * self.judged < self.elements:
            return "most elements overflow or have no bounded budget"
        return "an output of zeros would be inside the budget" if self.passes_zeros else None

    def ulp(self, dtype: DType) -> float:
        spacing = math.ldexp(dtype.unit, math.frexp(max(self.top, dtype.tiny))[1]) if dtype.is_float else 1
        return min(self.largest_error / spacing, CAP)
