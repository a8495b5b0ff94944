"""Turns a call's arguments, and the arrays among a function's globals, into a kernel's parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from lanewise.decorator.bindings import Bindings
from lanewise.frontend.intervals import Interval
from lanewise.ir import I64, Expr, Var, build
from lanewise.runtime import as_ndarray
from lanewise.runtime.arrays import Array as NDArray
from lanewise.runtime.meaning import torch_of
from lanewise.runtime.table import SHORT_EXTENT
from lanewise.specializer.code.builder import Builder
from lanewise.specializer.code.faults import Refusal
from lanewise.specializer.code.printer import Printer
from lanewise.specializer.host.sharing import Sharing
from lanewise.specializer.numpy import memory, views
from lanewise.specializer.numpy.values import (
    Array,
    Axis,
    List,
    Number,
    Static,
    Storage,
    Value,
    constant,
    part_type,
    rebuilt,
)
from lanewise.specializer.python import numba_objects

_LONGEST_HINT, _LARGE_CALL = 32, 2000
_SIZES = Interval(0, 1 << 47)


class Parameter(NamedTuple):
    name: str
    annotation: str
    passed: str  # a Python expression


class Given(NamedTuple):
    """An array of the caller's, by Python expressions."""

    original: str
    plain: str  # as an ndarray
    root: str  # as an ndarray with the axes of its storage
    value: Array
    is_tensor: bool = False
    is_direct: bool = False  # the kernel is given a tensor, and so tells autograd of its writes


