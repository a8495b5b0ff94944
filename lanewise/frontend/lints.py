"""Warnings about likely mistakes."""

import ast
from collections import Counter
from collections.abc import Iterator, Mapping

from lanewise.errors import Diagnostic
from lanewise.frontend.scope import Scope
from lanewise.ir import (
    Assign,
    Block,
    Break,
    Continue,
    Expr,
    For,
    If,
    Load,
    Loc,
    Op,
    Opcode,
    Return,
    Select,
    Store,
    Var,
    While,
    build,
    walk,
)

_ACCUMULATING = (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.FMA)
_OPPOSITE = {Opcode.LT: Opcode.GE, Opcode.LE: Opcode.GT, Opcode.GT: Opcode.LE, Opcode.GE: Opcode.LT}
_OPPOSITE |= {Opcode.EQ: Opcode.NE, Opcode.NE: Opcode.EQ}
_MOST_FACTS = 32

_Facts = tuple[tuple[Expr, Expr], ...]  # in each pair, the first is at least the second


def warnings(node: ast.FunctionDef, scope: Scope) -> list[Diagnostic]:
    body = tuple(scope.builder.block)
    found = [*scope.arithmetic.warnings, *_unused_parameters(node, scope), *_NarrowAccumulators(body).search(body, ())]
    if scope.arithmetic.unsigned_differences:
        found += _UnsignedDifferences(scope.arithmetic.unsigned_differences).in_block(body, ())
    return found


def _unused_parameters(node: ast.FunctionDef, scope: Scope) -> Iterator[Diagnostic]:
    for argument in node.args.args:
        if argument.arg not in scope.survey.reads and not argument.arg.startswith("_"):
            message = f"`{argument.arg}` is never used; if that is meant, start its name with `_`"
            yield scope.source.diagnostic(argument, "unused-parameter", message)


class _NarrowAccumulators:
    """Finds f16 and bf16 elements that a loop updates again and again."""

    def __init__(self, body: Block) -> None:
        self.assignments = Counter(var for stmt in walk.statements(body) for var in walk.writes(stmt))
        self.moves_with: dict[Var, set[int]] = {}  # the depths of the loops whose iterations change a variable

    def search(self, block: Block, loops: tuple[int, ...]) -> Iterator[Diagnostic]:
        for stmt in block:
            inner = (*loops, len(loops)) if isinstance(stmt, For | While) else loops
            if isinstance(stmt, For):
                self.moves_with[stmt.var] = {len(loops), *self._moving(loops, stmt.start)}
            elif isinstance(stmt, Assign) and stmt.target.type.is_integer and self.assignments[stmt.target] == 1:
                self.moves_with[stmt.target] = self._moving(loops, stmt.value)
            elif isinstance(stmt, Store) and stmt.buffer.dtype.is_storage and self._accumulates(stmt, loops):
                message = (
                    f"`{stmt.loc.text}` accumulates in {stmt.buffer.dtype}, which rounds at every step; "
                    "accumulate in a variable and store it once"
                )
                yield Diagnostic(stmt.loc.line, stmt.loc.column, "narrow-accumulator", message)
            for nested in walk.blocks(stmt):
                yield from self.search(nested, inner)

    def _moving(self, loops: tuple[int, ...], *roots: Expr) -> set[int]:
        assigned = [var for var in walk.variables(*roots) if var in self.assignments]
        return {depth for var in assigned for depth in self.moves_with.get(var, loops)}

    def _accumulates(self, store: Store, loops: tuple[int, ...]) -> bool:
        element = Load(store.buffer, store.indices, store.buffer.dtype)
        parts = walk.subexpressions(store.value)
        if element not in parts or not any(isinstance(part, Op) and part.code in _ACCUMULATING for part in parts):
            return False
        scatters = bool(walk.loads(*store.indices))
        return bool(loops) and (scatters or not self._moving(loops, store.buffer.offset, *store.indices) >= set(loops))


