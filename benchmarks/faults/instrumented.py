"""The `monitor` command, with a panel through which a trial sets its date and aims a kill.

python -m benchmarks.faults.instrumented PANEL run --config ...
"""

import functools
import os
import random
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np

PHASES = ("starting", "restoring", "running", "saving", "committing")
PHASE, AIM, JUMP = range(3)  # Where the process is; where to kill it, if not 0; seconds added to its date.


def panel(path):
    """Numbers that two processes share, and that outlast a kill."""
    return np.memmap(path, np.int64, "r+" if Path(path).exists() else "w+", shape=3)


def _mark(shared, owner, method, name):
    inner, phase, seconds = getattr(owner, method), PHASES.index(name), 0.03

    @functools.wraps(inner)
    def marked(*arguments, **options):
        nonlocal seconds
        if shared[PHASE] == PHASES.index("restoring"):
            return inner(*arguments, **options)
        shared[PHASE], began = phase, time.monotonic()
        if shared[AIM] == phase:
            threading.Timer(random.uniform(0, seconds), os.kill, [os.getpid(), signal.SIGKILL]).start()
        result = inner(*arguments, **options)
        shared[PHASE], seconds = PHASES.index("running"), time.monotonic() - began
        return result

    setattr(owner, method, marked)


def main():
    shared, true_time = panel(sys.argv.pop(1)), time.time_ns
    time.time_ns = lambda: true_time() + int(shared[JUMP]) * 10**9
    time.time = lambda: time.time_ns() / 1e9
    from monitor import cli
    from monitor.pipeline import Pipeline
    from monitor.service import loop
    from monitor.state.store import Store

    _mark(shared, Pipeline, "__init__", "restoring")
    _mark(shared, Pipeline, "save", "saving")
    _mark(shared, Store, "commit", "committing")
    assert loop._CHECKPOINT_SECONDS and loop._CHECKPOINT_SHARE
    loop._CHECKPOINT_SECONDS, loop._CHECKPOINT_SHARE = 0.2, 1  # So that a short life has checkpoints.
    loop._IDLE_CHECKPOINT_SHARE = 1
    cli.main()


if __name__ == "__main__":
    main()
