"""The text that was sent, and the places and names in it."""

import re

from mlir import ir

from lanewise.errors import CompileError, Diagnostic
from lanewise.ir import Loc
from lanewise.limits import Limits

_NAME = re.compile(r"%([\w$.-]+)")
_UNKNOWN = re.compile(r"Dialect `.*' not found for custom op|custom op '.*' is unknown")


class Source:
    """MLIR is given an excerpt with blanks in place of each `loc(...)`, so its locations are places in `text`."""

    def __init__(self, text: str, limits: Limits) -> None:
        self.text, self.limits = text, limits
        if found := re.search("[\0\ud800-\udfff]", text):
            raise self.error_at(found.start(), "syntax", f"the character {found[0]!a} cannot stand in MLIR")
        self._lines = text.encode().split(b"\n")
        self._starts = [0, *(found.end() for found in re.finditer("\n", text))]

    def too_deep(self, what: str) -> str:
        return f"{what} are nested deeper than the limit nesting_depth, which is {self.limits.nesting_depth}"

    def error_at(self, at: int, code: str, message: str) -> CompileError:
        line, column = self.text.count("\n", 0, at) + 1, at - self.text.rfind("\n", 0, at)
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
        return line, text[:column].ljust(column), text[column : column + 100]

    def place(self, location: ir.Location) -> Loc | None:
        parts = self._split(location)
        return Loc(parts[0], len(parts[1].decode(errors="replace")) + 1) if parts else None

    def offset(self, location: ir.Location) -> int:
        line, column, _ = self.place(location) or Loc(1, 1)
        return self._starts[line - 1] + column - 1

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

    def unsupported(self, operation: ir.Operation, form: str = "", fix: str = "") -> CompileError:
        name = self.written(operation.location) or operation.name
        message = f"`{name}`{form and ' '}{form} is not supported{fix and '; '}{fix}"
        return self.error(operation.location, "unsupported-operation", message)

    def errors(self, error: ir.MLIRError, code: str) -> CompileError:
        found = [self._diagnostic(each.location, code, each.message[:300]) for each in error.error_diagnostics[:10]]
        return CompileError(*found or [Diagnostic(1, 1, code, "MLIR refused it")])

    def _diagnostic(self, location: ir.Location, code: str, message: str) -> Diagnostic:
        if message == "unexpected character" and (parts := self._split(location)):
            message += f" {parts[2].decode(errors='replace')[:1]!a}"  # it may be invisible, as a no-break space is
        code = "unsupported-operation" if _UNKNOWN.match(message) else code
        return self.error(location, code, message).diagnostics[0]
