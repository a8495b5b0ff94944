"""No CPU divides vectors of integers, but floats hold those of up to 32 bits with digits to spare.

    a // d      ->      floor((a + half) * (1 / d))

The half, which has the sign of d, keeps the product further from a whole number than rounding can move it. The
reciprocal of a divisor that the loop does not change is hoisted like any other invariant.
"""

from functools import cache

from lanewise.ir import (
    F32,
    F64,
    I32,
    U32,
    Assign,
    Block,
    Call,
    Expr,
    Function,
    Op,
    Opcode,
    Return,
    Type,
    Var,
    build,
    walk,
)

_LARGEST_DIVISOR = 16  # operations: it is written four times


def is_float_division(expr: Expr) -> bool:
    if not (isinstance(expr, Op) and expr.code in (Opcode.FLOORDIV, Opcode.MOD) and expr.type.is_integer):
        return False
    divisor = expr.args[1]
    is_small = len(walk.subexpressions(divisor)) <= _LARGEST_DIVISOR
    return expr.type.bits <= 32 and is_small and build.integer_value(divisor) is None


def with_float_divisions(body: Block) -> Block:
    if not any(is_float_division(expr) for expr in walk.expressions(body)):
        return body
    return walk.rewrite_block(body, lambda expr: _in_floats(expr) if is_float_division(expr) else expr)


def _in_floats(expr: Expr) -> Expr:
    assert isinstance(expr, Op)
    (dividend, divisor), real = expr.args, _real(expr.type)
    half = build.select(build.lt(divisor, 0), build.const(-0.5, real), build.const(0.5, real))
    reciprocal = build.op(Opcode.DIV, build.const(1, real), build.cast(divisor, real))
    reciprocal_or_zero = build.select(build.eq(divisor, 0), build.const(0, real), reciprocal)
    return Call(_routine(expr.code, expr.type), (dividend, divisor, half, reciprocal_or_zero))


def _real(whole: Type) -> Type:
    return F64 if whole.bits == 32 else F32


@cache
def _routine(code: Opcode, whole: Type) -> Function:
    a, b, q = (Var(name, whole) for name in "abq")
    half, reciprocal = (Var(name, _real(whole)) for name in ("half", "reciprocal"))
    quotient = build.op(Opcode.FLOOR, build.mul(build.add(build.cast(a, half.type), half), reciprocal))
    converted = build.cast(Op(Opcode.TO_INT, (quotient,), U32 if whole == U32 else I32), whole)
    if whole == I32:  # the lowest value has no opposite to convert
        converted = build.select(build.eq(b, -1), build.op(Opcode.NEG, a), converted)
    left = build.select(build.eq(b, 0), b, build.sub(a, build.mul(q, b)))
    body = Assign(q, converted), Return((left if code is Opcode.MOD else q,))
    return Function(f"{code.name.lower()}_in_floats_{whole}", (a, b, half, reciprocal), (whole,), body, builtin=True)
