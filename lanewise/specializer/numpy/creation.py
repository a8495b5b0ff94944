"""NumPy's functions that make arrays, convert them or give views of them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lanewise.ir import I64, Expr, build
from lanewise.specializer.code.builder import Builder
from lanewise.specializer.code.faults import Refusal
from lanewise.specializer.numpy import arithmetic, elementwise, memory, scalars, views
from lanewise.specializer.numpy.elementwise import as_array
from lanewise.specializer.numpy.table import HANDLERS, implements
from lanewise.specializer.numpy.values import (
    NONE,
    Array,
    DType,
    Number,
    Range,
    Static,
    Value,
    constant,
    integer,
    is_none,
    known,
    part_type,
)

_ROWS, _KEEP, _YES, _ZERO = Static("C"), Static("K"), constant(True), constant(0)


def dtype_of(value: Value) -> DType | None:
    if is_none(value):
        return None
    given = known(value, "a dtype")
    try:
        dtype: DType = np.dtype(given)
    except TypeError:
        raise Refusal(f"{given!r:.60} is not a dtype", "unknown-type") from None
    part_type(dtype)
    return dtype


def _extents(builder: Builder, shape: Value) -> list[Expr]:
    items = shape if isinstance(shape, tuple) else [shape]
    return [builder.named(elementwise.index(builder, item, "an extent")) for item in items]


def _order(order: Value, rank: int, like: Array | None = None) -> Sequence[int]:
    name = known(order, "an order")
    if name == "K" and like and like.ndim == rank:
        return like.order
    if name not in ("C", "F", "K"):
        raise Refusal('the order must be "C", "F" or "K"')
    return range(rank)[:: -1 if name == "F" else 1]


def _filled(builder: Builder, shape: Sequence[Expr], dtype: DType, order: Sequence[int], value: Value | None) -> Array:
    for extent in shape:
        if not builder.ranges.is_natural(extent):
            builder.require(build.ge(extent, 0), ValueError, "negative dimensions are not allowed")
    if value is None:
        return memory.empty(builder, dtype, shape, order)
    source = as_array(builder, value, dtype)
    if source.axes:
        return memory.copied(builder, elementwise.broadcast(builder, source, shape), dtype, order)
    held = elementwise.steady(builder, memory.read(builder, source, []))
    return memory.lazy(builder, dtype, shape, lambda _: held, order=order)


def _new(value: Value | None, builder: Builder, shape: Value, dtype: Value = NONE, order: Value = _ROWS) -> Array:
    extents = _extents(builder, shape)
    return _filled(builder, extents, dtype_of(dtype) or np.dtype(float), _order(order, len(extents)), value)


def _like(
    value: Value | None, builder: Builder, a: Value, dtype: Value = NONE, order: Value = _KEEP, *, shape: Value = NONE
) -> Array:
    like = as_array(builder, a)
    extents = like.shape if is_none(shape) else _extents(builder, shape)
    return _filled(builder, extents, dtype_of(dtype) or like.dtype, _order(order, len(extents), like), value)


for _name, _value in [("empty", None), ("zeros", constant(0)), ("ones", constant(1))]:
    HANDLERS[getattr(np, _name)] = partial(_new, _value)
    HANDLERS[getattr(np, f"{_name}_like")] = partial(_like, _value)


@implements(np.full)
def _full(builder: Builder, shape: Value, fill_value: Value, dtype: Value = NONE, order: Value = _ROWS) -> Array:
    dtype = Static(as_array(builder, fill_value).dtype) if is_none(dtype) else dtype
    return _new(fill_value, builder, shape, dtype, order)


@implements(np.full_like)
def _full_like(builder: Builder, a: Value, fill_value: Value, dtype: Value = NONE, *, shape: Value = NONE) -> Array:
    return _like(fill_value, builder, a, dtype, shape=shape)


@implements(np.arange)
def _arange(builder: Builder, start: Value, stop: Value = NONE, step: Value = NONE, dtype: Value = NONE) -> Array:
    given = (constant(0), start) if is_none(stop) else (start, stop)
    first, last, gap = (
        elementwise.steady(builder, elementwise.number(builder, each))
        for each in (*given, constant(1) if is_none(step) else step)
    )
    if np.result_type(int, first.dtype, last.dtype, gap.dtype).kind == "i":
        numbers = Range(*(elementwise.index(builder, each, "a bound") for each in (first, last, gap)))
        return as_array(builder, numbers, dtype_of(dtype))
    result = dtype_of(dtype) or np.dtype(float)
    builder.require(scalars.truth(gap), ZeroDivisionError, "the step must not be zero")
    apply = partial(arithmetic.apply, builder)
    count = scalars.cast(apply(np.ceil, apply(np.divide, apply(np.subtract, last, first), gap)).expr, I64)
    # NumPy steps by the difference of its first two elements.
    base, second = (scalars.converted(each, result) for each in (first, apply(np.add, first, gap)))
    delta = elementwise.steady(builder, apply(np.subtract, second, base))

    def element(at: Sequence[Expr]) -> Number:
        return apply(np.add, base, apply(np.multiply, scalars.converted(integer(at[0]), result), delta))

    return memory.lazy(builder, result, [builder.named(build.maximum(count, 0))], element, cost=2)


@implements(np.array)
def _array(builder: Builder, object: Value, dtype: Value = NONE, *, order: Value = _KEEP) -> Array:
    if not isinstance(object, Array) and known(order, "an order") != "F":
        return as_array(builder, object, dtype_of(dtype))
    array = as_array(builder, object)
    return memory.copied(builder, array, dtype_of(dtype), _order(order, array.ndim, array))


@implements(np.copy)
def _copy(builder: Builder, a: Value, order: Value = _KEEP) -> Array:
    return _array(builder, a, order=order)


@implements(np.ndarray.copy)
def _copy_method(builder: Builder, a: Value, order: Value = _ROWS) -> Value:
    return a if isinstance(a, Number) else _array(builder, a, order=order)


@implements(np.asarray, np.asanyarray)
def _asarray(builder: Builder, a: Value, dtype: Value = NONE) -> Array:
    return as_array(builder, a, dtype_of(dtype))


@implements(np.ascontiguousarray)
def _contiguous(builder: Builder, a: Value, dtype: Value = NONE) -> Array:
    array = _asarray(builder, a, dtype)
    return views.contiguous(builder, array if array.axes else views.with_axis(array, 0))


@implements(np.asfortranarray)
def _fortran(builder: Builder, a: Value, dtype: Value = NONE) -> Array:
    return transpose(builder, _contiguous(builder, transpose(builder, a), dtype))


@implements(np.astype, np.ndarray.astype)
def astype(builder: Builder, x: Value, dtype: Value, copy: Value = _YES) -> Value:
    wanted = dtype_of(dtype) or np.dtype(float)
    if isinstance(x, Number):
        return scalars.converted(x, wanted)
    return _array(builder, x, Static(wanted)) if known(copy, "`copy`") else as_array(builder, x, wanted)


@implements(np.transpose, np.ndarray.transpose)
def transpose(builder: Builder, a: Value, *listed: Value, axes: Value = NONE) -> Array:
    array, given = as_array(builder, a), listed if len(listed) > 1 else listed[0] if listed else axes
    order = range(array.ndim)[::-1] if is_none(given) else views.axes_of(given, array.ndim)
    if len(order) != array.ndim:
        raise Refusal(f"an array of {array.ndim} dimensions needs that many axes", "bad-axis")
    return views.permuted(array, order)


@implements(np.swapaxes)
def _swapaxes(builder: Builder, a: Value, axis1: Value, axis2: Value) -> Array:
    array = as_array(builder, a)
    first, second = (views.axis_of(axis, array.ndim) for axis in (axis1, axis2))
    return views.permuted(array, [{first: second, second: first}.get(at, at) for at in range(array.ndim)])


@implements(np.moveaxis)
def _moveaxis(builder: Builder, a: Value, source: Value, destination: Value) -> Array:
    array = as_array(builder, a)
    moved, at = (views.axis_of(axis, array.ndim) for axis in (source, destination))
    others = [axis for axis in range(array.ndim) if axis != moved]
    return views.permuted(array, [*others[:at], moved, *others[at:]])


@implements(np.reshape, np.ndarray.reshape)
def _reshape(builder: Builder, a: Value, shape: Value, *more: Value) -> Array:
    return views.reshaped(builder, as_array(builder, a), _extents(builder, (shape, *more) if more else shape))


@implements(np.ravel)
def ravel(builder: Builder, a: Value) -> Array:
    array = _contiguous(builder, a)
    return views.reshaped(builder, array, [views.size(array)])


@implements(np.ndarray.flatten)
def _flatten(builder: Builder, a: Value) -> Array:
    return memory.copied(builder, ravel(builder, a))


@implements(np.expand_dims)
def _expand_dims(builder: Builder, a: Value, axis: Value) -> Array:
    array = as_array(builder, a)
    return views.with_axis(array, views.axis_of(axis, array.ndim + 1))


@implements(np.flip)
def _flip(builder: Builder, m: Value, axis: Value = NONE) -> Array:
    array = as_array(builder, m)
    for at in views.axes_of(axis, array.ndim):
        array = views.flipped(builder, array, at)
    return array


@implements(np.concatenate)
def _concatenate(builder: Builder, arrays: Value, axis: Value = _ZERO) -> Array:
    if not isinstance(arrays, tuple) or not arrays:
        raise Refusal("`concatenate` takes a tuple of arrays")
    parts = [ravel(builder, part) if is_none(axis) else as_array(builder, part) for part in arrays]
    if len({part.ndim for part in parts}) > 1:
        raise Refusal("the arrays to concatenate must have the same number of dimensions")
    along = views.axis_of(constant(0) if is_none(axis) else axis, parts[0].ndim)
    shape = [
        build.total(extents) if at == along else elementwise.matched(builder, extents, "the arrays' shapes differ")
        for at, extents in enumerate(zip(*(part.shape for part in parts), strict=True))
    ]
    result = memory.empty(builder, np.result_type(*(part.dtype for part in parts)), shape)
    for count, part in enumerate(parts):
        start = build.total(earlier.shape[along] for earlier in parts[:count])
        elementwise.assign(builder, views.narrowed(builder, result, along, start, part.shape[along]), part)
    return result


@implements(np.ndarray.fill)
def _fill(builder: Builder, a: Value, value: Value) -> Value:
    elementwise.assign(builder, as_array(builder, a), elementwise.number(builder, value))
    return NONE


@implements(np.shape)
def _shape(builder: Builder, a: Value) -> Value:
    return () if isinstance(a, Number) else tuple(map(integer, as_array(builder, a).shape))


@implements(np.size)
def _size(builder: Builder, a: Value) -> Value:
    return integer(views.size(as_array(builder, a)))


@implements(np.ndim)
def _ndim(builder: Builder, a: Value) -> Value:
    return constant(as_array(builder, a).ndim)


def _half(at: int, builder: Builder, val: Value) -> Value:
    def half(number: Number) -> Number:
        return replace(number, parts=((*number.parts, build.const(0, number.expr.type))[at],))

    if not isinstance(val, Array):
        return elementwise.each(builder, [val], half)
    if val.dtype.kind == "c":
        return replace(val, half=at)
    return _like(constant(0), builder, val) if at else val


HANDLERS[np.real], HANDLERS[np.imag] = partial(_half, 0), partial(_half, 1)
