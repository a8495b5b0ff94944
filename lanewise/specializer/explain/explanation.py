"""What `f.explain(...)` gives: the user's source, with each decision under its line."""

from collections import defaultdict
from collections.abc import Iterator
from types import FunctionType

from lanewise.decisions import Decision
from lanewise.result import Result
from lanewise.specializer.code.builder import Care
from lanewise.specializer.explain.page import Page, Row, annotated
from lanewise.specializer.explain.wording import Wording
from lanewise.specializer.numpy import library
from lanewise.specializer.python import source
from lanewise.specializer.translation import Translation


class Explanation(Page):
    """`decisions` have the user's names, files and lines. `result` is that of `source`, the generated kernel.

    It was compiled with `options` beside the decorator's.
    """

    def __init__(self, function: FunctionType, found: Translation, result: Result) -> None:
        self.source, self.options, self.result = found.source, found.options, result
        self.wording = Wording(function.__name__, found)
        self.decisions = tuple(self.wording.decisions(result.decisions))
        inlined = (each for each in found.arguments.bindings.functions if not library.is_definition(each))
        self._definitions = list({(each := source.read(one)).code: each for one in (function, *inlined)}.values())
        sharing = found.arguments.sharing
        causes = ["negative indices and extents of 1"] if found.arguments.builder.care is not Care.USUAL else []
        causes += ["arrays that overlap"] if sharing.same or sharing.spans else []
        self._title = f"{function.__qualname__} for {result.target}"
        self._title += f", in its version for {' and for '.join(causes)}" if causes else ""

    def _rows(self) -> Iterator[Row]:
        below: dict[tuple[str, int], list[Decision]] = defaultdict(list)
        for each in self.decisions:
            below[each.file, each.line].append(each)
        width = len(str(max(each.node.end_lineno or 0 for each in self._definitions)))
        yield "", self._title, "title"
        for definition in self._definitions:
            file, node = definition.code.co_filename, definition.node
            yield "", f'in "{file}":', "file"
            for number in range(node.lineno, (node.end_lineno or node.lineno) + 1):
                yield from annotated(number, width, definition.lines[number - 1], below.pop((file, number), ()))
