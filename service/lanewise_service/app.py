"""Puts the service together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from lanewise import __version__
from lanewise_service.description import complete_description
from lanewise_service.engine.base import Engine
from lanewise_service.engine.local import LocalEngine
from lanewise_service.gateway import Gateway
from lanewise_service.problems import Problem, invalid
from lanewise_service.responses import problem_response
from lanewise_service.routes import ROUTERS
from lanewise_service.settings import Settings


def create_app(settings: Settings | None = None) -> FastAPI:
    app = FastAPI(
        title="Lanewise",
        version=__version__,
        description="Compiles plain loop nests to fast, exact code, with decisions checked against the machine code.",
        lifespan=_lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.settings = settings or Settings()
    app.add_middleware(Gateway, settings=app.state.settings)
    app.exception_handler(RequestValidationError)(_invalid_request)
    app.exception_handler(HTTPException)(_refused_request)
    for router in ROUTERS:
        app.include_router(router)
    complete_description(app)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[dict[str, Settings]]:
    engine = app.state.engine = _engine(app.state.settings)
    try:
        await engine.start()
        yield {"settings": app.state.settings}  # for each Connection
    finally:
        await engine.stop()


def _engine(settings: Settings) -> Engine:
    if not settings.broker_url:
        return LocalEngine(settings)
    from lanewise_service.cluster.engine import ClusterEngine  # its libraries are an extra

    return ClusterEngine(settings)


async def _invalid_request(request: Request, error: RequestValidationError) -> Response:
    faults = ({**fault, "loc": fault["loc"][1:]} for fault in error.errors())  # without "query" or "path"
    return problem_response(invalid(faults))


async def _refused_request(request: Request, error: HTTPException) -> Response:
    code = HTTPStatus(error.status_code).phrase.lower().replace(" ", "-")
    response = problem_response(Problem(error.status_code, code, error.detail))
    response.headers.update(error.headers or {})
    return response
