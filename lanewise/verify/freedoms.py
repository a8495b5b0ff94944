"""Marks the float operations that the `math` option lets a compiler change, by making intrinsics of them.

This follows the language's definition of a reduction and shares nothing with the compiler's analysis, which it is
there to check. In doubt it marks: that can only make a comparison looser.
"""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum, auto
from typing import TypeAlias

from lanewise import ir
from lanewise.ir import Opcode, build, walk
from lanewise.options import MathMode

Loop: TypeAlias = ir.For | ir.While


class Freedom(StrEnum):
    SUM = auto()  # (accumulator, term), in any order
    PRODUCT = auto()  # (accumulator, factor), in any order
    CARRY = auto()  # a cast of an accumulator, which may be held in a wider type instead
    FUSE = auto()  # a product that need not be rounded
    RECIPROCAL = auto()  # a quotient that may be a product with the reciprocal
    EXTREME = auto()  # a new minimum or maximum, which in another order may be the other zero


def marked(body: ir.Block, math: MathMode) -> ir.Block:
    if math == "strict":
        return body
    body = _mark_block(body, ())
    return walk.rewrite_block(body, _fast) if math == "fast" else body


def _free(freedom: Freedom, type_: ir.Type, *args: ir.Expr) -> ir.Intrinsic:
    return ir.Intrinsic(freedom, args, type_)


def _fast(expr: ir.Expr) -> ir.Expr:
    if isinstance(expr, ir.Op) and expr.type.is_float and expr.code in (Opcode.MUL, Opcode.DIV):
        return _free(Freedom.FUSE if expr.code is Opcode.MUL else Freedom.RECIPROCAL, expr.type, *expr.args)
    return expr


def _mark_block(block: ir.Block, loops: tuple[Loop, ...]) -> ir.Block:
    terms: set[ir.Var] = set()
    statements = []
    for stmt in reversed(block):  # backwards, to find the variables that hold a later sum's terms
        statements.append(_mark(stmt, loops, terms))
        terms.update(_summed_variables(statements[-1]))
    return tuple(reversed(statements))


def _mark(stmt: ir.Stmt, loops: tuple[Loop, ...], terms: set[ir.Var]) -> ir.Stmt:
    if isinstance(stmt, ir.Assign | ir.Store) and loops and stmt.value.type.is_float:
        update = _update(stmt.value, _destination(stmt))
        if update and _is_reduction(stmt, loops):
            return replace(stmt, value=update)
        if _picks_extreme(stmt, loops[-1]):
            return replace(stmt, value=_free(Freedom.EXTREME, stmt.value.type, stmt.value))
        if isinstance(stmt, ir.Assign) and stmt.target in terms:
            return replace(stmt, value=_fused(stmt.value))
    inner = (*loops, stmt) if isinstance(stmt, ir.For | ir.While) else loops
    return walk.map_blocks(stmt, lambda block: _mark_block(block, inner))


def _summed_variables(stmt: ir.Stmt) -> list[ir.Var]:
    sums = [expr for expr in walk.expressions([stmt]) if isinstance(expr, ir.Intrinsic) and expr.name == Freedom.SUM]
    return [one for expr in sums for one in walk.subexpressions(expr.args[1]) if isinstance(one, ir.Var)]


def _destination(stmt: ir.Assign | ir.Store) -> ir.Var | ir.Load:
    return stmt.target if isinstance(stmt, ir.Assign) else build.load(stmt.buffer, *stmt.indices)


def _mentions(part: ir.Expr, *wholes: ir.Expr) -> bool:
    return part in walk.subexpressions(*wholes)


