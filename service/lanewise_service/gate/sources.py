"""Reads a file for the gate: its kernels, and what each of its loops does. It needs no toolchain."""

import ast
import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import islice, takewhile

from lanewise.errors import CompileError, Diagnostic
from lanewise.frontend.signature import kernels_among
from lanewise.frontend.source import Source
from lanewise.limits import Limits
from lanewise.llvm_text.syntax import unescaped
from lanewise_service.gate.baseline import Entry, Loop
from lanewise_service.gate.compiling import Outcome, Task
from lanewise_service.gate.findings import Finding, excerpt
from lanewise_service.gate.schedules import Schedules

_LARGEST = 16 << 20
_FUNCTION = re.compile(
    r'\b(?:func|util)\.func\s+(?:public\s+)?@("[^"\n]*"|[\w$.-]+)(?=[^{@]*\b(?:memref|tensor)<|[^{@]*!)'
)
_COMMENT = re.compile(r'("[^"\n]*")|(?://|;).*')
_WRITTEN = re.compile(r"(?:store\s+%[\w.]+,\s*|outs\()%([\w.]+)")
_ACCESS = re.compile(r"%([\w.]+)\[([^\]\n]*)\]")


class Text:
    """MLIR, read by its layout, and the base of the other kinds."""

    faults: tuple[Diagnostic, ...] = ()  # known without a compile
    is_compiled = True

    def __init__(self, source: str, language: str) -> None:
        self.source, self.language, self.lines = source, language, source.split("\n")

    @cached_property
    def kernels(self) -> dict[str, int]:
        """Each with its line. Empty if none can be made out, which leaves the choice, or the error, to the compiler."""
        code, found, line, at = "\n".join(self._code), {}, 1, 0
        for match in _FUNCTION.finditer(code):
            line, at = line + code.count("\n", at, match.start()), match.start()
            found[unescaped(match[1])] = line
        return found

    def takes(self, target: str) -> bool:
        return True

    def task(self, file: str, kernel: str | None, target: str, schedules: Schedules) -> Task:
        return Task(self.source_for(kernel), self.language, kernel, target, schedules.options(file, kernel, target))

    def source_for(self, kernel: str | None) -> str:
        return self.source

    def reworded(self, outcome: Outcome) -> Outcome:
        """With the names that the user wrote."""
        return outcome

    def is_refusal(self, code: str) -> bool:
        """Whether an error is no mistake of the user's, but code that Lanewise does not take."""
        return False

    def comparable(self, old: Entry, new: Entry) -> Entry:
        """A baseline's entry, as this release would have recorded it."""
        return old

    def completed(self, entry: Entry) -> Entry:
        """With what a compile cannot tell."""
        return entry

    def changes(self, old: Entry, new: Entry, whole: Finding) -> Iterable[Finding]:
        """For a text that is not compiled, and so has no decisions."""
        return ()

    def quoted(self, finding: Finding) -> Finding:
        """At its place in what the user wrote."""
        return replace(finding, excerpt=excerpt(self._numbered, finding.line, finding.reason))

    def loops(self, kernel: str, lines: Mapping[str, int]) -> tuple[Loop, ...]:
        """`lines` says where each loop that has a decision starts, by its path."""
        return tuple(self._loop(path, lines[path]) for path in sorted(lines, key=lines.__getitem__))

    @cached_property
    def _numbered(self) -> dict[int, str]:
        return dict(enumerate(self.lines, 1))

    @cached_property
    def _code(self) -> list[str]:
        return [_COMMENT.sub(r"\1", line).expandtabs() for line in self.lines]

    def _loop(self, path: str, line: int) -> Loop:
        head = "".join(self._code[line - 1 : line])
        inside = takewhile(
            lambda text: not text.strip() or _indent(text) > _indent(head), islice(self._code, line, None)
        )
        text = "\n".join((head, *inside))
        variable = re.search(r"\bfor\s+(%[\w.]+)", head)
        walks = (
            f"{buffer}.{axis}"
            for buffer, indices in _ACCESS.findall(text)
            for axis, index in enumerate(indices.split(","))
            if variable and variable[1] in index.split()
        )
        operations = re.findall(r"(?<![%@!#^\w.])[a-z][\w.]*+(?!:)", text)
        return Loop(path, _set(_WRITTEN.findall(text)), _set(operations), _set(walks), shape=_digest(operations))


