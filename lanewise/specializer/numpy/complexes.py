"""Operations on complex numbers, as pairs of floats."""

from collections.abc import Callable

import numpy as np

from lanewise.ir import BOOL, Const, Expr, Intrinsic, Opcode, build
from lanewise.ir.build import add, mul, select, sub
from lanewise.specializer.code.builder import Builder
from lanewise.specializer.numpy.scalars import function

Pair = tuple[Expr, ...]

_LARGEST_PRODUCT = 100  # as in NumPy and Python, a smaller whole power is made by multiplying


def _div(a: Expr, b: Expr) -> Expr:
    return build.op(Opcode.DIV, a, b)


def _neg(a: Expr) -> Expr:
    return build.op(Opcode.NEG, a)


def _abs(a: Expr) -> Expr:
    return build.op(Opcode.ABS, a)


def _shared(builder: Builder, *parts: Expr) -> Pair:
    return tuple(map(builder.shared, parts))


def _multiply(builder: Builder, x: Pair, y: Pair) -> Pair:
    a, b, c, d = _shared(builder, *x, *y)
    return sub(mul(a, c), mul(b, d)), add(mul(a, d), mul(b, c))


def _divide(builder: Builder, x: Pair, y: Pair) -> Pair:
    """Smith's method, which does not overflow on the way."""
    a, b, c, d = _shared(builder, *x, *y)
    is_wide = builder.shared(build.ge(_abs(c), _abs(d)))
    large, small, p, q = _shared(builder, *(select(is_wide, *pair) for pair in ((c, d), (d, c), (a, b), (b, a))))
    ratio = builder.shared(select(build.eq(large, 0), small, _div(small, large)))
    scale, imaginary = _shared(builder, add(large, mul(small, ratio)), sub(q, mul(p, ratio)))
    return _div(add(p, mul(q, ratio)), scale), _div(select(is_wide, imaginary, _neg(imaginary)), scale)


def _exp(builder: Builder, x: Pair) -> Pair:
    size, angle = _shared(builder, function("exp", x[0]), x[1])
    return mul(size, function("cos", angle)), select(build.eq(angle, 0), angle, mul(size, function("sin", angle)))


def _log(builder: Builder, x: Pair) -> Pair:
    a, b = _shared(builder, *x)
    return function("log", function("hypot", a, b)), function("atan2", b, a)


def _sqrt(builder: Builder, x: Pair) -> Pair:
    a, b = _shared(builder, *x)
    half = build.const(0.5, a.type)
    large = builder.shared(function("sqrt", add(mul(_abs(a), half), mul(function("hypot", a, b), half))))
    small = builder.shared(select(build.eq(large, 0), large, _div(mul(_abs(b), half), large)))
    return select(build.lt(a, 0), small, large), function("copysign", select(build.lt(a, 0), large, small), b)


def _one(x: Pair) -> Pair:
    return build.const(1, x[0].type), build.const(0, x[0].type)


def _power(builder: Builder, x: Pair, y: Pair) -> Pair:
    x, y = _shared(builder, *x), _shared(builder, *y)
    real, imaginary = (part.value if isinstance(part, Const) else None for part in y)
    if imaginary == 0 and isinstance(real, float) and real.is_integer() and abs(real) < _LARGEST_PRODUCT:
        result = x if real else _one(x)
        for bit in f"{abs(int(real)):b}"[1:]:
            result = _shared(builder, *_multiply(builder, result, result))
            result = _shared(builder, *_multiply(builder, result, x)) if bit == "1" else result
        return _divide(builder, _one(x), result) if real < 0 else result
    zero = build.const(0, x[0].type)
    is_zero = builder.shared(_equal(builder, x, (zero, zero))[0])
    of_zero = build.cast(_equal(builder, y, (zero, zero))[0], zero.type), zero
    general = _exp(builder, _multiply(builder, _log(builder, x), y))
    return tuple(select(is_zero, a, b) for a, b in zip(of_zero, general, strict=True))


def _equal(_: Builder, x: Pair, y: Pair) -> Pair:
    return (build.all_of(map(build.eq, x, y)),)


def _wave(first: str, second: str, sign: int) -> Callable[[Builder, Pair], Pair]:
    def operation(builder: Builder, x: Pair) -> Pair:
        a, b = _shared(builder, *x)
        return mul(function(first, a), function("cosh", b)), mul(mul(function(second, a), function("sinh", b)), sign)

    return operation


def _test(name: str, join: Callable[[list[Expr]], Expr]) -> Callable[[Builder, Pair], Pair]:
    return lambda _, x: (join([Intrinsic(name, (part,), BOOL) for part in x]),)


OPERATIONS: dict[np.ufunc, Callable[..., Pair]] = {
    np.add: lambda _, x, y: tuple(map(add, x, y)),
    np.subtract: lambda _, x, y: tuple(map(sub, x, y)),
    np.multiply: _multiply,
    np.true_divide: _divide,
    np.power: _power,
    np.square: lambda builder, x: _multiply(builder, *[_shared(builder, *x)] * 2),
    np.reciprocal: lambda builder, x: _divide(builder, _one(x), x),
    np.negative: lambda _, x: tuple(map(_neg, x)),
    np.positive: lambda _, x: x,
    np.conjugate: lambda _, x: (x[0], _neg(x[1])),
    np.absolute: lambda _, x: (function("hypot", *x),),
    np.equal: _equal,
    np.not_equal: lambda builder, x, y: (build.negation(*_equal(builder, x, y)),),
    np.exp: _exp,
    np.log: _log,
    np.sqrt: _sqrt,
    np.sin: _wave("sin", "cos", 1),
    np.cos: _wave("cos", "sin", -1),
    np.isnan: _test("isnan", build.any_of),
    np.isinf: _test("isinf", build.any_of),
    np.isfinite: _test("isfinite", build.all_of),
}
