"""Finds out whether a loop only adds to a variable or an element, however that is spelled.

The accumulator's value may pass through other variables, casts, both sides of a conditional expression and helpers,
so long as it comes back with nothing done to it but additions, and goes nowhere else.
"""

from collections.abc import Set
from dataclasses import replace
from typing import TypeAlias

from lanewise.ir import (
    Assign,
    Block,
    Break,
    Call,
    Continue,
    Expr,
    For,
    If,
    Load,
    Op,
    Opcode,
    Return,
    Select,
    Stmt,
    Store,
    Unpack,
    Var,
    While,
    build,
    walk,
)

Accumulator: TypeAlias = Var | Load

# The variables that hold the accumulator plus something (True), or did so once or on some paths only (False).
_Carriers: TypeAlias = dict[Var, bool]

_ADDED_OPERANDS = {Opcode.ADD: (0, 1), Opcode.SUB: (0,), Opcode.FMA: (2,), Opcode.CAST: (0,)}


def is_update(stmt: Stmt, accumulator: Accumulator) -> bool:
    if isinstance(stmt, Store):
        return build.load(stmt.buffer, *stmt.indices) == accumulator
    return accumulator in walk.writes(stmt)


def unrounded(value: Expr) -> Expr:
    """What an update computes, before it is cast to the accumulator's type."""
    is_narrowed = isinstance(value, Op) and value.code is Opcode.CAST and value.args[0].type.bits > value.type.bits
    return walk.operands(value)[0] if is_narrowed else value


def only_adds_to(loop: For | While, accumulator: Accumulator, live_after: Set[Var], apart: Set[Load]) -> bool:
    """Other spellings of an element are for the caller to rule out. A store to one in `apart` never changes it."""
    try:
        left = _Flow(accumulator, apart).loop(loop, {})
    except _UsedOtherwise:
        return False
    return live_after.isdisjoint(left)


class _UsedOtherwise(Exception):
    pass


def _joined(a: _Carriers, b: _Carriers) -> _Carriers:
    return {var: a.get(var, False) and b.get(var, False) for var in a | b}


class _Flow:
    """With no accumulator, it follows a helper's parameters to its results."""

    def __init__(self, accumulator: Accumulator | None, apart: Set[Load] = frozenset()) -> None:
        self.accumulator, self.apart = accumulator, apart
        self.address = walk.variables(accumulator) if isinstance(accumulator, Load) else set()
        # The element's own buffer, and those that its subscripts come from.
        self.roots = {load.buffer.root for load in walk.loads(accumulator)} if accumulator else set()
        self.jumps: list[_Carriers] = []
        self.returned: list[tuple[Return, tuple[bool, ...]]] = []

    def loop(self, loop: For | While, carriers: _Carriers) -> _Carriers:
        body = (If(loop.condition, loop.body),) if isinstance(loop, While) else loop.body
        outer = self.jumps
        while True:
            self.jumps = []
            entered = self._set(loop.var, False, carriers) if isinstance(loop, For) else carriers
            merged = _joined(carriers, self._block(body, entered))
            for at_jump in self.jumps:
                merged = _joined(merged, at_jump)
            if merged == carriers:
                self.jumps = outer
                return carriers
            carriers = merged

    def _block(self, block: Block, carriers: _Carriers) -> _Carriers:
        for stmt in block:
            carriers = self._statement(stmt, carriers)
        return carriers

    def _statement(self, stmt: Stmt, carriers: _Carriers) -> _Carriers:
        match stmt:
            case Assign() | Store() if self.accumulator and is_update(stmt, self.accumulator):
                if not self._carries(unrounded(stmt.value), carriers):
                    raise _UsedOtherwise
                return dict.fromkeys(carriers, False)
            case Assign(target, value):
                return self._set(target, self._carries(value, carriers), carriers)
            case Unpack(targets, call):
                for target, carries in zip(targets, self._results(call, carriers), strict=True):
                    carriers = self._set(target, carries, carriers)
                return carriers
            case Return(values):
                self.returned.append((stmt, tuple(self._carries(value, carriers) for value in values)))
                return carriers
        if not isinstance(stmt, While) and any(self._carries(each, carriers) for each in walk.operands(stmt)):
            raise _UsedOtherwise
        match stmt:
            case For() | While():
                return self.loop(stmt, carriers)
            case If(_, then, otherwise):
                return _joined(self._block(then, carriers), self._block(otherwise, carriers))
            case Break() | Continue():
                self.jumps.append(carriers)
            case Store(buffer, indices) if buffer.root in self.roots and build.load(buffer, *indices) not in self.apart:
                return dict.fromkeys(carriers, False)
        return carriers

    def _set(self, var: Var, carries: bool, carriers: _Carriers) -> _Carriers:
        if var == self.accumulator and not carries:
            raise _UsedOtherwise
        if var == self.accumulator or var in self.address:
            return dict.fromkeys(carriers, False)
        if carries:
            return carriers | {var: True}
        return {other: held for other, held in carriers.items() if other != var}

    def _carries(self, expr: Expr, carriers: _Carriers) -> bool:
        if expr == self.accumulator:
            return True
        if isinstance(expr, Var) and expr in carriers:
            if not carriers[expr]:
                raise _UsedOtherwise
            return True
        if isinstance(expr, Call):
            return self._results(expr, carriers)[0]
        places = [at for at, operand in enumerate(walk.operands(expr)) if self._carries(operand, carriers)]
        if not places:
            return False
        match expr, places:
            case Select(), [1, 2]:
                return True
            case Op(code), [at] if at in _ADDED_OPERANDS.get(code, ()) and expr.type.is_float:
                if not expr.type.is_storage:  # a rounding that the author asked for stays
                    return True
        raise _UsedOtherwise

    def _results(self, call: Call, carriers: _Carriers) -> tuple[bool, ...]:
        passed = (
            param for param, arg in zip(call.callee.params, call.args, strict=True) if self._carries(arg, carriers)
        )
        if not (inside := dict.fromkeys(passed, True)):
            return (False,) * len(call.callee.results)
        flow = _Flow(None)
        flow._block(call.callee.body, inside)
        can_fail = call.callee.can_fail
        outcomes = {each for stmt, each in flow.returned if not (can_fail and build.integer_value(stmt.values[-1]))}
        if len(outcomes) != 1:
            raise _UsedOtherwise
        return outcomes.pop()


def term_of(value: Expr, accumulator: Accumulator) -> Expr:
    """What `value`, which is the accumulator plus something, adds to it."""

    def emptied(expr: Expr) -> Expr:
        zero = build.const(-0.0, expr.type) if expr.type.is_float else None
        match expr:
            case _ if expr == accumulator:
                return build.const(-0.0, expr.type)
            case Op(Opcode.CAST, (operand,)) if zero and operand == replace(zero, type=operand.type):
                return zero
            case Op(Opcode.ADD, (a, b)) if zero in (a, b):
                return b if a == zero else a
            case Op(Opcode.SUB, (a, b)) if a == zero:
                return build.op(Opcode.NEG, b)
        return expr

    return walk.rewrite(value, emptied)
