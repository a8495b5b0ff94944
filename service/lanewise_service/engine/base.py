"""What the routes ask of an engine, and what the engines of one and of many machines share."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from lanewise.errors import RequestError
from lanewise.request import Request, prepare
from lanewise.store import Store, as_cached
from lanewise_service.engine.jobs import Backlog, Item, JobRecord
from lanewise_service.engine.quota import Quota
from lanewise_service.keys import Owner
from lanewise_service.settings import Settings
from lanewise_service.telemetry import LOOKUPS, PENDING

T = TypeVar("T")
_HITS, _MISSES, _JOINS = map(LOOKUPS.labels, ("hit", "miss", "joined"))


class Engine(ABC):
    def __init__(self, settings: Settings, store: Store, capacity: int) -> None:
        """`capacity` is the number of requests that can be compiling, and so not waiting."""
        self.settings, self.store = settings, store
        self.keys_of_bodies: dict[bytes, str] = {}  # the cache key of each request body seen lately, by its hash
        self._in_flight: dict[str, asyncio.Task[bytes]] = {}
        self._background: list[asyncio.Task[None]] = []
        self._requests = Quota(settings, "waiting_requests", "requests", running=capacity)
        self._items = Quota(settings, "waiting_items", "items of jobs")
        self.submitting = asyncio.Lock()  # a small body can stand for large items, so jobs are made one at a time

    @abstractmethod
    async def start(self) -> None: ...

    async def stop(self) -> None:
        tasks: list[asyncio.Task[Any]] = [*self._background, *self._in_flight.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    @abstractmethod
    async def check_ready(self) -> None:
        """Raises Problem or StoreError if a new compile would not be served."""

    @abstractmethod
    async def confinement_gaps(self) -> list[str]:
        """What the workers' confinement lacks, as sentences. May raise StoreError."""

    @abstractmethod
    async def add_job(self, items: Sequence[Item], owner: Owner) -> str:
        """Stores the job with its owner, if `_admit_items` lets it in. Returns its id once it is durable."""

    @abstractmethod
    async def job(self, job_id: str, offset: int, limit: int) -> JobRecord | None:
        """Whoever owns it: the routes check that, before they show or cancel it."""

    @abstractmethod
    async def cancel_job(self, job_id: str) -> None: ...

    @abstractmethod
    async def _build(self, request: Request) -> bytes:
        """Compiles, stores the result, and gives its answer. A lost worker costs one of `settings.attempts`."""

    async def lookup(self, key: str) -> bytes | None:
        return await asyncio.to_thread(self.store.answer, key)

    def prepare(self, fields: Mapping[str, Any]) -> Request:
        """Checks and resolves a request. From here on, `cpu` is one named CPU."""
        target, cpu = fields["target"], self.settings.cpu_target or "cpu"
        named = [cpu if each == "cpu" else each for each in ([target] if isinstance(target, str) else target)]
        return prepare(
            **{**fields, "target": named[0] if isinstance(target, str) else named}, limits=self.settings.limits
        )

    async def prepared(self, fields: Mapping[str, Any]) -> Request:
        """`prepare` and the cache key, off the event loop: a schedule can be long, and a toolchain slow to load."""

        def with_key() -> Request:
            request = self.prepare(fields)
            request.key  # noqa: B018 - it is cached
            return request

        return await asyncio.to_thread(with_key)

    async def cached(self, key: str) -> bytes | None:
        if (answer := await self.lookup(key)) is None:
            return None
        _HITS.inc()
        return as_cached(answer)

    async def compile(self, request: Request, owner: Owner) -> bytes:
        """The answer for a client that is waiting."""
        if answer := await self.cached(request.key):
            return answer
        with self._requests.holding(owner) as take:
            take(1)
            with PENDING.track_inprogress():
                return await self._once(request)

    async def restored(self, name: str, read: Callable[[str], Awaitable[T | None]], owner: Owner) -> T | None:
        """Reads something by its id or hash. If it is damaged, the request that made it is compiled again."""
        if (found := await read(name)) is not None:
            return found
        if (recipe := await asyncio.to_thread(self.store.recipe, name)) is None:
            return None
        with suppress(RequestError):  # its back end has gone
            await self.compile(await self.prepared(recipe), owner)
        return await read(name)

    async def _once(self, request: Request) -> bytes:
        """Identical requests share one compile, which goes on if they all leave."""
        if task := self._in_flight.get(request.key):
            _JOINS.inc()
            return as_cached(await asyncio.shield(task))
        _MISSES.inc()
        task = self._in_flight[request.key] = asyncio.create_task(self._build(request))
        task.add_done_callback(lambda _: self._in_flight.pop(request.key))
        return await asyncio.shield(task)

    def _keep_running(self, work: Coroutine[Any, Any, None]) -> None:
        self._background.append(asyncio.create_task(work))

    def _admit_items(self, count: int, backlog: Backlog) -> None:
        """Raises Problem unless a job of `count` items fits behind the unfinished items."""
        self._items.admit(count, backlog)
