"""Compiling, and fetching what was compiled."""

import asyncio
import hashlib
import io
import re
import zipfile
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Path, Request, Response

from lanewise.store import Store, as_cached
from lanewise_service.problems import Problem
from lanewise_service.responses import immutable_response, json_response, problems
from lanewise_service.routes.context import engine_of, owner_of
from lanewise_service.routes.strict import Handler, StrictRoute
from lanewise_service.schemas import Compilation, CompileRequest

T = TypeVar("T")
Hash = Annotated[str, Path(description="64 hexadecimal digits")]
_UNCHANGED: dict[int | str, dict[str, Any]] = {304: {"description": "The ETag in If-None-Match is current"}}
_BODIES_KEPT = 4096


class _ShortcutRoute(StrictRoute):
    """A body that has been seen before goes straight to the cache: validating it costs more than answering it."""

    def get_route_handler(self) -> Handler:
        validate_and_compile = super().get_route_handler()

        async def handle(request: Request) -> Response:
            engine, digest = engine_of(request), hashlib.sha256(await request.body()).digest()
            key = None if request.scope["query_string"] else engine.keys_of_bodies.get(digest)
            if key and (answer := await engine.cached(key)):
                return json_response(answer)
            response = await validate_and_compile(request)
            if len(engine.keys_of_bodies) >= _BODIES_KEPT:
                engine.keys_of_bodies.clear()
            engine.keys_of_bodies[digest] = request.state.key
            return response

        return handle


async def compile_kernel(body: CompileRequest, request: Request) -> Response:
    """Compiles one kernel, or finds it in the cache. The same request gives the same artifacts."""
    engine = engine_of(request)
    prepared = await engine.prepared(vars(body))
    request.state.key = prepared.key
    return json_response(await engine.compile(prepared, owner_of(request)))


router = APIRouter(tags=["compile"], route_class=StrictRoute)
router.add_api_route(
    "/v1/compile",
    compile_kernel,
    methods=["POST"],
    response_model=Compilation,
    responses=problems(400, 408, 413, 422, 429, 500, 503, 507),
    route_class_override=_ShortcutRoute,
)


@router.get("/v1/compilations/{id}", response_model=Compilation, responses=problems(404))
async def get_compilation(id: Hash, request: Request) -> Response:
    """The answer of an earlier compile, for as long as the cache holds it."""
    return json_response(as_cached(await _found(request, "compilation", id, engine_of(request).lookup)))


@router.get(
    "/v1/compilations/{id}/artifacts.zip",
    response_class=Response,
    responses={200: {"content": {"application/zip": {}}}, **_UNCHANGED, **problems(404)},
)
async def get_all_artifacts(id: Hash, request: Request) -> Response:
    """Every artifact of a compilation, with its answer as `result.json`."""
    store = engine_of(request).store
    symbol, packed = await _found(request, "compilation", id, lambda key: asyncio.to_thread(_zipped, store, key))
    disposition = {"Content-Disposition": f'attachment; filename="{symbol}.zip"'}
    return immutable_response(request, packed, id, "application/zip", **disposition)


@router.get(
    "/v1/artifacts/{sha256}",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}, **_UNCHANGED, **problems(404)},
)
@router.head("/v1/artifacts/{sha256}", include_in_schema=False)
async def get_artifact(sha256: Hash, request: Request) -> Response:
    """An artifact's bytes, checked against their hash before they are sent."""
    store = engine_of(request).store
    content = await _found(request, "artifact", sha256, lambda name: asyncio.to_thread(store.blob, name))
    return immutable_response(request, content, sha256, "application/octet-stream")


async def _found(request: Request, what: str, name: str, read: Callable[[str], Awaitable[T | None]]) -> T:
    is_hash = re.fullmatch("[0-9a-f]{64}", name)
    found = await engine_of(request).restored(name, read, owner_of(request)) if is_hash else None
    if found is None:
        raise Problem(404, "not-found", f"there is no such {what}; if the cache has dropped it, compile again")
    return found


def _zipped(store: Store, key: str) -> tuple[str, bytes] | None:
    """The symbol and the archive. It reads the result too, so that results do not pile up waiting for a thread."""
    if (result := store.get(key)) is None:
        return None
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in result.files().items():
            member = zipfile.ZipInfo(name)  # with a fixed date, so the bytes repeat
            member.external_attr = 0o100644 << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return result.symbol, packed.getvalue()
