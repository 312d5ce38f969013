"""Threads for one large array. numpy lets go of the interpreter while it computes."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS = 4  # beyond this they mostly wait for the interpreter
_MIN_SHARE = 4


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_shares(function: Callable[[Sequence[Item]], Result], items: Sequence[Item]) -> list[Result]:
    """The function's results for consecutive shares of the items, one for each thread."""
    threads = 1 if len(items) < 2 * _MIN_SHARE else min(cores(), _MAX_THREADS, len(items) // _MIN_SHARE)
    if threads == 1:
        return [function(items)]
    size = -(-len(items) // threads)
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, (items[start : start + size] for start in range(0, len(items), size))))
