"""Celery's part: a queue for each back end, whose messages name a compile in the ledger."""

from celery import Celery
from kombu.exceptions import OperationalError

from lanewise.request import Request
from lanewise.store import StoreError
from lanewise_service.settings import Settings

TASK = "lanewise.compile"
ROUTED = "routed"  # the queue of requests with candidates on several back ends


def queue_name(backend: str) -> str:
    return f"lanewise.{backend}"


def queue_for(request: Request) -> str:
    backends = {candidate.backend for candidate in request.candidates if not candidate.unavailable}
    return queue_name(backends.pop() if len(backends) == 1 else ROUTED)


def celery_app(settings: Settings) -> Celery:
    assert settings.broker_url
    app = Celery("lanewise", broker=settings.broker_url.get_secret_value(), set_as_current=False)
    app.conf.update(
        accept_content=["json"],
        task_ignore_result=True,
        task_publish_retry_policy={"max_retries": 1},
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_redirect_stdouts=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        # The lists of a queue are NAME and NAME:1, which ledger.lua relies on.
        broker_transport_options={
            "priority_steps": [0, 1],
            "sep": ":",
            "socket_keepalive": True,
            "socket_connect_timeout": 2,
        },
    )
    return app


def wake_worker(app: Celery, key: str, queue: str, *, urgent: bool) -> None:
    """A waiting client's compile goes ahead of the items of jobs."""
    try:
        app.send_task(TASK, [key], queue=queue, priority=0 if urgent else 1, ignore_result=True)
    except OperationalError as error:
        raise StoreError(f"the broker failed: {error}") from error
