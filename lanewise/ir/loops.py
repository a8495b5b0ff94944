"""Arithmetic on a loop's iterations."""

from lanewise.ir import (
    Expr,
    For,
    Opcode,
    build,
)


def round_down(value: Expr, multiple: int) -> Expr:
    """For a value that is not negative."""
    if multiple & (multiple - 1) == 0 and build.integer_value(value) is None:
        return build.binary(Opcode.AND, value, -multiple) if multiple > 1 else value
    return build.mul(build.quot(value, multiple), multiple)


def quotient(value: Expr, divisor: Expr | int) -> Expr:
    """Of a value that is not negative by a positive one."""
    known = divisor if isinstance(divisor, int) else build.integer_value(divisor)
    if known and known.bit_count() == 1 and build.integer_value(value) is None:
        return build.binary(Opcode.SHR, value, known.bit_length() - 1) if known > 1 else value
    return build.quot(value, divisor)


def remainder(value: Expr, divisor: Expr | int) -> Expr:
    return build.binary(Opcode.REM, value, divisor)


def ceil_div(value: Expr, divisor: int | Expr) -> Expr:
    return quotient(build.add(value, divisor - 1 if isinstance(divisor, int) else build.sub(divisor, 1)), divisor)


def advanced(loop: For, iterations: Expr) -> Expr:
    """The loop's variable after so many iterations."""
    return build.add(loop.start, build.mul(iterations, loop.step))


def trips(loop: For) -> Expr:
    return build.trip_count(loop.start, loop.stop, loop.step)
