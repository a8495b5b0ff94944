"""Reads DLPack's capsules. The `python` artifact holds a copy: use only NumPy and Python 3.9."""

from __future__ import annotations

import ctypes
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

READ_ONLY, IS_COPY = 1, 2


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Unversioned(ctypes.Structure):
    _fields_ = (("tensor", Tensor), ("context", ctypes.c_void_p), ("deleter", ctypes.c_void_p))
    flags = None


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", Tensor),
    )


class _Exchange(ctypes.Structure):
    """A library's C functions."""

    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("older", ctypes.c_void_p),
        ("managing", ctypes.c_void_p * 3),
        ("dltensor_from_py_object_no_sync", ctypes.c_void_p),
    )


_capsule_is = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def managed(capsule: object) -> _Versioned | _Unversioned:
    """It lives as long as the capsule, which is left unconsumed, so that dropping it releases the tensor."""
    if _capsule_is(capsule, b"dltensor_versioned"):
        return _Versioned.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
    return _Unversioned.from_address(_capsule_pointer(capsule, b"dltensor"))


def describer(kind: type) -> int | None:
    """The address of the C function that fills a Tensor from an array of that type, if its library has one."""
    capsule = getattr(kind, "__dlpack_c_exchange_api__", None)
    if not _capsule_is(capsule, b"dlpack_exchange_api"):
        return None
    functions = _Exchange.from_address(_capsule_pointer(capsule, b"dlpack_exchange_api"))
    return functions.dltensor_from_py_object_no_sync if functions.version[0] == 1 else None


def numpy_source(capsule: object) -> object:
    """The array that a capsule came from, if NumPy made it, or else None."""
    held = managed(capsule)
    return ctypes.cast(held.context, ctypes.py_object).value if held.deleter in _numpy_deleters() else None


@cache
def _numpy_deleters() -> set[int]:
    """They mark NumPy's capsules, whose context is the array. That is no promise of NumPy's, so it is tried first."""
    probe: Any = np.empty(1)
    capsules = [probe.__dlpack__()]
    with suppress(TypeError):  # NumPy from before DLPack 1.0
        capsules.append(probe.__dlpack__(max_version=(1, 0)))
    return {held.deleter for held in map(managed, capsules) if held.context == id(probe)}
