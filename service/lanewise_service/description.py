"""The API's description, as the service serves it."""

import json
from functools import cache
from importlib.resources import files
from typing import Any

from fastapi import FastAPI

from lanewise_service.gateway import PROTECTED
from lanewise_service.responses import problems


def complete_description(app: FastAPI) -> None:
    """Adds what FastAPI cannot see: the gateway's refusals, that every error is a problem, and a sample answer."""
    generate = app.openapi
    app.openapi = cache(lambda: _completed(generate()))  # type: ignore[method-assign]


def _completed(description: dict[str, Any]) -> dict[str, Any]:
    components = description["components"]
    components["securitySchemes"] = {"apiKey": {"type": "http", "scheme": "bearer"}}
    for name in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(name, None)
    # The answer to the first sample request. FastAPI would drop its nulls.
    sample = json.loads(files("lanewise_service").joinpath("sample_answer.json").read_bytes())
    description["paths"]["/v1/compile"]["post"]["responses"]["200"]["content"]["application/json"]["example"] = sample
    for path, operations in description["paths"].items():
        for operation in operations.values():
            responses = operation["responses"]
            responses["403"] = problems(403)[403]
            if path.startswith("/v1/"):  # an unknown query parameter; too many bytes in memory
                responses |= {str(status): each for status, each in problems(422, 429).items()}
            if path.startswith(PROTECTED):
                operation["security"] = [{"apiKey": []}, {}]  # a service without keys asks for none
                responses["401"] = problems(401)[401]
            operation["responses"] = dict(sorted(responses.items()))
    return description
