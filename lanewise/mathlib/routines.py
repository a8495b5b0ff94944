"""Finds the routines in the `.lw` files beside this one. A file is written once and read for each type."""

import math
import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from lanewise import ir

_FLOAT_FILES = (
    *("bits", "exponential", "logarithm", "power", "roots", "trigonometric", "angles", "hyperbolic", "error"),
    *("division", "fused"),
)


def _float_constants(real: ir.Type) -> dict[str, int | float]:
    mantissa, bias = (23, 127) if real == ir.F32 else (52, 1023)
    return {
        "MANTISSA": mantissa,
        "BIAS": bias,
        "SIGN": -(1 << real.bits - 1),
        "SMALLEST_BITS": 1 << mantissa,
        "INF_BITS": 2 * bias + 1 << mantissa,
        "ROUNDER": 1.5 * 2**mantissa,
        "LN2": math.log(2),
        "LOG2_E": math.log2(math.e),
        "LOG10_E": math.log10(math.e),
        "SAFELY_NORMAL": 2.0 ** (mantissa + 3 - bias),  # even the rounding error of such a number is normal
        "FAR": 8.0 ** (bias // 4),
        "FAR_ROOT": 2.0 ** (bias // 4),
        "INVERSE_CUBE_ROOT_BITS": int((4 * bias / 3 - 0.0662) * 2 ** (mantissa + 32 - real.bits)),
        "ERFC_LIMIT": 10.2 if real == ir.F32 else 27.3,  # where it rounds to 0
        "ERF_LIMIT": 3.925 if real == ir.F32 else 6.0,  # where the routine gives exactly 1
        "REDUCTION_LIMIT": 2.0**17 if real == ir.F32 else 2.0**20,
    }


def _integer_constants(whole: ir.Type) -> dict[str, int | float]:
    return {
        "SIGNED": whole.is_signed,
        "LOWEST": whole.lowest,
        "HIGHEST": whole.highest,
        "BEYOND": whole.highest + 1.0,
        "EACH_BYTE": (1 << whole.bits) // 255,
    }


@cache
def routines(type_: ir.Type, has_fma: bool) -> Mapping[str, ir.Function]:
    """The routines of an integer or float type; bf16 stands for both storage types."""
    from lanewise.frontend import parse_library

    if type_.is_storage:
        return parse_library(_read("storage"), {})
    names = (f"fitted_{type_}", *_FLOAT_FILES) if type_.is_float else ("integer",)
    aliases = {"real": str(type_), "whole": str(type_), "sint": f"i{type_.bits}", "uint": f"u{type_.bits}"}
    generic = r"\b(real|sint|uint)\b" if type_.is_float else r"\b(whole|uint)\b"
    source = re.sub(generic, lambda alias: aliases[alias[0]], "\n".join(map(_read, names)))
    constants = _float_constants(type_) if type_.is_float else _integer_constants(type_)
    return parse_library(source, {"BITS": type_.bits, "HAS_FMA": has_fma, **constants})


def _read(name: str) -> str:
    return files(__package__).joinpath(f"{name}.lw").read_text(encoding="utf-8")
