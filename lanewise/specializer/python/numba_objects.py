"""What Numba's objects stand for. They are known by their modules' names, so Numba is never imported."""

from collections.abc import Sequence
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from lanewise.specializer.code.faults import Refusal
from lanewise.specializer.numpy.values import Array, DType, Number, Value

_EQUIVALENTS = {"prange": range, "literal_unroll": tuple}


def equivalent(thing: Any) -> Any:
    """Python's or NumPy's object for one of Numba's scalar types and markers. Anything else stands for itself."""
    if type(thing).__module__ == "numba.core.types.scalars":
        return np.dtype(str(thing)).type
    if isinstance(thing, type | FunctionType) and (thing.__module__ or "").startswith("numba."):
        return _EQUIVALENTS.get(thing.__name__, thing)
    return thing


class Helper(NamedTuple):
    """A function under `njit` or `vectorize`."""

    function: Any  # the plain one
    signatures: list[list[DType | None]]  # as declared: the parameters' element types, then the result's
    is_ufunc: bool

    def types_for(self, values: Sequence[Value]) -> list[DType | None]:
        """Of the only signature, or else the first that takes the values exactly, or else without loss."""
        if len(self.signatures) <= 1:
            return self.signatures[0] if self.signatures else [None] * (len(values) + 1)
        for is_exact in (True, False):
            for types in self.signatures:
                if all(_takes(dtype, value, is_exact) for dtype, value in zip(types, values, strict=False)):
                    return types
        raise Refusal(f"no signature of `{self.function.__name__}` takes these arguments without loss")


def helper(thing: Any) -> Helper | None:
    if not type(thing).__module__.startswith("numba."):
        return None
    if type(thing).__name__ == "DUFunc":
        declared = [[np.dtype(code) for code in each.replace("->", "")] for each in thing.types if thing._frozen]
        return Helper(thing._dispatcher.py_func, [[*each] for each in declared], is_ufunc=True)
    if not hasattr(thing, "py_func"):
        return None
    if getattr(thing, "locals", None):
        raise Refusal(f"the `locals` of `{thing.py_func.__name__}` are not supported; cast the values in its body")
    given = [] if getattr(thing, "_can_compile", True) else thing.nopython_signatures
    return Helper(thing.py_func, [[*map(_element_type, (*x.args, x.return_type))] for x in given], is_ufunc=False)


def _element_type(type_: object) -> DType | None:
    found = equivalent(getattr(type_, "dtype", type_))
    return np.dtype(found) if isinstance(found, type) else None


def _takes(dtype: DType | None, value: Value, is_exact: bool) -> bool:
    if dtype is None or not isinstance(value, Number | Array):
        return True
    return value.dtype == dtype or (not is_exact and isinstance(value, Number) and np.can_cast(value.dtype, dtype))
