"""What every request passes: an id, the checks of its site, key and body, and then a log line and metrics."""

import asyncio
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lanewise_service.bodies import read_body
from lanewise_service.engine.quota import Quota
from lanewise_service.keys import NOBODY, Keys, Owner
from lanewise_service.problems import Problem, problem_of
from lanewise_service.responses import problem_response
from lanewise_service.settings import Settings
from lanewise_service.sites import Sites
from lanewise_service.telemetry import REQUEST_SECONDS, REQUESTS, event, log, request_id

PROTECTED = ("/v1/", "/metrics")
_USABLE_ID = re.compile(rb"[\w.:-]{1,128}")
_LINGER_SECONDS = 5
_SLICE_BYTES = 256 * 1024
_METHODS = ("GET", "HEAD", "POST", "DELETE")


class Gateway:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._keys, self._sites = Keys(settings.api_keys), Sites(settings)
        self._memory = Quota(settings, "waiting_bytes", "bytes of requests and downloads")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status, headers = time.perf_counter(), 0, dict(scope["headers"])
        given = headers.get(b"x-request-id", b"")
        identity = given.decode() if _USABLE_ID.fullmatch(given) else os.urandom(12).hex()
        request_id.set(identity)
        body_unread = scope["method"] == "POST"

        async def receive_noting() -> Message:
            nonlocal body_unread
            message = await receive()
            body_unread = message.get("more_body", False)
            return message

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                marks = (b"x-request-id", identity.encode()), (b"x-content-type-options", b"nosniff")
                message["headers"] = [*message.get("headers", ()), *marks]
            await send(message)

        try:
            scope["auth"] = owner = self._admit(scope, headers)
            with self._memory.holding(owner) as reserve:
                if body_unread and scope["path"].startswith(PROTECTED):
                    size = int(headers.get(b"content-length", 0))
                    body = await read_body(self._settings, scope["path"], size, receive_noting, reserve)
                    receive = _replaying(body, receive)
                    # It is JSON whatever it is labelled, so a plain `curl -d` works.
                    scope["headers"] = list((headers | {b"content-type": b"application/json"}).items())
                is_download = scope["method"] == "GET"  # any other has had its effect, and must not be refused now
                await self._app(scope, receive, _metered(send_marked, reserve) if is_download else send_marked)
        except ClientDisconnect:
            status = 499
        except Exception as error:
            if (problem := problem_of(error)).status >= 500:
                log.error("%s", problem.detail, exc_info=problem.code == "internal-error" and problem is not error)
            if status:
                raise
            # Its frames hold the body, in a cycle that could wait long for the collector.
            error.__traceback__ = error.__context__ = error.__cause__ = None
            if body_unread:
                await _refuse_midway(problem, receive, send_marked)
            else:
                await problem_response(problem)(scope, receive, send_marked)
        finally:
            _record(scope, status, time.perf_counter() - started)

    def _admit(self, scope: Scope, headers: dict[bytes, bytes]) -> Owner:
        self._sites.check_host(headers)
        is_protected = scope["path"].startswith(PROTECTED)
        is_link = (headers.get(b"sec-fetch-mode"), headers.get(b"sec-fetch-dest")) == (b"navigate", b"document")
        if scope["method"] not in ("GET", "HEAD") or (is_protected and not is_link):
            self._sites.check_sender(headers)
        return self._keys.owner(headers.get(b"authorization", b"")) if is_protected else NOBODY


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def _metered(send: Send, reserve: Callable[[int], None]) -> Send:
    """A large download counts as memory in use until its client has taken it."""

    async def send_metered(message: Message) -> None:
        body = message.get("body", b"")
        if message["type"] == "http.response.start":
            if (size := int(dict(message["headers"]).get(b"content-length", 0))) > _SLICE_BYTES:
                reserve(size)
        elif len(body) > _SLICE_BYTES:
            for start in range(0, len(body), _SLICE_BYTES):  # each waits for the last to be sent
                await send({**message, "body": body[start : start + _SLICE_BYTES], "more_body": True})
            message = {**message, "body": b""}
        await send(message)

    return send_metered


async def _refuse_midway(problem: Problem, receive: Receive, send: Send) -> None:
    """Answers at once, but lets the client finish sending: a reset connection would lose it the answer."""
    response = problem_response(problem)
    headers = [*response.raw_headers, (b"connection", b"close")]
    await send({"type": "http.response.start", "status": problem.status, "headers": headers})
    await send({"type": "http.response.body", "body": response.body, "more_body": True})
    with suppress(TimeoutError):
        async with asyncio.timeout(_LINGER_SECONDS):
            while (await receive()).get("more_body"):
                pass
    await send({"type": "http.response.body"})


def _record(scope: Scope, status: int, seconds: float) -> None:
    # Labels come from fixed sets, so that a client cannot make the metrics grow.
    method, route = scope["method"], getattr(scope.get("route"), "path", "none")
    REQUESTS.labels(method if method in _METHODS else "other", route, status).inc()
    REQUEST_SECONDS.labels(route).observe(seconds)
    event("request", method=method, path=scope["path"][:200], status=status, ms=round(1000 * seconds, 2))
