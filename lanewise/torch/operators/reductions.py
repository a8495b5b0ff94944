"""Reductions, and the norms that are made of them. The loops are `lanewise.jit`'s."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from lanewise.ir import BOOL, F32, F64, I64, Expr, Type, build
from lanewise.ir.build import add, mul, sub
from lanewise.specializer.numpy import memory, reductions
from lanewise.specializer.numpy.scalars import OPERATIONS, cast, function
from lanewise.specializer.numpy.values import Array, Number
from lanewise.torch.indices import Index
from lanewise.torch.operators.pointwise import number, quotient
from lanewise.torch.operators.table import LOWERINGS, TYPES, Operator, aten, axes_of, broadcast, lowers, prims, replaced
from lanewise.torch.operators.views import reshaped
from lanewise.torch.tensors import Element, Kind, Nest, Tensor, computed


def _terms(
    nest: Nest, type_: Type, shape: Sequence[Expr], term: Callable[[Index], Expr], order: Sequence[int] | None = None
) -> Array:
    dtype = Number((build.const(0, type_),)).dtype
    return memory.lazy(nest, dtype, shape, lambda at: Number((cast(term(at), type_),)), order=order)


def fold(
    nest: Nest,
    ufunc: np.ufunc,
    type_: Type,
    shape: Sequence[Expr],
    term: Callable[[Index], Expr],
    order: Sequence[int] | None = None,
) -> Expr:
    terms = _terms(nest, type_, shape, term, order)
    return reductions.folded(nest, ufunc, terms.dtype, terms).expr


def _merged(at: Index, axes: Sequence[int], inner: Index) -> list[Expr]:
    return [inner[axes.index(axis)] if axis in axes else index for axis, index in enumerate(at)]


def _kept(x: Tensor, axes: Sequence[int]) -> list[Expr]:
    return [build.ONE if axis in axes else extent for axis, extent in enumerate(x.shape)]


def reduced(
    op: Operator,
    ufunc: np.ufunc,
    x: Tensor,
    axes: Sequence[int],
    type_: Type,
    term: Element | None = None,
    others: Sequence[Tensor] = (),
    finish: Callable[[Expr], Expr] = lambda total: total,
) -> Tensor:
    """With the reduced axes kept, at extent 1. `term` may read `others` too."""
    shape, order = [x.shape[axis] for axis in axes], [axes.index(axis) for axis in x.order if axis in axes]
    read = term or (lambda nest, at: broadcast(nest, x, at, type_))

    def element(nest: Nest, at: Index) -> Expr:
        return finish(
            fold(nest, ufunc, computed(type_), shape, lambda inner: read(nest, _merged(at, axes, inner)), order)
        )

    return op.tensor(Kind.REDUCTION, [x, *others], element, shape=_kept(x, axes), type_=type_, order=x.order)


def _fold(ufunc: np.ufunc, op: Operator, x: Tensor, dim: Any = None, keepdim: bool = False, **_: Any) -> Tensor:
    return reshaped(op, reduced(op, ufunc, x, axes_of(dim, len(x.shape)), op.type), op.shape)


for _ufunc, _operators in [
    (np.add, (aten.sum.default, aten.sum.dim_IntList, prims.sum.default)),
    (np.multiply, (aten.prod.default, aten.prod.dim_int)),
    (np.maximum, (aten.amax.default, aten.max.default)),
    (np.minimum, (aten.amin.default, aten.min.default)),
]:
    LOWERINGS.update(dict.fromkeys(_operators, partial(_fold, _ufunc)))


@lowers(aten.any.default, aten.any.dim, aten.any.dims)
def _any(op: Operator, x: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    axes = [] if dim == [] else axes_of(dim, len(x.shape))
    found = reduced(op, np.maximum, x, axes, op.type, lambda nest, at: broadcast(nest, x, at, BOOL))
    return reshaped(op, found, op.shape)


def _count(x: Tensor, axes: Sequence[int], type_: Type) -> Expr:
    return cast(build.product(x.shape[axis] for axis in axes), type_)


def _mean(op: Operator, x: Tensor, axes: Sequence[int], type_: Type) -> Tensor:
    count = _count(x, axes, computed(type_))
    return reduced(op, np.add, x, axes, type_, finish=lambda total: quotient(total, count))


@lowers(aten.mean.default, aten.mean.dim)
def _mean_of(op: Operator, x: Tensor, dim: Any = None, keepdim: bool = False, **_: Any) -> Tensor:
    return reshaped(op, _mean(op, x, axes_of(dim, len(x.shape)), op.type), op.shape)


def _moments(
    op: Operator, x: Tensor, axes: Sequence[int], correction: Any, finish: Callable[[Expr], Expr]
) -> tuple[Tensor, Tensor]:
    """The mean, and `finish` of the variance. It takes two passes, which loses no digits."""
    type_ = computed(x.type)
    mean = _mean(op, x, axes, type_)

    def square(nest: Nest, at: Index) -> Expr:
        gap = nest.named(sub(nest.read(x, at), nest.read(mean, at)))
        return mul(gap, gap)

    count = _count(x, axes, type_)
    count = build.maximum(sub(count, number(correction, count)), 0) if correction else count
    return mean, reduced(op, np.add, x, axes, type_, square, [mean], lambda total: finish(quotient(total, count)))


def _result(op: Operator, x: Tensor, at: int) -> Tensor:
    """As one of the node's results, in its shape and type."""
    type_ = TYPES[op.example(at).dtype]
    if x.type != type_:
        source, x = (
            x,
            op.tensor(Kind.POINTWISE, [x], lambda nest, index: nest.read(source, index), shape=x.shape, type_=type_),
        )
    return reshaped(op, x, op.shape_of(at))


