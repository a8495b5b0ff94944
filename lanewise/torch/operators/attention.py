"""Scaled dot-product attention, as one kernel that keeps the scores of a block of queries."""

import math
from typing import Any

import numpy as np

from lanewise.ir import BOOL, Expr, Load, build
from lanewise.ir.build import add, mul, select, sub
from lanewise.specializer.numpy.scalars import cast, function
from lanewise.torch.operators.pointwise import number, quotient
from lanewise.torch.operators.reductions import fold
from lanewise.torch.operators.table import Operator, aten, broadcast, lowers
from lanewise.torch.sizes import Unsupported
from lanewise.torch.tensors import Kind, Nest, Tensor, computed

_QUERIES, _CAUSAL_QUERIES = 144, 72  # in a block, which shares the packing of the keys that any of them sees


def _attention(
    op: Operator, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, dropout: float, is_causal: bool, scale: Any
) -> Any:
    if dropout or op.has_other_results_used:
        raise Unsupported("attention with dropout, or for training")
    type_, (batch, heads, queries, depth), keys = computed(q.type), q.shape, k.shape[2]
    most = _CAUSAL_QUERIES if is_causal else _QUERIES
    length = build.integer_value(queries)
    rows = -(-length // -(-length // most)) if length else most
    lowest, zero = build.const(-math.inf, type_), build.const(0, type_)
    blocks = build.floordiv(add(queries, rows - 1), rows)

    def write(nest: Nest) -> None:
        factor = (
            number(scale, zero)
            if scale is not None
            else quotient(number(1, zero), function("sqrt", cast(depth, type_)))
        )
        with nest.loops([batch, heads, blocks]) as (b, h, block):
            shared = build.floordiv(h, build.floordiv(heads, k.shape[1])) if heads != k.shape[1] else h
            first = mul(block, rows)
            count = (
                build.const(rows)
                if build.mod(queries, rows) == build.ZERO
                else build.minimum(sub(queries, first), rows)
            )
            seen = build.minimum(add(first, count), keys) if is_causal else keys
            scores = nest.scratch("scores", type_, [build.const(rows), keys])
            totals = nest.scratch("totals", type_, [build.const(rows)])

            def score(i: Expr, j: Expr) -> Load:
                return build.load(scores, i, j)

            with nest.loops([count, seen]) as (i, j):
                row = add(first, i)
                dot = fold(
                    nest,
                    np.add,
                    type_,
                    [depth],
                    lambda d: mul(nest.read(q, [b, h, row, *d]), nest.read(k, [b, shared, j, *d])),
                )
                nest.assign(score(i, j), dot)

            def masked(i: Expr, j: Expr) -> Expr:
                row, value = add(first, i), mul(score(i, j), factor)
                if mask and mask.type.is_bool:
                    value = select(broadcast(nest, mask, [b, h, row, j], BOOL), value, lowest)
                elif mask:
                    value = add(value, broadcast(nest, mask, [b, h, row, j], type_))
                return nest.named(select(build.le(j, row), value, lowest) if is_causal else value)

            with nest.loops([count]) as (i,):
                nest.assign(top := nest.slot("top", type_), lowest)
                with nest.loops([seen]) as (j,):
                    nest.assign(score(i, j), value := masked(i, j))
                    nest.assign(top, select(build.gt(value, top), value, top))  # a NaN shows in the total
                shift = nest.named(select(build.eq(top, lowest), zero, top))  # a row that sees nothing gives zeros
                nest.assign(total := nest.slot("total", type_), zero)
                with nest.loops([seen]) as (j,):
                    nest.assign(score(i, j), weight := nest.named(function("exp", sub(score(i, j), shift))))
                    nest.assign(total, add(total, weight))
                nest.assign(build.load(totals, i), select(build.eq(total, 0), zero, quotient(number(1, zero), total)))
            with nest.loops([count, v.shape[3]]) as (i, d):
                mixed = fold(nest, np.add, type_, [seen], lambda j: mul(score(i, *j), nest.read(v, [b, shared, *j, d])))
                nest.store([b, h, add(first, i), d], mul(mixed, build.load(totals, i)))

    return op.tensor(Kind.WHOLE, [q, k, v, mask], write=write, order=op.order), *[None] * 8


@lowers(aten._scaled_dot_product_flash_attention_for_cpu.default, aten._scaled_dot_product_flash_attention.default)
def _flash(
    op: Operator,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *_: Any,
    attn_mask: Any = None,
    scale: Any = None,
) -> Any:
    return _attention(op, q, k, v, attn_mask, dropout_p, is_causal, scale)


@lowers(aten._scaled_dot_product_efficient_attention.default, aten._scaled_dot_product_cudnn_attention.default)
def _efficient(
    op: Operator,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Any,
    _: bool,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *__: Any,
    scale: Any = None,
) -> Any:
    return _attention(op, q, k, v, bias, dropout_p, is_causal, scale)
