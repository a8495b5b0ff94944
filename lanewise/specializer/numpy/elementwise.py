"""Broadcasting, and operations that apply to each element."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from lanewise.ir import Const, Expr, build
from lanewise.specializer.code.builder import Builder
from lanewise.specializer.code.faults import Refusal
from lanewise.specializer.code.ranges import simplified
from lanewise.specializer.numpy import arithmetic, memory, scalars
from lanewise.specializer.numpy.values import (
    Array,
    Axis,
    DType,
    Number,
    Range,
    Value,
    described,
    integer,
    part_type,
)

Operand = Number | Array

_APPROXIMATE_COST = 15
_REPEATABLE = 1  # the dearest formula that is evaluated again for each element that it is broadcast to


def operand(builder: Builder, value: Value) -> Operand:
    if isinstance(value, Array) and not value.axes:
        return memory.read(builder, value, [])
    return value if isinstance(value, Number) else as_array(builder, value)


def number(builder: Builder, value: Value, role: str = "this") -> Number:
    if isinstance(value, Number) or (isinstance(value, Array) and not value.axes):
        return value if isinstance(value, Number) else memory.read(builder, value, [])
    raise Refusal(f"{role} must be a number, not {described(value)}", "not-a-number")


def index(builder: Builder, value: Value, role: str) -> Expr:
    found = number(builder, value, role)
    if found.dtype.kind not in ("bi" if found.is_weak else "iu"):
        raise Refusal(f"{role} must be an integer, not {described(found)}", "not-an-integer")
    if found.dtype.itemsize == 4:  # no array is so long that a right index overflows
        found = replace(found, overflow=None)
    return scalars.converted(found, np.dtype(int)).expr


def steady(builder: Builder, value: Number) -> Number:
    return replace(value, parts=tuple(map(builder.named, value.parts)))


def as_array(builder: Builder, value: Value, dtype: DType | None = None) -> Array:
    """As `np.asarray`."""
    match value:
        case Array():
            return value if dtype in (None, value.dtype) else memory.copied(builder, value, dtype)
        case Number():
            held = steady(builder, scalars.converted(value, dtype) if dtype else scalars.settled(value))
            return memory.lazy(builder, held.dtype, [], lambda _: held)
        case Range(start, _, step):
            shape, dtype = [length(builder, value)], dtype or np.dtype(int)
            return memory.lazy(builder, dtype, shape, lambda at: integer(build.add(build.mul(at[0], step), start)))
        case tuple():
            return _stacked(builder, value, dtype)
    raise Refusal(f"expected an array or a number, not {described(value)}", "not-a-number")


def _stacked(builder: Builder, items: tuple[Value, ...], dtype: DType | None) -> Array:
    rows = [item if isinstance(item, Number) else as_array(builder, item) for item in items]
    shapes = [row.shape if isinstance(row, Array) else () for row in rows] or [()]
    message = "the items of an array must have one shape"
    if len({len(shape) for shape in shapes}) > 1:
        raise Refusal(message)
    shape = [matched(builder, extents, message) for extents in zip(*shapes, strict=True)]
    dtype = dtype or (np.result_type(*(row.dtype for row in rows)) if rows else np.dtype(float))
    result = memory.empty(builder, dtype, [build.const(len(rows)), *shape])
    for at, row in enumerate(rows):
        with builder.loops(shape) as inner:
            value = row if isinstance(row, Number) else memory.read(builder, row, inner)
            memory.write(builder, result, [build.const(at), *inner], value)
    return result


def length(builder: Builder, numbers: Range) -> Expr:
    start, stop, step = numbers.start, numbers.stop, numbers.step
    builder.require(build.ne(step, 0), ValueError, "the step must not be zero")
    sign = build.select(build.gt(step, 0), build.ONE, build.const(-1))
    count = build.floordiv(simplified(build.sub(build.add(build.sub(stop, start), step), sign)), step)
    count = simplified(build.sub(start, stop)) if step == build.const(-1) else count
    return builder.named(builder.ranges.maximum(count, build.ZERO))


def matched(builder: Builder, extents: Sequence[Expr], message: str, error: type[Exception] = ValueError) -> Expr:
    """The simplest of some extents that have to be equal."""
    first = min(extents, key=lambda extent: not isinstance(extent, Const))
    for extent in extents:
        if (gap := builder.ranges.difference(first, extent)) != 0:
            builder.require(build.FALSE if gap else build.eq(first, extent), error, message)
    return first


def broadcast_shape(builder: Builder, shapes: Sequence[Sequence[Expr]]) -> list[Expr]:
    result = []
    for axis in range(-max(map(len, shapes)), 0):
        extents = [shape[axis] for shape in shapes if len(shape) >= -axis and shape[axis] != build.ONE]
        if not builder.is_careful and len(set(extents)) > 1:
            extents = [each for each in extents if not _is_short(builder, each)] or extents
        extent = min(extents, key=lambda each: not isinstance(each, Const), default=build.ONE)
        for other in extents if builder.is_careful and not isinstance(extent, Const) else ():
            extent = extent if other == extent else builder.named(build.select(build.eq(extent, 1), other, extent))
        result.append(extent)
    return result


def _is_short(builder: Builder, extent: Expr) -> bool:
    """Whether it is 1 or 0, as that of `x[i : i + 1]` is."""
    return not isinstance(extent, Const) and builder.ranges.at_most(extent, build.ONE)


def broadcast(builder: Builder, array: Array, shape: Sequence[Expr]) -> Array:
    message = "operands could not be broadcast together"
    axes = [*[Axis(build.ONE, None)] * (len(shape) - array.ndim), *array.axes]
    for axis in axes[: len(axes) - len(shape)]:
        matched(builder, [axis.extent, build.ONE], message)
    result = []
    for axis, extent in zip(axes[len(axes) - len(shape) :], shape, strict=True):
        if axis.extent == build.ONE and extent != build.ONE:
            memory.reused(builder, array, _REPEATABLE)
            axis = Axis(extent, None)
        elif not builder.ranges.equal(axis.extent, extent) and (builder.is_careful or _is_short(builder, axis.extent)):
            is_one = build.eq(axis.extent, 1)
            builder.require(build.any_of([is_one, build.eq(axis.extent, extent)]), ValueError, message)
            step = build.ZERO if _is_short(builder, axis.extent) else build.select(is_one, build.ZERO, axis.step)
            axis = axis._replace(step=builder.named(step))
        else:
            matched(builder, [axis.extent, extent], message)
        result.append(axis._replace(extent=extent))
    return replace(array, axes=tuple(result))


def each(builder: Builder, values: Sequence[Value], function: Callable[..., Number], cost: int = 1) -> Operand:
    """Applies a function of numbers to the elements of values that are broadcast together."""
    operands = [operand(builder, value) for value in values]
    arrays = [item for item in operands if isinstance(item, Array)]
    if not arrays:
        return function(*operands)
    shape = broadcast_shape(builder, [array.shape for array in arrays])
    fitted = [
        broadcast(builder, item, shape) if isinstance(item, Array) else steady(builder, scalars.settled(item))
        for item in operands
    ]

    def element(at: Sequence[Expr]) -> Number:
        found: dict[Operand, Number] = {}
        for item in fitted:
            if item not in found:
                found[item] = memory.read(builder, item, at) if isinstance(item, Array) else item
                found[item] = steady(builder, found[item]) if fitted.count(item) > 1 else found[item]
        return function(*(found[item] for item in fitted))

    with builder.inside([]):  # for the type, and so that a refusal comes here and not where an element is read
        samples = [_sample(builder, item.dtype) if isinstance(item, Array) else item for item in fitted]
        dtype = function(*samples).dtype
    orders = {array.order for array in arrays if array.ndim == len(shape) and build.ONE not in array.shape}
    return memory.lazy(builder, dtype, shape, element, arrays, cost, orders.pop() if len(orders) == 1 else None)


def _sample(builder: Builder, dtype: DType) -> Number:
    return Number(tuple(builder.slot("sample", part_type(dtype)) for _ in range(1 + (dtype.kind == "c"))))


def ufunc(builder: Builder, function: np.ufunc, *values: Value) -> Operand:
    is_square = function is np.power and isinstance(values[1], Number) and values[1].constant == 2
    cost = _APPROXIMATE_COST if function in scalars.APPROXIMATE and not is_square else 2
    return each(builder, values, lambda *numbers: arithmetic.apply(builder, function, *numbers), cost)


def operate(builder: Builder, function: np.ufunc, *values: Value) -> Operand:
    """One of Python's operators."""
    operands = [operand(builder, value) for value in values]
    numbers = [item for item in operands if isinstance(item, Number)]
    if len(numbers) == len(operands):
        return arithmetic.operate(builder, function, *numbers)
    if function is np.power and operands[1] == integer(build.const(2)):  # as NumPy does, which for bools gives int8
        return ufunc(builder, np.square, operands[0])
    return ufunc(builder, function, *operands)


def assign(builder: Builder, target: Array, value: Value, where: Array | None = None) -> None:
    """`target[...] = value`."""
    source = as_array(builder, value, None if isinstance(value, Array) else target.dtype)
    memory.fill(builder, target, broadcast(builder, source, target.shape), where)


def update(builder: Builder, target: Array, result: Value) -> None:
    """Keeps the result of `+=`, or of a function with `out`."""
    source = as_array(builder, result)
    if not np.can_cast(source.dtype, target.dtype, "same_kind"):
        raise Refusal(f"NumPy does not cast this result from {source.dtype} to {target.dtype}", "bad-operand")
    assign(builder, target, source)
