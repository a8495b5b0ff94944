"""A scan across a team. Each round takes three phases:

    each thread folds the terms of each of its chunks, from nothing
    the team turns those into what each chunk starts from: by shuffles, then through shared memory
    each thread runs the body on its chunks

Partial results are merged in the order of the iterations, so ties go as they do in the source.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

from lanewise import ir
from lanewise.analysis.scans import Scan
from lanewise.gpu import host, plan
from lanewise.gpu.lower.builder import Builder, Team, unrolled, when
from lanewise.gpu.lower.combine import STEP, across_team, shuffled, team_barrier
from lanewise.gpu.lower.partials import Partial
from lanewise.gpu.lower.sweep import CHUNK, Registers, Round, Sweep
from lanewise.ir import build

_MOST_SCANNED = 8  # values that a thread takes through the shuffles of one round; each has code of its own


class ScanSweep(Sweep):
    """`contained` wraps the code in which a check may fail, so that no thread leaves the others waiting."""

    keeps_order = True

    def __init__(
        self, builder: Builder, loop: ir.For, elements: int, scan: Scan, contained: Callable[[ir.Block], ir.Block]
    ) -> None:
        super().__init__(builder, loop, elements)
        self._partial, self._contained = Partial(builder.context, scan.folds), contained
        self._terms = self._partial.tracked(scan.terms)
        fitting, variables = self.registers, self._partial.variables
        self._chunks = chunks = max(min(fitting.chunks, _MOST_SCANNED // len(variables)), 1)
        self.registers = Registers(builder, fitting.streams, fitting.width, chunks, by_subgroup=True)
        self._held = {var: builder.array(_name(var, "chunks"), var.type, chunks) for var in variables}

    def round(self, turn: Round) -> ir.Block:
        registers, partial, team = self.registers, self._partial, turn.team
        loop = replace(self.loop, body=self.builder.with_locals(self.loop.body, team))
        own, running = {var: var for var in partial.variables}, self._copies("running", partial.results)
        total, start = self._copies("total", partial.variables), self._copies("start", partial.results)

        def fold(chunk: ir.Expr) -> ir.Block:
            terms = registers.lanes(team, chunk, loop, lambda _: self._terms)
            return (*partial.cleared(), *terms, *self._hold(chunk, own))

        def run(chunk: ir.Expr) -> ir.Block:
            body = registers.lanes(team, chunk, loop, lambda _: loop.body)
            return (*_set(own, start), *partial.merged(self._of(chunk)), *body, *registers.store(team, chunk, loop))

        return (
            *registers.define(),
            *map(ir.Define, self._held.values()),
            *registers.fetch(turn),
            *_set(running, own),
            *partial.cleared(),
            *unrolled(CHUNK, self._chunks, lambda chunk: self._hold(chunk, own)),
            *self._contained(registers.each_chunk(turn, fold)),
            *self._within_subgroups(total),
            *self._between_subgroups(team, total, start, running),
            *self._contained((*registers.each_chunk(turn, run), *_set(own, running), *registers.rest(turn, loop))),
        )

    def closing(self, team: Team) -> ir.Block:
        """Gives all threads the final results. The first has run the iterations that filled no chunk."""
        if self.registers.width == 1:
            return ()
        is_first = self.builder.context.var("is_first", ir.BOOL)
        state = [is_first, *self._partial.results]
        chosen = across_team(self.builder, team, state, lambda others: when(others[0], map(ir.Assign, state, others)))
        return (ir.Assign(is_first, build.eq(team.thread, 0)), *chosen)

    def _within_subgroups(self, total: Mapping[ir.Var, ir.Var]) -> ir.Block:
        """Replaces each chunk's partial result by that of the sub-group's chunks before it. `total` is that of all."""
        partial, subgroup, variables = self._partial, self.builder.device.subgroup, self._partial.variables
        lane, own = host.rem(plan.THREAD, subgroup), {var: var for var in variables}
        other, before = self._copies("other", variables), self._copies("before", variables)

        def from_lane(source: ir.Expr) -> list[ir.Stmt]:
            return shuffled(list(other.values()), variables, build.binary(ir.Opcode.AND, source, subgroup - 1))

        def doubling(step: ir.Expr) -> ir.Block:
            distance, merging = host.power_of_two(step), (*partial.merged(own, other), *_set(own, other))
            return (*from_lane(build.sub(lane, distance)), *when(build.ge(lane, distance), merging))

        def scanned(chunk: ir.Expr) -> ir.Block:
            return (
                *_set(own, self._of(chunk)),
                *unrolled(STEP, subgroup.bit_length() - 1, doubling),
                *_set(before, total),
                *from_lane(build.sub(lane, 1)),
                *when(build.gt(lane, 0), partial.merged(other, before)),
                *self._hold(chunk, before),
                *from_lane(build.const(subgroup - 1)),
                *partial.merged(other, total),
            )

        return (*partial.cleared(), *_set(total, own), *unrolled(CHUNK, self._chunks, scanned))

    def _between_subgroups(
        self,
        team: Team,
        total: Mapping[ir.Var, ir.Var],
        start: Mapping[ir.Var, ir.Var],
        running: Mapping[ir.Var, ir.Var],
    ) -> ir.Block:
        """Takes `running` past the round, and notes in `start` what it is where this sub-group starts."""
        builder, subgroup = self.builder, self.builder.device.subgroup
        most, other = builder.device.largest_group // subgroup, builder.context.var("subgroup")
        posts = {var: builder.shared_array(_name(var, "parts"), var.type, most) for var in total}
        place, barrier = build.quot(plan.THREAD, subgroup), team_barrier(builder, team)
        first = build.sub(place, build.quot(team.thread, subgroup))
        posted = (ir.Store(post, (place,), total[var]) for var, post in posts.items())
        merging = self._partial.merged({var: build.load(post, other) for var, post in posts.items()}, running)
        body = (*when(build.eq(other, place), _set(start, running)), *merging)
        return (
            *when(build.eq(host.rem(plan.THREAD, subgroup), 0), posted),
            *barrier,
            *_set(start, running),
            ir.For(other, first, build.add(first, build.quot(team.size, subgroup)), 1, body, plan.ROLLED),
            *barrier,
        )

    def _copies(self, suffix: str, variables: list[ir.Var]) -> dict[ir.Var, ir.Var]:
        return {var: self.builder.context.var(_name(var, suffix), var.type) for var in variables}

    def _of(self, chunk: ir.Expr) -> dict[ir.Var, ir.Expr]:
        return {var: build.load(array, chunk) for var, array in self._held.items()}

    def _hold(self, chunk: ir.Expr, values: Mapping[ir.Var, ir.Var]) -> ir.Block:
        return tuple(ir.Store(self._held[var], (chunk,), value) for var, value in values.items())


def _set(targets: Mapping[ir.Var, ir.Var], values: Mapping[ir.Var, ir.Expr]) -> ir.Block:
    return tuple(ir.Assign(target, values[var]) for var, target in targets.items() if var in values)


def _name(var: ir.Var, suffix: str) -> str:
    return f"{var.name.partition('.')[0]}_{suffix}"