@lowers(aten.var.correction, aten.var_mean.correction)
def _var(op: Operator, x: Tensor, dim: Any = None, *, correction: Any = None, keepdim: bool = False) -> Any:
    mean, variance = _moments(op, x, axes_of(dim, len(x.shape)), 1 if correction is None else correction, lambda v: v)
    if op.node.target is aten.var.correction:
        return _result(op, variance, 0)
    return _result(op, variance, 0), _result(op, mean, 1)


def _inverse_root(eps: float, variance: Expr) -> Expr:
    return quotient(number(1, variance), function("sqrt", add(variance, number(eps, variance))))


def _normalized(
    op: Operator, x: Tensor, mean: Tensor, scale: Tensor, weight: Tensor | None, bias: Tensor | None
) -> Tensor:
    def element(nest: Nest, at: Index) -> Expr:
        value, centre, factor = (broadcast(nest, each, at, mean.type) for each in (x, mean, scale))
        value = mul(sub(value, centre), factor)
        value = mul(value, broadcast(nest, weight, at, mean.type)) if weight else value
        return add(value, broadcast(nest, bias, at, mean.type)) if bias else value

    return op.tensor(Kind.POINTWISE, [x, mean, scale, weight, bias], element, shape=x.shape, cost=4)


@lowers(aten.native_layer_norm.default)
def _layer_norm(op: Operator, x: Tensor, shape: Sequence[Any], weight: Any, bias: Any, eps: float) -> Any:
    mean, scale = _moments(op, x, range(len(x.shape))[-len(shape) :], 0, partial(_inverse_root, eps))
    return _normalized(op, x, mean, scale, weight, bias), _result(op, mean, 1), _result(op, scale, 2)


@lowers(aten.native_group_norm.default)
def _group_norm(
    op: Operator, x: Tensor, weight: Any, bias: Any, n: Any, c: Any, hw: Any, groups: int, eps: float
) -> Any:
    channels = [build.const(groups), build.floordiv(x.shape[1], groups)]
    if len(x.shape) > 2 and x.order[-1] == 1:
        return _group_norm_by_channels(op, x, weight, bias, [x.shape[0], *channels], eps)
    grouped = reshaped(op, x, [x.shape[0], *channels, *x.shape[2:]])
    mean, scale = _moments(op, grouped, range(2, len(grouped.shape)), 0, partial(_inverse_root, eps))
    weight, bias = (
        each and reshaped(op, each, [*channels, *[build.ONE] * len(x.shape[2:])]) for each in (weight, bias)
    )
    result = _normalized(op, grouped, mean, scale, weight, bias)
    return _result(op, result, 0), _result(op, mean, 1), _result(op, scale, 2)


def _group_norm_by_channels(op: Operator, x: Tensor, weight: Any, bias: Any, groups: Sequence[Expr], eps: float) -> Any:
    """With the channels last a group is a short run in each pixel, so each channel first gets a mean of its own."""
    type_, pixels = computed(x.type), range(2, len(x.shape))
    count = _count(x, pixels, type_)

    def of_groups(term: Element, others: Sequence[Tensor], finish: Callable[[Expr], Expr]) -> tuple[Tensor, Tensor]:
        """`finish` of the term's mean: for each group, and for each channel."""
        means = reduced(op, np.add, x, pixels, type_, term, others, lambda total: quotient(total, count))
        means.is_stored, size = True, cast(groups[2], type_)
        found = reduced(op, np.add, reshaped(op, means, groups), [2], type_, finish=lambda s: finish(quotient(s, size)))
        spread = op.tensor(Kind.POINTWISE, [found], lambda nest, at: nest.read(found, at), shape=groups, type_=type_)
        spread.is_stored = True
        return found, reshaped(op, spread, means.shape)

    def square(nest: Nest, at: Index) -> Expr:
        gap = nest.named(sub(nest.read(x, at), nest.read(centres, at)))
        return mul(gap, gap)

    mean, centres = of_groups(lambda nest, at: nest.read(x, at), [], lambda each: each)
    scale, scales = of_groups(square, [centres], partial(_inverse_root, eps))
    weight, bias = (each and reshaped(op, each, centres.shape[1:]) for each in (weight, bias))
    return _normalized(op, x, centres, scales, weight, bias), _result(op, mean, 1), _result(op, scale, 2)


