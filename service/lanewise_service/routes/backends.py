"""What this service can compile, and for what."""

import asyncio
from contextlib import suppress
from functools import cache

from fastapi import APIRouter, Request, Response

from lanewise.catalog import catalog
from lanewise.store import StoreError, encode
from lanewise_service.responses import json_response
from lanewise_service.routes.context import engine_of
from lanewise_service.routes.strict import StrictRoute
from lanewise_service.schemas import Catalog

router = APIRouter(tags=["compile"], route_class=StrictRoute)

_described = cache(catalog)  # asking every toolchain for its version takes too long to do at the start, or twice


@router.get("/v1/backends", response_model=Catalog)
async def list_backends(request: Request) -> Response:
    """Each back end and language: whether it is available, and its targets, options and toolchain versions."""
    confinement = None
    with suppress(StoreError):
        gaps = await engine_of(request).confinement_gaps()
        confinement = {"confined": not gaps, "gaps": gaps}
    return json_response(encode(await asyncio.to_thread(_described) | {"confinement": confinement}))
