"""Sizes for the ranges that a goal leaves free.

A kernel branches on several conditions at once: one axis is above 8, another is a multiple of 32, the stride is 1.
So each range is drawn by itself, as if size cost nothing, and then some are cut down until the point is affordable.
"""

import bisect
import math
import random
from collections import Counter
from collections.abc import Callable, Collection, Iterator

from gpudiff.case import Point

Ranges = dict[str, list[int]]  # the sizes of each, in order

# The bounds of a draw. Kernels have paths for an axis of 1, and for one that is longer than any of their tiles.
_ONE, _SHORT, _TILES, _ANY = (0, 1), (2, 9), (65, 306), (2, 2047)
_AXIS, _BATCH = (_ONE, _TILES, _TILES, _ANY, _ANY), (_ONE, _ONE, _SHORT, _SHORT, _SHORT, _ANY)
# Fast paths want many plain values at once, so each point draws its own shares of them.
_LEAST_SHARES = (0.1, 0.4, 0.8)  # of the narrow ranges, such as strides, that are at their least
_ROUND_SHARES = (0.3, 0.3, 0.9)  # of the sizes that are powers of two
_FEW = 8  # values of a narrow range
_FAILURES = 3  # cuts of a range that save little or break `where`, before it is left alone


def draw_sizes(ranges: Ranges, batches: Collection[str], most: float, rng: random.Random) -> dict[str, int]:
    """Draw one of each range's sizes, up to `most`. A range that starts above that gives its first."""
    least_share, round_share = rng.choice(_LEAST_SHARES), rng.choice(_ROUND_SHARES)
    drawn = {}
    for name, sizes in ranges.items():
        choices = _between(sizes, sizes[0], most)
        if len(sizes) <= _FEW:
            drawn[name] = choices[0] if rng.random() < least_share else rng.choice(choices)
        else:
            bounds = rng.choice(_BATCH if name in batches else _AXIS)
            drawn[name] = _one_of(_between(choices, *bounds), rng.random() < round_share, rng)
    return drawn


def cut_down(
    point: Point, ranges: Ranges, batches: Collection[str], load: Callable[[Point], float], rng: random.Random
) -> tuple[float, Point]:
    """Shorten these ranges until the load is at most 1, if that can be done. Returns the load, and the point.

    The load of a point outside `where` is infinite.
    """
    now = load(point)
    # Some axes yield far more readily than others, so that a few stay long.
    yields = {name: (rng.random() ** 4 + 0.001) * (4 if name in batches else 1) for name in ranges}
    failures: Counter[str] = Counter()
    while now > 1:
        longer = [name for name in ranges if point[name] > max(ranges[name][0], 1) and failures[name] < _FAILURES]
        if not longer:
            break
        weights = [yields[name] * math.log(point[name] / 1.8) / 8 ** failures[name] for name in longer]
        (name,) = rng.choices(longer, weights)
        for cut in _cuts(point, name, ranges, now, rng):
            if (then := load(cut)) < math.inf:
                break
        if then < 0.9 * now:
            now, point = then, cut
        else:
            failures[name] += 1
    return now, point


def _cuts(point: Point, name: str, ranges: Ranges, load: float, rng: random.Random) -> Iterator[Point]:
    """Shorten a range as the load asks, but leave a few elements at first. Then try what `where` may want instead."""
    size, sizes = point[name], ranges[name]
    wanted = min(max(size / load, rng.uniform(2, 6)), size / 1.5)
    shorter = _one_of(_between(sizes, wanted / 2, wanted), size % 4 == 0, rng)
    yield point | {name: shorter}
    yield point | {other: shorter for other in ranges if point[other] == size and shorter in ranges[other]}
    if others := [other for other in point.values() if type(other) is int and shorter < other < size]:
        yield point | {name: sizes[min(bisect.bisect_left(sizes, rng.choice(others)), len(sizes) - 1)]}


def _between(sizes: list[int], low: float, high: float) -> list[int]:
    """Keep the sizes inside the bounds. If there is none, keep the last before them, or else the first of all."""
    end = bisect.bisect(sizes, high) or 1
    return sizes[min(bisect.bisect_left(sizes, low), end - 1) : end]


def _one_of(sizes: list[int], is_round: bool, rng: random.Random) -> int:
    powers = [size for size in sizes if size.bit_count() == 1] if is_round else []
    return rng.choice(powers or sizes)
