"""The web page and the API reference. They are plain files, and hold nothing that needs a key."""

from importlib.resources import files
from pathlib import PurePath

from fastapi import APIRouter, Response

from lanewise_service.problems import Problem

router = APIRouter(include_in_schema=False)

_FILES = {file.name: file for file in files("lanewise_service").joinpath("web").iterdir()}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none';"
    " form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {"Content-Security-Policy": _POLICY, "Referrer-Policy": "no-referrer", "Cache-Control": "no-cache"}


@router.api_route("/", methods=["GET", "HEAD"])
def explorer() -> Response:
    return static("index.html")


@router.get("/docs")
def reference() -> Response:
    return static("reference.html")


@router.get("/static/{name}")
def static(name: str) -> Response:
    if name not in _FILES or PurePath(name).suffix not in _TYPES:
        raise Problem(404, "not-found", "there is no such file")
    return Response(_FILES[name].read_bytes(), headers=_HEADERS, media_type=_TYPES[PurePath(name).suffix])
