"""Describes NumPy and DLPack arrays in one way, without copying them."""

from enum import IntEnum
from math import prod
from typing import Any, NamedTuple

import numpy as np

from lanewise.errors import KernelError
from lanewise.runtime import dlpack
from lanewise.runtime.meaning import Unfit, check_value, export, is_writable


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
        try:
            check_value(array)
        except Unfit as error:
            raise KernelError(str(error)) from None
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
    capsule = _export(array, stream)
    tensor, writable = dlpack.managed(capsule).tensor, is_writable(array, capsule)
    shape = tuple(tensor.shape[: tensor.ndim])
    steps = tensor.strides[: tensor.ndim] if tensor.strides else [prod(shape[k + 1 :]) for k in range(len(shape))]
    itemsize, address = tensor.bits // 8, (tensor.data or 0) + tensor.byte_offset
    strides, device = tuple(step * itemsize for step in steps), (tensor.device_type, tensor.device_id)
    return ArrayView(address, _dlpack_name(tensor), itemsize, shape, strides, writable, device, capsule)


def _export(array: Any, stream: int | None) -> object:
    try:
        try:
            return export(array, stream=stream, max_version=(1, 0))
        except TypeError:  # a producer from before DLPack 1.0
            return export(array, stream=stream)
    except Unfit as error:
        raise KernelError(str(error)) from None
    except (BufferError, RuntimeError) as error:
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
