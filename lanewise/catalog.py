"""Describes the installed plugins: the answer of `GET /v1/backends`."""

from typing import Any

from lanewise import registry
from lanewise.errors import UnavailableError
from lanewise.plugin import Backend, DirectFrontend, Plugin
from lanewise.version import __version__


def catalog() -> dict[str, Any]:
    return {
        "version": __version__,
        "backends": [_backend(name, plugin) for name, plugin in registry.backends().items()],
        "languages": [_language(name) for name in registry.installed(registry.FRONTENDS)],
    }


def _backend(name: str, plugin: Backend | UnavailableError) -> dict[str, Any]:
    loaded = plugin if isinstance(plugin, Backend) else None
    return _state(name, plugin) | {
        "targets": list(loaded.targets()) if loaded else [],
        "artifact_kinds": list(loaded.artifact_kinds) if loaded else [],
        "default_artifacts": list(loaded.default_artifacts) if loaded else [],
        "options": list(loaded.options) if loaded else [],
    }


def _language(name: str) -> dict[str, Any]:
    try:
        plugin = registry.frontend(name)
    except UnavailableError as error:
        return _state(name, error)
    own = {"artifact_kinds": list(plugin.artifact_kinds)} if isinstance(plugin, DirectFrontend) else {}
    return _state(name, plugin) | own


def _state(name: str, plugin: Plugin | UnavailableError) -> dict[str, Any]:
    reason = plugin.unavailable() if isinstance(plugin, Plugin) else str(plugin)
    usable = plugin if isinstance(plugin, Plugin) and not reason else Plugin()
    state = {"name": name, "available": not reason, "reason": reason}
    return state | {"limitations": list(usable.limitations()), "toolchain": dict(usable.toolchain())}
