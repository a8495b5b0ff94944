"""Reads a file's constant tables: nested lists or tuples of constants, which a type's name may cast."""

import ast
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lanewise.frontend.arithmetic import truth
from lanewise.frontend.scope import Scope
from lanewise.frontend.values import Kind, Table, Value, literal
from lanewise.ir import F16, F32, F64, TYPES, Buffer, Const, Type, tables
from lanewise.ir.views import HIGHEST_RANK

MOST_ELEMENTS = 1 << 16


class _Rows(NamedTuple):
    shape: tuple[int, ...]
    elements: list[tuple[ast.expr, Value]]


def is_table(scope: Scope, node: ast.expr) -> bool:
    if isinstance(node, ast.Call):
        return _cast_type(scope, node) is not None and is_table(scope, node.args[0])
    named = scope.module.constants.get(node.id) if isinstance(node, ast.Name) else None
    return isinstance(node, ast.List | ast.Tuple) or isinstance(named, Table)


def read_table(scope: Scope, node: ast.expr, name: str, constant: Callable[[ast.expr], Value]) -> Table:
    """`constant` gives the value of one element."""
    source = scope.source

    def rows(part: ast.expr) -> _Rows:
        if not is_table(scope, part):
            return _Rows((), [(part, constant(part))])
        if isinstance(part, ast.Name):
            named = scope.module.constants[part.id]
            assert isinstance(named, Table)
            return _Rows(named.shape, [(part, entry(named.buffer, x, named.weak)) for x in named.buffer.contents])
        if isinstance(part, ast.Call):
            (shape, elements), type_ = rows(part.args[0]), _cast_type(scope, part) or F64
            return _Rows(shape, [(at, Value(_converted(scope, at, value, type_))) for at, value in elements])
        assert isinstance(part, ast.List | ast.Tuple)
        if not part.elts:
            raise source.error(part, "bad-table", "a table's rows cannot be empty")
        first = rows(part.elts[0])
        shape, elements = (len(part.elts), *first.shape), first.elements
        if len(shape) > HIGHEST_RANK or math.prod(shape) > MOST_ELEMENTS:
            message = f"a table has at most {HIGHEST_RANK} axes and {MOST_ELEMENTS} elements; pass it as a buffer"
            raise source.error(part, "bad-table", message)
        for item in part.elts[1:]:
            if (row := rows(item)).shape != first.shape:
                message = f"this row has the shape {list(row.shape)}, but the first has {list(first.shape)}"
                raise source.error(item, "bad-table", message)
            elements += row.elements
        return _Rows(shape, elements)

    shape, elements = rows(node)
    kind = _common(scope, node, [value.kind for _, value in elements])
    contents = [_converted(scope, at, value, kind.type).value for at, value in elements]
    numbers = [number for number in contents if not isinstance(number, tuple)]
    return Table(tables.table(name, kind.type, shape, numbers, source.loc(node)), kind.weak)


def entry(table: Buffer, number: int | float, weak: bool) -> Value:
    """The value of one of a table's elements."""
    return literal(number) if weak else Value(Const(number, F32 if table.dtype.is_storage else table.dtype))


def retyped(scope: Scope, node: ast.expr, table: Table, type_: Type) -> Buffer:
    """A table of literals, with the type that it meets."""
    buffer = table.buffer
    contents = (_converted(scope, node, literal(number), type_).value for number in buffer.contents)
    numbers = [number for number in contents if not isinstance(number, tuple)]
    return tables.table(buffer.name, type_, table.shape, numbers, buffer.loc)


def _cast_type(scope: Scope, node: ast.Call) -> Type | None:
    match node:
        case ast.Call(func=ast.Name(id=name), args=[_], keywords=[]) if not scope.hides(name):
            return TYPES.get(name)
    return None


def _common(scope: Scope, node: ast.expr, kinds: Sequence[Kind]) -> Kind:
    distinct = list(dict.fromkeys(kinds))
    if len(distinct) > 1:
        distinct = [Kind(F32) if kind.type.is_storage else kind for kind in distinct]
    return scope.arithmetic.common(node, distinct)


def _converted(scope: Scope, node: ast.expr, value: Value, type_: Type) -> Const:
    """As a cast, but an integer literal has to fit."""
    if not isinstance(value.expr, Const) or isinstance(value.expr.value, tuple):
        message = f"`{scope.source.quote(node)}` is left to run time, so a table cannot hold it; use literals"
        raise scope.source.error(node, "not-constant", message)
    if type_.is_storage:
        return Const(_rounded(float(value.expr.value), type_), type_)
    if value.type.is_storage:
        value = Value(Const(value.expr.value, F32))
    result = truth(value) if type_.is_bool else scope.arithmetic.convert(node, value, type_)
    assert isinstance(result, Const)
    return result


def _rounded(number: float, type_: Type) -> float:
    """To the nearest f16 or bf16, ties to even."""
    digits, lowest, beyond = (11, -13, 2.0**16) if type_ == F16 else (8, -125, 2.0**128)
    if math.isnan(number):
        return number
    unit = 2.0 ** (max(math.frexp(number)[1], lowest) - digits)
    magnitude = round(abs(number) / unit) * unit if abs(number) < beyond else beyond
    return math.copysign(magnitude if magnitude < beyond else math.inf, number)
