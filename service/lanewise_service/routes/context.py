"""What a route can reach."""

from starlette.requests import Request

from lanewise_service.engine.base import Engine
from lanewise_service.keys import Owner


def engine_of(request: Request) -> Engine:
    engine: Engine = request.app.state.engine
    return engine


def owner_of(request: Request) -> Owner:
    """Whose key the gateway found."""
    owner: Owner = request.auth
    return owner
