"""Prints a source with its decisions, and diagnostics with their place."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from lanewise.decisions import Decision
from lanewise.errors import Diagnostic
from lanewise.notes import notes, printable
from lanewise.result import Result

_EVIDENCE_SHOWN = 2
_WIDEST_LINE = 300


def print_result(source: str, result: Result, folder: Path | None) -> None:
    lines = source.rstrip("\n").split("\n")
    by_line = defaultdict(list)
    for decision in result.decisions:
        by_line[min(max(decision.line, 1), len(lines))].append(decision)
    width = len(str(len(lines)))
    shown = [_text(f"{result.kernel} for {result.target}{' (cached)' if result.cached else ''}", "bold")]
    for number, line in enumerate(lines, 1):
        shown.append(_text(f"{number:>{width}} | ", "dim") + _text(line))
        indent = re.sub(r"\S.*", "", line)
        for decision in by_line[number]:
            shown += (_text(f"{'':>{width}} | ", "dim") + _text(indent) + note for note in _notes(decision))
    if folder:
        shown += (_text(f"wrote {folder / each.name} ({len(each.content):,} bytes)") for each in result.artifacts)
    elif result.artifacts:
        shown.append(_text(f"-o FOLDER would save {', '.join(each.name for each in result.artifacts)}", "dim"))
    _print(shown)


def print_diagnostics(file: Path, source: str, severity: str, diagnostics: Iterable[Diagnostic]) -> None:
    lines, style = source.split("\n"), "bold red" if severity == "error" else "bold yellow"
    shown = []
    for each in diagnostics:
        place = _text(f"{file}:{each.line}:{each.column}: ", "bold")
        shown.append(place + _text(f"{severity}: ", style) + _text(f"{each.message} [{each.code}]"))
        if 1 <= each.line <= len(lines) and len(line := lines[each.line - 1]) <= _WIDEST_LINE:
            before = cell_len(_text(line[: each.column - 1]).plain)
            shown += [_text("    ") + _text(line), _text(f"    {' ' * before}^", style)]
    _print(shown, stderr=True)


def _notes(decision: Decision) -> Iterator[Text]:
    colour = "green" if decision.outcome == "applied" else "yellow"
    styles = {"heading": f"bold {colour}", "reason": colour, "fix": "cyan"}
    yield from (_text(text, styles[role]) for role, text in notes(decision))
    for instruction in decision.evidence[:_EVIDENCE_SHOWN]:
        yield _text(f"    {' '.join(instruction.split())}", "dim")


def _text(text: str, style: str = "") -> Text:
    """Users' text is never markup."""
    return Text.assemble((printable(text), style))


def _print(lines: list[Text], *, stderr: bool = False) -> None:
    if lines:
        Console(stderr=stderr, soft_wrap=True).print(Text("\n").join(lines))
