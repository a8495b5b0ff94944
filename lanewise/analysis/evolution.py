"""How one iteration of a loop changes its integer variables."""

from collections.abc import Collection, Mapping
from typing import TypeAlias

from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import I64, Assign, Block, Break, Continue, Expr, If, Op, Opcode, Var, build, walk
from lanewise.ir.loops import is_arithmetic

_LARGEST_TRACED = 32

# In terms of the values at the start of the iteration. None is a value that was not followed.
_Values: TypeAlias = dict[Var, Expr | None]


def next_values(body: Block) -> dict[Var, Expr]:
    """What the body leaves in the variables that every path to the next iteration sets alike, by arithmetic alone."""
    continued: list[_Values] = []
    ends = [end for end in (_traced(body, {}, continued), *continued) if end is not None]
    return {var: value for var, value in (_joined(ends) or {}).items() if value is not None}


def increments(values: Mapping[Var, Expr], changing: Collection[Var]) -> dict[Var, Expr]:
    """Of `next_values`, the variables that grow by the same in each iteration, and by how much, as an i64."""
    grown = {var: _linear(value) - _linear(var) for var, value in values.items()}
    return {var: step.expr() for var, step in grown.items() if walk.variables(*step.atoms).isdisjoint(changing)}


def _linear(expr: Expr) -> Polynomial:
    """Equal to the value in all the bits of its type."""
    if isinstance(expr, Op) and expr.code in (Opcode.ADD, Opcode.SUB):
        a, b = map(_linear, expr.args)
        return a + b if expr.code is Opcode.ADD else a - b
    return Polynomial.of(build.cast(expr, I64))


def _traced(block: Block, values: _Values, continued: list[_Values]) -> _Values | None:
    """None if no path reaches the end of the block."""
    for stmt in block:
        match stmt:
            case Assign(target, value):
                values[target] = _followed(value, values) if target.type.is_integer else None
            case If():
                ends = (_traced(side, dict(values), continued) for side in walk.blocks(stmt))
                if (joined := _joined([end for end in ends if end is not None])) is None:
                    return None
                values = joined
            case Break() | Continue():
                continued += [values] if isinstance(stmt, Continue) else []
                return None
            case _:
                values |= dict.fromkeys(walk.assigned_in((stmt,)))
    return values


def _followed(value: Expr, values: _Values) -> Expr | None:
    parts = walk.subexpressions(value)
    if len(parts) > _LARGEST_TRACED or not is_arithmetic(value) or any(part.type.is_float for part in parts):
        return None
    inputs = {var: values.get(var, var) for var in walk.variables(value)}
    known = {var: each for var, each in inputs.items() if each is not None}
    if len(known) < len(inputs):
        return None
    result = walk.substitute(value, known)
    result = _linear(result).expr() if result.type == I64 else result
    return result if len(walk.subexpressions(result)) <= _LARGEST_TRACED else None


def _joined(ends: list[_Values]) -> _Values | None:
    def agreed(var: Var) -> Expr | None:
        first, *others = (end.get(var, var) for end in ends)
        is_same = first and all(each and (each is first or _linear(each) == _linear(first)) for each in others)
        return first if is_same else None

    return {var: agreed(var) for end in ends for var in end} if ends else None
