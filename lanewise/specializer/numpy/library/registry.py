"""Each definition, by the function that it stands in for."""

from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

Written = TypeVar("Written", bound=Callable[..., Any])

DEFINITIONS: dict[object, Callable[..., Any]] = {}


def defines(*functions: object) -> Callable[[Written], Written]:
    def register(definition: Written) -> Written:
        DEFINITIONS.update(dict.fromkeys(functions, definition))
        return definition

    return register


def unsupported(message: str) -> NoReturn:
    """A call of this refuses the user's function, so it must be under a condition that types alone decide."""
    raise NotImplementedError(message)
