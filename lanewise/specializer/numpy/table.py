"""The functions that specialized code can call, by the Python object that the user's name stands for."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from lanewise.specializer.code.builder import Builder
from lanewise.specializer.code.faults import Refusal
from lanewise.specializer.numpy.values import Value

Handler = TypeVar("Handler", bound=Callable[..., Value])

# Each takes a builder, then the arguments under the names that the function itself gives them.
HANDLERS: dict[object, Callable[..., Value]] = {}

_signature = cache(inspect.signature)


def implements(*functions: object) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(functions, handler))
        return handler

    return register


def call(builder: Builder, function: object, /, *args: Value, **named: Value) -> Value:
    handler = HANDLERS[function]
    try:
        _signature(handler).bind(builder, *args, **named)
    except TypeError as error:
        name = getattr(function, "__name__", function)
        raise Refusal(f"this form of `{name}` is not supported: {error}", "argument-count") from None
    return handler(builder, *args, **named)
