"""Keep what took long to compute, in one SQLite file that processes may share.

The cache is only ever a help. If it is damaged it starts again, and if it cannot be
written the work goes on without it.
"""

import functools
import hashlib
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...compiler.messages import logger
from ..compute.blocks import cache_folder
from .protocol import KEY

log = logger(__name__)

# Raise this with any change to the features that a row and an encoder give.
VERSION = 1
FILE = "cache.sqlite"
PATIENCE_SECONDS = 60
DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
SETUP = """
PRAGMA page_size = 32768;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, checksum INTEGER, value BLOB);
"""


def digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[: KEY.itemsize]


def cache_path(kind: str, identity: object) -> Path:
    """A file of its own in the cache, for whatever the repr of `identity`
    determines."""
    return cache_folder() / kind / _prefix(identity).hex()


def _prefix(identity: object) -> bytes:
    return digest(repr((VERSION, identity)).encode())


class Cache:
    """The values that are kept for one `identity`, such as an encoder."""

    def __init__(self, identity: object) -> None:
        self._prefix, self._path = _prefix(identity), cache_folder() / FILE
        self._database: sqlite3.Connection | None = None
        self._is_usable = True

    def get(self, keys: Iterable[bytes]) -> list[bytes | None]:
        """SQLite notices damage to its own structure, and a checksum that to a
        value."""
        found: list[bytes | None] = []
        query, keys = "SELECT checksum, value FROM entries WHERE key = ?", list(keys)
        with suppress(OSError, sqlite3.Error), self._transaction() as database:
            for key in keys:
                entry = database.execute(query, (self._prefix + key,)).fetchone()
                is_whole = (
                    entry
                    and isinstance(entry[1], bytes)
                    and entry[0] == _checksum(key, entry[1])
                )
                found.append(entry[1] if is_whole else None)
        return found + [None] * (len(keys) - len(found))

    def put(self, entries: Iterable[tuple[bytes, bytes]]) -> None:
        rows = [(self._prefix + k, _checksum(k, value), value) for k, value in entries]
        # A damaged file is gone after the first attempt.
        for _ in range(2 if rows and self._is_usable else 0):
            try:
                with self._transaction() as database:
                    database.executemany("REPLACE INTO entries VALUES (?, ?, ?)", rows)
                return
            except (OSError, sqlite3.Error) as error:
                if not _is_damage(error):
                    self._is_usable = False
                    _warn_once(self._path, getattr(error, "strerror", "") or str(error))
                    return

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
        self._database = None

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            if self._database is None:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._database = sqlite3.connect(self._path, PATIENCE_SECONDS)
                self._database.executescript(SETUP)
            with self._database:
                self._database.execute("BEGIN")
                yield self._database
        except sqlite3.Error as error:
            self.close()
            if _is_damage(error):
                self._path.unlink(missing_ok=True)
            raise


def _checksum(key: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key))


def _is_damage(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(DAMAGED)


@functools.cache
def _warn_once(path: Path, reason: str) -> None:
    log.warning(
        f"{path}: cannot write to the cache: {reason}. Going on without it. Set "
        "HIERGEN_CACHE to a folder with room."
    )
