"""Describes NumPy and DLPack arrays in one way, without copying them."""

import ctypes
from enum import IntEnum
from math import prod
from typing import Any, NamedTuple

import numpy as np

from lanewise.errors import KernelError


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


def host_view(array: Any) -> ArrayView:
    """An array that the CPU can address."""
    if isinstance(array, np.ndarray):
        dtype, shape, strides, cpu = array.dtype, array.shape, array.strides, (DeviceType.CPU, 0)
        name = _numpy_name(dtype)
        return ArrayView(array.ctypes.data, name, dtype.itemsize, shape, strides, array.flags.writeable, cpu, array)
    view = dlpack_view(array)
    if view.device[0] not in (DeviceType.CPU, DeviceType.CUDA_HOST, DeviceType.CUDA_MANAGED):
        raise KernelError(f"it is on a device (DLPack type {view.device[0]}), but the kernel runs on the CPU")
    return view


def dlpack_view(array: Any, stream: int | None = None) -> ArrayView:
    """An array on any device. Its producer makes it safe to use on `stream`, numbered as DLPack numbers streams."""
    if not hasattr(array, "__dlpack__"):
        raise KernelError(f"it must be a NumPy array or have __dlpack__, but is a {type(array).__name__}")
    # The capsule is left unconsumed, so that dropping it releases the tensor.
    capsule = _export(array, stream)
    if _capsule_is(capsule, b"dltensor_versioned"):
        managed = _VersionedTensor.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
        tensor, writable = managed.tensor, not managed.flags & (_READ_ONLY | _IS_COPY)
    else:
        tensor, writable = _Tensor.from_address(_capsule_pointer(capsule, b"dltensor")), True
    shape = tuple(tensor.shape[: tensor.ndim])
    steps = tensor.strides[: tensor.ndim] if tensor.strides else [prod(shape[k + 1 :]) for k in range(len(shape))]
    itemsize, address = tensor.bits // 8, (tensor.data or 0) + tensor.byte_offset
    strides, device = tuple(step * itemsize for step in steps), (tensor.device_type, tensor.device_id)
    return ArrayView(address, _dlpack_name(tensor), itemsize, shape, strides, writable, device, capsule)


def _export(array: Any, stream: int | None) -> object:
    # PyTorch exports a lazily negated tensor's memory as it lies, without the sign.
    if hasattr(array, "is_neg") and array.is_neg():
        raise KernelError("it is lazily negated; call resolve_neg() on it")
    try:
        try:
            return array.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:  # a producer from before DLPack 1.0
            return array.__dlpack__(stream=stream)
    except (BufferError, RuntimeError) as error:
        raise KernelError(f"it cannot be shared through DLPack: {error}") from error


def _numpy_name(dtype: np.dtype[Any]) -> str:
    if dtype.type.__name__ == "bfloat16" and dtype.isnative:
        return "bf16"
    if dtype.isnative and issubclass(dtype.type, np.integer | np.floating) and dtype.kind in "iuf":
        return f"{dtype.kind}{8 * dtype.itemsize}"
    return str(dtype)


def _dlpack_name(tensor: "_Tensor") -> str:
    kind = {0: "i", 1: "u", 2: "f", 4: "bf", 5: "complex", 6: "bool"}.get(tensor.code, f"type {tensor.code} of width ")
    name = "bool" if (kind, tensor.bits) == ("bool", 8) else f"{kind}{tensor.bits}"
    return name if tensor.lanes == 1 else f"{name}x{tensor.lanes}"


class _Tensor(ctypes.Structure):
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


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_READ_ONLY, _IS_COPY = 1, 2
_capsule_is = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
