"""LLVM's spelling of types and constants."""

import struct
from functools import cache

from lanewise.ir import I64, Const, Type


@cache
def element_type(type_: Type) -> str:
    """f16 and bf16 travel as their bits."""
    if type_.is_bool:
        return "i1"
    return {32: "float", 64: "double"}[type_.bits] if type_.is_float and not type_.is_storage else f"i{type_.bits}"


def vector_of(element: str, lanes: int) -> str:
    return element if lanes == 1 else f"<{lanes} x {element}>"


@cache
def value_type(type_: Type) -> str:
    return vector_of(element_type(type_), type_.lanes)


def suffix(type_: Type) -> str:
    """What an overloaded intrinsic's name ends in."""
    element = f"f{type_.bits}" if type_.is_float and not type_.is_storage else element_type(type_)
    return element if type_.lanes == 1 else f"v{type_.lanes}{element}"


def constant(const: Const) -> str:
    type_ = const.type
    if type_ == I64:
        return str(const.value)
    element = element_type(type_)
    if isinstance(const.value, tuple):
        return "<" + f"{element} " + f", {element} ".join(map(str, const.value)) + ">"
    if type_.is_bool:
        scalar = "true" if const.value else "false"
    elif type_.is_storage:
        scalar = str(type_.stored_bits(const.value))
    elif type_.is_float:
        scalar = "0x" + struct.pack(">d", const.value).hex().upper()
    else:
        scalar = str(const.value)
    return scalar if type_.lanes == 1 else f"splat ({element} {scalar})"
