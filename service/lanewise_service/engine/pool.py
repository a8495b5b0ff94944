"""Warm workers, taken in turn, and replaced when they die or are due."""

import asyncio
import contextvars
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from lanewise.result import Result
from lanewise_service.engine.worker import Worker, log_confinement
from lanewise_service.problems import Problem
from lanewise_service.settings import Settings
from lanewise_service.telemetry import log

T = TypeVar("T")
_RETRY_SECONDS = 1


class Pool:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._threads = ThreadPoolExecutor(settings.workers, "worker")
        self._workers: set[Worker] = set()
        self._idle: asyncio.Queue[Worker | None] = asyncio.Queue()  # None wakes those who wait, to give up
        self._replacing: set[asyncio.Task[None]] = set()
        self._missing = 0  # the workers that have failed to start
        self.confinement_gaps = ["no worker has started yet"]

    @property
    def is_starting_workers(self) -> bool:
        return not self._missing

    async def start(self) -> None:
        await asyncio.gather(*(self._fill_place() for _ in range(self._settings.workers)))

    async def stop(self) -> None:
        for task in self._replacing:
            task.cancel()
        for worker in self._workers:
            worker.kill()
        await asyncio.to_thread(self._threads.shutdown)
        for worker in self._workers:
            worker.close()

    async def compile(self, request: Mapping[str, Any]) -> Result:
        worker = await self._take()
        try:
            return await self._in_thread(lambda: worker.compile(request))
        finally:
            if not _is_cancelled():
                self._replace(worker) if worker.is_spent else self._idle.put_nowait(worker)

    async def _take(self) -> Worker:
        while True:
            if self._missing == self._settings.workers:
                if self._idle.empty():
                    self._idle.put_nowait(None)
                raise Problem(503, "not-ready", "workers fail to start; the service's log has more")
            if worker := await self._idle.get():
                if not worker.is_spent:
                    return worker
                self._replace(worker)  # one that died while idle costs no request

    async def _add(self) -> None:
        worker = Worker(self._settings)
        self._workers.add(worker)
        try:
            await self._in_thread(worker.wait_until_warm)
        except Problem:
            self._workers.remove(worker)
            raise
        if worker.confinement_gaps != self.confinement_gaps:
            self.confinement_gaps = worker.confinement_gaps
            log_confinement(self.confinement_gaps)
        self._idle.put_nowait(worker)

    async def _try_to_add(self) -> bool:
        try:
            await self._add()
        except (Problem, OSError) as error:
            log.error("a worker could not be started: %s", error)
            return False
        return True

    async def _fill_place(self) -> None:
        """Tries once, and if that fails, as on a full disk, goes on trying in the background."""
        if not await self._try_to_add():
            self._missing += 1
            self._idle.put_nowait(None)
            self._in_background(self._keep_trying())

    async def _keep_trying(self) -> None:
        await asyncio.sleep(_RETRY_SECONDS)
        while not await self._try_to_add():
            await asyncio.sleep(_RETRY_SECONDS)
        self._missing -= 1

    def _replace(self, worker: Worker) -> None:
        self._in_background(self._replacement(worker))

    async def _replacement(self, spent: Worker) -> None:
        await self._in_thread(spent.close)
        self._workers.remove(spent)
        await self._fill_place()

    def _in_background(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work, context=contextvars.Context())
        self._replacing.add(task)
        task.add_done_callback(self._replacing.discard)

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, contextvars.copy_context().run, work)


def _is_cancelled() -> bool:
    """Only a shutdown cancels a compile; its worker is then still busy, and `stop` ends it."""
    task = asyncio.current_task()
    return bool(task and task.cancelling())
