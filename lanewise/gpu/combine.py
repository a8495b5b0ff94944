"""Reductions across a team: each thread accumulates its own iterations, and then all get the whole result.

The order of combining depends only on the team's size, so results repeat from run to run.
"""

from collections.abc import Callable, Sequence

from lanewise import ir
from lanewise.analysis.reductions import COMBINERS, Reduction
from lanewise.gpu import host, plan
from lanewise.gpu.builder import Builder, Team, unrolled, when
from lanewise.gpu.sums import CompensatedSum, needs_care
from lanewise.gpu.sweep import NUMBER
from lanewise.ir import Opcode, build, walk

Merge = Callable[[Sequence[ir.Expr]], ir.Block]  # folds another thread's variables into this one's

_STEP, _SUBGROUP = ir.Var("step.g", ir.I64), ir.Var("subgroup.g", ir.I64)


def after_updates(block: ir.Block, var: ir.Var, note: ir.Stmt) -> ir.Block:
    """Runs `note` whenever `var` has been set."""
    result: list[ir.Stmt] = []
    for stmt in block:
        result.append(walk.map_blocks(stmt, lambda inner: after_updates(inner, var, note)))
        result += [note] if var in walk.writes(stmt) else []
    return tuple(result)


def across_team(builder: Builder, team: Team, state: Sequence[ir.Var], merge: Merge) -> ir.Block:
    """Leaves every thread of the team with the same `state`: that of all of them, merged."""
    context, subgroup = builder.context, builder.device.subgroup
    lane = host.rem(plan.THREAD, subgroup)
    others = [context.var(f"other_{var.name}", var.type) for var in state]

    def fetched(targets: Sequence[ir.Var], source: ir.Expr) -> list[ir.Stmt]:
        pairs = zip(targets, state, strict=True)
        return [ir.Assign(target, ir.Intrinsic(plan.SHUFFLE, (var, source), var.type)) for target, var in pairs]

    def butterfly(step: ir.Expr) -> ir.Block:
        return (*fetched(others, build.binary(Opcode.XOR, lane, host.power_of_two(step))), *merge(others))

    within = unrolled(_STEP, subgroup.bit_length() - 1, butterfly)
    if any(var.type.is_float for var in state):  # the order of operands can show in a zero's sign or a NaN's bits
        within += tuple(fetched(state, build.ZERO))
    is_wide = build.gt(team.size, subgroup)
    if is_wide == build.FALSE:
        return within
    most = builder.device.largest_group // subgroup
    posts = [builder.shared_array(f"{var.name.partition('.')[0]}_parts", var.type, most) for var in state]
    own = build.quot(plan.THREAD, subgroup)
    posted = [ir.Store(post, (own,), var) for post, var in zip(posts, state, strict=True)]

    def read(targets: Sequence[ir.Var], index: ir.Expr) -> list[ir.Stmt]:
        return [ir.Assign(target, build.load(post, index)) for target, post in zip(targets, posts, strict=True)]

    rest = (*read(others, _SUBGROUP), *merge(others))
    between = (
        *when(build.eq(lane, 0), posted),
        plan.BARRIER,
        *read(state, build.ZERO),
        ir.For(_SUBGROUP, build.ONE, build.quot(team.size, subgroup), 1, rest, plan.ROLLED),
        *([plan.BARRIER] if builder.repeats else []),
    )
    return (*within, *when(is_wide, between))


class Accumulators:
    """The reductions of a loop that a team shares. `long` says that a thread may add many terms."""

    def __init__(self, builder: Builder, team: Team, reductions: Sequence[Reduction], long: bool) -> None:
        self.builder, self.team, context = builder, team, builder.context
        self._folds = {
            each: context.var(f"{each.var.name.partition('.')[0]}_before", each.var.type)
            for each in reductions
            if each.kind in COMBINERS
        }
        self._picks = {each: context.var("position") for each in reductions if each.kind not in COMBINERS}
        self._sums = [CompensatedSum(context, each.var) for each in reductions if long and needs_care(each)]

    def open(self) -> ir.Block:
        result: list[ir.Stmt] = [ir.Assign(position, build.const(-1)) for position in self._picks.values()]
        for each, before in self._folds.items():
            result += ir.Assign(before, each.var), ir.Assign(each.var, each.identity)
        return (*result, *(stmt for each in self._sums for stmt in each.open()))

    def tracked(self, body: ir.Block) -> ir.Block:
        """The loop's body, noting which iteration made each choice: ties go by that."""
        for each, position in self._picks.items():
            body = after_updates(body, each.var, ir.Assign(position, NUMBER))
        return body

    def settle(self) -> ir.Block:
        return tuple(stmt for each in self._sums for stmt in each.settle())

    def close(self) -> ir.Block:
        result = [stmt for each in self._sums for stmt in each.close()]
        if self._folds:
            result += across_team(self.builder, self.team, [each.var for each in self._folds], self._fold)
            result += self._fold(list(self._folds.values()))
        for each, position in self._picks.items():
            result += across_team(self.builder, self.team, [position, *each.variables], _pick(each, position))
        return tuple(result)

    def _fold(self, others: Sequence[ir.Expr]) -> ir.Block:
        pairs = zip(self._folds, others, strict=True)
        return tuple(ir.Assign(each.var, build.op(COMBINERS[each.kind], each.var, other)) for each, other in pairs)


def _pick(reduction: Reduction, position: ir.Var) -> Merge:
    def merge(others: Sequence[ir.Expr]) -> ir.Block:
        first_wins = reduction.beats in (Opcode.GT, Opcode.LT)
        wins = (build.lt if first_wins else build.gt)(others[0], position)
        if reduction.kind != "last":
            better = build.op(Opcode.GT if reduction.kind == "argmax" else Opcode.LT, others[1], reduction.var)
            wins = build.any_of([better, build.all_of([build.op(Opcode.EQ, others[1], reduction.var), wins])])
        return (ir.If(wins, tuple(map(ir.Assign, [position, *reduction.variables], others))),)

    return merge
