"""Operators that move elements: padding, joining, gathering and scattering."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lanewise.ir import I64, Expr, Opcode, build
from lanewise.specializer.code.printer import wrapped
from lanewise.specializer.code.ranges import simplified
from lanewise.specializer.numpy.scalars import OPERATIONS, cast
from lanewise.torch.indices import Index
from lanewise.torch.operators.table import Operator, aten, broadcast, lowers, replaced, whole
from lanewise.torch.operators.views import position
from lanewise.torch.sizes import Unsupported
from lanewise.torch.tensors import Element, Kind, Nest, Tensor, computed

_MEAN, _MAXIMUM = 1, 2  # the modes of an embedding bag


def within(nest: Nest, index: Index, shape: Sequence[Expr]) -> Expr:
    """Whether an index is inside a shape. It tests only what cannot be proved."""
    low = [build.ge(at, 0) for at in index if not nest.ranges.is_natural(at)]
    high = [build.lt(at, n) for at, n in zip(index, shape, strict=True) if not nest.ranges.at_most(build.add(at, 1), n)]
    return build.all_of([*low, *high])


def padded(op: Operator, x: Tensor, ends: Sequence[tuple[Expr, Expr]], value: Any, order: Sequence[int]) -> Tensor:
    def element(nest: Nest, at: Index) -> Expr:
        inner = [simplified(build.sub(index, before)) for index, (before, _) in zip(at, ends, strict=True)]
        is_inside, filler = within(nest, inner, x.shape), broadcast(nest, value, [], x.type)
        if not order or ends[order[-1]] != (build.ZERO, build.ZERO):
            return nest.guarded(is_inside, lambda: nest.read(x, inner), filler)
        # With no branch around the read, the kernel that computes `x` can write the padding too.
        nearest = [
            index if pair == (build.ZERO, build.ZERO) else build.minimum(build.maximum(index, 0), build.sub(extent, 1))
            for index, pair, extent in zip(inner, ends, x.shape, strict=True)
        ]
        return build.select(is_inside, nest.read(x, nearest), filler)

    shape = [simplified(build.total([extent, *pair])) for extent, pair in zip(x.shape, ends, strict=True)]
    return op.tensor(Kind.POINTWISE, [x], element, shape=shape, type_=x.type, order=order, cost=8)


@lowers(aten.constant_pad_nd.default)
def _pad(op: Operator, x: Tensor, pad: Sequence[Any], value: Any = 0) -> Tensor:
    amounts = [*map(whole, pad), *[build.ZERO] * (2 * len(x.shape) - len(pad))]
    return padded(op, x, list(zip(amounts[::2], amounts[1::2], strict=True))[::-1], value, x.order)


@lowers(aten.cat.default)
def _cat(op: Operator, parts: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Each part has a loop of its own, inside the loops that they share."""
    axis = dim % len(op.shape)
    parts = [part for part in parts if build.ZERO not in part.shape]
    starts = [simplified(build.total(part.shape[axis] for part in parts[:at])) for at in range(len(parts))]
    order = parts[0].order
    shared, own = order[: order.index(axis)], order[order.index(axis) :]

    def write(nest: Nest) -> None:
        with nest.loops(op.shape, shared) as outer:
            for part, start in zip(parts, starts, strict=True):
                with nest.loops(part.shape, own) as inner:
                    at = list(map(build.add, outer, inner))
                    nest.store(replaced(at, axis, build.add(at[axis], start)), broadcast(nest, part, at, op.type))

    return op.tensor(Kind.WHOLE, parts, write=write, order=order)


def _checked(nest: Nest, value: Expr, extent: Expr, may_wrap: bool = False) -> Expr:
    """A subscript that was read. If it is out of bounds the call fails, and PyTorch is left to say how."""
    index = wrapped(cast(value, I64), extent) if may_wrap else cast(value, I64)
    nest.require(build.all_of([build.ge(index, 0), build.lt(index, extent)]), IndexError, "index out of range")
    return index


def _gathered(op: Operator, operands: Sequence[Any], element: Element, order: Sequence[int], cost: int = 4) -> Tensor:
    tensor = op.tensor(Kind.POINTWISE, operands, element, order=order, cost=cost)
    tensor.is_checked = True
    return tensor


@lowers(aten.embedding.default)
def _embedding(op: Operator, table: Tensor, rows: Tensor, *_: Any, **__: Any) -> Tensor:
    def element(nest: Nest, at: Index) -> Expr:
        return nest.read(table, [_checked(nest, nest.read(rows, at[:-1]), table.shape[0]), at[-1]])

    return _gathered(op, [table, rows], element, op.order, cost=2)


@lowers(aten._embedding_bag.default, aten._embedding_bag_forward_only.default)
def _embedding_bag(
    op: Operator,
    table: Tensor,
    rows: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
) -> Any:
    """A sum or a mean of rows. The other results are for training."""
    if mode == _MAXIMUM or padding_idx >= 0 or op.has_other_results_used:
        raise Unsupported("a bag's maximum, its padding, or training")
    type_, (bags, width), count = computed(table.type), op.shape, rows.shape[0]

    def write(nest: Nest) -> None:
        with nest.loops([bags]) as (bag,):
            following, last = build.add(bag, 1), build.sub(offsets.shape[0], 1)
            start, stop = (cast(nest.read(offsets, [at]), I64) for at in (bag, build.minimum(following, last)))
            stop = build.select(build.le(following, last), stop, count)
            is_ordered = [build.ge(start, 0), build.le(start, stop), build.le(stop, count)]
            is_ordered.append(build.any_of([build.gt(bag, 0), build.eq(start, 0)]))
            nest.require(build.all_of(is_ordered), IndexError, "the offsets do not rise from 0")
            totals = nest.scratch("totals", type_, [width])
            with nest.loop(stop, start) as at:
                row = _checked(nest, nest.read(rows, [at]), table.shape[0])
                with nest.loops([width]) as (column,):
                    term = nest.read(table, [row, column])
                    term = build.mul(term, nest.read(per_sample_weights, [at])) if per_sample_weights else term
                    nest.assign(build.load(totals, column), build.add(build.load(totals, column), term))
            with nest.loops([width]) as (column,):
                total, length = build.load(totals, column), cast(build.maximum(build.sub(stop, start), 1), type_)
                nest.store([bag, column], build.op(Opcode.DIV, total, length) if mode == _MEAN else total)

    return (
        op.tensor(Kind.WHOLE, [table, rows, offsets, per_sample_weights], write=write, order=op.order),
        None,
        None,
        None,
    )


