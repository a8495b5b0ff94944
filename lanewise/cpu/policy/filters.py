"""Finds recurrences that wait for their own arithmetic and are likely to forget their past, such as IIR filters."""

from collections.abc import Mapping
from typing import NamedTuple

from lanewise.analysis import costs
from lanewise.ir import APPROXIMATE, Assign, Call, Expr, For, Load, Op, Opcode, Var, walk
from lanewise.ir.loops import most_trips
from lanewise.program import Program
from lanewise.schedule import Guess

_SCALING = frozenset({Opcode.MUL, Opcode.DIV, Opcode.FMA, Opcode.MULADD})
_MIXING = frozenset({Opcode.ADD, Opcode.SUB, Opcode.MIN, Opcode.MAX, Opcode.FMA, Opcode.MULADD})
_LATENCY = {
    **dict.fromkeys(_MIXING, 3.0),
    **dict.fromkeys(_SCALING, 4.0),
    **dict.fromkeys((Opcode.DIV, Opcode.SQRT), 12.0),
    **dict.fromkeys(APPROXIMATE, 40.0),
}
_MOST_PIECES, _STATE_REGISTERS = 4, 8
_COSTLIEST = 40  # a core hides little behind a longer body, and it would be copied six times


class _Path(NamedTuple):
    """From the state at the start of an iteration to a value: the longest wait, and all operations on the way."""

    cycles: float
    operations: frozenset[Opcode]


def guess_for(loop: For, program: Program) -> Guess | None:
    """Only where mending, which runs the recurrence twice over, fits in its waits: then a bad guess costs little."""
    if walk.outermost(loop.body) or (cost := costs.cost(loop.body)) > _COSTLIEST:
        return None
    state = program.facts.state(loop.var)
    if not state or not all(var.type.is_float for var in state):
        return None
    if not any(isinstance(part, Load) for part in walk.expressions(loop.body)):  # only a new input hides the past
        return None
    longest = max((_feedback(loop, var) for var in state), key=lambda path: path.cycles)
    # A running sum or product never forgets.
    if longest.cycles < 2 * cost or not (longest.operations & _SCALING and longest.operations & _MIXING):
        return None
    step = Guess(loop.label, min(round(longest.cycles / cost) + 1, _MOST_PIECES, _STATE_REGISTERS // len(state)))
    return step if most_trips(loop) > 2 * step.copies * step.shortest else None


def _feedback(loop: For, var: Var) -> _Path:
    """From a variable to its next value."""
    paths = {var: (none := _Path(0, frozenset()))}
    for stmt in loop.body:
        if isinstance(stmt, Assign) and (path := _path_to(stmt.value, paths)):
            paths[stmt.target] = path
        elif isinstance(stmt, Assign):
            paths.pop(stmt.target, None)
    return paths.get(var, none)


def _path_to(expr: Expr, paths: Mapping[Var, _Path]) -> _Path | None:
    if isinstance(expr, Var):
        return paths.get(expr)
    found = [path for operand in walk.operands(expr) if (path := _path_to(operand, paths))]
    if not found:
        return None
    inner = walk.expressions(expr.callee.body) if isinstance(expr, Call) else [expr]
    codes = [part.code for part in inner if isinstance(part, Op)]
    cycles = max(path.cycles for path in found) + sum(_LATENCY.get(code, 1.0) for code in codes)
    return _Path(cycles, frozenset(codes).union(*(path.operations for path in found)))
