"""What the gate says of an edit."""

from typing import NamedTuple

from lanewise_service.gate.compare import compare, entry_of
from lanewise_service.gate.findings import Verdict
from lanewise_service.gate.nests import Nests
from lanewise_service.gate.sources import PythonText

import lanewise
from benchmarks.gate.edits import Edit


class Found(NamedTuple):
    """The codes of its regressions, and how many times the cycles it estimates."""

    codes: list[str]
    growth: float


def verdict(edit: Edit, target: str) -> Found:
    old, new = (entry_of(lanewise.compile(each, target=target), PythonText(each)) for each in edit.sources)
    codes = {change.rule.value for change in compare(old, new) if change.rule.verdict is Verdict.REGRESSION}
    return Found(sorted(codes), Nests(new).cycles / Nests(old).cycles)
