"""A compile request: checked, resolved, and named by its cache key. Nothing here parses the source."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from lanewise import registry
from lanewise.errors import RequestError, ScheduleError, UnavailableError, unknown
from lanewise.fingerprint import package_fingerprint, plugin_fingerprint
from lanewise.forks import delaying_forks
from lanewise.limits import Limits
from lanewise.options import Options
from lanewise.plugin import Backend, DirectFrontend, Plugin
from lanewise.version import __version__

MOST_CANDIDATES = 64


@dataclass(frozen=True)
class Candidate:
    """A target that the request offers, with the artifacts that it would make, or why it is passed over."""

    target: str
    emit: tuple[str, ...] = ()
    unavailable: str | None = None

    @property
    def backend(self) -> str:
        return registry.backend_name(self.target)


@dataclass(frozen=True)
class Request:
    source: str
    language: str
    entry: str | None
    candidates: tuple[Candidate, ...]
    routed: bool  # the target was a list, even if of one
    emit: tuple[str, ...] | None
    options: Options
    limits: Limits

    @cached_property
    def key(self) -> str:
        """A hash of everything that shapes the result."""
        compilers = [
            (candidate.unavailable, None if candidate.unavailable else _identity(self.language, candidate.backend))
            for candidate in self.candidates
        ]
        return hashlib.sha256(json.dumps([self.to_json(), compilers, vars(self.limits)]).encode()).hexdigest()

    def to_json(self) -> dict[str, Any]:
        """The arguments of `prepare` that give this request on any machine."""
        targets = [candidate.target for candidate in self.candidates]
        return {
            "source": self.source,
            "language": self.language,
            "entry": self.entry,
            "target": targets if self.routed else targets[0],
            "emit": self.emit,
            "options": self.options.to_json(),
        }


@delaying_forks()
def prepare(
    source: str,
    *,
    language: str = "lanewise",
    entry: str | None = None,
    target: str | Sequence[str] = "cpu",
    emit: Sequence[str] | None = None,
    options: Mapping[str, object] | None = None,
    limits: Limits | None = None,
) -> Request:
    """Raises RequestError for any fault outside the source."""
    limits = limits or Limits.from_environment()
    if reason := _unavailable(registry.frontend(language)):
        raise UnavailableError(f"the {language} front end is unavailable: {reason}")
    _check_size(source, language, limits)
    kinds = None if emit is None else tuple(dict.fromkeys([emit] if isinstance(emit, str) else emit))
    candidates = _candidates([target] if isinstance(target, str) else target, language, kinds)
    usable = [candidate.backend for candidate in candidates if not candidate.unavailable]
    plugins = [plugin for name in usable for plugin in (registry.backend(name), _maker(language, name))]
    checked = Options.from_json(options or {}, [name for plugin in plugins for name in plugin.options])
    if checked.schedule is not None:
        candidates = _taking_schedules(candidates, language)
    text = source.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return Request(text, language, entry, candidates, not isinstance(target, str), kinds, checked, limits)


def toolchain(language: str, backend: str) -> Mapping[str, str]:
    return _described(language, backend, _settings(language, backend))[0]


def _identity(language: str, backend: str) -> str:
    return _described(language, backend, _settings(language, backend))[1]


def _settings(language: str, backend: str) -> tuple[str | None, ...]:
    """A plugin's variables may name another toolchain, and a program may change them between compiles."""
    return tuple(
        map(os.environ.get, (*registry.frontend(language).environment, *registry.backend(backend).environment))
    )


@cache
def _described(language: str, backend: str, settings: tuple[str | None, ...]) -> tuple[Mapping[str, str], str]:
    tools = {
        "lanewise": __version__,
        **registry.frontend(language).toolchain(),
        **registry.backend(backend).toolchain(),
    }
    plugins = [plugin_fingerprint(registry.FRONTENDS, language), plugin_fingerprint(registry.BACKENDS, backend)]
    return tools, json.dumps([tools, package_fingerprint("lanewise"), plugins])


@cache
def _unavailable(plugin: Plugin) -> str | None:
    return plugin.unavailable()


def _check_size(source: str, language: str, limits: Limits) -> None:
    if not isinstance(source, str):
        raise RequestError(f"the source must be a string, not {type(source).__name__}")
    limits.check_source(source, language)


def _candidates(targets: Sequence[str], language: str, emit: tuple[str, ...] | None) -> tuple[Candidate, ...]:
    if not 1 <= len(targets) <= MOST_CANDIDATES:
        raise RequestError(f"a list of targets holds 1 to {MOST_CANDIDATES} of them, not {len(targets)}")
    candidates = tuple(dict.fromkeys(_candidate(target, language, emit) for target in targets))
    # A kind that only a passed-over back end makes is no fault: the same request must work with and without it.
    valid = dict.fromkeys(kind for each in candidates for kind in artifact_kinds(language, each.backend))
    for kind in emit or ():
        if valid and kind not in valid:
            raise unknown("artifact kind", kind, valid)
    if all(candidate.unavailable for candidate in candidates):
        reasons = (f"{each.target:.80} is unavailable: {each.unavailable}" for each in candidates)
        raise UnavailableError("; ".join(reasons))
    return candidates


def _candidate(target: str, language: str, emit: tuple[str, ...] | None) -> Candidate:
    name = registry.backend_name(target) if isinstance(target, str) else None
    if name is None or name not in registry.installed(registry.BACKENDS):
        raise unknown("target", target, registry.all_targets())
    try:
        backend, maker = registry.backend(name), _maker(language, name)
    except UnavailableError as error:
        return Candidate(target, unavailable=str(error))
    if reason := _unavailable(backend):
        return Candidate(target, unavailable=reason)
    defaults = backend.default_artifacts_for(target) if maker is backend else maker.default_artifacts
    kinds = defaults if emit is None else tuple(kind for kind in emit if kind in maker.artifact_kinds)
    reason = "it makes none of the artifacts asked for" if emit and not kinds else None
    return Candidate(_resolved(backend, target), kinds, reason)


def _taking_schedules(candidates: tuple[Candidate, ...], language: str) -> tuple[Candidate, ...]:
    """Passes over the candidates that would ignore a schedule."""

    def judged(candidate: Candidate) -> Candidate:
        if candidate.unavailable or "schedule" in (maker := _maker(language, candidate.backend)).options:
            return candidate
        who = f"the {candidate.backend} back end" if isinstance(maker, Backend) else f"the language {language}"
        return replace(candidate, unavailable=f"{who} does not take the option schedule")

    candidates = tuple(map(judged, candidates))
    if all(candidate.unavailable for candidate in candidates):
        raise ScheduleError("; ".join(f"{each.target}: {each.unavailable}" for each in candidates))
    return candidates


@cache
def _resolved(backend: Backend, target: str) -> str:
    return backend.resolve(target)


def _maker(language: str, backend: str) -> Backend | DirectFrontend:
    frontend = registry.frontend(language)
    if not isinstance(frontend, DirectFrontend):
        return registry.backend(backend)
    if frontend.backend != backend:
        raise UnavailableError(f"the language {language} compiles only for {frontend.backend} targets")
    return frontend


def artifact_kinds(language: str, backend: str) -> tuple[str, ...]:
    try:
        return _maker(language, backend).artifact_kinds
    except UnavailableError:
        return ()
