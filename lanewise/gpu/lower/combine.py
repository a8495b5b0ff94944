"""Reductions across a team: each thread accumulates its own iterations, and then all get the whole result.

The order of combining depends only on the team's size, so results repeat from run to run.
"""

from collections.abc import Callable, Iterator, Sequence

from lanewise import ir
from lanewise.analysis.reductions import COMBINERS, Reduction
from lanewise.gpu import host, plan
from lanewise.gpu.lower.builder import Builder, Team, unrolled, when
from lanewise.gpu.lower.sweep import NUMBER
from lanewise.ir import Opcode, build
from lanewise.ir.walk import after_updates
from lanewise.passes.sums import Compensated, closing, opening

Merge = Callable[[Sequence[ir.Expr]], ir.Block]  # folds another thread's variables into this one's

STEP = ir.Var("step.g", ir.I64)
_MOST_TERMS = 16  # that one iteration may add to a sum which is flushed only once a round


def across_team(
    builder: Builder, team: Team, state: Sequence[ir.Var], merge: Merge, neutral: Sequence[ir.Expr] = ()
) -> ir.Block:
    """Leaves every thread of the team with the same `state`: that of all of them, merged.

    `neutral` is a state that changes no other. It is not needed if merging a state twice does no harm.
    """
    subgroup, most = builder.device.subgroup, builder.device.largest_group // builder.device.subgroup
    lane, is_wide = host.rem(plan.THREAD, subgroup), build.gt(team.size, subgroup)
    others = [builder.context.var(f"other_{var.name}", var.type) for var in state]

    def butterfly(lanes: int) -> ir.Block:
        def exchange(step: ir.Expr) -> ir.Block:
            return (*shuffled(others, state, build.binary(Opcode.XOR, lane, host.power_of_two(step))), *merge(others))

        return unrolled(STEP, lanes.bit_length() - 1, exchange)

    if is_wide == build.FALSE:
        return butterfly(subgroup)
    posts = [builder.shared_array(f"{var.name.partition('.')[0]}_parts", var.type, most) for var in state]
    posted = [ir.Store(post, (build.quot(plan.THREAD, subgroup),), var) for post, var in zip(posts, state, strict=True)]

    def read(targets: Sequence[ir.Var], index: ir.Expr) -> Iterator[ir.Stmt]:
        exists = build.lt(index, build.quot(team.size, subgroup))
        spares = neutral or [build.load(post, build.ZERO) for post in posts]
        for target, post, spare in zip(targets, posts, spares, strict=True):
            yield ir.Assign(target, build.select(exists, build.load(post, index), spare))

    lanes = min(most, subgroup)
    own = host.rem(lane, lanes)
    between = (
        *when(build.eq(lane, 0), posted),
        plan.BARRIER,
        *read(state, own),
        *(stmt for at in range(lanes, most, lanes) for stmt in (*read(others, build.add(own, at)), *merge(others))),
        *butterfly(lanes),
        *([plan.BARRIER] if builder.repeats else []),
    )
    return (*butterfly(subgroup), *when(is_wide, between))


def team_barrier(builder: Builder, team: Team) -> ir.Block:
    return when(build.gt(team.size, builder.device.subgroup), (plan.BARRIER,), (plan.SUBGROUP_BARRIER,))


def shuffled(targets: Sequence[ir.Var], values: Sequence[ir.Var], lane: ir.Expr) -> list[ir.Stmt]:
    pairs = zip(targets, values, strict=True)
    return [ir.Assign(target, ir.Intrinsic(plan.SHUFFLE, (value, lane), value.type)) for target, value in pairs]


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
        sums = (each.var for each in reductions if long and each.kind == "sum" and each.var.type == ir.F32)
        self._sums = [Compensated(var, context.var) for var in sums]

    def open(self) -> ir.Block:
        result: list[ir.Stmt] = [ir.Assign(position, build.const(-1)) for position in self._picks.values()]
        for each, before in self._folds.items():
            result += ir.Assign(before, each.var), ir.Assign(each.var, each.identity)
        return (*result, *opening(self._sums))

    def tracked(self, body: ir.Block) -> ir.Block:
        """The loop's body, noting which iteration made each choice, since ties go by that."""
        for each, position in self._picks.items():
            body = after_updates(body, each.var, ir.Assign(position, NUMBER))
        terms = self.builder.context.summation.chains(body)[0]
        is_crowded = any(terms[each.running] > _MOST_TERMS for each in self._sums)
        return (*self.settle(), *body) if is_crowded else body

    def settle(self) -> ir.Block:
        return tuple(stmt for each in self._sums for stmt in each.flush())

    def close(self) -> ir.Block:
        result = list(closing(self._sums))
        if self._folds:
            state, neutral = [each.var for each in self._folds], [each.identity for each in self._folds]
            result += across_team(self.builder, self.team, state, self._fold, neutral)
            # Between 0.0 and -0.0 the order of operands decides, and that differs from lane to lane.
            extremes = [each.var for each in self._folds if each.var.type.is_float and not each.rounds]
            result += shuffled(extremes, extremes, build.ZERO)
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
