"""Memory that processes share. It has no name, so nothing is left behind however they end."""

import mmap
import os
import tempfile

import numpy as np

from gpudiff.dtypes import Array

PAGED = 1 << 22  # a piece of this length or more starts on a page, so it can be mapped by itself
Pair = tuple[int, int]  # the descriptors of a batch's two arenas: its images, and what the devices return


def new_descriptor() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("gpudiff")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


class Arena:
    """One process's view of a shared file. Its owner takes space in order and gives it all back at once."""

    def __init__(self, descriptor: int, writable: bool = True) -> None:
        self.descriptor, self.writable = descriptor, writable
        self.used = 0
        self._memory: Array = np.empty(0, np.uint8)
        self._uniform: dict[bytes, tuple[int, int]] = {}  # starts and lengths

    def take(self, length: int) -> int:
        start = self.used + (-self.used % mmap.PAGESIZE if length >= PAGED else 0)
        self.used = start + length
        if self.used > len(self._memory) and self.used > os.fstat(self.descriptor).st_size:
            os.ftruncate(self.descriptor, max(2 * self.used, 1 << 24))  # pages cost nothing until they are touched
        return start

    def uniform(self, word: Array, length: int) -> int:
        """The start of a piece that holds only this word. Callers share it, so none may write there."""
        start, held = self._uniform.get(word.tobytes(), (0, 0))
        if length > held:
            held = max(length, min(2 * held, PAGED // 2))
            self._uniform[word.tobytes()] = (start := self.take(held)), held
            self.bytes(start, held).view(word.dtype).fill(word)
        return start

    def bytes(self, start: int, length: int) -> Array:
        if start + length > len(self._memory):
            access = mmap.ACCESS_WRITE if self.writable else mmap.ACCESS_READ
            self._memory = np.frombuffer(mmap.mmap(self.descriptor, 0, access=access), np.uint8)
        return self._memory[start : start + length]

    def clear(self) -> None:
        if self.used > 1 << 26:  # hand a large check's pages back; the file keeps its size, as others have it mapped
            size = os.fstat(self.descriptor).st_size
            os.ftruncate(self.descriptor, 0)
            os.ftruncate(self.descriptor, size)
        self.used = 0
        self._uniform.clear()
