"""Operations on constants, with exactly the result that run time gives."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from lanewise.ir import APPROXIMATE, BOOL, COMPARISONS, F32, Const, Expr, Op, Opcode, Type, build
from lanewise.ir.functions import FUNCTIONS

_Rule = Callable[..., Any]

_ANY_TYPE: dict[Opcode, _Rule] = {
    Opcode.ADD: operator.add,
    Opcode.SUB: operator.sub,
    Opcode.MUL: operator.mul,
    Opcode.NEG: operator.neg,
    Opcode.ABS: abs,
    Opcode.EQ: operator.eq,
    Opcode.NE: operator.ne,
    Opcode.LT: operator.lt,
    Opcode.LE: operator.le,
    Opcode.GT: operator.gt,
    Opcode.GE: operator.ge,
}

# A count or an exponent is capped where a larger one could not bring the result back within 64 bits.
_INTEGER: dict[Opcode, _Rule] = _ANY_TYPE | {
    Opcode.FLOORDIV: lambda a, b: a // b if b else 0,
    Opcode.MOD: lambda a, b: a % b if b else 0,
    Opcode.QUOT: lambda a, b: math.trunc(Fraction(a, b)) if b else 0,
    Opcode.REM: lambda a, b: a - b * math.trunc(Fraction(a, b)) if b else 0,
    Opcode.POW: lambda a, b: a ** min(b, 66 + b % 2) if b >= 0 else 0,
    Opcode.SHL: lambda a, b: a << min(b, 65) if b >= 0 else 0,
    Opcode.SHR: lambda a, b: a >> (min(b, 65) if b >= 0 else 65),
    Opcode.AND: operator.and_,
    Opcode.OR: operator.or_,
    Opcode.XOR: operator.xor,
    Opcode.NOT: operator.invert,
    Opcode.MIN: min,
    Opcode.MAX: max,
    Opcode.POPCOUNT: int.bit_count,
}


def _fma(a: float, b: float, c: float) -> float:
    if not all(map(math.isfinite, (a, b, c))):
        return c if math.isfinite(a) and math.isfinite(b) else a * b + c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact) if exact else a * b + c
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


_FLOAT: dict[Opcode, _Rule] = _ANY_TYPE | {
    Opcode.DIV: operator.truediv,
    Opcode.FLOORDIV: operator.floordiv,
    Opcode.MOD: operator.mod,
    Opcode.POW: operator.pow,
    Opcode.MIN: np.minimum,
    Opcode.MAX: np.maximum,
    Opcode.FMA: _fma,
    Opcode.ISNAN: np.isnan,
    **FUNCTIONS,
}
_LEFT_TO_RUN_TIME = APPROXIMATE | {Opcode.POW, Opcode.FMA}


def exact_integer(code: Opcode, *numbers: int) -> bool | int:
    """Arithmetic on literals, which does not wrap: the caller checks the result's size."""
    result: int = _INTEGER[code](*numbers)
    return result


def operation(code: Opcode, *args: Expr, weak: bool = False) -> Expr:
    """The operation, or its value. Only `weak` constants fold where each target has its own last bits."""
    whole = build.op(code, *args)
    constants = [arg for arg in args if isinstance(arg, Const)]
    if len(constants) < len(args):
        return whole
    type_ = args[0].type
    if not type_.is_float:
        return (
            _integer_result(whole, [build.integer_value(arg) or 0 for arg in constants]) if code in _INTEGER else whole
        )
    if code not in _FLOAT or (code in _LEFT_TO_RUN_TIME and not weak):
        return whole
    with np.errstate(all="ignore"):
        return build.const(_FLOAT[code](*map(_scalar, constants)), whole.type)


def _integer_result(whole: Op, numbers: list[int]) -> Const:
    if whole.code is Opcode.POW and numbers[1] >= 0:
        return build.const(pow(numbers[0], numbers[1], 1 << 64), whole.type)
    if whole.type == BOOL and whole.code not in COMPARISONS:
        return build.const(_INTEGER[whole.code](*map(int, numbers)) & 1, BOOL)
    return build.const(_INTEGER[whole.code](*numbers), whole.type)


def _dtype(type_: Type) -> np.dtype[Any]:
    return np.dtype("?" if type_.is_bool else f"{type_.kind}{type_.itemsize}")


def _scalar(constant: Const) -> Any:
    return _dtype(constant.type).type(constant.value)


def cast(value: Expr, type_: Type) -> Expr:
    if value.type == type_ or not isinstance(value, Const) or isinstance(value.value, tuple):
        return build.cast(value, type_)
    number = value.value
    if type_.is_storage:
        # There are no 16-bit constants; f32 is the source that every target converts from directly.
        single = cast(value, F32)
        return build.cast(single if isinstance(single, Const) and single.value == number else value, type_)
    if type_.is_float:
        with np.errstate(all="ignore"):
            return Const(float(_scalar(value).astype(_dtype(type_))), type_)
    if type_.is_integer and value.type.is_float:
        number = 0 if math.isnan(number) else min(max(number, type_.lowest), type_.highest)
    return build.const(number, type_)


def bitcast(value: Expr, type_: Type) -> Expr:
    if value.type == type_:
        return value
    if isinstance(value, Const) and not type_.is_storage:
        number = _scalar(value).view(_dtype(type_)).item()
        if not math.isnan(number) and not math.isnan(_scalar(value)):  # a constant keeps no NaN payload
            return Const(number, type_)
    return Op(Opcode.BITCAST, (value,), type_)
