"""Words a decision as the notes that go under its line, and makes users' text safe to show."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from lanewise.decisions import Decision

Role: TypeAlias = Literal["heading", "reason", "fix"]


def notes(decision: Decision) -> Iterator[tuple[Role, str]]:
    mark = "+" if decision.outcome == "applied" else "-"
    width = f", width {decision.details['width']}" if "width" in decision.details else ""
    yield "heading", f"{mark} {decision.kind} {decision.subject}: {decision.outcome}{width} [{decision.code}]"
    yield "reason", f"  {decision.reason}"
    if decision.fix:
        yield "fix", f"  fix: {decision.fix}"


def printable(text: str) -> str:
    """One line, free of the control characters that would steer a terminal or break XML."""
    return "".join(character if character.isprintable() else "?" for character in text.expandtabs(4))
