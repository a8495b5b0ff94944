"""The plugin contract: what a back end is given, and what it gives back. See docs/plugins.md."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from lanewise.decisions import Decision
from lanewise.errors import Diagnostic, RequestError
from lanewise.options import Options

if TYPE_CHECKING:
    from lanewise.analysis import Program
    from lanewise.result import Result


@dataclass(frozen=True)
class Artifact:
    kind: str
    name: str
    content: bytes = field(repr=False)


@dataclass(frozen=True)
class Job:
    """One compile, validated: `target` is resolved, `emit` holds only the back end's kinds, `symbol` is safe in C."""

    program: Program
    target: str
    emit: tuple[str, ...]
    options: Options
    symbol: str


@dataclass(frozen=True)
class Output:
    artifacts: tuple[Artifact, ...]
    decisions: tuple[Decision, ...] = ()
    warnings: tuple[Diagnostic, ...] = ()


class Backend(ABC):
    """Register a subclass under the `lanewise.backends` entry point; its name there is the prefix of its targets.

    Importing and constructing it must work, and be quick, without its toolchain.
    """

    artifact_kinds: ClassVar[tuple[str, ...]]
    default_artifacts: ClassVar[tuple[str, ...]]
    options: ClassVar[tuple[str, ...]] = ("math", "sizes", "bind", "symbol")

    @abstractmethod
    def targets(self) -> tuple[str, ...]:
        """The targets that it accepts, such as `cpu` and `cpu:aarch64`."""

    @abstractmethod
    def toolchain(self) -> Mapping[str, str]:
        """The version of everything that shapes its output; part of the cache key."""

    @abstractmethod
    def compile(self, job: Job) -> Output:
        """One artifact for each kind in `job.emit`, the same bytes for the same job."""

    def unavailable(self) -> str | None:
        """Why it cannot compile here, with the command that mends that."""
        return None

    def resolve(self, target: str) -> str:
        """The name of `target` that means the same on every machine. Resolving that name again keeps it."""
        if target not in self.targets():
            raise RequestError(f"unknown target {target!r}; valid targets: {', '.join(self.targets())}")
        return target

    def load(self, result: Result, *, emulate: bool) -> Callable[..., None]:
        """The compiled kernel as a Python callable."""
        raise RequestError(f"the {result.backend} back end has no loader")
