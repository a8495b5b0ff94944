"""Writes a kernel and its helpers as one file of the kernel language, and leads its diagnostics back to Python's."""

import ast
import re
import warnings
from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from lanewise.decorator.definition import names_in
from lanewise.decorator.names import Function, Program, Refusal, Symbol
from lanewise.decorator.objects import TYPE_NAMES
from lanewise.errors import CompileError, CompileWarning, Diagnostic

_WORD = re.compile(r"[\w\x80-\U0010ffff]+")  # `\w` leaves out the accents that a name may hold
_HEADING = re.compile(r"[^(\[]*")


class _Line(NamedTuple):
    text: str
    function: Function
    number: int  # in the function's own file
    columns: list[int]  # for each character of `text`, its column there


class Listing:
    """Each function is on the lines that it has in its own file, if those are free.

    The file has one scope where Python has many, so a name that would mean two things is changed.
    """

    def __init__(self, program: Program) -> None:
        functions = program.functions.values()
        meanings = [meaning for function in functions for meaning in function.uses.values()]
        self._program = program
        self._lines: dict[int, _Line] = {}
        self._originals: dict[str, str] = {}  # by the name that was made up for each
        self._taken = {"inf", "nan", "range", *TYPE_NAMES, *(each for each in meanings if isinstance(each, str))}
        symbols = dict.fromkeys([*program.functions, *(each for each in meanings if isinstance(each, Symbol))])
        self._written = {symbol.name for symbol in symbols}.union(*(function.variables for function in functions))
        self._names = {symbol: self._claim(symbol.name) for symbol in symbols}
        self._kernel = next(iter(program.functions))
        self.entry = self._names[self._kernel]
        for symbol, function in program.functions.items():
            self._add_function(symbol, function)
        self._add_constants()
        numbers = range(1, max(self._lines) + 1)
        self.text = "".join(f"{self._lines[number].text}\n" if number in self._lines else "\n" for number in numbers)

    def error(self, diagnostics: Iterable[Diagnostic]) -> CompileError:
        return _error([self._traced(diagnostic) for diagnostic in diagnostics])

    def warn(self, diagnostics: Iterable[Diagnostic]) -> None:
        for function, diagnostic in map(self._traced, diagnostics):
            warnings.warn_explicit(
                CompileWarning(f"{diagnostic.message} [{diagnostic.code}]", diagnostic),
                CompileWarning,
                function.definition.code.co_filename,
                diagnostic.line,
                module=str(function.namespace.get("__name__")),
                registry=function.namespace.setdefault("__warningregistry__", {}),
            )

    def _traced(self, diagnostic: Diagnostic) -> tuple[Function, Diagnostic]:
        heading = self._program.functions[self._kernel].definition.node.lineno
        line = self._lines.get(diagnostic.line) or self._lines[heading]  # a fault of the whole file is at line 1
        column = line.columns[min(diagnostic.column, len(line.columns)) - 1]
        message = _WORD.sub(lambda word: self._originals.get(word[0], word[0]), diagnostic.message)
        return line.function, replace(diagnostic, line=line.number, column=column, message=message)

    def _claim(self, name: str) -> str:
        name = self._made_up(name) if name in self._taken else name
        self._taken.add(name)
        return name

    def _made_up(self, name: str) -> str:
        used = self._taken | self._written | self._originals.keys()
        fresh = next(candidate for number in count(2) if (candidate := f"{name}_{number}") not in used)
        self._originals[fresh] = name
        return fresh

    def _add_function(self, symbol: Symbol, function: Function) -> None:
        lines, first = function.definition.lines, function.definition.node.lineno
        edits: dict[int, list[tuple[int, int, str]]] = {number: [] for number in lines}
        # Python lets a body be indented by any amount, so only the first line has to move.
        edits[first].append((0, len(_HEADING.findall(lines[first])[0]), f"def {self._names[symbol]}"))
        for node, name in self._renamed(function, is_kernel=symbol == self._kernel):
            start = _column(function, node) - 1
            edits[node.lineno].append((start, start + len(_WORD.findall(lines[node.lineno], start)[0]), name))
        shift = 0 if self._lines.keys().isdisjoint(lines) else max(self._lines) + 1 - first
        for number, text in lines.items():
            columns = list(range(1, len(text) + 2))
            for start, end, name in sorted(edits[number], reverse=True):
                text = text[:start] + name + text[end:]
                columns[start:end] = [start + 1] * len(name)
            self._lines[number + shift] = _Line(text, function, number, columns)

    def _renamed(self, function: Function, is_kernel: bool) -> list[tuple[ast.Name | ast.arg, str]]:
        node = function.definition.node
        fixed = {*self._program.sizes, *(each.arg for each in node.args.args)} if is_kernel else set()
        names: dict[ast.Name, str] = {}
        for use, meaning in function.uses.items():
            if isinstance(meaning, str) and meaning != use.id and meaning in fixed and use in function.in_body:
                meaning = Refusal(f"`{use.id}` is the language's `{meaning}`, which a parameter or size hides")
            if isinstance(meaning, Refusal):
                diagnostic = Diagnostic(use.lineno, _column(function, use), "unsupported", meaning.message)
                raise _error([(function, diagnostic)])
            names[use] = meaning if isinstance(meaning, str) else self._names[meaning]
        # After `from math import sqrt as root`, a variable called `sqrt` would hide the function.
        needed = {names[use] for use in function.in_body}
        hiding = {name: self._made_up(name) for name in sorted(function.variables & needed)}
        names |= {use: hiding[use.id] for use in names_in(*node.body) if use.id in hiding}
        parameters = [(each, hiding[each.arg]) for each in node.args.args if each.arg in hiding]
        return [*parameters, *((use, name) for use, name in names.items() if name != use.id)]

    def _add_constants(self) -> None:
        """A fault in one is shown where it is first used."""
        added = set()
        for function in self._program.functions.values():
            for use, meaning in function.uses.items():
                if isinstance(meaning, Symbol) and isinstance(meaning.value, str) and meaning not in added:
                    added.add(meaning)
                    text = f"{self._names[meaning]} = {meaning.value}"
                    self._lines[max(self._lines) + 1] = _Line(text, function, use.lineno, [_column(function, use)])


def _column(function: Function, node: ast.Name | ast.arg) -> int:
    """Python's parser counts bytes from 0; a diagnostic counts characters from 1."""
    return len(function.definition.lines[node.lineno].encode()[: node.col_offset].decode()) + 1


def _error(faults: list[tuple[Function, Diagnostic]]) -> CompileError:
    error = CompileError(*(diagnostic for _, diagnostic in faults))
    for function, diagnostic in faults:
        definition, line = function.definition, diagnostic.line
        error.add_note(f'in "{definition.code.co_filename}", line {line}: {definition.lines[line].strip()}')
    return error
