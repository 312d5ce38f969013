"""The host memory that launches cross on their way to a GPU and back."""

import itertools
from collections.abc import Callable

import numpy as np

from gpudiff.backends.base import GROUP_BYTES
from gpudiff.dtypes import Array


class Staging:
    """Each launch of a group takes its own part, until `clear`."""

    def __init__(self, allocate: Callable[[int], Array]) -> None:
        self._allocate = allocate
        self._memory: Array = np.empty(0, np.uint8)
        self._used = 0

    def hold(self, parts: list[Array]) -> tuple[Array, list[int]]:
        """A copy of the parts end to end, and where each starts and the last ends."""
        starts = list(itertools.accumulate(map(len, parts), initial=0))
        if self._used + starts[-1] > len(self._memory):  # the earlier launches' parts keep the old memory alive
            self._memory, self._used = np.empty(0, np.uint8), 0
            self._memory = self._allocate(max(starts[-1], GROUP_BYTES))
        held = self._memory[self._used : self._used + starts[-1]]
        self._used += starts[-1]
        return np.concatenate(parts, out=held), starts

    def clear(self) -> None:
        self._used = 0


def split(whole: Array, starts: list[int]) -> list[Array]:
    return [whole[start:end] for start, end in itertools.pairwise(starts)]
