"""A jit function on one example. The gate compiles the generated kernel, and reports on the Python."""

import ast
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from lanewise.errors import Diagnostic
from lanewise.registry import backend_name
from lanewise.result import Result
from lanewise.specializer import CPU_BACKENDS
from lanewise.specializer.code.tree import Place
from lanewise.specializer.explain.wording import Wording
from lanewise_service.gate.compiling import Outcome, Task
from lanewise_service.gate.findings import Finding, excerpt
from lanewise_service.gate.schedules import Schedules
from lanewise_service.gate.sources import PythonText


class Generated(PythonText):
    """Each of its lines stands for a place in the user's Python."""

    def __init__(self, label: str | None, source: str, places: Sequence[Place]) -> None:
        super().__init__(source)
        self.kernels, self._places = {label: 1} if label else {}, places

    def takes(self, target: str) -> bool:
        return backend_name(target) in CPU_BACKENDS

    def quoted(self, finding: Finding) -> Finding:
        place = self._places[min(finding.line, len(self._places)) - 1]
        lines = {each.line: each.text for each in self._places if each.file == place.file and each.text}
        return replace(
            finding,
            elsewhere=Path(os.path.relpath(place.file)).as_posix(),
            line=place.line,
            column=finding.column and place.column,
            excerpt=excerpt(lines, place.line, finding.reason),
        )


class Specialized(Generated):
    def __init__(self, label: str, wording: Wording, options: Mapping[str, Any]) -> None:
        super().__init__(label, wording.source, wording.places)
        self._wording, self._options = wording, options

    def task(self, file: str, kernel: str | None, target: str, schedules: Schedules) -> Task:
        """With the options of its calls, and none of the project's."""
        return Task(self.source, self.language, None, target, self._options)

    def reworded(self, outcome: Outcome) -> Outcome:
        """Lines stay the kernel's, by which loops that share a line of Python are told apart."""
        wording = self._wording
        if not isinstance(outcome, Result):
            return tuple(
                replace(each, message=wording.text(each.message, wording.place(each.line).file)) for each in outcome
            )
        pairs = zip(wording.decisions(outcome.decisions), outcome.decisions, strict=True)
        return replace(
            outcome,
            decisions=tuple(replace(ours, line=theirs.line) for ours, theirs in pairs),
            signature=tuple(replace(each, name=wording.text(each.name, "")) for each in outcome.signature),
        )

    @cached_property
    def _functions(self) -> dict[str, ast.FunctionDef]:
        (kernel,) = ast.parse(self.source).body
        assert isinstance(kernel, ast.FunctionDef)
        for node in ast.walk(kernel):
            if isinstance(node, ast.Name):
                node.id = self._wording.names.get(node.id, node.id)
        return {kernel.name: kernel}


class Faulty(Generated):
    """It never became a kernel. With no label, it is the whole module that failed."""

    def __init__(self, label: str | None, faults: Sequence[tuple[Place, str, str]], is_jit: bool = True) -> None:
        super().__init__(label, "", [place for place, _, _ in faults])
        self.faults = tuple(Diagnostic(at, 1, code, message) for at, (_, code, message) in enumerate(faults, 1))
        self._is_jit = is_jit

    def takes(self, target: str) -> bool:
        return not self._is_jit or super().takes(target)
