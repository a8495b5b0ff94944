"""`lanewise worker`: a Celery consumer in front of one compiler process."""

import contextvars
import json
import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from celery import Task, signals
from celery.exceptions import Reject

from lanewise import registry
from lanewise.errors import UnavailableError
from lanewise.plugin import Backend
from lanewise.store import StoreError, as_cached
from lanewise_service.cluster.ledger import Announcement, Ledger
from lanewise_service.cluster.queues import ROUTED, TASK, celery_app, queue_name
from lanewise_service.cluster.s3 import S3Store
from lanewise_service.engine.jobs import Outcome
from lanewise_service.engine.worker import Worker, hide_own_memory, log_confinement
from lanewise_service.problems import Problem, problem_of
from lanewise_service.settings import Settings
from lanewise_service.telemetry import configure_logging, log, request_id

T = TypeVar("T")
_PAUSE_SECONDS = 1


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

    @app.task(name=TASK, bind=True)
    def compile_unit(task: "Task[Any, None]", key: str) -> None:
        contextvars.Context().run(node.serve, key, task.request.id or "")  # so that the request id ends with the task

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
        self._ledger, self._store = Ledger(settings), S3Store(settings)
        _persistently(self._store.open)
        self._worker = self._warm_worker()
        log_confinement(self._worker.confinement_gaps)
        threading.Thread(target=self._keep_announcing, daemon=True).start()

    def serve(self, key: str, task: str) -> None:
        """Celery delivers a task again if this rejects it, or never returns."""
        request_id.set(key)
        if not (request := _persistently(lambda: self._ledger.begin(key, task))):
            return
        try:
            outcome = Outcome("succeeded", self._answer(key, request))
        except Exception as error:
            problem = problem_of(error)
            if problem.code == "worker-lost" or problem.status == 503:
                self._give_back(key, task, problem)
                raise Reject(problem.detail, requeue=True) from None
            if problem.code == "internal-error" and problem is not error:
                log.exception("a compile failed")
            outcome = Outcome.failure(problem)
        _persistently(lambda: self._ledger.finish(key, task, outcome))
        with suppress(Problem):  # the next compile tries again, and reports it
            self._renew_worker()

    def close(self) -> None:
        self._worker.close()

    def _answer(self, key: str, request: bytes) -> bytes:
        if answer := self._store.answer(key):
            return as_cached(answer)
        self._renew_worker()
        recipe = json.loads(request)
        return self._store.put(self._worker.compile(recipe), recipe)

    def _give_back(self, key: str, task: str, problem: Problem) -> None:
        log.warning("the compile goes back to its queue: %s", problem.detail)
        outage = problem if problem.status == 503 else None
        _persistently(lambda: self._ledger.give_back(key, task, outage))
        if outage:
            time.sleep(_PAUSE_SECONDS)

    def _renew_worker(self) -> None:
        if self._worker.is_spent:
            self._worker.close()
            self._worker = self._warm_worker()

    def _warm_worker(self) -> Worker:
        try:
            worker = Worker(self._settings, self._warm)
        except OSError as error:
            raise Problem(503, "not-ready", f"a worker could not start: {error}") from error
        worker.wait_until_warm()
        return worker

    def _keep_announcing(self) -> None:
        """For /readyz. Celery's own ping goes unanswered while a compile is under way."""
        while True:
            announcement = Announcement(self._settings.s3_bucket, self._worker.confinement_gaps)
            with suppress(StoreError):
                self._ledger.announce(f"{socket.gethostname()}:{os.getpid()}", announcement)
            time.sleep(self._settings.lease_seconds / 4)


def _available_backends() -> list[str]:
    found = registry.backends().items()
    return [name for name, plugin in found if isinstance(plugin, Backend) and not plugin.unavailable()]


def _persistently(change: Callable[[], T]) -> T:
    while True:
        try:
            return change()
        except StoreError as error:
            log.error("waiting, since %s", error)
            time.sleep(_PAUSE_SECONDS)
