"""Conversions and operations on real numbers. NumPy itself is asked for the types."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from lanewise.frontend import folding
from lanewise.frontend.intervals import Interval
from lanewise.ir import BOOL, F64, I32, I64, U8, U64, Const, Expr, Intrinsic, Opcode, Type, build
from lanewise.specializer.code.builder import Builder
from lanewise.specializer.code.faults import Refusal
from lanewise.specializer.numpy.values import DType, Number, part_type

Operation = Callable[..., Expr]  # of a builder and operands of one type


def operand_type(number: Number) -> DType | type:
    """As `ufunc.resolve_dtypes` takes it."""
    kind = number.dtype.kind
    return {"i": int, "f": float, "c": complex}[kind] if number.is_weak and kind != "b" else number.dtype


def common_dtype(types: Sequence[DType | type]) -> DType:
    return np.result_type(*(each() if isinstance(each, type) else each for each in types))


def settled(number: Number) -> Number:
    """For a use in which the bits that NumPy drops and Numba keeps would matter."""
    if number.overflow:
        place, dtype = number.overflow
        message = (
            f"this can overflow {dtype}, where Python wraps and Numba does not; cast an operand with `np.int64(...)` "
            f"to keep every bit, or the result with `np.{dtype}(...)` to wrap"
        )
        raise Refusal(message, "narrow-overflow", place)
    return number


def cast(expr: Expr, type_: Type) -> Expr:
    if isinstance(expr, Const) and expr.type == I64 and type_.is_float:
        expr = Const(float(build.integer_value(expr) or 0), F64)
    if type_.is_bool and not expr.type.is_bool:
        return folding.operation(Opcode.NE, expr, build.const(0, expr.type))
    if expr.type.is_float and type_.is_integer and type_ not in (I32, I64, U64):  # NumPy wraps these, and so does Numba
        expr = folding.cast(expr, I64 if type_.bits == 32 else I32)
    return folding.cast(expr, type_)


def converted(number: Number, dtype: DType) -> Number:
    """As by `astype`, or by storing in an array."""
    type_, value = part_type(dtype), number.constant
    if not (type_.is_integer and type_.bits <= number.expr.type.bits):
        settled(number)
    if number.is_weak and type(value) is int and type_.is_integer:
        if not type_.lowest <= value <= type_.highest:
            raise Refusal(f"{value} does not fit {dtype}", "literal-range")
        return Number((Const(value, type_),))
    if len(number.parts) == 2 and dtype.kind != "c":
        if not type_.is_bool:
            raise Refusal(f"a complex number does not convert to {dtype}; take `.real` or `abs`", "bad-operand")
        return Number((build.any_of(cast(part, BOOL) for part in number.parts),))
    parts = tuple(cast(part, type_) for part in number.parts)
    return Number((*parts, build.const(0, type_))[:2] if dtype.kind == "c" else parts)


def promoted(builder: Builder, number: Number, dtype: DType) -> Number:
    """As an operand: one of Python's integers has to fit."""
    type_ = part_type(dtype)
    is_unchecked = number.is_weak and number.constant is None and number.expr.type == I64 and type_.is_integer
    if is_unchecked and not span(builder, number).fits(type_):
        number = Number((value := builder.shared(number.expr),))
        fits = build.all_of([build.ge(value, type_.lowest), build.le(value, min(type_.highest, I64.highest))])
        builder.require(fits, OverflowError, f"a Python integer is out of bounds for {dtype}")
    return converted(number, dtype)


def span(builder: Builder, number: Number) -> Interval:
    return number.literals or builder.ranges.interval(number.expr)


def truth(number: Number) -> Expr:
    return converted(number, np.dtype(bool)).expr


def compared_integers(builder: Builder, code: Opcode, a: Number, b: Number) -> Expr:
    """Exactly, whatever their types."""
    spans = [span(builder, settled(each)) for each in (a, b)]
    for type_ in (*(each.expr.type for each in (a, b) if not each.is_weak), I64, U64):
        if type_.is_integer and all(each.fits(type_) for each in spans):
            left, right = (build.const(x.constant, type_) if x.constant is not None else x.expr for x in (a, b))
            return build.binary(code, cast(left, type_), cast(right, type_))
    for at, each in enumerate((a, b)):
        if each.constant is not None and not (spans[at].fits(I64) or spans[at].fits(U64)):
            return build.binary(code, *(build.const(np.sign(each.constant) * (side == at)) for side in (0, 1)))
    left, right = (builder.shared(each.expr) for each in (a, b))
    is_left_signed = spans[0].low < 0
    if_negative = build.binary(code, build.const(not is_left_signed), build.const(is_left_signed))
    unsigned = build.binary(code, build.cast(left, U64), build.cast(right, U64))
    return build.select(build.lt(left if is_left_signed else right, 0), if_negative, unsigned)


def function(name: str, *args: Expr) -> Expr:
    return Intrinsic(name, args, args[0].type)


def _named(name: str) -> Operation:
    return lambda _, *args: function(name, *args)


def _rounding(name: str) -> Operation:
    return lambda _, x: function(name, x) if x.type.is_float else x


def _test(name: str, of_integers: bool) -> Operation:
    return lambda _, x: Intrinsic(name, (x,), BOOL) if x.type.is_float else build.const(of_integers, BOOL)


def _plain(code: Opcode, on_bools: Opcode | None = None) -> Operation:
    def operation(_: Builder, *args: Expr) -> Expr:
        if not args[0].type.is_bool:
            return build.binary(code, *args) if len(args) == 2 else build.op(code, *args)
        return build.op(on_bools, *args) if on_bools else build.op(code, *(build.cast(each, U8) for each in args))

    return operation