@dataclass
class Arguments:
    """`sharing` says which arrays are the same memory, by the order in which they are met."""

    builder: Builder
    bindings: Bindings
    sharing: Sharing
    parameters: list[Parameter] = field(default_factory=list)
    arrays: list[Given] = field(default_factory=list)
    integers: dict[Var, str] = field(default_factory=dict)  # those that Python knows before the call
    sizes: set[Var] = field(default_factory=set)  # those that may stand in an annotation
    setup: list[str] = field(default_factory=list)
    namespace: dict[str, Any] = field(default_factory=dict)
    torch: Any = None  # the module, if an argument is one of its tensors
    _globals: dict[int, Value] = field(default_factory=dict)
    _spans: dict[int, Storage] = field(default_factory=dict)
    _samples: dict[Var, int] = field(default_factory=dict)  # integers and extents, as this call has them
    _largest: int = 0  # of the arrays' sizes

    def short_sizes(self) -> dict[str, int]:
        """The windows and rows that are short in this call, for the cost models. A small call may be only a warm-up.

        They are rounded up to powers of two, so that like calls share an entry of the cache.
        """
        if max([self._largest, *self._samples.values()]) < _LARGE_CALL:
            return {}
        return {var.name: 1 << (n - 1).bit_length() for var, n in self._samples.items() if 1 < n <= _LONGEST_HINT}

    @property
    def are_written(self) -> bool:
        return any(given.value.storage.writes for given in self.arrays)

    def held(self, thing: object) -> str:
        """A name under which the generated Python finds an object."""
        self.namespace[name := f"held{len(self.namespace)}"] = thing
        return name

    def argument(self, value: Any, host: str, hint: str) -> Value:
        if isinstance(value, tuple):
            items = [self.argument(item, f"{host}[{at}]", f"{hint}[{at}]") for at, item in enumerate(value)]
            return rebuilt(value, items)
        if isinstance(sample := constant(value), Number):
            halves = [host] if len(sample.parts) == 1 else [f"{host}.real", f"{host}.imag"]
            parts = tuple(self._scalar(hint, sample.expr, half) for half in halves)
            if sample.expr.type.is_integer:
                self._samples[parts[0]] = int(value)
            return Number(parts, sample.is_weak)
        if isinstance(value, np.matrix):
            raise Refusal(f"`{hint}` is a matrix, whose `*` is not an array's; pass `np.asarray(...)`", "bad-parameter")
        if (array := as_ndarray(value)) is not None:
            self.torch = self.torch or torch_of(value)
            return self._array(array, value, host, hint, is_fixed=False)
        if value is None or isinstance(value, str | np.dtype) or callable(value):
            return Static(numba_objects.equivalent(value))
        advice = "; pass `np.array(...)` or a tuple" if isinstance(value, list) else ""
        advice = "; make the method static, and pass it the arrays" if hint == "self" else advice
        raise Refusal(
            f"`{hint}` is a {type(value).__name__}, which is not supported as an argument{advice}", "bad-parameter"
        )

    def outside(self, value: Any, name: str) -> Value:
        """A global or a default. An array is passed at each call, so that a change to its elements is seen."""
        if isinstance(value, np.ndarray):
            if id(value) not in self._globals:
                self._globals[id(value)] = self._array(
                    np.asarray(as_ndarray(value)), value, self.held(value), name, is_fixed=True
                )
            return self._globals[id(value)]
        if isinstance(value, tuple | list):
            if isinstance(value, list):
                self.bindings.watch(value)
            return rebuilt(List() if isinstance(value, list) else value, [self.outside(item, name) for item in value])
        return constant(value if isinstance(value, Enum) else numba_objects.equivalent(value))

    def _scalar(self, hint: str, like: Expr, host: str) -> Var:
        builder, var = self.builder, self.builder.variable(hint, like.type)
        builder.births[var] = 0  # a global may be met inside a loop
        self.parameters.append(Parameter(var.name, str(var.type), host))
        if var.type.is_integer:
            self.integers[var] = host
        if var.type == I64 and not builder.is_careful:
            builder.ranges.hopes.add(var)
        return var

    def size(self, hint: str) -> Var:
        var = self.builder.variable(hint, I64)
        self.builder.births[var], self.builder.ranges.intervals[var] = 0, _SIZES
        return var

    def _array(self, array: NDArray, original: Any, host: str, hint: str, is_fixed: bool) -> Array:
        part_type(array.dtype)
        at, plain = len(self.arrays), host
        if type(original) is not np.ndarray:
            plain = f"as_ndarray({host})"
        extents: dict[int, Expr] = {
            axis: build.const(extent)
            for axis, extent in enumerate(array.shape)
            if is_fixed or extent == 1 or (axis == array.ndim - 1 and extent <= SHORT_EXTENT)
        }
        if at in self.sharing.same:
            given = self.arrays[self.sharing.same[at]]._replace(original=host, plain=plain)
        elif at in self.sharing.spans:
            given = self._in_span(array, host, plain, extents)
        else:
            given = self._apart(array, original, host, plain, hint, extents)
        self.arrays.append(given._replace(is_tensor=bool(torch_of(original))))
        return given.value

    def _apart(
        self, array: NDArray, original: Any, host: str, plain: str, hint: str, extents: Mapping[int, Expr]
    ) -> Given:
        """The kernel gets the array with its axes in the order of memory, and each of them rising."""
        builder, rank, root = self.builder, array.ndim, plain
        is_dense = array.flags.c_contiguous or array.flags.f_contiguous
        long = [axis for axis in range(rank) if array.shape[axis] > 1]
        falling = [] if is_dense else [axis for axis in long if array.strides[axis] < 0]
        units = [axis for axis in long if array.strides[axis] == array.itemsize]
        order = sorted(range(rank), key=lambda axis: axis in units[-1:])
        if is_dense:
            order = list(range(rank))[:: 1 if array.flags.c_contiguous else -1]
        if falling:
            root += f"[{', '.join('::-1' if axis in falling else ':' for axis in range(rank))}]"
        if order != sorted(order):
            root += ".T" if order == sorted(order)[::-1] else f".transpose({order})"
        if not rank:
            root += "[None]"
        shape = [extents[axis] if axis in extents else self.size(f"{hint.upper()}_N") for axis in order]
        is_direct, passed = array.dtype.kind != "c" and bool(torch_of(original)), host
        if root != (plain if is_direct else host):
            passed = f"root{len(self.arrays)}"
            view = f"{host}.permute({order})" if rank else f"{host}[None]"
            self.setup.append(f"{passed} = {view if is_direct else root}")
        root = root if is_direct else passed
        self.sizes |= {size for size in shape if isinstance(size, Var)}
        self.integers |= {size: f"{passed}.shape[{at}]" for at, size in enumerate(shape) if isinstance(size, Var)}
        self._samples |= {x: array.shape[axis] for axis, x in zip(order, shape, strict=True) if isinstance(x, Var)}
        self._largest = max(self._largest, array.size)
        storage = self._storage(hint, array, shape or [build.ONE])
        storage.is_dense, layout = is_dense, ""
        if not is_dense:
            unit, halves = ("2", ["1"]) if array.dtype.kind == "c" else ("1", [])
            steps = [
                unit if axis in units[-1:] or axis not in long else self.size(f"{hint.upper()}_STEP").name
                for axis in order
            ]
            layout = f".strides({', '.join([*steps, *halves])})"
        self.declare(storage, passed, layout)
        value = views.permuted(memory.whole(storage), [order.index(axis) for axis in range(rank)])
        with builder.inside([]):
            for axis in falling:
                value = views.flipped(builder, value, axis)
        return Given(host, plain, root, value, is_direct=is_direct)

    def _in_span(self, array: NDArray, host: str, plain: str, extents: Mapping[int, Expr]) -> Given:
        """Arrays that overlap are views of one buffer that holds them all."""
        group = self.sharing.spans[len(self.arrays)]
        root = f"span{group}"
        if group not in self._spans:
            self._spans[group] = self._storage("shared", array, [self.size("SHARED_N")])
            self._spans[group].read_only = ""
            self.declare(self._spans[group], root, "")

        def number(hint: str, host: str) -> Var:
            self.builder.ranges.hopes.discard(var := self._scalar(hint, build.ZERO, host))
            return var

        axes = []
        for axis in range(array.ndim):
            extent = extents.get(axis) or number("extent", f"{plain}.shape[{axis}]")
            if isinstance(extent, Var):
                self.builder.ranges.intervals[extent] = _SIZES
            axes.append(Axis(extent, 0, number("step", f"{plain}.strides[{axis}] // {array.itemsize}")))
        start = number("start", f"offset({plain}, {root})")
        return Given(host, plain, root, Array(self._spans[group], (start,), tuple(axes)))

    def _storage(self, hint: str, array: NDArray, shape: list[Expr]) -> Storage:
        storage = memory.new_storage(self.builder, hint, array.dtype, shape)
        storage.is_argument, storage.birth, storage.depth = True, 0, 0
        storage.read_only = "" if array.flags.writeable else "assignment destination is read-only"
        storage.rivals = list({given.value.storage: None for given in self.arrays})
        for rival in storage.rivals:
            rival.rivals.append(storage)
        return storage

    def declare(self, storage: Storage, passed: str, layout: str = "", shape: list[Expr] | None = None) -> None:
        buffer = storage.buffer
        if storage.dtype.kind == "c":
            passed = f"{passed}[..., None].view('f{storage.dtype.itemsize // 2}')"
        extents = [*(shape or storage.shape), *buffer.shape[len(storage.shape) :]]
        self.parameters.append(Parameter(buffer.name, f"{buffer.dtype}[{Printer().listed(extents)}]{layout}", passed))
