"""Fuses multiplications into the additions that take them, where the math mode allows."""

from collections.abc import Set
from dataclasses import replace

from lanewise.analysis.reductions import float_sums
from lanewise.ir import Assign, Block, Const, Expr, For, Op, Opcode, Stmt, Var, While, build, walk


def fuse_products(block: Block, totals: Set[Var] = frozenset()) -> Block:
    """Fuses the products that feed a sum. `totals` are the sums of the loops around the block.

    for i: s += a[i] * b[i]      ->      for i: s = muladd(a[i], b[i], s)
    """

    def statement(stmt: Stmt) -> Stmt:
        if isinstance(stmt, Assign) and stmt.target in totals:
            return replace(stmt, value=_along_chain(stmt.value, stmt.target))
        inside = {*totals, *float_sums(stmt)} if isinstance(stmt, For | While) else totals
        return walk.map_blocks(stmt, lambda inner: fuse_products(inner, inside))

    return tuple(map(statement, block))


def _along_chain(expr: Expr, total: Var) -> Expr:
    if not isinstance(expr, Op) or total not in walk.variables(expr):
        return expr
    return fused(walk.map_operands(expr, lambda operand: _along_chain(operand, total)))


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


def fast_math(block: Block, changing: Set[Var]) -> Block:
    """Fuses every multiply-add, and multiplies by the reciprocal of a divisor that its loop does not change."""

    def quicker(expr: Expr) -> Expr:
        match expr:
            case Op(Opcode.DIV, (a, Var() | Const() as b)) if b not in changing:
                return build.mul(a, build.op(Opcode.DIV, build.const(1, b.type), b))
        return fused(expr)

    return walk.rewrite_block(block, quicker)
