"""Evaluates the extents and strides of a signature, and solves them for the sizes."""

import ast
import operator
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import TypeAlias

from lanewise.abi.parameters import Extent
from lanewise.errors import LanewiseError

# A coefficient for each unknown size, and the constant term under the name "".
Linear: TypeAlias = dict[str, Fraction | int]

_OPERATORS: dict[object, Callable[..., Fraction | int]] = {
    ast.Mult: operator.mul,
    ast.FloorDiv: lambda a, b: a // b if b else 0,
    ast.Mod: lambda a, b: a % b if b else 0,
    "min": min,
    "max": max,
}


def evaluate(extent: Extent, sizes: Mapping[str, int]) -> int:
    form = _form(extent, sizes)
    if form is None or len(form) > 1:
        raise LanewiseError(f"the extent {extent!r} is not an expression of the kernel's sizes")
    return int(form[""])


def solve(equations: Iterable[tuple[Extent, int]], known: Mapping[str, int]) -> dict[str, int]:
    """`known`, and the sizes that the equations fix. An earlier equation wins over one that contradicts it."""
    sizes, equations = dict(known), list(equations)
    while found := _eliminate(equations, sizes):  # a product is linear once all but one of its factors are known
        sizes |= found
    return sizes


def _eliminate(equations: list[tuple[Extent, int]], sizes: Mapping[str, int]) -> dict[str, int]:
    """Gauss-Jordan elimination. A fraction is rounded down, to be caught when the shapes are checked."""
    rows: dict[str, Linear] = {}  # each is zero, and has its own size with coefficient 1 and no other row's
    for extent, value in equations:
        form = _form(extent, sizes)
        if form is None:
            continue
        row = _add(form, {"": value}, -1)
        for name, other in rows.items():
            row = _add(row, other, -row.get(name, 0))
        if pivot := next((name for name in row if name), None):
            row = _add({"": 0}, row, 1 / Fraction(row[pivot]))
            rows = {name: _add(other, row, -other.get(pivot, 0)) for name, other in rows.items()} | {pivot: row}
    return {name: -row[""] // 1 for name, row in rows.items() if len(row) == 2}


def _add(left: Linear, right: Linear, factor: Fraction | int) -> Linear:
    terms = {name: left.get(name, 0) + factor * right.get(name, 0) for name in left | right}
    return {name: coefficient for name, coefficient in terms.items() if coefficient or not name}


def _form(extent: Extent, sizes: Mapping[str, int]) -> Linear | None:
    if isinstance(extent, int):
        return {"": extent}
    return {"": sizes[extent]} if extent in sizes else _linear(parsed(extent), sizes)


@lru_cache(maxsize=1024)
def parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _linear(node: ast.expr, sizes: Mapping[str, int]) -> Linear | None:
    """None if the expression is not linear in the sizes that are still unknown."""
    match node:
        case ast.Constant(int(value)):
            return {"": value}
        case ast.Name(name):
            return {"": sizes[name]} if name in sizes else {"": 0, name: 1}
        case ast.UnaryOp(ast.USub(), operand):
            return _combined(ast.Sub, {"": 0}, _linear(operand, sizes))
        case ast.BinOp(left, sign, right):
            return _combined(type(sign), _linear(left, sizes), _linear(right, sizes))
        case ast.Call(ast.Name(function), [left, right]):
            return _combined(function, _linear(left, sizes), _linear(right, sizes))
    return None


def _combined(operation: object, left: Linear | None, right: Linear | None) -> Linear | None:
    if left is None or right is None:
        return None
    if operation in (ast.Add, ast.Sub):
        return _add(left, right, 1 if operation is ast.Add else -1)
    if len(left) == len(right) == 1 and operation in _OPERATORS:
        return {"": _OPERATORS[operation](left[""], right[""])}
    if operation is ast.Mult and 1 in (len(left), len(right)):
        factor, form = sorted((left, right), key=len)
        return _add({"": 0}, form, factor[""])
    return None
