"""A loop that steps by more than 1 can pass the end of i64 on its way out, where no proof about its variable holds."""

import math
from collections.abc import Mapping
from dataclasses import replace

from lanewise.analysis.access import accesses, guarded_loads
from lanewise.analysis.normalize import exits
from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import I64, Block, Break, Const, Continue, Expr, For, If, Op, Opcode, Select, Stmt, Var, build, walk

_FAR = 2.0**62
# From nearer than `_FAR`, shorter steps than this would take days to reach the end.
_LONG_STEP = 1 << 14

# A bound on the magnitude of each size and loop variable.
Reach = Mapping[Var, float]


def magnitude(expr: Expr, reach: Reach) -> float:
    if expr.type != I64:
        return math.inf if expr.type.is_float or expr.type.bits == 64 else 2.0**expr.type.bits
    match expr:
        case Const(int(value)):
            return float(abs(value))
        case Var():
            return float(reach.get(expr, math.inf))
        case Op(Opcode.ADD | Opcode.SUB | Opcode.MIN | Opcode.MAX | Opcode.NEG | Opcode.ABS | Opcode.CAST, parts):
            return sum(magnitude(part, reach) for part in parts)
        case Op(Opcode.MUL, parts):
            return math.prod(max(magnitude(part, reach), 1.0) for part in parts)
        case Op(Opcode.FLOORDIV | Opcode.SHR, (limit, _)) | Op(Opcode.MOD, (_, limit)):
            return magnitude(limit, reach)
        case Op(Opcode.AND, (_, Const(int(mask)))) if mask >= 0:
            return float(mask)
        case Select(_, then, otherwise):
            return max(magnitude(then, reach), magnitude(otherwise, reach))
    return math.inf


def length_may_wrap(loop: For, reach: Reach) -> bool:
    return magnitude(loop.start, reach) + magnitude(loop.stop, reach) >= _FAR


def may_overstep(loop: For, reach: Reach) -> bool:
    if (size := abs(loop.step)) >= _LONG_STEP:
        is_at_risk = length_may_wrap(loop, reach)
    else:
        is_at_risk = size > 1 and all(magnitude(bound, reach) >= _FAR for bound in (loop.start, loop.stop))
    return is_at_risk and not _is_held_by_a_buffer(loop, reach)


def _is_held_by_a_buffer(loop: For, reach: Reach) -> bool:
    """Whether every iteration takes the variable as a subscript, give or take a little. That is checked already."""
    for stmt in loop.body:
        guarded = guarded_loads(*walk.operands(stmt))
        indices = (index for access in accesses(stmt) if access not in guarded for index in access.indices)
        if any(
            magnitude((Polynomial.of(index) - Polynomial.of(loop.var)).expr(), reach) < _FAR / 2 for index in indices
        ):
            return True
        if exits((stmt,), Continue) or exits((stmt,), Break):
            break
    return False


def stays_in_range(loop: For) -> Expr:
    """The condition that neither the loop's variable nor its length wraps."""
    low, high = (loop.start, loop.stop) if loop.step > 0 else (loop.stop, loop.start)
    size, trips = abs(loop.step), build.trip_count(loop.start, loop.stop, loop.step)
    end = build.add(loop.start, build.mul(trips, loop.step))
    has_length = build.gt(build.add(build.sub(high, low), size), size)
    arrives = (build.ge if loop.step > 0 else build.le)(end, loop.stop)
    return build.any_of([build.ge(low, high), build.all_of([has_length, arrives])])


def leaving_in_time(loop: For) -> For:
    """For a loop with a `break`, which may well name the end of i64 as a bound that it never means to reach."""
    is_last = (
        build.gt(loop.var, I64.highest - loop.step) if loop.step > 0 else build.lt(loop.var, I64.lowest - loop.step)
    )
    leave = If(is_last, (exits(loop.body, Break)[0],), (), loop.loc)

    def before_continues(block: Block) -> Block:
        return tuple(each for stmt in block for each in guarded(stmt))

    def guarded(stmt: Stmt) -> Block:
        if isinstance(stmt, Continue):
            return leave, stmt
        return (walk.map_blocks(stmt, before_continues) if isinstance(stmt, If) else stmt,)

    return replace(loop, body=(*before_continues(loop.body), leave))
