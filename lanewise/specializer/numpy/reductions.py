"""Reductions along axes, and products of arrays."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lanewise.ir import BOOL, Const, Expr, Intrinsic, Var, build, walk
from lanewise.specializer.code.builder import Builder
from lanewise.specializer.code.faults import Refusal
from lanewise.specializer.code.tree import Jump
from lanewise.specializer.numpy import arithmetic, elementwise, memory, scalars, views
from lanewise.specializer.numpy.elementwise import Operand
from lanewise.specializer.numpy.values import Array, DType, Number, part_type

Reducer = Callable[[Array], Number]  # of all of an array's elements

_COST = memory.COSTLY + 1
_SHORT = 4  # a sum of so few terms is written out


def along(
    builder: Builder, array: Array, axes: Sequence[int], keepdims: bool, dtype: DType, reducer: Reducer
) -> Operand:
    kept = [axis for axis in range(array.ndim) if axis not in axes]
    moved = views.permuted(array, [*kept, *sorted(axes)])

    def element(at: Sequence[Expr]) -> Number:
        part = moved
        for index in at:
            part = views.narrowed(builder, part, 0, index, None)
        return reducer(part)

    if not kept and not keepdims:
        return scalars.converted(element([]), dtype)
    order = [kept.index(axis) for axis in array.order if axis in kept]
    result = memory.lazy(builder, dtype, moved.shape[: len(kept)], element, [array], _COST, order)
    for axis in sorted(axes) if keepdims else ():
        result = views.with_axis(result, axis)
    return result


def _accumulator(builder: Builder, hint: str, start: Number) -> Number:
    slots = tuple(builder.slot(hint, part.type) for part in start.parts)
    _set(builder, result := Number(slots), start)
    return result


def _set(builder: Builder, accumulator: Number, value: Number) -> None:
    # A sum's halves are independent, and have to stay in the form of a reduction.
    is_mixed = len(value.parts) > 1 and accumulator.parts[0] in walk.variables(value.parts[1])
    for slot, part in zip(accumulator.parts, [builder.named(p) if is_mixed else p for p in value.parts], strict=True):
        assert isinstance(slot, Var)
        builder.assign(slot, part)


def _identity(ufunc: np.ufunc, dtype: DType) -> Number:
    type_ = part_type(dtype)
    low, high = (-math.inf, math.inf) if type_.is_float else (type_.lowest, type_.highest)
    value = {"add": 0, "multiply": 1, "maximum": low, "minimum": high}[ufunc.__name__]
    return scalars.converted(Number((build.const(value, type_),)), dtype)


def folded(builder: Builder, ufunc: np.ufunc, dtype: DType, array: Array) -> Number:
    """A sum, a product, a minimum or a maximum."""
    start = _identity(ufunc, dtype)
    if (
        all(isinstance(extent, Const) for extent in array.shape)
        and (build.integer_value(views.size(array)) or 0) <= _SHORT
    ):
        for place in np.ndindex(*(build.integer_value(extent) or 0 for extent in array.shape)):
            term = scalars.converted(memory.read(builder, array, [build.const(index) for index in place]), dtype)
            start = arithmetic.apply(builder, ufunc, start, term)
        return elementwise.steady(builder, start)
    total = _accumulator(builder, "total", start)
    with builder.loops(array.shape, array.order) as at:
        term = scalars.converted(memory.read(builder, array, at), dtype)
        _set(builder, total, arithmetic.apply(builder, ufunc, total, term))
    return total


def require_elements(builder: Builder, array: Array, axes: Sequence[int], name: str) -> None:
    if array.dtype.kind == "c":
        raise Refusal(f"`{name}` of complex numbers is not supported")
    for axis in axes:
        if not builder.ranges.at_most(build.ONE, array.shape[axis]):
            builder.require(build.gt(array.shape[axis], 0), ValueError, f"`{name}` of an empty array")


def position(builder: Builder, ufunc: np.ufunc, array: Array) -> Number:
    """Of the first maximum or minimum, or of the first NaN."""
    best = _accumulator(builder, "best", _identity(ufunc, array.dtype))
    found = _accumulator(builder, "position", Number((build.ZERO,)))
    with builder.loops(array.shape) as at:
        value = elementwise.steady(builder, memory.read(builder, array, at))
        is_better = arithmetic.apply(builder, np.greater if ufunc is np.maximum else np.less, value, best).expr
        if array.dtype.kind == "f":
            is_nan, was_nan = (Intrinsic("isnan", each.parts, BOOL) for each in (value, best))
            is_better = build.select(is_better, build.TRUE, build.select(is_nan, build.negation(was_nan), build.FALSE))
        with builder.when(is_better):
            _set(builder, best, value)
            _set(builder, found, Number((views.ravelled(at, array.shape),)))
    return found


def search(builder: Builder, wanted: bool, array: Array) -> Number:
    """`any`, which stops at the first true element, or `all`, which stops at the first false one."""
    result = _accumulator(builder, "found", Number((build.const(not wanted, BOOL),)))
    with builder.loops(array.shape, array.order) as at:
        value = scalars.truth(memory.read(builder, array, at))
        with builder.when(value if wanted else build.negation(value)):
            _set(builder, result, Number((build.const(wanted, BOOL),)))
            if any(isinstance(index, Var) for index in at):
                builder.emit(Jump(builder.place, "break"))
    return result


def matmul(builder: Builder, a: Array, b: Array) -> Operand:
    if not a.ndim or not b.ndim:
        raise Refusal("`@` does not take scalars; use `*`", "bad-operand")
    left = a if a.ndim > 1 else views.with_axis(a, 0)
    right = b if b.ndim > 1 else views.with_axis(b, 1)
    depth = elementwise.matched(builder, [left.shape[-1], right.shape[-2]], "the inner extents of a product differ")
    batch = elementwise.broadcast_shape(builder, [left.shape[:-2], right.shape[:-2]])
    rows, columns, rank = left.shape[-2], right.shape[-1], len(batch)
    left = views.with_axis(_with_extent(left, -1, depth), left.ndim - 1)
    right = views.permuted(_with_extent(right, -2, depth), [*range(right.ndim - 2), right.ndim - 1, right.ndim - 2])
    shape = [*batch, rows, columns, depth]
    factors = [elementwise.broadcast(builder, x, shape) for x in (left, views.with_axis(right, right.ndim - 2))]
    terms = elementwise.as_array(builder, elementwise.ufunc(builder, np.multiply, *factors))
    for axis, operand in ((rank + 1, b), (rank, a)):
        terms = terms if operand.ndim > 1 else views.narrowed(builder, terms, axis, build.ZERO, None)
    terms.storage.formula = terms.storage.formula and terms.storage.formula._replace(cost=0)  # never worth memory
    return along(builder, terms, [terms.ndim - 1], False, terms.dtype, partial(folded, builder, np.add, terms.dtype))


def _with_extent(array: Array, at: int, extent: Expr) -> Array:
    axes = list(array.axes)
    axes[at] = axes[at]._replace(extent=extent)
    return replace(array, axes=tuple(axes))
