"""The types that each operation takes and gives, and the values that each type holds."""

import math
import struct
from collections.abc import Callable
from functools import lru_cache

from lanewise.ir.dots import DOTS, WORD
from lanewise.ir.nodes import Const
from lanewise.ir.opcodes import APPROXIMATE, COMPARISONS, Opcode
from lanewise.ir.types import BF16, BOOL, F16, F32, F64, I32, I64, TYPES, U8, U16, U32, Type

_ELEMENTS = frozenset(TYPES.values())
_INTEGERS = frozenset(type_ for type_ in _ELEMENTS if type_.is_integer)
_FLOATS = frozenset({F32, F64})
_NUMBERS, _BITS = _INTEGERS | _FLOATS, _INTEGERS | {BOOL}

# How many operands an operation takes, and which element types. All of its operands have one type.
_UNIFORM: dict[Opcode, tuple[int, frozenset[Type]]] = {
    **dict.fromkeys((Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.FLOORDIV, Opcode.MOD, Opcode.POW), (2, _NUMBERS)),
    **dict.fromkeys((Opcode.NEG, Opcode.ABS), (1, _NUMBERS)),
    **dict.fromkeys((Opcode.MIN, Opcode.MAX, *COMPARISONS), (2, _NUMBERS | _BITS)),
    **dict.fromkeys((Opcode.AND, Opcode.OR, Opcode.XOR), (2, _BITS)),
    **dict.fromkeys((Opcode.SHL, Opcode.SHR, Opcode.QUOT, Opcode.REM), (2, _INTEGERS)),
    **dict.fromkeys((Opcode.ISNAN, Opcode.SIGN, Opcode.SQRT, *APPROXIMATE), (1, _FLOATS)),
    **dict.fromkeys((Opcode.FLOOR, Opcode.CEIL, Opcode.ROUND, Opcode.TRUNC), (1, _FLOATS)),
    **dict.fromkeys((Opcode.DIV, Opcode.FMOD, Opcode.COPYSIGN, Opcode.ATAN2, Opcode.HYPOT), (2, _FLOATS)),
    **dict.fromkeys((Opcode.FMA, Opcode.MULADD), (3, _FLOATS)),
    Opcode.POPCOUNT: (1, frozenset(type_ for type_ in _INTEGERS if not type_.is_signed)),
    Opcode.NOT: (1, _BITS),
}

# For each other operation: whether it gives the first type from operands of the rest.
_MIXED: dict[Opcode, tuple[int, Callable[..., bool]]] = {
    Opcode.CAST: (1, lambda result, value: result.lanes == value.lanes),
    Opcode.BITCAST: (1, lambda result, value: result.bits * result.lanes == value.bits * value.lanes),
    Opcode.TO_INT: (1, lambda result, x: result.is_integer and x.element in _FLOATS and result.lanes == x.lanes),
    Opcode.SPLAT: (1, lambda result, value: result.element == value),
    Opcode.EXTRACT: (2, lambda result, vector, lane: (result, lane) == (vector.element, I64)),
    Opcode.INSERT: (3, lambda result, vector, lane, value: (result, lane, value) == (vector, I64, vector.element)),
    Opcode.ANY: (1, lambda result, mask: result == mask.element == BOOL),
}

VECTOR_OPCODES = frozenset({Opcode.SPLAT, Opcode.EXTRACT, Opcode.INSERT, Opcode.ANY, Opcode.DISTANCE_U8})


def is_known(type_: Type) -> bool:
    return type_ in _ELEMENTS or (type_.lanes > 1 and type_.element in _ELEMENTS)


@lru_cache(maxsize=4096)
def is_typed(code: Opcode, result: Type, *operands: Type) -> bool:
    """Whether the operation takes operands of these types, and then gives `result`."""
    words = WORD.widened(result.lanes)
    if code in DOTS:
        totals = (F32,) if DOTS[code].left.is_float else (I32, U32)
        return result.element in totals and operands == (result, words, words)
    if code is Opcode.WORD:
        return result == words and operands in ((U8.widened(result.lanes),) * 4, (U16.widened(result.lanes),) * 2)
    if code in _MIXED:
        count, fits = _MIXED[code]
        return len(operands) == count and is_known(result) and fits(result, *operands)
    count, elements = _UNIFORM[code]
    if len(operands) != count or len(set(operands)) != 1 or operands[0].element not in elements:
        return False
    return result == (BOOL.widened(operands[0].lanes) if code in COMPARISONS or code is Opcode.ISNAN else operands[0])


def is_exact(const: Const) -> bool:
    """Whether a constant's type holds its value."""
    value, type_ = const.value, const.type
    if isinstance(value, tuple):
        return len(value) == type_.lanes and all(_holds(type_.element, lane) for lane in value)
    return _holds(type_.element, value)


def _holds(type_: Type, value: float) -> bool:
    if type_ not in _ELEMENTS or not isinstance(value, int | float):
        return False
    if not type_.is_float:
        return isinstance(value, int) and type_.lowest <= value <= type_.highest
    layout = ">d" if type_ == F64 else ">e" if type_ == F16 else ">f"
    try:
        packed = struct.pack(layout, value)
    except (OverflowError, struct.error):
        return False
    if type_ == BF16:
        packed = packed[:2] + bytes(2)
    return math.isnan(value) or struct.unpack(layout, packed)[0] == value
