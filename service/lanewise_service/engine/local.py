"""The engine of one machine: a pool of workers, files and SQLite."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from lanewise.request import Request
from lanewise.result import Result
from lanewise.store import LocalStore, StoreError
from lanewise_service.engine.base import Engine
from lanewise_service.engine.jobs import Item, JobRecord, Outcome
from lanewise_service.engine.journal import Claim, Journal
from lanewise_service.engine.pool import Pool
from lanewise_service.keys import Owner
from lanewise_service.problems import Problem, problem_of
from lanewise_service.settings import Settings
from lanewise_service.telemetry import log, request_id

T = TypeVar("T")
_POLL_SECONDS = 1
_TIDY_SECONDS = 600


class LocalEngine(Engine):
    store: LocalStore

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, LocalStore(settings.data_dir, settings.cache_bytes), settings.workers)
        self._pool, self._journal = Pool(settings), Journal(settings.data_dir)
        self._work_added = asyncio.Event()

    async def start(self) -> None:
        await self._pool.start()
        self._keep_running(self._run_jobs())

    async def stop(self) -> None:
        await super().stop()
        await self._pool.stop()
        self._journal.close()

    async def check_ready(self) -> None:
        await asyncio.to_thread(self.store.size)
        if not self._pool.is_starting_workers:
            raise Problem(503, "not-ready", "workers fail to start; the service's log has more")

    async def confinement_gaps(self) -> list[str]:
        return self._pool.confinement_gaps

    async def lookup(self, key: str) -> bytes | None:
        # A read of the index never waits for a writer, and takes less time than handing it to a thread would.
        return self.store.answer(key)

    async def add_job(self, items: Sequence[Item], owner: Owner) -> str:
        job_id = await asyncio.to_thread(self._journal.add, items, owner, self._admit_items)
        self._work_added.set()
        return job_id

    async def job(self, job_id: str, offset: int, limit: int) -> JobRecord | None:
        return await asyncio.to_thread(self._journal.read, job_id, offset, limit)

    async def cancel_job(self, job_id: str) -> None:
        await asyncio.to_thread(self._journal.cancel, job_id)

    async def _build(self, request: Request) -> bytes:
        recipe = request.to_json()
        result = await self._compiled(recipe)
        if result.id != request.key:  # it is stored under the key of the compiler that made it
            log.warning("the installed compiler has changed; the cache misses until the service is restarted")
        return await asyncio.to_thread(self.store.put, result, recipe)

    async def _compiled(self, recipe: Mapping[str, Any]) -> Result:
        """A worker that was killed from outside says nothing about the request, so another tries it."""
        for _ in range(self.settings.attempts):
            try:
                return await self._pool.compile(recipe)
            except Problem as problem:
                if problem.code != "worker-lost":
                    raise
                log.warning("%s", problem.detail)
        raise Problem(500, "worker-lost", f"a worker was killed in each of {self.settings.attempts} attempts")

    async def _run_jobs(self) -> None:
        while not await _persistently(self._journal.take_charge):
            await asyncio.sleep(_POLL_SECONDS)
        # One item for each worker at most, so a waiting client is never behind more than one item a worker.
        await asyncio.gather(self._tidy(), *(self._run_items() for _ in range(self.settings.workers)))

    async def _run_items(self) -> None:
        while True:
            self._work_added.clear()
            if claim := await _persistently(self._journal.claim):
                await _persistently(partial(self._journal.finish, claim, await self._outcome(claim)))
                continue
            with suppress(TimeoutError):  # another server on this data directory can add work too
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._work_added.wait()

    async def _outcome(self, claim: Claim) -> Outcome:
        request_id.set(claim.job)
        try:
            request = await self.prepared(claim.request)
            return Outcome("succeeded", await self.cached(request.key) or await self._once(request))
        except Exception as error:
            if (problem := problem_of(error)).code == "internal-error" and problem is not error:
                log.exception("an item of a job failed")
            return Outcome.failure(problem)

    async def _tidy(self) -> None:
        while True:
            await _persistently(lambda: self._journal.forget_finished(self.settings.job_retention_seconds))
            await asyncio.sleep(min(_TIDY_SECONDS, self.settings.job_retention_seconds))


async def _persistently(change: Callable[[], T]) -> T:
    """Waits out a full disk: an accepted job is not dropped for it."""
    while True:
        try:
            return await asyncio.to_thread(change)
        except StoreError as error:
            log.error("jobs are held up: %s", error)
            await asyncio.sleep(_POLL_SECONDS)
