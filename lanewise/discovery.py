"""Finds the installed plugins, and imports each only when it is asked for. `registry` gives them their types."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from lanewise.errors import UnavailableError, unknown

BACKENDS, FRONTENDS = "lanewise.backends", "lanewise.frontends"


@cache
def installed(group: str) -> dict[str, EntryPoint]:
    return {point.name: point for point in sorted(entry_points(group=group), key=lambda point: point.name)}


@cache
def backend(name: str) -> Any:
    """Raises UnavailableError for a plugin that cannot be imported, so that it does not take the others down."""
    if name not in installed(BACKENDS):
        raise unknown("back end", name, installed(BACKENDS))
    try:
        return installed(BACKENDS)[name].load()()
    except Exception as error:
        raise UnavailableError(f"the {name} back end could not be loaded: {error!r}") from error
