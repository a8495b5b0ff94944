"""Source text: parsing it within the limits, and pointing at places in it."""

import ast
import difflib
import re
import warnings
from collections.abc import Iterable
from typing import TypeAlias

from lanewise.errors import CompileError, Diagnostic
from lanewise.ir import Loc
from lanewise.limits import Limits

Node: TypeAlias = ast.expr | ast.stmt | ast.arg | ast.keyword

_LONGEST_QUOTE = 120
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_BRACKET_OR_PROSE = re.compile(r"""[][(){}] | \#[^\n]* | (\"{3}|'{3}|"|') (?: \\. | (?!\1)[^\\] )*+ \1""", re.X | re.S)

_FORMS: dict[type[ast.AST], str] = {
    ast.AnnAssign: "an annotated assignment (write `t = f32(0)`)",
    ast.AsyncFor: "`async for`",
    ast.AsyncFunctionDef: "`async def`",
    ast.AsyncWith: "`async with`",
    ast.ClassDef: "`class`",
    ast.Delete: "`del`",
    ast.Dict: "a dict",
    ast.DictComp: "a dict comprehension",
    ast.FunctionDef: "a nested function",
    ast.GeneratorExp: "a generator expression",
    ast.ImportFrom: "`import`",
    ast.IsNot: "`is not`",
    ast.JoinedStr: "an f-string",
    ast.List: "a list, other than a table at the top of the file,",
    ast.ListComp: "a list comprehension",
    ast.MatMult: "the `@` operator",
    ast.NamedExpr: "the `:=` operator",
    ast.NotIn: "`not in`",
    ast.Set: "a set",
    ast.SetComp: "a set comprehension",
    ast.Slice: "a slice in this place",
    ast.Starred: "a starred expression",
    ast.TryStar: "`try`",
    ast.YieldFrom: "`yield from`",
}


def error_at_start(code: str, message: str) -> CompileError:
    return CompileError(Diagnostic(1, 1, code, message))


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message that offers the nearest known name, if one is near."""
    spellings = {candidate.lower(): candidate for candidate in sorted(known)}
    nearest = difflib.get_close_matches(name[:_LONGEST_QUOTE].lower(), spellings, n=1)
    return f"; did you mean `{spellings[nearest[0]]}`?" if nearest else ""


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)


def returned_by(node: ast.Return) -> ast.expr | None:
    return None if isinstance(node.value, ast.Constant) and node.value.value is None else node.value


def elements(node: ast.expr) -> list[ast.expr]:
    """What stands between the commas of a subscript or a tuple."""
    return node.elts if isinstance(node, ast.Tuple) else [node]


class Source:
    """A parsed file. A `trusted` one is a library of Lanewise's own."""

    def __init__(self, text: str, limits: Limits, *, trusted: bool = False) -> None:
        self.limits, self.trusted = limits, trusted
        if len(text) > limits.source_bytes or len(text.encode(errors="replace")) > limits.source_bytes:
            raise error_at_start("source-too-large", f"the source is over the limit of {limits.source_bytes} bytes")
        self._text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self._lines = self._text.split("\n")
        self._columns: dict[int, list[int]] = {}
        self.tree = self._parse()
        if not trusted:
            self._check_brackets()

    def loc(self, node: Node) -> Loc:
        return Loc(node.lineno, self._index(node.lineno, node.col_offset) + 1)

    def quoted_loc(self, node: Node) -> Loc:
        return self.loc(node)._replace(text=self.quote(node))

    def quote(self, node: Node) -> str:
        """The node as it was written, on one line, cut short if it is long."""
        first, last = node.lineno, node.end_lineno or node.lineno
        start, end = self._index(first, node.col_offset), self._index(last, node.end_col_offset or 0)
        if first == last:
            text = self._lines[first - 1][start:end]
        else:
            pieces = [self._lines[first - 1][start:], *self._lines[first : last - 1], self._lines[last - 1][:end]]
            text = " ".join(piece.partition("#")[0].strip(" \t\\") for piece in pieces)
        return text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + "..."

    def diagnostic(self, node: Node, code: str, message: str) -> Diagnostic:
        line, column, _ = self.loc(node)
        return Diagnostic(line, column, code, message)

    def error(self, node: Node, code: str, message: str) -> CompileError:
        return CompileError(self.diagnostic(node, code, message))

    def unsupported(self, node: Node, form: str | ast.AST | None = None) -> CompileError:
        """Names `form`, or else the node's own, as outside the language."""
        if not isinstance(form, str):
            kind = type(form or node)
            form = _FORMS.get(kind, f"`{kind.__name__.lower()}`")
        return self.error(node, "unsupported", f"{form} is not part of the kernel language")

    def too_deep(self, what: str) -> str:
        return f"{what} past the nesting depth limit of {self.limits.nesting_depth}"

    def _index(self, line: int, byte: int) -> int:
        """Python's parser counts UTF-8 bytes along a line; people count characters."""
        text = self._lines[line - 1]
        if text.isascii():
            return byte
        if line not in self._columns:
            self._columns[line] = [at for at, character in enumerate(text + " ") for _ in character.encode()]
        return self._columns[line][byte]

    def _error_at(self, position: int, code: str, message: str) -> CompileError:
        line, column = self._text.count("\n", 0, position) + 1, position - self._text.rfind("\n", 0, position)
        return CompileError(Diagnostic(line, column, code, message))

    def _parse(self) -> ast.Module:
        if found := _NOT_TEXT.search(self._text):
            message = f"the source holds U+{ord(found[0]):04X}, which is not text; save the file as UTF-8"
            raise self._error_at(found.start(), "bad-character", message)
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self._text)
        except SyntaxError as error:
            raise CompileError(self._syntax_fault(error)) from None
        except (RecursionError, MemoryError):
            message = self.too_deep("an expression or a chain of `elif` is too long to parse, or is nested")
            line = max(range(len(self._lines)), key=lambda at: len(self._lines[at])) + 1
            raise CompileError(Diagnostic(line, 1, "too-deep", message)) from None

    def _syntax_fault(self, error: SyntaxError) -> Diagnostic:
        code, message = "syntax", error.msg
        if message.startswith("too many"):
            code, message = "too-deep", self.too_deep("the source is nested")
        elif "integer string conversion" in message:
            code, message = "literal-too-large", "this integer is over the limit of 64 bits"
        return Diagnostic(max(error.lineno or 1, 1), max(error.offset or 1, 1), code, message)

    def _check_brackets(self) -> None:
        """Parentheses leave no trace in the tree, so they are counted in the text."""
        depth = 0
        for found in _BRACKET_OR_PROSE.finditer(self._text):
            depth += (found[0] in "([{") - (found[0] in ")]}")
            if depth > self.limits.nesting_depth:
                raise self._error_at(found.start(), "too-deep", self.too_deep("brackets are nested"))
