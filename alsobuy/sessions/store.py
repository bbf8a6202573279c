"""Shopper rows in RocksDB, grouped in buckets so that they can be swept and copied in parts."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import cast
from zlib import crc32

import rocksdict

from alsobuy.errors import StateError

SHOPPER_BUCKETS = 4096
LEDGER_BUCKET = SHOPPER_BUCKETS  # holds the deletions
BUCKETS = SHOPPER_BUCKETS + 1
LEDGER = "d:"

_PREFIXES = [bucket.to_bytes(2) for bucket in range(BUCKETS)]
_META = b"\xff\xff"
_MIB = 2**20


def _stored_key(key: str) -> bytes:
    text = key.encode()
    return _PREFIXES[LEDGER_BUCKET if key[0] == "d" else crc32(text) % SHOPPER_BUCKETS] + text


def _options() -> rocksdict.Options:
    table = rocksdict.BlockBasedOptions()
    table.set_block_cache(rocksdict.Cache(64 * _MIB))
    table.set_bloom_filter(10, False)
    options = rocksdict.Options(raw_mode=True)
    options.create_if_missing(True)
    options.set_block_based_table_factory(table)
    options.set_compression_type(rocksdict.DBCompressionType.lz4())
    options.set_write_buffer_size(32 * _MIB)
    options.set_memtable_whole_key_filtering(True)
    options.set_memtable_prefix_bloom_ratio(0.05)
    options.set_keep_log_file_num(2)
    return options


class ShopperStore:
    """One partition's rows, and named `meta` values that are written atomically with them.

    A write reaches the operating system before it returns, so it survives `kill -9`.
    """

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        access = (
            rocksdict.AccessType.read_only() if read_only else rocksdict.AccessType.read_write()
        )
        self._path = path
        try:
            self._db = rocksdict.Rdict(str(path), _options(), access_type=access)
        except Exception as error:  # rocksdict raises no narrower type
            raise StateError(f"cannot open {path}: {error}") from error

    def get(self, key: str) -> bytes | None:
        return self._db.get(_stored_key(key))

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        return cast(list[bytes | None], self._db.get([_stored_key(key) for key in keys]))

    def bucket(self, number: int) -> dict[str, bytes]:
        return dict(self._scan(_PREFIXES[number], ""))

    def has_deletions(self) -> bool:
        return any(self._scan(_PREFIXES[LEDGER_BUCKET], ""))

    def shoppers(self) -> Iterator[tuple[str, bytes]]:
        for number in range(SHOPPER_BUCKETS):
            yield from self._scan(_PREFIXES[number], "")

    def meta(self, name: str) -> bytes | None:
        return self._db.get(_META + name.encode())

    def metas(self, prefix: str) -> Iterator[tuple[str, bytes]]:
        """The meta values whose names start with `prefix`, by name."""
        return self._scan(_META, prefix)

    def write(self, rows: Mapping[str, bytes | None], meta: Mapping[str, bytes | None]) -> None:
        """All or nothing. None deletes."""
        batch = rocksdict.WriteBatch(raw_mode=True)
        keys = [*map(_stored_key, rows), *(_META + name.encode() for name in meta)]
        for key, value in zip(keys, [*rows.values(), *meta.values()], strict=True):
            if value is None:
                batch.delete(key)
            else:
                batch.put(key, value)
        try:
            self._db.write(batch)
        except Exception as error:
            raise StateError(f"cannot write to {self._path}: {error}") from error

    def drop_metas(self, first: str, end: str) -> None:
        """Remove the meta values named from `first` up to, but not including, `end`."""
        self._db.delete_range(_META + first.encode(), _META + end.encode())

    def purge(self) -> None:
        """Rewrite the files, where a deleted row otherwise stays until compaction reaches it."""
        options = rocksdict.CompactOptions()
        options.set_bottommost_level_compaction(rocksdict.BottommostLevelCompaction.force())
        self._db.compact_range(None, None, options)

    def close(self) -> None:
        try:
            self._db.close()
        except Exception as error:
            raise StateError(f"cannot write to {self._path}: {error}") from error

    def _scan(self, space: bytes, prefix: str) -> Iterator[tuple[str, bytes]]:
        start = space + prefix.encode()
        cursor = self._db.iter()
        cursor.seek(start)
        while cursor.valid() and (key := cursor.key()).startswith(start):
            yield key[2:].decode(), cursor.value()
            cursor.next()
