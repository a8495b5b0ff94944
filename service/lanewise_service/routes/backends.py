"""What this service can compile, and for what."""

from functools import cache

from fastapi import APIRouter, Response

from lanewise.catalog import catalog
from lanewise.store import encode
from lanewise_service.responses import json_response
from lanewise_service.schemas import Catalog

router = APIRouter(tags=["compile"])


@router.get("/v1/backends", response_model=Catalog)
def list_backends() -> Response:
    """Each back end and language: whether it is available, and its targets, options and toolchain versions."""
    return json_response(_described())


@cache  # asking every toolchain for its version takes too long to do at the start, or twice
def _described() -> bytes:
    return encode(catalog())
