"""Faults of the monitor's own process and machine."""

import signal
import time
from collections import Counter

from benchmarks.faults.instrumented import AIM, JUMP, PHASE, PHASES
from benchmarks.faults.trial import PATIENCE

_AIMS = ("committing", "running", "restoring", "saving", "running")
_YEAR = 365 * 86400


def kills(trial, count=100, rate=1000):
    """Each life uses the other client than the last, on the same state."""
    trial.instrument()
    monitor, panel, landed = trial.monitor, trial.panel, Counter()
    clients = sorted(["kafka-python", "confluent"], key=trial.client.__eq__)
    trial.traffic.rate, usual = rate, trial.traffic.rate
    with trial.traffic:
        for life in range(count):
            aim = _AIMS[life % len(_AIMS)]
            if life == count // 2:
                trial.page()
            if aim != "restoring":
                trial.until(lambda: monitor.value("monitor_records_total"))
                time.sleep(trial.random.uniform(0, 1.5))
            if aim != "running":
                panel[AIM] = PHASES.index(aim)
                assert monitor.popen.wait(PATIENCE) == -signal.SIGKILL, monitor.log[-3000:]
            trial.kill()
            landed[PHASES[panel[PHASE]]] += 1
            restore_next = life + 1 < count and _AIMS[(life + 1) % len(_AIMS)] == "restoring"
            panel[PHASE], panel[AIM] = 0, restore_next * PHASES.index("restoring")
            trial.configure(kafka=trial.config["kafka"] | {"client": clients[life % 2]})
            monitor.start()
    trial.traffic.rate = usual
    for phase in ("restoring", "saving", "committing"):
        assert landed[phase] >= count // 25, f"too few kills came while {phase}: {landed}"
    return f"{count} kills: " + ", ".join(f"{landed[phase]} {phase}" for phase in PHASES if landed[phase])


def clock_jumps(trial, seconds=5):
    """A year ahead and a year back."""
    trial.instrument()
    monitor = trial.monitor
    with trial.traffic:
        for jump, word in ((_YEAR, "ahead"), (-_YEAR, "back")):
            trial.panel[JUMP] = jump
            trial.logs(f"The system clock jumped {word}")
            trial.page()
            time.sleep(seconds)
            assert monitor.value("model_predictions", model="loads", window="1m"), "the windows have emptied"
        trial.panel[JUMP] = 0


def wrong_date(trial):
    """It is started on a machine whose date is out, while events flow."""
    trial.instrument()
    monitor = trial.monitor
    with trial.traffic:
        trial.stop()
        trial.page()
        for jump, word in ((-_YEAR, "behind"), (_YEAR, "ahead of"), (8 * 3600, "ahead of")):
            trial.panel[JUMP] = jump
            assert monitor.start().popen.wait(60) == 1
            assert f"{word} the records" in monitor.log.splitlines()[-1], monitor.log[-3000:]
        trial.panel[JUMP] = 0
        monitor.start().ready()


def frozen(trial, seconds=20):
    """As a paused virtual machine, or one that swaps."""
    with trial.traffic:
        trial.monitor.popen.send_signal(signal.SIGSTOP)
        trial.page()
        time.sleep(seconds)
        trial.monitor.popen.send_signal(signal.SIGCONT)
        time.sleep(3)
