"""Describes the arrays of any library in one way, without copying them."""

import ctypes
from enum import IntEnum
from importlib import import_module
from math import prod
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lanewise.errors import KernelError
from lanewise.runtime import dlpack
from lanewise.runtime.meaning import Unfit, check_value, export, is_writable

Array: TypeAlias = np.ndarray[Any, Any]

_NOTHING = np.empty(1, np.complex128)

_has_buffer = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object)(("PyObject_CheckBuffer", ctypes.pythonapi))


class DeviceType(IntEnum):
    """DLPack's numbers."""

    CPU = 1
    CUDA = 2
    CUDA_HOST = 3
    OPENCL = 4
    CUDA_MANAGED = 13


class ArrayView(NamedTuple):
    address: int
    dtype: str  # as in a signature (`f32`), or, for a type that kernels lack, any other name
    itemsize: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    writable: bool
    device: tuple[int, int]  # a DeviceType and the device's number
    owner: object  # keeps the memory alive


def as_ndarray(value: object) -> Array | None:
    """An array of any library as a plain ndarray, or None for what is no array, such as a list or a NumPy scalar.

    The result is on the value's own memory, or else a read-only copy. Raises KernelError for an array that is on a
    device, or is more than its memory. Autograd does not see a write through the result: see `announce_write`.
    """
    if type(value) is np.ndarray:
        return value
    if not may_be_array(value):
        return None
    if _is_dlpack(value):
        return _over(host_view(value))
    array = _offered(value)
    try:
        check_value(value)
        check_value(array)
    except Unfit as error:
        raise KernelError(str(error)) from None
    array = np.asarray(array)
    # `__array__` need not heed `copy=False`. But while one copy is alive, a second has another address.
    if array.flags.writeable and array.size and _offered(value).ctypes.data != array.ctypes.data:
        array = array.view()
        array.flags.writeable = False
    return array


def may_be_array(value: object) -> bool:
    """Whether it has one of the protocols. It is not asked to convert itself."""
    if isinstance(value, np.generic | type):
        return False
    return _is_dlpack(value) or _speaks_numpy(value) or bool(_has_buffer(ctypes.py_object(value)))


def host_view(value: Any) -> ArrayView:
    """An array that the CPU can address."""
    if _is_dlpack(value):
        view = dlpack_view(value)
        if view.device[0] not in (DeviceType.CPU, DeviceType.CUDA_HOST, DeviceType.CUDA_MANAGED):
            raise KernelError(f"it is on a device (DLPack type {view.device[0]}), but the kernel runs on the CPU")
        return view
    if (array := as_ndarray(value)) is None:
        kinds = "a NumPy array, or have __dlpack__, __array__ or the buffer protocol"
        raise KernelError(f"it must be {kinds}, but is a {type(value).__name__}")
    dtype, shape, strides, cpu = array.dtype, array.shape, array.strides, (DeviceType.CPU, 0)
    name = _numpy_name(dtype)
    return ArrayView(array.ctypes.data, name, dtype.itemsize, shape, strides, array.flags.writeable, cpu, array)


def dlpack_view(array: Any, stream: int | None = None) -> ArrayView:
    """An array on any device. Its producer makes it safe to use on `stream`, numbered as DLPack numbers streams."""
    if not hasattr(array, "__dlpack__"):
        raise KernelError(f"it must be a NumPy array or have __dlpack__, but is a {type(array).__name__}")
    capsule = _export(array, stream)
    tensor, writable = dlpack.managed(capsule).tensor, is_writable(array, capsule)
    shape = tuple(tensor.shape[: tensor.ndim])
    steps = tensor.strides[: tensor.ndim] if tensor.strides else [prod(shape[k + 1 :]) for k in range(len(shape))]
    itemsize, address = tensor.bits // 8, (tensor.data or 0) + tensor.byte_offset
    strides, device = tuple(step * itemsize for step in steps), (tensor.device_type, tensor.device_id)
    return ArrayView(address, _dlpack_name(tensor), itemsize, shape, strides, writable, device, capsule)


def _is_dlpack(value: object) -> bool:
    return hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray | type)


def _offered(value: Any) -> Array:
    """What an object gives by NumPy's protocols or the buffer protocol. A subclass is kept, as it may have a mask."""
    try:
        array: Array = np.asanyarray(value if _speaks_numpy(value) else memoryview(value))
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise KernelError(f"it cannot be made a NumPy array: {error}") from error
    return array


def _speaks_numpy(value: object) -> bool:
    return any(hasattr(value, name) for name in ("__array__", "__array_interface__", "__array_struct__"))


def _over(view: ArrayView) -> Array:
    """`numpy.from_dlpack` lacks bf16, and takes every array from before DLPack 1.0 as read-only."""
    dtype = import_module("ml_dtypes").bfloat16 if view.dtype == "bf16" else _NUMPY_TYPES.get(view.dtype)
    if dtype is None:
        raise KernelError(f"it holds {view.dtype}, which NumPy lacks")
    address = view.address or _NOTHING.ctypes.data  # an empty array may have none
    interface = {"version": 3, "typestr": f"|V{view.itemsize}", "data": (address, not view.writable)}
    interface |= {"shape": view.shape, "strides": view.strides}
    array: Array = np.asarray(SimpleNamespace(__array_interface__=interface, owner=view.owner)).view(dtype)
    return array


def _export(array: Any, stream: int | None) -> object:
    try:
        try:
            return export(array, stream=stream, max_version=(1, 0))
        except TypeError:  # a producer from before DLPack 1.0
            return export(array, stream=stream)
    except Unfit as error:
        raise KernelError(str(error)) from None
    except (BufferError, RuntimeError, TypeError) as error:
        raise KernelError(f"it cannot be shared through DLPack: {error}") from error


def _numpy_name(dtype: np.dtype[Any]) -> str:
    if dtype.type.__name__ == "bfloat16" and dtype.isnative:
        return "bf16"
    if dtype.isnative and issubclass(dtype.type, np.integer | np.floating) and dtype.kind in "iuf":
        return f"{dtype.kind}{8 * dtype.itemsize}"
    return str(dtype)


def _dlpack_name(tensor: dlpack.Tensor) -> str:
    kind = {0: "i", 1: "u", 2: "f", 4: "bf", 5: "complex", 6: "bool"}.get(tensor.code, f"type {tensor.code} of width ")
    name = "bool" if (kind, tensor.bits) == ("bool", 8) else f"{kind}{tensor.bits}"
    return name if tensor.lanes == 1 else f"{name}x{tensor.lanes}"


_NUMPY_TYPES = {_numpy_name(dtype): dtype for dtype in map(np.dtype, "?bBhHiIqQlLefdFD")}
