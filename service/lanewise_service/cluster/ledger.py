"""All the state of a deployment, in Valkey or Redis. ledger.lua has the layout and the changes.

The ledger is the truth, and a Celery message only wakes a worker: one that is lost is sent again, and one that
comes twice finds its work taken.
"""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

import redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry

from lanewise.request import Request
from lanewise.store import StoreError, encode
from lanewise_service.cluster.queues import queue_for
from lanewise_service.engine.jobs import STATES, Backlog, Item, ItemRecord, JobRecord, Outcome
from lanewise_service.keys import Owner
from lanewise_service.problems import Problem
from lanewise_service.settings import Settings

PREFIX = "lanewise:v1:"
BATCH = 500


class Ledger:
    """Its methods block, and raise StoreError while the broker is away."""

    def __init__(self, settings: Settings) -> None:
        assert settings.broker_url
        self._settings, self._lease = settings, settings.lease_seconds
        self._redis: Any = redis.Redis.from_url(
            settings.broker_url.get_secret_value(),
            socket_timeout=10,
            socket_connect_timeout=2,
            retry=Retry(ConstantBackoff(0.05), 1),
        )
        self._script = self._redis.register_script(files(__package__).joinpath("ledger.lua").read_text())

    def wait_for(self, request: Request, waiter: str) -> bool:
        """Has the outcome sent to the list `waiter`. True if a worker must be woken for it."""
        return bool(
            self._change("wait_for", request.key, waiter, queue_for(request), encode(request.to_json()), self._lease)
        )

    def leave(self, key: str, waiter: str) -> None:
        self._change("leave", key, waiter)

    def backlog(self, owner: Owner) -> Backlog:
        with broker_errors():
            counts = self._redis.mget(f"{PREFIX}unfinished:{owner}", f"{PREFIX}unfinished")
        return Backlog(*(int(count or 0) for count in counts))

    def add_job(self, items: Sequence[Item], owner: Owner) -> str:
        job_id = uuid.uuid4().hex
        self._change("add_job", job_id, encode([_entry(item) for item in items]), owner)
        return job_id

    def cancel_job(self, job_id: str) -> None:
        self._change("cancel_job", job_id)

    def read_job(self, job_id: str, offset: int, limit: int) -> JobRecord | None:
        name = f"{PREFIX}job:{job_id}"
        with broker_errors():
            positions = range(offset, min(offset + limit, int(self._redis.hget(name, "total") or 0)))
            columns = [f"{column}:{at}" for at in positions for column in ("label", "state", "body")]
            owner, created, *values = self._redis.hmget(name, ["owner", "created", *STATES, *columns])
        if created is None:
            return None
        counts = {state: int(count or 0) for state, count in zip(STATES, values, strict=False)}
        page = [
            ItemRecord(values[at], values[at + 1].decode(), values[at + 2]) for at in range(len(STATES), len(values), 3)
        ]
        return JobRecord(job_id, Owner((owner or b"").decode()), float(created), counts, page)

    def claim(self, key: str, owner: str) -> bytes | None:
        return self._change("claim", key, owner, self._lease) or None

    def renew(self, key: str, owner: str) -> None:
        self._change("renew", key, owner, self._lease)

    def finish(self, key: str, owner: str, outcome: Outcome) -> None:
        self._change("finish", key, owner, *outcome)

    def take_due(self) -> Iterator[tuple[str, str]]:
        """The key and the queue of each compile that needs a message."""
        attempts = self._settings.attempts
        lost = Problem(500, "worker-lost", f"{attempts} workers in turn were lost while compiling this; it is given up")
        seen = BATCH
        while seen == BATCH:
            seen, unsent = self._change("take_due", BATCH, self._lease, attempts, Outcome.failure(lost).body)
            yield from ((key.decode(), queue.decode()) for key, queue in unsent)

    def announce(self, worker: str) -> None:
        self._change("announce", worker, self._lease)

    def workers(self) -> list[str]:
        return [name.decode() for name in self._change("workers")]

    def take_turn(self, chore: str, seconds: int) -> bool:
        """True for one caller in each period."""
        with broker_errors():
            return bool(self._redis.set(f"{PREFIX}turn:{chore}", 1, ex=seconds, nx=True))

    def _change(self, name: str, *arguments: str | bytes | float) -> Any:
        with broker_errors():
            return self._script(args=[PREFIX, self._settings.job_retention_seconds, name, *arguments])


@contextmanager
def broker_errors() -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        raise StoreError(f"the broker failed: {error}") from error


def _entry(item: Item) -> dict[str, str]:
    label = encode(item.label).decode()
    if isinstance(item.request, Problem):
        return {"label": label, "problem": Outcome.failure(item.request).body.decode()}
    request = encode(item.request.to_json()).decode()
    return {"label": label, "key": item.request.key, "queue": queue_for(item.request), "request": request}
