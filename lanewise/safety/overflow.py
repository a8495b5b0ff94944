"""Loops near the ends of i64, where the variable can wrap on its way out, or the length does not fit."""

import math
from collections.abc import Mapping
from dataclasses import replace

from lanewise.analysis.access import accesses, guarded_loads
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.ranges import Ranges
from lanewise.ir import (
    I64,
    Block,
    Break,
    Call,
    Const,
    Continue,
    Expr,
    For,
    Function,
    If,
    Op,
    Opcode,
    Select,
    Stmt,
    Var,
    build,
    walk,
)
from lanewise.ir.walk import exits

_FAR, _SMALL = 2.0**62, 1 << 52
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


def is_small(expr: Expr, reach: Reach) -> Expr:
    """The condition that a value is so far from the ends of i64 that sums of a few such cannot wrap."""
    if magnitude(expr, reach) <= _SMALL:
        return build.TRUE
    return build.all_of([build.ge(expr, -_SMALL), build.le(expr, _SMALL)])


def reach_of(loop: For, reach: Reach) -> float:
    return max(magnitude(bound, reach) for bound in (loop.start, loop.stop))


def length_may_wrap(loop: For, reach: Reach) -> bool:
    return magnitude(loop.start, reach) + magnitude(loop.stop, reach) >= _FAR


def may_overstep(loop: For, reach: Reach) -> bool:
    if (size := abs(loop.step)) >= _LONG_STEP:
        is_at_risk = length_may_wrap(loop, reach)
    else:
        is_at_risk = size > 1 and all(magnitude(bound, reach) >= _FAR for bound in (loop.start, loop.stop))
    return is_at_risk and not _is_held_by_a_buffer(loop, reach)


def may_miscount(loop: For, reach: Reach, ranges: Ranges) -> bool:
    """Whether `trip_count` may wrap, so that code that counts the iterations ahead would skip them all."""
    if not length_may_wrap(loop, reach):
        return False
    low, high = (loop.start, loop.stop) if loop.step > 0 else (loop.stop, loop.start)
    # An entry check keeps bounds that are made of sizes small.
    is_of_sizes = not walk.loads(low, high) and all(
        reach.get(v, math.inf) < math.inf for v in walk.variables(low, high)
    )
    return not (
        is_of_sizes
        or (abs(loop.step) == 1 and _is_natural(low, ranges))
        or magnitude((Polynomial.of(high) - Polynomial.of(low)).expr(), reach) < _FAR
        or _is_held_by_a_buffer(loop, reach)
    )


def _is_natural(expr: Expr, ranges: Ranges) -> bool:
    if isinstance(expr, Op) and expr.code is Opcode.MAX:
        return any(_is_natural(arg, ranges) for arg in expr.args)
    return ranges.is_nonnegative(Polynomial.of(expr))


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
    has_length = build.ge(build.add(build.sub(high, low), size - 1), size)
    arrives = (build.ge if loop.step > 0 else build.le)(end, loop.stop)
    return build.any_of([build.ge(low, high), build.all_of([has_length, arrives])])


def leaving_in_time(loop: For) -> For:
    """Ends the loop before its variable wraps. One with a `break` may well name the end of i64 as its bound.

    for i in range(a, b, 10):        for i in range(a, b, 10):
        ...                              ...
                                         if i > 2**63 - 1 - 10: break
    """
    is_last = (
        build.gt(loop.var, I64.highest - loop.step) if loop.step > 0 else build.lt(loop.var, I64.lowest - loop.step)
    )
    leave = If(is_last, (*exits(loop.body, Break), Break(loop.loc))[:1], (), loop.loc)

    def before_continues(block: Block) -> Block:
        return tuple(each for stmt in block for each in guarded(stmt))

    def guarded(stmt: Stmt) -> Block:
        if isinstance(stmt, Continue):
            return leave, stmt
        return (walk.map_blocks(stmt, before_continues) if isinstance(stmt, If) else stmt,)

    return replace(loop, body=(*before_continues(loop.body), leave))


def with_safe_helpers(body: Block) -> Block:
    """The body, with its helpers' loops leaving in time. They run in order anyway, so none needs to be refused."""
    safe: dict[Function, Function] = {}

    def redirected(expr: Expr) -> Expr:
        return replace(expr, callee=safe[expr.callee]) if isinstance(expr, Call) and expr.callee in safe else expr

    for function in walk.callees(body):
        if not function.builtin:
            changed = _all_leaving_in_time(walk.rewrite_block(function.body, redirected), {})
            if changed != function.body:
                safe[function] = replace(function, body=changed)
    return walk.rewrite_block(body, redirected) if safe else body


def _all_leaving_in_time(block: Block, reach: dict[Var, float]) -> Block:
    def statement(stmt: Stmt) -> Stmt:
        if isinstance(stmt, For):
            reach[stmt.var] = reach_of(stmt, reach)
        stmt = walk.map_blocks(stmt, lambda inner: _all_leaving_in_time(inner, reach))
        return leaving_in_time(stmt) if isinstance(stmt, For) and may_overstep(stmt, reach) else stmt

    return tuple(map(statement, block))
