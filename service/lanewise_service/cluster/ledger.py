"""What Celery does not keep: jobs, who waits for which compile, and the live workers. ledger.lua has the layout.

A Celery task names a compile here. So identical requests share one, and a task that comes twice finds its work done.
"""

import json
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import Any, NamedTuple

import redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry

from lanewise.request import Request
from lanewise.store import StoreError, encode
from lanewise_service.cluster.queues import URGENT, Message, priority_behind, queue_for, redelivery_seconds
from lanewise_service.engine.jobs import STATES, Backlog, Item, ItemRecord, JobRecord, Outcome
from lanewise_service.keys import Owner
from lanewise_service.problems import Problem
from lanewise_service.settings import Settings

PREFIX = "lanewise:v1:"
BATCH = 500


class Announcement(NamedTuple):
    """What a worker says of itself."""

    bucket: str
    confinement_gaps: Sequence[str]


class Ledger:
    """Its methods block, and raise StoreError while the broker is away."""

    def __init__(self, settings: Settings) -> None:
        assert settings.broker_url
        self._settings = settings
        self._redis: Any = redis.Redis.from_url(
            settings.broker_url.get_secret_value(),
            socket_timeout=10,
            socket_connect_timeout=2,
            retry=Retry(ConstantBackoff(0.05), 1),
        )
        self._script = self._redis.register_script(files(__package__).joinpath("ledger.lua").read_text())

    def wait_for(self, request: Request, waiter: str) -> Message | None:
        """Has the outcome sent to the list `waiter`. Gives the message to send, unless a worker is at it already."""
        message, recipe = Message(request.key, queue_for(request), URGENT), encode(request.to_json())
        grace = self._settings.lease_seconds
        return message if self._change("wait_for", request.key, waiter, message.queue, URGENT, recipe, grace) else None

    def leave(self, key: str, waiter: str) -> None:
        self._change("leave", key, waiter)

    def add_job(self, items: Sequence[Item], owner: Owner, admit: Callable[[int, Backlog], None]) -> str:
        """`admit` raises if there is no room. It is asked again if another job came in meanwhile."""
        job_id = uuid.uuid4().hex
        while True:
            with broker_errors():
                counts = self._redis.mget(f"{PREFIX}unfinished:{owner}", f"{PREFIX}unfinished")
            backlog = Backlog(*(int(count or 0) for count in counts))
            admit(len(items), backlog)
            entries = [_entry(item, ahead) for ahead, item in enumerate(items, backlog.own)]
            if self._change("add_job", job_id, encode(entries), owner, *backlog):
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

    def begin(self, key: str, task: str) -> bytes | None:
        """The request, unless this task has nothing to do."""
        attempts, overdue = self._settings.attempts, 2 * redelivery_seconds(self._settings)
        lost = Outcome.failure(Problem(500, "worker-lost", f"a worker was lost in each of {attempts} attempts"))
        return self._change("begin", key, task, uuid.uuid4().hex, attempts, lost.body, overdue) or None

    def finish(self, key: str, task: str, outcome: Outcome) -> None:
        self._change("finish", key, task, *outcome)

    def give_back(self, key: str, task: str, outage: Problem | None) -> None:
        """Items of jobs wait out an outage, at no cost in attempts, and clients are told of it."""
        self._change("give_back", key, task, *([Outcome.failure(outage).body] if outage else []))

    def take_due(self) -> Iterator[list[tuple[Message, bool]]]:
        """Batches of compiles that wait for a worker, each with whether a message has been sent for it."""
        seen = BATCH
        while seen == BATCH:
            seen, due = self._change("take_due", BATCH, self._settings.lease_seconds)
            yield [(Message(key.decode(), queue.decode(), int(rank)), sent != b"0") for key, queue, rank, sent in due]

    def mark_sent(self, messages: Sequence[Message]) -> None:
        self._change("mark_sent", *(message.key for message in messages))

    def announce(self, worker: str, announcement: Announcement) -> None:
        self._change("announce", worker, self._settings.lease_seconds, encode(announcement._asdict()))

    def workers(self) -> dict[str, Announcement]:
        return {name.decode(): Announcement(**json.loads(said)) for name, said in self._change("workers")}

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


def _entry(item: Item, items_ahead: int) -> dict[str, str | int]:
    label = encode(item.label).decode()
    if isinstance(item.request, Problem):
        return {"label": label, "problem": Outcome.failure(item.request).body.decode()}
    request = encode(item.request.to_json()).decode()
    message = Message(item.request.key, queue_for(item.request), priority_behind(items_ahead))
    return {"label": label, "request": request, **message._asdict()}
