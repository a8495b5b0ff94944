"""The plugin contract: what back ends and front ends are given, and what they give back. See docs/plugins.md."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from lanewise.errors import Diagnostic, RequestError, unknown
from lanewise.job import Artifact as Artifact
from lanewise.job import Job as Job
from lanewise.job import Output as Output
from lanewise.limits import Limits
from lanewise.options import Options
from lanewise.routing.cost import CPU, CPU_CORE, Workload

if TYPE_CHECKING:
    from lanewise.abi import Parameter
    from lanewise.ir import Kernel
    from lanewise.result import Result


class Plugin:
    """Importing and constructing a plugin must work, and be quick, without its toolchain."""

    # The environment variables that it reads. The service's workers get these and little else.
    environment: ClassVar[tuple[str, ...]] = ()

    def toolchain(self) -> Mapping[str, str]:
        """The version of everything that shapes its output; part of the cache key. Asked only if it is available."""
        return {}

    def unavailable(self) -> str | None:
        """Why it cannot compile here, with the command that mends that."""
        return None

    def limitations(self) -> tuple[str, ...]:
        """What it cannot do here although it is available, each with the command that mends that."""
        return ()


class Backend(Plugin, ABC):
    """Register a subclass under the `lanewise.backends` entry point; its name there is the prefix of its targets."""

    artifact_kinds: ClassVar[tuple[str, ...]]
    default_artifacts: ClassVar[tuple[str, ...]]
    # The options that it heeds. A name that `Options` lacks is its own, and arrives in `Options.extra`.
    # It may ignore the others, except that a request with a `schedule` reaches it only if that is listed.
    options: ClassVar[tuple[str, ...]] = ("math", "sizes", "bind", "symbol")

    @abstractmethod
    def targets(self) -> tuple[str, ...]:
        """The targets that it accepts, such as `cpu` and `cpu:aarch64`."""

    @abstractmethod
    def compile(self, job: Job) -> Output:
        """One artifact for each kind in `job.emit`, the same bytes for the same job."""

    def resolve(self, target: str) -> str:
        """The name of `target` that means the same on every machine. Resolving that name again keeps it."""
        if target not in self.targets():
            raise unknown("target", target, self.targets())
        return target

    def default_artifacts_for(self, target: str) -> tuple[str, ...]:
        """For a back end whose targets do not all have the same kinds."""
        return self.default_artifacts

    def estimate(self, job: Job, workload: Workload) -> float:
        """Seconds for one call, by which the router ranks candidates. A GPU's is `cost.GPU.seconds(workload)`."""
        return (CPU if job.options.threads else CPU_CORE).seconds(workload)

    def load(self, result: Result, *, emulate: bool, **options: Any) -> Callable[..., None]:
        """The compiled kernel as a Python callable."""
        raise RequestError(f"the {result.backend} back end has no loader")


class Frontend(Plugin, ABC):
    """Register a subclass, or just a function like `parse`, under `lanewise.frontends`; its name is the language."""

    @abstractmethod
    def parse(self, source: str, entry: str | None, limits: Limits) -> tuple[Kernel, tuple[Diagnostic, ...]]:
        """The kernel named `entry`, or the last one, and any warnings. Raises CompileError."""


@dataclass(frozen=True)
class DirectJob:
    """Like `Job`, with the source in place of a program. `options.symbol`, if set, is safe in C."""

    source: str
    entry: str | None
    target: str
    emit: tuple[str, ...]
    options: Options
    limits: Limits


@dataclass(frozen=True)
class DirectOutput:
    kernel: str
    symbol: str
    signature: tuple[Parameter, ...]
    output: Output


class DirectFrontend(Plugin, ABC):
    """A front end that bypasses the loop IR and makes the artifacts itself, for the targets of one back end."""

    backend: ClassVar[str]
    artifact_kinds: ClassVar[tuple[str, ...]]
    default_artifacts: ClassVar[tuple[str, ...]]
    options: ClassVar[tuple[str, ...]] = ()  # as `Backend.options`; it takes a `schedule` only if it lists that itself

    @abstractmethod
    def compile(self, job: DirectJob) -> DirectOutput:
        """As `Backend.compile`. Raises CompileError."""
