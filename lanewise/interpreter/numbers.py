"""What each scalar operation computes.

A bool is Python's, an integer is Python's and lies in its type's range, and a float is the NumPy scalar of its type.
Run these under `np.errstate(all="ignore")`.
"""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from lanewise import ir
from lanewise.ir import Opcode
from lanewise.ir.dots import DOTS
from lanewise.ir.functions import FUNCTIONS

Value: TypeAlias = Any  # the IR's types say what a value is; Python's cannot follow them
Operation: TypeAlias = Callable[..., Value]

_NAMED_DTYPES: dict[ir.Type, type[np.generic]] = {ir.BOOL: np.bool_, ir.BF16: ml_dtypes.bfloat16}


@cache
def dtype_of(type_: ir.Type) -> np.dtype[Any]:
    return np.dtype(_NAMED_DTYPES.get(type_, f"{type_.kind}{type_.itemsize}"))


def value_of(number: Value, type_: ir.Type) -> Value:
    """Any Python or NumPy number, cast to `type_`."""
    if type_.is_float and type(number) is dtype_of(type_).type:
        return number
    if isinstance(number, (int, np.integer, np.bool_)):
        return _cast(ir.I64, type_)(int(number))
    return _cast(ir.F64, type_)(np.float64(number))


@cache
def operation(code: Opcode, operand: ir.Type, result: ir.Type) -> Operation:
    """The function for an operation whose first operand has the type `operand`."""
    if code in (Opcode.CAST, Opcode.TO_INT):
        return _cast(operand, result)
    if code is Opcode.BITCAST:
        return _bitcast(operand, result)
    if code is Opcode.WORD:
        return lambda *elements: sum(each << at * operand.bits for at, each in enumerate(elements))
    if code in DOTS and code is not Opcode.DISTANCE_U8:
        return _dot(code, result)
    if code in ir.COMPARISONS:
        compare = getattr(operator, code.name.lower())
        return (lambda a, b: bool(compare(a, b))) if operand.is_float else compare
    table = _FLOAT if operand.is_float else _BOOL if operand.is_bool else _integer_operations(operand)
    if code not in table or operand.is_storage:
        raise ValueError(f"{code.name} is not an operation on {operand}")
    return table[code]


def _wrapping(type_: ir.Type) -> Callable[[int], int]:
    lowest, highest = type_.lowest, type_.highest
    return lambda value: value if lowest <= value <= highest else type_.wrap(value)


