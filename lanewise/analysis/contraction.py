"""Recognises a matrix product from the structure of its loops."""

from dataclasses import dataclass

from lanewise.analysis.access import stride
from lanewise.analysis.facts import Facts
from lanewise.analysis.nests import perfect_nest
from lanewise.ir import Assign, Block, Expr, For, Op, Opcode, Store, Unpack, Var, build, walk

_LARGEST_OPERAND = 200


@dataclass(frozen=True)
class Contraction:
    """For each point of `batch`, `rows` and `columns`, which are independent and rectangular:

        prologue; for depth: accumulator += left * right; epilogue

    `left` does not depend on the column, nor `right` on the row. Neither reads what the nest sets or writes, and
    only loop variables change them. All loops have step 1.
    """

    batch: tuple[For, ...]
    rows: For
    columns: For
    depth: For
    prologue: Block
    accumulator: Var
    left: Expr
    right: Expr
    epilogue: Block


def find_contraction(loop: For, facts: Facts) -> Contraction | None:
    nest = perfect_nest(loop, facts)
    if len(nest) < 2:
        return None
    body, memory = nest[-1].body, facts.memory(loop.var)
    depths = [at for at, stmt in enumerate(body) if isinstance(stmt, For)]
    if len(depths) != 1 or not all(isinstance(stmt, Assign | Unpack) for stmt in body[: depths[0]]):
        return None
    prologue, depth, epilogue = body[: depths[0]], body[depths[0]], body[depths[0] + 1 :]
    assert isinstance(depth, For)
    known = facts[depth.var]
    if not known.parallel or [reduction.kind for reduction in known.reductions] != ["sum"]:
        return None
    if any(each.step != 1 for each in (*nest, depth)) or not all(map(memory.is_invariant, walk.operands(depth))):
        return None
    accumulator = known.reductions[0].var
    factors = _factors(depth.body, accumulator)
    if factors is None:
        return None
    free = [walk.variables(factor) for factor in factors]
    unsteady = memory.changing.keys() - {each.var for each in (*nest, depth)}
    loads = walk.loads(*factors)
    if (free[0] | free[1]) & unsteady or any(load.buffer.root in memory.written for load in loads):
        return None
    if any(load.buffer in memory.local for load in loads):
        return None
    own = [[each for each in nest if each.var in free[side] - free[1 - side]] for side in (0, 1)]
    if not (own[0] and own[1]):
        return None
    stores = [stmt for stmt in walk.statements(epilogue) if isinstance(stmt, Store)]

    def suits_columns(each: For) -> tuple[bool, int]:
        return any(stride(store, each.var) == build.ONE for store in stores), nest.index(each)

    picks = [max(side, key=suits_columns) for side in own]
    right = int(suits_columns(picks[1]) > suits_columns(picks[0]))
    rows, columns = picks[1 - right], picks[right]
    batch = tuple(each for each in nest if each is not rows and each is not columns)
    return Contraction(batch, rows, columns, depth, prologue, accumulator, factors[1 - right], factors[right], epilogue)


def _factors(body: Block, accumulator: Var) -> tuple[Expr, Expr] | None:
    """The two factors of a body that only adds one product to the accumulator."""
    values: dict[Var, Expr] = {}
    for stmt in body:
        if not isinstance(stmt, Assign):
            return None
        values[stmt.target] = walk.substitute(stmt.value, values)
        if len(walk.subexpressions(values[stmt.target])) > _LARGEST_OPERAND:
            return None
    match values[accumulator]:
        case Op(Opcode.ADD, (Var() as total, Op(Opcode.MUL, (a, b))) | (Op(Opcode.MUL, (a, b)), Var() as total)) | Op(
            Opcode.FMA | Opcode.MULADD, (a, b, Var() as total)
        ) if total == accumulator:
            return a, b
        case Op(Opcode.SUB, (total, Op(Opcode.MUL, (a, b)))) if total == accumulator:
            return build.op(Opcode.NEG, a), b
    return None
