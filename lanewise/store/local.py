"""The store of one machine: artifacts in files named by their hash, and an index in SQLite."""

import hashlib
import json
import os
import shutil
import sqlite3
import time
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

from lanewise.job import Artifact
from lanewise.limits import setting
from lanewise.result import Result
from lanewise.store import disk
from lanewise.store.base import Store, StoreError, encode
from lanewise.store.database import Database

T = TypeVar("T")

FOLDER = "cache-v1"  # a new format gets a new folder, so that releases can share a data directory
DEFAULT_BYTES = 1 << 30
_VERIFIED_KEPT = 4096
_DISK_SHARE = 0.75  # of its own size and the free space together; jobs and toolchains need room too

_SCHEMA = """
CREATE TABLE IF NOT EXISTS entries (
    key TEXT PRIMARY KEY, used REAL, size INTEGER, blobs TEXT, checksum INTEGER, answer BLOB, recipe BLOB);
CREATE INDEX IF NOT EXISTS entries_by_use ON entries (used);
CREATE TABLE IF NOT EXISTS uses (
    sha256 TEXT, key TEXT REFERENCES entries ON DELETE CASCADE, PRIMARY KEY (sha256, key)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS uses_by_key ON uses (key);
CREATE TABLE IF NOT EXISTS total (id INTEGER PRIMARY KEY, size INTEGER);
INSERT OR IGNORE INTO total VALUES (0, 0);
CREATE TRIGGER IF NOT EXISTS grow AFTER INSERT ON entries BEGIN UPDATE total SET size = size + new.size; END;
CREATE TRIGGER IF NOT EXISTS shrink AFTER DELETE ON entries BEGIN UPDATE total SET size = size - old.size; END
"""
_USE = "SELECT 1 FROM uses WHERE sha256 = ? LIMIT 1"


