"""The figures that sum up an output's errors, for the test of typical error."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpudiff.formats import Array
from gpudiff.judge.compare import CAP, Target
from gpudiff.oracle.quick import highest, lowest

_BANDS, _BAND_ELEMENTS = 8, 256
# The first few of `Figures.squares`. Bands of rows follow, and then bands of columns.
WHOLE, UNWEIGHTED, ELEMENT, ROW, COLUMN = range(5)


class Figures(NamedTuple):
    squares: Array  # sums of squared errors, over the whole output and over slices of it
    bias: float  # the error that is in proportion to the true values, as a share of them


def flat(blocks: Sequence[Array]) -> Array:
    return np.concatenate([np.ravel(block) for block in blocks], dtype=np.float64)


class Statistics:
    """Sums up the errors in some blocks of one output. They count in budgets, so no element drowns the others."""

    def __init__(self, targets: Sequence[Target]) -> None:
        value, budget = flat([t.value for t in targets]), flat([t.budget for t in targets])
        widths = {target.value.shape[-1:] for target in targets}
        self.width = max(widths.pop(), default=1) if len(widths) == 1 else value.size
        self.floor = max(target.floor for target in targets)
        self.counted = (budget > self.floor) & (budget < np.inf) & np.isfinite(value)
        if any(target.overflows is not None for target in targets):
            overflows = [np.zeros(t.value.shape) if t.overflows is None else t.overflows for t in targets]
            self.counted &= flat(overflows) == 0
        self._left_out = np.flatnonzero(~self.counted)
        self.value, self.budget, self.weight = value, budget, 1 / budget
        for array in (self.value, self.budget, self.weight):
            array[self._left_out] = 0
        self.scale = max(highest(value), -lowest(value)) or 1.0  # keeps squares finite
        signal = self.value * self.weight
        self.signal = float(np.vdot(signal, signal)) or 1.0  # the `squares[WHOLE]` of an output of zeros
        self.slope = signal / self.signal
        bands = min(_BANDS, value.size // _BAND_ELEMENTS)
        self.edges = [_edges(length, bands) for length in (value.size // self.width, self.width)]

    def shares(self, values: Array, most: float = CAP) -> Array:
        """Each element's error over its budget, with its sign."""
        shares: Array = (values - self.value) * self.weight
        np.fmax(np.fmin(shares, most, out=shares), -most, out=shares)
        shares[self._left_out] = 0
        return shares

    def of(self, values: Array, most: float = CAP) -> Figures:
        shares = self.shares(values, most)
        plain, squares = shares * self.budget / self.scale, np.square(shares).reshape(-1, self.width)
        lines = squares.sum(1), squares.sum(0)
        overall = [lines[0].sum(), np.vdot(plain, plain), squares.max(), lines[0].max(), lines[1].max()]
        bands = [np.add.reduceat(line, edges[:-1]) for line, edges in zip(lines, self.edges, strict=True)]
        return Figures(np.concatenate([overall, *bands]), float(np.vdot(shares, self.slope)))

    def weights(self, figure: int, values: Array) -> tuple[Array, str]:
        """What each error is multiplied by in one of the `squares`, and where that figure looks."""
        if figure == UNWEIGHTED:
            return self.counted / self.scale, ""
        squares = np.square(self.shares(values)).reshape(-1, self.width)
        row, column = divmod(int(squares.argmax()), self.width)
        places: list[tuple[Any, str]] = [(np.s_[:, :], ""), (np.s_[:, :], ""), (np.s_[row, column], " at one element")]
        places += [(np.s_[squares.sum(1).argmax(), :], " in one row")]
        places += [(np.s_[:, squares.sum(0).argmax()], " in one column")]
        rows, columns = (map(slice, edges[:-1], edges[1:]) for edges in self.edges)
        places += [(np.s_[band, :], " in some rows") for band in rows]
        places += [(np.s_[:, band], " in some columns") for band in columns]
        chosen = np.zeros(squares.shape)
        chosen[places[figure][0]] = 1
        return chosen.ravel() * self.weight, places[figure][1]


def _edges(length: int, bands: int) -> Array:
    return np.unique(np.linspace(0, length, max(bands, 1) + 1).astype(int))
