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
    TF32 = auto()  # as FUSE, and its factors may first be rounded for a tensor core
    RECIPROCAL = auto()  # a quotient that may be a product with the reciprocal
    EXTREME = auto()  # a new minimum or maximum, which in another order may be the other zero


def marked(body: ir.Block, math: MathMode) -> ir.Block:
    if math == "strict":
        return body
    body = _mark_block(body, ())
    return walk.rewrite_block(body, _fast) if math == "fast" else body


def with_tf32(body: ir.Block, depth: int = 0) -> ir.Block:
    """Loosens the marked terms that could be a matrix product's: those of f32 sums inside three loops."""

    def term(expr: ir.Expr) -> ir.Expr:
        if isinstance(expr, ir.Intrinsic) and expr.name == Freedom.FUSE and expr.type == ir.F32:
            return replace(expr, name=Freedom.TF32)
        return expr

    def statement(stmt: ir.Stmt) -> ir.Stmt:
        return walk.map_blocks(stmt, lambda inner: with_tf32(inner, depth + isinstance(stmt, Loop)))

    if depth < 3:
        return tuple(map(statement, body))
    return walk.rewrite_block(body, term) if any(map(_is_sum, walk.expressions(body))) else body


def _is_sum(expr: ir.Expr) -> bool:
    return isinstance(expr, ir.Intrinsic) and expr.name == Freedom.SUM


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
    if not isinstance(stmt, ir.For | ir.While):
        return walk.map_blocks(stmt, lambda block: _mark_block(block, loops))
    return replace(stmt, body=_mark_block(_with_relays_marked(stmt).body, (*loops, stmt)))


def _with_relays_marked(loop: Loop) -> Loop:
    """Marks the sums whose accumulator comes back to itself by way of other variables or helpers."""
    updates = (stmt for stmt in walk.statements(loop.body) if isinstance(stmt, ir.Assign | ir.Store | ir.Unpack))
    for accumulator in dict.fromkeys(each for stmt in updates for each in _destinations(stmt)):
        is_tested = isinstance(loop, ir.While) and _mentions(accumulator, loop.condition)
        if not accumulator.type.is_float or is_tested or _moves_with(accumulator, loop):
            continue
        relay = _Relay({accumulator})
        body = relay.marked(loop.body)
        if body is not None and relay.is_indirect and accumulator in relay.reached:
            loop = replace(loop, body=body)
    return loop


class _Relay:
    """Follows the values in `carriers` through a block, in which they may only be added to and passed on."""

    def __init__(self, carriers: set[ir.Expr]) -> None:
        self.carriers, self.reached = carriers, set[ir.Expr]()
        self.returned: set[int] = set()
        self.is_indirect = self._is_used_otherwise = False

    def marked(self, block: ir.Block) -> ir.Block | None:
        while True:
            known, result = len(self.carriers), self._block(block)
            if known == len(self.carriers):
                return None if self._is_used_otherwise else result
            self.is_indirect = True

    def _block(self, block: ir.Block) -> ir.Block:
        return tuple(walk.map_blocks(self._statement(stmt), self._block) for stmt in block)

    def _carries(self, *exprs: ir.Expr) -> bool:
        return not self.carriers.isdisjoint(walk.subexpressions(*exprs))

    def _statement(self, stmt: ir.Stmt) -> ir.Stmt:
        if not self._carries(*walk.operands(stmt)):
            return stmt
        if isinstance(stmt, ir.Unpack):
            call, results = self._call(stmt.call)
            self._reach(*(stmt.targets[at] for at in results))
            return replace(stmt, call=call)
        if isinstance(stmt, ir.Return):
            self.returned.update(at for at, value in enumerate(stmt.values) if self._carries(value))
        elif isinstance(stmt, ir.Assign) or (isinstance(stmt, ir.Store) and _destination(stmt) in self.carriers):
            self._reach(_destination(stmt))
        else:
            self._is_used_otherwise = True
        return walk.map_expressions(stmt, self._expression)

    def _reach(self, *destinations: ir.Expr) -> None:
        self.reached.update(destinations)
        self.carriers.update(destinations)

    def _call(self, call: ir.Call) -> tuple[ir.Call, set[int]]:
        inside = _Relay({param for param, arg in zip(call.callee.params, call.args, strict=True) if self._carries(arg)})
        body, self.is_indirect = inside.marked(call.callee.body), True
        self._is_used_otherwise |= body is None
        callee = replace(call.callee, body=body or call.callee.body)
        return ir.Call(callee, tuple(map(self._expression, call.args)), call.loc), inside.returned

    def _expression(self, expr: ir.Expr) -> ir.Expr:
        if expr in self.carriers or not self._carries(expr):
            return expr
        if isinstance(expr, ir.Call):
            return self._call(expr)[0]
        if isinstance(expr, ir.Select) and not self._carries(expr.condition):
            return walk.map_operands(expr, self._expression)
        carried = [arg for arg in walk.operands(expr) if self._carries(arg)]
        match _update(expr, carried[0]) if len(carried) == 1 else None:
            case ir.Intrinsic(Freedom.SUM | Freedom.CARRY, (_, *rest)) as step:
                return replace(step, args=(self._expression(carried[0]), *rest))
        self._is_used_otherwise = True
        return expr


def _destinations(stmt: ir.Assign | ir.Store | ir.Unpack) -> tuple[ir.Var | ir.Load, ...]:
    return stmt.targets if isinstance(stmt, ir.Unpack) else (_destination(stmt),)


def _summed_variables(stmt: ir.Stmt) -> list[ir.Var]:
    sums = filter(_is_sum, walk.expressions([stmt]))
    return [one for expr in sums for one in walk.subexpressions(walk.operands(expr)[1]) if isinstance(one, ir.Var)]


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
