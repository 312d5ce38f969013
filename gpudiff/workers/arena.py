"""Memory that processes share. An arena is a file with no name, so nothing is left behind however they end."""

import mmap
import os
import sys
import tempfile
import weakref
from functools import cache
from typing import Any

import numpy as np

from gpudiff.backends.guarded_memory import Guarded, guarded_file
from gpudiff.backends.launching import round_up
from gpudiff.backends.tensors import Array
from gpudiff.plan.launch import LARGE_BUFFER, PAGE

if sys.platform == "win32":
    import msvcrt

_SMALLEST, _KEPT = 1 << 24, 1 << 26  # bytes: a file's first size, and the most that it holds on to between batches


class Arena:
    """Shared memory that is taken in order and freed all at once. It pickles to a child that has inherited it."""

    def __init__(self, descriptor: int | None = None) -> None:
        self._descriptor = _new_file() if descriptor is None else descriptor
        weakref.finalize(self, os.close, self._descriptor).atexit = False
        self.writable = True
        self._used = 0
        self._memory: Array = np.empty(0, np.uint8)

    @property
    def handle(self) -> int:
        """The number by which a child process inherits the file."""
        if sys.platform == "win32":
            return msvcrt.get_osfhandle(self._descriptor)
        return self._descriptor

    def __reduce__(self) -> tuple[Any, ...]:
        return _inherited, (self.handle,)

    def take(self, length: int) -> int:
        """Reserves this many bytes, and returns where they start."""
        start = self._used if length < LARGE_BUFFER else round_up(self._used, PAGE)
        self._used = start + length
        if self._used > len(self._memory) and self._used > os.fstat(self._descriptor).st_size:
            size = max(2 * self._used, _SMALLEST)
            if sys.platform != "win32":  # there a file that is mapped grows by being mapped again
                os.ftruncate(self._descriptor, size)
            self._map(size)
        return start

    def bytes(self, start: int, length: int) -> Array:
        if start + length > len(self._memory):
            self._map(os.fstat(self._descriptor).st_size)
        return self._memory[start : start + length]

    def guarded(self, start: int, length: int) -> Guarded:
        """Maps a large buffer by itself. Changes to it reach the arena only if that is writable."""
        return guarded_file(self._descriptor, start, length, is_shared=self.writable)

    def _map(self, size: int) -> None:
        access = mmap.ACCESS_WRITE if self.writable else mmap.ACCESS_READ
        self._memory = np.frombuffer(mmap.mmap(self._descriptor, size, access=access), np.uint8)

    def clear(self) -> None:
        if sys.platform == "linux" and self._used > _KEPT:
            # Free a large check's pages. The file keeps its size, as other processes have it mapped.
            size = os.fstat(self._descriptor).st_size
            os.ftruncate(self._descriptor, 0)
            os.ftruncate(self._descriptor, size)
        self._used = 0


Arenas = tuple[Arena, Arena]  # of one batch: the buffers before the launches, and after them


def _new_file() -> int:
    if sys.platform == "linux":
        return os.memfd_create("gpudiff")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


@cache
def _inherited(handle: int) -> Arena:
    if sys.platform == "win32":
        return Arena(msvcrt.open_osfhandle(handle, 0))
    return Arena(handle)
