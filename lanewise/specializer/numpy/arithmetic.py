"""Ufuncs and Python's operators, on numbers of any type."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lanewise.frontend.intervals import unwrapped
from lanewise.ir import Expr, Op, Opcode, build, walk
from lanewise.specializer.code.builder import Builder
from lanewise.specializer.code.faults import Raises, Refusal
from lanewise.specializer.numpy import complexes, scalars
from lanewise.specializer.numpy.scalars import cast, converted, operand_type, promoted, settled
from lanewise.specializer.numpy.values import DType, Number, Overflow, constant, part_type

_IN_PYTHON: dict[np.ufunc, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.true_divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
    np.power: operator.pow,
    np.left_shift: operator.lshift,
    np.right_shift: operator.rshift,
    np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_,
    np.bitwise_xor: operator.xor,
    np.negative: operator.neg,
    np.positive: operator.pos,
    np.invert: operator.invert,
    np.absolute: abs,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}
_BITWISE = {np.bitwise_and, np.bitwise_or, np.bitwise_xor}
_DIVISIONS = {np.true_divide, np.floor_divide, np.remainder}
_GROWING: dict[np.ufunc, Opcode] = {np.multiply: Opcode.MUL, np.left_shift: Opcode.SHL, np.power: Opcode.POW}
_CAN_OVERFLOW: dict[np.ufunc, Opcode] = {
    **_GROWING,
    np.add: Opcode.ADD,
    np.subtract: Opcode.SUB,
    np.negative: Opcode.NEG,
}
_MODULAR = {*_CAN_OVERFLOW, *_BITWISE, np.invert, np.positive}  # the result's low bits need only the operands' low bits
_LARGEST_EXPRESSION = 60
_LARGEST_EXPONENT = 4096


def signature(ufunc: np.ufunc, types: Sequence[DType | type]) -> tuple[DType, ...]:
    """The types that the operands are converted to, and that of the result."""
    if ufunc not in scalars.OPERATIONS:
        raise Refusal(f"the ufunc `{ufunc.__name__}` is not supported", "unknown-function")
    listed = " and ".join(getattr(each, "__name__", str(each)) for each in types)
    if ufunc in scalars.COMPARISONS and all(np.dtype(each).kind in "biu" for each in types):
        return *map(np.dtype, types), np.dtype(bool)
    try:
        if all(isinstance(each, type) for each in types):
            types = [np.dtype(each) for each in types]
        found: tuple[DType, ...] = ufunc.resolve_dtypes((*types, None))
    except TypeError:
        raise Refusal(f"NumPy's `{ufunc.__name__}` does not take {listed}", "bad-operand") from None
    if np.dtype("f2") in found:
        raise Refusal(f"NumPy computes `{ufunc.__name__}` of {listed} in float16; cast to float32 or float64 first")
    if found[0].kind == "c" and ufunc not in complexes.OPERATIONS:
        raise Refusal(f"`{ufunc.__name__}` of complex numbers is not supported")
    return found


def apply(builder: Builder, ufunc: np.ufunc, *numbers: Number) -> Number:
    *inputs, output = signature(ufunc, [operand_type(number) for number in numbers])
    parts: tuple[Expr, ...]
    if ufunc in scalars.COMPARISONS and all(dtype.kind in "biu" for dtype in inputs):
        parts = (scalars.compared_integers(builder, scalars.COMPARISONS[ufunc], *numbers),)
    else:
        operands = [promoted(builder, settled(number), dtype) for number, dtype in zip(numbers, inputs, strict=True)]
        if inputs[0].kind == "c":
            parts = complexes.OPERATIONS[ufunc](builder, *(operand.parts for operand in operands))
        else:
            result = scalars.OPERATIONS[ufunc](builder, *(operand.expr for operand in operands))
            parts = (cast(result, part_type(output)),)
    is_large = len(walk.subexpressions(*parts)) > _LARGEST_EXPRESSION
    return Number(tuple(map(builder.named, parts)) if is_large else parts)


def operate(builder: Builder, ufunc: np.ufunc, *numbers: Number) -> Number:
    """An operator between scalars. Python's own numbers give one of Python's."""
    if not all(number.is_weak for number in numbers):
        return _watched(builder, ufunc, numbers)
    values = [number.constant for number in numbers]
    if None not in values:
        return _folded(ufunc, values)
    if ufunc not in _BITWISE or any(number.dtype.kind != "b" for number in numbers):
        numbers = tuple(weakened(n, np.dtype(int)) if n.dtype.kind == "b" else n for n in numbers)
    if ufunc is np.power and type(values[1]) is int and values[1] < 0:
        numbers = numbers[0], _folded(np.true_divide, [values[1], 1])
    if ufunc in _DIVISIONS and all(number.dtype.kind == "i" for number in numbers):
        numbers = numbers[0], replace(numbers[1], parts=(divisor := builder.shared(numbers[1].expr),))
        if not builder.ranges.at_most(build.ONE, divisor):
            builder.require(build.ne(divisor, 0), ZeroDivisionError, "division by zero")
    return replace(apply(builder, ufunc, *numbers), is_weak=True)


def weakened(number: Number, dtype: DType) -> Number:
    """As by `int()` or `float()`."""
    if number.is_weak and number.dtype == dtype:
        return number
    return replace(converted(settled(number), dtype), is_weak=True)


def _folded(ufunc: np.ufunc, values: Sequence[Any]) -> Number:
    is_growing = ufunc in (np.power, np.left_shift) and all(type(each) is int for each in values)
    if is_growing and values[0].bit_length() * values[1] > _LARGEST_EXPONENT:
        raise Refusal("this integer needs more than 64 bits", "literal-too-large")
    try:
        result = constant(_IN_PYTHON[ufunc](*values))
    except (ArithmeticError, ValueError) as error:
        raise Raises(type(error), *error.args) from None
    except TypeError as error:
        raise Refusal(str(error), "bad-operand") from None
    assert isinstance(result, Number)
    return result


def _watched(builder: Builder, ufunc: np.ufunc, numbers: Sequence[Number]) -> Number:
    """Numba computes scalars in 64 bits, so a narrower result is marked if it may have lost some.

    Sums of 32 bits are not, as nearly every use of an index array has one.
    """
    dtype = signature(ufunc, [operand_type(number) for number in numbers])[-1]
    if ufunc is np.add and dtype.kind == "b":
        message = "the sum of two NumPy bools is their `or` in Python and a count in Numba; write `int(...)` or `|`"
        raise Refusal(message, "narrow-overflow")
    if dtype.kind not in "iu" or dtype.itemsize == 8 or ufunc not in _MODULAR:
        return apply(builder, ufunc, *numbers)
    if ufunc in (np.left_shift, np.power):
        settled(numbers[1])
    marks = [number.overflow for number in numbers if number.overflow]
    operands = [promoted(builder, number, dtype) for number in numbers]
    result, spans = apply(builder, ufunc, *operands), [scalars.span(builder, operand) for operand in operands]
    if ufunc is np.bitwise_and and any(not n.overflow and s.low >= 0 for n, s in zip(numbers, spans, strict=True)):
        return result
    if ufunc in (_GROWING if dtype.itemsize == 4 else _CAN_OVERFLOW):
        exact = unwrapped(Op(_CAN_OVERFLOW[ufunc], (), part_type(dtype)), spans)
        marks += [] if exact.fits(part_type(dtype)) else [Overflow(builder.place, dtype)]
    return replace(result, overflow=next(iter(marks), None))


def either(builder: Builder, numbers: Sequence[Number]) -> list[Number]:
    """The numbers in one type, for a result that may be any of them."""
    is_weak = all(number.is_weak for number in numbers)
    dtype = scalars.common_dtype([operand_type(number) for number in numbers])
    if dtype.kind in "iu" and not is_weak:
        spans = [scalars.span(builder, number) for number in numbers if number.is_weak]
        dtype = dtype if dtype.itemsize == 8 or all(each.fits(part_type(dtype)) for each in spans) else np.dtype(int)
    literals = None
    if is_weak and dtype.kind == "i" and all(n.literals or n.constant is not None for n in numbers):
        spans = [scalars.span(builder, number) for number in numbers]
        literals = spans[0]._replace(low=min(each.low for each in spans), high=max(each.high for each in spans))
    overflow = next((number.overflow for number in numbers if number.overflow), None)
    return [Number(converted(number, dtype).parts, is_weak, overflow, literals) for number in numbers]


def selected(builder: Builder, condition: Expr, then: Number, otherwise: Number) -> Number:
    then, otherwise = either(builder, [then, otherwise])
    condition = builder.shared(condition) if len(then.parts) > 1 else condition
    return replace(
        then, parts=tuple(build.select(condition, *pair) for pair in zip(then.parts, otherwise.parts, strict=True))
    )


def extreme(builder: Builder, ufunc: np.ufunc, numbers: Sequence[Number]) -> Number:
    """Python's `max` or `min`, which keeps what it has unless the next is better. So a NaN wins only if it is first."""
    if all(number.is_weak and number.constant is not None for number in numbers):
        return (max if ufunc is np.maximum else min)(numbers, key=lambda number: number.constant)
    best, *others = either(builder, [settled(number) for number in numbers])
    for other in others:
        if best.dtype.kind in "iu":
            expr = (build.maximum if ufunc is np.maximum else build.minimum)(best.expr, other.expr)
        else:
            held, new = (Number(tuple(map(builder.shared, each.parts))) for each in (best, other))
            is_better = apply(builder, np.greater if ufunc is np.maximum else np.less, new, held)
            expr = build.select(is_better.expr, new.expr, held.expr)
        best = replace(best, parts=(expr,))
    return best
