"""Subscripts of arrays: integers, slices, new axes, arrays of indices and masks."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from lanewise.ir import I64, Expr, Intrinsic, build
from lanewise.specializer.code.builder import Builder, Care
from lanewise.specializer.code.faults import Refusal
from lanewise.specializer.code.printer import INDEX, wrapped
from lanewise.specializer.code.ranges import simplified
from lanewise.specializer.numpy import elementwise, memory, scalars, views
from lanewise.specializer.numpy.values import NONE, Array, Number, Range, Slice, Static, Value, integer, is_none

_ALL = Slice(NONE, NONE, NONE)


def get(builder: Builder, array: Array, subscript: Value) -> Value:
    items = _items(builder, array, subscript)
    if (indices := _element(builder, array, items, subscript)) is not None:
        return memory.read(builder, array, indices)
    view, picks = _basic(builder, array, items)
    if not picks:
        return view
    if mask := _mask(builder, view, picks):
        return compressed(builder, mask, view.shape[mask.ndim :], view.dtype, lambda at: memory.read(builder, view, at))
    shape, locate, lists = _gathered(builder, view, picks, items)
    return memory.lazy(builder, view.dtype, shape, lambda at: memory.read(builder, view, locate(at)), [view, *lists], 4)


def item(builder: Builder, array: Array, at: Expr) -> Value:
    """`array[at]`, for an index that is known to be within bounds."""
    return views.narrowed(builder, array, 0, at, None) if array.ndim > 1 else memory.read(builder, array, [at])


def put(builder: Builder, array: Array, subscript: Value, value: Value) -> None:
    items = _items(builder, array, subscript)
    if (indices := _element(builder, array, items, subscript)) is not None:
        memory.write(builder, array, indices, elementwise.number(builder, value, "an element"))
        return
    view, picks = _basic(builder, array, items)
    if not picks:
        elementwise.assign(builder, view, value)
    elif mask := _mask(builder, view, picks):
        _put_masked(builder, view, mask, value)
    else:
        shape, locate, _ = _gathered(builder, view, picks, items, is_written=True)
        source = elementwise.broadcast(builder, _apart(builder, value, view), shape)
        with builder.loops(shape) as at:
            memory.write(builder, view, locate(at), memory.read(builder, source, at))


def _items(builder: Builder, array: Array, subscript: Value) -> list[Value]:
    """One for each axis, beside those for new axes."""
    given = subscript if type(subscript) is tuple else (subscript,)
    items = [elementwise.operand(builder, x) if isinstance(x, tuple | Range | Array) else x for x in given]
    dots = [at for at, item in enumerate(items) if isinstance(item, Static) and item.value is ...]
    used = sum(x.ndim if isinstance(x, Array) and x.dtype == bool else not isinstance(x, Static) for x in items)
    if used > array.ndim or len(dots) > 1:
        raise Refusal(f"too many subscripts for an array of {array.ndim} dimensions", "subscript-count")
    at = dots[0] if dots else len(items)
    return [*items[:at], *[_ALL] * (array.ndim - used), *items[at + 1 :]]


def _element(builder: Builder, array: Array, items: list[Value], subscript: Value) -> list[Expr] | None:
    if len(items) != (len(subscript) if type(subscript) is tuple else 1):
        return None
    if isinstance(subscript, Static) or not all(isinstance(item, Number) for item in items):
        return None
    memory.prepare_read(builder, array)  # a buffer checks its own subscripts
    return [_index(builder, array, at, item) for at, item in enumerate(items)]


def _index(builder: Builder, array: Array, at: int, value: Value, is_accessed: bool = True) -> Expr:
    """An index from 0. The kernel checks an access against the buffer, so a view that is smaller needs its own."""
    if isinstance(value, Number) and value.dtype == bool:
        raise Refusal("a bool as a subscript is a mask in NumPy; write `int(...)`", "not-an-integer")
    index, axis, ranges = elementwise.index(builder, value, "a subscript"), array.axes[at], builder.ranges
    is_checked = is_accessed and not array.storage.formula and views.is_whole_axis(builder, array, axis)
    is_checked = is_checked and builder.care < Care.EXACT
    if (build.integer_value(index) or 0) < 0:
        index = simplified(build.add(axis.extent, index))
    elif not (isinstance(value, Number) and value.dtype.kind == "u") and not ranges.is_natural(index):
        index = index if builder.is_cheap(index) else builder.shared(index)
        if not views.is_whole_axis(builder, array, axis):
            index = builder.named(wrapped(index, axis.extent))
        else:
            index = Intrinsic(INDEX, (index, axis.extent), I64)
    if not is_checked or (build.integer_value(index) is not None and build.integer_value(axis.extent) is not None):
        index = builder.shared(index)
        low = build.TRUE if ranges.is_natural(index) else build.ge(index, 0)
        high = build.TRUE if ranges.at_most(build.add(index, 1), axis.extent) else build.lt(index, axis.extent)
        for condition in (low, high):
            builder.require(condition, IndexError, "an index is out of bounds")
    return index


def _basic(builder: Builder, array: Array, items: list[Value]) -> tuple[Array, dict[int, Array]]:
    """The view that all but the arrays among the subscripts give, and those arrays by their axis in it."""
    at, picks = 0, {}
    for item in items:
        if is_none(item):
            array = views.with_axis(array, at)
        elif isinstance(item, Slice):
            array = (
                array if item == _ALL else views.narrowed(builder, array, at, *sliced(builder, array.shape[at], item))
            )
        elif isinstance(item, Array):
            picks[at] = item
            at += item.ndim - 1 if item.dtype == bool else 0
        else:
            array = views.narrowed(builder, array, at, _index(builder, array, at, item, is_accessed=False), None)
            continue
        at += 1
    return array, picks


def sliced(builder: Builder, extent: Expr, part: Slice) -> tuple[Expr, Expr, Expr]:
    """The start, the length and the step. An end needs a clamp on one side only: past the other, nothing is left."""
    ranges, last, before = builder.ranges, simplified(build.sub(extent, 1)), build.const(-1)
    step = build.ONE if is_none(part.step) else builder.named(elementwise.index(builder, part.step, "a slice's step"))

    def end(value: Value, default: Expr, clamp: Callable[[Expr, Expr], Expr]) -> Expr:
        if is_none(value):
            return default
        given = builder.named(elementwise.index(builder, value, "a slice's bound"))
        if ranges.at_most(given, before):
            given = simplified(build.add(given, extent))
        elif not ranges.is_natural(given):
            given = builder.named(wrapped(given, extent))
        return builder.named(clamp(given, default))

    def forwards() -> tuple[Expr, Expr]:
        return end(part.start, build.ZERO, ranges.maximum), end(part.stop, extent, ranges.minimum)

    def backwards() -> tuple[Expr, Expr]:
        return end(part.start, last, ranges.minimum), end(part.stop, before, ranges.maximum)

    if ranges.is_natural(step) or ranges.at_most(step, before):
        start, stop = forwards() if ranges.is_natural(step) else backwards()
    else:
        pairs = zip(forwards(), backwards(), strict=True)
        start, stop = (builder.named(build.select(build.gt(step, 0), *pair)) for pair in pairs)
    return start, elementwise.length(builder, Range(start, stop, step)), step


def _mask(builder: Builder, view: Array, picks: dict[int, Array]) -> Array | None:
    """The mask, if it is the first subscript and the only array. Any other is replaced by its indices."""
    for at, mask in [(at, pick) for at, pick in picks.items() if pick.dtype == bool]:
        for extents in zip(mask.shape, view.shape[at:], strict=False):
            elementwise.matched(builder, extents, "a mask does not have the shape of its array", IndexError)
        if list(picks) == [0]:
            return mask
        picks.update(enumerate(nonzero(builder, mask), at))
    return None


def nonzero(builder: Builder, mask: Array) -> tuple[Array, ...]:
    def along(axis: int) -> Array:
        return compressed(builder, mask, [], np.dtype(int), lambda at: integer(at[axis]))

    return tuple(map(along, range(mask.ndim)))


def compressed(builder: Builder, mask: Array, inner: Sequence[Expr], dtype: np.dtype, element: memory.Element) -> Array:
    """The elements, or the blocks of shape `inner`, where a mask is set."""
    result, count = memory.empty(builder, dtype, [views.size(mask), *inner]), builder.slot("count", I64)
    builder.assign(count, build.ZERO)
    with builder.loops(mask.shape) as outer, builder.when(scalars.truth(memory.read(builder, mask, outer))):
        with builder.loops(inner) as at:
            memory.write(builder, result, [count, *at], element([*outer, *at]))
        builder.assign(count, build.add(count, 1))
    return views.narrowed(builder, result, 0, build.ZERO, builder.named(build.maximum(count, 0)))


def _put_masked(builder: Builder, view: Array, mask: Array, value: Value) -> None:
    inner = view.shape[mask.ndim :]
    source = elementwise.as_array(builder, value, None if isinstance(value, Array) else view.dtype)
    if source.ndim <= len(inner):
        spread = replace(mask, axes=(*mask.axes, *[views.NEW_AXIS] * len(inner)))
        elementwise.assign(builder, view, source, elementwise.broadcast(builder, spread, view.shape))
        return
    mask, count = _apart(builder, mask, view), builder.slot("count", I64)
    builder.assign(count, build.ZERO)
    with builder.loops(mask.shape) as outer:
        builder.assign(count, build.add(count, build.cast(memory.read(builder, mask, outer).expr, I64)))
    source = elementwise.broadcast(builder, _apart(builder, source, view), [builder.named(count), *inner])
    builder.assign(count, build.ZERO)
    with builder.loops(mask.shape) as outer, builder.when(memory.read(builder, mask, outer).expr):
        with builder.loops(inner) as at:
            memory.write(builder, view, [*outer, *at], memory.read(builder, source, [count, *at]))
        builder.assign(count, build.add(count, 1))


def _apart(builder: Builder, value: Value, target: Array) -> Array:
    """An array that writing to `target` does not change."""
    array = elementwise.as_array(builder, value, None if isinstance(value, Array) else target.dtype)
    sources = {array.storage, *(array.storage.formula.reads if array.storage.formula else ())}
    target.storage.taken_apart |= sources & {*target.storage.rivals}
    if target.storage in sources:
        memory.force(builder, (array := memory.copied(builder, array)).storage)
    return array


def _gathered(
    builder: Builder, view: Array, picks: dict[int, Array], items: list[Value], is_written: bool = False
) -> tuple[list[Expr], Callable[[Sequence[Expr]], list[Expr]], list[Array]]:
    """The shape that arrays of indices give, where each of its elements is in `view`, and the arrays."""
    memory.force(builder, view.storage)
    common = elementwise.broadcast_shape(builder, [pick.shape for pick in picks.values()])
    lists = {
        at: elementwise.broadcast(builder, _apart(builder, pick, view) if is_written else pick, common)
        for at, pick in picks.items()
    }
    if any(each.dtype.kind not in "iu" for each in lists.values()):
        raise Refusal("an array of subscripts must hold integers", "not-an-integer")
    # NumPy puts the new axes first if a slice stands between two subscripts that are not slices.
    advanced = [at for at, item in enumerate(items) if isinstance(item, Array | Number)]
    first = min(picks) if advanced[-1] - advanced[0] == len(advanced) - 1 else 0
    others = [extent for at, extent in enumerate(view.shape) if at not in picks]

    def locate(at: Sequence[Expr]) -> list[Expr]:
        inner, rest = at[first : first + len(common)], iter([*at[:first], *at[first + len(common) :]])
        return [
            _index(builder, view, axis, memory.read(builder, lists[axis], inner)) if axis in lists else next(rest)
            for axis in range(view.ndim)
        ]

    return [*others[:first], *common, *others[first:]], locate, list(lists.values())
