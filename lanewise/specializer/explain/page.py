"""Rows of styled text, for a terminal and for a notebook."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from html import escape
from typing import TypeAlias

from lanewise.decisions import Decision
from lanewise.notes import notes, printable

Row: TypeAlias = tuple[str, str, str]  # its margin, its text and its style

# Legible on a light page and on a dark one.
_STYLES = {
    "title": "font-weight: bold",
    "file": "opacity: 0.7",
    "code": "",
    "applied": "color: #2c974b",
    "missed": "color: #bf8700",
    "fix": "color: #3286e8",
}


class Page(ABC):
    def __repr__(self) -> str:
        return "\n".join(margin + printable(text) for margin, text, _ in self._rows())

    def _repr_html_(self) -> str:
        rows = (
            f'<span style="opacity: 0.5">{margin}</span><span style="{_STYLES[style]}">{escape(printable(text))}</span>'
            for margin, text, style in self._rows()
        )
        return '<pre style="line-height: 1.3">{}</pre>'.format("\n".join(rows))

    @abstractmethod
    def _rows(self) -> Iterator[Row]: ...


def remarks(margin: str, indent: str, decisions: Iterable[Decision]) -> Iterator[Row]:
    """Those that read the same are shown once."""
    for outcome, said in dict.fromkeys((each.outcome, tuple(notes(each))) for each in decisions):
        for role, text in said:
            yield margin, indent + text, "fix" if role == "fix" else outcome


def annotated(number: int, width: int, line: str, decisions: Iterable[Decision]) -> Iterator[Row]:
    """A line of source, with its decisions under it."""
    line = printable(line.rstrip())
    yield f"{number:>{width}} | ", line, "code"
    yield from remarks(f"{'':>{width}} | ", re.sub(r"\S.*", "", line), decisions)
