"""Views, which fold into subscripts."""

from collections.abc import Callable, Sequence
from typing import Any

from lanewise.ir import Const, Expr, build
from lanewise.specializer.code.division import divided, unravelled
from lanewise.specializer.code.ranges import simplified
from lanewise.torch import indices
from lanewise.torch.indices import Index
from lanewise.torch.operators.table import Operator, aten, lowers, prims, replaced, whole
from lanewise.torch.tensors import Kind, Nest, Tensor


def view(
    op: Operator,
    x: Tensor,
    shape: Sequence[Expr],
    sources: Sequence[int | None],
    locate: Callable[[Nest, Index], Index],
) -> Tensor:
    """`sources` has for each axis the one of `x` that it runs along, if any."""
    ranks = [-1 if axis is None else x.order.index(axis) for axis in sources]
    order = sorted(range(len(shape)), key=ranks.__getitem__)
    return op.tensor(
        Kind.VIEW, [x], lambda nest, at: nest.read(x, locate(nest, at)), shape=shape, type_=x.type, order=order
    )


def reshaped(op: Operator, x: Tensor, shape: Sequence[Expr]) -> Tensor:
    runs = indices.groups(x.shape, shape, op.sizes.hint)

    def locate(nest: Nest, at: Index) -> Index:
        index: list[Expr] = [build.ZERO] * len(x.shape)
        for old, new in runs:
            position = indices.address([at[axis] for axis in new], build.suffix_products([shape[axis] for axis in new]))
            parts = unravelled(nest.ranges, position, [x.shape[axis] for axis in old])
            for axis, part in zip(old, parts, strict=True):
                index[axis] = part
        return index

    sources = {axis: old[-1] for old, new in runs for axis in new if old}
    return view(op, x, shape, [sources.get(axis) for axis in range(len(shape))], locate)


@lowers(aten.view.default, aten._unsafe_view.default, aten.alias.default, aten.detach.default, aten.unsqueeze.default)
@lowers(aten.squeeze.default, aten.squeeze.dim, aten.squeeze.dims)
def _reshape(op: Operator, x: Tensor, *_: Any) -> Tensor:
    return reshaped(op, x, op.shape)


@lowers(aten.permute.default)
def permuted(op: Operator, x: Tensor, dims: Sequence[int]) -> Tensor:
    axes = [dim % len(dims) for dim in dims]
    return view(
        op, x, [x.shape[axis] for axis in axes], axes, lambda _, at: [at[axes.index(axis)] for axis in range(len(axes))]
    )


@lowers(aten.expand.default)
def _expand(op: Operator, x: Tensor, *_: Any, **__: Any) -> Tensor:
    added = len(op.shape) - len(x.shape)
    sources = [None] * added + [None if extent == build.ONE else axis for axis, extent in enumerate(x.shape)]
    return view(op, x, op.shape, sources, lambda _, at: at[added:])


def sliced(op: Operator, x: Tensor, axis: int, start: Expr, extent: Expr, step: Expr = build.ONE) -> Tensor:
    def locate(_: Nest, at: Index) -> Index:
        return replaced(at, axis, simplified(build.add(build.mul(at[axis], step), start)))

    return view(op, x, replaced(x.shape, axis, extent), range(len(x.shape)), locate)


def position(op: Operator, index: Any, extent: Expr) -> Expr:
    """From the start of an axis."""
    value = whole(index)
    if isinstance(value, Const):
        return simplified(build.add(value, extent)) if op.sizes.hint(value) < 0 else value
    return (
        build.select(build.lt(value, 0), build.add(value, extent), value) if not op.sizes.is_natural(value) else value
    )


@lowers(aten.slice.Tensor)
def _slice(op: Operator, x: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1) -> Tensor:
    axis = dim % len(x.shape)
    first = position(op, start or 0, x.shape[axis])
    first = first if op.sizes.is_natural(first) else build.maximum(first, 0)
    return sliced(op, x, axis, first, op.shape[axis], whole(step))


@lowers(aten.select.int)
def _select(op: Operator, x: Tensor, dim: int, index: Any) -> Tensor:
    axis = dim % len(x.shape)
    picked, others = position(op, index, x.shape[axis]), [at for at in range(len(x.shape)) if at != axis]
    return view(op, x, op.shape, others, lambda _, at: [*at[:axis], picked, *at[axis:]])


@lowers(aten.split_with_sizes.default)
def _split(op: Operator, x: Tensor, sizes: Sequence[Any], dim: int = 0) -> list[Tensor]:
    extents = list(map(whole, sizes))
    starts = [build.total(extents[:at]) for at in range(len(extents))]
    return [sliced(op, x, dim % len(x.shape), start, extent) for start, extent in zip(starts, extents, strict=True)]


@lowers(aten.diagonal.default)
def _diagonal(op: Operator, x: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    shifts = {dim1 % len(x.shape): max(-offset, 0), dim2 % len(x.shape): max(offset, 0)}
    others = [axis for axis in range(len(x.shape)) if axis not in shifts]

    def locate(_: Nest, at: Index) -> Index:
        return [
            build.add(at[-1], shifts[axis]) if axis in shifts else at[others.index(axis)]
            for axis in range(len(x.shape))
        ]

    return view(op, x, op.shape, [*others, max(shifts)], locate)


@lowers(aten.flip.default, prims.rev.default)
def _flip(op: Operator, x: Tensor, dims: Sequence[int]) -> Tensor:
    for dim in dims if x.shape else ():
        extent = x.shape[dim]
        x = sliced(op, x, dim % len(x.shape), build.sub(extent, 1), extent, build.const(-1))
    return x


@lowers(aten.repeat.default)
def _repeat(op: Operator, x: Tensor, repeats: Sequence[Any]) -> Tensor:
    added = len(repeats) - len(x.shape)

    def element(nest: Nest, at: Index) -> Expr:
        return nest.read(x, [divided(nest.ranges, i, n)[1] for i, n in zip(at[added:], x.shape, strict=True)])

    return op.tensor(Kind.POINTWISE, [x], element, cost=4)


@lowers(aten.clone.default, aten.lift_fresh_copy.default)
def _clone(op: Operator, x: Tensor, memory_format: Any = None) -> Tensor:
    """A copy that changes no layout, or only repeats elements, need not be made."""
    before, after = ([*map(op.sizes.expr, each.stride())] for each in (op.node.args[0].meta["val"], op.example()))
    if x.node.target is aten.expand.default or before == after:
        return reshaped(op, x, x.shape)
    return op.tensor(Kind.POINTWISE, [x], lambda nest, at: nest.read(x, at), order=op.order)