@lowers(aten.gather.default, aten.index_select.default)
def _gather(op: Operator, x: Tensor, dim: int, index: Tensor, **_: Any) -> Tensor:
    if not x.shape or not index.shape:
        raise Unsupported("a tensor of rank 0")
    axis = dim % len(x.shape)

    def element(nest: Nest, at: Index) -> Expr:
        found = nest.read(index, at if op.node.target is aten.gather.default else at[axis : axis + 1])
        return nest.read(x, replaced(at, axis, _checked(nest, found, x.shape[axis])))

    return _gathered(op, [x, index], element, op.order)


def _picked(nest: Nest, x: Tensor, lists: Sequence[Tensor | None], at: Index) -> list[Expr]:
    """Where in `x` an element of `x[lists]` is. The lists' own axes come first unless the lists are neighbours."""
    axes = [axis for axis, each in enumerate(lists) if each]
    rank = max(len(each.shape) for each in lists if each)
    first = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
    inner, rest = at[first : first + rank], iter([*at[:first], *at[first + rank :]])
    found = {axis: broadcast(nest, lists[axis], inner, I64) for axis in axes}
    return [
        next(rest) if axis not in found else _checked(nest, found[axis], extent, may_wrap=True)
        for axis, extent in enumerate(x.shape)
    ]


def _require_integers(lists: Sequence[Tensor | None]) -> None:
    if any(each and each.type.bits < 32 for each in lists):
        raise Unsupported("a mask as a subscript")


@lowers(aten.index.Tensor, aten._unsafe_index.Tensor)
def _index(op: Operator, x: Tensor, lists: Sequence[Tensor | None]) -> Tensor:
    _require_integers(lists)
    order = x.order if len(x.shape) == len(op.shape) and not lists[0] else op.order
    return _gathered(op, [x, *lists], lambda nest, at: nest.read(x, _picked(nest, x, lists, at)), order)


def _updated(
    op: Operator, x: Tensor, others: Sequence[Any], shape: Sequence[Expr], locate: Any, values: Any, accumulates: bool
) -> Tensor:
    """`x` or a copy, in which each element of `values`, broadcast to `shape`, has gone to its place, in order."""

    def write(nest: Nest) -> None:
        if not op.in_place:
            with nest.loops(x.shape, x.order) as at:
                nest.store(at, nest.read(x, at))
        with nest.loops(shape) as at:
            target, value = locate(nest, at), broadcast(nest, values, at, x.type)
            if accumulates:
                value = OPERATIONS[np.add](nest, cast(nest.cell(nest.root, target), computed(x.type)), value)
            nest.store(target, value)

    result = op.tensor(Kind.WHOLE, [x, values, *others], write=write)
    if op.in_place:
        result.name, result.order, result.strides, result.is_stored = x.name, x.order, x.strides, True
        result.is_static = False
    return result


@lowers(aten.index_put.default, aten._unsafe_index_put.default)
def _index_put(
    op: Operator, x: Tensor, lists: Sequence[Tensor | None], values: Tensor, accumulate: bool = False
) -> Tensor:
    _require_integers(lists)
    example, given = op.node.args[0].meta["val"], [each and each.meta["val"] for each in op.node.args[1]]
    with example.fake_mode:
        shape = list(map(op.sizes.expr, aten.index.Tensor(example, given).shape))
    if len(values.shape) > len(shape):
        raise Unsupported("values with more axes than their place")
    return _updated(op, x, lists, shape, lambda nest, at: _picked(nest, x, lists, at), values, accumulate)


@lowers(aten.scatter.src, aten.scatter.value, aten.scatter_add.default)
def _scatter(op: Operator, x: Tensor, dim: int, index: Tensor, values: Any) -> Tensor:
    if not x.shape or not index.shape:
        raise Unsupported("a tensor of rank 0")
    axis = dim % len(x.shape)

    def locate(nest: Nest, at: Index) -> Index:
        return replaced(at, axis, _checked(nest, nest.read(index, at), x.shape[axis]))

    return _updated(op, x, [index], index.shape, locate, values, op.node.target is aten.scatter_add.default)


@lowers(aten.slice_scatter.default)
def _slice_scatter(
    op: Operator, x: Tensor, values: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1
) -> Tensor:
    axis = dim % len(x.shape)
    first = build.maximum(position(op, start or 0, x.shape[axis]), 0)

    def locate(_: Nest, at: Index) -> Index:
        return replaced(at, axis, build.add(build.mul(at[axis], whole(step)), first))

    return _updated(op, x, [], values.shape, locate, values, accumulates=False)


@lowers(aten.select_scatter.default)
def _select_scatter(op: Operator, x: Tensor, values: Tensor, dim: int, index: Any) -> Tensor:
    axis = dim % len(x.shape)
    picked = position(op, index, x.shape[axis])
    return _updated(op, x, [], values.shape, lambda _, at: [*at[:axis], picked, *at[axis:]], values, accumulates=False)
