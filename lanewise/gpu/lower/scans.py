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
from lanewise.gpu.lower.sweep import CHUNK, Round, Sweep
from lanewise.ir import build


class ScanSweep(Sweep):
    """`contained` wraps the code in which a check may fail, so that no thread leaves the others waiting."""

    keeps_order = True

    def __init__(
        self, builder: Builder, loop: ir.For, elements: int, scan: Scan, contained: Callable[[ir.Block], ir.Block]
    ) -> None:
        super().__init__(builder, loop, elements)
        self._partial, self._contained = Partial(builder.context, scan.folds), contained
        self._terms = self._partial.tracked(scan.terms)
        self._held = {
            var: builder.array(_name(var, "chunks"), var.type, self._chunks) for var in self._partial.variables
        }

    @property
    def _chunks(self) -> int:
        return self.registers.chunks

    def round(self, turn: Round) -> ir.Block:
        registers, partial, team = self.registers, self._partial, turn.team
        loop = replace(self.loop, body=self.builder.with_locals(self.loop.body, team))
        own, running = {var: var for var in partial.variables}, self._copies("running", partial.results)

        def fold(chunk: ir.Expr) -> ir.Block:
            terms = registers.lanes(team, chunk, loop, lambda _: self._terms)
            return (*partial.cleared(), *terms, *self._hold(chunk, own))

        def run(chunk: ir.Expr) -> ir.Block:
            body = registers.lanes(team, chunk, loop, lambda _: loop.body)
            return (*_set(own, self._of(chunk)), *body, *registers.store(team, chunk, loop))

        return (
            *registers.define(),
            *map(ir.Define, self._held.values()),
            *registers.fetch(turn),
            *_set(running, own),
            *partial.cleared(),
            *unrolled(CHUNK, self._chunks, lambda chunk: self._hold(chunk, own)),
            *self._contained(registers.each_chunk(turn, fold)),
            *self._exchange(team, running),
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

    def _exchange(self, team: Team, running: Mapping[ir.Var, ir.Var]) -> ir.Block:
        """Replaces each chunk's partial result by what it starts from, and takes `running` past the round."""
        builder, partial, device = self.builder, self._partial, self.builder.device
        subgroup, variables = device.subgroup, partial.variables
        lane, place = host.rem(plan.THREAD, subgroup), build.quot(plan.THREAD, subgroup)
        own, earlier, start = (
            {var: var for var in variables},
            self._copies("earlier", variables),
            self._copies("start", partial.results),
        )
        shape = self._chunks, device.largest_group // subgroup
        posts = {var: builder.shared_array(_name(var, "parts"), var.type, *shape) for var in variables}

        def from_below(distance: ir.Expr) -> ir.Block:
            source = build.binary(ir.Opcode.AND, build.sub(lane, distance), subgroup - 1)
            return tuple(shuffled(list(earlier.values()), variables, source))

        def doubling(step: ir.Expr) -> ir.Block:
            distance, merging = host.power_of_two(step), (*partial.merged(own, earlier), *_set(own, earlier))
            return (*from_below(distance), *when(build.ge(lane, distance), merging))

        def within_subgroups(chunk: ir.Expr) -> ir.Block:
            posted = (ir.Store(post, (chunk, place), var) for var, post in posts.items())
            return (
                *_set(own, self._of(chunk)),
                *unrolled(STEP, subgroup.bit_length() - 1, doubling),
                *when(build.eq(lane, subgroup - 1), posted),
                *from_below(build.ONE),
                *self._hold(chunk, earlier),
            )

        def between_subgroups(chunk: ir.Expr) -> ir.Block:
            other, first = builder.context.var("subgroup"), build.sub(place, build.quot(team.thread, subgroup))
            merging = partial.merged({var: build.load(post, chunk, other) for var, post in posts.items()}, running)
            body = (*when(build.eq(other, place), _set(start, running)), *merging)
            return (
                *_set(start, running),
                ir.For(other, first, build.add(first, build.quot(team.size, subgroup)), 1, body, plan.PIPELINED),
                *when(build.gt(lane, 0), partial.merged(self._of(chunk), start)),
                *self._hold(chunk, start),
            )

        barrier = team_barrier(builder, team)
        first, second = (unrolled(CHUNK, self._chunks, each) for each in (within_subgroups, between_subgroups))
        return (*first, *barrier, *second, *barrier)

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
