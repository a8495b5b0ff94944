"""What every request passes: an id, the API key, the limits on its body, and then a log line and metrics."""

import asyncio
import codecs
import os
import re
import time
from contextlib import suppress

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lanewise_service.keys import Keys
from lanewise_service.problems import Problem, past_limit, problem_of
from lanewise_service.responses import problem_response
from lanewise_service.settings import Settings
from lanewise_service.telemetry import REQUEST_SECONDS, REQUESTS, event, log, request_id

PROTECTED = ("/v1/", "/metrics")
_USABLE_ID = re.compile(rb"[\w.:-]{1,128}")
_LINGER_SECONDS = 5
_METHODS = ("GET", "HEAD", "POST", "DELETE")


class Gateway:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._keys = Keys(settings.api_keys)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status, headers = time.perf_counter(), 0, dict(scope["headers"])
        given = headers.get(b"x-request-id", b"")
        identity = given.decode() if _USABLE_ID.fullmatch(given) else os.urandom(12).hex()
        request_id.set(identity)
        body_unread = scope["method"] == "POST"

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                marks = (b"x-request-id", identity.encode()), (b"x-content-type-options", b"nosniff")
                message["headers"] = [*message.get("headers", ()), *marks]
            await send(message)

        try:
            if scope["path"].startswith(PROTECTED):
                scope["auth"] = self._keys.owner(headers.get(b"authorization", b""))
            if body_unread:
                receive, body_unread = await self._buffered(scope, headers, receive), False
            await self._app(scope, receive, send_marked)
        except ClientDisconnect:
            status = 499
        except Exception as error:
            if (problem := problem_of(error)).status >= 500:
                log.error("%s", problem.detail, exc_info=problem.code == "internal-error" and problem is not error)
            if status:
                raise
            if body_unread:
                await _refuse_midway(problem, receive, send_marked)
            else:
                await problem_response(problem)(scope, receive, send_marked)
        finally:
            _record(scope, status, time.perf_counter() - started)

    async def _buffered(self, scope: Scope, headers: dict[bytes, bytes], receive: Receive) -> Receive:
        """Reads the body within its limits. It is JSON whatever it is labelled, so a plain `curl -d` works."""
        try:
            async with asyncio.timeout(self._settings.body_seconds):
                body = await self._body(scope["path"], int(headers.get(b"content-length", 0)), receive)
        except TimeoutError:
            raise past_limit(408, "body_seconds", self._settings.body_seconds, "the body came too slowly") from None
        scope["headers"] = list((headers | {b"content-type": b"application/json"}).items())
        unread: list[Message] = [{"type": "http.request", "body": body.removeprefix(codecs.BOM_UTF8)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return replay

    async def _body(self, path: str, declared_size: int, receive: Receive) -> bytes:
        body, more = bytearray(), True
        self._check_size(path, declared_size)
        while more:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            body += message.get("body", b"")
            more = message.get("more_body", False)
            self._check_size(path, len(body))
        return bytes(body)

    def _check_size(self, path: str, size: int) -> None:
        settings = self._settings
        if path == "/v1/jobs":
            if size > settings.job_bytes:
                raise past_limit(413, "job_bytes", settings.job_bytes, "the body is too large")
        elif size > settings.body_bytes:
            limits = settings.limits
            what = f"a body over {settings.body_bytes} bytes is too large (ir_source_bytes is {limits.ir_source_bytes})"
            raise past_limit(413, "source_bytes", limits.source_bytes, what)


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
