"""Celery's part: a queue for each back end, priorities, and another delivery of a task that no worker finished."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import redis
from celery import Celery
from kombu.exceptions import OperationalError

from lanewise.request import Request
from lanewise.store import StoreError
from lanewise_service.settings import Settings

TASK = "lanewise.compile"
ROUTED = "routed"  # the queue of requests with candidates on several back ends
URGENT, _LAST = 0, 9  # priorities; a client that is waiting goes ahead of the items of jobs


class Message(NamedTuple):
    key: str  # of a compile in the ledger
    queue: str
    priority: int


def queue_name(backend: str) -> str:
    return f"lanewise.{backend}"


def queue_for(request: Request) -> str:
    backends = {candidate.backend for candidate in request.candidates if not candidate.unavailable}
    return queue_name(backends.pop() if len(backends) == 1 else ROUTED)


def priority_behind(items_ahead: int) -> int:
    """A step down for each fourfold of an owner's own backlog, so that it holds up no one else's short job."""
    return min(_LAST, 1 + (items_ahead.bit_length() + 1) // 2)


def redelivery_seconds(settings: Settings) -> float:
    """Celery's clock starts at the delivery and cannot be wound up, so it must outlast the longest compile."""
    return settings.compile_seconds + settings.lease_seconds


def celery_app(settings: Settings) -> Celery:
    assert settings.broker_url
    url = settings.broker_url.get_secret_value()
    app = Celery("lanewise", broker=url, set_as_current=False)
    app.conf.update(
        broker_read_url=url,  # CELERY_BROKER_URL would otherwise win
        broker_write_url=url,
        accept_content=["json"],
        task_acks_late=True,
        task_ignore_result=True,
        task_publish_retry_policy={"max_retries": 1},
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_redirect_stdouts=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={
            "visibility_timeout": redelivery_seconds(settings),
            "unacked_restore_interval": settings.lease_seconds / 4,
            "unacked_restore_throttle": 1,
            "unacked_mutex_expire": 10,
            # Apart from those of any other Celery application, which has another timeout.
            **{f"{name}_key": f"lanewise.celery.{name}" for name in ("unacked", "unacked_index", "unacked_mutex")},
            "priority_steps": list(range(_LAST + 1)),
            "sep": ":",
            "socket_keepalive": True,
            "socket_timeout": 10,
            "socket_connect_timeout": 2,
        },
    )
    return app


def send(app: Celery, messages: Sequence[Message]) -> None:
    with _translated():
        for key, queue, priority in messages:
            app.send_task(TASK, [key], queue=queue, priority=priority, ignore_result=True)


def is_empty(app: Celery, queue: str) -> bool:
    with _translated(), app.connection_for_write() as connection:
        connection.ensure_connection(max_retries=0)
        channel: Any = connection.default_channel
        return not channel.queue_declare(queue).message_count


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (OperationalError, redis.RedisError) as error:
        raise StoreError(f"the broker failed: {error}") from error
