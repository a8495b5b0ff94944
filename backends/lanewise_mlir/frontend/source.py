"""The text, before MLIR's recursive parser sees it, and the places and names in it afterwards."""

import re
from dataclasses import dataclass

from mlir import ir

from lanewise.errors import CompileError, Diagnostic
from lanewise.ir import Loc
from lanewise.limits import Limits

_TOKEN = re.compile(
    r"""(?P<skipped>"(?:[^"\\\n]|\\.)*"?|//[^\n]*|->|[<>]\s*=|[%@^][\w$.]+)
    |(?P<resources>\{-\#)
    |(?P<definition>[\#!][\w$.-]+(?=(?:\s|//[^\n]*+)*=))
    |(?P<alias>[\#!][\w$.-]+)
    |(?P<location>(?<![\w$.])loc(?=(?:\s|//[^\n]*+)*\())
    |(?P<opening>[(\[{<])|(?P<closing>[)\]}>])
    |(?P<operator>[-+*]|(?:mod|floordiv|ceildiv)\b)|(?P<separator>[,=])
    |(?P<statement>\b(?:module|func\.func|memref\.global)\b)""",
    re.VERBOSE | re.ASCII,
)
_NAME = re.compile(r"%([\w$.-]+)")
_UNKNOWN = re.compile(r"Dialect `.*' not found for custom op|custom op '.*' is unknown")
_LONGEST_AFFINE = 4000  # MLIR parses a flat affine sum by recursion
_LARGEST_EXPANSION = 16  # times the limit on the source, once aliases are written out


@dataclass
class _Alias:
    start: int
    depth: int = 0
    size: int = 0


class Source:
    """`text` has blanks in place of each `loc(...)`, so that MLIR's locations are those of the text itself."""

    def __init__(self, text: str, limits: Limits) -> None:
        self.limits, self._original = limits, text
        if found := re.search("[\0\ud800-\udfff]", text):
            raise self._error_at(found.start(), "syntax", f"the character {found[0]!a} cannot stand in MLIR")
        pieces, end = [], 0
        for start, stop in self._scan():
            pieces += [text[end:start], re.sub(r"[^\n]", " ", text[start:stop])]
            end = stop
        self.text = "".join([*pieces, text[end:]])
        self._lines = self.text.encode().split(b"\n")

    def _scan(self) -> list[tuple[int, int]]:
        """Applies the limits, and finds each location, with its alias if it is given one."""
        aliases: dict[str, _Alias] = {}
        locations: list[tuple[int, int]] = []
        defining: _Alias | None = None
        location: tuple[int, int] | None = None  # where the open one starts, and at what depth
        depth = operators = expansion = 0
        for token in _TOKEN.finditer(self._original):
            kind, at, reach = token.lastgroup, token.start(), 0
            if defining and depth == 0 and kind in ("definition", "statement"):
                defining.size, defining = defining.size + at - defining.start, None
            if kind == "opening":
                depth = reach = depth + 1
            elif kind == "closing":
                depth = max(depth - 1, 0)
                if location and depth == location[1]:
                    locations.append((location[0], token.end()))
                    location = defining = None
            elif kind == "definition" and depth == 0:
                defining = aliases[token[0]] = _Alias(at)
            elif kind in ("alias", "definition") and (used := aliases.get(token[0])) and not location:
                reach, expansion = depth + used.depth, expansion + used.size
                if defining and defining is not used:
                    defining.size += used.size
            elif kind == "location" and not location:
                location = defining.start if defining and depth == 0 else at, depth
            elif kind in ("operator", "separator"):
                operators = operators + 1 if kind == "operator" else 0
            elif kind == "resources":
                raise self._error_at(at, "unsupported", "a resource section (`{-# ... #-}`) is not supported")
            if defining:
                defining.depth = max(defining.depth, reach)
            self._apply_limits(at, reach, operators, expansion)
        return locations

    def _apply_limits(self, at: int, depth: int, operators: int, expansion: int) -> None:
        if depth > self.limits.nesting_depth:
            raise self._error_at(at, "too-deep", self.too_deep("brackets and aliases"))
        if operators > _LONGEST_AFFINE:
            raise self._error_at(at, "too-deep", f"an expression has more than the limit of {_LONGEST_AFFINE} terms")
        if expansion > (most := _LARGEST_EXPANSION * self.limits.ir_source_bytes):
            raise self._error_at(at, "source-too-large", f"its aliases expand to more than the limit of {most} bytes")

    def too_deep(self, what: str) -> str:
        return f"{what} are nested deeper than the limit nesting_depth, which is {self.limits.nesting_depth}"

    def _error_at(self, at: int, code: str, message: str) -> CompileError:
        line, column = self._original.count("\n", 0, at) + 1, at - self._original.rfind("\n", 0, at)
        return CompileError(Diagnostic(line, column, code, message))

    def _split(self, location: ir.Location) -> tuple[int, bytes, bytes] | None:
        """The line's number, and its text before and from the place. Inlined code keeps its own place."""
        while not location.is_a_file():
            if location.is_a_callsite():
                location = location.callee
            elif location.is_a_fused() and location.locations:
                location = location.locations[0]
            else:
                return None
        if not 1 <= (line := location.start_line) <= len(self._lines):
            return None
        text, column = self._lines[line - 1], location.start_col - 1
        return line, text[:column], text[column : column + 100]

    def place(self, location: ir.Location) -> Loc | None:
        parts = self._split(location)
        return Loc(parts[0], len(parts[1].decode(errors="replace")) + 1) if parts else None

    def name(self, value: ir.Value) -> str:
        """What the author called a value, or the result of the operation that it was made for."""
        _, before, after = self._split(value.location) or (0, b"", b"")
        if found := _NAME.match(after.decode(errors="replace")):
            name = found[1]
        elif found := re.search(r"(?:%[\w$.:-]+\s*,\s*)*%[\w$.:-]+\s*=\s*$", before[-200:].decode(errors="replace")):
            names = _NAME.findall(found[0])
            name = names[min(value.result_number, len(names) - 1) if isinstance(value, ir.OpResult) else 0]
        else:
            return "t"
        return re.sub(r"\W", "_", f"t{name}" if name[0].isdigit() else name, flags=re.ASCII)

    def written(self, location: ir.Location) -> str:
        """The name of the operation that the author wrote at a place."""
        parts = self._split(location)
        found = parts and re.match(rb'"?([a-z_]+\.[\w.]+)', parts[2])
        return found[1].decode() if found else ""

    def error(self, location: ir.Location, code: str, message: str) -> CompileError:
        line, column, _ = self.place(location) or Loc(1, 1)
        return CompileError(Diagnostic(line, column, code, message))

    def errors(self, error: ir.MLIRError, code: str) -> CompileError:
        found = [self._diagnostic(each.location, code, each.message[:300]) for each in error.error_diagnostics[:10]]
        return CompileError(*found or [Diagnostic(1, 1, code, "MLIR refused it")])

    def _diagnostic(self, location: ir.Location, code: str, message: str) -> Diagnostic:
        if message == "unexpected character" and (parts := self._split(location)):
            message += f" {parts[2].decode(errors='replace')[:1]!a}"  # it may be invisible, as a no-break space is
        code = "unsupported-operation" if _UNKNOWN.match(message) else code
        return self.error(location, code, message).diagnostics[0]
