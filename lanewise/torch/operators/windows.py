"""Pooling."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from lanewise.ir import BOOL, I64, Expr, Intrinsic, build
from lanewise.ir.build import add, mul, sub
from lanewise.specializer.code.division import divided
from lanewise.specializer.code.ranges import simplified
from lanewise.specializer.numpy.scalars import cast
from lanewise.torch.indices import Index, address
from lanewise.torch.operators.placement import within
from lanewise.torch.operators.pointwise import quotient
from lanewise.torch.operators.reductions import fold
from lanewise.torch.operators.table import LOWERINGS, Operator, aten, for_each_axis
from lanewise.torch.sizes import Unsupported
from lanewise.torch.tensors import Kind, Nest, Tensor, computed


def _max_pool(
    rank: int,
    op: Operator,
    x: Tensor,
    size: Any,
    stride: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> Any:
    size, stride, padding, dilation = (for_each_axis(rank, each) for each in (size, stride or size, padding, dilation))
    type_, image, window = computed(x.type), x.shape[-rank:], list(map(build.const, size))
    lowest = build.const(-math.inf if type_.is_float else type_.lowest, type_)

    def pixel(at: Index, inner: Index) -> list[Expr]:
        parts = zip(at[-rank:], stride, inner, dilation, padding, strict=True)
        return [sub(add(mul(i, s), mul(k, d)), p) for i, s, k, d, p in parts]

    def value(nest: Nest, at: Index) -> Expr:
        def term(inner: Index) -> Expr:
            place = pixel(at, inner)
            return nest.guarded(within(nest, place, image), lambda: nest.read(x, [*at[:-rank], *place]), lowest)

        return fold(nest, np.maximum, type_, window, term)

    def position(nest: Nest, at: Index) -> Expr:
        """Of the first maximum, or of the last NaN."""
        best, found = nest.slot("best", type_), nest.slot("position", I64)
        nest.assign(best, lowest)
        nest.assign(found, build.const(-1))
        with nest.loops(window) as inner, nest.when(within(nest, place := pixel(at, inner), image)):
            term = nest.read(x, [*at[:-rank], *place])
            is_nan = Intrinsic("isnan", (term,), BOOL) if type_.is_float else build.FALSE
            with nest.when(build.any_of([build.gt(term, best), is_nan, build.lt(found, 0)])):
                nest.assign(best, term)
                nest.assign(found, address(place, build.suffix_products(image)))
        return found

    return tuple(
        op.tensor(Kind.REDUCTION, [x], f, type_=t, order=x.order) for f, t in ((value, x.type), (position, I64))
    )


def _averaged(op: Operator, x: Tensor, rank: int, window: Any) -> Tensor:
    """`window` gives the starts, the stops and the divisor, for an element's place in the image."""
    if not x.type.is_float:
        raise Unsupported("an average of integers")
    type_ = computed(x.type)

    def element(nest: Nest, at: Index) -> Expr:
        starts, stops, count = window(nest, at[-rank:])
        lengths = [simplified(sub(stop, start)) for start, stop in zip(starts, stops, strict=True)]
        total = fold(nest, np.add, type_, lengths, lambda inner: nest.read(x, [*at[:-rank], *map(add, starts, inner)]))
        return quotient(total, cast(count, type_))

    return op.tensor(Kind.REDUCTION, [x], element, order=x.order)


def _avg_pool(
    rank: int,
    op: Operator,
    x: Tensor,
    size: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    size, stride, padding = (for_each_axis(rank, each) for each in (size, stride or size, padding))

    def window(nest: Nest, at: Index) -> tuple[list[Expr], list[Expr], Expr]:
        starts, stops, lengths = [], [], []
        for i, k, s, p, extent in zip(at, size, stride, padding, x.shape[-rank:], strict=True):
            start = sub(mul(i, s), p)
            stop = nest.ranges.minimum(add(start, k), add(extent, p)) if ceil_mode else add(start, k)
            starts.append(nest.ranges.maximum(start, build.ZERO))
            stops.append(nest.ranges.minimum(stop, extent) if p else stop)
            lengths.append(simplified(sub(stop, start) if count_include_pad else sub(stops[-1], starts[-1])))
        return starts, stops, build.const(divisor_override) if divisor_override else build.product(lengths)

    return _averaged(op, x, rank, window)


def _adaptive_avg_pool(rank: int, op: Operator, x: Tensor, _: Sequence[Any]) -> Tensor:
    def window(nest: Nest, at: Index) -> tuple[list[Expr], list[Expr], Expr]:
        axes = list(zip(at, x.shape[-rank:], op.shape[-rank:], strict=True))
        starts = [divided(nest.ranges, mul(i, old), new)[0] for i, old, new in axes]
        stops = [divided(nest.ranges, add(mul(add(i, 1), old), sub(new, 1)), new)[0] for i, old, new in axes]
        return starts, stops, simplified(build.product(map(sub, stops, starts)))

    return _averaged(op, x, rank, window)


for _rank in (2, 3):
    LOWERINGS[getattr(aten, f"max_pool{_rank}d_with_indices").default] = partial(_max_pool, _rank)
    LOWERINGS[getattr(aten, f"avg_pool{_rank}d").default] = partial(_avg_pool, _rank)
    LOWERINGS[getattr(aten, f"_adaptive_avg_pool{_rank}d").default] = partial(_adaptive_avg_pool, _rank)
