"""Finds the operation on which MLIR aborted, by giving its parser shorter and shorter beginnings of the text."""

import re
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress

from mlir import ir

from lanewise.errors import CompileError
from lanewise.limits import Limits
from lanewise_mlir.frontend.excerpt import excerpt
from lanewise_mlir.frontend.outline import STRING, Outline
from lanewise_mlir.frontend.reductions import as_sums
from lanewise_mlir.frontend.source import Source
from lanewise_mlir.passes import new_context

_PIECE = re.compile(rf"{STRING}?|[(\[{{}}\])]|\n(?=[ \t]*+(?:%[^=\n]*=|\"?\w+\.\w|return\b))")
_LINE_END = re.compile(r"[ \t\r]*+(?:\n|\Z)")


def explained(text: str, entry: str | None, limits: Limits, dies: Callable[[Callable[[], None]], bool]) -> CompileError:
    source = Source(text, limits)
    wanted = excerpt(Outline(source), entry)

    def is_fatal(cut: tuple[int, int]) -> bool:
        return dies(lambda: _parse(wanted.text[: cut[0]] + "\n}" * cut[1]))

    cuts = _cuts(wanted.text)
    if not is_fatal(cuts[-1]):
        message = "MLIR aborted while it bufferized this function: an operation in it is malformed or out of range"
        return source.error_at(wanted.start, "mlir-failed", message)
    start = cuts[bisect_left(cuts, True, 1, key=is_fatal) - 1][0]
    start = len(wanted.text) - len(wanted.text[start:].lstrip())
    message = "MLIR's parser or verifier aborted in this operation: check its types, ranks and attributes"
    return Source(wanted.text, limits).error_at(start, "mlir-failed", message)


def _parse(text: str) -> None:
    with new_context() as context, suppress(ir.MLIRError):
        context.allow_unregistered_dialects = True
        ir.Module.parse(as_sums(text))


def _cuts(text: str) -> list[tuple[int, int]]:
    """The ends of lines at which the text could stop, each with the number of braces that it would have to close."""
    levels: list[list[tuple[int, int]]] = [[(0, 0)]]  # those inside each open bracket
    for piece in _PIECE.finditer(text):
        if piece[0] == "\n":
            levels[-1].append((piece.start(), len(levels) - 1))
        elif piece[0] in "([{":
            levels.append([])
        elif piece[0] in ")]}" and len(levels) > 1:
            inside = levels.pop()
            if piece[0] == "}" and _LINE_END.match(text, piece.end()):  # or its operation would lack the rest
                levels[-1] += inside
    return [*levels[0], (len(text), 0)]
