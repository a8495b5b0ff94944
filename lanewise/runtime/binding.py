"""Checks the arguments of a call against a signature, and infers the sizes. Every loader uses it."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from math import prod
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lanewise.abi.parameters import Extent, Parameter
from lanewise.errors import KernelError
from lanewise.runtime.arrays import Array, ArrayView, host_view
from lanewise.runtime.extents import evaluate, solve
from lanewise.runtime.meaning import Unfit, announce_write, check_value
from lanewise.status import Status

LAYOUTS_KEPT = 256

_OTHER_STRIDES = "give the parameter .strides() that fit, or on the CPU give load() or the decorator copy=True"

T = TypeVar("T")


class Arguments(NamedTuple):
    values: list[int | float]  # for the C ABI, in the signature's order; a buffer's is its address
    arrays: dict[str, ArrayView]  # hold on to these until the kernel has run
    sizes: dict[str, int]


class Binder:
    """`view` describes an array, or raises KernelError; a device's launcher passes its own."""

    def __init__(self, signature: Sequence[Parameter], view: Callable[[Any], ArrayView] = host_view) -> None:
        self.parameters = [entry for entry in signature if entry.kind != "size"]
        self.buffers = [entry for entry in signature if entry.kind == "buffer"]
        self._outputs = [entry.name for entry in self.buffers if entry.is_output]
        self._sizes = {entry.name: entry for entry in signature if entry.kind == "size"}
        self._bound = {name: entry.bound for name, entry in self._sizes.items() if entry.bound is not None}
        self._view = view
        self._layouts: dict[object, dict[str, int]] = {}

    def bind(self, args: Sequence[Any], named: Mapping[str, Any]) -> Arguments:
        """Parameters come by position or by name, sizes only by name. Outputs count as written. Raises KernelError."""
        given = self.by_name(args, named)
        arrays = {entry.name: self._array(entry, given[entry.name]) for entry in self.buffers}
        stated = self._stated(given)
        layout = (*stated.items(), *((array.shape, array.strides) for array in arrays.values()))
        if (sizes := self._layouts.get(layout)) is None:
            sizes = self._inferred(arrays, stated)
            make_room(self._layouts)
            self._layouts[layout] = sizes
        values = [
            arrays[entry.name].address if entry.kind == "buffer" else scalar(entry, given[entry.name])
            for entry in self.parameters
        ]
        for name in self._outputs:
            about(name, announce_write, given[name])
        return Arguments([*values, *sizes.values()], arrays, dict(sizes))

    def in_order(self, args: Sequence[Any], named: Mapping[str, Any]) -> tuple[tuple[Any, ...], dict[str, int]]:
        """The same call with every parameter by position, and the sizes that it states. Raises KernelError."""
        given = self.by_name(args, named)
        return tuple(given[entry.name] for entry in self.parameters), self._stated(given)

    def known_sizes(self, given: Mapping[str, Any]) -> dict[str, int]:
        """Those that are bound or stated."""
        return self._bound | self._stated(given)

    def _stated(self, given: Mapping[str, Any]) -> dict[str, int]:
        return {name: _size(name, given[name]) for name in self._sizes if name in given}

    def by_name(self, args: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments, in the order of the call. Raises KernelError."""
        names = [entry.name for entry in self.parameters]
        if len(args) > len(names):
            raise KernelError(f"the kernel takes {len(names)} arguments ({', '.join(names)}), not {len(args)}")
        given = dict(zip(names, args, strict=False))
        for name in named:
            if name in given:
                raise KernelError(f"{name} is given twice")
            if name not in names and name not in self._sizes:
                raise KernelError(f"the kernel has no {name}; it takes {', '.join([*names, *self._sizes])}")
        given.update(named)
        if missing := [name for name in names if name not in given]:
            raise KernelError(f"the call lacks {', '.join(missing)}")
        return given

    def _array(self, entry: Parameter, value: Any) -> ArrayView:
        array = about(entry.name, self._view, value)
        if not entry.shape:
            _check_pointee(entry, array)
        elif array.dtype != entry.dtype:
            raise KernelError(f"{entry.name} must hold {entry.dtype}, not {array.dtype}")
        elif not has_rank(entry, array.shape):
            raise KernelError(f"{entry.name} must have shape {_listed(entry.shape)}, not {_listed(array.shape)}")
        if entry.is_output and not array.writable:
            raise KernelError(
                f"{entry.name} is written by the kernel, but the array is read-only, or gives only a copy"
            )
        if array.address % array.itemsize and all(array.shape):
            raise KernelError(f"{entry.name} is not aligned to its elements", Status.MISALIGNED)
        return array

    def _inferred(self, arrays: Mapping[str, ArrayView], stated: Mapping[str, int]) -> dict[str, int]:
        extents: list[tuple[Extent, int]] = []
        strides: list[tuple[Extent, int]] = []
        idle_strides: list[tuple[Extent, int]] = []
        shaped = [entry for entry in self.buffers if entry.shape and arrays[entry.name].shape]
        for entry in shaped:
            array = arrays[entry.name]
            extents += zip(entry.shape, array.shape, strict=True)
            for axis, stride in enumerate(entry.strides):
                step = array.strides[axis] // array.itemsize
                if stride_counts(array, axis):
                    strides.append((stride, step))
                else:  # any value would do, but a likely one passes the kernel's asserts
                    idle_strides.append((stride, step if step > 0 else prod(array.shape[axis + 1 :])))
        sizes = self._bound | dict(stated)
        for equations in (extents, extents + strides, extents + strides + idle_strides):
            if len(sizes) < len(self._sizes):
                sizes = solve(equations, sizes)
        if missing := [name for name in self._sizes if name not in sizes]:
            raise KernelError(f"the arrays do not tell {', '.join(missing)}; pass it by name, as in {missing[0]}=8")
        sizes = {name: sizes[name] for name in self._sizes}
        for entry in shaped:
            _check_layout(entry, arrays[entry.name], sizes)
        return {name: _size(name, size) for name, size in sizes.items()}


def make_room(layouts: dict[Any, Any]) -> None:
    if len(layouts) >= LAYOUTS_KEPT:
        layouts.clear()


def refusal(status: int) -> KernelError:
    """The error for a kernel's non-zero status."""
    try:
        known = Status(status)
    except ValueError:
        return KernelError(f"the kernel returned the status {status}")
    return KernelError(f"the kernel returned {known.name}: {known.description}", known)


@cache
def integer_range(dtype: str) -> range:
    if dtype == "bool":
        return range(2)
    count = 1 << int(dtype[1:])
    return range(-count // 2, count // 2) if dtype[0] == "i" else range(count)


def about(name: str, step: Callable[[Any], T], value: Any) -> T:
    """Puts the argument's name in a refusal."""
    try:
        return step(value)
    except (KernelError, Unfit) as error:
        raise KernelError(f"{name}: {error}") from error


def has_rank(entry: Parameter, shape: Sequence[int]) -> bool:
    """A signature gives a buffer of rank 0 the shape [1]."""
    return len(shape) == len(entry.shape) or (not shape and entry.shape == (1,))


def stride_counts(array: ArrayView | Array, axis: int) -> bool:
    return array.shape[axis] > 1 and all(array.shape)


def _check_pointee(entry: Parameter, array: ArrayView) -> None:
    """A buffer with no shape is a bare pointer, as in LLVM IR, whose integers have no sign."""
    if entry.dtype not in ("void", array.dtype, array.dtype.replace("u", "i"), array.dtype.replace("bool", "i8")):
        raise KernelError(f"{entry.name} must hold {entry.dtype}, not {array.dtype}")
    dense = (prod(array.shape[axis + 1 :]) * array.itemsize for axis in range(len(array.shape)))
    if any(stride_counts(array, axis) and array.strides[axis] != step for axis, step in enumerate(dense)):
        raise KernelError(f"{entry.name} must be contiguous")


def _check_layout(entry: Parameter, array: ArrayView, sizes: Mapping[str, int]) -> None:
    def misfit(what: str, wanted: Sequence[Extent], found: Sequence[object]) -> KernelError:
        known = ", ".join(f"{name} = {size}" for name, size in sizes.items())
        where = f", where {known}" if any(isinstance(extent, str) for extent in wanted) else ""
        return KernelError(f"{entry.name} must have {what} {_listed(wanted)}{where}, but has {_listed(found)}")

    if tuple(evaluate(extent, sizes) for extent in entry.shape) != array.shape:
        raise misfit("shape", entry.shape, array.shape)
    for axis, stride in enumerate(entry.strides):
        if stride_counts(array, axis) and evaluate(stride, sizes) * array.itemsize != array.strides[axis]:
            found = [f"{step / array.itemsize:.17g}" for step in array.strides]
            raise KernelError(f"{misfit('element strides', entry.strides, found)}; {_OTHER_STRIDES}")


def _size(name: str, value: Any) -> int:
    size = _integer(name, value)
    if not 0 <= size < 1 << 63:
        raise KernelError(f"the size {name} must be from 0 to 2**63 - 1, but is {size}", Status.BAD_SIZE)
    return size


def scalar(entry: Parameter, value: Any) -> int | float:
    """A scalar argument as the C ABI takes it. Raises KernelError."""
    if entry.dtype in ("f32", "f64"):
        if type(value) is float:
            return value
        about(entry.name, check_value, value)
        if hasattr(value, "__float__") and not isinstance(value, str | np.complexfloating) and np.ndim(value) == 0:
            try:
                return float(value)
            except (OverflowError, TypeError, ValueError) as error:
                raise KernelError(f"{entry.name} does not fit {entry.dtype}: {error}") from error
        raise KernelError(f"{entry.name} must be a real number, not a {type(value).__name__}")
    number = _integer(entry.name, bool(value) if isinstance(value, np.bool_) else value)
    if number not in integer_range(entry.dtype):
        raise KernelError(f"{entry.name} = {number} does not fit {entry.dtype}")
    return number


def _integer(name: str, value: Any) -> int:
    about(name, check_value, value)
    try:
        return int(operator.index(value))
    except TypeError:
        raise KernelError(f"{name} must be an integer, not a {type(value).__name__}") from None


def _listed(extents: Sequence[object]) -> str:
    return f"[{', '.join(map(str, extents))}]"
