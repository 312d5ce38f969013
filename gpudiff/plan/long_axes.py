"""Setups in which one axis is long, while the other sizes and the settings vary.

A long axis often has kernels of its own, such as a split sum, and those branch on the other sizes and settings too.
Such setups are costly. So many are drawn, and only those that add the most for their cost are kept.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from gpudiff.plan.extent import extent
from gpudiff.plan.rows import LAYOUT, VALUES, Assignment, Rows
from gpudiff.plan.sizes import nearest

# Lengths past which kernels change their ways, each with the size that is drawn for it: 3 past a multiple of `_TILE`.
_LENGTHS = {1024: 4355, 32768: 33027}  # the threads of a group; 15 bits, and the rows that fit in a group's memory
_BATCH_LENGTHS = {65536: 66051}  # an axis of the launch grid
_TILE, _PARTNERS = 256, (16, 64)
_DRAWS, _ATTEMPTS = 40, 30  # for each range and length; to meet `where`
_SHARES = (2, 8, 32, 80)  # of the effort's limits, for one setup
# All of them may cost this share of the elements already planned, or this many limits for each further range.
_SPENT, _SPENT_PER_RANGE = 0.75, 128
_MOST_HELD = 1 << 23  # elements in the op's largest array

Trait = tuple[str, Any]  # a factor, and something that is true of its value
Mix = tuple[str, int, Trait, Trait]  # a range, a length that it exceeds, and two traits of the row


class _Candidate(NamedTuple):
    row: Assignment
    load: float
    new: set[Mix]


def add_long_axes(rows: Rows) -> None:
    """Add setups until each long axis has met each pair of traits that was drawn, or they would cost too much."""
    plain = (setup for setup in rows.made if setup.values == rows.factors[VALUES][0])
    met = {mix for setup in plain for mix in _mixes(rows, setup.point | {LAYOUT: setup.layout})}
    drawn = (row for name in rows.wide for row in _draws(rows, name))
    candidates = [_Candidate(row, rows.load(row), _mixes(rows, row) - met) for row in drawn]
    planned = sum(setup.size for setup in rows.made) / rows.effort.elements
    left = max(_SPENT * planned, _SPENT_PER_RANGE * (len(rows.wide) - 1))
    while candidates := [each for each in candidates if each.new and each.load <= left]:
        best = max(candidates, key=lambda each: len(each.new) / each.load)
        candidates.remove(best)
        if _can_run(rows, best.row):
            rows.keep(best.row)
            left -= best.load
            candidates = [each._replace(new=each.new - best.new) for each in candidates]


def _can_run(rows: Rows, row: Assignment) -> bool:
    """Whether the host's memory and some kernel's grid take the row."""
    found = extent(rows.case, rows.point(row), rows.case.kernels)
    return bool(found and any(each.runs for each in found.launches.values()) and rows.cost(row).held <= _MOST_HELD)


def _lengths(rows: Rows, name: str) -> dict[int, int]:
    return _BATCH_LENGTHS if name in rows.batches else _LENGTHS


def _draws(rows: Rows, name: str) -> Iterator[Assignment]:
    """Draw rows in which the range is past each of its lengths, in whole tiles and not."""
    span = rows.open.get(name, rows.spans[name])
    # A draw cuts the other ranges down to fit, and would seldom leave one at a whole tile.
    others = [other for other in rows.wide if other != name and other not in rows.batches]
    partners = [{other: nearest(rows.ranges[other], size)} for other in others for size in _PARTNERS]
    for length, wanted in _lengths(rows, name).items():
        end = min(wanted, span.max)
        ends = (end - end % math.lcm(span.multiple_of, tile) for tile in (1, _TILE))
        sizes = [size for size in ends if size > length and size >= span.min]
        for size in itertools.islice(itertools.cycle(sizes), _DRAWS):
            goal = {name: size, VALUES: rows.factors[VALUES][0]} | rows.random.choice([{}, *partners])
            if row := rows.draw(goal, _ATTEMPTS, False, _SHARES):
                yield row


def _mixes(rows: Rows, row: Assignment) -> set[Mix]:
    row = rows.in_effect(row)
    long = [(name, length) for name in rows.wide for length in _lengths(rows, name) if row.get(name, 0) > length]
    factors = [name for name in rows.factors if name in row and name != VALUES] if long else []
    traits = [(name, trait) for name in factors for trait in (_traits(row[name]) if name in rows.wide else [row[name]])]
    return {(*axis, *pair) for axis in long for pair in itertools.combinations(traits, 2)}


def _traits(size: int) -> list[str]:
    """List what a kernel may test of a size, and find true."""
    tests = {"one": size == 1, "few": 1 < size <= 8, "ragged": size > 8 and size % 2 == 1}
    tests |= {f"over {least}": size > least for least in (8, 64)}
    tests |= {f"tiles of {tile}": size % tile == 0 for tile in (4, 16, 64)}
    return [trait for trait, holds in tests.items() if holds]