class PythonText(Text):
    """The kernel language."""

    def __init__(self, source: str) -> None:
        super().__init__(source, "lanewise")

    @cached_property
    def kernels(self) -> dict[str, int]:
        return {name: self._functions[name].lineno for name in kernels_among(self._functions)}

    def source_for(self, kernel: str | None) -> str:
        """With the other kernels blanked. A compile checks all that it is given, so a long file would take n²."""
        if kernel is None or len(self.kernels) == 1 or self._is_too_large:
            return self.source
        own, shared = self._functions[kernel], self._without_kernels
        start, stop = own.lineno - 1, own.end_lineno
        return "\n".join(shared[:start] + self.lines[start:stop] + shared[stop:]).rstrip("\n") + "\n"

    def loops(self, kernel: str, lines: Mapping[str, int]) -> tuple[Loop, ...]:
        """Also the loops that have no decision, such as one that a GPU back end has fused with another."""
        paths = {line: path for path, line in lines.items()}
        own = _loops(self._functions[kernel].body, "", frozenset(), Counter()) if kernel in self._functions else ()
        found = {line: replace(loop, path=paths.get(line, loop.path)) for line, loop in own}
        found |= {line: Loop(path) for line, path in paths.items() if line not in found}
        return tuple(found[line] for line in sorted(found))

    @cached_property
    def _is_too_large(self) -> bool:
        return len(self.source.encode()) > Limits.from_environment().source_bytes

    @cached_property
    def _without_kernels(self) -> list[str]:
        """A kernel that something names stays, for the compiler to judge."""
        lines = list(self.lines)
        named = _names(node for function in self._functions.values() for node in ast.walk(function))
        for node in (self._functions[name] for name in self.kernels if name not in named):
            if node.end_lineno and not node.decorator_list:
                lines[node.lineno - 1 : node.end_lineno] = [""] * (node.end_lineno - node.lineno + 1)
        return lines

    @cached_property
    def _functions(self) -> dict[str, ast.FunctionDef]:
        try:
            # The limit on size is for whoever compiles, and a server's may be higher than ours.
            module = Source(self.source, replace(Limits.from_environment(), source_bytes=_LARGEST)).tree
        except CompileError:
            return {}
        return {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}


def _loops(block: list[ast.stmt], prefix: str, outer: frozenset[str], seen: Counter[str]) -> Iterator[tuple[int, Loop]]:
    pending = block[::-1]  # not recursive, since a chain of `elif` may be very long
    while pending:
        node = pending.pop()
        if isinstance(node, ast.If):
            pending += reversed(node.body + node.orelse)
        elif isinstance(node, ast.For | ast.While):
            variable = _variable(node)
            seen[path := prefix + variable] += 1
            path += f"#{seen[path]}" if seen[path] > 1 else ""
            yield node.lineno, _described(node, path, outer)
            yield from _loops(node.body, f"{path}/", outer | {variable}, seen)


def _described(loop: ast.For | ast.While, path: str, outer: frozenset[str]) -> Loop:
    nodes = [node for statement in loop.body for node in ast.walk(statement)]
    counters = outer | {_variable(node) for node in (loop, *nodes) if isinstance(node, ast.For)} | {"range"}
    subscripts = [
        (node.value.id, node) for node in nodes if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name)
    ]
    writes = {name for name, node in subscripts if isinstance(node.ctx, ast.Store)}
    writes |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    walks = (
        f"{name}.{axis}"
        for name, node in subscripts
        for axis, index in enumerate(node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice])
        if _variable(loop) in _names(ast.walk(index))
    )
    bounds = _names(ast.walk(loop.iter if isinstance(loop, ast.For) else loop.test))
    reads = _names(nodes) - writes - counters
    return Loop(path, _set(writes - counters), _set(reads), _set(walks), _set(bounds - counters), _shape(loop))


def _shape(loop: ast.AST) -> str:
    numbers: dict[str, int] = {}

    def word(node: ast.AST) -> str:
        if isinstance(node, ast.Name):
            return f"${numbers.setdefault(node.id, len(numbers))}"
        return ascii(node.value) if isinstance(node, ast.Constant) else type(node).__name__

    return _digest(map(word, ast.walk(loop)))


def _variable(loop: ast.For | ast.While) -> str:
    return loop.target.id if isinstance(loop, ast.For) and isinstance(loop.target, ast.Name) else "while"


def _names(nodes: Iterable[ast.AST]) -> set[str]:
    return {node.id for node in nodes if isinstance(node, ast.Name)}


def _set(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(words)))


def _digest(words: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:8]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
