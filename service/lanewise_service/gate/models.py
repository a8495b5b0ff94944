"""A PyTorch model on one example and one target: its kernels, and what it leaves to PyTorch. All is plain data."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from lanewise.result import Result
from lanewise.specializer.code.tree import Place
from lanewise_service.gate.baseline import Entry
from lanewise_service.gate.compiling import Outcome, Task
from lanewise_service.gate.findings import Finding, Rule
from lanewise_service.gate.schedules import Schedules
from lanewise_service.gate.specialized import Generated


class Fallback(NamedTuple):
    operator: str
    reason: str
    times: int
    places: Sequence[Place]


class Model(Generated):
    """It has no source. Its line 1 stands for the decorated function, and each later one for a fallback."""

    is_compiled = False

    def __init__(self, label: str, target: str, heading: Place, fallbacks: Sequence[Fallback]) -> None:
        super().__init__(label, "", [heading, *(next(iter(each.places), heading) for each in fallbacks)])
        self._target, self._fallbacks = target, fallbacks

    def takes(self, target: str) -> bool:
        return target == self._target

    def completed(self, entry: Entry) -> Entry:
        counts = Counter(each.operator for each in self._fallbacks for _ in range(each.times))
        return replace(entry, fallbacks=tuple(sorted(counts.elements())))

    def changes(self, old: Entry, new: Entry, whole: Finding) -> Iterator[Finding]:
        before, after = Counter(old.fallbacks), Counter(new.fallbacks)
        for operator in sorted(before | after):
            counts = [f"{each[operator]} in PyTorch" for each in (before, after)]
            finding = replace(whole, what=f"`{operator}`", before=counts[0], after=counts[1])
            if after[operator] < before[operator]:
                yield replace(finding, rule=Rule.IMPROVED)
            elif after[operator] > before[operator]:
                line, cause = [(at, x) for at, x in enumerate(self._fallbacks, 2) if x.operator == operator][-1]
                yield replace(finding, rule=Rule.FALLBACK, line=line, reason=cause.reason)


class Fused(Generated):
    """One of a model's kernels, which stands for `count` equal launches."""

    def __init__(
        self, label: str, target: str, source: str, place: Place, count: int, options: Mapping[str, Any]
    ) -> None:
        super().__init__(label, source, [place])
        self._target, self._count, self._options = target, count, options

    def takes(self, target: str) -> bool:
        return target == self._target

    def task(self, file: str, kernel: str | None, target: str, schedules: Schedules) -> Task:
        return Task(self.source, self.language, None, target, self._options)

    def reworded(self, outcome: Outcome) -> Outcome:
        if not isinstance(outcome, Result):
            return outcome
        reasons = (re.sub(r"\bline \d+", r"\g<0> of the kernel", each.reason) for each in outcome.decisions)
        pairs = zip(outcome.decisions, reasons, strict=True)
        return replace(outcome, decisions=tuple(replace(each, reason=reason) for each, reason in pairs))

    def completed(self, entry: Entry) -> Entry:
        return replace(entry, count=self._count)
