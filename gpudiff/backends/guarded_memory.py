"""Memory between unmapped addresses, for a driver that runs kernels on the CPU.

A wild write there would corrupt the heap, and so some later check. Here it ends the process at once, in the launch
that is to blame.
"""

import ctypes
import mmap
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from gpudiff.backends.launching import round_up
from gpudiff.backends.tensors import Array

_REACH = 1 << 35  # of a 32-bit index to 8-byte elements
_STEP = 1 << 21  # sizes are rounded up to this, so that a buffer seldom has to grow
_MAP_FIXED = 0x10  # sys/mman.h, on Linux and macOS


class Guarded(np.ndarray[Any, Any]):
    """Bytes between unmapped addresses, which a kernel may change where they lie."""


def guarded_memory(size: int) -> Array:
    """Return at least `size` bytes. Raises OSError where the system cannot spare the addresses around them."""
    return np.asarray(guarded_file(-1, 0, round_up(size, _STEP), is_shared=False))


def guarded_file(descriptor: int, offset: int, size: int, is_shared: bool) -> Guarded:
    """Map whole pages of a file, or fresh ones for -1. Writes reach the file only if it `is_shared`."""
    if sys.platform == "win32":
        raise OSError("Python cannot reserve addresses on Windows")
    span = mmap.mmap(-1, _REACH + size + _REACH, flags=mmap.MAP_PRIVATE, prot=0)
    start = np.frombuffer(span, np.uint8).ctypes.data + _REACH
    flags = (mmap.MAP_SHARED if is_shared else mmap.MAP_PRIVATE) | (mmap.MAP_ANON if descriptor == -1 else 0)
    if _mmap()(start, size, mmap.PROT_READ | mmap.PROT_WRITE, flags | _MAP_FIXED, descriptor, offset) != start:
        raise MemoryError
    owner = (ctypes.c_char * size).from_address(start)
    vars(owner)["span"] = span  # keeps it mapped
    return np.frombuffer(memoryview(owner), np.uint8).view(Guarded)


@cache
def _mmap() -> Callable[..., int]:
    """C's mmap, as Python's cannot be given an address."""
    address, number = ctypes.c_void_p, ctypes.c_int
    prototype = ctypes.CFUNCTYPE(address, address, ctypes.c_size_t, number, number, number, ctypes.c_int64)
    return prototype(("mmap", ctypes.CDLL(None)))
