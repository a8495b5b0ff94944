"""On a CPU with no quick gather, each lane's index is loaded as a scalar, and not moved out of a vector."""

from dataclasses import replace

from lanewise.analysis.access import guarded_loads
from lanewise.ir import Assign, Block, Check, Const, Expr, Load, Op, Opcode, Store, Var, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.layouts import offset_by
from lanewise.ir.vectors import insert

_BY_LANE = frozenset({Opcode.CAST, Opcode.ADD, Opcode.SUB, Opcode.MUL})
_MOST_OPERATIONS = 8  # of an index; more are cheaper in a vector


def with_scalar_indices(code: Code, block: Block) -> Block:
    """For widened code."""
    known: dict[Var, Expr] = {}  # what would give the same if it were worked out again

    def by_lanes(expr: Expr) -> Expr:
        if not isinstance(expr, Load) or expr.mask or not expr.offset or expr.offset.type.lanes == 1:
            return expr
        offset = walk.substitute(expr.offset, known)
        if not walk.loads(offset) or _operations(offset) > _MOST_OPERATIONS:
            return expr
        result: Expr = build.const(0, expr.type)
        for lane in range(expr.type.lanes):
            element = replace(expr, type=expr.type.element, offset=_lane_of(offset, lane))
            result = code.let("lanes", insert(result, lane, element))
        return result

    with code.diverted() as result:
        for stmt in block:
            if isinstance(stmt, Assign | Store) and not guarded_loads(*walk.operands(stmt)):
                stmt = walk.map_expressions(stmt, lambda operand: walk.rewrite(operand, by_lanes))
            code.emit(stmt)
            if isinstance(stmt, Assign):
                value = walk.substitute(stmt.value, known) if stmt.target.type.is_integer else stmt.value
                known = {var: x for var, x in known.items() if stmt.target not in (var, *walk.variables(x))}
                if _operations(value) <= _MOST_OPERATIONS and stmt.target not in walk.variables(value):
                    known[stmt.target] = value
            elif not isinstance(stmt, Check):
                known = {}
    return tuple(result)


def _operations(vector: Expr) -> float:
    """That one lane of it takes in scalar code."""
    match vector:
        case Const() | Op(Opcode.SPLAT) if vector.type.is_integer and vector.type.lanes > 1:
            return 0
        case Op(code, args) if code in _BY_LANE and vector.type.is_integer:
            return 1 + sum(map(_operations, args))
        case Load(mask=None) if vector.type.is_integer and vector.type.lanes > (vector.offset or build.ZERO).type.lanes:
            return 1
    return float("inf")


def _lane_of(vector: Expr, lane: int) -> Expr:
    match vector:
        case Const(value):
            return Const(value[lane] if isinstance(value, tuple) else value, vector.type.element)
        case Op(Opcode.SPLAT, (scalar,)):
            return scalar
        case Op(code, args):
            return Op(code, tuple(_lane_of(arg, lane) for arg in args), vector.type.element)
    assert isinstance(vector, Load)
    return replace(vector, type=vector.type.element, offset=offset_by(vector, lane))
