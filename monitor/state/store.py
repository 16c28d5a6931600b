"""The state directory: one SQLite transaction from checkpoint to checkpoint, and append-only row files."""

import fcntl
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import reduce
from operator import xor
from pathlib import Path
from typing import Any, Self

from xxhash import xxh3_64_intdigest as _hash

from monitor.errors import StateError
from monitor.state.codec import digest, pack, unpack

FORMAT = 1
DATABASE = "checkpoint.db"
ROWS = "rows"
_APPLICATION = 0x6D6F6E69
_FILE, _SEAL = "\0file/", "\0seal"


def damaged(path: Path, problem: object) -> StateError:
    fix = "Restore a backup, or move the directory away to start again from what Kafka retains."
    return StateError(f"{path}: the state is damaged ({problem}). It has been left as it was. {fix}")


class Store:
    """Nothing that is put or appended outlasts the process until `commit`. For one thread at a time."""

    def __init__(self, path: Path | None = None) -> None:
        """Without a path, a scratch store that vanishes on close."""
        self._durable = path is not None
        self._unsynced: set[Path] = set()
        with ExitStack() as cleanup:
            self.path = path or Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="monitor-")))
            with self.guard():
                self._lock(cleanup)
                self._open(cleanup)
                self._check_keys()
                self._files: dict[str, int] = {
                    key.removeprefix(_FILE): self.get(key) for key in self.keys(_FILE)
                }
                self._check_files()
            self._dropped = {file.name for file in (self.path / ROWS).iterdir()} - self._files.keys()
            self._cleanup = cleanup.pop_all()

    def _lock(self, cleanup: ExitStack) -> None:
        (self.path / ROWS).mkdir(parents=True, exist_ok=True, mode=0o700)
        lock = cleanup.enter_context((self.path / "lock").open("a"))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            fix = "Stop it, or give this one its own --state-dir."
            raise StateError(f"{self.path}: another process is using this state directory. {fix}") from None

    def _open(self, cleanup: ExitStack) -> None:
        database = self.path / DATABASE
        if not (database.exists() and database.stat().st_size) and any((self.path / ROWS).iterdir()):
            raise damaged(self.path, f"{DATABASE} is missing or empty")
        os.close(os.open(database, os.O_WRONLY | os.O_CREAT, 0o600))
        self._db = db = sqlite3.connect(database, isolation_level=None, check_same_thread=False)
        cleanup.callback(db.close)
        application, version, tables = (
            db.execute(query).fetchone()[0]
            for query in (
                "PRAGMA application_id",
                "PRAGMA user_version",
                "SELECT count(*) FROM sqlite_master",
            )
        )
        if tables and application != _APPLICATION:
            raise damaged(self.path, f"{DATABASE} is some other program's")
        if version > FORMAT:
            raise StateError(
                f"{self.path}: the state has format {version}, and this release reads up to {FORMAT}. "
                "It has been left as it was. Run the newer release, or restore a backup made by this one."
            )
        journal, sync = ("WAL", "FULL") if self._durable else ("OFF", "OFF")
        db.executescript(
            f"PRAGMA page_size=16384; PRAGMA journal_mode={journal}; PRAGMA synchronous={sync};"
            "PRAGMA secure_delete=OFF; PRAGMA cache_size=-16384; PRAGMA journal_size_limit=67108864;"
        )
        if not tables:
            db.executescript(
                f"BEGIN; PRAGMA application_id={_APPLICATION}; PRAGMA user_version={FORMAT};"
                "CREATE TABLE state (key BLOB PRIMARY KEY, value BLOB NOT NULL); COMMIT;"
            )
        db.execute("BEGIN")

    def _check_files(self) -> None:
        for name, size in self._files.items():
            file = self.path / ROWS / name
            if not file.exists() or file.stat().st_size < size:
                raise damaged(self.path, f"{ROWS}/{name} is missing or cut short")

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Turns a failure of the disk or the database into a message."""
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            cause = getattr(error, "strerror", None) or error
            fix = "The last checkpoint is whole. Free some space or mend the permissions, then start again."
            raise StateError(f"{self.path}: cannot use the state directory ({cause}). {fix}") from error
        except (sqlite3.DatabaseError, ValueError) as error:
            raise damaged(self.path, error) from error

    def _check_keys(self) -> None:
        """A key that is lost or harmed must not pass for one that was never put."""
        keys = self._db.execute("SELECT CAST(key AS BLOB) FROM state")
        self._known = {_hash(key or b"") for (key,) in keys}
        self._seal = reduce(xor, self._known - {_hash(_SEAL.encode())}, 0)
        if (self.get(_SEAL) or 0) != self._seal:
            raise ValueError("its keys do not match their checksum")

    def get(self, key: str) -> Any:
        if (hashed := _hash(key.encode())) not in self._known:
            return None
        with self.guard():
            query = "SELECT CAST(value AS BLOB) FROM state WHERE key = ?"
            found = self._db.execute(query, [key.encode()]).fetchone()
            return unpack((found and found[0]) or b"", hashed)

    def put(self, key: str, value: Any) -> None:
        data = pack(value, hashed := _hash(key.encode()))
        with self.guard():
            self._db.execute("REPLACE INTO state VALUES (?, ?)", [key.encode(), data])
        if hashed not in self._known:
            self._known.add(hashed)
            self._seal ^= hashed if key != _SEAL else 0

    def delete(self, key: str) -> None:
        if (hashed := _hash(key.encode())) in self._known:
            with self.guard():
                self._db.execute("DELETE FROM state WHERE key = ?", [key.encode()])
            self._known.remove(hashed)
            self._seal ^= hashed

    def keys(self, prefix: str) -> list[str]:
        query = "SELECT key FROM state WHERE key >= ? AND key < ? ORDER BY key"
        start = prefix.encode()
        with self.guard():
            return [key.decode() for (key,) in self._db.execute(query, [start, start + b"\xff"])]

    def new_file(self, owner: str) -> str:
        """A name that no checkpoint, past or present, gives to another file."""
        serial = (self.get("\0serial") or 0) + 1
        self.put("\0serial", serial)
        name = f"{digest(owner)}-{serial}"
        self._dropped.discard(name)
        return name

    def append(self, name: str, data: memoryview) -> None:
        """Writes after the file's last known byte, over whatever a crash left there."""
        file, size = self.path / ROWS / name, self._files.get(name, 0)
        with self.guard(), open(os.open(file, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as out:
            out.seek(size)
            self._files[name] = size + out.write(data)
        self._unsynced.add(file)

    def drop_file(self, name: str) -> None:
        """The file goes once a checkpoint no longer needs it."""
        self._files.pop(name, None)
        self._unsynced.discard(self.path / ROWS / name)
        self.delete(_FILE + name)
        self._dropped.add(name)
        if not self._durable:
            self._remove_dropped()

    def commit(self) -> None:
        with self.guard():
            # 1. Rows reach the disk before the checkpoint that counts them.
            for file in self._unsynced:
                self.put(_FILE + file.name, self._files[file.name])
            if self._durable and self._unsynced:
                for path in (*self._unsynced, self.path / ROWS):
                    descriptor = os.open(path, os.O_RDONLY)
                    try:
                        os.fsync(descriptor)
                    finally:
                        os.close(descriptor)
            self._unsynced.clear()
            # 2. The checkpoint, all of it or none.
            self.put(_SEAL, self._seal)
            self._db.execute("COMMIT")
            self._db.execute("BEGIN")
            # 3. Only now is nothing lost by removing files.
            self._remove_dropped()

    def _remove_dropped(self) -> None:
        while self._dropped:
            (self.path / ROWS / self._dropped.pop()).unlink(missing_ok=True)

    def shelf(self, name: str) -> "Shelf":
        return Shelf(self, "").shelf(name)

    def close(self) -> None:
        """Forgets whatever came after the last commit."""
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Shelf:
    """One owner's corner of the store. It holds what `codec.pack` takes; `get` gives None for no value."""

    def __init__(self, store: Store, prefix: str) -> None:
        self.store, self.prefix = store, prefix

    def shelf(self, name: str) -> "Shelf":
        return Shelf(self.store, self.prefix + name.replace("%", "%25").replace("/", "%2F") + "/")

    def get(self, key: str) -> Any:
        return self.store.get(self.prefix + key)

    def put(self, key: str, value: Any) -> None:
        self.store.put(self.prefix + key, value)

    def delete(self, key: str) -> None:
        self.store.delete(self.prefix + key)

    def keys(self) -> list[str]:
        return [key.removeprefix(self.prefix) for key in self.store.keys(self.prefix)]

    def new_file(self) -> str:
        name = self.store.new_file(self.prefix)
        self.put(f"{_FILE}{name}", True)
        return name

    def drop_file(self, name: str) -> None:
        self.store.drop_file(name)
        self.delete(f"{_FILE}{name}")

    def clear(self) -> None:
        """Removes every value and file, also of the shelves below."""
        for key in self.keys():
            self.delete(key)
            if _FILE in key:
                self.store.drop_file(key.rpartition(_FILE)[2])
