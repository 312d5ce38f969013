"""Value patterns: the numbers that go into a tensor."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from gpudiff import decisive
from gpudiff.dtypes import F32, Array, DType, Shape
from gpudiff.parallel import in_shares

DRAWS = 2  # goes up whenever a seed gives other numbers, so that the gate does not take them for a baseline's
_WINDOW, _STARTS = 1 << 15, 1 << 16
ORDINARY = ("normal", "integers", "positions", "positive", "negative")


@dataclass(frozen=True)
class Domain:
    """Where an input is defined. Both ends belong to it."""

    low: float = -math.inf
    high: float = math.inf


@cache
def _halves() -> Array:
    """Two rows of normal numbers with a variance of 1/2."""
    rng = np.random.Generator(np.random.SFC64(0))
    return rng.standard_normal((2, _STARTS + _WINDOW), np.float32) * np.float32(math.sqrt(0.5))


@dataclass
class Draw:
    """One input that needs values."""

    rng: "np.random.Generator"  # quoted, as the module is slow to load
    shape: Shape
    dtype: DType
    pattern: str
    shapes: Mapping[str, Shape]  # of every input that is present
    attrs: Mapping[str, Any]  # with the op's defaults
    name: str = ""
    peers: Mapping[str, Shape] = field(default_factory=dict)  # the float inputs with this pattern, this one included

    def normal(self, room: Array | None = None) -> Array:
        """Sums of two windows, placed at random in two fixed rows. That is 30 times as fast as drawing each number."""
        values = np.empty(self.shape, np.float32) if room is None else room
        flat, (first, second) = values.reshape(-1), _halves()

        def fill(windows: Sequence[tuple[int, int]]) -> None:
            for start, bits in windows:
                part, a, b = flat[start : start + _WINDOW], bits % _STARTS, (bits >> 32) % _STARTS
                np.add(first[a : a + len(part)], second[b : b + len(part)], out=part)

        windows = [(start, self.rng.bit_generator.random_raw()) for start in range(0, flat.size, _WINDOW)]
        in_shares(fill, windows, at_least=32)
        return values

    def uniform(self, low: float, high: float) -> Array:
        return np.asarray(low + (high - low) * self.rng.random(self.shape))

    def whole(self, low: int, high: int) -> Array:
        """Integers from `low` to `high`, with both ends where there is room."""
        values = self.rng.integers(low, high, self.shape, endpoint=True)
        if values.size > 2:
            values.flat[self.rng.choice(values.size, 2, replace=False)] = low, high
        return values

    @property
    def far(self) -> float:
        """A mean far from 0, at which the dtype still resolves a spread of 1."""
        return min(3000.0, 0.2 / self.dtype.unit)


def _rows(values: Array) -> Array:
    return values.reshape(-1, values.shape[-1] if values.ndim else 1)


def _integers(draw: Draw) -> Array:
    # Never 0, so a lost term shows. Mostly positive, so long sums outgrow an f16 accumulator.
    return draw.rng.choice(np.array([-2, -1, 1, 2, 3, 4], np.float32), draw.shape)


def _positions(draw: Draw) -> Array:
    # A prime period, so that no tile size or stride maps an element onto its equal.
    start = draw.rng.integers(251)
    return np.resize(np.roll(np.arange(1, 252, dtype=np.float32), -start), draw.shape)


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


# Every op gets these, in this order. Earlier ones are plainer.
GENERAL: dict[str, Callable[[Draw], Array]] = {
    "normal": Draw.normal,
    "integers": _integers,
    "positions": _positions,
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
    "masked": lambda draw: _hidden(draw, -np.inf, whole_rows=False),
    "masked-lowest": lambda draw: _hidden(draw, draw.dtype.limits[0], whole_rows=False),
    "masked-rows": lambda draw: _hidden(draw, -np.inf, whole_rows=True),
    "lowest": lambda draw: _hidden(draw, draw.dtype.limits[0], whole_rows=True),
}
# On these, one term of a long sum decides an output. Ops that reduce get them.
DECISIVE: dict[str, Callable[[Draw], Array]] = {
    "balanced": decisive.balanced,
    "spikes": decisive.spikes,
    "opposed": lambda draw: GENERAL["positive" if draw.name == next(iter(draw.peers), "") else "negative"](draw),
}
PATTERNS = GENERAL | SPECIAL | DECISIVE


def generate(draw: Draw, domain: Domain | None = None, room: Array | None = None) -> Array:
    """The pattern's values in the dtype, inside the domain. They may be put straight into a dense `room`."""
    if draw.pattern == "normal" and draw.dtype is F32 and domain is None:
        return draw.normal(room)
    if draw.dtype.block > 1:
        return _blocks(draw)
    if not math.prod(draw.shape):
        return np.empty(draw.shape, draw.dtype.numpy)
    if not draw.dtype.is_float:
        return _codes(draw, domain)
    values = np.asarray(PATTERNS.get(draw.pattern, Draw.normal)(draw))
    return stored(values, draw.dtype) if domain is None else _folded(values, draw.dtype, domain)


