"""Calls compiled kernels from Python. It needs only NumPy."""

from lanewise.runtime.arrays import ArrayView, DeviceType, as_ndarray, dlpack_view, host_view
from lanewise.runtime.binding import Arguments, Binder, refusal
from lanewise.runtime.library import host_callable, load_library, open_library

__all__ = [
    "Arguments",
    "ArrayView",
    "Binder",
    "DeviceType",
    "as_ndarray",
    "dlpack_view",
    "host_callable",
    "host_view",
    "load_library",
    "open_library",
    "refusal",
]
