"""A launch's buffers, on their way from the shared files to a device and back."""

import mmap
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from gpudiff.arena import PAGED, Arena
from gpudiff.backends.moat import Moat
from gpudiff.dtypes import Array
from gpudiff.parallel import in_shares
from gpudiff.plan.launch import Buffer, Launch


class Loan:
    def __init__(self, launch: Launch, source: Arena, target: Arena, in_place: bool) -> None:
        self.source, self.target, self.in_place = source, target, in_place
        self.places = list(zip(launch.buffers, launch.returns, strict=True))
        self.images = [source.bytes(buffer.start, buffer.length) for buffer in launch.buffers]
        self.before = [self._lent(*place, image) for place, image in zip(self.places, self.images, strict=True)]

    def _lent(self, buffer: Buffer, returns: int, image: Array) -> Array:
        """A blank buffer is made where it must end up, so that it need not be copied at all."""
        if not self.in_place or buffer.length < PAGED:
            memory = self.target.bytes(returns, buffer.length) if buffer.blank else image
        elif buffer.blank:
            memory = Moat().borrow(self.target.descriptor, returns, buffer.length, mmap.MAP_SHARED)
        else:
            memory = Moat().borrow(self.source.descriptor, buffer.start, buffer.length, mmap.MAP_PRIVATE)
        if buffer.blank:
            in_shares(partial(_fill, image[:8].view(np.uint64)[0]), _pieces(memory))
        return memory

    def give_back(self, after: Iterable[Array]) -> tuple[bool, ...]:
        """Which buffers went back. One that only held inputs and is unchanged stays behind."""
        returned = []
        for (buffer, returns), image, old, new in zip(self.places, self.images, self.before, after, strict=True):
            returned.append(buffer.written or not _same(image, new))
            if returned[-1] and not (buffer.blank and new is old):
                self.target.bytes(returns, buffer.length)[:] = new
        return tuple(returned)


def _pieces(memory: Array) -> list[Array]:
    return [memory[start : start + (1 << 20)].view(np.uint64) for start in range(0, len(memory), 1 << 20)]


def _fill(word: np.uint64, pieces: Sequence[Array]) -> None:
    for piece in pieces:
        piece.fill(word)


def _differ(pairs: Sequence[tuple[Array, Array]]) -> bool:
    return any(np.count_nonzero(old != new) for old, new in pairs)


def _same(old: Array, new: Array) -> bool:
    return old is new or not any(in_shares(_differ, list(zip(_pieces(old), _pieces(new), strict=True))))