def _update(value: ir.Expr, accumulator: ir.Expr) -> ir.Expr | None:
    """`value` with its steps marked, if it only adds to or multiplies `accumulator`."""
    if value == accumulator:
        return value
    if isinstance(value, ir.Select) and not _mentions(accumulator, value.condition):
        then, otherwise = _update(value.then, accumulator), _update(value.otherwise, accumulator)
        return replace(value, then=then, otherwise=otherwise) if then and otherwise else None
    if not isinstance(value, ir.Op) or not value.type.is_float:
        return None
    carriers = [at for at, arg in enumerate(value.args) if _mentions(accumulator, arg)]
    if len(carriers) != 1 or not (carried := _update(value.args[carriers[0]], accumulator)):
        return None
    other = value.args[carriers[0] - 1]
    match value.code, carriers[0]:
        case Opcode.CAST, _:
            return _free(Freedom.CARRY, value.type, carried)
        case Opcode.ADD, _:
            return _free(Freedom.SUM, value.type, carried, _fused(other))
        case Opcode.SUB, 0:
            return _free(Freedom.SUM, value.type, carried, build.op(Opcode.NEG, _fused(other)))
        case Opcode.FMA, 2:
            return _free(Freedom.SUM, value.type, carried, _free(Freedom.FUSE, value.type, *value.args[:2]))
        case Opcode.MUL, _:
            return _free(Freedom.PRODUCT, value.type, carried, other)
    return None


def _fused(term: ir.Expr) -> ir.Expr:
    match term:
        case ir.Op(code=Opcode.MUL) if term.type.is_float:
            return _free(Freedom.FUSE, term.type, *term.args)
        case ir.Op(code=Opcode.NEG | Opcode.CAST) if term.type.is_float:
            return walk.map_operands(term, _fused)
        case ir.Select():
            return replace(term, then=_fused(term.then), otherwise=_fused(term.otherwise))
    return term


def _is_reduction(stmt: ir.Assign | ir.Store, loops: Sequence[Loop]) -> bool:
    accumulator = _destination(stmt)
    return any(not _moves_with(accumulator, loop) and _only_accumulates(accumulator, loop) for loop in loops)


def _moves_with(accumulator: ir.Var | ir.Load, loop: Loop) -> bool:
    """Whether each iteration plainly has an element of its own."""
    if isinstance(accumulator, ir.Var) or isinstance(loop, ir.While):
        return False
    changing = walk.assigned_in(loop.body)

    def is_plain(part: ir.Expr) -> bool:
        if isinstance(part, ir.Op):
            return part.code in (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.NEG)
        return isinstance(part, ir.Const) or (isinstance(part, ir.Var) and part not in changing)

    subscripts = map(walk.subexpressions, (*accumulator.indices, accumulator.buffer.offset))
    return any(parts.count(loop.var) == 1 and all(map(is_plain, parts)) for parts in subscripts)


def _only_accumulates(accumulator: ir.Expr, loop: Loop) -> bool:
    """Whether the loop reads the accumulator only to add to it, or only to multiply it."""
    kinds = set()
    for stmt in walk.statements([loop] if isinstance(loop, ir.While) else loop.body):
        if not _mentions(accumulator, *walk.operands(stmt)):
            continue
        is_own = isinstance(stmt, ir.Assign | ir.Store) and _destination(stmt) == accumulator
        if not is_own or not (update := _update(walk.operands(stmt)[0], accumulator)):
            return False
        kinds |= {part.name for part in walk.subexpressions(update) if isinstance(part, ir.Intrinsic)}
    return not {Freedom.SUM, Freedom.PRODUCT} <= kinds


def _picks_extreme(stmt: ir.Assign | ir.Store, loop: Loop) -> bool:
    """Whether the loop compares the statement's destination with a value that the statement gives it."""
    destination, value = _destination(stmt), stmt.value
    pair = {value.then, value.otherwise} if isinstance(value, ir.Select) else {destination, value}
    orders = (Opcode.LT, Opcode.LE, Opcode.GT, Opcode.GE)
    return destination in pair and any(
        isinstance(expr, ir.Op) and expr.code in orders and set(expr.args) == pair
        for expr in walk.expressions(loop.body)
    )