def _logical(code: Opcode) -> Operation:
    return lambda _, *args: build.op(code, *(cast(each, BOOL) for each in args))


def _scaled(factor: float) -> Operation:
    return lambda _, x: build.mul(x, cast(Const(factor, F64), x.type))


def _ignoring_nan(code: Opcode, builder: Builder, a: Expr, b: Expr) -> Expr:
    a, b = builder.shared(a), builder.shared(b)
    return build.select(build.any_of([_plain(code)(builder, a, b), _test("isnan", False)(builder, b)]), a, b)


def _power(builder: Builder, base: Expr, exponent: Expr) -> Expr:
    value, one = exponent.value if isinstance(exponent, Const) else None, build.const(1, base.type)
    if value in (1, 2, 3, 4):
        base = builder.shared(base) if value == 3 else base
        square = build.op(Opcode.POW, base, build.const(2, base.type))
        fourth = build.op(Opcode.POW, square, build.const(2, base.type))
        return (base, square, build.mul(square, base), fourth)[int(value) - 1]
    if base.type.is_float and value == -1:
        return build.op(Opcode.DIV, one, base)
    if base.type.is_float and value == 0.5:
        return function("sqrt", base)
    if base.type.is_integer and isinstance(value, int) and value < 0:
        raise Refusal("NumPy refuses negative powers of integers; make the base a float", "bad-operand")
    return build.op(Opcode.POW, base, exponent)


def _logaddexp(builder: Builder, a: Expr, b: Expr) -> Expr:
    a, b = builder.shared(a), builder.shared(b)
    gap = build.select(build.eq(a, b), build.const(0, a.type), build.op(Opcode.ABS, build.sub(a, b)))
    return build.add(build.maximum(a, b), function("log1p", function("exp", build.op(Opcode.NEG, gap))))


def _absolute(_: Builder, x: Expr) -> Expr:
    return x if x.type.kind in ("u", "bool") else build.op(Opcode.ABS, x)


COMPARISONS: dict[np.ufunc, Opcode] = {
    np.equal: Opcode.EQ,
    np.not_equal: Opcode.NE,
    np.less: Opcode.LT,
    np.less_equal: Opcode.LE,
    np.greater: Opcode.GT,
    np.greater_equal: Opcode.GE,
}
# These take many instructions.
APPROXIMATE: dict[np.ufunc, Operation] = {
    **{
        getattr(np, name): _named(name.replace("arc", "a"))
        for names in (
            "exp exp2 expm1 log log2 log10 log1p cbrt hypot sin cos tan sinh cosh tanh",
            "arcsin arccos arctan arctan2 arcsinh arccosh arctanh",
        )
        for name in names.split()
    },
    np.power: _power,
    np.float_power: _power,
    np.logaddexp: _logaddexp,
    np.fmod: _named("fmod"),
}
OPERATIONS: dict[np.ufunc, Operation] = {
    **APPROXIMATE,
    **{ufunc: _plain(code) for ufunc, code in COMPARISONS.items()},
    np.add: _plain(Opcode.ADD, Opcode.OR),
    np.subtract: _plain(Opcode.SUB),
    np.multiply: _plain(Opcode.MUL, Opcode.AND),
    np.true_divide: _plain(Opcode.DIV),
    np.floor_divide: _plain(Opcode.FLOORDIV),
    np.remainder: _plain(Opcode.MOD),
    np.negative: _plain(Opcode.NEG),
    np.maximum: _plain(Opcode.MAX, Opcode.OR),
    np.minimum: _plain(Opcode.MIN, Opcode.AND),
    np.bitwise_and: _plain(Opcode.AND, Opcode.AND),
    np.bitwise_or: _plain(Opcode.OR, Opcode.OR),
    np.bitwise_xor: _plain(Opcode.XOR, Opcode.XOR),
    np.invert: _plain(Opcode.NOT, Opcode.NOT),
    np.left_shift: _plain(Opcode.SHL),
    np.right_shift: _plain(Opcode.SHR),
    np.logical_and: _logical(Opcode.AND),
    np.logical_or: _logical(Opcode.OR),
    np.logical_xor: _logical(Opcode.XOR),
    np.logical_not: _logical(Opcode.NOT),
    np.fmax: partial(_ignoring_nan, Opcode.GE),
    np.fmin: partial(_ignoring_nan, Opcode.LE),
    np.positive: lambda _, x: x,
    np.conjugate: lambda _, x: x,
    np.absolute: _absolute,
    np.fabs: _absolute,
    np.square: lambda builder, x: _power(builder, x, build.const(2, x.type)),
    np.reciprocal: lambda _, x: cast(build.op(Opcode.DIV, *(_real(y) for y in (build.const(1, x.type), x))), x.type),
    np.sqrt: _named("sqrt"),
    np.sign: _named("sign"),
    np.copysign: _named("copysign"),
    np.floor: _rounding("floor"),
    np.ceil: _rounding("ceil"),
    np.trunc: _rounding("trunc"),
    np.rint: _rounding("round"),
    np.isnan: _test("isnan", False),
    np.isinf: _test("isinf", False),
    np.isfinite: _test("isfinite", True),
    np.signbit: _test("signbit", False),
    np.bitwise_count: lambda builder, x: Intrinsic("popcount", (_absolute(builder, x),), I64),
    **dict.fromkeys((np.radians, np.deg2rad), _scaled(math.pi / 180)),
    **dict.fromkeys((np.degrees, np.rad2deg), _scaled(180 / math.pi)),
}


def _real(expr: Expr) -> Expr:
    return expr if expr.type.is_float else cast(expr, F64)
