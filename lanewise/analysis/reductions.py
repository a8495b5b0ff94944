"""Recognises the variables that a loop only accumulates into, so that its iterations can be regrouped."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal, TypeAlias

from lanewise.analysis.ranges import conjuncts
from lanewise.ir import Assign, Block, Const, Expr, For, If, Op, Opcode, Stmt, Type, Var, While, build, walk
from lanewise.ir.dots import DOTS
from lanewise.ir.loops import most_trips

# With equal terms, which is the worst case in practice, so many additions lose less than 4e-6 of an f32 sum.
LONGEST_CHAIN = 256
# A sum whose terms pass through no other chain may lose twice as much in one.
LONGEST_ONLY_CHAIN = 2 * LONGEST_CHAIN

Kind: TypeAlias = Literal["sum", "product", "min", "max", "and", "or", "xor", "argmin", "argmax", "last"]

COMBINERS: dict[Kind, Opcode] = {
    "sum": Opcode.ADD,
    "product": Opcode.MUL,
    "min": Opcode.MIN,
    "max": Opcode.MAX,
    "and": Opcode.AND,
    "or": Opcode.OR,
    "xor": Opcode.XOR,
}
# The other operations that add to one of their operands, with its place.
_ADDED_TO = {Opcode.SUB: 0, Opcode.FMA: 2, Opcode.MULADD: 2} | dict.fromkeys(DOTS, 0)
_MIRRORED = {Opcode.GT: Opcode.LT, Opcode.GE: Opcode.LE, Opcode.LT: Opcode.GT, Opcode.LE: Opcode.GE}


@dataclass(frozen=True)
class Reduction:
    """One accumulator of a loop. Its `updates` may stand under conditions and in inner loops.

    - A kind in `COMBINERS` folds values with that operation, from `identity`.
    - `argmin` and `argmax` are `if value <beats> var: var = value`, with `payload` set in the same branch. With a
      strict comparison the first of equal values wins, and otherwise the last.
    - `last` is set but never read from an earlier iteration; the last iteration that sets it decides.
    """

    kind: Kind
    var: Var
    updates: tuple[Stmt, ...]
    payload: tuple[Var, ...] = ()
    beats: Opcode | None = None

    @property
    def variables(self) -> tuple[Var, ...]:
        return self.var, *self.payload

    @property
    def rounds(self) -> bool:
        """Whether regrouping can change the result."""
        return self.var.type.is_float and self.kind in ("sum", "product")

    @property
    def identity(self) -> Const:
        return identity_of(self.kind, self.var.type)


def identity_of(kind: Kind, type_: Type) -> Const:
    low, high = (-math.inf, math.inf) if type_.is_float else (type_.lowest, type_.highest)
    # -0.0 + x is x for every x; 0.0 + -0.0 is not.
    values = {"sum": -0.0, "product": 1, "min": high, "max": low, "and": -1}
    return build.const(values.get(kind, 0), type_)


def find_reductions(loop: For | While, carried: set[Var], escaping: set[Var]) -> tuple[list[Reduction], list[Var]]:
    """The reductions among the variables that outlive an iteration, and those variables that are none."""
    readers: dict[Var, list[Stmt]] = defaultdict(list)
    writers: dict[Var, list[Stmt]] = defaultdict(list)
    for stmt in walk.statements([loop] if isinstance(loop, While) else loop.body):
        for var in walk.reads(stmt):
            readers[var].append(stmt)
        for var in walk.writes(stmt):
            writers[var].append(stmt)
    reductions, others = [], []
    for var in writers:
        if var in carried:
            found = _fold(var, readers[var], writers[var]) or _choice(var, readers, writers, escaping)
            if found:
                reductions.append(found)
            else:
                others.append(var)
    covered = {var for reduction in reductions for var in reduction.variables}
    last = [var for var in writers if var in escaping and var not in carried and var not in covered]
    return reductions + [Reduction("last", var, tuple(writers[var])) for var in last], others


def most_updates(block: Block, var: Var) -> float:
    """A bound on how often one run of a block sets a variable."""
    total = 0.0
    for stmt in block:
        inside = sum(most_updates(inner, var) for inner in walk.blocks(stmt))
        count = most_trips(stmt) if inside and isinstance(stmt, For | While) else 1
        total += (var in walk.writes(stmt)) + (count and inside * count)
    return total


def float_sums(loop: For | While) -> list[Var]:
    """The floating-point variables that a loop only adds to."""
    assignments = [
        stmt for stmt in walk.statements(loop.body) if isinstance(stmt, Assign) and stmt.target.type.is_float
    ]
    updated = {stmt.target for stmt in assignments}
    updated -= {stmt.target for stmt in assignments if stmt.target not in walk.subexpressions(stmt.value)}
    return [each.var for each in find_reductions(loop, updated, set())[0] if each.kind == "sum"] if updated else []


def fold_kind(value: Expr, accumulator: Expr) -> Kind | None:
    """How `value` combines the accumulator, which it must hold exactly once, with other values."""
    if walk.subexpressions(value).count(accumulator) != 1:
        return None
    kinds: set[Kind | None] = set()
    while value != accumulator:
        if not isinstance(value, Op):
            return None
        side = next(at for at, arg in enumerate(value.args) if accumulator in walk.subexpressions(arg))
        is_sum = _ADDED_TO.get(value.code) == side
        kinds.add("sum" if is_sum else next((kind for kind, code in COMBINERS.items() if code is value.code), None))
        value = value.args[side]
    return kinds.pop() if len(kinds) == 1 else None


def _fold(var: Var, readers: list[Stmt], writers: list[Stmt]) -> Reduction | None:
    kinds = {fold_kind(stmt.value, var) if isinstance(stmt, Assign) else None for stmt in writers}
    kind = kinds.pop()
    return Reduction(kind, var, tuple(writers)) if kind and not kinds and len(readers) == len(writers) else None


def _choice(
    var: Var, readers: dict[Var, list[Stmt]], writers: dict[Var, list[Stmt]], escaping: set[Var]
) -> Reduction | None:
    match readers[var], writers[var]:
        case [If(condition, body, ()) as branch], [Assign(_, value) as update] if any(s is update for s in body):
            pass
        case _:
            return None
    others = [stmt.target for stmt in body if isinstance(stmt, Assign) and stmt is not update]
    if len(others) != len(body) - 1 or any(len(writers[other]) > 1 or readers[other] for other in others):
        return None
    if walk.subexpressions(condition).count(var) != 1:
        return None
    for test in conjuncts(condition):
        if isinstance(test, Op) and test.code in _MIRRORED and test.args in ((value, var), (var, value)):
            beats = test.code if test.args[1] == var else _MIRRORED[test.code]
            kind: Kind = "argmax" if beats in (Opcode.GT, Opcode.GE) else "argmin"
            return Reduction(kind, var, (branch,), tuple(other for other in others if other in escaping), beats)
    return None
