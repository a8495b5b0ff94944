"""Python's built-in functions, and those of `math` and `cmath`."""

import cmath
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from lanewise.ir import BOOL, F64, I64, Expr, Intrinsic, Opcode, Var, build
from lanewise.specializer.code.builder import Builder
from lanewise.specializer.code.division import unravelled
from lanewise.specializer.code.faults import Refusal
from lanewise.specializer.numpy import arithmetic, complexes, elementwise, indexing, memory, scalars, views
from lanewise.specializer.numpy.arithmetic import weakened
from lanewise.specializer.numpy.elementwise import number
from lanewise.specializer.numpy.table import HANDLERS, implements
from lanewise.specializer.numpy.values import (
    NONE,
    Array,
    Choice,
    DType,
    List,
    Number,
    Range,
    Slice,
    Static,
    Stream,
    Value,
    arrays_in,
    constant,
    described,
    integer,
    is_none,
    known,
    mapped,
)

_ZERO = constant(0)
_CLASSES: dict[type, type] = {Array: np.ndarray, List: list, Range: range, Slice: slice}
_MOST_SELECTS = 8
_EXACT_DIGITS = 22  # a float holds the powers of ten up to this one
_INT, _FLOAT, _COMPLEX = map(np.dtype, (int, float, complex))


def truth(builder: Builder, value: Value) -> Expr:
    if isinstance(value, Static | tuple):
        return build.const(bool(value.value if isinstance(value, Static) else value), BOOL)
    if isinstance(value, Array) and value.axes:
        raise Refusal("the truth of an array is ambiguous; use `.any()` or `.all()`", "not-a-number")
    return scalars.truth(number(builder, value, "a condition"))


def stream(builder: Builder, value: Value) -> Stream:
    """The items of what can be looped over, by their position."""
    match value:
        case Stream():
            return value
        case Range(start, _, step):
            return Stream(elementwise.length(builder, value), lambda at: integer(build.add(build.mul(at, step), start)))
        case Array() if value.axes:
            return Stream(value.shape[0], lambda at: indexing.item(builder, value, at))
        case Choice(selector, options):
            return _either_stream(builder, selector, options)
        case tuple() if value and all(isinstance(item, Number | tuple) for item in value):
            held = tuple(mapped(item, builder.named) for item in value)
            return Stream(build.const(len(held)), lambda at: _picked(builder, held, builder.shared(at)))
    raise Refusal(f"a loop over {described(value)} is not supported")


def _either_stream(builder: Builder, selector: Var, options: tuple[Value, ...]) -> Stream:
    for array in arrays_in(options):  # so that a read is one expression, which only the chosen option evaluates
        memory.force(builder, array.storage)
    streams = [stream(builder, mapped(option, builder.named)) for option in options]

    def item(at: Expr) -> Value:
        items = tuple(each.item(at) for each in streams)
        is_numbers = all(isinstance(each, Number) for each in items)
        return _selected(builder, items, selector) if is_numbers else Choice(selector, items)

    return Stream(builder.named(_selected(builder, [integer(each.length) for each in streams], selector).expr), item)


def _selected(builder: Builder, items: Sequence[Value], at: Expr) -> Number:
    *numbers, result = (number(builder, item) for item in items)
    for position in range(len(numbers))[::-1]:
        result = arithmetic.selected(builder, build.eq(at, position), numbers[position], result)
    return result


def _picked(builder: Builder, items: tuple[Value, ...], at: Expr) -> Value:
    if (position := build.integer_value(at)) is not None:
        return items[position]
    if rows := [item for item in items if isinstance(item, tuple)]:
        if len(rows) < len(items) or len({len(row) for row in rows}) > 1:
            raise Refusal("a tuple's items must be alike for one of them to be picked at run time")
        return tuple(_picked(builder, column, at) for column in zip(*rows, strict=True))
    numbers = arithmetic.either(
        builder, [number(builder, item, "an item that is picked at run time") for item in items]
    )
    if len(numbers) > _MOST_SELECTS:
        table = elementwise.as_array(builder, tuple(numbers))
        return replace(numbers[0], parts=memory.read(builder, table, [at]).parts)
    return _selected(builder, numbers, at)


