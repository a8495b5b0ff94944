"""Divides by a loop's invariant without the divider, which takes 16 cycles for eight f64s. The bits are the same.

    a / b      ->      q = a * r                     # r = 1 / b, ahead of the loop
                       q - (q * b - a) * r           # both fused

That is correctly rounded unless something leaves the range, and those few lanes are divided as usual.
"""

import math
from collections.abc import Set

from lanewise.analysis import costs
from lanewise.cpu.machine import Machine
from lanewise.ir import F64, Assign, Block, Call, Expr, Function, If, Op, Opcode, Return, Var, build, walk
from lanewise.mathlib.expansion import exact_reciprocal

_DIVIDER, _INSTEAD = 16, 4  # cycles a register
_MARGIN = 0.7  # the branch also keeps the work around it from overlapping
_FARTHEST_DIVISOR, _LEAST_DIVIDEND = 2.0**100, 2.0**-800  # the remainder is then exact


def with_reciprocals(body: Block, changing: Set[Var], machine: Machine) -> Block:
    """Only where the divider is what bounds the loop. That of a machine with narrower vectors seldom does."""
    if not (machine.has_mask_registers and machine.has_fma):
        return body
    hot = next((each.body for each in reversed(walk.every_loop(body))), body)
    parts = [part for part in walk.expressions(hot) if isinstance(part, Op | Call) and part.type == F64]
    if not any(isinstance(part, Op) and part.code is Opcode.DIV for part in parts):
        return body
    parts = [part for part in parts if not _is_fixed(part, changing)]
    slow = [part for part in parts if isinstance(part, Op) and part.code in (Opcode.DIV, Opcode.SQRT)]
    slow = [part for part in slow if not exact_reciprocal(part.args[-1])]
    found = [part for part in slow if part.code is Opcode.DIV and _is_fixed(part.args[1], changing)]
    if not found or len(set(found)) < len(found):  # LLVM would merge two equal divisions, but not two branches
        return body
    other = sum(map(costs.own_cost, parts)) - sum(map(costs.own_cost, slow))
    if other + _INSTEAD * len(found) >= _MARGIN * _DIVIDER * len(slow):
        return body
    divisors = {part.args[1] for part in found}

    def quicker(expr: Expr) -> Expr:
        match expr:
            case Op(Opcode.DIV, (a, b)) if b in divisors and not _is_fixed(a, changing):
                is_tame = build.all_of(
                    [build.gt(b, _real(1 / _FARTHEST_DIVISOR)), build.lt(b, _real(_FARTHEST_DIVISOR))]
                )
                return Call(_DIVIDE, (a, b, build.select(is_tame, build.op(Opcode.DIV, _real(1), b), _real(math.nan))))
        return expr

    return walk.rewrite_block(body, quicker)


def _is_fixed(expr: Expr, changing: Set[Var]) -> bool:
    return not walk.loads(expr) and changing.isdisjoint(walk.variables(expr))


def _real(value: float) -> Expr:
    return build.const(value, F64)


def _divide() -> Function:
    a, b, r, q = (Var(name, F64) for name in "abrq")
    excess = build.op(Opcode.FMA, q, b, build.op(Opcode.NEG, a))  # in this order, a zero keeps its sign
    is_tiny = build.all_of([build.lt(build.op(Opcode.ABS, a), _real(_LEAST_DIVIDEND)), build.ne(a, _real(0))])
    is_lost = build.any_of([is_tiny, build.op(Opcode.ISNAN, q)])
    body = (
        Assign(q, build.mul(a, r)),
        Assign(q, build.op(Opcode.FMA, build.op(Opcode.NEG, excess), r, q)),
        If(is_lost, (Assign(q, build.op(Opcode.DIV, a, b)),), rare=True),
        Return((q,)),
    )
    return Function("divide_by_reciprocal_f64", (a, b, r), (F64,), body, builtin=True)


_DIVIDE = _divide()
