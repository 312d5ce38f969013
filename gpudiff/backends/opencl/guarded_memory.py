"""Memory between unmapped addresses, for a driver that runs kernels on the CPU.

A wild write there would corrupt the heap, and so some later check. Here it ends the process at once, in the launch
that is to blame.
"""

import contextlib
import ctypes
import mmap
import sys
from functools import cache

import numpy as np

from gpudiff.backends.launching import round_up
from gpudiff.backends.tensors import Array

_REACH = 1 << 35  # of a 32-bit index to 8-byte elements
_HUGE_PAGE = 1 << 21


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def guarded_memory(size: int) -> Array:
    """Return at least `size` bytes. Raises OSError where the system cannot spare the addresses around them."""
    if sys.platform == "win32":
        raise OSError("Python cannot reserve addresses on Windows")
    size = round_up(size, _HUGE_PAGE)
    span = mmap.mmap(-1, _REACH + size + _REACH, flags=mmap.MAP_PRIVATE, prot=0)
    if sys.platform == "linux" and size > _HUGE_PAGE:
        with contextlib.suppress(OSError):  # a kernel may be built without them
            span.madvise(mmap.MADV_HUGEPAGE)  # page faults would take a tenth of a large check's time
    start = np.frombuffer(span, np.uint8).ctypes.data + _REACH
    if _libc().mprotect(ctypes.c_void_p(start), ctypes.c_size_t(size), mmap.PROT_READ | mmap.PROT_WRITE):
        raise MemoryError
    owner = (ctypes.c_char * size).from_address(start)
    vars(owner)["span"] = span  # keeps it mapped
    return np.frombuffer(memoryview(owner), np.uint8)
