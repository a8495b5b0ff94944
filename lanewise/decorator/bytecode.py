"""Finds the `def` that a code object came from. The file may have changed, so it is compiled and compared."""

import __future__

import ast
import dis
import inspect
import warnings
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, ModuleType
from typing import Any, NamedTuple


class Match(NamedTuple):
    node: ast.FunctionDef
    lines: list[str]  # of the whole file
    scopes: tuple[CodeType, ...]  # those around the function, from the module inwards


def matches(code: CodeType, namespace: dict[str, Any]) -> Iterator[Match]:
    """Each `def` in the file that compiles to `code`, the nearest first. Raises OSError if its lines are gone."""
    lines, _ = inspect.findsource(code)  # which knows about notebooks and doctests
    text, wanted = "".join(lines), _behaviour(code)
    flags = code.co_flags & __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    rewriter, config = namespace.get("@pytest_ar"), getattr(namespace.get("__loader__"), "config", None)
    for piecewise in (False, True):  # a notebook compiles each statement alone, which changes some instructions
        found = _functions(text, flags, piecewise, rewriter, config if rewriter else None)
        for node, (*scopes, candidate) in sorted(found, key=lambda each: abs(each[0].lineno - code.co_firstlineno)):
            if candidate.co_name == code.co_name and _behaviour(candidate) == wanted:
                yield Match(node, lines, tuple(scopes))


def assigns_global(module: CodeType, name: str) -> bool:
    """Whether any statement of the module gives the global `name` a value."""
    return any(
        instruction.argval == name and instruction.opname in ("STORE_GLOBAL", "STORE_NAME" if code is module else None)
        for *_, code in _nested((module,))
        if name in code.co_names
        for instruction in dis.get_instructions(code)
    )


@lru_cache(8)
def _functions(
    text: str, flags: int, piecewise: bool, rewriter: ModuleType | None, config: object
) -> list[tuple[ast.FunctionDef, tuple[CodeType, ...]]]:
    """Each `def`, with the code objects from the module's down to its own."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Python gave them at the import
            tree = ast.parse(text)
            nodes = {_start(node): node for node in _statements(tree) if isinstance(node, ast.FunctionDef)}
            if rewriter:  # pytest changed the module's asserts before it was compiled
                rewriter.rewrite_asserts(tree := ast.parse(text), text.encode(), None, config)
            pieces = [ast.Module([statement], []) for statement in tree.body] if piecewise else [tree]
            modules = [compile(piece, "<kernel>", "exec", flags, dont_inherit=True) for piece in pieces]
    except (SyntaxError, ValueError):
        return []
    chains = (chain for module in modules for chain in _nested((module,)))
    return [(node, chain) for chain in chains if (node := nodes.get((chain[-1].co_name, chain[-1].co_firstlineno)))]


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """As `ast.walk`, without the expressions, which are most of a file."""
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, field, ()):
            yield child
            yield from _statements(child)


def _start(node: ast.FunctionDef) -> tuple[str, int]:
    return node.name, node.decorator_list[0].lineno if node.decorator_list else node.lineno


def _nested(chain: tuple[CodeType, ...]) -> Iterator[tuple[CodeType, ...]]:
    yield chain
    for constant in chain[-1].co_consts:
        if isinstance(constant, CodeType):
            yield from _nested((*chain, constant))


def _behaviour(code: CodeType) -> object:
    """All of a code object but its place. Constants go by `repr`, which tells 1 from 1.0 and 0.0 from -0.0."""
    constants = [_behaviour(each) if isinstance(each, CodeType) else repr(each) for each in code.co_consts]
    parameters = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
    return code.co_code, constants, parameters, code.co_names, code.co_varnames, code.co_freevars
