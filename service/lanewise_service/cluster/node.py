"""`lanewise worker`: a Celery consumer in front of one compiler process."""

import contextvars
import json
import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from celery import signals

from lanewise import registry
from lanewise.errors import UnavailableError
from lanewise.plugin import Backend
from lanewise.store import StoreError, as_cached
from lanewise_service.cluster.ledger import Ledger
from lanewise_service.cluster.queues import ROUTED, TASK, celery_app, queue_name
from lanewise_service.cluster.s3 import S3Store
from lanewise_service.engine.jobs import Outcome
from lanewise_service.engine.worker import Worker, hide_own_memory
from lanewise_service.problems import Problem, problem_of
from lanewise_service.settings import Settings
from lanewise_service.telemetry import configure_logging, log, request_id

T = TypeVar("T")
_STORE_PATIENCE_SECONDS = 60


def run(settings: Settings, backends: Sequence[str]) -> None:
    """Serves the queues of `backends`, or every queue, until SIGTERM. The compile in hand is then finished."""
    for name in backends:
        if reason := registry.backend(name).unavailable():
            raise UnavailableError(f"the {name} back end is unavailable: {reason}")
    served = backends or [*_available_backends(), ROUTED]
    configure_logging(settings.log_level)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # keeps Celery from installing its own
    for chatty in ("celery.app.trace", "celery.worker.strategy"):  # each compile has its own line already
        logging.getLogger(chatty).setLevel(logging.WARNING)
    hide_own_memory()
    node, app = _Node(settings, backends or ["cpu"]), celery_app(settings)

    @app.task(name=TASK)
    def compile_unit(key: str) -> None:
        contextvars.Context().run(node.serve, key)  # so that the request id ends with the task

    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    try:
        app.worker_main(["--quiet", "worker", "--pool=solo", f"--queues={','.join(map(queue_name, served))}", *alone])
    finally:
        node.close()


def is_alive_here(settings: Settings) -> bool:
    """Whether a worker on this host has lately reported to the broker."""
    return any(name.rpartition(":")[0] == socket.gethostname() for name in Ledger(settings).workers())


class _Node:
    def __init__(self, settings: Settings, warm: Sequence[str]) -> None:
        self._settings, self._warm = settings, warm
        self._ledger, self._store = Ledger(settings), S3Store(settings, _STORE_PATIENCE_SECONDS)
        self._lease: tuple[str, str] | None = None
        self._worker = self._warm_worker()
        threading.Thread(target=self._keep_alive, daemon=True).start()

    def serve(self, key: str) -> None:
        request_id.set(key)
        self._renew_worker()
        owner = uuid.uuid4().hex
        if request := _persistently(lambda: self._ledger.claim(key, owner)):
            self._lease = key, owner
            try:
                outcome = self._outcome(key, request)
                _persistently(lambda: self._ledger.finish(key, owner, outcome))
            finally:
                self._lease = None
        self._renew_worker()

    def close(self) -> None:
        self._worker.close()

    def _outcome(self, key: str, request: bytes) -> Outcome:
        try:
            if answer := self._store.answer(key):
                return Outcome("succeeded", as_cached(answer))
            recipe = json.loads(request)
            return Outcome("succeeded", self._store.put(self._worker.compile(recipe), recipe))
        except (Problem, StoreError) as error:
            return Outcome.failure(problem_of(error))

    def _renew_worker(self) -> None:
        if self._worker.is_spent:
            self._worker.close()
            self._worker = self._warm_worker()

    def _warm_worker(self) -> Worker:
        worker = Worker(self._settings, self._warm)
        worker.wait_until_warm()
        return worker

    def _keep_alive(self) -> None:
        while True:
            with suppress(StoreError):
                self._ledger.announce(f"{socket.gethostname()}:{os.getpid()}")
                if lease := self._lease:
                    self._ledger.renew(*lease)
            time.sleep(self._settings.lease_seconds / 4)


def _available_backends() -> list[str]:
    found = registry.backends().items()
    return [name for name, plugin in found if isinstance(plugin, Backend) and not plugin.unavailable()]


def _persistently(change: Callable[[], T]) -> T:
    while True:
        try:
            return change()
        except StoreError as error:
            log.error("waiting for the broker: %s", error)
            time.sleep(0.5)
