"""Attributes, subscripts and comparisons of each kind of value."""

import ast
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from types import ModuleType
from typing import Any

import numpy as np

from lanewise.decorator.bindings import UNBOUND
from lanewise.ir import build
from lanewise.specializer.code.builder import Builder
from lanewise.specializer.code.faults import Raises, Refusal
from lanewise.specializer.code.printer import wrapped
from lanewise.specializer.numpy import builtins, elementwise, indexing, table, views
from lanewise.specializer.numpy.library import DEFINITIONS
from lanewise.specializer.numpy.values import (
    Array,
    List,
    Number,
    Range,
    Slice,
    Static,
    Value,
    constant,
    described,
    is_none,
    known,
    mapped,
    rebuilt,
)
from lanewise.specializer.python.frame import Program

_UFUNCS: dict[type[ast.AST], np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.true_divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.remainder,
    ast.Pow: np.power,
    ast.LShift: np.left_shift,
    ast.RShift: np.right_shift,
    ast.BitAnd: np.bitwise_and,
    ast.BitOr: np.bitwise_or,
    ast.BitXor: np.bitwise_xor,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Invert: np.invert,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_PROPERTIES: dict[str, Callable[..., Any]] = {
    "shape": np.shape,
    "size": np.size,
    "ndim": np.ndim,
    "T": np.transpose,
    "real": np.real,
    "imag": np.imag,
}
_UNCHANGING = (np.dtype, np.finfo, np.iinfo, Enum)


@dataclass(frozen=True)
class Method:
    function: object
    owner: Value


def attribute(program: Program, owner: Value, name: str) -> Value:
    builder = program.builder
    if is_none(owner):
        raise Raises(AttributeError, f"'NoneType' object has no attribute '{name}'")
    if isinstance(owner, Static):
        return _of_object(program, owner.value, name)
    if isinstance(owner, tuple) and name in (fields := getattr(owner, "_fields", ())):
        return owner[fields.index(name)]
    if isinstance(owner, Array | Number):
        if name in _PROPERTIES:
            return table.call(builder, _PROPERTIES[name], owner)
        if name in ("dtype", "itemsize"):
            return constant(owner.dtype if name == "dtype" else owner.dtype.itemsize)
        if name == "flat":
            return views.flat(builder, elementwise.as_array(builder, owner))
        owner = mapped(owner, builder.named)  # the arguments of a call may write to memory
        candidates = [getattr(home, name, None) for home in (np.ndarray, np)] if hasattr(np.ndarray, name) else []
        if name in ("conj", "conjugate") and isinstance(owner, Number):
            return Static(Method(complex.conjugate, owner))
        for function in [*candidates, getattr(int, name, None)]:
            if callable(function) and (function in table.HANDLERS or function in DEFINITIONS):
                return Static(Method(function, owner))
    if isinstance(owner, List):
        raise Refusal("a list that changes is not supported; use an array of the largest length, and a count")
    raise Refusal(f"`.{name}` of {described(owner)} is not supported")


def _of_object(program: Program, owner: object, name: str) -> Value:
    if isinstance(owner, np.ufunc) and getattr(np.ufunc, name, None) in DEFINITIONS:
        return Static(Method(getattr(np.ufunc, name), Static(owner)))
    is_fixed = isinstance(owner, _UNCHANGING) or owner is np or owner is math  # so each call need not check
    found = UNBOUND if is_fixed else program.bindings.attribute(owner, name)
    if found is UNBOUND and (is_fixed or isinstance(owner, ModuleType | type)):
        found = getattr(owner, name, UNBOUND)
    if found is UNBOUND or isinstance(found, property):
        what = getattr(owner, "__name__", described(Static(owner)))
        raise Refusal(f"`.{name}` of {what} is not supported")
    return program.outside(found, name)


def subscript(builder: Builder, owner: Value, key: Value) -> Value:
    if isinstance(owner, Array):
        return indexing.get(builder, owner, key)
    if is_none(owner):
        raise Raises(TypeError, "'NoneType' object is not subscriptable")
    if isinstance(owner, Number) and not owner.is_weak and key == ():
        return owner
    if not isinstance(owner, tuple | Range):
        raise Refusal(f"{described(owner)} takes no subscript", "not-a-buffer")
    if isinstance(owner, tuple) and isinstance(key, Slice):
        part = owner[slice(*known((key.start, key.stop, key.step), "a slice of a tuple"))]
        return List(part) if isinstance(owner, List) else part
    if isinstance(owner, Range) and isinstance(key, Slice):
        first, count, step = indexing.sliced(builder, elementwise.length(builder, owner), key)
        start, step = build.add(owner.start, build.mul(first, owner.step)), build.mul(step, owner.step)
        return Range(*map(builder.named, (start, build.add(start, build.mul(count, step)), step)))
    at = builder.shared(elementwise.index(builder, key, "a subscript"))
    if isinstance(owner, tuple) and (position := build.integer_value(at)) is not None:
        if not -len(owner) <= position < len(owner):
            raise Raises(IndexError, "tuple index out of range")
        return owner[position]
    items = builtins.stream(builder, owner)
    at = at if builder.ranges.is_natural(at) else builder.named(wrapped(at, items.length))
    if not (builder.ranges.is_natural(at) and builder.ranges.at_most(build.add(at, 1), items.length)):
        builder.require(build.all_of([build.ge(at, 0), build.lt(at, items.length)]), IndexError, "index out of range")
    return items.item(at)


def unary(builder: Builder, op: ast.unaryop, value: Value) -> Value:
    if isinstance(op, ast.Not):
        return Number((build.negation(builtins.truth(builder, value)),), is_weak=True)
    return elementwise.operate(builder, _UFUNCS[type(op)], value)


def binary(builder: Builder, op: ast.operator, left: Value, right: Value) -> Value:
    if is_none(left) or is_none(right):
        raise Raises(TypeError, "unsupported operand type: 'NoneType'")
    if isinstance(op, ast.MatMult):
        return table.call(builder, np.matmul, left, right)
    sequences = [side for side in (left, right) if isinstance(side, tuple)]
    if sequences and not any(isinstance(side, Array) for side in (left, right)):
        items, other = sequences[0], right if left is sequences[0] else left
        if isinstance(op, ast.Add) and isinstance(other, tuple):
            return rebuilt(items if isinstance(items, List) else (), (*items, *other))
        if isinstance(op, ast.Mult) and isinstance(other, Number) and type(other.constant) is int:
            return rebuilt(items if isinstance(items, List) else (), tuple(items) * other.constant)
        raise Refusal("this operation on a tuple or a list is not supported; use an array")
    return elementwise.operate(builder, _UFUNCS[type(op)], left, right)


def compare(builder: Builder, op: ast.cmpop, left: Value, right: Value) -> Value:
    if isinstance(op, ast.IsNot | ast.NotIn):
        opposite = ast.Is() if isinstance(op, ast.IsNot) else ast.In()
        return unary(builder, ast.Not(), compare(builder, opposite, left, right))
    if isinstance(op, ast.Is):
        return _is(left, right)
    if isinstance(op, ast.In):
        if isinstance(right, Range) and isinstance(left, Number) and left.dtype.kind in "iu":
            gap = builder.shared(build.sub(elementwise.index(builder, left, "this"), right.start))
            at = builder.shared(build.floordiv(gap, right.step))
            is_item = [build.eq(build.mod(gap, right.step), 0), build.ge(at, 0)]
            return Number((build.all_of([*is_item, build.lt(at, elementwise.length(builder, right))]),), is_weak=True)
        if isinstance(right, Array):
            return builtins.as_bool(builder, table.call(builder, np.any, compare(builder, ast.Eq(), right, left)))
        tests = [compare(builder, ast.Eq(), left, item) for item in builtins.items_of(builder, right)]
        return Number((build.any_of(builtins.truth(builder, test) for test in tests),), is_weak=True)
    if isinstance(left, Static) or isinstance(right, Static):
        if not isinstance(op, ast.Eq | ast.NotEq):
            if is_none(left) or is_none(right):
                raise Raises(TypeError, "'NoneType' has no order")
            raise Refusal(f"{described(left)} and {described(right)} have no order", "bad-operand")
        is_equal = isinstance(left, Static) and isinstance(right, Static) and operator.eq(left.value, right.value)
        return constant(bool(is_equal) == isinstance(op, ast.Eq))
    if isinstance(left, tuple) and isinstance(right, tuple):
        if not isinstance(op, ast.Eq | ast.NotEq):
            raise Refusal("the order of tuples is not supported")
        pairs = (builtins.truth(builder, compare(builder, ast.Eq(), a, b)) for a, b in zip(left, right, strict=False))
        is_alike = len(left) == len(right) and isinstance(left, List) == isinstance(right, List)
        equal = build.all_of(pairs) if is_alike else build.FALSE
        return Number((equal if isinstance(op, ast.Eq) else build.negation(equal),), is_weak=True)
    return elementwise.operate(builder, _UFUNCS[type(op)], left, right)


def _is(left: Value, right: Value) -> Value:
    for one, other in ((left, right), (right, left)):
        if isinstance(one, Static):
            return constant(isinstance(other, Static) and one.value is other.value)
        if isinstance(one, Number) and type(one.constant) is bool and isinstance(other, Number):
            if not (other.is_weak and other.dtype.kind == "b"):  # NumPy's bools are other objects
                return constant(False)
            return Number((other.expr if one.constant else build.negation(other.expr),), is_weak=True)
    raise Refusal("`is` between these values is not supported; compare with `==`")
