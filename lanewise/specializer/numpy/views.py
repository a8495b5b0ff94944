"""Arrays that are other arrays, seen differently."""

from collections.abc import Sequence
from dataclasses import replace

from lanewise.ir import Expr, build
from lanewise.specializer.code.builder import Builder
from lanewise.specializer.code.faults import Refusal
from lanewise.specializer.code.ranges import simplified
from lanewise.specializer.numpy import elementwise, memory
from lanewise.specializer.numpy.values import Array, Axis, Doubt, Number, Value, described, is_none, known

NEW_AXIS = Axis(build.ONE, None)

_MAY_COPY = "whether NumPy copies this array depends on its strides, and a write would show it; call `.copy()` first"


def axes_of(value: Value, rank: int) -> list[int]:
    """Those that an `axis` argument names."""
    if is_none(value):
        return list(range(rank))
    given = known(value, "an axis")
    axes = list(given) if isinstance(given, tuple) else [given]
    if not all(type(axis) is int and -rank <= axis < rank for axis in axes):
        raise Refusal(f"there is no axis {given} in {rank} dimensions", "bad-axis")
    if len({axis % rank for axis in axes}) < len(axes):
        raise Refusal("an axis is repeated", "bad-axis")
    return [axis % rank for axis in axes]


def axis_of(value: Value, rank: int) -> int:
    if not isinstance(value, Number):
        raise Refusal(f"an axis must be an integer, not {described(value)}", "bad-axis")
    return axes_of(value, rank)[0]


def permuted(array: Array, order: Sequence[int]) -> Array:
    return replace(array, axes=tuple(array.axes[axis] for axis in order))


def with_axis(array: Array, at: int) -> Array:
    return replace(array, axes=(*array.axes[:at], NEW_AXIS, *array.axes[at:]))


def narrowed(
    builder: Builder, array: Array, at: int, start: Expr, extent: Expr | None, step: Expr = build.ONE
) -> Array:
    """Part of one axis. With no extent, the axis is dropped."""
    axis, starts = array.axes[at], list(array.starts)
    if axis.root is not None:
        starts[axis.root] = builder.named(build.add(build.mul(start, axis.step), starts[axis.root]))
    kept = [] if extent is None else [Axis(extent, axis.root, builder.named(build.mul(axis.step, step)))]
    return replace(array, starts=tuple(starts), axes=(*array.axes[:at], *kept, *array.axes[at + 1 :]))


def flipped(builder: Builder, array: Array, at: int) -> Array:
    return narrowed(builder, array, at, build.sub(array.shape[at], 1), array.shape[at], build.const(-1))


def is_whole_axis(builder: Builder, array: Array, axis: Axis) -> bool:
    """Whether it is all of one of the storage's axes, in order."""
    if axis.root is None or array.is_flat or sum(other.root == axis.root for other in array.axes) > 1:
        return False
    is_aligned = (axis.step, array.starts[axis.root]) == (build.ONE, build.ZERO)
    return is_aligned and builder.ranges.equal(axis.extent, array.storage.shape[axis.root])


def is_whole(builder: Builder, array: Array) -> bool:
    """Whether it is all of its storage, with the axes in any order."""
    return array.ndim == len(array.storage.shape) and all(is_whole_axis(builder, array, axis) for axis in array.axes)


def size(array: Array) -> Expr:
    return build.product(array.shape)


def ravelled(indices: Sequence[Expr], shape: Sequence[Expr]) -> Expr:
    return build.total(map(build.mul, indices, build.suffix_products(shape)))


def _doubtful(builder: Builder, array: Array, is_copy: Expr, reason: str = _MAY_COPY) -> Array:
    """A row-major copy that stands for what may be a view."""
    copy = memory.copied(builder, array, order=range(array.ndim))
    earlier = array.storage.doubt.originals if array.storage.doubt else []
    copy.storage.doubt = Doubt([array.storage, *earlier], reason, is_copy)
    return copy


def _steps(array: Array) -> list[Expr]:
    """Of each axis of a view of a dense storage, in elements."""
    strides = [build.ONE] if array.is_flat else build.suffix_products(array.storage.shape)
    return [build.ZERO if axis.root is None else build.mul(axis.step, strides[axis.root]) for axis in array.axes]


