"""Warns where arithmetic on 8- or 16-bit integers can wrap, and its result then goes into a wider type."""

from collections import ChainMap
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from lanewise.errors import Diagnostic
from lanewise.frontend import intervals, orderings
from lanewise.frontend.intervals import Interval
from lanewise.frontend.orderings import Facts
from lanewise.frontend.scope import Scope, Scopes, reached
from lanewise.frontend.source import Node
from lanewise.ir import (
    Block,
    Call,
    Expr,
    For,
    If,
    Kernel,
    Op,
    Opcode,
    Return,
    Select,
    Stmt,
    Type,
    Unpack,
    Var,
    While,
    build,
    walk,
)


class _State(NamedTuple):
    values: Interval  # of an integer or a bool
    wrapped: tuple[Node, Type] | None = None  # an operation on the way here that may have wrapped

    def union(self, other: "_State") -> "_State":
        return _State(self.values.union(other.values), self.wrapped or other.wrapped)


def narrow_overflows(kernel: Kernel, scopes: Scopes) -> list[Diagnostic]:
    found: dict[Node, Diagnostic] = {}
    if any(scope.arithmetic.narrow for scope in reached(kernel, scopes)):
        _Run(scopes[kernel], scopes, found).block(kernel.body, ())
    return list(found.values())


def _any_value(type_: Type) -> _State:
    return _State(intervals.whole(type_))


def _ignores_wrapping(op: Op, args: Sequence[_State]) -> bool:
    """Whether it keeps only low bits, which are right whether or not its operand wrapped."""
    if op.code is Opcode.AND:
        return any(arg.values.low >= 0 and not arg.wrapped for arg in args)
    return op.code is Opcode.MOD and max(build.integer_value(op.args[1]) or 0, 0).bit_count() == 1


class _Run:
    """One pass through a function, on ranges in place of numbers. A helper has one for each call."""

    def __init__(self, scope: Scope, scopes: Scopes, found: dict[Node, Diagnostic]) -> None:
        self.scope, self.scopes, self.found = scope, scopes, found
        self.now: ChainMap[Var, _State] = ChainMap()
        self.ever: dict[Var, _State] = {}
        self.returned: list[list[_State]] = []

    def set(self, var: Var, state: _State) -> None:
        self.now[var] = state
        self.ever[var] = state.union(self.ever.get(var, state))

    def block(self, block: Block, facts: Facts) -> None:
        for stmt, known in orderings.along(block, facts):
            self._statement(stmt, known)

    def _statement(self, stmt: Stmt, facts: Facts) -> None:
        if isinstance(stmt, For | While):
            return self._loop(stmt, facts)
        states = self._call(stmt.call, facts) if isinstance(stmt, Unpack) else self._operands(stmt, facts)
        for var, state in zip(walk.writes(stmt), states, strict=False):
            self.set(var, state)
        if isinstance(stmt, Return):
            self.returned.append(states)
        elif isinstance(stmt, If):
            self._branches(stmt, facts)
        return None

    def _operands(self, stmt: Stmt, facts: Facts) -> list[_State]:
        return [self._state(operand, facts) for operand in walk.operands(stmt)]

    def _branches(self, branch: If, facts: Facts) -> None:
        before, ends = self.now, []
        for block, known in orderings.within(branch, facts):
            self.now = before.new_child()
            self.block(block, known)
            ends.append(self.now)
        self.now = before
        for var in [var for end in ends for var in end.maps[0]]:
            states = [
                end.maps[0][var] if var in end.maps[0] else self._narrowed(var, before[var], known)
                for end, (_, known) in zip(ends, orderings.within(branch, facts), strict=True)
                if var in end
            ]
            before[var] = reduce(_State.union, states)

    def _loop(self, loop: For | While, facts: Facts) -> None:
        bounds = self._operands(loop, facts)
        changing = walk.assigned_in(loop.body)
        self.now.update({var: _any_value(var.type) for var in changing})
        if isinstance(loop, For):
            step = Interval(loop.step, loop.step)
            self.set(loop.var, _State(intervals.counted(bounds[0].values, bounds[1].values, step)))
        for block, known in orderings.within(loop, facts):
            self.block(block, known)
        self.now.update({var: self.ever[var] for var in changing})

    def _call(self, call: Call, facts: Facts) -> list[_State]:
        args = [self._state(arg, facts) for arg in call.args]
        if call.callee.builtin:
            return list(map(_any_value, call.callee.results))
        run = _Run(self.scopes[call.callee], self.scopes, self.found)
        for param, state in zip(call.callee.params, args, strict=True):
            run.set(param, state)
        run.block(call.callee.body, ())
        return [reduce(_State.union, states) for states in zip(*run.returned, strict=True)]

    def _state(self, expr: Expr, facts: Facts) -> _State:
        if isinstance(expr, Call):
            return self._call(expr, facts)[0]
        args = [self._state(*operand) for operand in orderings.operands(expr, facts)]
        match expr:
            case Var():
                state = self.now.get(expr) or _any_value(expr.type)
            case Select():
                state = args[1].union(args[2])
            case Op() if expr.args[0].type.is_integer or expr.args[0].type.is_bool:
                state = self._operation(expr, args)
            case _:
                state = _any_value(expr.type) if expr.type.is_float else _State(intervals.interval(expr, {}))
        return self._narrowed(expr, state, facts)

    def _narrowed(self, expr: Expr, state: _State, facts: Facts) -> _State:
        low = max([state.values.low, *(intervals.interval(b, {}).low for a, b in facts if a == expr)])
        high = min([state.values.high, *(intervals.interval(a, {}).high for a, b in facts if b == expr)])
        return state._replace(values=Interval(low, high)) if low <= high else state

    def _operation(self, op: Op, args: list[_State]) -> _State:
        wrapped = next((arg.wrapped for arg in args if arg.wrapped), None)
        if op.code is Opcode.CAST and wrapped and (op.type.is_float or op.type.bits > wrapped[1].bits):
            self._report(*wrapped, op.type)
        if op.code in (Opcode.CAST, Opcode.BITCAST) or op.type.is_bool or _ignores_wrapping(op, args):
            wrapped = None
        values = intervals.unwrapped(op, [arg.values for arg in args])
        if values.fits(op.type):
            return _State(values, wrapped)
        written = self.scope.arithmetic.narrow.get(id(op))
        return _State(intervals.whole(op.type), wrapped or ((written[1], op.type) if written else None))

    def _report(self, node: Node, narrow: Type, wide: Type) -> None:
        source = self.scope.source
        message = (
            f"`{source.quote(node)}` is computed in {narrow}, so it can wrap before it becomes {wide}; "
            f"cast an operand first, as in `{wide if wide.is_integer else 'i32'}(...)`"
        )
        self.found.setdefault(node, source.diagnostic(node, "narrow-overflow", message))
