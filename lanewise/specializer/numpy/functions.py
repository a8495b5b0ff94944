"""NumPy's functions that compute: ufuncs, selections, reductions and products."""

from collections.abc import Callable
from functools import partial

import numpy as np

from lanewise.ir import build
from lanewise.specializer.code.builder import Builder
from lanewise.specializer.code.faults import Refusal
from lanewise.specializer.numpy import arithmetic, elementwise, indexing, memory, reductions, scalars, views
from lanewise.specializer.numpy.creation import dtype_of
from lanewise.specializer.numpy.elementwise import Operand, as_array
from lanewise.specializer.numpy.table import HANDLERS, implements
from lanewise.specializer.numpy.values import NONE, Array, Number, Value, constant, integer, is_none, known

_NO, _ZERO = constant(False), constant(0)


def _into(builder: Builder, out: Value, result: Value) -> Value:
    if is_none(out):
        return result
    if not isinstance(out, Array):
        raise Refusal("`out` must be an array")
    elementwise.update(builder, out, result)
    return out


def _ufunc(ufunc: np.ufunc, builder: Builder, *args: Value, out: Value = NONE) -> Value:
    if len(args) not in (ufunc.nin, ufunc.nin + 1):
        raise Refusal(f"`{ufunc.__name__}` takes {ufunc.nin} operands", "argument-count")
    return _into(builder, (*args, out)[ufunc.nin], elementwise.ufunc(builder, ufunc, *args[: ufunc.nin]))


HANDLERS.update({ufunc: partial(_ufunc, ufunc) for ufunc in scalars.OPERATIONS})


@implements(np.where)
def _where(builder: Builder, condition: Value, x: Value = NONE, y: Value = NONE, /) -> Value:
    if is_none(x) and is_none(y):
        return _nonzero(builder, condition)

    def pick(test: Number, *sides: Number) -> Number:
        dtype = scalars.common_dtype([scalars.operand_type(side) for side in sides])
        return arithmetic.selected(builder, scalars.truth(test), *(scalars.converted(side, dtype) for side in sides))

    return elementwise.each(builder, [condition, x, y], pick, cost=2)


@implements(np.nonzero)
def _nonzero(builder: Builder, a: Value) -> Value:
    return indexing.nonzero(builder, as_array(builder, a))


@implements(np.clip)
def _clip(
    builder: Builder,
    a: Value,
    a_min: Value = NONE,
    a_max: Value = NONE,
    out: Value = NONE,
    *,
    min: Value = NONE,
    max: Value = NONE,
) -> Value:
    result = elementwise.each(builder, [a], lambda x: scalars.converted(x, x.dtype))
    for ufunc, limit in [(np.maximum, a_min), (np.maximum, min), (np.minimum, a_max), (np.minimum, max)]:
        if result.dtype.kind in "iu" and isinstance(limit, Number) and limit.is_weak and limit.dtype.kind == "i":
            widest = np.iinfo(result.dtype)  # NumPy passes over a limit that the type cannot reach
            code, end = (np.maximum, widest.min) if ufunc is np.maximum else (np.minimum, widest.max)
            limit = arithmetic.extreme(builder, code, [limit, integer(build.const(end))]) if end < 1 << 63 else limit
        result = result if is_none(limit) else elementwise.ufunc(builder, ufunc, result, limit)
    return _into(builder, out, result)


def _reduced(
    builder: Builder, array: Array, axis: Value, keepdims: Value, dtype: np.dtype, reducer: reductions.Reducer
) -> Operand:
    return reductions.along(
        builder, array, views.axes_of(axis, array.ndim), known(keepdims, "`keepdims`"), dtype, reducer
    )


def _total(
    ufunc: np.ufunc, builder: Builder, a: Value, axis: Value = NONE, dtype: Value = NONE, *, keepdims: Value = _NO
) -> Operand:
    array = as_array(builder, a)
    result = dtype_of(dtype) or np.zeros(0, array.dtype).sum().dtype
    return _reduced(builder, array, axis, keepdims, result, partial(reductions.folded, builder, ufunc, result))


