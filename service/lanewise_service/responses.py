"""The forms that answers take, and how the API's description lists errors."""

from http import HTTPStatus
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from lanewise.store import encode
from lanewise_service.problems import MEDIA_TYPE, Problem

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "5"}}


def json_response(body: bytes, status: int = 200, **headers: str) -> Response:
    return Response(body, status, headers or None, "application/json")


def problem_response(problem: Problem) -> Response:
    return Response(encode(problem.to_json()), problem.status, _HEADERS.get(problem.status), MEDIA_TYPE)


def immutable_response(request: Request, content: bytes, tag: str, media_type: str, **headers: str) -> Response:
    """Content that its URL names for ever. Behind API keys, shared caches must not keep it."""
    audience = "private" if request.app.state.settings.api_keys else "public"
    caching = {"ETag": f'"{tag}"', "Cache-Control": f"{audience}, max-age=31536000, immutable"}
    held = {each.strip().removeprefix("W/") for each in request.headers.get("if-none-match", "").split(",")}
    if held & {caching["ETag"], "*"}:
        return Response(status_code=304, headers=caching)
    return Response(content, headers=caching | headers, media_type=media_type)


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": HTTPStatus(status).phrase, "content": content} for status in statuses}
