"""Threads for one large array. numpy lets go of the interpreter while it computes."""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS = 4  # beyond this they mostly wait for the interpreter
_PIECE = 1 << 20  # elements


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def job_count(asked: int | None) -> int:
    # More would run out of file descriptors, of which macOS allows only 256.
    return min(asked, 64) if asked else min(cores(), 16 if sys.platform == "darwin" else 32)


def in_shares(function: Callable[[Sequence[Item]], Result], items: Sequence[Item], at_least: int = 4) -> list[Result]:
    """The function's results for consecutive shares of the items, one for each thread that gets `at_least`."""
    threads = 1 if len(items) < 2 * at_least else min(cores(), _MAX_THREADS, len(items) // at_least)
    if threads == 1:
        return [function(items)]
    size = -(-len(items) // threads)
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, (items[start : start + size] for start in range(0, len(items), size))))


def in_pieces(function: Callable[[slice], Result], length: int) -> list[Result]:
    """Calls the function on slices that cover a flat array. Threads halve the time that fresh pages take to fill."""
    if length <= _PIECE:
        return [function(slice(None))]
    pieces = [slice(start, start + _PIECE) for start in range(0, length, _PIECE)]
    return [each for share in in_shares(lambda own: [function(piece) for piece in own], pieces) for each in share]
