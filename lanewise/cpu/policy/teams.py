"""Chooses the loops that threads share, and works out from which size they pay."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from lanewise.analysis import costs
from lanewise.analysis.facts import Blocker
from lanewise.analysis.nests import every_loop, outermost, perfect_nest
from lanewise.analysis.reductions import COMBINERS
from lanewise.cpu.plan import Plan, Threads
from lanewise.cpu.policy.candidates import own_cost
from lanewise.cpu.policy.shapes import Shapes
from lanewise.ir import Expr, For, Load, build, walk
from lanewise.ir.loops import trips

_ROUNDS = 8
_SHORTEST_DIVIDED = 64
# Threads share the rows of a column reduction if there are this many, and too few columns to give each whole pages.
_FEWEST_SHARED_ROWS, _FEWEST_SHARED_COLUMNS = 128, 16384


@dataclass(frozen=True)
class TeamPlanner:
    """Adds to a plan whose lanes are settled."""

    plan: Plan
    shapes: Shapes
    tags: Iterator[int]

    def give_threads(self, loop: For) -> None:
        """To this loop, or failing that to those inside it."""
        plan, facts = self.plan, self.shapes.program.facts
        nest, work = self._shared_nest(loop), self._work(loop)
        blocker = facts[loop.var].blocker or _too_small(nest, work)
        if blocker is None:
            bounds = [bound for inner in every_loop(loop.body) for bound in walk.operands(inner)]
            is_uneven = loop.var in walk.variables(*bounds) and facts[loop.var].independent
            shared = tuple(each.var for each in nest[: 1 if is_uneven else None])
            work = self._leaving_narrow_strips(loop, work)
            plan.threads[loop.var] = Threads(
                next(self.tags), shared, work, costs.THREAD_WORK, _ROUNDS if is_uneven else 1
            )
            return
        plan.no_threads[loop.var] = blocker
        transposed = [lanes.transposing.across for lanes in plan.lanes.values() if lanes.transposing]
        if not any(loop.var in whole for whole in (plan.lanes, plan.tiles, plan.jams, transposed)):
            for inner in outermost(loop.body):
                self.give_threads(inner)

    def _shared_nest(self, loop: For) -> list[For]:
        """The loops that threads may divide. One of a known, small length is worth more whole."""
        nest = [loop]
        for inner in perfect_nest(loop, self.shapes.program.facts)[1:]:
            known, lanes = build.integer_value(trips(inner)), self.plan.lanes.get(nest[-1].var)
            is_widened = lanes is not None and lanes.transposing is None and loop.var not in self.plan.tiles
            if is_widened or (known is not None and known < _SHORTEST_DIVIDED):
                break
            nest.append(inner)
        return nest

    def _leaving_narrow_strips(self, loop: For, work: Expr) -> Expr:
        """Gives a column reduction's work to a team over its rows when it is narrow; returns what that leaves."""
        lanes, facts = self.plan.lanes.get(loop.var), self.shapes.program.facts
        if (
            lanes is None
            or lanes.strips is None
            or not all(map(facts.memory(loop.var).is_invariant, walk.operands(loop)))
        ):
            return work
        rows, known = facts.memory(lanes.strips.inner).loop, facts[lanes.strips.inner]
        if not (known.parallel and known.reductions and all(r.kind in COMBINERS for r in known.reductions)):
            return work
        is_narrow = build.all_of(
            [build.lt(trips(loop), _FEWEST_SHARED_COLUMNS), build.ge(trips(rows), _FEWEST_SHARED_ROWS)]
        )
        if is_narrow != build.FALSE:
            threads = Threads(
                next(self.tags), (rows.var,), build.select(is_narrow, work, build.ZERO), costs.THREAD_WORK
            )
            self.plan.lanes[loop.var] = replace(lanes, strips=replace(lanes.strips, threads=threads))
        return build.select(is_narrow, build.ZERO, work)

    def _work(self, outer: For) -> Expr:
        """The cycles that a loop takes, in terms of what is known where it starts."""
        memory = self.shapes.program.facts.memory(outer.var)
        halfway = {outer.var: build.floordiv(build.add(outer.start, outer.stop), 2)}

        def steps(loop: For) -> Expr:
            count = trips(loop) if loop is outer else walk.substitute(trips(loop), halfway)
            is_known = memory.is_invariant(count) and not any(isinstance(p, Load) for p in walk.subexpressions(count))
            return count if is_known or loop is outer else build.const(self.shapes.trips(loop))

        def sixteenths(loop: For, width: int) -> Expr:
            width = self.plan.lanes[loop.var].width if loop.var in self.plan.lanes else width
            own = build.const(max(round(16 * own_cost(loop.body, None) / width), 1))
            return build.mul(steps(loop), build.total([own, *(sixteenths(x, width) for x in outermost(loop.body))]))

        return build.floordiv(sixteenths(outer, 1), 16)


def _too_small(nest: list[For], work: Expr) -> Blocker | None:
    known = build.integer_value(work)
    if known is not None and known < 2 * costs.THREAD_WORK:
        return Blocker("too-small", f"its work, about {known} cycles, is less than starting threads would cost")
    counts = [build.integer_value(trips(loop)) for loop in nest]
    return Blocker("too-small", "it runs at most once") if 0 in counts or set(counts) == {1} else None
