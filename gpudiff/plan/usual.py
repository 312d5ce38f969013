"""Points like those of real models: sizes that are 1 or a power of two all at once, and attrs near their least.

Kernels keep their fast paths for these, and a plan of awkward sizes would seldom meet all the conditions of one.
"""

import itertools
import random
from collections.abc import Iterator

from gpudiff.case import Case, Point
from gpudiff.case.schema import Range
from gpudiff.plan.extent import extent
from gpudiff.plan.large import host_ranges
from gpudiff.plan.scope import Scope
from gpudiff.plan.sizes import is_narrow

_SMALL_POINTS = {"normal": 40, "deep": 400}  # at most
_ATTEMPTS = 8  # for each of those, to meet `where`
_SMALL_SIZES, _SMALL_WORK = (1, 1, 4, 4, 8, 16, 32, 64), 1 << 16
_LONG, _LARGE_ELEMENTS, _LARGE_WORK = 2048, 1 << 19, 1 << 22


def usual_points(case: Case, effort: str) -> list[Point]:
    """Choose some small points, and for each wide range a large one at which it is the longest."""
    spans = host_ranges(case)
    if len(spans) < 2 or effort not in _SMALL_POINTS:
        return []
    rng = random.Random(0)
    count = min(_SMALL_POINTS[effort], 2 << len(spans))
    drawn = (_point(case, _small(spans, rng), rng) for _ in range(_ATTEMPTS * count))
    points = list(itertools.islice((point for point in drawn if _fits(case, point, _SMALL_WORK)), count))
    wide = {name: span for name, span in spans.items() if not is_narrow(span)}
    for name in wide if len(wide) > 1 else ():
        shrinking = (_point(case, sizes, rng) for sizes in _large(wide, name))
        points += itertools.islice((point for point in shrinking if _fits(case, point, _LARGE_WORK)), 1)
    return points


def _small(spans: dict[str, Range], rng: random.Random) -> dict[str, int]:
    """Each narrow range is at its least, or at a value that others may share, as in a 3 by 3 window."""
    shared = rng.choice((1, 2, 3, 3, 4))
    choices = {name: (span.min, shared) if is_narrow(span) else _SMALL_SIZES for name, span in spans.items()}
    return {name: _inside(span, rng.choice(choices[name])) for name, span in spans.items()}


def _large(spans: dict[str, Range], longest: str) -> Iterator[dict[str, int]]:
    for others in (256, 128, 64, 32, 16, 8, 4):
        yield {name: _inside(span, _LONG if name == longest else others) for name, span in spans.items()}


def _inside(span: Range, size: int) -> int:
    """Halve or double a size until it lies in the range, then round it to a size that the range has."""
    while size > max(span.max, 1):
        size //= 2
    while 0 < size < span.min:
        size *= 2
    return max(span.min, min(-(-size // span.multiple_of) * span.multiple_of, span.max))


def _point(case: Case, sizes: dict[str, int], rng: random.Random) -> Point:
    """Complete these sizes with a draw from each list, and the least of any other range."""
    swept = case.sweep.items()
    return {name: values.min if isinstance(values, Range) else rng.choice(values) for name, values in swept} | sizes


def _fits(case: Case, point: Point, work: int) -> bool:
    found = None if Scope(case, point).unmet(case.where) else extent(case, point, [])
    return found is not None and found.work <= work and found.elements <= _LARGE_ELEMENTS