def items_of(builder: Builder, value: Value, count: int | None = None) -> tuple[Value, ...]:
    """For unpacking. Where their number is known only at run time, it has to be `count`."""
    if isinstance(value, tuple):
        return value
    items = stream(builder, value)
    if (length := build.integer_value(items.length)) is None:
        if (length := count) is None:
            raise Refusal(f"the length of {described(value)} must be a constant here", "not-constant")
        builder.require(build.eq(items.length, length), ValueError, f"expected {length} values to unpack")
    return tuple(items.item(build.const(at)) for at in range(length))


@implements(len)
def _len(builder: Builder, value: Value, /) -> Value:
    if isinstance(value, Number | Stream | Static):
        raise Refusal(f"`len` of {described(value)} is not supported")
    return constant(len(value)) if isinstance(value, tuple) else integer(stream(builder, value).length)


@implements(range)
def _range(builder: Builder, first: Value, stop: Value = NONE, step: Value = NONE, /) -> Value:
    given = (*((_ZERO, first) if is_none(stop) else (first, stop)), constant(1) if is_none(step) else step)
    return Range(*(builder.named(elementwise.index(builder, each, "a bound of a range")) for each in given))


@implements(enumerate)
def _enumerate(builder: Builder, iterable: Value, start: Value = _ZERO) -> Value:
    first = builder.named(elementwise.index(builder, start, "a start"))
    if isinstance(iterable, tuple):
        return tuple((integer(build.add(first, at)), item) for at, item in enumerate(iterable))
    items = stream(builder, iterable)
    return Stream(items.length, lambda at: (integer(build.add(at, first)), items.item(at)))


@implements(zip)
def _zip(builder: Builder, first: Value, /, *others: Value, strict: Value = _ZERO) -> Value:
    tuples = [each for each in (first, *others) if isinstance(each, tuple)]
    if len(tuples) > len(others) and len({len(each) for each in tuples}) == 1:
        return tuple(zip(*tuples, strict=True))
    streams = [stream(builder, each) for each in (first, *others)]
    lengths = [each.length for each in streams]
    if known(strict, "`strict`"):
        lengths = [elementwise.matched(builder, lengths, "the arguments of zip() have different lengths")]
    length = builder.named(reduce(builder.ranges.minimum, lengths))
    return Stream(length, lambda at: tuple(each.item(at) for each in streams))


@implements(reversed)
def _reversed(builder: Builder, sequence: Value, /) -> Value:
    if isinstance(sequence, tuple):
        return sequence[::-1]
    if isinstance(sequence, Range) and sequence.step == build.ONE:
        return Range(build.sub(sequence.stop, 1), build.sub(sequence.start, 1), build.const(-1))
    items = stream(builder, sequence)
    return Stream(items.length, lambda at: items.item(build.sub(build.sub(items.length, 1), at)))


@implements(np.ndindex)
def _ndindex(builder: Builder, *shape: Value) -> Value:
    given = shape[0] if shape and isinstance(shape[0], tuple) else shape
    extents = [builder.named(elementwise.index(builder, each, "an extent")) for each in given]
    return Stream(build.product(extents), lambda at: tuple(map(integer, unravelled(builder.ranges, at, extents))))


@implements(np.ndenumerate)
def _ndenumerate(builder: Builder, arr: Value) -> Value:
    array = elementwise.as_array(builder, arr)

    def item(at: Expr) -> Value:
        indices = unravelled(builder.ranges, at, array.shape)
        return tuple(map(integer, indices)), memory.read(builder, array, indices)

    return Stream(views.size(array), item)


HANDLERS[tuple] = lambda builder, iterable: tuple(items_of(builder, iterable))
HANDLERS[list] = lambda builder, iterable: List(items_of(builder, iterable))
HANDLERS[slice] = lambda _, *ends: Slice(*((NONE, *ends, NONE) if len(ends) == 1 else (*ends, NONE)[:3]))


