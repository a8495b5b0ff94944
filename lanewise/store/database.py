"""An SQLite file that threads and processes share."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from lanewise.forks import delaying_forks
from lanewise.store import disk
from lanewise.store.base import StoreError

PATIENCE_MS = 10_000
_LOG_PAGES, _PAGE_BYTES = 128, 4096  # SQLite's own 1,000 pages could be all the room that a small disk has


class Database:
    """A `disposable` one is a cache: it is not synced to disk, and starts afresh if it is found corrupt.

    `schema` makes version 1 of the file. Each of the `migrations` is the statements that make the next version.
    """

    def __init__(self, path: Path, schema: str, migrations: Sequence[Sequence[str]] = (), *, disposable: bool) -> None:
        self._path, self._schema, self._migrations, self._disposable = path, schema, migrations, disposable
        self._local = threading.local()
        self._opening = threading.Lock()

    def rows(self, query: str, *values: object) -> list[Any]:
        try:
            with delaying_forks():
                return self._connection().execute(query, values).fetchall()
        except (OSError, sqlite3.Error) as error:
            if self._discarded(error):
                return []
            if (failure := self._failure(error)).full:
                with suppress(sqlite3.Error), delaying_forks(), self._opening:
                    return self._rows_alone(query, values)
            raise failure from error

    def change(self, work: Callable[[sqlite3.Connection], None]) -> None:
        """Does `work` in a transaction, and once more if the file turned out corrupt and was discarded."""
        try:
            with self.transaction() as connection:
                work(connection)
        except StoreError:
            if self._inode() is not None:
                raise
            with self.transaction() as connection:
                work(connection)

    @contextmanager
    def transaction(self, *, wait: bool = True) -> Iterator[sqlite3.Connection]:
        """Holds the write lock. A failure of the disk inside it, in SQLite or not, becomes a StoreError."""
        try:
            with delaying_forks(), self._connection() as connection:
                connection.execute(f"PRAGMA busy_timeout = {PATIENCE_MS if wait else 0}")
                connection.execute("BEGIN IMMEDIATE")
                yield connection
        except (OSError, sqlite3.Error) as error:
            self._discarded(error)
            if (failure := self._failure(error)).full:
                self.compact()
            raise failure from error

    def compact(self) -> None:
        """Gives the room of the write-ahead log and of deleted rows back to the disk, if that can be done at once."""
        with suppress(OSError, sqlite3.Error), delaying_forks():
            connection = self._connection()
            connection.execute("PRAGMA busy_timeout = 0")
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _rows_alone(self, query: str, values: Sequence[object]) -> list[Any]:
        """To share a file, SQLite must write an index beside it. With the file to itself, it keeps that in memory."""
        with closing(sqlite3.connect(self._path, timeout=0)) as connection:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            return connection.execute(query, values).fetchall()

    def _is_open_elsewhere(self) -> bool:
        try:
            self._rows_alone("PRAGMA user_version", ())
        except sqlite3.Error as error:
            return _code(error) == sqlite3.SQLITE_BUSY
        return False

    def _connection(self) -> sqlite3.Connection:
        # A connection serves one file in one process: not a forked child, nor the file that replaced a deleted one.
        if getattr(self._local, "owner", None) != (os.getpid(), self._inode()):
            # Closed first: while a parent's connection is open, SQLite takes the parent's file locks for the child's.
            vars(self._local).clear()
            with self._opening:
                self._local.connection = self._open()
            self._local.owner = (os.getpid(), self._inode())
        connection: sqlite3.Connection = self._local.connection
        return connection

    def _inode(self) -> int | None:
        try:
            return os.stat(self._path).st_ino
        except OSError:
            return None

    def _open(self) -> sqlite3.Connection:
        try:
            disk.try_writing(self._path.parent)
        except OSError as error:
            # The first to open it maps a new index. Where blocks are smaller than pages, a full disk makes that SIGBUS.
            if not (disk.is_full(error) and self._is_open_elsewhere()):
                raise
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while True:
            connection = sqlite3.connect(self._path, timeout=PATIENCE_MS / 1000, isolation_level=None)
            try:
                if _version(connection) <= len(self._migrations):
                    self._upgrade(connection)
                connection.execute(f"PRAGMA synchronous = {'NORMAL' if self._disposable else 'FULL'}")
                connection.execute("PRAGMA foreign_keys = ON")
                connection.execute(f"PRAGMA wal_autocheckpoint = {_LOG_PAGES}")
                connection.execute(f"PRAGMA journal_size_limit = {_LOG_PAGES * _PAGE_BYTES}")
                return connection
            except sqlite3.Error as error:
                connection.close()
                # Two processes that make the file at once: the switch to WAL fails instead of waiting.
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _upgrade(self, connection: sqlite3.Connection) -> None:
        connection.execute("PRAGMA auto_vacuum = FULL")
        connection.execute("PRAGMA journal_mode = WAL")
        # The schema is harmless to repeat. The version is read again under the lock, as others may be upgrading too.
        connection.executescript(f"BEGIN IMMEDIATE; {self._schema}")
        version = max(_version(connection), 1)
        for statement in chain(*self._migrations[version - 1 :]):
            connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {max(version, 1 + len(self._migrations))}")
        connection.commit()

    def _discarded(self, error: Exception) -> bool:
        if not self._disposable or _code(error) not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return False
        for suffix in ("-wal", "-shm", ""):
            Path(f"{self._path}{suffix}").unlink(missing_ok=True)
        return True

    def _failure(self, error: Exception) -> StoreError:
        if _code(error) in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN):  # these hide the system's reason
            try:
                disk.check_room(self._path.parent)
            except StoreError as reason:
                return reason
        is_full = disk.is_full(error) or _code(error) == sqlite3.SQLITE_FULL
        return disk.failure(self._path.parent, error, is_full)


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF
