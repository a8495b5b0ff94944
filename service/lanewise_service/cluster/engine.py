"""The engine of an API process among many. It holds no state: any such process can answer for any other."""

import asyncio
import json
import uuid
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

import redis.asyncio

from lanewise.request import Request
from lanewise.store import StoreError
from lanewise_service.cluster.ledger import PREFIX, Ledger, broker_errors
from lanewise_service.cluster.queues import Message, celery_app, is_empty, queue_for, send
from lanewise_service.cluster.s3 import S3Store
from lanewise_service.engine.base import Engine
from lanewise_service.engine.jobs import Item, JobRecord
from lanewise_service.keys import Owner
from lanewise_service.problems import Problem, past_limit
from lanewise_service.settings import Settings
from lanewise_service.telemetry import log

_POLL_SECONDS = 0.5
_SWEEP_SECONDS = 600


class ClusterEngine(Engine):
    store: S3Store

    def __init__(self, settings: Settings) -> None:
        assert settings.broker_url
        super().__init__(settings, S3Store(settings), capacity=1)
        self._ledger, self._celery = Ledger(settings), celery_app(settings)
        url, connections = settings.broker_url.get_secret_value(), settings.waiting_requests + 16
        self._replies: Any = redis.asyncio.Redis.from_url(url, socket_timeout=10, max_connections=connections)
        self._work_added = asyncio.Event()

    async def start(self) -> None:
        self._keep_running(self._dispatch())
        self._keep_running(self._evict())

    async def stop(self) -> None:
        await super().stop()
        await self._replies.aclose()

    async def check_ready(self) -> None:
        await asyncio.to_thread(self.store.check)
        if not (workers := await asyncio.to_thread(self._ledger.workers)):
            raise Problem(503, "not-ready", "no worker is running; start one with `lanewise worker`")
        if self.settings.s3_bucket not in {worker.bucket for worker in workers.values()}:
            raise Problem(503, "not-ready", "the workers have another LANEWISE_S3_BUCKET than this process")

    async def confinement_gaps(self) -> list[str]:
        if not (workers := await asyncio.to_thread(self._ledger.workers)):
            return ["no worker has started yet"]
        return sorted({gap for worker in workers.values() for gap in worker.confinement_gaps})

    async def add_job(self, items: Sequence[Item], owner: Owner) -> str:
        job_id = await asyncio.to_thread(self._ledger.add_job, items, owner, self._admit_items)
        self._work_added.set()
        return job_id

    async def job(self, job_id: str, offset: int, limit: int) -> JobRecord | None:
        return await asyncio.to_thread(self._ledger.read_job, job_id, offset, limit)

    async def cancel_job(self, job_id: str) -> None:
        await asyncio.to_thread(self._ledger.cancel_job, job_id)

    async def _build(self, request: Request) -> bytes:
        waiter, settings = f"reply:{uuid.uuid4().hex}", self.settings
        await asyncio.to_thread(self._submit, request, waiter)
        try:
            async with asyncio.timeout(settings.queue_seconds + settings.compile_seconds):
                state, _, body = (await self._reply(PREFIX + waiter)).partition(b" ")
        except TimeoutError:
            await asyncio.to_thread(self._ledger.leave, request.key, waiter)
            what = f"no worker took the request from the queue {queue_for(request)}"
            raise past_limit(503, "queue_seconds", settings.queue_seconds, what) from None
        if state == b"failed":
            raise Problem.from_json(json.loads(body))
        return body

    def _submit(self, request: Request, waiter: str) -> None:
        if message := self._ledger.wait_for(request, waiter):
            with suppress(StoreError):  # it is in the ledger, so it will be sent later
                self._send([message])

    def _send(self, messages: Sequence[Message]) -> None:
        send(self._celery, messages)
        self._ledger.mark_sent(messages)

    async def _reply(self, name: str) -> bytes:
        """Waits through a restart of the broker. The reply stays in its list, so a cut connection cannot lose it."""
        while True:
            try:
                with broker_errors():
                    if reply := await self._replies.blmove(name, name, 5):
                        await self._replies.expire(name, 10)
                        return bytes(reply)
            except StoreError:
                await asyncio.sleep(_POLL_SECONDS)

    async def _dispatch(self) -> None:
        while True:
            self._work_added.clear()
            try:
                await asyncio.to_thread(self._send_due)
            except Exception as error:
                log.error("jobs are held up: %s", error)
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._work_added.wait()

    def _send_due(self) -> None:
        """Sends what the ledger has and Celery has not.

        That includes a compile that still waits though its queue is empty: Celery takes a message from the broker
        and records it in two steps, and loses it if the worker dies between them.
        """
        empty = cache(partial(is_empty, self._celery))
        for due in self._ledger.take_due():
            if messages := [message for message, was_sent in due if not was_sent or empty(message.queue)]:
                self._send(messages)

    async def _evict(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS / 10)
            try:
                if await asyncio.to_thread(self._ledger.take_turn, "sweep", _SWEEP_SECONDS):
                    await asyncio.to_thread(self.store.sweep)
            except StoreError as error:
                log.error("the store was not swept: %s", error)