def _extreme(ufunc: np.ufunc, builder: Builder, a: Value, axis: Value = NONE, *, keepdims: Value = _NO) -> Operand:
    array = as_array(builder, a)
    reductions.require_elements(builder, array, views.axes_of(axis, array.ndim), ufunc.__name__)
    return _reduced(
        builder, array, axis, keepdims, array.dtype, partial(reductions.folded, builder, ufunc, array.dtype)
    )


def _position(ufunc: np.ufunc, builder: Builder, a: Value, axis: Value = NONE, *, keepdims: Value = _NO) -> Operand:
    array = as_array(builder, a)
    reductions.require_elements(builder, array, views.axes_of(axis, array.ndim), f"arg{ufunc.__name__[:3]}")
    return _reduced(builder, array, axis, keepdims, np.dtype(int), partial(reductions.position, builder, ufunc))


def _search(wanted: bool, builder: Builder, a: Value, axis: Value = NONE, *, keepdims: Value = _NO) -> Operand:
    return _reduced(
        builder, as_array(builder, a), axis, keepdims, np.dtype(bool), partial(reductions.search, builder, wanted)
    )


_REDUCTIONS: dict[object, Callable[..., Operand]] = {
    np.sum: partial(_total, np.add),
    np.prod: partial(_total, np.multiply),
    **dict.fromkeys((np.max, np.amax), partial(_extreme, np.maximum)),
    **dict.fromkeys((np.min, np.amin), partial(_extreme, np.minimum)),
    np.argmax: partial(_position, np.maximum),
    np.argmin: partial(_position, np.minimum),
    np.any: partial(_search, True),
    np.all: partial(_search, False),
}
HANDLERS.update(_REDUCTIONS)


def _count(array: Array, axis: Value) -> Number:
    return integer(build.product(array.shape[at] for at in views.axes_of(axis, array.ndim)))


@implements(np.mean)
def _mean(builder: Builder, a: Value, axis: Value = NONE, dtype: Value = NONE, *, keepdims: Value = _NO) -> Operand:
    array = as_array(builder, a)
    dtype = constant(float) if is_none(dtype) and array.dtype.kind in "biu" else dtype
    total = _total(np.add, builder, array, axis, dtype, keepdims=keepdims)
    if total.dtype.kind not in "fc":
        raise Refusal("the dtype of a mean must be a float")
    return elementwise.ufunc(builder, np.divide, total, _count(array, axis))


@implements(np.var)
def _var(builder: Builder, a: Value, axis: Value = NONE, *, ddof: Value = _ZERO, keepdims: Value = _NO) -> Operand:
    array, ufunc = as_array(builder, a), partial(elementwise.ufunc, builder)
    memory.reused(builder, array)
    mean = _mean(builder, array, axis, keepdims=constant(not is_none(axis)))
    squares = ufunc(np.square, ufunc(np.absolute, ufunc(np.subtract, array, mean)))
    freedom = arithmetic.operate(builder, np.subtract, _count(array, axis), elementwise.number(builder, ddof))
    freedom = arithmetic.extreme(builder, np.maximum, [freedom, integer(build.ZERO)])
    return ufunc(np.divide, _total(np.add, builder, squares, axis, keepdims=keepdims), freedom)


@implements(np.std)
def _std(builder: Builder, a: Value, axis: Value = NONE, *, ddof: Value = _ZERO, keepdims: Value = _NO) -> Operand:
    return elementwise.ufunc(builder, np.sqrt, _var(builder, a, axis, ddof=ddof, keepdims=keepdims))


@implements(np.matmul)
def _matmul(builder: Builder, a: Value, b: Value, /, out: Value = NONE) -> Value:
    return _into(builder, out, reductions.matmul(builder, as_array(builder, a), as_array(builder, b)))


@implements(np.dot)
def _dot(builder: Builder, a: Value, b: Value, out: Value = NONE) -> Value:
    left, right = as_array(builder, a), as_array(builder, b)
    if not left.ndim or not right.ndim:
        return _into(builder, out, elementwise.ufunc(builder, np.multiply, left, right))
    if right.ndim > 2 and left.ndim > 1:
        for _ in range(right.ndim - 1):  # each row meets each matrix
            left = views.with_axis(left, left.ndim - 1)
        product = as_array(builder, reductions.matmul(builder, left, right))
        return _into(builder, out, views.narrowed(builder, product, product.ndim - 2, build.ZERO, None))
    return _matmul(builder, left, right, out)
