"""Points like those of real models: sizes that are 1 or a power of two all at once, and attrs near their least.

Kernels keep their fast paths for these, and a plan of awkward sizes would seldom meet all the conditions of one.
"""

import itertools
import random
from collections.abc import Iterator
from typing import Any

from gpudiff.case import Case, Point
from gpudiff.case.schema import Range
from gpudiff.plan.extent import extent
from gpudiff.plan.fill import Ranges
from gpudiff.plan.large import host_ranges
from gpudiff.plan.scope import Scope
from gpudiff.plan.sizes import is_narrow, nearest

_USUAL_SIZES = (32, 16, 8, 16)  # for the wide ranges in turn
_LISTED = 6  # values of a list, at most
_OTHER_SETTINGS = (0, 1, 2, 3, 5)  # of a window, a stride or a pad
_LONG, _LARGE_ELEMENTS, _LARGE_WORK = 2048, 1 << 19, 1 << 22


def usual_goals(lists: dict[str, list[Any]], ranges: Ranges, wide: list[str], batches: set[str]) -> list[Point]:
    """List the usual point, then those that differ from it in one variable, and then those that differ in two.

    There, a list has its first value and a batch is 1. A narrow range is 3 if it could be a window, and otherwise 1.
    """
    usual_sizes = itertools.cycle(_USUAL_SIZES)
    options = {name: values[:_LISTED] for name, values in lists.items()}
    for name, sizes in ranges.items():
        if name in wide:
            wanted: tuple[int, ...] = (1, 2) if name in batches and name == wide[0] else (next(usual_sizes), 1)
        else:
            wanted = (3 if 5 in sizes else 1, *_OTHER_SETTINGS)
        options[name] = list(dict.fromkeys(nearest(sizes, size) for size in wanted))
    changes = [{name: value} for name, values in options.items() for value in values[1:]]
    pairs = [a | b for a, b in itertools.combinations(changes, 2) if a.keys() != b.keys()]
    random.Random(0).shuffle(pairs)
    return [{name: values[0] for name, values in options.items()} | change for change in [{}, *changes, *pairs]]


def large_points(case: Case, effort: str) -> list[Point]:
    """Choose, for each wide range, a large point at which it is the longest."""
    wide = {name: span for name, span in host_ranges(case).items() if not is_narrow(span)}
    rng = random.Random(0)
    points: list[Point] = []
    for name in wide if len(wide) > 1 and effort != "quick" else ():
        shrinking = (_point(case, sizes, rng) for sizes in _large(wide, name))
        points += itertools.islice((point for point in shrinking if _fits(case, point)), 1)
    return points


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


def _fits(case: Case, point: Point) -> bool:
    found = None if Scope(case, point).unmet(case.where) else extent(case, point, [])
    return found is not None and found.work <= _LARGE_WORK and found.elements <= _LARGE_ELEMENTS
