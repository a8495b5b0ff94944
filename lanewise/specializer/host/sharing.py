"""Finds the arrays of a call that are the same memory."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from lanewise.errors import KernelError
from lanewise.runtime.arrays import Array
from lanewise.runtime.staging import identity, overlap
from lanewise.status import Status


class Sharing(NamedTuple):
    """Arrays go by their position."""

    same: dict[int, int]  # those that are an earlier one again
    spans: dict[int, int]  # those that overlap in some other way, with the first of their group


APART = Sharing({}, {})


def sharing_of(arrays: Sequence[Array]) -> Sharing:
    groups, same = list(range(len(arrays))), dict[int, int]()
    for (first, a), (second, b) in combinations(enumerate(arrays), 2):
        if identity(a) == identity(b) and a.flags.writeable == b.flags.writeable:
            same.setdefault(second, first)
        elif overlap(a, b):
            if a.dtype != b.dtype or any(
                step % a.itemsize for step in (_address(a) - _address(b), *a.strides, *b.strides)
            ):
                raise KernelError("two arrays overlap, and their elements do not line up", Status.OVERLAP)
            low, high = sorted((groups[first], groups[second]))
            groups = [low if group == high else group for group in groups]
    spans = {at: group for at, group in enumerate(groups) if groups.count(group) > 1}
    return Sharing({at: first for at, first in same.items() if at not in spans}, spans)


def shares(a: Array, b: Array) -> bool:
    return np.may_share_memory(a, b) and overlap(a, b)


def span(*arrays: Array) -> Array:
    """One row of elements from the lowest address of some arrays to their highest."""
    low, high = min(byte_bounds(array)[0] for array in arrays), max(byte_bounds(array)[1] for array in arrays)
    anchor = max(arrays, key=lambda array: array.flags.writeable)
    size = anchor.itemsize
    first = as_strided(anchor, (2,), (low - _address(anchor),))[1:]
    return as_strided(first, ((high - low) // size,), (size,))


def offset(array: Array, row: Array) -> int:
    return (_address(array) - _address(row)) // row.itemsize


def _address(array: Array) -> int:
    return array.ctypes.data
