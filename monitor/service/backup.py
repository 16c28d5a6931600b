"""A copy of the state directory at its last checkpoint, taken while the service runs or not."""

import os
import resource
import shutil
import sqlite3
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from monitor.errors import StateError
from monitor.state.store import DATABASE, ROWS, Store

_ATTEMPTS = 3


def back_up(state_dir: Path, destination: Path) -> None:
    """The copy gets its name only once it is whole, and has been opened as the service would open it."""
    if not (state_dir / DATABASE).is_file():
        raise StateError(f"{state_dir}: holds no state. Give the service's own state directory.")
    if destination.exists():
        raise StateError(f"{destination}: exists already. Name a new directory.")
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".backup-") as scratch:
                _copy(state_dir, draft := Path(scratch, "state"))
                Store(draft).close()
                draft.rename(destination)
                return
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or error
            raise StateError(f"{state_dir} could not be copied to {destination} ({cause}).") from error
        except StateError:  # A checkpoint came just then and removed a file, unless it happens every time.
            if attempt == _ATTEMPTS:
                raise


def _copy(source: Path, draft: Path) -> None:
    """Row files only grow, and an open one stays readable when the service removes it."""
    draft.mkdir(mode=0o700)
    (draft / ROWS).mkdir()
    with ExitStack() as stack:
        with closing(sqlite3.connect(source / DATABASE, isolation_level=None)) as database:
            database.execute("BEGIN")
            database.execute("SELECT count(*) FROM sqlite_master").fetchall()  # Pins the checkpoint.
            files = {}
            for path in (source / ROWS).iterdir():
                with suppress(FileNotFoundError):
                    files[path.name] = stack.enter_context(path.open("rb"))
            with closing(sqlite3.connect(draft / DATABASE)) as copy:
                database.backup(copy)
        for name, file in files.items():
            with (draft / ROWS / name).open("wb") as out:
                shutil.copyfileobj(file, out)
                out.flush()
                os.fsync(out.fileno())