def _has_gaps(array: Array, unit: Expr | None) -> Expr:
    """True only if its elements are not `unit` apart in row-major order, or with None, not evenly spaced."""
    if not array.storage.is_dense:
        return build.FALSE
    steps = _steps(array)
    unit, is_measured = (unit, build.TRUE) if unit else (steps[-1], build.gt(array.shape[-1], 1))
    gaps = [
        build.all_of([build.gt(extent, 1), build.ne(step, build.mul(stride, unit))])
        for extent, step, stride in zip(array.shape, steps, build.suffix_products(array.shape), strict=True)
    ]
    return build.any_of([build.eq(size(array), 0), build.all_of([is_measured, build.any_of(gaps)])])


def flat(builder: Builder, array: Array) -> Array:
    """As `.flat`, which is never a copy."""
    reason = "a write to this array while its `.flat` is in use is not supported"
    return reshaped(builder, _as_row(builder, array) or _doubtful(builder, array, build.FALSE, reason), [size(array)])


def contiguous(builder: Builder, array: Array) -> Array:
    """The array itself if it is in row-major order with no gaps, or else a copy that is."""
    row = _as_row(builder, array)
    is_packed = array.storage.is_dense and array.half is None
    if row and is_packed and (row.axes[0].step == build.ONE or row.shape[0] == build.ONE):
        return array
    if is_whole(builder, array) or array.half is not None:
        return memory.copied(builder, array, order=range(array.ndim))
    return _doubtful(builder, array, _has_gaps(array, build.ONE))


def reshaped(builder: Builder, array: Array, extents: Sequence[Expr]) -> Array:
    shape = _completed(builder, list(extents), size(array))
    long = [axis for axis in array.axes if axis.extent != build.ONE]
    if [axis.extent for axis in long] == [extent for extent in shape if extent != build.ONE]:
        return replace(array, axes=tuple(NEW_AXIS if extent == build.ONE else long.pop(0) for extent in shape))
    if (row := _as_row(builder, array)) is None:
        row = _as_row(builder, _doubtful(builder, array, _has_gaps(array, None) if len(shape) == 1 else build.FALSE))
    assert row
    (axis,) = row.axes
    steps = (builder.named(build.mul(stride, axis.step)) for stride in build.suffix_products(shape))
    return replace(row, axes=tuple(Axis(extent, axis.root, step) for extent, step in zip(shape, steps, strict=True)))


def _completed(builder: Builder, shape: list[Expr], total: Expr) -> list[Expr]:
    """With -1 replaced by what is left."""
    message = "cannot reshape an array into a shape of another size"
    if (unknown := build.const(-1)) in shape:
        others = build.product(extent for extent in shape if extent != unknown)
        builder.require(build.gt(others, 0), ValueError, message)
        shape[shape.index(unknown)] = builder.named(simplified(build.floordiv(total, others)))
    for extent in shape:
        if not builder.ranges.is_natural(extent):
            builder.require(build.ge(extent, 0), ValueError, "an extent is negative; only a constant -1 is filled in")
    elementwise.matched(builder, [build.product(shape), total], message)
    return shape


def _as_row(builder: Builder, array: Array) -> Array | None:
    """A view with one axis, if the elements are surely evenly spaced."""
    axes, storage = [axis for axis in array.axes if axis.extent != build.ONE], array.storage
    if len(axes) <= 1 and (not axes or array.is_flat or not storage.is_dense or axes[0].root == len(storage.shape) - 1):
        return replace(array, axes=tuple(axes) or (NEW_AXIS,))
    if not storage.is_dense or any(axis.root is None for axis in axes):
        return None
    strides = [build.ONE] if array.is_flat else build.suffix_products(storage.shape)
    steps = _steps(replace(array, axes=tuple(axes)))
    if not all(
        builder.ranges.equal(steps[at - 1], build.mul(steps[at], axes[at].extent)) for at in range(1, len(axes))
    ):
        return None
    start = builder.named(build.total(map(build.mul, array.starts, strides)))
    is_flat = array.is_flat or len(storage.shape) > 1
    return replace(array, starts=(start,), axes=(Axis(size(array), 0, steps[-1]),), is_flat=is_flat)
