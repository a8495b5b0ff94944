"""The kind of route that all of /v1 is."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, get_type_hints

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from lanewise.errors import RequestError, unknown
from lanewise_service.bodies import SMALL_BYTES
from lanewise_service.problems import invalid
from lanewise_service.settings import Settings

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


class StrictRoute(APIRoute):
    """Refuses a query that it would ignore. It parses the parameter `body` itself, as FastAPI would on the loop."""

    def get_route_handler(self) -> Handler:
        call_endpoint = super().get_route_handler()
        names = [parameter.alias for parameter in self.dependant.query_params]
        model = get_type_hints(self.endpoint).get("body")

        async def handle(request: Request) -> Response:
            if request.scope["query_string"]:
                _check_query(request, names, has_body=model is not None)
            if model is None:
                return await call_endpoint(request)
            text = await request.body()
            arguments = model, text, request.app.state.settings
            body = await asyncio.to_thread(_parsed, *arguments) if len(text) > SMALL_BYTES else _parsed(*arguments)
            return await call_endpoint(_ParsedRequest(request, text, body))

        return handle


class _ParsedRequest(Request):
    """FastAPI takes a model that has been validated as it is."""

    def __init__(self, request: Request, text: bytes, parsed: BaseModel) -> None:
        super().__init__(request.scope, request.receive)
        self._text, self._parsed = text, parsed

    async def body(self) -> bytes:
        return self._text

    async def json(self) -> BaseModel:
        return self._parsed


def _check_query(request: Request, names: list[str], has_body: bool) -> None:
    for name in request.query_params:
        if name not in names:
            hint = "; this route takes its fields in the body, as JSON" if has_body else ""
            raise RequestError(f"{unknown('query parameter', name, names)}{hint}")
        if len(request.query_params.getlist(name)) > 1:
            raise RequestError(f"the query parameter {name} is given more than once")


def _parsed(model: type[BaseModel], text: bytes, settings: Settings) -> BaseModel:
    try:
        fields = from_json(text, cache_strings="keys")
    except ValueError as error:
        raise RequestError(f"the body is not JSON: {error}") from error
    try:
        return model.model_validate(fields, context=settings)
    except ValidationError as error:
        raise invalid(error.errors(include_input=False)) from None
