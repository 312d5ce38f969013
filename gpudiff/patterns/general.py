"""The patterns that every op gets, and those that an op asks for."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpudiff.formats import Array, Minifloat
from gpudiff.patterns.draw import Draw

ORDINARY = ("normal", "integers", "positions", "positive", "negative")
NAN, UNREAD = "nan", "unread"
MASKS = ("masked", "masked-lowest", "masked-rows", "lowest")


def _rows(values: Array) -> Array:
    return values.reshape(-1, values.shape[-1] if values.ndim else 1)


def _integers(draw: Draw) -> Array:
    # Never 0, so a lost term shows. Mostly positive, so long sums outgrow an f16 accumulator.
    return draw.rng.choice(np.array([-2, -1, 1, 2, 3, 4], np.float32), draw.shape)


def _positions(draw: Draw) -> Array:
    # A prime period, so that no tile size or stride maps an element onto its equal.
    start = draw.rng.integers(251)
    return np.resize(np.roll(np.arange(1, 252, dtype=np.float32), -start), draw.shape)


def _codes(draw: Draw) -> Array:
    """`positions`, but a float that cannot tell those apart gets each of its own numbers up to their size."""
    positions, dtype = _positions(draw), draw.dtype
    if not isinstance(dtype, Minifloat) or dtype.limits[0] > 0:
        return positions
    numbers = draw.rng.permutation(dtype.finite[np.abs(dtype.finite) <= 256])
    return np.asarray(numbers[positions.astype(np.intp) % len(numbers)])


def _outlier(draw: Draw) -> Array:
    values = draw.normal()
    rows = _rows(values)
    columns = draw.rng.integers(rows.shape[1], size=len(rows))
    columns[-1] = rows.shape[1] - 1  # the element that a wrong tail loses
    rows[np.arange(len(rows)), columns] = draw.rng.uniform(1000, 2000, len(rows))
    rows[:-1][draw.rng.random(len(rows) - 1) < 0.25] *= -1
    return values


def _cancelling(draw: Draw) -> Array:
    """A run of large values, then the same run negated: partial sums are far above the total."""
    values = np.atleast_1d(draw.normal() + 190)
    half = values.shape[-1] // 2
    values[..., half : 2 * half] = -values[..., :half]
    return values.reshape(draw.shape)


def _sparse(draw: Draw) -> Array:
    values = np.where(draw.rng.random(draw.shape) < 0.5, draw.normal(), 0)
    if values.ndim > 1 and values.size > values.shape[-1]:
        values.reshape(-1, values.shape[-1])[0] = 0
    return values


def _extremes(draw: Draw) -> Array:
    low, high = draw.dtype.limits
    special = [low, high, low / 2, high / 2, draw.dtype.tiny, -draw.dtype.tiny, 0.0, 1.0, -1.0]
    values = np.asarray(draw.rng.choice(special, draw.shape))
    # Rows at one end of the range show a maximum or minimum that starts short of that end.
    rows = _rows(values)
    rows[1::4] = draw.rng.choice([low, low / 2], rows[1::4].shape)
    rows[2::4] = draw.rng.choice([high, high / 2], rows[2::4].shape)
    return values


def _hidden(draw: Draw, hidden: float, whole_rows: bool) -> Array:
    """Masked logits: scattered, a leading run, all but one, and sometimes a whole row."""
    values = draw.normal()
    rows = _rows(values)
    width = rows.shape[1]
    column = np.arange(width)
    keep = draw.rng.integers(width // 2, width, (len(rows), 1))
    form = draw.rng.integers(3, size=(len(rows), 1))
    mask = np.where(form == 0, draw.rng.random(rows.shape) < 0.5, np.where(form == 1, column < keep, True))
    mask &= column != keep
    if whole_rows:
        mask[::2] = True
    rows[mask] = hidden
    return values


def _marked(draw: Draw, marks: list[float]) -> Array:
    """The marks in turn, one in every other row: at its end, at its start or anywhere. The rest must not catch it."""
    values = draw.normal()
    rows = _rows(values)[::2]
    kinds = (np.arange(len(rows)) + draw.rng.integers(3)) % 3
    choices: list[Any] = [rows.shape[1] - 1, 0, draw.rng.integers(rows.shape[1], size=len(rows))]
    rows[np.arange(len(rows)), np.choose(kinds, choices)] = np.resize(marks, len(rows))
    return values


# Every op gets these, in this order. Earlier ones are plainer.
GENERAL: dict[str, Callable[[Draw], Array]] = {
    "normal": Draw.normal,
    "integers": _integers,
    "positions": _codes,
    "positive": lambda draw: np.abs(draw.normal()) + 0.5,
    "negative": lambda draw: -np.abs(draw.normal()) - 0.5,
    "sparse": _sparse,
    "constant": lambda draw: np.full(draw.shape, draw.rng.uniform(0.5, 4), np.float32),
    "small": lambda draw: draw.normal() * 1e-3,
    "wide": lambda draw: draw.normal() * 10,
    "large": lambda draw: draw.normal() * 200,
    "huge": lambda draw: np.clip(draw.normal(), -6, 6) * 1e4,
    "outlier": _outlier,
    "shifted": lambda draw: draw.normal() + draw.far,
    "sunken": lambda draw: draw.normal() - draw.far,
    "cancelling": _cancelling,
}
# These suit only some ops, which ask for them.
SPECIAL: dict[str, Callable[[Draw], Array]] = {
    "extremes": _extremes,
    "halves": lambda draw: (_positions(draw) - 126) / 2,  # ties for rounding, of both signs and parities
    # Squares of these fit f32, but their products do not.
    "vast": lambda draw: np.clip(draw.normal(), -6, 6) * min(1e11, draw.dtype.limits[1] / 6),
    "masked": lambda draw: _hidden(draw, -np.inf, whole_rows=False),
    "masked-lowest": lambda draw: _hidden(draw, draw.dtype.limits[0], whole_rows=False),
    "masked-rows": lambda draw: _hidden(draw, -np.inf, whole_rows=True),
    "lowest": lambda draw: _hidden(draw, draw.dtype.limits[0], whole_rows=True),
    NAN: lambda draw: _marked(draw, [np.nan]),
    "inf": lambda draw: _marked(draw, [np.inf, -np.inf]),
    UNREAD: Draw.normal,  # the poison follows once all the inputs are drawn
}
# These give each row a form. A row runs along the op's axes.
ROWWISE = {"sparse", "outlier", "cancelling", "extremes", *MASKS, NAN, "inf"}
