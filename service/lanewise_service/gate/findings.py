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
    """The stable code of a finding."""

    description: str
    verdict: Verdict

    def __new__(cls, code: str, description: str, verdict: Verdict = Verdict.REGRESSION) -> "Rule":
        rule = str.__new__(cls, code)
        rule._value_, rule.description, rule.verdict = code, description, verdict
        return rule

    MISSED = "missed", "is no longer applied"
    DEPENDENCE = "new-dependence", "has a new dependence in its way"
    NARROWER = "narrower", "is narrower"
    SLOWER_SEND = "slower-send", "has a slower message"
    SPILLS = "spills", "has new spills"
    BROKEN = "does-not-compile", "does not compile"
    VANISHED = "vanished", "has vanished"
    FALLBACK = "fallback", "is newly left to PyTorch"
    IMPROVED = "improved", "got better", Verdict.IMPROVEMENT
    MOVED = "moved", "moved here from another loop of its nest", Verdict.NOTE
    CHANGED = "changed", "has another reason", Verdict.NOTE
    ADDED = "added", "is new", Verdict.NOTE
    REMOVED = "removed", "is gone", Verdict.NOTE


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
            return "--update records nothing until every kernel compiles for some target."
        if not self.passed:
            return f"If this is intended, run again with --update and commit {self.baseline}."
        return f"Run again with --update to record this in {self.baseline}." if self.findings and self.stale else None


def excerpt(lines: Mapping[int, str], line: int, reason: str | None) -> dict[int, str]:
    """The line of a finding, and those of the same file that its reason names."""
    numbers = sorted({line, *map(int, re.findall(r"\bline (\d{1,9})\b(?! of )", reason or ""))})
    quoted = {number: lines[number].rstrip() for number in numbers if number in lines}
    return {number: text[:_WIDEST_LINE] + "…" * (len(text) > _WIDEST_LINE) for number, text in quoted.items()}
