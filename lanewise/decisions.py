"""The record of one thing that the compiler did, or could not do."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal


@dataclass(frozen=True)
class Decision:
    """`id` is `<kernel>/<path>:<kind>`; docs/decisions.md lists the kinds and codes. `details` is plain JSON."""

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

    def confirmed_by(self, evidence: tuple[str, ...], sought: str) -> "Decision":
        """This decision with the instructions that bear it out, or as missed if the code has none."""
        if evidence:
            return replace(self, evidence=evidence)
        reason = f"It was planned, but the emitted code has no {sought} for it"
        return replace(self, outcome="missed", code="not-in-code", reason=reason, details={"planned": self.details})
