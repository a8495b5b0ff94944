"""The engine of one machine: a pool of workers, files and SQLite."""

import asyncio
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from lanewise.request import Request
from lanewise.result import Result
from lanewise.store import LocalStore, StoreError, disk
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


class _UnstoredError(StoreError):
    """A compile succeeded, and only storing its result failed."""

    def __init__(self, error: StoreError, store_again: Callable[[], bytes]) -> None:
        super().__init__(str(error), error.full)
        self.store_again = store_again


class LocalEngine(Engine):
    store: LocalStore

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, LocalStore(settings.data_dir, settings.cache_bytes), settings.workers)
        self._pool, self._journal = Pool(settings), Journal(settings.data_dir)
        self._work_added = asyncio.Event()
        self._held_up: dict[object, Problem] = {}  # by the work that waits

    async def start(self) -> None:
        await self._pool.start()
        self._keep_running(self._run_jobs())

    async def stop(self) -> None:
        await super().stop()
        await self._pool.stop()
        self._journal.close()

    async def check_ready(self) -> None:
        try:
            await asyncio.to_thread(self.store.check_room)
            await asyncio.to_thread(self.store.size)
        except StoreError as error:
            raise Problem(503, problem_of(error).code, str(error)) from error
        for problem in self._held_up.values():
            raise Problem(503, problem.code, f"jobs are held up: {problem.detail}")
        if not self._pool.is_starting_workers:
            raise Problem(503, "not-ready", "workers fail to start; the service's log has more")

    async def confinement_gaps(self) -> list[str]:
        return self._pool.confinement_gaps

    async def lookup(self, key: str) -> bytes | None:
        # A read of the index never waits for a writer, and takes less time than handing it to a thread would.
        return self.store.answer(key)

    async def add_job(self, items: Sequence[Item], owner: Owner) -> str:
        size = sum(len(item.request.source) for item in items if isinstance(item.request, Request))
        job_id = await self._with_room(partial(self._journal.add, items, owner, self._admit_items), size)
        self._work_added.set()
        return job_id

    async def job(self, job_id: str, offset: int, limit: int) -> JobRecord | None:
        return await self._with_room(partial(self._journal.read, job_id, offset, limit))  # it may have to be migrated

    async def cancel_job(self, job_id: str) -> None:
        await self._with_room(partial(self._journal.cancel, job_id))

    async def _build(self, request: Request) -> bytes:
        recipe = request.to_json()
        result = await self._compiled(recipe)
        if result.id != request.key:  # it is stored under the key of the compiler that made it
            log.warning("the installed compiler has changed; the cache misses until the service is restarted")
        store = partial(self.store.put, result, recipe)
        try:
            return await asyncio.to_thread(store)
        except StoreError as error:
            raise _UnstoredError(error, store) from error

    async def _compiled(self, recipe: Mapping[str, Any]) -> Result:
        """A worker or a toolchain that was killed from outside says nothing about the request."""
        for _ in range(self.settings.attempts):
            try:
                return await self._pool.compile(recipe)
            except Problem as problem:
                if problem.status == 500:  # a toolchain that finds the disk full fails in a way of its own
                    await asyncio.to_thread(disk.check_room, Path(tempfile.gettempdir()))
                if problem.code != "worker-lost":
                    raise
                log.warning("%s", problem.detail)
        raise Problem(500, "worker-lost", f"the compiler was killed in each of {self.settings.attempts} attempts")

    async def _run_jobs(self) -> None:
        while not await self._record(self._journal.take_charge):
            await asyncio.sleep(_POLL_SECONDS)
        # One item for each worker at most, so a waiting client is never behind more than one item a worker.
        await asyncio.gather(self._tidy(), *(self._run_items() for _ in range(self.settings.workers)))

    async def _run_items(self) -> None:
        while True:
            self._work_added.clear()
            if claim := await self._record(self._journal.claim):
                if outcome := await self._outcome(claim):
                    await self._record(partial(self._journal.finish, claim, outcome))
                continue
            with suppress(TimeoutError):  # another server on this data directory can add work too
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._work_added.wait()

    async def _outcome(self, claim: Claim) -> Outcome | None:
        """None if the item is cancelled while it is held up."""
        request_id.set(claim.job)
        store_again: Callable[[], bytes] | None = None

        async def attempt() -> Outcome | None:
            nonlocal store_again
            if not await asyncio.to_thread(self._journal.is_running, claim):
                return None
            if store_again:
                return Outcome("succeeded", await asyncio.to_thread(store_again))
            try:
                request = await self.prepared(claim.request)
                return Outcome("succeeded", await self.cached(request.key) or await self._once(request))
            except _UnstoredError as error:
                store_again = error.store_again
                raise

        try:
            return await self._persistently(attempt)
        except Exception as error:
            if (problem := problem_of(error)).code == "internal-error" and problem is not error:
                log.exception("an item of a job failed")
            return Outcome.failure(problem)

    async def _tidy(self) -> None:
        while True:
            await self._record(partial(self._journal.forget_finished, self.settings.job_retention_seconds))
            await asyncio.sleep(min(_TIDY_SECONDS, self.settings.job_retention_seconds))

    async def _with_room(self, use: Callable[[], T], size: int = 0) -> T:
        """Jobs come before the cache."""
        return await asyncio.to_thread(self.store.making_room, use, size)

    async def _record(self, change: Callable[[], T]) -> T:
        return await self._persistently(partial(self._with_room, change))

    async def _persistently(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Waits out a disk or workers that are not in order: no accepted item fails for that."""
        try:
            while True:
                try:
                    return await attempt()
                except (Problem, StoreError) as error:
                    if (problem := problem_of(error)).status not in (503, 507):
                        raise
                if attempt not in self._held_up:
                    log.error("jobs are held up: %s", problem.detail)
                self._held_up[attempt] = problem
                await asyncio.sleep(_POLL_SECONDS)
                with suppress(StoreError):  # the workers' folders may be on the cache's disk
                    await asyncio.to_thread(self.store.check_room)
        finally:
            self._held_up.pop(attempt, None)
