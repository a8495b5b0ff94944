"""What a back end is given for one compile, and what it gives back. Plugins import these from `lanewise.plugin`."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from lanewise.decisions import Decision
from lanewise.errors import Diagnostic
from lanewise.options import Options

if TYPE_CHECKING:
    from lanewise.program import Program


@dataclass(frozen=True)
class Artifact:
    kind: str
    name: str
    content: bytes = field(repr=False)

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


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
