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
from lanewise_service.engine.jobs import Backlog, Item, ItemRecord, JobRecord, Outcome
from lanewise_service.keys import NOBODY, Owner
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
# Earlier releases can still use the file: they name the columns of `items`, though not those of `jobs`.
_ADD_OWNERS = (
    "ALTER TABLE items ADD COLUMN owner TEXT NOT NULL DEFAULT ''",
    "DROP INDEX items_by_state",
    "CREATE INDEX items_by_state ON items (state, owner, position)",
)
_UNFINISHED = "state IN ('queued', 'running')"


class Claim(NamedTuple):
    item: int
    job: str
    request: dict[str, Any]


class Journal:
    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / FOLDER
        self._database = Database(self._folder / "jobs.sqlite", _SCHEMA, [_ADD_OWNERS], disposable=False)
        self._lock: IO[str] | None = None
        self._last_served = NOBODY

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

    def add(self, items: Sequence[Item], owner: Owner, admit: Callable[[int, Backlog], None]) -> str:
        job_id, now = uuid.uuid4().hex, time.time()
        rows = [(job_id, owner, position, encode(item.label), *_start(item)) for position, item in enumerate(items)]
        with self._database.transaction() as journal:
            backlog = f"SELECT count(*) FILTER (WHERE owner = ?), count(*) FROM items WHERE {_UNFINISHED}"
            admit(len(rows), Backlog(*journal.execute(backlog, (owner,)).fetchone()))
            journal.execute("INSERT INTO jobs VALUES (?, ?, ?)", (job_id, now, now))
            journal.executemany(
                "INSERT INTO items (job, owner, position, label, state, body, request) VALUES (?,?,?,?,?,?,?)", rows
            )
        return job_id

    def read(self, job_id: str, offset: int, limit: int) -> JobRecord | None:
        # The counts come first: a job that they call done has no unfinished item on the page.
        counts = dict(self._database.rows("SELECT state, count(*) FROM items WHERE job = ? GROUP BY state", job_id))
        page = "SELECT label, state, body FROM items WHERE job = ? AND position >= ? ORDER BY position LIMIT ?"
        items = [ItemRecord(*row) for row in self._database.rows(page, job_id, offset, limit)]
        head = "SELECT owner, created FROM jobs JOIN items ON job = jobs.id WHERE job = ? AND position = 0"
        for owner, created in self._database.rows(head, job_id):
            return JobRecord(job_id, owner, created, counts, items)
        return None

    def claim(self) -> Claim | None:
        """Owners take turns. Each gets the item nearest the start of its job, so a long job holds up no short one."""
        if not self._database.rows("SELECT 1 FROM items WHERE state = 'queued' LIMIT 1"):
            return None
        queued = "SELECT id, job, owner, request FROM items WHERE state = 'queued'"
        first = "ORDER BY owner, position, id LIMIT 1"
        with self._database.transaction() as journal:
            later = journal.execute(f"{queued} AND owner > ? {first}", (self._last_served,)).fetchall()
            for item, job, owner, request in later or journal.execute(f"{queued} {first}").fetchall():
                journal.execute("UPDATE items SET state = 'running' WHERE id = ?", (item,))
                self._last_served = owner
                return Claim(item, job, json.loads(request))
        return None

    def is_running(self, claim: Claim) -> bool:
        return bool(self._database.rows("SELECT 1 FROM items WHERE id = ? AND state = 'running'", claim.item))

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
