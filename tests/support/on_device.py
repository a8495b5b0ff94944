"""Runs kernels on a real CUDA device, from artifacts that may have been built on another machine."""

import hashlib
import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from lanewise_cuda.loader import load

import lanewise
from lanewise.result import Result

TARGET = os.environ.get("LANEWISE_TEST_GPU", "cuda:sm_90")


@cache
def has_gpu():
    try:
        import cupy

        return cupy.cuda.runtime.getDeviceCount() > 0
    except (ImportError, RuntimeError):
        return False


def built(source, options=None, emit=("cubin", "launch"), target=TARGET):
    """The kernel's result; skips the test if there is no GPU.

    With LANEWISE_TEST_PREBUILT set, results are kept in that folder, even without a GPU, and never built again.
    """
    store = os.environ.get("LANEWISE_TEST_PREBUILT")
    folder = store and Path(store, hashlib.sha256(repr((source, options, emit, target)).encode()).hexdigest()[:16])
    if folder and folder.exists():
        result = Result.read(folder)
    elif folder or has_gpu():
        result = lanewise.compile(source, target=target, options=options, emit=emit, cache=False)
        if folder:
            result.save(folder)
    if not has_gpu():
        pytest.skip("needs a CUDA device and CuPy")
    return result


def mirrored(result):
    """The kernel as a callable on NumPy arrays, whose alignment and overlaps it reproduces on the device."""
    import cupy

    kernel = load(result)

    def call(*args, **sizes):
        blocks = [
            _Block(cupy, low, high) for low, high in _extents([arg for arg in args if isinstance(arg, np.ndarray)])
        ]
        try:
            kernel(*(_on_device(cupy, arg, blocks) if isinstance(arg, np.ndarray) else arg for arg in args), **sizes)
        finally:
            cupy.cuda.runtime.deviceSynchronize()
            for block in blocks:
                block.copy_back()

    return call


def _extents(arrays):
    """The stretches of memory that the arrays cover."""
    merged = []
    for low, high in sorted(np.lib.array_utils.byte_bounds(array) for array in arrays if array.size):
        if merged and low < merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], high)
        else:
            merged.append([low, high])
    return merged


class _Block:
    """An allocation of its own that ends with the data, so that compute-sanitizer sees any overrun."""

    def __init__(self, cupy, low, high):
        self.low, self.high = low, high
        self.pointer = cupy.cuda.MemoryPointer(cupy.cuda.Memory(high - low + low % 256), low % 256)
        self.pointer.copy_from_host(low, high - low)

    def copy_back(self):
        self.pointer.copy_to_host(self.low, self.high - self.low)


def _on_device(cupy, array, blocks):
    is_brain_float = array.dtype.name == "bfloat16"
    dtype, address = np.uint16 if is_brain_float else array.dtype, array.ctypes.data
    if array.size:
        block = next(block for block in blocks if block.low <= address < block.high)
        mirror = cupy.ndarray(array.shape, dtype, block.pointer + (address - block.low), array.strides)
    else:
        mirror = cupy.empty(array.shape, dtype)
    if not is_brain_float:
        return mirror
    import torch

    return torch.from_dlpack(mirror).view(torch.bfloat16)
