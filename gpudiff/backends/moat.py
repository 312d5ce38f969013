"""Memory for a driver that runs kernels on the CPU.

A wild write there would corrupt the heap, and so some later check. Here it hits unmapped addresses and ends
the process at once, in the launch that is to blame.
"""

import ctypes
import mmap
from typing import Any

import numpy as np

from gpudiff.dtypes import Array

_REACH = 1 << 35  # of a 32-bit index to 8-byte elements
_ROOM = 1 << 33
_MAP_FIXED = 0x10  # on Linux and macOS


def have_room_for(moats: int) -> bool:
    """Some systems, and `ulimit -v`, give a process only a few hundred GiB of addresses."""
    try:
        _reserve(moats).close()
    except OSError:
        return False
    return True


def _reserve(moats: int) -> mmap.mmap:
    return mmap.mmap(-1, moats * (2 * _REACH + _ROOM), flags=mmap.MAP_PRIVATE, prot=0, access=mmap.ACCESS_DEFAULT)


class Moat:
    def __init__(self) -> None:
        self._span = _reserve(1)
        self._end = np.frombuffer(self._span, np.uint8).ctypes.data + _REACH + _ROOM
        self._memory: Array = np.empty(0, np.uint8)

    def hold(self, data: Array) -> Array:
        """A copy that ends where the moat begins."""
        if len(data) > len(self._memory):
            self._memory = self._map(-(-len(data) // (1 << 21)) << 21, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
        held = self._memory[len(self._memory) - len(data) :]
        held[:] = data
        return held

    def borrow(self, descriptor: int, start: int, length: int, sharing: int) -> Array:
        """Likewise for whole pages of a file. Private ones are copied only as they are written."""
        return self._map(length, sharing, descriptor, start)

    def _map(self, size: int, flags: int, descriptor: int, offset: int) -> Array:
        call = ctypes.CDLL(None).mmap
        call.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_int64)
        call.restype, start = ctypes.c_size_t, self._end - size
        if call(start, size, mmap.PROT_READ | mmap.PROT_WRITE, flags | _MAP_FIXED, descriptor, offset) != start:
            raise MemoryError
        owner: Any = (ctypes.c_char * size).from_address(start)
        owner.span = self._span  # keeps it mapped
        return np.frombuffer(owner, np.uint8)