def _quotient(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


@cache
def _integer_operations(type_: ir.Type) -> dict[Opcode, Operation]:
    wrap, bits = _wrapping(type_), type_.bits
    return {
        Opcode.ADD: lambda a, b: wrap(a + b),
        Opcode.SUB: lambda a, b: wrap(a - b),
        Opcode.MUL: lambda a, b: wrap(a * b),
        Opcode.FLOORDIV: lambda a, b: wrap(a // b) if b else 0,
        Opcode.MOD: lambda a, b: a % b if b else 0,
        Opcode.POW: lambda a, b: wrap(pow(a, b, 1 << bits)) if b >= 0 else 0,
        Opcode.NEG: lambda a: wrap(-a),
        Opcode.ABS: lambda a: wrap(abs(a)),
        Opcode.MIN: min,
        Opcode.MAX: max,
        Opcode.AND: operator.and_,
        Opcode.OR: operator.or_,
        Opcode.XOR: operator.xor,
        Opcode.NOT: lambda a: wrap(~a),
        Opcode.SHL: lambda a, b: wrap(a << b) if 0 <= b < bits else 0,
        Opcode.SHR: lambda a, b: a >> (b if 0 <= b < bits else bits),
        Opcode.POPCOUNT: int.bit_count,
        Opcode.MULADD: lambda a, b, c: wrap(a * b + c),
        Opcode.QUOT: _quotient,
        Opcode.REM: lambda a, b: a - b * _quotient(a, b),
    }


_BOOL: dict[Opcode, Operation] = {
    Opcode.AND: operator.and_,
    Opcode.OR: operator.or_,
    Opcode.XOR: operator.xor,
    Opcode.NOT: operator.not_,
    Opcode.MIN: min,
    Opcode.MAX: max,
}


def _to_odd(near: Value, error: float) -> Value:
    """The neighbour of `near + error` whose last bit is set, from which a second rounding is still correct."""
    if error == 0 or not math.isfinite(near) or int(near.view(f"u{near.itemsize}")) & 1:
        return near
    return np.nextafter(near, type(near)(math.copysign(math.inf, error)))


def _fma(a: Value, b: Value, c: Value) -> Value:
    if not (math.isfinite(a) and math.isfinite(b) and a and b):
        return a * b + c
    if not math.isfinite(c):
        return c
    if type(a) is np.float32:
        product = float(a) * float(b)  # exact
        near = product + float(c)
        return np.float32(_to_odd(np.float64(near), math.fsum((product, c, -near))))
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return np.float64(exact)
    except OverflowError:
        return np.float64(math.inf if exact > 0 else -math.inf)


def _dot(code: Opcode, type_: ir.Type) -> Operation:
    def elements(word: int, element: ir.Type) -> list[Value]:
        held = np.array([word], np.uint32).view(dtype_of(element))
        return list(held.astype(np.float32) if element.is_float else held.tolist())

    def dot(total: Value, left: int, right: int) -> Value:
        for a, b in zip(*map(elements, (left, right), DOTS[code]), strict=True):
            total = _fma(a, b, total) if type_.is_float else type_.wrap(total + a * b)
        return total

    return dot


def _in_higher_precision(function: Operation) -> Operation:
    def rounded(*args: Value) -> Value:
        narrow = type(args[0])
        return narrow(function(*map(np.float64 if narrow is np.float32 else np.longdouble, args)))

    return rounded


_FLOAT: dict[Opcode, Operation] = {
    Opcode.ADD: operator.add,
    Opcode.SUB: operator.sub,
    Opcode.MUL: operator.mul,
    Opcode.DIV: operator.truediv,
    Opcode.FLOORDIV: operator.floordiv,
    Opcode.MOD: operator.mod,
    Opcode.NEG: operator.neg,
    Opcode.ABS: abs,
    Opcode.MIN: lambda a, b: a if a < b or a != a else b,
    Opcode.MAX: lambda a, b: a if a > b or a != a else b,
    Opcode.FMA: _fma,
    Opcode.MULADD: _fma,
    Opcode.ISNAN: math.isnan,
    Opcode.POW: _in_higher_precision(operator.pow),
    **{code: _in_higher_precision(rule) if code in ir.APPROXIMATE else rule for code, rule in FUNCTIONS.items()},
}


@cache
def _cast(source: ir.Type, target: ir.Type) -> Operation:
    if target.is_bool:
        return bool
    if target.is_integer:
        wrap = _wrapping(target)
        return _saturating(target) if source.is_float else lambda value: wrap(int(value))
    make: Operation = dtype_of(target).type
    if target == ir.BF16 and source != ir.F32:
        # Some releases of ml_dtypes go by way of f32, and so round twice.
        return lambda value: make(_odd_single(value))
    return make if source.is_float or target == ir.F64 else lambda whole: make(_odd_double(whole))


def _odd_double(whole: int) -> Value:
    near = np.float64(whole)
    return _to_odd(near, whole - int(near))


def _odd_single(value: Value) -> Value:
    wide = _odd_double(value) if isinstance(value, int) else np.float64(value)
    near = np.float32(wide)
    return _to_odd(near, wide - near)


def _saturating(target: ir.Type) -> Operation:
    lowest, highest = target.lowest, target.highest
    return lambda value: 0 if value != value else int(min(max(float(value), lowest), highest))


def _bitcast(source: ir.Type, target: ir.Type) -> Operation:
    def reinterpret(value: Value) -> Value:
        cell = np.array(value, dtype_of(source)).view(dtype_of(target))
        return cell[()] if target.is_float else cell.item()

    return reinterpret
