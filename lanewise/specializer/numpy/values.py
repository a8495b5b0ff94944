"""What a Python expression can stand for while a function is specialized."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lanewise.frontend.intervals import Interval
from lanewise.ir import BOOL, F64, I64, TYPES, Buffer, Const, Expr, Type, Var, build
from lanewise.specializer.code.faults import Refusal
from lanewise.specializer.code.tree import Block, Place

DType: TypeAlias = np.dtype[Any]

_PART_TYPES: dict[DType, Type] = {
    np.dtype(bool): BOOL,
    **{np.dtype(f"{kind}{size}"): TYPES[f"{kind}{8 * size}"] for kind in "iu" for size in (1, 2, 4, 8)},
    **{np.dtype(code): TYPES[name] for code, name in [("f4", "f32"), ("f8", "f64"), ("c8", "f32"), ("c16", "f64")]},
}
_DTYPES = {(type_, dtype.kind == "c"): dtype for dtype, type_ in _PART_TYPES.items()}


def part_type(dtype: DType) -> Type:
    """Of a number, or of each half of a complex one."""
    if dtype not in _PART_TYPES:
        raise Refusal(f"{dtype} is not supported; convert it to float32, float64 or an integer type in native order")
    return _PART_TYPES[dtype]


class Overflow(NamedTuple):
    """An operation on narrow integers that NumPy wraps and Numba does not."""

    place: Place
    dtype: DType


@dataclass(frozen=True)
class Number:
    """A weak one is Python's own `bool`, `int`, `float` or `complex`, which takes the type of what it meets."""

    parts: tuple[Expr, ...]  # one, or the real and the imaginary
    is_weak: bool = False
    overflow: Overflow | None = None
    literals: Interval | None = None  # of a weak variable that only ever holds constants

    @property
    def expr(self) -> Expr:
        return self.parts[0]

    @property
    def dtype(self) -> DType:
        return _DTYPES[self.expr.type, len(self.parts) == 2]

    @property
    def constant(self) -> Any:
        """As a Python number, or None if it is known only at run time."""
        values: list[Any] = [part.value for part in self.parts if isinstance(part, Const)]
        return None if len(values) < len(self.parts) else complex(*values) if len(values) == 2 else values[0]


def integer(expr: Expr) -> Number:
    return Number((expr,), is_weak=True)


class Formula(NamedTuple):
    """How to compute an array that is not in memory."""

    element: Callable[[Sequence[Expr]], Number]
    reads: frozenset[Storage]
    cost: int  # roughly, in additions for each element


class Doubt(NamedTuple):
    """Of a copy that stands for what NumPy may have as a view. A write to either would tell the two apart."""

    originals: list[Storage]
    reason: str
    is_copy: Expr  # where this holds, NumPy has a copy too


@dataclass(eq=False)
class Storage:
    """The elements behind one or more arrays, in row-major order. A complex buffer has a last axis of 2."""

    dtype: DType
    shape: tuple[Expr, ...]
    buffer: Buffer
    flat: Buffer  # the same memory as one row
    place: Place
    birth: int
    depth: int
    site: Block = field(default_factory=list)  # where it is made, which stays empty as long as there is a formula
    formula: Formula | None = None
    writes: list[int] = field(default_factory=list)  # by the builder's clock
    is_argument: bool = False
    is_dense: bool = True
    read_only: str = ""  # why it cannot be written
    doubt: Doubt | None = None
    rivals: list[Storage] = field(default_factory=list)  # the other arguments, any of which may be the same memory
    taken_apart: set[Storage] = field(default_factory=set)  # those of them that the kernel relies on not being


class Axis(NamedTuple):
    extent: Expr
    root: int | None  # the storage's axis that it moves along
    step: Expr = build.ONE


@dataclass(frozen=True)
class Array:
    """A view of a storage, or with `is_flat`, of the storage as one row. No expression in it reads memory."""

    storage: Storage
    starts: tuple[Expr, ...]
    axes: tuple[Axis, ...]
    is_flat: bool = False
    half: int | None = None  # of a complex storage: 0 for the real parts, 1 for the imaginary

    @property
    def dtype(self) -> DType:
        return self.storage.dtype if self.half is None else _DTYPES[self.storage.buffer.dtype, False]

    @property
    def shape(self) -> tuple[Expr, ...]:
        return tuple(axis.extent for axis in self.axes)

    @property
    def ndim(self) -> int:
        return len(self.axes)

    @property
    def order(self) -> tuple[int, ...]:
        """The axes, from the one that moves furthest in memory."""
        moving = [at for at, axis in enumerate(self.axes) if axis.root is not None]
        ordered = iter(sorted(moving, key=lambda at: self.axes[at].root or 0))
        return tuple(next(ordered) if at in moving else at for at in range(self.ndim))

    def position(self, indices: Sequence[Expr]) -> list[Expr]:
        position = list(self.starts)
        for axis, index in zip(self.axes, indices, strict=True):
            if axis.root is not None:
                position[axis.root] = build.add(build.mul(index, axis.step), position[axis.root])
        return position


