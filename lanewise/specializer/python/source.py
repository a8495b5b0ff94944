"""A Python function's syntax tree, with the places of its nodes and the names that each statement leaves in use."""

import ast
import inspect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from types import CodeType, FunctionType
from weakref import WeakKeyDictionary

from lanewise.decorator.bytecode import matches
from lanewise.specializer.code.faults import Refusal
from lanewise.specializer.code.tree import Place

Names = frozenset[str]

_SCOPES = (ast.FunctionDef, ast.Lambda, ast.GeneratorExp, ast.ListComp)


@dataclass(eq=False)
class Source:
    code: CodeType
    node: ast.FunctionDef
    lines: list[str]  # of the whole file
    live_after: dict[ast.stmt, Names] = field(default_factory=dict)
    live_at_head: dict[ast.stmt, Names] = field(default_factory=dict)  # of a loop

    def place(self, node: ast.stmt | ast.expr) -> Place:
        text = self.lines[node.lineno - 1].rstrip()
        column = len(text.encode()[: node.col_offset].decode()) + 1  # Python's parser counts bytes
        return Place(self.code.co_filename, node.lineno, column, text)


_READ: WeakKeyDictionary[FunctionType, Source] = WeakKeyDictionary()


def read(function: FunctionType) -> Source:
    """Each function is read once, so that editing its file later does not stop it from being specialized again."""
    code = function.__code__
    if function in _READ and _READ[function].code is code:
        return _READ[function]
    if not code.co_name.isidentifier() or code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        raise Refusal(f"`{function.__name__}` must be written with a plain def")
    try:
        match = next(matches(code, function.__globals__), None)
    except OSError:
        raise Refusal(f'the source of `{code.co_name}` is not in "{code.co_filename}"; write it in a file') from None
    except RecursionError:
        raise Refusal(f'"{code.co_filename}" has an expression that is too long to read; split it') from None
    if match is None:
        raise Refusal(f'"{code.co_filename}" was edited after `{code.co_name}` was imported; import it again')
    source = Source(code, match.node, match.lines)
    for node in ast.walk(source.node):
        if isinstance(node, ast.FunctionDef):
            _Liveness(source, node).before(node.body, frozenset(), None)
    _READ[function] = source  # only now, as other threads may be reading
    return source


def names_read(*nodes: ast.AST) -> Names:
    parts = [part for node in nodes for part in ast.walk(node)]
    updated = [part.target for part in parts if isinstance(part, ast.AugAssign)]
    return frozenset(
        part.id for part in parts if isinstance(part, ast.Name) and (isinstance(part.ctx, ast.Load) or part in updated)
    )


def names_set(*nodes: ast.AST) -> Names:
    """In this scope."""
    found: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            found.add(node.id)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            found.add(node.name)
        elif isinstance(node, ast.alias):
            found.add((node.asname or node.name).partition(".")[0])
        elif not isinstance(node, _SCOPES):
            found |= names_set(*ast.iter_child_nodes(node))
    return frozenset(found)


def is_endless(loop: ast.stmt) -> bool:
    return isinstance(loop, ast.While) and isinstance(loop.test, ast.Constant) and bool(loop.test.value)


def _inner_functions(body: Iterable[ast.stmt]) -> list[ast.AST]:
    return [node for each in body for node in ast.walk(each) if isinstance(node, ast.FunctionDef | ast.Lambda)]


class _Liveness:
    """A name is live where its value may still be read. Only live names are carried out of branches and round loops."""

    def __init__(self, source: Source, function: ast.FunctionDef) -> None:
        self._source = source
        self._captured: Names = frozenset()  # may be read at any call
        for inner in _inner_functions(function.body):
            own = names_set(*ast.iter_child_nodes(inner)) | {a.arg for a in ast.walk(inner) if isinstance(a, ast.arg)}
            self._captured |= names_read(inner) - own

    def before(self, block: Sequence[ast.stmt], live: Names, loop: tuple[Names, Names] | None) -> Names:
        """`loop` has the names that are live after a `break` and after a `continue`."""
        for node in reversed(block):
            self._source.live_after[node] = live = live | self._captured
            match node:
                case ast.If(test, body, orelse):
                    live = names_read(test) | self.before(body, live, loop) | self.before(orelse, live, loop)
                case ast.For() | ast.While():
                    live = self._before_loop(node, live, loop)
                case ast.Break() | ast.Continue() if loop:
                    live = loop[isinstance(node, ast.Continue)]
                case ast.Return() | ast.Raise():
                    live = names_read(node)
                case ast.Assign() | ast.FunctionDef() | ast.AnnAssign(value=ast.expr()):
                    live = (live - names_set(node)) | names_read(node)
                case _:
                    for inner in blocks_of(node):
                        self.before(inner, live | names_read(node), loop)
                    live |= names_read(node)
        return live

    def _before_loop(self, node: ast.For | ast.While, after: Names, outer: tuple[Names, Names] | None) -> Names:
        finished = self.before(node.orelse, after, outer)
        head = self._captured | (frozenset() if is_endless(node) else finished)
        header, targets = (node.target, names_set(node.target)) if isinstance(node, ast.For) else (node.test, set())
        head |= names_read(header)
        while not (needed := self.before(node.body, head, (after, head)) - targets) <= head:
            head |= needed
        self._source.live_at_head[node] = head
        return head | (names_read(node.iter) if isinstance(node, ast.For) else frozenset())


def blocks_of(node: ast.AST) -> list[list[ast.stmt]]:
    """Of a compound statement, without those of the functions and classes that it defines."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return []
    own = [getattr(node, name, []) for name in ("body", "orelse", "finalbody")]
    clauses = [*getattr(node, "handlers", []), *getattr(node, "cases", [])]
    return [*filter(None, own), *(clause.body for clause in clauses)]
