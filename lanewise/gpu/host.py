"""Arithmetic on the host: what a launch description can state, and the usual formulas."""

from collections.abc import Collection, Iterable

from lanewise import ir
from lanewise.ir import Opcode, build, walk

FLOAT_OPERATIONS = frozenset({Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.NEG, Opcode.ABS}) | ir.COMPARISONS
INTEGER_OPERATIONS = FLOAT_OPERATIONS | {
    *(Opcode.FLOORDIV, Opcode.MOD, Opcode.QUOT, Opcode.REM, Opcode.MIN, Opcode.MAX),
    *(Opcode.AND, Opcode.OR, Opcode.XOR, Opcode.NOT, Opcode.SHL, Opcode.SHR),
}
_BOOL_OPERATIONS = frozenset({Opcode.AND, Opcode.OR, Opcode.XOR, Opcode.NOT}) | ir.COMPARISONS

MOST_TRIPS = 1 << 60  # no longer loop would end
MOST_BYTES = 1 << 50  # no larger allocation would succeed


def can_evaluate(expr: ir.Expr, known: Collection[ir.Var]) -> bool:
    """Whether it takes only `known` variables, integers, and the few f64 operations that entry checks use."""
    return all(part in known if isinstance(part, ir.Var) else _is_simple(part) for part in walk.subexpressions(expr))


def _is_simple(part: ir.Expr) -> bool:
    if isinstance(part, ir.Const):
        return not part.type.is_float or (isinstance(part.value, float) and abs(part.value) < float("inf"))
    if not isinstance(part, ir.Op):
        return isinstance(part, ir.Select | ir.Address)
    operand = part.args[0].type
    if part.code is Opcode.CAST:
        return part.type == ir.F64 if part.type.is_float else not operand.is_float
    if operand.is_float:
        return part.code in (FLOAT_OPERATIONS if operand == ir.F64 else ir.COMPARISONS)
    return part.code in (_BOOL_OPERATIONS if operand.is_bool else INTEGER_OPERATIONS)


def ceil_div(a: ir.Expr, b: ir.Expr | int) -> ir.Expr:
    """For `a` from 0 and `b` from 1."""
    return build.quot(build.add(a, b - 1 if isinstance(b, int) else build.sub(b, 1)), b)


def rounded_up(a: ir.Expr, multiple: int) -> ir.Expr:
    return build.mul(ceil_div(a, multiple), multiple)


def rem(a: ir.Expr, b: ir.Expr | int) -> ir.Expr:
    """For `a` from 0 and `b` from 1, as is `quot`."""
    if isinstance(b, ir.Op) and b.code is Opcode.SHL and b.args[0] == build.ONE:
        return build.binary(Opcode.AND, a, build.sub(b, 1))
    return build.ZERO if b in (1, build.ONE) else build.binary(Opcode.REM, a, b)


def quot(a: ir.Expr, b: ir.Expr) -> ir.Expr:
    if isinstance(b, ir.Op) and b.code is Opcode.SHL and b.args[0] == build.ONE:
        return build.binary(Opcode.SHR, a, b.args[1])
    return build.quot(a, b)


def power_of_two(exponent: ir.Expr) -> ir.Expr:
    """For an exponent below 16. The mask shows that the shift needs no guard."""
    known = build.integer_value(exponent)
    return (
        build.op(Opcode.SHL, build.ONE, build.binary(Opcode.AND, exponent, 15))
        if known is None
        else build.const(1 << known)
    )


def clamped(value: ir.Expr, low: int, high: ir.Expr | int) -> ir.Expr:
    return build.maximum(build.minimum(value, high), low)


def log2_up(value: ir.Expr, low: int, high: int) -> ir.Expr:
    """The exponent of the least power of two from `low` to `high` that reaches `value`."""
    first, last = low.bit_length() - 1, high.bit_length() - 1
    return build.add(build.total(build.cast(build.gt(value, 1 << at), ir.I64) for at in range(first, last)), first)


def saturated_product(factors: Iterable[ir.Expr]) -> ir.Expr:
    """The product of factors that are not negative, or, if it passes MOST_BYTES, some value that does."""
    result: ir.Expr = build.ONE
    for factor in factors:
        factor = build.minimum(factor, MOST_BYTES)
        room = build.add(build.quot(build.const(MOST_BYTES), build.maximum(factor, 1)), 1)
        result = factor if result == build.ONE else build.mul(build.minimum(result, room), factor)
    return result