@implements(isinstance)
def _isinstance(_: Builder, value: Value, classes: Value, /) -> Value:
    if isinstance(value, Number):
        sample = value.dtype.type(0)
        kind = type(sample.item() if value.is_weak else sample)
    else:
        kind = type(value.value) if isinstance(value, Static) else _CLASSES.get(type(value), type(value))
    return constant(issubclass(kind, known(classes, "a class")))


def _scalar(builder: Builder, value: Value) -> Number:
    """As `.item()` takes it."""
    if isinstance(value, Array) and value.axes:
        elementwise.matched(builder, [views.size(value), build.ONE], "only an array of one element is a scalar")
        return memory.read(builder, value, [build.ZERO] * value.ndim)
    return number(builder, value)


@implements(np.ndarray.item)
def _item(builder: Builder, a: Value, /) -> Value:
    found = _scalar(builder, a)
    return _in_python(builder, found, np.dtype(type(found.dtype.type(0).item())))


def _converter(kind: type, builder: Builder, value: Value = _ZERO, /) -> Value:
    if isinstance(value, Static) or (isinstance(value, Number) and value.constant is not None):
        with suppress(TypeError, ValueError, OverflowError):
            return constant(kind(known(value, "this")))
    return _in_python(builder, number(builder, value), np.dtype(kind))


def _in_python(builder: Builder, value: Number, dtype: DType) -> Number:
    result = weakened(value, dtype)
    if value.dtype == np.uint64 and dtype == _INT and not scalars.span(builder, value).fits(I64):
        result = elementwise.steady(builder, result)
        builder.require(build.ge(result.expr, 0), OverflowError, "this integer does not fit int64; keep it a uint64")
    return result


HANDLERS.update({kind: partial(_converter, kind) for kind in (int, float)})


@implements(bool)
def as_bool(builder: Builder, value: Value = _ZERO, /) -> Value:
    return Number((truth(builder, value),), is_weak=True)


@implements(complex.conjugate)
def _conjugate(builder: Builder, z: Value, /) -> Value:
    value = number(builder, z)
    return replace(arithmetic.apply(builder, np.conjugate, value), is_weak=value.is_weak)


@implements(complex)
def _complex(builder: Builder, real: Value = _ZERO, imag: Value = NONE) -> Value:
    if is_none(imag):
        return _converter(complex, builder, real)
    return Number(tuple(weakened(number(builder, half), _FLOAT).expr for half in (real, imag)), is_weak=True)


@implements(abs)
def _abs(builder: Builder, x: Value, /) -> Value:
    return elementwise.operate(builder, np.absolute, x)


@implements(divmod, np.divmod)
def _divmod(builder: Builder, x: Value, y: Value, /) -> Value:
    return tuple(elementwise.operate(builder, ufunc, x, y) for ufunc in (np.floor_divide, np.remainder))


@implements(np.round, np.around)
def _round_array(builder: Builder, a: Value, decimals: Value = _ZERO) -> Value:
    x, ufunc = elementwise.operand(builder, a), partial(elementwise.ufunc, builder)
    digits = known(decimals, "the number of decimals")
    if x.dtype.kind != "f":
        if digits < 0 or x.dtype.kind not in "iu":
            raise Refusal(f"rounding {x.dtype} in this way is not supported")
        return ufunc(np.positive, x)
    there, back = (np.multiply, np.divide) if digits > 0 else (np.divide, np.multiply)
    scale = constant(10.0 ** abs(digits))
    return ufunc(back, ufunc(np.rint, ufunc(there, x, scale)), scale) if digits else ufunc(np.rint, x)


