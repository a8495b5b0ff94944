"""What a check found, ready for any format."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from lanewise.frontend.source import counted
from lanewise.notes import printable

_WIDEST_LINE = 300


class Verdict(StrEnum):
    REGRESSION = "regression"
    IMPROVEMENT = "improvement"
    NOTE = "note"


class Rule(StrEnum):
    """The stable code of a finding. A regression has `help`, which says what it means to a stranger."""

    description: str
    help: str
    verdict: Verdict

    def __new__(cls, code: str, description: str, kind: Verdict | str) -> "Rule":
        rule = str.__new__(cls, code)
        rule._value_, rule.description = code, description
        rule.verdict, rule.help = (kind, "") if isinstance(kind, Verdict) else (Verdict.REGRESSION, kind)
        return rule

    MISSED = "missed", "is no longer applied", "An optimization that the baseline records as applied is now missed."
    DEPENDENCE = (
        "new-dependence",
        "has a new dependence in its way",
        "A loop that was free to take lanes or threads must now run in order.",
    )
    NARROWER = "narrower", "is narrower", "A loop has fewer lanes, or an access moves fewer bytes at a time."
    SLOWER_SEND = "slower-send", "has a slower message", "A 2D or block send has become a slower kind of message."
    SPILLS = "spills", "has new spills", "More bytes no longer fit in registers, and go through memory."
    LOST_TILE = (
        "lost-tile",
        "has lost its tiles",
        "A product, transpose or stencil no longer has its tiles, or its dot-product or matrix instruction.",
    )
    WORSE_ACCESS = (
        "worse-access",
        "has a worse access pattern",
        "Contiguous accesses have become transposed, strided or gathered.",
    )
    LANE_BY_LANE = (
        "lane-by-lane",
        "has a new lane-by-lane operation",
        "A vector loop now divides, calls, converts, loads or stores one lane at a time.",
    )
    SERIAL_LOOP = "serial-loop", "is a new serial loop", "A new loop runs in order beside loops with lanes or threads."
    SLOWER = (
        "slower",
        "is estimated to be slower",
        "The cycles that are estimated from the machine code have grown past the allowed factor.",
    )
    BROKEN = "does-not-compile", "does not compile", "A kernel has an error that the baseline does not record."
    VANISHED = "vanished", "has vanished", "The baseline has a kernel that no checked file has, under any name."
    FALLBACK = "fallback", "is newly left to PyTorch", "A model leaves more of its work to PyTorch's own operators."
    IMPROVED = "improved", "got better", Verdict.IMPROVEMENT
    MOVED = "moved", "moved here from another loop of its nest", Verdict.NOTE
    CHANGED = "changed", "has another reason", Verdict.NOTE
    ADDED = "added", "is new", Verdict.NOTE
    REMOVED = "removed", "is gone", Verdict.NOTE
    RENAMED = "renamed", "has a new name", Verdict.NOTE
    REFUSED = "refused", "is refused, and so is not checked", Verdict.NOTE


class Subject(NamedTuple):
    """A kernel on a target. `file` is relative to the current folder."""

    file: str
    kernel: str
    target: str


@dataclass(frozen=True, kw_only=True)
class Finding:
    """`what` is a decision, as in "vectorize `i`", or the kernel. `accepted`: --update has recorded the change.

    `elsewhere` is the file of `line`, where that may not be the subject's: a jit function's helper has its own.
    """

    subject: Subject
    rule: Rule
    what: str
    elsewhere: str | None = None
    line: int = 1
    column: int | None = None
    decision: str | None = None
    before: str | None = None
    after: str | None = None
    reason: str | None = None
    fix: str | None = None
    accepted: bool = False
    excerpt: Mapping[int, str] = field(default_factory=dict)

    @property
    def verdict(self) -> Verdict:
        return Verdict.NOTE if self.accepted and self.rule.verdict is Verdict.REGRESSION else self.rule.verdict

    @property
    def title(self) -> str:
        is_waived = self.verdict is not self.rule.verdict
        return f"{self.what} {self.rule.description}{' (accepted)' if is_waived else ''}"

    @property
    def file(self) -> str:
        return self.elsewhere or self.subject.file

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" + (f":{self.column}" if self.column else "")

    @property
    def scope(self) -> str:
        return f"{self.subject.kernel} on {self.subject.target}"

    def facts(self) -> dict[str, str]:
        labelled = {"before": self.before, "after": self.after, "reason": self.reason, "fix": self.fix}
        return {label: text for label, text in labelled.items() if text}

    def paragraph(self) -> str:
        quoted = (f"{number} | {text}" for number, text in self.excerpt.items())
        facts = (f"{label}: {text}" for label, text in self.facts().items())
        return "\n".join(map(printable, (f"{self.title} ({self.scope})", *quoted, *facts)))


@dataclass(frozen=True)
class Report:
    """`stale`: --update would change the baseline."""

    baseline: str
    checked: tuple[Subject, ...]
    findings: tuple[Finding, ...]
    updated: bool
    stale: bool

    @property
    def passed(self) -> bool:
        return not self.counts()[Verdict.REGRESSION]

    def counts(self) -> Counter[Verdict]:
        return Counter(finding.verdict for finding in self.findings)

    def by_subject(self) -> dict[Subject, list[Finding]]:
        grouped: dict[Subject, list[Finding]] = {subject: [] for subject in self.checked}
        for finding in self.findings:
            grouped.setdefault(finding.subject, []).append(finding)
        return grouped

    def summary(self) -> str:
        counts = self.counts()
        found = ", ".join(counted(counts[verdict], verdict) for verdict in Verdict if counts[verdict])
        kernels = counted(len({subject[:2] for subject in self.checked}), "kernel")
        targets = counted(len({subject.target for subject in self.checked}), "target")
        return f"{'Passed' if self.passed else 'Failed'}: {found or 'nothing changed'} in {kernels} on {targets}"

    def advice(self) -> str | None:
        if self.updated:
            return f"Recorded in {self.baseline}."
        if any(finding.rule is Rule.BROKEN for finding in self.findings):
            return "--update records nothing until every kernel compiles for some target, or is a refused function."
        if not self.passed:
            return f"If this is intended, run again with --update and commit {self.baseline}."
        return f"Run again with --update to record this in {self.baseline}." if self.findings and self.stale else None


def excerpt(lines: Mapping[int, str], line: int, reason: str | None) -> dict[int, str]:
    """The line of a finding, and those of the same file that its reason names."""
    numbers = sorted({line, *map(int, re.findall(r"\bline (\d{1,9})\b(?! of )", reason or ""))})
    quoted = {number: lines[number].rstrip() for number in numbers if number in lines}
    return {number: text[:_WIDEST_LINE] + "…" * (len(text) > _WIDEST_LINE) for number, text in quoted.items()}
