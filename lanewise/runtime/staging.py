"""Lets a kernel work on copies of the arrays whose layout it cannot take, and writes its outputs back."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import permutations
from typing import Any

import numpy as np

from lanewise.abi.parameters import Extent, Parameter
from lanewise.errors import LanewiseError
from lanewise.runtime.arrays import Array, as_ndarray, host_view
from lanewise.runtime.binding import about, has_rank, refusal, stride_counts
from lanewise.runtime.extents import evaluate, solve
from lanewise.runtime.meaning import announce_write
from lanewise.status import Status

_CACHE_LINE = 64
_OVERLAP_WORK = 100_000  # NumPy's exact test can take exponential time


def copies_for(
    buffers: Sequence[Parameter], given: Mapping[str, Any], known: Mapping[str, int], any_layout: bool
) -> dict[str, Array]:
    """Copies that fit the signature, by name, or none if copies would not mend the call. Raises KernelError.

    Without `any_layout`, an array is copied only if its signature would take it, but for the sign of a stride.
    """
    arrays = {entry.name: about(entry.name, as_ndarray, given[entry.name]) for entry in buffers}
    found = {entry: array for entry in buffers if (array := arrays[entry.name]) is not None}
    if len(found) < len(buffers) or not all(_has_only_layout_wrong(*each) for each in found.items()):
        return {}
    shaped = {entry: array for entry, array in found.items() if entry.shape and array.ndim}
    sizes = solve((each for entry in shaped for each in zip(entry.shape, found[entry].shape, strict=True)), known)
    from_extents, misfits = sizes, []
    for entry, array in shaped.items():
        is_reversed = any(step < 0 for _, step in _strides(entry, array))
        if not is_reversed and (fitted := _fitted(entry, array, sizes)) is not None:
            sizes = fitted
        elif any_layout or (is_reversed and _fitted(entry, array, from_extents) is not None):
            misfits.append(entry)
        else:
            return {}
    # The parameters that are given one view of an output share a copy, so that a kernel that works in place still does.
    written = {identity(array) for entry, array in shaped.items() if entry.is_output}
    group = {entry: view if (view := identity(array)) in written else entry for entry, array in shaped.items()}
    copied = [entry for entry in shaped if any(group[entry] == group[misfit] for misfit in misfits)]
    _check_overlap(found, copied)
    copies: dict[object, Array] = {}  # each is laid out for the parameter that leaves the least choice
    for entry in sorted(misfits, key=lambda entry: sum(_known(stride, sizes) is None for stride in entry.strides)):
        if group[entry] not in copies:
            if (layout := _layout(entry, found[entry], sizes)) is None:
                return {}
            strides, sizes = layout
            alignment = max(_CACHE_LINE, *(each.align for each in copied))
            copies[group[entry]] = _copied(found[entry], strides, alignment)
    return {entry.name: copies[group[entry]] for entry in copied}


@contextmanager
def writing_back(buffers: Sequence[Parameter], given: Mapping[str, Any], copies: Mapping[str, Array]) -> Iterator[None]:
    outputs = [entry.name for entry in buffers if entry.is_output and entry.name in copies]
    for name in outputs:
        about(name, announce_write, given[name])
    try:
        yield
    finally:
        for name in outputs:
            np.copyto(as_ndarray(given[name]), copies[name])  # type: ignore[arg-type]


def _has_only_layout_wrong(entry: Parameter, array: Array) -> bool:
    has_type = not entry.shape or (host_view(array).dtype == entry.dtype and has_rank(entry, array.shape))
    return has_type and (array.flags.writeable or not entry.is_output)


def _strides(entry: Parameter, array: Array) -> list[tuple[Extent, int]]:
    """Those that count: as the signature has them, and in bytes."""
    return [(stride, array.strides[axis]) for axis, stride in enumerate(entry.strides) if stride_counts(array, axis)]


def _fitted(entry: Parameter, array: Array, sizes: Mapping[str, int]) -> dict[str, int] | None:
    """The sizes, with those that this array's strides tell, even if they are negative."""
    if array.size and array.ctypes.data % array.itemsize:
        return None
    strides = _strides(entry, array)
    sizes = solve(((stride, step // array.itemsize) for stride, step in strides), sizes)
    return sizes if all(_known(stride, sizes) == step / array.itemsize for stride, step in strides) else None


def _known(stride: Extent, sizes: Mapping[str, int]) -> int | None:
    with suppress(LanewiseError):
        return evaluate(stride, sizes)
    return None


def _layout(entry: Parameter, array: Array, sizes: dict[str, int]) -> tuple[list[int], dict[str, int]] | None:
    """Strides in bytes for a copy, as dense as the signature allows, and the sizes with those that they fix."""
    steps, span = [0] * array.ndim, 1
    axes = [axis for axis in range(array.ndim) if stride_counts(array, axis)]
    for axis in sorted(axes, key=lambda axis: (_known(entry.strides[axis], sizes) is None, abs(array.strides[axis]))):
        sizes = solve([(entry.strides[axis], span)], sizes)
        if (step := _known(entry.strides[axis], sizes)) is None or step < 0:
            return None
        steps[axis] = step * array.itemsize
        span += (array.shape[axis] - 1) * step
    return (steps, sizes) if _nests(array, steps) else None


def _nests(array: Array, strides: Sequence[int]) -> bool:
    """Each stride steps over all the axes with a smaller one, so no two elements overlap."""
    span = array.itemsize
    for step, extent in sorted(zip(map(abs, strides), array.shape, strict=True)) if array.size else ():
        if extent > 1 and step < span:
            return False
        span += (extent - 1) * step
    return True


def _copied(array: Array, strides: Sequence[int], alignment: int) -> Array:
    """An output is copied too, since it keeps what the kernel does not write."""
    span = array.itemsize + sum((extent - 1) * step for extent, step in zip(array.shape, strides, strict=True))
    memory = np.empty(span + alignment, np.uint8)
    copy: Array = np.ndarray(array.shape, array.dtype, memory, -memory.ctypes.data % alignment, strides)
    np.copyto(copy, array)
    return copy


def _check_overlap(arrays: Mapping[Parameter, Array], copied: Sequence[Parameter]) -> None:
    """The kernel's own checks see only the copies."""
    if any(entry.is_output and not _nests(arrays[entry], arrays[entry].strides) for entry in copied):
        raise refusal(Status.OVERLAP)
    for a, b in permutations(arrays, 2):
        shares_copy = b in copied and identity(arrays[a]) == identity(arrays[b])
        if a in copied and (a.is_output or b.is_output) and not shares_copy and overlap(arrays[a], arrays[b]):
            raise refusal(Status.OVERLAP)


def overlap(a: Array, b: Array) -> bool:
    try:
        return bool(np.shares_memory(a, b, max_work=_OVERLAP_WORK))  # type: ignore[arg-type, unused-ignore]
    except np.exceptions.TooHardError:
        return True


def identity(array: Array) -> object:
    steps = (step for axis, step in enumerate(array.strides) if stride_counts(array, axis))
    return array.ctypes.data, array.dtype, array.shape, *steps
