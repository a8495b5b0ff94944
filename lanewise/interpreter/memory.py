"""Buffers at run time."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from lanewise.errors import KernelError
from lanewise.interpreter.numbers import Value
from lanewise.status import Status

Array: TypeAlias = NDArray[Any]


class Cells(NamedTuple):
    """The memory under a parameter or a local buffer, from its first element to its last."""

    flat: Array
    read: Callable[[int], Value]
    write: Callable[[int, Value], None]


class Window(NamedTuple):
    """A buffer or a view: a layout over cells."""

    name: str
    cells: Cells
    offset: int
    shape: Sequence[int]
    strides: Sequence[int]

    def position(self, indices: Sequence[int]) -> int:
        at = self.offset
        for index, extent, stride in zip(indices, self.shape, self.strides, strict=True):
            if not 0 <= index < extent:
                raise KernelError(f"{self.name}{list(indices)} is outside {list(self.shape)}", Status.OUT_OF_BOUNDS)
            at += index * stride
        if not 0 <= at < len(self.cells.flat):
            raise KernelError(f"the view {self.name} reaches outside its buffer", Status.BAD_VIEW)
        return at


def footprint(shape: Sequence[int], strides: Sequence[int]) -> int:
    """How many elements lie from a buffer's first to its last."""
    return 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)) if all(shape) else 0


def element_strides(array: Array) -> list[int]:
    return [stride // array.itemsize for stride in array.strides]


def flattened(array: Array) -> Array:
    """The array's memory, with any gaps between its elements."""
    return as_strided(array, (footprint(array.shape, element_strides(array)),), (array.itemsize,))


def cells_of(flat: Array) -> Cells:
    is_float = not (np.issubdtype(flat.dtype, np.integer) or flat.dtype == bool)
    return Cells(flat, flat.__getitem__ if is_float else flat.item, flat.__setitem__)
