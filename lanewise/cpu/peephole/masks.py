"""Holds masks as integers that fill a register, for machines with no mask registers.

LLVM packs a vector of bools into bytes wherever one crosses a branch or meets a uniform bool, and that takes more
shuffles than the comparisons took.
"""

from lanewise.analysis.liveness import exposed_in
from lanewise.ir import Assign, Block, Const, Expr, Op, Opcode, Select, Stmt, Type, Var, build, walk
from lanewise.ir.vectors import splat

_LOGIC = (Opcode.AND, Opcode.OR, Opcode.XOR, Opcode.NOT)


def as_integers(mask: Expr, element: Type) -> Expr:
    """All ones where a lane is set."""
    ones, zeros = (build.const(value, element.widened(mask.type.lanes)) for value in (-1, 0))
    return build.select(mask, ones, zeros)


class IntegerMasks:
    """`block` also keeps each of its masks in an integer twin, and does their logic there."""

    def __init__(self, block: Block, element: Type) -> None:
        masks = (var for var in walk.assigned_in(block) if var.type.is_bool and var.type.lanes > 1)
        self.element = element
        self.twins = {var: Var(f"{var.name}.bits", element.widened(var.type.lanes)) for var in masks}
        exposed = exposed_in(block)
        self.block = (*(self._following(var) for var in self.twins if var in exposed), *self._block(block))

    def _following(self, var: Var) -> Assign:
        return Assign(self.twins[var], as_integers(var, self.element))

    def _block(self, block: Block) -> Block:
        result: list[Stmt] = []
        for stmt in block:
            if isinstance(stmt, Assign) and (twin := self.twins.get(stmt.target)):
                result += Assign(twin, self._value(stmt.value), stmt.loc), Assign(stmt.target, build.lt(twin, 0))
            else:
                result.append(walk.map_blocks(stmt, self._block))
                result += (self._following(var) for var in walk.writes(stmt) if var in self.twins)
        return tuple(result)

    def _value(self, mask: Expr) -> Expr:
        match mask:
            case Var() if mask in self.twins:
                return self.twins[mask]
            case Const(int() as value):
                return build.const(-int(value), self.element.widened(mask.type.lanes))
            case Op(code, args) if code in _LOGIC:
                return build.op(code, *map(self._value, args))
            case Op(Opcode.SPLAT, (shared,)):
                return splat(as_integers(shared, self.element), mask.type.lanes)
            case Select(condition, Const(True), other) if condition.type.lanes > 1:
                return build.op(Opcode.OR, self._value(condition), self._value(other))
            case Select(condition, other, Const(False)) if condition.type.lanes > 1:
                return build.op(Opcode.AND, self._value(condition), self._value(other))
            case Select(Var() as condition, then, otherwise) if condition.type.lanes > 1:
                taken, a, b = map(self._value, (condition, then, otherwise))
                others = build.op(Opcode.NOT, taken)
                return build.op(Opcode.OR, build.op(Opcode.AND, taken, a), build.op(Opcode.AND, others, b))
        return as_integers(mask, self.element)
