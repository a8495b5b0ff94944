"""What the conditions around a statement say about the order of integers. Warnings use it; no proof may."""

from collections.abc import Iterator
from typing import TypeAlias

from lanewise.ir import Block, Break, Continue, Expr, If, Op, Opcode, Return, Select, Stmt, While, build, walk

_OPPOSITE = {Opcode.LT: Opcode.GE, Opcode.LE: Opcode.GT, Opcode.GT: Opcode.LE, Opcode.GE: Opcode.LT}
_OPPOSITE |= {Opcode.EQ: Opcode.NE, Opcode.NE: Opcode.EQ}
_MOST_FACTS = 32

Facts: TypeAlias = tuple[tuple[Expr, Expr], ...]  # in each pair, the first is at least the second


def along(block: Block, facts: Facts) -> Iterator[tuple[Stmt, Facts]]:
    """Each statement of the block, with what holds when it is reached."""
    for stmt in block:
        yield stmt, facts
        if isinstance(stmt, If) and stmt.then and isinstance(stmt.then[-1], Break | Continue | Return):
            facts = learned(facts, stmt.condition, False)


def within(stmt: Stmt, facts: Facts) -> Iterator[tuple[Block, Facts]]:
    """Each block of the statement, with what holds at its start."""
    condition = stmt.condition if isinstance(stmt, If | While) else build.TRUE
    for block, holds in zip(walk.blocks(stmt), (True, False), strict=False):
        yield block, learned(facts, condition, holds)


def operands(expr: Expr, facts: Facts) -> Iterator[tuple[Expr, Facts]]:
    """Each operand of the expression, with what holds when it is evaluated."""
    if isinstance(expr, Select):
        yield expr.condition, facts
        yield expr.then, learned(facts, expr.condition, True)
        yield expr.otherwise, learned(facts, expr.condition, False)
    else:
        yield from ((operand, facts) for operand in walk.operands(expr))


def learned(facts: Facts, condition: Expr, holds: bool) -> Facts:
    match condition:
        case Op(code=Opcode.NOT, args=(inner,)):
            return learned(facts, inner, not holds)
        case Select(condition=a, then=b, otherwise=build.FALSE) | Op(code=Opcode.AND, args=(a, b)) if holds:
            return learned(learned(facts, a, True), b, True)
        case Select(condition=a, then=build.TRUE, otherwise=b) | Op(code=Opcode.OR, args=(a, b)) if not holds:
            return learned(learned(facts, a, False), b, False)
        case Op(code=code, args=(a, b)) if code in _OPPOSITE and a.type.is_integer:
            code = code if holds else _OPPOSITE[code]
            a, b = (b, a) if code in (Opcode.LT, Opcode.LE) else (a, b)
            facts, is_constant = facts[-_MOST_FACTS:], build.integer_value(b) is not None
            if code is Opcode.NE and not (build.integer_value(b) == 0 and not a.type.is_signed):
                return facts
            if code is Opcode.EQ:
                return *facts, (a, b), (b, a)
            if code in (Opcode.GE, Opcode.LE):
                return *facts, (a, b)
            if build.integer_value(a) is not None:
                return *facts, (build.sub(a, 1), b)
            return *facts, (a, build.add(b, 1) if is_constant else b)
    return facts