class LocalStore(Store):
    """Holds at most `most_bytes` and most of its disk, or else just the newest result. The least recently used go."""

    def __init__(self, data_dir: Path, most_bytes: int = DEFAULT_BYTES) -> None:
        self._folder = data_dir / FOLDER
        self._blobs = self._folder / "blobs"
        self._index = Database(self._folder / "index.sqlite", _SCHEMA, disposable=True)
        self._most_bytes = most_bytes
        self._verified: dict[str, tuple[int, int, int]] = {}

    def answer(self, key: str) -> bytes | None:
        query = "SELECT used, blobs, checksum, answer FROM entries WHERE key = ?"
        for used, blobs, checksum, answer in self._index.rows(query, key):
            if zlib.crc32(answer) == checksum and all(map(self._is_sound, blobs.split())):
                if time.time() - used > 1:
                    with suppress(StoreError), self._index.transaction(wait=False) as index:
                        index.execute("UPDATE entries SET used = ? WHERE key = ?", (time.time(), key))
                return bytes(answer)
        return None

    def blob(self, sha256: str) -> bytes | None:
        with suppress(OSError):
            content = (self._blobs / sha256).read_bytes()
            if hashlib.sha256(content).hexdigest() == sha256:
                return content
        self._verified.pop(sha256, None)
        return None

    def recipe(self, name: str) -> dict[str, Any] | None:
        query = """SELECT recipe FROM entries WHERE key IN (SELECT ?1 UNION SELECT key FROM uses WHERE sha256 = ?1)
                   ORDER BY used DESC LIMIT 1"""
        with suppress(zlib.error):
            for (recipe,) in self._index.rows(query, name):
                return dict(json.loads(zlib.decompress(recipe)))
        return None

    def put(self, result: Result, recipe: Mapping[str, Any]) -> bytes:
        answer, packed = encode(result.to_json()), zlib.compress(encode(recipe), 1)
        blobs = {artifact.sha256: artifact for artifact in result.artifacts}
        size = len(answer) + len(packed) + sum(len(artifact.content) for artifact in blobs.values())
        row = (result.id, time.time(), size, " ".join(blobs), zlib.crc32(answer), answer, packed)

        # Files change only under the index's write lock, so one process cannot evict what another is adding.
        def add(index: sqlite3.Connection) -> None:
            index.execute("DELETE FROM entries WHERE key = ?", (result.id,))
            index.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            index.executemany("INSERT INTO uses VALUES (?, ?)", [(sha256, result.id) for sha256 in blobs])
            self._evict(index, result.id, self._most_bytes)
            for artifact in blobs.values():
                self._write(artifact)
            if (usage := shutil.disk_usage(self._folder)).total:  # some file systems report nothing
                self._evict(index, result.id, _DISK_SHARE * (_size(index) + usage.free))

        try:
            self.making_room(partial(self._index.change, add), size)
        except StoreError:
            with suppress(StoreError, OSError):
                for sha256 in blobs:
                    if not self._index.rows(_USE, sha256):
                        (self._blobs / sha256).unlink(missing_ok=True)
            raise
        return answer

    def making_room(self, write: Callable[[], T], size: int = 0) -> T:
        """Evicts for as long as a write of about `size` bytes finds the disk full, unless that cannot be enough."""
        count, has_more = 4, True
        while True:
            try:
                return write()
            except StoreError as error:
                if not (error.full and has_more and self._most_room() >= size + disk.SPARE_BYTES):
                    raise
            has_more, count = self._shed(count), 2 * count

    def check_room(self) -> None:
        """Raises StoreError unless the disk has room to write, or can be given it."""
        self.making_room(partial(disk.check_room, self._folder))

    def size(self) -> int:
        """Bytes held. An artifact counts once for each result that has it."""
        return sum(size for (size,) in self._index.rows("SELECT size FROM total"))

    def sweep(self) -> None:
        """Removes the files that a killed writer left behind, and applies a bound that has been lowered."""

        def remove(index: sqlite3.Connection) -> None:
            self._evict(index, "", self._most_bytes)
            for path in self._blobs.glob("*"):
                self._release(index, path.name)

        self._index.change(remove)

    def _is_sound(self, sha256: str) -> bool:
        """Hashes a file only if it has changed since it was last hashed. Reading it for use always does."""
        try:
            status = os.stat(f"{self._blobs}/{sha256}")
        except OSError:
            return False
        stamp = (status.st_ino, status.st_size, status.st_ctime_ns)
        if self._verified.get(sha256) == stamp:
            return True
        if self.blob(sha256) is None:
            return False
        if len(self._verified) >= _VERIFIED_KEPT:
            self._verified.clear()
        if time.time() - status.st_ctime > 0.1:  # a second write in the same tick of the clock would not show
            self._verified[sha256] = stamp
        return True

    def _write(self, artifact: Artifact) -> None:
        if self.blob(artifact.sha256) is not None:
            return
        self._blobs.mkdir(exist_ok=True)
        draft = self._blobs / "partial"
        try:
            draft.write_bytes(artifact.content)
            draft.replace(self._blobs / artifact.sha256)
        finally:
            draft.unlink(missing_ok=True)

    def _evict(self, index: sqlite3.Connection, spared: str, most_bytes: float) -> None:
        oldest = "SELECT key, blobs FROM entries WHERE key != ? ORDER BY used LIMIT 1"
        while _size(index) > most_bytes:
            if not (row := index.execute(oldest, (spared,)).fetchone()):
                return
            index.execute("DELETE FROM entries WHERE key = ?", (row[0],))
            for sha256 in row[1].split():
                self._release(index, sha256)

    def _most_room(self) -> int:
        held = self.size()
        return held and held + shutil.disk_usage(self._folder).free

    def _shed(self, count: int) -> bool:
        """Evicts the oldest on a full disk, and says whether there were that many.

        Changing the index takes room, so the files go first, with no lock. An entry without its files reads as absent.
        """
        oldest = "SELECT key FROM entries ORDER BY used LIMIT ?"
        only_theirs = f"""WITH old AS ({oldest}) SELECT sha256 FROM uses AS theirs WHERE key IN old
                          AND NOT EXISTS (SELECT 1 FROM uses WHERE sha256 = theirs.sha256 AND key NOT IN old)"""
        keys = self._index.rows(oldest, count)
        for (sha256,) in self._index.rows(only_theirs, count):
            with suppress(OSError):
                (self._blobs / sha256).unlink()
        with suppress(StoreError), self._index.transaction() as index:
            index.executemany("DELETE FROM entries WHERE key = ?", keys)
        self._index.compact()
        return len(keys) == count

    def _release(self, index: sqlite3.Connection, sha256: str) -> None:
        if not index.execute(_USE, (sha256,)).fetchone():
            (self._blobs / sha256).unlink(missing_ok=True)


def _size(index: sqlite3.Connection) -> int:
    return int(index.execute("SELECT size FROM total").fetchone()[0])


def data_dir() -> Path:
    if chosen := os.environ.get("LANEWISE_DATA_DIR"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_cache_path

    return user_cache_path("lanewise")


def cache_bytes() -> int:
    return setting("cache_bytes", DEFAULT_BYTES)


def shared_store() -> LocalStore:
    """The store that the environment names."""
    return _opened(data_dir(), cache_bytes())


_opened = lru_cache(maxsize=4)(LocalStore)
