"""Reads a request's body within the limits on its time, its size and the memory that parsing it will take."""

import asyncio
import codecs
import json
from collections.abc import Callable

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from lanewise.errors import RequestError
from lanewise_service.problems import Problem, past_limit
from lanewise_service.settings import Settings

SMALL_BYTES = 64 * 1024  # up to this, a body is parsed on the event loop
_JOBS = "/v1/jobs"
_VALUE_BYTES = 100  # about the most that Python takes for one key or value
_LIST_WEIGHT = 4  # the garbage collector goes over each list again and again, with every thread stopped
_MOST_DIGITS = 400  # any float can be written out in fewer; reading an integer takes the square of its length
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


async def read_body(
    settings: Settings, path: str, declared_size: int, receive: Receive, reserve: Callable[[int], None]
) -> bytes:
    """The body in UTF-8. `reserve` is told the memory that it takes as it comes, and then what it will take parsed."""
    _check_size(settings, path, declared_size)
    received, more = bytearray(), True
    try:
        async with asyncio.timeout(settings.body_seconds):
            while more:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise ClientDisconnect
                chunk, more = message.get("body", b""), message.get("more_body", False)
                received += chunk
                _check_size(settings, path, len(received))
                if len(received) > SMALL_BYTES:
                    reserve(2 * len(chunk))  # once as it is, and once as strings
    except TimeoutError:
        raise past_limit(408, "body_seconds", settings.body_seconds, "the body came too slowly") from None
    body = bytes(received)
    del received
    if path == _JOBS:  # even a small one waits for its turn, and no other limit counts it meanwhile
        reserve(SMALL_BYTES)
    elif len(body) <= min(SMALL_BYTES, settings.body_values):
        return _in_utf8(body)
    body = await asyncio.to_thread(_in_utf8, body)
    if (values := await asyncio.to_thread(count_values, body)) > settings.body_values:
        raise past_limit(413, "body_values", settings.body_values, f"the body has about {values} keys and values")
    reserve(values * _VALUE_BYTES)
    return body


def count_values(text: bytes, step: int = SMALL_BYTES) -> int:
    """The `[`, `{`, `,` and `:` outside the strings of JSON: one comes before each key and value but the outermost.

    A `[` counts several times, and a very long number is refused. It goes in steps, so that it needs little memory
    and other threads get their turns.
    """
    count, in_string, escape = 0, False, b""
    for start in range(0, len(text), step):
        piece = (escape + text[start : start + step]).replace(b"\\\\", b"").replace(b'\\"', b"")
        escape = b"\\" if piece.endswith(b"\\") else b""
        parts = piece.split(b'"')
        outside = b"".join(parts[in_string::2])
        count += _LIST_WEIGHT * outside.count(b"[") + sum(map(outside.count, b"{,:"))
        if b"0" * (_MOST_DIGITS + 1) in outside.translate(_DIGITS_AS_ZEROS):
            raise RequestError(f"the body has a number of over {_MOST_DIGITS} digits")
        in_string ^= len(parts) % 2 == 0
    return count


def _in_utf8(body: bytes) -> bytes:
    """Windows tools may add a byte order mark, or write UTF-16."""
    if (encoding := json.detect_encoding(body)).startswith("utf-8"):
        return body.removeprefix(codecs.BOM_UTF8)
    try:
        return body.decode(encoding).encode()
    except UnicodeError as error:
        raise Problem(400, "bad-request", "the body is not JSON: it is not Unicode text") from error


def _check_size(settings: Settings, path: str, size: int) -> None:
    if path == _JOBS:
        if size > settings.job_bytes:
            raise past_limit(413, "job_bytes", settings.job_bytes, "the body is too large")
    elif size > settings.body_bytes:
        limits = settings.limits
        what = f"a body over {settings.body_bytes} bytes is too large (ir_source_bytes is {limits.ir_source_bytes})"
        raise past_limit(413, "source_bytes", limits.source_bytes, what)