class _UnsignedDifferences:
    """Finds those that neither their form nor a condition around them keeps from wrapping."""

    def __init__(self, written: Mapping[int, tuple[Expr, Loc]]) -> None:
        self.written = written

    def in_block(self, block: Block, facts: _Facts) -> Iterator[Diagnostic]:
        for stmt in block:
            for expr in walk.operands(stmt):
                yield from self._in_expression(expr, facts)
            condition = stmt.condition if isinstance(stmt, If | While) else build.TRUE
            for nested, holds in zip(walk.blocks(stmt), (True, False), strict=False):
                yield from self.in_block(nested, _learned(facts, condition, holds))
            if isinstance(stmt, If) and stmt.then and isinstance(stmt.then[-1], Break | Continue | Return):
                facts = _learned(facts, condition, False)

    def _in_expression(self, expr: Expr, facts: _Facts) -> Iterator[Diagnostic]:
        if isinstance(expr, Select):
            yield from self._in_expression(expr.condition, facts)
            yield from self._in_expression(expr.then, _learned(facts, expr.condition, True))
            yield from self._in_expression(expr.otherwise, _learned(facts, expr.condition, False))
            return
        if isinstance(expr, Op) and id(expr) in self.written and not _at_least(expr.args[0], expr.args[1], facts):
            line, column, text = self.written[id(expr)][1]
            message = f"`{text}` is {expr.type}, so it wraps instead of going below 0; cast to a signed type first"
            yield Diagnostic(line, column, "unsigned-subtraction", message)
        for operand in walk.operands(expr):
            yield from self._in_expression(operand, facts)


def _learned(facts: _Facts, condition: Expr, holds: bool) -> _Facts:
    match condition:
        case Op(code=Opcode.NOT, args=(inner,)):
            return _learned(facts, inner, not holds)
        case Select(condition=a, then=b, otherwise=build.FALSE) | Op(code=Opcode.AND, args=(a, b)) if holds:
            return _learned(_learned(facts, a, True), b, True)
        case Select(condition=a, then=build.TRUE, otherwise=b) | Op(code=Opcode.OR, args=(a, b)) if not holds:
            return _learned(_learned(facts, a, False), b, False)
        case Op(code=code, args=(a, b)) if code in _OPPOSITE and a.type.is_integer:
            code = code if holds else _OPPOSITE[code]
            a, b = (b, a) if code in (Opcode.LT, Opcode.LE) else (a, b)
            bound = build.integer_value(b)
            if code is Opcode.NE and bound != 0:
                return facts
            strict = bound is not None and code in (Opcode.LT, Opcode.GT, Opcode.NE)
            return (*facts[-_MOST_FACTS:], (a, build.add(b, 1) if strict else b))
    return facts


def _at_least(a: Expr, b: Expr, facts: _Facts) -> bool:
    lowest = max([_lowest(a), *(_lowest(low) for high, low in facts if high == a)])
    highest = min([_highest(b), *(_highest(high) for high, low in facts if low == b)])
    smaller_than_a, larger_than_b = [a], [b]
    if isinstance(a, Op) and a.code in (Opcode.MAX, Opcode.OR):
        smaller_than_a += a.args
    if isinstance(b, Op) and b.code in (Opcode.MIN, Opcode.AND):
        larger_than_b += b.args
    elif isinstance(b, Op) and b.code in (Opcode.MOD, Opcode.FLOORDIV, Opcode.SHR):
        larger_than_b.append(b.args[0])
    return lowest >= highest or (a, b) in facts or any(part in smaller_than_a for part in larger_than_b)


def _lowest(expr: Expr) -> int:
    if isinstance(expr, Op) and expr.code in (Opcode.MAX, Opcode.OR):
        return max(map(_lowest, expr.args))
    return build.integer_value(expr) or 0


def _highest(expr: Expr) -> int:
    match expr:
        case Op(code=Opcode.MIN | Opcode.AND):
            return min(map(_highest, expr.args))
        case Op(code=Opcode.CAST, args=(narrow,)) if narrow.type.kind in ("u", "bool"):
            return min(_highest(narrow), expr.type.highest)
        case Op(code=Opcode.MOD, args=(_, divisor)):
            return max(_highest(divisor) - 1, 0)
        case Op(code=Opcode.SHR, args=(whole, count)):
            return _highest(whole) >> min(max(_lowest(count), 0), 64)
    value = build.integer_value(expr)
    return expr.type.highest if value is None else value
