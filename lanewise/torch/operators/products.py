"""Matrix products and convolutions."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lanewise.ir import F32, F64, Expr, build
from lanewise.ir.build import add, mul
from lanewise.specializer.code.ranges import simplified
from lanewise.specializer.numpy.scalars import cast
from lanewise.torch.indices import Index
from lanewise.torch.operators.panels import in_panels, is_packed
from lanewise.torch.operators.placement import padded
from lanewise.torch.operators.reductions import fold
from lanewise.torch.operators.table import Operator, aten, broadcast, for_each_axis, known, lowers, whole
from lanewise.torch.operators.views import permuted, reshaped
from lanewise.torch.operators.winograd import suits_winograd, winograd
from lanewise.torch.sizes import Unsupported
from lanewise.torch.tensors import Kind, Nest, Tensor, computed

Factor = Callable[[Nest, Index, Index], Expr]  # at an element of the result, and a point of the depth

_GROUP = 4


def stored(op: Operator, x: Tensor, order: Sequence[int]) -> Tensor:
    """In this layout."""
    if [axis for axis in x.order if x.shape[axis] != build.ONE] == [
        axis for axis in order if x.shape[axis] != build.ONE
    ]:
        return x
    return op.tensor(
        Kind.POINTWISE, [x], lambda nest, at: nest.read(x, at), shape=x.shape, type_=x.type, order=order, cost=8
    )


def _in_panels(op: Operator, weight: Tensor) -> Factor:
    """Of a weight whose last axis has the columns, and whose others are the depth."""
    packed = in_panels(op, weight)

    def factor(nest: Nest, _: Index, inner: Index) -> Expr:
        panel, column = nest.panels(known(packed.shape[-1]))
        return nest.read(packed, [panel, *inner, column])

    return factor


def _product(
    op: Operator,
    operands: Sequence[Tensor],
    depth: Sequence[Expr],
    left: Factor,
    right: Factor,
    order: Sequence[int],
    finish: Callable[[Nest, Index, Expr], Expr] = lambda _, __, total: total,
    shape: Sequence[Expr] | None = None,
    group: int = 1,
) -> Tensor:
    """Each `group` of neighbouring terms is added up before it joins the total, which is then an `f64`."""
    groups = depth[-1] if group == 1 else build.const(known(depth[-1]) // group)

    def element(nest: Nest, at: Index) -> Expr:
        def term(inner: Index) -> Expr:
            points = ([*inner[:-1], add(mul(inner[-1], group), step)] for step in range(group))
            return build.total(mul(left(nest, at, point), right(nest, at, point)) for point in points)

        total = fold(nest, np.add, F64 if group > 1 else computed(op.type), [*depth[:-1], groups], term)
        return finish(nest, at, cast(total, computed(op.type)))

    product = op.tensor(Kind.PRODUCT, operands, element, shape=shape, order=order)
    product.column, product.terms = order[-1], op.sizes.hint(build.product(depth))
    return product


def _matmul(
    op: Operator, a: Tensor, b: Tensor, others: Sequence[Tensor], finish: Callable[[Nest, Index, Expr], Expr]
) -> Tensor:
    def left(nest: Nest, at: Index, inner: Index) -> Expr:
        return broadcast(nest, a, [*at[:-1], *inner], op.type)

    def right(nest: Nest, at: Index, inner: Index) -> Expr:
        return broadcast(nest, b, [*at[:-2], *inner, at[-1]], op.type)

    packs = len(b.shape) == 2 and not a.is_static and is_packed(op, b, b.shape[-1])
    factor = _in_panels(op, b) if packs else right
    # One row waits for memory, so it has time to round less. PyTorch rounds less there too.
    is_grouped = packs and a.shape[0] == build.ONE and op.type == F32
    group = math.gcd(known(b.shape[0]), _GROUP) if is_grouped else 1
    return _product(op, [a, b, *others], a.shape[-1:], left, factor, range(len(a.shape)), finish, group=group)


@lowers(aten.mm.default, aten.bmm.default, aten._int_mm.default)
def _mm(op: Operator, a: Tensor, b: Tensor) -> Tensor:
    return _matmul(op, a, b, [], lambda _, __, total: total)


@lowers(aten.addmm.default, aten.baddbmm.default)
def _addmm(op: Operator, bias: Tensor, a: Tensor, b: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
    def finish(nest: Nest, at: Index, total: Expr) -> Expr:
        def scaled(value: Expr, factor: Any) -> Expr:
            return value if factor == 1 else mul(value, broadcast(nest, factor, at, op.type))

        return (
            add(scaled(total, alpha), scaled(broadcast(nest, bias, at, op.type), beta))
            if beta
            else scaled(total, alpha)
        )

    return _matmul(op, a, b, [bias], finish)


@lowers(aten.convolution.default)
def _convolution(
    op: Operator,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sequence[Any],
    padding: Sequence[Any],
    dilation: Sequence[Any],
    transposed: bool,
    output_padding: Sequence[Any],
    groups: Any,
) -> Tensor:
    """With the channels last, the channels of a row of the window are one run in memory."""
    if transposed:
        raise Unsupported("a transposed convolution with dilation")
    rank, (filters, channels, *window) = len(x.shape) - 2, weight.shape
    stride, padding, dilation = (for_each_axis(rank, each) for each in (stride, padding, dilation))
    order = [0, *range(2, rank + 2), 1]
    weight = permuted(op, weight, [*order[1:], 0])
    per_group = simplified(build.floordiv(filters, known(groups)))
    packs = not x.is_static and is_packed(op, weight, per_group)
    if packs and {known(groups), *stride, *dilation} == {1} and suits_winograd(op, weight):
        y = winograd(op, x, weight, padding)
        if not bias:
            return y
        return op.tensor(Kind.POINTWISE, [y, bias], lambda nest, at: add(nest.read(y, at), nest.read(bias, at[1:2])))
    ends = [(build.const(pad), build.const(pad)) for pad in (0, 0, *padding)]
    image = padded(op, x, ends, 0, order) if any(padding) else stored(op, x, order)
    # Each group is a product of its own, so the result has an axis for the groups and one for their filters.
    sides = [whole(groups), per_group]
    weight = reshaped(op, weight, [*window, channels, *sides])

    def left(nest: Nest, at: Index, inner: Index) -> Expr:
        pixel = [add(mul(i, s), mul(k, d)) for i, s, k, d in zip(at[3:], stride, inner, dilation, strict=False)]
        return nest.read(image, [at[0], add(mul(at[1], channels), inner[-1]), *pixel])

    def right(nest: Nest, at: Index, inner: Index) -> Expr:
        return packed(nest, at, [at[1], *inner]) if packs else nest.read(weight, [*inner, *at[1:3]])

    def finish(nest: Nest, at: Index, total: Expr) -> Expr:
        return add(total, nest.read(bias, [add(mul(at[1], per_group), at[2])])) if bias else total

    if packs:
        packed = _in_panels(op, permuted(op, weight, [rank + 1, *range(rank + 1), rank + 2]))
    else:
        weight = stored(op, weight, range(rank + 3))
    operands, shape = [image, weight, *filter(None, [bias])], [op.shape[0], *sides, *op.shape[2:]]
    axes = [0, *range(3, rank + 3), *((2, 1) if per_group == build.ONE else (1, 2))]
    return reshaped(op, _product(op, operands, [*window, channels], left, right, axes, finish, shape), op.shape)
