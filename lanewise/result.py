"""What a compile gives back. It mirrors the HTTP answer, and needs none of the compiler's dependencies."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from lanewise import discovery
from lanewise.abi.parameters import Parameter
from lanewise.decisions import Decision
from lanewise.errors import Diagnostic, LanewiseError, RequestError
from lanewise.forks import delaying_forks
from lanewise.job import Artifact

MANIFEST = "result.json"
FORMAT = 1
_LISTS = ("evidence", "positions")  # of a decision

Record = TypeVar("Record", Decision, Diagnostic)


class Reloadable:
    """A loaded kernel that pickles as its result and options. Like a function, it is its own copy."""

    reload: Callable[[], object] | None = None

    def __reduce__(self) -> str | tuple[Any, ...]:
        if self.reload is None:
            raise TypeError("only a kernel that Result.load() gave can be pickled")
        return self.reload, ()

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self


@dataclass(frozen=True, kw_only=True)
class Result:
    id: str
    cached: bool = False
    backend: str
    target: str
    kernel: str
    symbol: str
    signature: tuple[Parameter, ...]
    toolchain: Mapping[str, str]
    warnings: tuple[Diagnostic, ...]
    artifacts: tuple[Artifact, ...]
    decisions: tuple[Decision, ...]

    def artifact(self, kind: str) -> bytes:
        for artifact in self.artifacts:
            if artifact.kind == kind:
                return artifact.content
        held = ", ".join(artifact.kind for artifact in self.artifacts) or "none"
        raise RequestError(f"this result has no {kind!r} artifact (it has: {held}); ask for it with emit")

    def load(self, emulate: bool = False, **backend_options: Any) -> Callable[..., None]:
        """The kernel as a callable on its real device. With `emulate`, a GPU target's code runs on the CPU."""
        with delaying_forks():
            load: Callable[..., Callable[..., None]] = discovery.backend(self.backend).load
            kernel = load(self, emulate=emulate, **backend_options)
        if isinstance(kernel, Reloadable):
            kernel.reload = partial(self.load, emulate, **backend_options)
        return kernel

    def to_json(self) -> dict[str, Any]:
        """The answer of `POST /v1/compile`."""
        return {
            "id": self.id,
            "cached": self.cached,
            "backend": self.backend,
            "target": self.target,
            "kernel": self.kernel,
            "symbol": self.symbol,
            "signature": [parameter.to_json() for parameter in self.signature],
            "toolchain": dict(self.toolchain),
            "warnings": [dict(vars(warning)) for warning in self.warnings],
            "artifacts": [_entry(artifact) for artifact in self.artifacts],
            "decisions": [vars(each) | {name: list(getattr(each, name)) for name in _LISTS} for each in self.decisions],
        }

    @staticmethod
    def from_json(answer: Mapping[str, Any], fetch: Callable[[Mapping[str, Any]], bytes]) -> "Result":
        """`fetch` gives the bytes for an entry of `artifacts`. Fields that a later release added are passed over."""
        return Result(
            **{name: answer[name] for name in ("id", "cached", "backend", "target", "kernel", "symbol", "toolchain")},
            signature=tuple(map(Parameter.from_json, answer["signature"])),
            warnings=tuple(_record(Diagnostic, warning) for warning in answer["warnings"]),
            artifacts=tuple(_fetched(entry, fetch) for entry in answer["artifacts"]),
            decisions=tuple(
                _record(Decision, decision | {name: tuple(decision.get(name, ())) for name in _LISTS})
                for decision in answer["decisions"]
            ),
        )

    def files(self) -> dict[str, bytes]:
        """What `save` writes: each artifact under its name, and the answer."""
        manifest = {"format": FORMAT} | self.to_json() | {"cached": False}
        files = {_file_name(artifact.name): artifact.content for artifact in self.artifacts}
        return files | {MANIFEST: json.dumps(manifest, indent=2).encode() + b"\n"}

    def save(self, folder: str | os.PathLike[str]) -> None:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, content in self.files().items():
            # Replaced, not rewritten: a running program may have the old library mapped.
            unfinished = Path(folder, f".{name}.{os.getpid()}")
            unfinished.write_bytes(content)
            unfinished.replace(Path(folder, name))

    @staticmethod
    def read(folder: str | os.PathLike[str]) -> "Result":
        """A result that `save` or `lanewise compile` wrote, or a compilation's zip held."""
        path = Path(folder, MANIFEST)
        try:
            manifest = json.loads(path.read_bytes())
            if manifest["format"] != FORMAT:
                raise LanewiseError(f"{path} has format {manifest['format']}; this release reads format {FORMAT}")
            return Result.from_json(manifest, lambda entry: Path(folder, _file_name(entry["name"])).read_bytes())
        except (ValueError, KeyError, TypeError) as error:
            raise LanewiseError(f"{path} is not a saved result: {error!r}") from error


def _entry(artifact: Artifact) -> dict[str, Any]:
    return {
        "kind": artifact.kind,
        "name": artifact.name,
        "size": len(artifact.content),
        "sha256": artifact.sha256,
        "url": f"/v1/artifacts/{artifact.sha256}",
    }


def _fetched(entry: Mapping[str, Any], fetch: Callable[[Mapping[str, Any]], bytes]) -> Artifact:
    artifact = Artifact(entry["kind"], entry["name"], fetch(entry))
    if artifact.sha256 != entry["sha256"]:
        raise LanewiseError(f"{artifact.name} does not match its sha256")
    return artifact


def _record(kind: type[Record], values: Mapping[str, Any]) -> Record:
    return kind(**{field.name: values[field.name] for field in fields(kind) if field.name in values})


def _file_name(name: str) -> str:
    if Path(name).name != name or name in ("", "..", MANIFEST):
        raise LanewiseError(f"{name!r} cannot be the name of an artifact")
    return name
