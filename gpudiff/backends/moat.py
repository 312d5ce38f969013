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


class Moat:
    def __init__(self) -> None:
        self._span = mmap.mmap(-1, 2 * _REACH + _ROOM, flags=mmap.MAP_PRIVATE, prot=0, access=mmap.ACCESS_DEFAULT)
        self._end = np.frombuffer(self._span, np.uint8).ctypes.data + _REACH + _ROOM
        self._memory: Array = np.empty(0, np.uint8)
        self.held = self._memory

    def hold(self, data: Array) -> Array:
        """A copy that ends where the moat begins."""
        if len(data) > len(self._memory):
            size = -(-len(data) // (1 << 21)) << 21
            protect = ctypes.CDLL(None, use_errno=True).mprotect
            if protect(ctypes.c_void_p(self._end - size), ctypes.c_size_t(size), mmap.PROT_READ | mmap.PROT_WRITE):
                raise MemoryError
            owner: Any = (ctypes.c_char * size).from_address(self._end - size)
            owner.span = self._span  # keeps it mapped
            self._memory = np.frombuffer(owner, np.uint8)
        self.held = self._memory[len(self._memory) - len(data) :]
        self.held[:] = data
        return self.held
