"""What this service can compile, and for what."""

from fastapi import APIRouter, Request, Response

from lanewise_service.responses import json_response
from lanewise_service.schemas import Catalog

router = APIRouter(tags=["compile"])


@router.get("/v1/backends", response_model=Catalog)
async def list_backends(request: Request) -> Response:
    """Each back end and language: whether it is available, and its targets, options and toolchain versions."""
    return json_response(request.app.state.catalog)
