"""The web page and the API reference. They are plain files, and hold nothing that needs a key."""

import secrets
from importlib.resources import files
from pathlib import PurePath

from fastapi import APIRouter, Response

from lanewise_service.problems import Problem

router = APIRouter(include_in_schema=False)

_FILES = {file.name: file for file in files("lanewise_service").joinpath("web").iterdir()}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{nonce}'; img-src 'self'; connect-src 'self';"
    " base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script';"
    " trusted-types 'none'"
)
_HEADERS = {"Referrer-Policy": "no-referrer", "Cache-Control": "no-cache"}


@router.api_route("/", methods=["GET", "HEAD"])
def explorer() -> Response:
    return static("index.html")


@router.get("/docs")
def reference() -> Response:
    return static("reference.html")


@router.get("/static/{name}")
def static(name: str) -> Response:
    suffix = PurePath(name).suffix
    if name not in _FILES or suffix not in _TYPES:
        raise Problem(404, "not-found", "there is no such file")
    # CodeMirror writes one style element, which the nonce lets in.
    content, nonce = _FILES[name].read_bytes(), secrets.token_urlsafe(16)
    if suffix == ".html":
        content = content.replace(b"{nonce}", nonce.encode())
    headers = _HEADERS | {"Content-Security-Policy": _POLICY.format(nonce=nonce)}
    return Response(content, headers=headers, media_type=_TYPES[suffix])
