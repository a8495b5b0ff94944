"""Limits on connections, which uvicorn does not have. They hold before any key is seen."""

import asyncio
import resource
import time
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from lanewise_service.settings import Settings

_HEAD_SECONDS = 10
_HEAD_BYTES = 64 * 1024
_HEADERS = 200
_PIPELINED = 32
_WATCH_SECONDS = 1


class Connection(HttpToolsProtocol):
    """Is closed when its client is too slow, or when it has been silent longest and a new one needs its place.

    The gateway times a request's body, as it can answer with a problem.
    """

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._settings: Settings = arguments["app_state"]["settings"]
        self._begun = self._received = self._answered = 0  # requests with a whole head, a whole body, an answer
        self._head_bytes = self._unsent_bytes = 0
        self._last_heard = self._waiting_since = time.monotonic()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch_timer = self.loop.call_later(_WATCH_SECONDS, self._watch)
        if len(self.connections) > _most_connections(self._settings):
            waiting = (each for each in self.connections if isinstance(each, Connection) and each._awaits_client())
            min(waiting, key=lambda each: each._last_heard)._drop()  # this one, if all the others are being served

    def connection_lost(self, exc: Exception | None) -> None:
        self._watch_timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._last_heard = time.monotonic()
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > _HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("The request's headers are too large.")

    def resume_writing(self) -> None:
        self._last_heard = self._waiting_since = time.monotonic()
        super().resume_writing()

    # The parser calls the next four. An exception in one makes uvicorn answer 400 and close.

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(self.headers) >= _HEADERS:
            raise ValueError("too many headers")
        super().on_header(name, value)

    def on_headers_complete(self) -> None:
        if self._begun - self._answered >= _PIPELINED:
            raise ValueError("too many pipelined requests")
        super().on_headers_complete()
        self._begun += 1
        self._head_bytes = 0

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._received += 1
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._answered += 1
        self._waiting_since = time.monotonic()
        super().on_response_complete()

    def _awaits_client(self) -> bool:
        return self._received <= self._answered or self.transport.get_write_buffer_size() > 0

    def _watch(self) -> None:
        """Times the wait for a whole head, however its bytes trickle in, and for any of an answer to be read."""
        now, unsent = time.monotonic(), self.transport.get_write_buffer_size()
        if unsent != self._unsent_bytes or (self._begun > self._answered and not unsent):
            self._waiting_since, self._unsent_bytes = now, unsent
        patience = self._settings.body_seconds if unsent else min(self._settings.body_seconds, _HEAD_SECONDS)
        if now - self._waiting_since > patience:
            self._drop()
        else:
            self._watch_timer = self.loop.call_later(_WATCH_SECONDS, self._watch)

    def _drop(self) -> None:
        self.connections.discard(self)  # now, so that the next to arrive does not pick it again
        self.transport.abort()  # `close` would wait for the client to read


def _most_connections(settings: Settings) -> int:
    """Half of the process's files are left for its workers, stores and broker."""
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return settings.connections if files == resource.RLIM_INFINITY else min(settings.connections, files // 2)
