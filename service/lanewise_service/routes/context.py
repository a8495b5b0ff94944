"""What a route can reach."""

from starlette.requests import Request

from lanewise_service.engine.base import Engine


def engine_of(request: Request) -> Engine:
    engine: Engine = request.app.state.engine
    return engine
