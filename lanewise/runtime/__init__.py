"""Calls compiled kernels from Python. It needs only NumPy."""

from lanewise.runtime.arrays import ArrayView, DeviceType, as_ndarray, dlpack_view, host_view
from lanewise.runtime.binding import Arguments, Binder, refusal
from lanewise.runtime.library import host_callable, load_library, open_library
from lanewise.runtime.loaded import LoadedKernel
from lanewise.runtime.table import SignatureTable, signature_of

__all__ = [
    "Arguments",
    "ArrayView",
    "Binder",
    "DeviceType",
    "LoadedKernel",
    "SignatureTable",
    "as_ndarray",
    "dlpack_view",
    "host_callable",
    "host_view",
    "load_library",
    "open_library",
    "refusal",
    "signature_of",
]
