"""The exact functions that are not plain operations on floats: tests, and those that keep an integer an integer."""

import ast
import math
from collections.abc import Callable

from lanewise.frontend import folding
from lanewise.frontend.arithmetic import Arithmetic
from lanewise.frontend.values import Value, literal
from lanewise.ir import F64, I8, I64, U8, Expr, Opcode, Type, build


def _as_number(value: Value) -> Value:
    return Value(folding.cast(value.expr, I64 if value.weak else I8), value.weak) if value.type.is_bool else value


def _as_float(value: Value) -> Expr:
    return value.expr if value.type.is_float else folding.cast(value.expr, F64)


def _against_inf(order: Opcode, value: Value) -> Value:
    size = folding.operation(Opcode.ABS, _as_float(value))
    return Value(folding.operation(order, size, build.const(math.inf, size.type)))


def _signbit(value: Value) -> Value:
    real = _as_float(value)
    bits = folding.bitcast(real, Type("i", real.type.bits))
    return Value(folding.operation(Opcode.LT, bits, build.const(0, bits.type)))


def _trunc(arithmetic: Arithmetic, node: ast.Call, value: Value) -> Value:
    return arithmetic.function(node, Opcode.TRUNC, value) if value.type.is_float else value


def _sign(arithmetic: Arithmetic, node: ast.Call, value: Value) -> Value:
    if value.type.is_float:
        return arithmetic.function(node, Opcode.SIGN, value)
    value = _as_number(value)
    if value.type.is_signed:
        value = arithmetic.operator(node, Opcode.MAX, value, literal(-1))
    return arithmetic.operator(node, Opcode.MIN, value, literal(1))


def _fmod(arithmetic: Arithmetic, node: ast.Call, *values: Value) -> Value:
    """On integers it is `%`, less the divisor where that has given the result the divisor's sign."""
    if any(value.type.is_float for value in values):
        return arithmetic.function(node, Opcode.FMOD, *values)
    builder = arithmetic.builder
    a, b = (Value(builder.reusable(value.expr), value.weak) for value in map(_as_number, values))
    floored = arithmetic.operator(node, Opcode.MOD, a, b)
    if min(builder.interval(a.expr).low, builder.interval(b.expr).low) >= 0:
        return floored
    dividend, divisor = (folding.cast(value.expr, floored.type) for value in (a, b))
    rest = floored.expr if build.integer_value(floored.expr) is not None else builder.snapshot(floored.expr)
    is_off = build.all_of([build.ne(rest, 0), build.lt(folding.operation(Opcode.XOR, dividend, divisor), 0)])
    return Value(build.select(is_off, folding.operation(Opcode.SUB, rest, divisor), rest), floored.weak)


def _popcount(arithmetic: Arithmetic, node: ast.Call, value: Value) -> Value:
    """The count acts as a literal, so that it neither wraps in a narrow type nor clashes with a u64."""
    if value.type.is_float:
        message = f"`{arithmetic.source.quote(node)}` needs an integer, not {value.kind}; use a cast or `bitcast`"
        raise arithmetic.source.error(node, "bad-operand", message)
    bits = folding.cast(value.expr, Type("u", max(value.type.bits, U8.bits)))
    return Value(folding.cast(folding.operation(Opcode.POPCOUNT, bits), I64), weak=True)


# Each with its number of arguments.
FUNCTIONS: dict[str, tuple[int, Callable[..., Value]]] = {
    "isinf": (1, lambda arithmetic, node, value: _against_inf(Opcode.EQ, value)),
    "isfinite": (1, lambda arithmetic, node, value: _against_inf(Opcode.LT, value)),
    "signbit": (1, lambda arithmetic, node, value: _signbit(value)),
    "trunc": (1, _trunc),
    "sign": (1, _sign),
    "fmod": (2, _fmod),
    "popcount": (1, _popcount),
}
