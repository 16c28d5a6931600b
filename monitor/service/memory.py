"""When memory is freed: between batches, and not in the middle of them."""

import ctypes
import gc
import platform
import time

_FULL_SHARE = 0.01  # Of the time, for collections that walk everything.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # From malloc.h.


def tune_collector() -> None:
    """By default the garbage collector walks each batch many times, at a third of the speed."""
    gc.freeze()
    gc.set_threshold(400_000, 5, 5)
    gc.enable()
    if platform.libc_ver()[0] == "glibc":  # It hands each batch's memory back, for the kernel to zero again.
        ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, 16 * 2**20)
        ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, 64 * 2**20)


class Sweeper:
    """The collector counts objects, not bytes, and a few objects can hold a whole batch.

    Each of kafka-python's polls that times out leaves a cycle with the frames of all its callers.
    """

    def __init__(self) -> None:
        self._full_at = 0.0

    def sweep(self) -> None:
        if time.monotonic() < self._full_at:
            gc.collect(1)
            return
        began = time.thread_time()
        gc.collect()
        self._full_at = time.monotonic() + (time.thread_time() - began) / _FULL_SHARE
