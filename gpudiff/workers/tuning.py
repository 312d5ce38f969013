"""Settings for the processes that gpudiff owns. A program that uses the API keeps its own."""

import ctypes
import gc
import sys

# BLAS threads fight a software driver, and our own jobs, for the cores.
ONE_BLAS_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # glibc's malloc.h


def keep_memory() -> None:
    """Collects garbage seldom, and stops glibc from giving back freed pages that the next array would fault in."""
    gc.set_threshold(100_000)
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        mallopt(_M_MMAP_THRESHOLD, 16 << 20)
