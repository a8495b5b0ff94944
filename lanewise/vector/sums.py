"""Floating-point sums: fused products, and accuracy over any length.

An f32 sum takes a bounded number of terms, then is flushed into an f64 twin. The whole sum is always the two together.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from lanewise.analysis.liveness import Liveness
from lanewise.analysis.reductions import Reduction, find_reductions
from lanewise.ir import (
    F32,
    F64,
    Assign,
    Block,
    Call,
    Const,
    Expr,
    For,
    Function,
    Op,
    Opcode,
    Stmt,
    Var,
    While,
    build,
    walk,
)
from lanewise.vector.code import trips
from lanewise.vector.partials import after_updates

# With equal terms, which is the worst case in practice, this many additions lose less than 4e-6 of an f32 sum.
LONGEST_CHAIN = 256


def chains(block: Block) -> tuple[Counter[Var], set[Var]]:
    """How many terms one run of a block can add to each sum with no flush between, and those that a loop flushes."""
    terms, flushed = Counter[Var](), set[Var]()
    for stmt in block:
        terms.update(walk.writes(stmt))
        for added, inner in map(chains, walk.blocks(stmt)):
            flushed |= inner
            if isinstance(stmt, For | While):
                count = _known_trips(stmt)
                flushed.update(total for total, each in added.items() if each * count > LONGEST_CHAIN)
                added = Counter({total: each * count for total, each in added.items() if each * count <= LONGEST_CHAIN})
            terms.update(added)
    return terms, flushed


def _known_trips(loop: For | While) -> int:
    known = build.integer_value(trips(loop)) if isinstance(loop, For) else None
    return LONGEST_CHAIN + 1 if known is None else known


def is_long(loop: For | While, terms: int) -> bool:
    """Whether a loop that adds so many terms an iteration must flush."""
    return terms * _known_trips(loop) > LONGEST_CHAIN


def long_sums(loop: Stmt, totals: list[Var]) -> list[Var]:
    """Those that need a twin."""
    flushed = chains((loop,))[1] if totals else ()
    return [total for total in totals if total.type == F32 and total in flushed]


def opened(total: Var, twin: Var) -> Block:
    return Assign(twin, build.cast(total, F64)), Assign(total, Const(-0.0, F32))


def closed(total: Var, twin: Var) -> Stmt:
    return Assign(total, build.cast(build.add(twin, build.cast(total, F64)), F32))


def flush(total: Var, twin: Var) -> Block:
    return Assign(twin, build.add(twin, build.cast(total, F64))), Assign(total, Const(-0.0, F32))


def with_accurate_helpers(block: Block) -> Block:
    """Makes the long sums in the user's helpers flush after every term."""

    @cache
    def accurate(helper: Function) -> Function:
        body = walk.rewrite_block(helper.body, call)
        return replace(helper, body=tuple(flushing(body, Liveness(body))))

    def call(expr: Expr) -> Expr:
        return (
            replace(expr, callee=accurate(expr.callee)) if isinstance(expr, Call) and not expr.callee.builtin else expr
        )

    def flushing(inner: Block, liveness: Liveness) -> Iterator[Stmt]:
        for stmt in inner:
            found = reductions_of(stmt, liveness) if isinstance(stmt, For | While) else []
            long = long_sums(stmt, [r.var for r in found if r.kind == "sum"])
            if not long:
                yield walk.map_blocks(stmt, lambda nested: tuple(flushing(nested, liveness)))
                continue
            twins = {total: Var(f"{total.name}.twin", F64) for total in long}
            loop: Block = (stmt,)
            for total, twin in twins.items():
                loop = after_updates(loop, total, *flush(total, twin))
                yield from opened(total, twin)
            yield from (*loop, *(closed(total, twin) for total, twin in twins.items()))

    return walk.rewrite_block(block, call) if walk.callees(block) else block


def reductions_of(loop: For | While, liveness: Liveness) -> list[Reduction]:
    return find_reductions(loop, liveness.exposed(loop) & walk.assigned_in(loop.body).keys(), set())[0]


def fuse_products(block: Block, totals: set[Var]) -> Block:
    """Makes `total + a * b` one multiply-add."""

    def statement(stmt: Stmt) -> Stmt:
        if isinstance(stmt, Assign) and stmt.target in totals:
            return replace(stmt, value=along_chain(stmt.value, stmt.target))
        return walk.map_blocks(stmt, lambda inner: tuple(map(statement, inner)))

    def along_chain(expr: Expr, total: Var) -> Expr:
        if not isinstance(expr, Op) or total not in walk.variables(expr):
            return expr
        return fused(walk.map_operands(expr, lambda operand: along_chain(operand, total)))

    return tuple(map(statement, block))


def fused(expr: Expr) -> Expr:
    """A sum or difference of floats with a product in it, as one multiply-add."""
    match expr:
        case Op(Opcode.ADD, (c, Op(Opcode.MUL, (a, b))) | (Op(Opcode.MUL, (a, b)), c)) if expr.type.is_float:
            return build.op(Opcode.MULADD, a, b, c)
        case Op(Opcode.SUB, (c, Op(Opcode.MUL, (a, b)))) if expr.type.is_float:
            return build.op(Opcode.MULADD, build.op(Opcode.NEG, a), b, c)
        case Op(Opcode.SUB, (Op(Opcode.MUL, (a, b)), c)) if expr.type.is_float:
            return build.op(Opcode.MULADD, a, b, build.op(Opcode.NEG, c))
    return expr


def fast_math(block: Block, changing: set[Var]) -> Block:
    """Fuses every multiply-add, and multiplies by the reciprocal of a divisor that its loop does not change."""

    def quicker(expr: Expr) -> Expr:
        match expr:
            case Op(Opcode.DIV, (a, Var() | Const() as b)) if b not in changing:
                return build.mul(a, build.op(Opcode.DIV, build.const(1, b.type), b))
        return fused(expr)

    return walk.rewrite_block(block, quicker)
