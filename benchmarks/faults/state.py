"""Faults of the state directory."""

import os
import resource
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

from benchmarks.faults.trial import PATIENCE
from monitor.state.store import DATABASE, ROWS
from tests.support.local import Process, free_port

_DISK = 64 * 2**20


def _contents(folder):
    """SQLite's shared memory file is no part of the state."""
    files = (path for path in folder.rglob("*") if path.is_file() and not path.name.endswith("-shm"))
    return {path: content for path in files if (content := path.read_bytes())}


def _refused(trial, folder, words):
    """Runs another monitor on `folder`, which must end with a message that has these words."""
    options = ["--state-dir", folder, "--listen", f"127.0.0.1:{free_port()}"]
    done = subprocess.run(
        [*trial.monitor.command, *options], capture_output=True, text=True, timeout=PATIENCE
    )
    assert done.returncode == 1, done.stderr
    assert words in done.stderr and str(folder) in done.stderr and "Traceback" not in done.stderr, done.stderr


def _ends_for_want_of_space(monitor):
    assert monitor.popen.wait(PATIENCE) == 1, monitor.log[-3000:]
    assert "Free some space" in monitor.log.splitlines()[-1], monitor.log[-3000:]


def _fill(path, spare):
    with path.open("wb", buffering=0) as filler:
        with suppress(OSError):
            for _ in range(_DISK // 4096):
                filler.write(bytes(4096))
        filler.truncate(filler.tell() - spare)


def full_disk(trial):
    """The state is on a 64 MiB file system in a private mount namespace, which is filled three times."""
    monitor, disk = trial.monitor, trial.folder / "disk"
    disk.mkdir()
    script = f'mount -t tmpfs -o size={_DISK} tmpfs "$0" && echo mounted && exec sleep 3600'
    with Process(["unshare", "-rm", "sh", "-c", script, disk], trial.folder / "disk.log") as holder:
        try:
            holder.wait_until(lambda: "mounted" in holder.log)
        except AssertionError:
            return _file_size_limit(trial)
        inside = Path(f"/proc/{holder.popen.pid}/root{disk}")
        assert shutil.disk_usage(inside).total == _DISK
        trial.stop()
        shutil.copytree(monitor.state_dir, inside / "state")
        enter = ["nsenter", f"--target={holder.popen.pid}", "--user", "--mount", "--preserve-credentials"]
        monitor.command = [*enter, f"--wd={Path.cwd()}", *monitor.command, "--state-dir", str(disk / "state")]
        monitor.start().ready()
        trial.may_repeat = True
        with trial.traffic:
            for spare in (0, 20_000, 100_000):
                time.sleep(3)
                _fill(inside / "filler", spare)
                trial.page()
                _ends_for_want_of_space(monitor)
                _ends_for_want_of_space(monitor.start())
                (inside / "filler").unlink()
                monitor.start().ready()
    return "on a full file system"


def _file_size_limit(trial):
    trial.may_repeat = True
    with trial.traffic:
        resource.prlimit(trial.monitor.popen.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
        trial.page()
        _ends_for_want_of_space(trial.monitor)
        trial.monitor.start().ready()
    return "under a file-size limit, as this user may not mount a file system"


def _edit(folder, statement):
    with closing(sqlite3.connect(folder / DATABASE, isolation_level=None)) as database:
        database.execute(statement)


def _largest_rows(folder):
    return max((folder / ROWS).iterdir(), key=lambda path: path.stat().st_size)


def _replace(path, old, new):
    content = path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new))


def _halve(path):
    os.truncate(path, path.stat().st_size // 2)


def _flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 4
    path.write_bytes(content)


HARMS = {
    "a newer format": lambda folder: _edit(folder, "PRAGMA user_version=99"),
    "no database": lambda folder: (folder / DATABASE).unlink(),
    "half a database": lambda folder: _halve(folder / DATABASE),
    "noise for a database": lambda folder: (folder / DATABASE).write_bytes(os.urandom(100_000)),
    "a changed value": lambda folder: _replace(folder / DATABASE, b"accepted", b"acceptee"),
    "a changed key": lambda folder: _replace(folder / DATABASE, b"/total", b"/totam"),
    "a missing value": lambda folder: _edit(
        folder, "DELETE FROM state WHERE CAST(key AS TEXT) LIKE '%/feeds'"
    ),
    "no row file": lambda folder: _largest_rows(folder).unlink(),
    "half a row file": lambda folder: _halve(_largest_rows(folder)),
    "a changed row": lambda folder: _flip(_largest_rows(folder)),
}


def damaged_state(trial):
    """Each harm is done to a copy. The monitor then goes on from the original."""
    trial.stop()
    trial.page()
    for name, harm in HARMS.items():
        harm(copy := shutil.copytree(trial.monitor.state_dir, trial.folder / name.replace(" ", "-")))
        before = _contents(copy)
        _refused(trial, copy, "has format 99" if name == "a newer format" else "the state is damaged")
        assert _contents(copy) == before, f"with {name}, the state was changed"
    trial.monitor.start()
    return f"{len(HARMS)} kinds of harm refused"


def second_process(trial):
    trial.monitor.ready()  # Or the second might be the first.
    with trial.traffic:
        trial.page()
        _refused(trial, trial.monitor.state_dir, "another process is using")


def backup(trial, copies=5):
    """Copies are taken under load and frequent checkpoints. The state is lost, and one takes its place."""
    trial.instrument()
    monitor = trial.monitor
    with trial.traffic:
        for number in range(copies):
            command = ["backup", "--state-dir", monitor.state_dir, trial.folder / f"backup-{number}"]
            subprocess.run([sys.executable, "-m", "monitor", *command], check=True, capture_output=True)
        time.sleep(2)
        trial.kill()
        trial.page()
        shutil.rmtree(monitor.state_dir)
        (trial.folder / f"backup-{trial.random.randrange(copies)}").rename(monitor.state_dir)
        monitor.start().ready()
