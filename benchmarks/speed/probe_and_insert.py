"""The join's work on a store, and nothing else. Arguments: `rows` or `rocksdb`, a folder, a number of ids.

Each batch looks for its new ids, stores 48 bytes under each, and reads as many earlier ones. It prints the
CPU-seconds taken, less those for making the ids.
"""

import sys
import time
from pathlib import Path

import numpy as np

BATCH, BATCHES_A_COMMIT, RECENT = 25_000, 20, 100_000


class Rows:
    def __init__(self, folder):
        from monitor.join.memory import Memory
        from monitor.state.store import Store

        self._store = Store(folder)
        self._memory = Memory(self._store.shelf("ids"), 2**40, {})

    def find(self, keys):
        from monitor.join.index import fingerprints

        wanted = np.sort(keys[:, 0])
        found = self._memory.find(fingerprints(wanted)).get("key", wanted[:0])
        return int((wanted.take(wanted.searchsorted(np.sort(found)), mode="clip") == np.sort(found)).sum())

    def add(self, keys, values):
        times = np.zeros(len(keys), np.int64)
        self._memory.add({"key": keys[:, 0], "key2": keys[:, 1], "time": times, "rest": values.astype("S40")})

    def commit(self):
        self._memory.save()
        self._store.commit()


class RocksDB:
    def __init__(self, folder):
        import rocksdict

        options, blocks = rocksdict.Options(raw_mode=True), rocksdict.BlockBasedOptions()
        blocks.set_bloom_filter(10, False)
        blocks.set_block_cache(rocksdict.Cache(2**28))
        options.set_block_based_table_factory(blocks)
        options.set_compression_type(rocksdict.DBCompressionType.none())
        options.set_write_buffer_size(2**27)
        self._db, self._batch = rocksdict.Rdict(str(folder), options), rocksdict.WriteBatch

    @staticmethod
    def _sorted(keys):
        """In order, both reads and writes cost RocksDB less."""
        return keys[keys[:, 0].argsort()].astype(">u8").view("V16").ravel().tolist()

    def find(self, keys):
        found = self._db.get(self._sorted(keys))
        return len(found) - found.count(None)

    def add(self, keys, values):
        batch = self._batch(raw_mode=True)
        for key, value in zip(self._sorted(keys), values.tolist(), strict=True):
            batch.put(key, value)
        self._db.write(batch)

    def commit(self):
        self._db.flush_wal(True)


def main(kind, folder, count):
    random, store = np.random.default_rng(0), {"rows": Rows, "rocksdb": RocksDB}[kind](Path(folder))
    keys = random.integers(2**64, size=(int(count), 2), dtype=np.uint64)
    values, used = np.full(BATCH, b"x" * 48), 0.0
    for number, end in enumerate(range(BATCH, len(keys) + 1, BATCH), 1):
        # Most labels come soon; a tenth are for any earlier prediction.
        soon = end - 1 - random.choice(min(end, RECENT), BATCH * 9 // 10, replace=False)
        new, old = keys[end - BATCH : end], keys[np.union1d(soon, random.integers(end, size=BATCH // 10))]
        began = time.process_time()
        assert store.find(new) == 0
        store.add(new, values)
        assert store.find(old) == len(old)
        if number % BATCHES_A_COMMIT == 0:
            store.commit()
        used += time.process_time() - began
    print(used)


if __name__ == "__main__":
    main(*sys.argv[1:])