@lowers(aten._native_batch_norm_legit_no_training.default)
def _batch_norm(
    op: Operator, x: Tensor, weight: Any, bias: Any, mean: Tensor, variance: Tensor, momentum: float, eps: float
) -> Any:
    type_ = computed(x.type)

    def factor(nest: Nest, at: Index) -> Expr:
        root = _inverse_root(eps, broadcast(nest, variance, at, type_))
        return mul(root, broadcast(nest, weight, at, type_)) if weight else root

    def offset(nest: Nest, at: Index) -> Expr:
        return sub(broadcast(nest, bias or 0, at, type_), mul(broadcast(nest, mean, at, type_), nest.read(scale, at)))

    scale = op.tensor(Kind.POINTWISE, [variance, weight], factor, shape=mean.shape, type_=type_, cost=15)
    shift = op.tensor(Kind.POINTWISE, [scale, mean, bias], offset, shape=mean.shape, type_=type_)

    def element(nest: Nest, at: Index) -> Expr:
        return add(mul(nest.read(x, at), nest.read(scale, at[1:2])), nest.read(shift, at[1:2]))

    return op.tensor(Kind.POINTWISE, [x, scale, shift], element, cost=2), None, None


@lowers(aten._softmax.default, aten._log_softmax.default)
def _softmax(op: Operator, x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    axes, type_, is_log = axes_of(dim, len(x.shape)), computed(op.type), op.node.target is aten._log_softmax.default
    top = reduced(op, np.maximum, x, axes, type_)

    def shifted(nest: Nest, at: Index) -> Expr:
        return sub(nest.read(x, at), nest.read(top, at))

    def power(nest: Nest, at: Index) -> Expr:
        return function("exp", shifted(nest, at))

    def element(nest: Nest, at: Index) -> Expr:
        return sub(shifted(nest, at), nest.read(total, at)) if is_log else mul(power(nest, at), nest.read(total, at))

    total = reduced(
        op, np.add, x, axes, type_, power, [top], lambda s: function("log", s) if is_log else quotient(number(1, s), s)
    )
    return op.tensor(Kind.POINTWISE, [x, top, total], element, cost=15)


def _position(ufunc: np.ufunc, op: Operator, x: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    axes = axes_of(dim, len(x.shape))

    def element(nest: Nest, at: Index) -> Expr:
        shape = [x.shape[axis] for axis in axes]
        terms = _terms(nest, computed(x.type), shape, lambda inner: nest.read(x, _merged(at, axes, inner)))
        return reductions.position(nest, ufunc, terms).expr

    return reshaped(
        op, op.tensor(Kind.REDUCTION, [x], element, shape=_kept(x, axes), type_=I64, order=x.order), op.shape
    )


for _ufunc, _arg, _both in [(np.maximum, aten.argmax, aten.max), (np.minimum, aten.argmin, aten.min)]:
    LOWERINGS[_arg.default] = partial(_position, _ufunc)
    LOWERINGS[_both.dim] = lambda *args, f=_ufunc, **named: (_fold(f, *args, **named), _position(f, *args, **named))


@lowers(aten.cumsum.default, aten.cumprod.default)
def _scan(op: Operator, x: Tensor, dim: int, **_: Any) -> Tensor:
    if not x.shape:
        return op.tensor(Kind.POINTWISE, [x], lambda nest, at: nest.read(x, at))
    axis, is_sum = dim % len(x.shape), op.node.target is aten.cumsum.default
    type_ = F64 if op.type == F32 else computed(op.type)  # as PyTorch does on a CPU

    def write(nest: Nest) -> None:
        with nest.loops(_kept(x, [axis]), x.order) as at:
            nest.assign(total := nest.slot("total", type_), build.const(not is_sum, type_))
            with nest.loop(x.shape[axis]) as along:
                term = cast(broadcast(nest, x, replaced(at, axis, along), op.type), type_)
                nest.assign(total, OPERATIONS[np.add if is_sum else np.multiply](nest, total, term))
                nest.store(replaced(at, axis, along), total)

    return op.tensor(Kind.WHOLE, [x], write=write)
