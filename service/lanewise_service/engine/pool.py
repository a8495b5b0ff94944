"""Warm workers, taken in turn, and replaced when they die or are due."""

import asyncio
import contextvars
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from lanewise.result import Result
from lanewise_service.engine.worker import Worker
from lanewise_service.problems import Problem
from lanewise_service.settings import Settings
from lanewise_service.telemetry import log

T = TypeVar("T")


class Pool:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._threads = ThreadPoolExecutor(settings.workers, "worker")
        self._workers: set[Worker] = set()
        self._idle: asyncio.Queue[Worker] = asyncio.Queue()
        self._replacing: set[asyncio.Task[None]] = set()
        self.is_starting_workers = True  # false while the last attempt to start one has failed

    async def start(self) -> None:
        await asyncio.gather(*(self._add() for _ in range(self._settings.workers)))

    async def stop(self) -> None:
        for task in self._replacing:
            task.cancel()
        for worker in self._workers:
            worker.kill()
        await asyncio.to_thread(self._threads.shutdown)
        for worker in self._workers:
            worker.close()

    async def compile(self, request: Mapping[str, Any]) -> Result:
        while (worker := await self._idle.get()).is_spent:  # one that died while idle costs no request
            self._replace(worker)
        try:
            return await self._in_thread(lambda: worker.compile(request))
        finally:
            if not _is_cancelled():
                self._replace(worker) if worker.is_spent else self._idle.put_nowait(worker)

    async def _add(self) -> None:
        worker = Worker(self._settings)
        self._workers.add(worker)
        try:
            await self._in_thread(worker.wait_until_warm)
        except Problem:
            self._workers.remove(worker)
            raise
        self._idle.put_nowait(worker)

    def _replace(self, worker: Worker) -> None:
        task = asyncio.create_task(self._replacement(worker), context=contextvars.Context())
        self._replacing.add(task)
        task.add_done_callback(self._replacing.discard)

    async def _replacement(self, spent: Worker) -> None:
        await self._in_thread(spent.close)
        self._workers.remove(spent)
        while True:
            try:
                await self._add()
                self.is_starting_workers = True
                return
            except (Problem, OSError) as error:
                self.is_starting_workers = False
                log.error("a worker could not be replaced: %s", error)
                await asyncio.sleep(1)

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, contextvars.copy_context().run, work)


def _is_cancelled() -> bool:
    """Only a shutdown cancels a compile; its worker is then still busy, and `stop` ends it."""
    task = asyncio.current_task()
    return bool(task and task.cancelling())