def stored(values: Array, dtype: DType) -> Array:
    """Rounded to the dtype. Subnormals become 0, as a device may read them either way."""
    if dtype.is_float and dtype.tiny > 1e-30:
        values = np.where(np.abs(values) < dtype.tiny, 0, values)
    return np.asarray(values, dtype.numpy)


def _folded(values: Array, dtype: DType, domain: Domain) -> Array:
    """Values outside the domain are reflected into it, which keeps their spread."""
    low, high = max(domain.low, dtype.limits[0]), min(domain.high, dtype.limits[1])
    wide = values.astype(np.float64)
    edge = np.clip(wide, low, high)
    with np.errstate(invalid="ignore"):
        depth = np.nan_to_num(np.abs(wide - edge) % (2 * (high - low)))
    depth = np.minimum(depth, 2 * (high - low) - depth)
    result = stored(np.where(wide < low, low + depth, np.where(wide > high, high - depth, wide)), dtype)
    # Rounding to the dtype can step back out.
    for limit, inward in ((low, np.inf), (high, -np.inf)):
        outside = np.sign(limit - result.astype(np.float64)) == np.sign(inward)
        step = np.nextafter(result[outside], np.asarray(inward, dtype.numpy))
        result[outside] = np.where(result[outside] == 0, np.sign(inward) * dtype.tiny, step)
    return result


def _codes(draw: Draw, domain: Domain | None) -> Array:
    """Narrow integers take their whole range. Wide ones stay small enough to add and multiply."""
    low, high = draw.dtype.limits
    if domain is not None:
        low, high = max(low, domain.low), min(high, domain.high)
    bounded = domain is not None and math.isfinite(domain.high - domain.low)
    if draw.dtype.itemsize > 1 and not bounded:
        low, high = max(low, min(high, 0) - 100), min(high, max(low, 0) + 100)
    if math.prod(draw.shape) > 1 << 16:  # no int64 copy of a large table
        return draw.rng.integers(math.ceil(low), math.floor(high), draw.shape, draw.dtype.numpy, endpoint=True)
    return draw.whole(math.ceil(low), math.floor(high)).astype(draw.dtype.numpy)


def _blocks(draw: Draw) -> Array:
    """Every code and sub-scale at random, with a distinct scale for each block."""
    shape = draw.dtype.item_shape(draw.shape)
    raw = draw.rng.integers(256, size=(*shape, draw.dtype.itemsize), dtype=np.uint8)
    for offset in draw.dtype.scales:
        scales = draw.rng.uniform(0.1, 0.4, (*shape, 1)) / draw.dtype.block
        raw[..., offset : offset + 2] = scales.astype(np.float16).view(np.uint8)
    return raw.view(draw.dtype.numpy).reshape(shape)
