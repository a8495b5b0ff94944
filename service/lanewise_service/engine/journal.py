"""The jobs of one machine, in SQLite. Every change is on disk before it is acknowledged."""

import fcntl
import json
import time
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from lanewise.store import encode
from lanewise.store.database import Database
from lanewise_service.engine.jobs import Item, ItemRecord, JobRecord, Outcome
from lanewise_service.problems import Problem

FOLDER = "jobs-v1"

_SCHEMA = """
CREATE TABLE IF NOT EXISTS jobs (id TEXT PRIMARY KEY, created REAL, changed REAL);
CREATE TABLE IF NOT EXISTS items (
    id INTEGER PRIMARY KEY AUTOINCREMENT, job TEXT REFERENCES jobs ON DELETE CASCADE, position INTEGER,
    state TEXT, label BLOB, request BLOB, body BLOB);
CREATE UNIQUE INDEX IF NOT EXISTS items_in_order ON items (job, position);
CREATE INDEX IF NOT EXISTS items_by_state ON items (state, position);
CREATE INDEX IF NOT EXISTS items_by_job_state ON items (job, state)
"""
_UNFINISHED = "state IN ('queued', 'running')"


class Claim(NamedTuple):
    item: int
    job: str
    request: dict[str, Any]


class Journal:
    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / FOLDER
        self._database = Database(self._folder / "jobs.sqlite", _SCHEMA, disposable=False)
        self._lock: IO[str] | None = None

    def take_charge(self) -> bool:
        """Of the servers that share a data directory, one runs the jobs. It requeues what the last left running."""
        with self._database.transaction() as journal:
            self._lock = self._lock or (self._folder / "runner.lock").open("a")
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            journal.execute("UPDATE items SET state = 'queued' WHERE state = 'running'")
        return True

    def close(self) -> None:
        if self._lock:
            self._lock.close()

    def add(self, items: Sequence[Item], check_backlog: Callable[[int], None]) -> str:
        job_id, now = uuid.uuid4().hex, time.time()
        rows = [(job_id, position, encode(item.label), *_start(item)) for position, item in enumerate(items)]
        with self._database.transaction() as journal:
            check_backlog(len(rows) + journal.execute(f"SELECT count(*) FROM items WHERE {_UNFINISHED}").fetchone()[0])
            journal.execute("INSERT INTO jobs VALUES (?, ?, ?)", (job_id, now, now))
            journal.executemany(
                "INSERT INTO items (job, position, label, state, body, request) VALUES (?,?,?,?,?,?)", rows
            )
        return job_id

    def read(self, job_id: str, offset: int, limit: int) -> JobRecord | None:
        # The counts come first: a job that they call done has no unfinished item on the page.
        counts = dict(self._database.rows("SELECT state, count(*) FROM items WHERE job = ? GROUP BY state", job_id))
        page = "SELECT label, state, body FROM items WHERE job = ? AND position >= ? ORDER BY position LIMIT ?"
        items = [ItemRecord(*row) for row in self._database.rows(page, job_id, offset, limit)]
        for (created,) in self._database.rows("SELECT created FROM jobs WHERE id = ?", job_id):
            return JobRecord(job_id, created, counts, items)
        return None

    def claim(self) -> Claim | None:
        """Takes the queued item that is nearest the start of its job, so a long job does not hold up a short one."""
        first = "SELECT id, job, request FROM items WHERE state = 'queued' ORDER BY position, id LIMIT 1"
        if not self._database.rows(first):
            return None
        with self._database.transaction() as journal:
            for item, job, request in journal.execute(first).fetchall():
                journal.execute("UPDATE items SET state = 'running' WHERE id = ?", (item,))
                return Claim(item, job, json.loads(request))
        return None

    def finish(self, claim: Claim, outcome: Outcome) -> None:
        with self._database.transaction() as journal:
            update = "UPDATE items SET state = ?, body = ?, request = NULL WHERE id = ? AND state = 'running'"
            journal.execute(update, (*outcome, claim.item))
            journal.execute("UPDATE jobs SET changed = ? WHERE id = ?", (time.time(), claim.job))

    def cancel(self, job_id: str) -> None:
        with self._database.transaction() as journal:
            update = f"UPDATE items SET state = 'cancelled', request = NULL WHERE job = ? AND {_UNFINISHED}"
            journal.execute(update, (job_id,))

    def forget_finished(self, age_seconds: float) -> None:
        with self._database.transaction() as journal:
            unfinished = f"SELECT job FROM items WHERE {_UNFINISHED}"
            journal.execute(
                f"DELETE FROM jobs WHERE changed < ? AND id NOT IN ({unfinished})", (time.time() - age_seconds,)
            )


def _start(item: Item) -> tuple[str, bytes | None, bytes | None]:
    """An item's first state, body and request."""
    if isinstance(item.request, Problem):
        return (*Outcome.failure(item.request), None)
    return "queued", None, encode(item.request.to_json())
