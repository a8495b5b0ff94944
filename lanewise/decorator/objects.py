"""How the kernel language writes a Python object: a number, a table, a type or one of its own functions."""

import sys

import numpy as np

from lanewise.ir.views import HIGHEST_RANK

_NUMPY_TYPES = {f"{kind}{bits}": f"{kind[0]}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)}
_NUMPY_TYPES |= {"float16": "f16", "float32": "f32", "float64": "f64", "bool": "bool"}
_DTYPES = _NUMPY_TYPES | {"bfloat16": "bf16"}
TYPE_NAMES = frozenset(_DTYPES.values())


def _same(names: str) -> dict[str, str]:
    return {name: name for name in names.split()}


_INVERSES = _same("acos acosh asin asinh atan atan2 atanh")
_MATH = _INVERSES | _same("cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 floor fmod hypot isfinite isinf isnan")
_MATH |= _same("log log10 log1p log2 sin sinh sqrt tan tanh trunc")
_ARRAYS = _MATH | _same("abs round signbit") | {"maximum": "max", "minimum": "min"}
_ARRAYS |= {f"arc{name[1:]}": name for name in _INVERSES}

# NumPy's `min` and `max` are left out because their second argument is an axis, and its `pow` keeps integers exact.
# Its `bitwise_count` drops the sign first, and PyTorch's `sign` of NaN is 0.
_SPELLINGS = {
    "builtins": _same("abs bool len max min pow range round"),
    "math": _MATH | _same("fma pow"),
    "ml_dtypes": {"bfloat16": "bf16"},
    "numpy": _ARRAYS | _NUMPY_TYPES | _same("sign transpose zeros") | {"rint": "round"},
    "scipy.special": _same("cbrt erf erfc exp2 expm1 log1p"),
    "torch": _ARRAYS | _same("rsqrt"),
}

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
_OPERATORS = (*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC), "neg", "abs", "eq", "ne", "lt", "le", "gt", "ge")


def builtin_name(value: object) -> str | None:
    """The language's name for a function or a type. A module that is not imported cannot have made `value`."""
    for module, spellings in _SPELLINGS.items():
        members = getattr(sys.modules.get(module), "__dict__", {})
        for name, spelling in spellings.items():
            if name in members and members[name] is value:
                return spelling
    return None


def number_text(value: object) -> str | None:
    """Python's numbers are literals. NumPy's keep their types, as they do in NumPy's arithmetic."""
    if isinstance(value, bool):
        return repr(value)
    if (type_name := builtin_name(type(value))) in TYPE_NAMES:
        return f"{type_name}({value.item()!r})"  # type: ignore[attr-defined]
    if isinstance(value, int) and _computes_as(int, value):
        return int.__repr__(value)
    if isinstance(value, float) and _computes_as(float, value):
        return float.__repr__(value)
    return None


def table_text(value: object, rank: int = 1) -> str | None:
    """An array, or nested tuples and lists of numbers. `rank` counts the levels so far: a list may hold itself."""
    if type(value) is np.ndarray and (type_name := _DTYPES.get(value.dtype.name)):
        return f"{type_name}({value.tolist()!r})"  # one of rank 0 becomes a number
    if not isinstance(value, tuple | list) or rank > HIGHEST_RANK:
        return None
    items = [number_text(item) or table_text(item, rank + 1) for item in value]
    return None if None in items else f"[{', '.join(filter(None, items))}]"


def _computes_as(base: type, value: object) -> bool:
    return all(getattr(type(value), f"__{name}__") is getattr(base, f"__{name}__") for name in _OPERATORS)
