"""Matrix products and convolutions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lanewise.ir import Expr, build
from lanewise.ir.build import add, mul
from lanewise.specializer.code.ranges import simplified
from lanewise.torch import indices
from lanewise.torch.indices import Index
from lanewise.torch.operators.panels import in_panels, is_packed
from lanewise.torch.operators.placement import padded
from lanewise.torch.operators.reductions import fold
from lanewise.torch.operators.table import Operator, aten, broadcast, known, lowers
from lanewise.torch.operators.views import permuted
from lanewise.torch.operators.winograd import suits_winograd, winograd
from lanewise.torch.sizes import Unsupported
from lanewise.torch.tensors import Kind, Nest, Tensor, computed

Factor = Callable[[Nest, Index, Index], Expr]  # at an element of the result, and a point of the depth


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
) -> Tensor:
    def element(nest: Nest, at: Index) -> Expr:
        total = fold(
            nest, np.add, computed(op.type), depth, lambda inner: mul(left(nest, at, inner), right(nest, at, inner))
        )
        return finish(nest, at, total)

    product = op.tensor(Kind.PRODUCT, operands, element, order=order)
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
    return _product(op, [a, b, *others], a.shape[-1:], left, factor, range(len(a.shape)), finish)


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
    stride, padding, dilation = (
        [known(each[at % len(each)]) for at in range(rank)] for each in (stride, padding, dilation)
    )
    order = [0, *range(2, rank + 2), 1]
    weight = permuted(op, weight, [*order[1:], 0])
    packs = known(groups) == 1 and not x.is_static and is_packed(op, weight, filters)
    if packs and {*stride, *dilation} == {1} and suits_winograd(op, weight):
        y = winograd(op, x, weight, padding)
        if not bias:
            return y
        return op.tensor(Kind.POINTWISE, [y, bias], lambda nest, at: add(nest.read(y, at), nest.read(bias, at[1:2])))
    ends = [(build.const(pad), build.const(pad)) for pad in (0, 0, *padding)]
    image = padded(op, x, ends, 0, order) if any(padding) else stored(op, x, order)
    per_group = simplified(build.floordiv(filters, known(groups)))

    def left(nest: Nest, at: Index, inner: Index) -> Expr:
        group = indices.divided(nest.ranges, at[1], per_group)[0] if known(groups) > 1 else build.ZERO
        pixel = [add(mul(i, s), mul(k, d)) for i, s, k, d in zip(at[2:], stride, inner, dilation, strict=False)]
        return nest.read(image, [at[0], add(mul(group, channels), inner[-1]), *pixel])

    def right(nest: Nest, at: Index, inner: Index) -> Expr:
        return nest.read(weight, [*inner, at[1]])

    def finish(nest: Nest, at: Index, total: Expr) -> Expr:
        return add(total, nest.read(bias, at[1:2])) if bias else total

    if not packs:
        weight = stored(op, weight, range(rank + 2))
    factor = _in_panels(op, weight) if packs else right
    return _product(op, [image, weight, *filter(None, [bias])], [*window, channels], left, factor, order, finish)
