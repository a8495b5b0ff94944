"""The record of one thing that the compiler did, or could not do."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypedDict


class Position(TypedDict):
    """A line, from 1, of the artifact of some kind."""

    artifact: str
    line: int


class Quote(str):
    """An instruction that knows where it stands."""

    position: Position

    def __new__(cls, text: str, artifact: str, line: int) -> Self:
        quote = super().__new__(cls, " ".join(text.split()))
        quote.position = {"artifact": artifact, "line": line}
        return quote


@dataclass(frozen=True)
class Decision:
    """`id` is `<kernel>/<path>:<kind>`; docs/decisions.md lists the kinds and codes. `details` is plain JSON.

    `positions` has one for each piece of `evidence`, or none at all.
    """

    id: str
    kind: str
    outcome: Literal["applied", "missed"]
    subject: str
    line: int
    code: str
    reason: str
    fix: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
    evidence: tuple[str, ...] = ()
    positions: tuple[Position, ...] = ()

    def confirmed_by(self, evidence: Sequence[str], sought: str) -> "Decision":
        """This decision with the instructions that bear it out, or as missed if the code has none."""
        if evidence:
            positions = tuple(each.position for each in evidence if isinstance(each, Quote))
            is_whole = len(positions) == len(evidence)
            return replace(self, evidence=tuple(map(str, evidence)), positions=positions if is_whole else ())
        reason = f"It was planned, but the emitted code has no {sought} for it"
        return replace(self, outcome="missed", code="not-in-code", reason=reason, details={"planned": self.details})