@dataclass(frozen=True, eq=False)
class Static:
    """An object that is known now, such as None, a string, a dtype, a module or a function."""

    value: Any


@dataclass(frozen=True)
class Slice:
    start: Value
    stop: Value
    step: Value


@dataclass(frozen=True)
class Range:
    start: Expr
    stop: Expr
    step: Expr


@dataclass(frozen=True)
class Stream:
    """An iterator, such as `zip` gives."""

    length: Expr
    item: Callable[[Expr], Value]


@dataclass(frozen=True)
class Choice:
    """`options[selector]`: one name for different arrays, as after a swap."""

    selector: Var
    options: tuple[Value, ...]


class List(tuple["Value", ...]):
    """A list display. It is never changed, but NumPy tells it from a tuple."""


class Formatted(tuple["Value", ...]):
    """An exception's message: the function that makes the text, then its arguments."""


Value: TypeAlias = Number | Array | Static | Slice | Range | Stream | Choice | tuple["Value", ...]

NONE = Static(None)


def is_none(value: Value) -> bool:
    return isinstance(value, Static) and value.value is None


def constant(value: object) -> Value:
    """Of an object that holds no array."""
    if isinstance(value, np.number | np.bool_):
        halves = (value.real, value.imag) if value.dtype.kind == "c" else (value,)
        return Number(tuple(Const(half.item(), part_type(value.dtype)) for half in halves))
    if isinstance(value, complex):
        return Number((Const(value.real, F64), Const(value.imag, F64)), is_weak=True)
    if isinstance(value, bool):
        return Number((Const(value, BOOL),), is_weak=True)
    if isinstance(value, int | float):  # an int is checked against its type when it meets one
        return Number((Const(int(value), I64) if isinstance(value, int) else Const(float(value), F64),), is_weak=True)
    return tuple(map(constant, value)) if type(value) is tuple else Static(value)


def known(value: Value, role: str) -> Any:
    """The Python object for a value that has to be known now."""
    if isinstance(value, tuple):
        return tuple(known(item, role) for item in value)
    if isinstance(value, Static):
        return value.value
    if isinstance(value, Number) and value.constant is not None:
        return value.constant
    raise Refusal(f"{role} must be a constant", "not-constant")


def mapped(value: Value, change: Callable[[Expr], Expr]) -> Value:
    """With each expression in it changed, in a fixed order."""
    match value:
        case Number():
            return replace(value, parts=tuple(map(change, value.parts)))
        case Array():
            axes = tuple(Axis(change(axis.extent), axis.root, change(axis.step)) for axis in value.axes)
            return replace(value, axes=axes, starts=tuple(map(change, value.starts)))
        case Range(start, stop, step):
            return Range(change(start), change(stop), change(step))
        case Slice(start, stop, step):
            return Slice(mapped(start, change), mapped(stop, change), mapped(step, change))
        case tuple():
            return rebuilt(value, [mapped(item, change) for item in value])
    return value


def rebuilt(like: tuple[Value, ...], items: Sequence[Value]) -> tuple[Value, ...]:
    """A tuple of the same class, which may be a named tuple."""
    return tuple.__new__(type(like), items)


def arrays_in(value: Value) -> Iterator[Array]:
    if isinstance(value, Array):
        yield value
    for item in value if isinstance(value, tuple) else value.options if isinstance(value, Choice) else ():
        yield from arrays_in(item)


def described(value: Value) -> str:
    match value:
        case Number():
            return f"a scalar of type {value.dtype}"
        case Array():
            return f"a {value.ndim}-D array of {value.dtype}"
        case Static(thing):
            return "None" if thing is None else f"a {type(thing).__name__}"
        case Choice():
            return "a value that depends on the path taken (give it a name first)"
        case Stream():
            return "an iterator"
    return f"a {type(value).__name__.lower()}"