@implements(round)
def _round(builder: Builder, number: Value, ndigits: Value = NONE) -> Value:
    x = elementwise.number(builder, number)
    if is_none(ndigits):
        return weakened(elementwise.number(builder, _round_array(builder, x)), _INT)
    if x.is_weak and x.dtype.kind == "f" and 0 < (digits := known(ndigits, "the number of decimals")) <= _EXACT_DIGITS:
        return Number((_decimal(builder, builder.shared(x.expr), build.const(10.0**digits, F64)),), is_weak=True)
    return replace(elementwise.number(builder, _round_array(builder, x, ndigits)), is_weak=x.is_weak)


def _decimal(builder: Builder, x: Expr, scale: Expr) -> Expr:
    """Python rounds the exact product, so one that only looks like a tie goes the way of its error."""
    product = builder.shared(build.mul(x, scale))
    nearest = builder.shared(scalars.function("round", product))
    error = builder.shared(build.op(Opcode.FMA, x, scale, build.op(Opcode.NEG, product)))
    is_tie = build.eq(build.op(Opcode.ABS, build.sub(product, nearest)), build.const(0.5, F64))
    nudged = build.add(product, scalars.function("copysign", build.const(0.5, F64), error))
    return build.op(Opcode.DIV, build.select(build.all_of([is_tie, build.ne(error, 0)]), nudged, nearest), scale)


def _whole(ufunc: np.ufunc, builder: Builder, x: Value, /) -> Value:
    value = number(builder, x)
    return weakened(arithmetic.apply(builder, ufunc, value) if value.dtype.kind == "f" else value, _INT)


HANDLERS.update({getattr(math, name): partial(_whole, getattr(np, name)) for name in ("floor", "ceil", "trunc")})


def _in_doubles(dtype: np.dtype, ufunc: np.ufunc, exact: Callable[..., Any], builder: Builder, *args: Value) -> Number:
    """The `math` module computes in double precision, and gives Python's own numbers."""
    if len(args) != ufunc.nin:
        raise Refusal(f"`{exact.__name__}` takes {ufunc.nin} arguments here", "argument-count")
    numbers = [weakened(number(builder, each), dtype) for each in args]
    if None not in (values := [each.constant for each in numbers]):
        with suppress(ValueError, OverflowError):
            return number(builder, constant(exact(*values)))
    return replace(arithmetic.apply(builder, ufunc, *numbers), is_weak=True)


_INVERTED = ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
_UFUNC_NAMES = {"pow": "power", **{f"a{name}": f"arc{name}" for name in _INVERTED}}
for _module, _dtype, _known in ((math, _FLOAT, scalars.OPERATIONS), (cmath, _COMPLEX, complexes.OPERATIONS)):
    for _name in dir(_module):
        _ufunc, _function = getattr(np, _UFUNC_NAMES.get(_name, _name), None), getattr(_module, _name)
        # `remainder` means something else in NumPy.
        if isinstance(_ufunc, np.ufunc) and _ufunc in _known and _name != "remainder":
            HANDLERS.setdefault(_function, partial(_in_doubles, _dtype, _ufunc, _function))


@implements(math.log)
def _log(builder: Builder, x: Value, base: Value = NONE, /) -> Value:
    logarithms = [_in_doubles(_FLOAT, np.log, math.log, builder, each) for each in (x, base) if not is_none(each)]
    return reduce(partial(arithmetic.operate, builder, np.divide), logarithms)


@implements(math.hypot)
def _hypot(builder: Builder, x: Value, y: Value, /, *more: Value) -> Value:
    return reduce(partial(_in_doubles, _FLOAT, np.hypot, math.hypot, builder), [y, *more], x)


def _only_in_math(name: str, builder: Builder, x: Value, /) -> Value:
    value = weakened(number(builder, x), _FLOAT).expr
    return Number((Intrinsic(name, (value,), value.type),), is_weak=True)


HANDLERS.update({function: partial(_only_in_math, function.__name__) for function in (math.erf, math.erfc)})


@implements(int.bit_count)
def _bit_count(builder: Builder, x: Value, /) -> Value:
    return weakened(arithmetic.apply(builder, np.bitwise_count, number(builder, x)), _INT)
