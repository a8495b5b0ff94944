"""Reads a Python function's source, and refuses one that does not say what the function does."""

import ast
import inspect
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FrameType, FunctionType
from weakref import WeakKeyDictionary

from lanewise.decorator.bindings import UNBOUND
from lanewise.decorator.bytecode import Match, matches
from lanewise.errors import RequestError

LOST = object()  # the value of a variable of a function that has returned


@dataclass(frozen=True, eq=False)
class Definition:
    code: CodeType
    node: ast.FunctionDef
    lines: dict[int, str]  # by number, from the `def` on, with `x: "f32[N]"` as `x: (f32[N])` to keep each column
    annotations: list[ast.expr]  # without their quotes
    given: dict[ast.Name, object]  # the names in annotations that the function itself cannot look up
    scopes: tuple[CodeType, ...]  # those around it, from the module inwards

    def mangled(self, name: str) -> str:
        return _mangled(name, self.scopes)


_READ: WeakKeyDictionary[FunctionType, Definition] = WeakKeyDictionary()


def read(function: FunctionType, code: CodeType) -> Definition:
    """Each function is read once, so that editing its file later does not stop a kernel from being compiled again."""
    if function not in _READ or _READ[function].code is not code:
        _READ[function] = _read(function, code)
    return _READ[function]


def _read(function: FunctionType, code: CodeType) -> Definition:
    name, file = function.__name__, code.co_filename
    if not code.co_name.isidentifier() or code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        raise RequestError(f'{name}, in "{file}", line {code.co_firstlineno}, must be written with a plain def')
    try:
        found = list(matches(code, function.__globals__))
    except OSError as error:
        raise RequestError(
            f'the source of {name} is not in "{file}"; write it in a .py file, or pass it to lanewise.compile'
        ) from error
    actual = _annotations(function)
    for match in found:
        parameters = (each for each in ast.walk(match.node.args) if isinstance(each, ast.arg))
        written = {_mangled(each.arg, match.scopes): each.annotation for each in parameters if each.annotation}
        if written.keys() == actual.keys() - {"return"} and all(_agree(written[key], actual[key]) for key in written):
            return _definition(function, code, match, [(node, actual[name]) for name, node in written.items()])
    if found and hasattr(function, "__wrapped__"):
        raise RequestError(
            f'a decorator replaced {name} with {code.co_name}, in "{file}", line {code.co_firstlineno}; '
            f"to be compiled, that wrapper needs the parameters and annotations of {name}"
        )
    raise RequestError(
        f'{name} is not the function that "{file}" now defines: the file was edited after it was imported, '
        "or the function was altered; import it again"
    )


def _annotations(function: FunctionType) -> dict[str, object]:
    if sys.version_info >= (3, 14):  # which evaluates them when they are asked for
        from annotationlib import Format, get_annotations

        return get_annotations(function, format=Format.STRING)
    return function.__annotations__


def _agree(written: ast.expr, actual: object) -> bool:
    """Annotations are not in a function's bytecode, so they are compared apart."""
    if not isinstance(actual, str):
        return not isinstance(written, ast.Constant)
    return ast.dump(_unquoted(written)) == ast.dump(_unquoted(ast.Constant(actual)))


def _unquoted(node: ast.expr) -> ast.expr:
    """A string that is not an expression stays, for the compiler to point out."""
    try:
        while isinstance(node, ast.Constant) and isinstance(node.value, str):
            node = ast.parse(f"({node.value})", mode="eval").body
    except SyntaxError:
        pass
    return node


def _definition(
    function: FunctionType, code: CodeType, match: Match, annotated: list[tuple[ast.expr, object]]
) -> Definition:
    node, text, scopes = match
    lines = {number: text[number - 1].rstrip() for number in range(node.lineno, (node.end_lineno or 0) + 1)}
    hidden = {name for scope in scopes if _is_function(scope) for name in _variables(scope)} - {*code.co_freevars}
    annotations, given = [], dict[ast.Name, object]()
    for written, actual in annotated:
        annotations.append(annotation := _opened(written, lines))
        if isinstance(actual, str):
            for name in names_in(annotation):
                if name.id in hidden:
                    given[name] = _from_frames(function, node, name.id)
        elif isinstance(annotation, ast.Name):
            given[annotation] = actual
        else:
            raise RequestError(
                f"Python evaluated the annotation `{ast.unparse(written)}` of {function.__name__}; "
                "quote it, or start the file with `from __future__ import annotations`"
            )
    return Definition(code, node, lines, annotations, given, scopes)


def _opened(node: ast.expr, lines: dict[int, str]) -> ast.expr:
    """What a quoted annotation says, at its place in the file. Its quotes in `lines` become parentheses."""
    if not isinstance(node, ast.Constant) or not isinstance(node.value, str):
        return node
    line, start, end = lines[node.lineno].encode(), node.col_offset, node.end_col_offset or 0
    if line[start + 1 : end - 1] != node.value.encode() or isinstance(_unquoted(node), ast.Constant):
        return node
    lines[node.lineno] = (b"%b(%b)%b" % (line[:start], node.value.encode(), line[end:])).decode()
    padded = "(" + "\n" * node.lineno + " " * (start + 1) + node.value + ")"
    return ast.increment_lineno(ast.parse(padded, mode="eval").body, -1)


def _from_frames(function: FunctionType, node: ast.FunctionDef, name: str) -> object:
    """Python keeps no variable for an annotation's sake, so only a running frame around the `def` has its value."""
    inner = function.__code__
    for frame in _frames():
        if not any(constant is inner for constant in frame.f_code.co_consts):
            continue
        decorating = inner.co_firstlineno <= frame.f_lineno <= node.lineno
        if inner is function.__code__ and not decorating and not any(v is function for v in frame.f_locals.values()):
            continue  # another call of the function that made this one
        if _is_function(inner := frame.f_code) and name in (*_variables(inner), *inner.co_freevars):
            return frame.f_locals.get(name, UNBOUND)
    return LOST


def _frames() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        yield frame


def _mangled(name: str, scopes: tuple[CodeType, ...]) -> str:
    """Inside `class A`, Python reads `__x` as `_A__x`."""
    classes = [scope.co_name.lstrip("_") for scope in scopes[1:] if not _is_function(scope)]
    private = name.startswith("__") and not name.endswith("__")
    return f"_{classes[-1]}{name}" if private and classes and classes[-1] else name


def _is_function(scope: CodeType) -> bool:
    return bool(scope.co_flags & inspect.CO_OPTIMIZED)


def _variables(scope: CodeType) -> tuple[str, ...]:
    return *scope.co_varnames, *scope.co_cellvars


def names_in(*nodes: ast.AST) -> list[ast.Name]:
    """In the order of the text."""
    names = (part for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name))
    return sorted(names, key=lambda name: (name.lineno, name.col_offset))
