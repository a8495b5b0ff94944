"""What `f.explain(...)` gives: the user's source, with each decision under its line."""

import re
from collections import defaultdict
from collections.abc import Iterator
from html import escape
from types import FunctionType

from lanewise.notes import notes, printable
from lanewise.result import Result
from lanewise.specializer.code.builder import Care
from lanewise.specializer.explain.wording import Wording
from lanewise.specializer.numpy import library
from lanewise.specializer.python import source
from lanewise.specializer.translation import Translation

# Legible on a light page and on a dark one.
_STYLES = {
    "title": "font-weight: bold",
    "file": "opacity: 0.7",
    "code": "",
    "applied": "color: #2c974b",
    "missed": "color: #bf8700",
    "fix": "color: #3286e8",
}


class Explanation:
    """`decisions` have the user's names, files and lines. `result` is that of `source`, the generated kernel."""

    def __init__(self, function: FunctionType, found: Translation, result: Result) -> None:
        self.source, self.result = found.source, result
        self.wording = Wording(function.__name__, found)
        self.decisions = tuple(self.wording.decisions(result.decisions))
        inlined = (each for each in found.arguments.bindings.functions if each.__module__ != library.__name__)
        self._definitions = list({(each := source.read(one)).code: each for one in (function, *inlined)}.values())
        sharing = found.arguments.sharing
        causes = ["negative indices and extents of 1"] if found.arguments.builder.care is not Care.USUAL else []
        causes += ["arrays that overlap"] if sharing.same or sharing.spans else []
        self._title = f"{function.__qualname__} for {result.target}"
        self._title += f", in its version for {' and for '.join(causes)}" if causes else ""

    def __repr__(self) -> str:
        return "\n".join(margin + text for margin, text, _ in self._rows())

    def _repr_html_(self) -> str:
        rows = (
            f'<span style="opacity: 0.5">{margin}</span><span style="{_STYLES[style]}">{escape(text)}</span>'
            for margin, text, style in self._rows()
        )
        return '<pre style="line-height: 1.3">{}</pre>'.format("\n".join(rows))

    def _rows(self) -> Iterator[tuple[str, str, str]]:
        """Each with its margin, its text and its style."""
        below: dict[tuple[str, int], dict[tuple[tuple[str, str], ...], None]] = defaultdict(dict)
        for each in self.decisions:  # a helper that is called twice often has the same ones twice
            styled = ((text, "fix" if role == "fix" else each.outcome) for role, text in notes(each))
            below[each.file, each.line][tuple(styled)] = None
        width = len(str(max(each.node.end_lineno or 0 for each in self._definitions)))
        yield "", printable(self._title), "title"
        for definition in self._definitions:
            file, node = definition.code.co_filename, definition.node
            yield "", printable(f'in "{file}":'), "file"
            for number in range(node.lineno, (node.end_lineno or node.lineno) + 1):
                line = printable(definition.lines[number - 1].rstrip())
                yield f"{number:>{width}} | ", line, "code"
                for said in below.pop((file, number), ()):
                    for text, style in said:
                        yield f"{'':>{width}} | ", re.sub(r"\S.*", "", line) + printable(text), style
