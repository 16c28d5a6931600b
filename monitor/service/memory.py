"""When the garbage collector runs: between batches, and not in the middle of them."""

import gc
import time

_FULL_SHARE = 0.01  # Of the time, for collections that walk everything.


def tune_collector() -> None:
    """By default the garbage collector walks each batch many times, at a third of the speed."""
    gc.freeze()
    gc.set_threshold(400_000, 5, 5)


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
