"""Health, readiness and metrics."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from lanewise_service.responses import json_response, problems
from lanewise_service.routes.context import engine_of
from lanewise_service.schemas import Health

router = APIRouter(tags=["operations"])

_OK = b'{"status":"ok"}'


@router.get("/healthz", response_model=Health)
async def health() -> Response:
    """Answers once a compile can be taken: the service listens only when its workers are warm."""
    return json_response(_OK)


@router.get("/readyz", response_model=Health, responses=problems(503))
async def readiness(request: Request) -> Response:
    """Whether the store, the workers and any broker are in order now. For a load balancer."""
    await engine_of(request).check_ready()
    return json_response(_OK)


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics() -> Response:
    """This process's metrics, for Prometheus."""
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
