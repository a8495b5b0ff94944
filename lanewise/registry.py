"""The installed back ends and front ends, by name."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, TypeAlias

from lanewise import discovery
from lanewise.discovery import BACKENDS as BACKENDS
from lanewise.discovery import FRONTENDS as FRONTENDS
from lanewise.discovery import installed as installed
from lanewise.errors import Diagnostic, UnavailableError, unknown
from lanewise.limits import Limits
from lanewise.plugin import Backend, DirectFrontend, Frontend, Plugin

if TYPE_CHECKING:
    from lanewise.ir import Kernel

Parsed: TypeAlias = tuple["Kernel", tuple[Diagnostic, ...]]


def backend(name: str) -> Backend:
    """Raises UnavailableError for a plugin that cannot be imported."""
    plugin: Backend = discovery.backend(name)
    return plugin


@cache
def frontend(language: str) -> Frontend | DirectFrontend:
    if language not in installed(FRONTENDS):
        raise unknown("language", language, installed(FRONTENDS))
    try:
        found = installed(FRONTENDS)[language].load()
        return found() if isinstance(found, type) else _FunctionFrontend(found)
    except Exception as error:
        raise UnavailableError(f"the {language} front end could not be loaded: {error!r}") from error


def backends() -> dict[str, Backend | UnavailableError]:
    """Every installed back end, or why it could not be imported."""
    found: dict[str, Backend | UnavailableError] = {}
    for name in installed(BACKENDS):
        try:
            found[name] = backend(name)
        except UnavailableError as error:
            found[name] = error
    return found


def all_targets() -> list[str]:
    return [target for plugin in backends().values() if isinstance(plugin, Backend) for target in plugin.targets()]


def environment() -> list[str]:
    """The variables that the installed plugins read."""
    plugins: list[Plugin] = [plugin for plugin in backends().values() if isinstance(plugin, Backend)]
    for language in installed(FRONTENDS):
        with suppress(UnavailableError):
            plugins.append(frontend(language))
    return [name for plugin in plugins for name in plugin.environment]


def backend_name(target: str) -> str:
    return target.partition(":")[0]


class _FunctionFrontend(Frontend):
    def __init__(self, function: Callable[[str, str | None, Limits], Parsed]) -> None:
        self._function = function

    def parse(self, source: str, entry: str | None, limits: Limits) -> Parsed:
        return self._function(source, entry, limits)
