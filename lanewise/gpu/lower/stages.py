"""The launches of loops that are cut into slices, and of the code between them."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain

from lanewise import ir
from lanewise.analysis.liveness import exposed_in
from lanewise.analysis.lockstep import are_apart
from lanewise.gpu.budget import Effort
from lanewise.gpu.lower import team
from lanewise.gpu.lower.builder import when
from lanewise.gpu.lower.general import by_teams, by_threads, flushed
from lanewise.gpu.lower.recipes import Recipes
from lanewise.gpu.lower.saved import ItemState
from lanewise.gpu.lower.slices import Pass, cut_with, passes
from lanewise.gpu.nests import Nest, can_repeat, has, loaded_in, predicated, unguarded
from lanewise.gpu.steps import Slices
from lanewise.gpu.steps.placement import placement
from lanewise.ir import build, walk

_FEWEST = 4  # slices of a loop that repay the launches


class Stages:
    def __init__(self, recipes: Recipes) -> None:
        self.recipes, self.context, self.program = recipes, recipes.context, recipes.context.program

    def alone(self, serial: list[ir.Stmt], loop: ir.For, step: Slices) -> ir.Block:
        """The slices of a loop outside every nest. A short scan takes one launch instead of three."""
        is_scan, whole, steps = bool(self.context.scan(loop)), [*serial, loop], list[ir.Stmt]()
        pays = build.all_of([self._is_long(loop, step), self._may_be_cut(loop)]) if is_scan else build.TRUE
        if pays == build.FALSE:
            serial.append(loop)
            return ()
        for each in passes(self.context, Nest((), (), ()), loop, step):
            steps += () if self._can_wait(serial, each.slices) else flushed(self.recipes, serial)
            launch = by_teams if each.by_teams else by_threads
            steps += (*each.steps, *launch(self.recipes, Nest.of(each.slices, 1)))
            serial += each.combining
        if pays == build.TRUE:
            return tuple(steps)
        steps += flushed(self.recipes, serial)
        return when(pays, steps, self.recipes.as_fallback(flushed(self.recipes, whole)))

    def _is_long(self, loop: ir.For, step: Slices) -> ir.Expr:
        cuts = cut_with(self.program, loop, step)
        return build.any_of(build.ge(self.context.trips(each), _FEWEST * own.granule) for each, own in cuts)

    def _may_be_cut(self, loop: ir.For) -> ir.Expr:
        scan = self.context.scan(loop)
        return are_apart(scan.apart) if scan else build.TRUE

    def _can_wait(self, serial: list[ir.Stmt], loop: ir.For) -> bool:
        """Whether statements such as `total = 0` can run after the loop that follows them."""
        plain = all(isinstance(stmt, ir.Assign) for stmt in serial) and not loaded_in(serial)
        return plain and exposed_in((loop,)).isdisjoint(walk.assigned_in(serial))

    def in_a_nest(self, nest: Nest, whole: ir.Block) -> ir.Block:
        """Where the nest has too few iterations to fill the device, slices of its long loops run side by side."""
        found = ((loop, placement(self.program, loop, Slices)) for loop in walk.outermost(nest.body))
        cuts = [(loop, step) for loop, step in found if step]
        return self._if_starved(nest, cuts, whole) if cuts else whole

    def _if_starved(self, nest: Nest, cuts: list[tuple[ir.For, Slices]], whole: ir.Block) -> ir.Block:
        steps, most = {loop.var: step for loop, step in cuts}, min(step.jobs for _, step in cuts) // _FEWEST

        def is_cut(stmt: ir.Stmt) -> bool:
            return isinstance(stmt, ir.For) and stmt.var in steps

        def is_for_the_host(branch: ir.If) -> bool:
            return self.context.knows(branch.condition) and any(map(is_cut, walk.outermost(branch.then)))

        body, guards = unguarded(nest.body, is_for_the_host)
        body = predicated(body, is_cut, lambda: self.context.var("taken", ir.BOOL))
        if any(nest.leads):  # each item repeats them, but a check in one must run even if there is no item
            body, guards = (*chain(*nest.leads), *body), [*guards, build.gt(self.context.items(nest), 0)]
            nest = replace(nest, leads=((),) * len(nest.loops))
        is_long = build.any_of(dict.fromkeys(self._is_long(*cut) for cut in cuts))
        guards += (self._may_be_cut(loop) for loop, _ in cuts)
        pays = build.all_of(dict.fromkeys([build.le(self.context.items(nest), most), is_long, *guards]))
        if pays == build.FALSE:
            return whole
        return when(pays, self._sliced(replace(nest, body=body), steps, ItemState(self.context, nest, most)), whole)

    def _sliced(self, nest: Nest, cuts: Mapping[ir.Var, Slices], state: ItemState) -> ir.Block:
        """The code between the loops waits for a launch of its own, unless each slice can repeat it."""
        last = max(at for at, stmt in enumerate(nest.body) if _cut_in(stmt, cuts))
        body = state.with_buffers_kept(nest.body, [stmt for stmt in nest.body[:last] if isinstance(stmt, ir.Define)])
        steps, waiting, latest = list[ir.Stmt](), list[ir.Stmt](), None
        for at, stmt in enumerate(body):
            if not (loop := _cut_in(stmt, cuts)):
                waiting.append(stmt)
                continue
            taken = stmt.condition if isinstance(stmt, ir.If) else build.TRUE
            for each in passes(self.context, nest, loop, cuts[loop.var]):
                if not can_repeat(self.program, tuple(waiting), (stmt,)):
                    steps += self._for_items(replace(nest, body=state.saving(tuple(waiting), body[at:])), latest)
                    waiting = []
                one_slice = state.restoring((*waiting, *when(taken, each.slices.body)))
                steps += (*each.steps, *self._for_slices(nest, each, one_slice))
                waiting, latest = [*waiting, *when(taken, each.combining)], each
        if has(waiting, ir.Store | ir.Check):
            steps += self._for_items(replace(nest, body=state.restoring(waiting)), latest)
        return tuple(steps)

    def _for_slices(self, nest: Nest, each: Pass, body: ir.Block) -> ir.Block:
        loops = (*nest.loops, each.slices) if each.by_teams else (each.slices, *nest.loops)
        both = Nest(loops, ((),) * len(loops), body)
        if each.by_teams:
            return self.recipes.as_fallback(by_teams(self.recipes, both))
        return by_threads(self.recipes, both)

    def _for_items(self, nest: Nest, latest: Pass | None) -> ir.Block:
        """The launch for code between slices, which begins by combining those of the `latest`."""
        context, device = self.context, self.context.device
        if not any(team.dealt_out(context, nest.body)):
            steps = by_threads(self.recipes, nest)
        elif latest is None or latest.by_teams or not latest.combining:
            steps = by_teams(self.recipes, nest)
        else:
            few = build.lt(context.items(nest), device.fewest_alone) if device.fewest_alone else build.TRUE
            are_many = build.all_of([build.ge(latest.count, device.subgroup), few])
            steps = when(are_many, by_teams(self.recipes, nest), by_threads(self.recipes, nest))
            # The threads of a narrow nest leave so many partial results that combining them is a long loop too.
            (combining,) = latest.combining
            again = Slices(combining.label, "teams", device.threads // device.group, device.subgroup * device.group)
            if latest.step.jobs >= _FEWEST * again.granule and context.budget.effort(nest.source) is Effort.ALL_WIDTHS:
                steps = self._if_starved(nest, [(combining, again)], steps)
        return self.recipes.as_fallback(steps)


def _cut_in(stmt: ir.Stmt, cuts: Mapping[ir.Var, Slices]) -> ir.For | None:
    """The loop with slices that is the statement, or all of that branch."""
    return next((loop for loop in walk.outermost((stmt,)) if loop.var in cuts), None)
