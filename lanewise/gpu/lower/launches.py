"""Cuts a scheduled kernel into launches. Where a nest has several ways to run, a guard on the sizes picks one."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from lanewise import ir
from lanewise.analysis.liveness import exposed_in
from lanewise.analysis.lockstep import are_apart
from lanewise.errors import ScheduleError
from lanewise.gpu.known import host_view
from lanewise.gpu.lower import grids, team
from lanewise.gpu.lower.builder import capacity, when
from lanewise.gpu.lower.recipes import Recipes, TileLowering
from lanewise.gpu.lower.saved import ItemState
from lanewise.gpu.lower.slices import passes
from lanewise.gpu.nests import Nest, can_repeat, has, loaded_in, unguarded
from lanewise.gpu.steps import Grid, Hold, Host, Slices, Teams
from lanewise.gpu.steps.launch import Launch
from lanewise.gpu.steps.placement import placement
from lanewise.gpu.steps.tiles import Tiles
from lanewise.ir import build, walk
from lanewise.ir.loops import source_id
from lanewise.passes.sums import closing, opening
from lanewise.schedule.step import Blocked

SERIAL = "serial"


class Launches:
    def __init__(self, recipes: Recipes, tilings: Mapping[type[Tiles], TileLowering]) -> None:
        self.recipes, self.tilings = recipes, tilings
        self.context, self.program = recipes.context, recipes.context.program
        self._shortest_row = self.context.device.subgroup  # on fewer iterations, a team would leave threads idle
        self._constant = host_view(self.program).constants

    def steps(self, block: ir.Block) -> ir.Block:
        """The host's steps for a block. What no grid takes waits in `serial` for a launch of its own."""
        context = self.context
        steps: list[ir.Stmt] = []
        serial: list[ir.Stmt] = []

        def flush() -> None:
            steps.extend(self._flushed(serial))

        for stmt in block:
            if isinstance(stmt, ir.Assign) and self._needs_no_launch(stmt, steps):
                continue
            if isinstance(stmt, ir.Define):
                room, checks = capacity(context, stmt.buffer, "call")
                context.reserve(stmt.buffer, room)
                serial += checks
            elif isinstance(stmt, ir.For) and (slices := placement(self.program, stmt, Slices)):
                steps += self._alone(serial, stmt, slices)
            elif self._is_launched(stmt):
                before, stmt, after = self._flushing(stmt)
                serial += before
                flush()
                steps += self._launched(stmt)
                serial += after
            else:
                serial.append(stmt)
        flush()
        return tuple(steps)

    def _flushed(self, serial: list[ir.Stmt]) -> ir.Block:
        """Launches the statements that wait, if there are any."""
        block = tuple(serial)
        serial.clear()
        return self.recipes.launch(SERIAL, block, partial(grids.single, block)) if block else ()

    def _alone(self, serial: list[ir.Stmt], loop: ir.For, step: Slices) -> ir.Block:
        """The slices of a loop outside every nest. A short scan takes one launch instead of three."""
        is_scan, whole, steps = bool(self.context.scan(loop)), [*serial, loop], list[ir.Stmt]()
        pays = build.all_of([self._is_long(loop, step), self._may_be_cut(loop)]) if is_scan else build.TRUE
        if pays == build.FALSE:
            serial.append(loop)
            return ()
        for each in passes(self.context, Nest((), (), ()), loop, step):
            steps += () if self._can_wait(serial, each.slices) else self._flushed(serial)
            slices = Nest.of(each.slices, 1)
            steps += (*each.steps, *(self._by_teams(slices) if step.by == "teams" else self._by_threads(slices)))
            serial += each.combining
        if pays == build.TRUE:
            return tuple(steps)
        return when(pays, (*steps, *self._flushed(serial)), self.recipes.as_fallback(self._flushed(whole)))

    def _is_long(self, loop: ir.For, step: Slices) -> ir.Expr:
        return build.ge(self.context.trips(loop), 4 * step.granule)

    def _may_be_cut(self, loop: ir.For) -> ir.Expr:
        scan = self.context.scan(loop)
        return are_apart(scan.apart) if scan else build.TRUE

    def _flushing(self, stmt: ir.Stmt) -> tuple[ir.Block, ir.Stmt, ir.Block]:
        """A long sum that a loop on the host carries from launch to launch is flushed in each iteration."""
        if not isinstance(stmt, ir.For) or not (due := self.context.flush_due(stmt)).totals:
            return (), stmt, ()
        return opening(due.totals), replace(stmt, body=stmt.body + due.statements), closing(due.totals)

    def _needs_no_launch(self, stmt: ir.Assign, steps: list[ir.Stmt]) -> bool:
        context = self.context
        if stmt.target not in self._constant or loaded_in((stmt,)):
            return False
        if not stmt.target.type.is_float and context.knows(stmt.value):
            context.let(stmt, steps)
        elif all(var in context.on_host or var in context.recomputed for var in walk.reads(stmt)):
            context.recomputed[stmt.target] = stmt
        else:
            return False
        return True

    def _can_wait(self, serial: list[ir.Stmt], loop: ir.For) -> bool:
        """Whether statements such as `total = 0` can run after the loop that follows them."""
        plain = all(isinstance(stmt, ir.Assign) for stmt in serial) and not loaded_in(serial)
        return plain and exposed_in((loop,)).isdisjoint(walk.assigned_in(serial))

    def _is_launched(self, stmt: ir.Stmt) -> bool:
        """Whether it is the host's to run or to launch, or a branch that holds such a loop."""
        loops = walk.outermost((stmt,))
        return any(placement(self.program, loop, kind) for loop in loops for kind in (Host, Launch, Slices))

    def _launched(self, stmt: ir.Stmt) -> ir.Block:
        if isinstance(stmt, ir.If):
            return (replace(stmt, then=self.steps(stmt.then), otherwise=self.steps(stmt.otherwise)),)
        assert isinstance(stmt, ir.For)
        if launch := placement(self.program, stmt, Launch):
            nest = Nest.of(stmt, len(launch.loops))
            return self._in_tiles(nest, self._in_slices(nest, self._whole(nest)))
        self.context.on_host.add(stmt.var)
        return (replace(stmt, body=self.steps(stmt.body)),)

    def _whole(self, nest: Nest) -> ir.Block:
        context, root = self.context, nest.loops[0]
        if not placement(self.program, root, Teams):
            return self._by_threads(nest)
        shared = list(team.dealt_out(context, nest.body))
        inner = [loop for loop in shared if source_id(loop.label)] or shared  # the author's, rather than a fill
        if not placement(self.program, root, Grid) or not all(context.knows(*walk.operands(loop)) for loop in inner):
            return self._by_teams(nest)
        is_long = build.any_of(dict.fromkeys(build.ge(context.trips(loop), self._shortest_row) for loop in inner))
        return when(is_long, self._by_teams(nest), self._by_threads(nest))

    def _by_threads(self, nest: Nest) -> ir.Block:
        return self.recipes.launch("map", nest.source, partial(grids.per_thread, nest))

    def _by_teams(self, nest: Nest) -> ir.Block:
        context, recipes = self.context, self.recipes
        steps = recipes.launch("rows", nest.source, partial(grids.per_team, nest, ()))
        held = [stmt for stmt in nest.body if isinstance(stmt, ir.For) and placement(self.program, stmt, Hold)]
        hold = placement(self.program, held[0], Hold) if held else None
        if not hold or len(held) < len(hold.loops):  # slices have taken the place of one
            return steps
        fits = build.le(context.trips(held[0]), team.ELEMENTS * context.device.largest_group)
        launch = recipes.launch("held_rows", nest.source, partial(grids.per_team, nest, held))
        return when(fits, launch, recipes.as_fallback(steps))

    def _in_slices(self, nest: Nest, whole: ir.Block) -> ir.Block:
        """Where the nest has too few iterations to fill the device, slices of its long loops run side by side."""
        found = ((loop, placement(self.program, loop, Slices)) for loop in walk.outermost(nest.body))
        if not (cuts := [(loop, step) for loop, step in found if step]):
            return whole
        steps, most = {loop.var: step for loop, step in cuts}, min(step.jobs for _, step in cuts) // 4
        body, guards = unguarded(
            nest.body, lambda branch: any(each.var in steps for each in walk.outermost(branch.then))
        )
        is_long = build.any_of(dict.fromkeys(self._is_long(*cut) for cut in cuts))
        guards += (self._may_be_cut(loop) for loop, _ in cuts)
        pays = build.all_of(dict.fromkeys([build.le(self.context.items(nest), most), is_long, *guards]))
        if pays == build.FALSE:
            return whole
        return when(pays, self._sliced(replace(nest, body=body), steps, ItemState(self.context, nest, most)), whole)

    def _sliced(self, nest: Nest, cuts: Mapping[ir.Var, Slices], state: ItemState) -> ir.Block:
        """The code between the loops waits for a launch of its own, unless each slice can repeat it."""
        last = max(at for at, stmt in enumerate(nest.body) if isinstance(stmt, ir.For) and stmt.var in cuts)
        body = state.with_buffers_kept(nest.body, [stmt for stmt in nest.body[:last] if isinstance(stmt, ir.Define)])
        steps, waiting, is_many = list[ir.Stmt](), list[ir.Stmt](), build.all_of(())
        for at, stmt in enumerate(body):
            if not (isinstance(stmt, ir.For) and (step := cuts.get(stmt.var))):
                waiting.append(stmt)
                continue
            for each in passes(self.context, nest, stmt, step):
                if not can_repeat(self.program, tuple(waiting), (stmt,)):
                    steps += self._for_items(replace(nest, body=state.saving(tuple(waiting), body[at:])), is_many)
                    waiting = []
                steps += (
                    *each.steps,
                    *self._for_slices(nest, each.slices, state.restoring((*waiting, *each.slices.body)), step),
                )
                waiting += each.combining
                is_many = build.TRUE if step.by == "teams" else self._suits_teams(nest, each.count)
        if has(waiting, ir.Store | ir.Check):
            steps += self._for_items(replace(nest, body=state.restoring(waiting)), is_many)
        return tuple(steps)

    def _for_slices(self, nest: Nest, slices: ir.For, body: ir.Block, step: Slices) -> ir.Block:
        loops = (*nest.loops, slices) if step.by == "teams" else (slices, *nest.loops)
        both = Nest(loops, ((),) * len(loops), body)
        return self.recipes.as_fallback(self._by_teams(both)) if step.by == "teams" else self._by_threads(both)

    def _suits_teams(self, nest: Nest, slices: ir.Expr) -> ir.Expr:
        """Whether an item has so many partial results that a team should combine them."""
        alone = self.context.device.fewest_alone
        few = build.lt(self.context.items(nest), alone) if alone else build.TRUE
        return build.all_of([build.ge(slices, self._shortest_row), few])

    def _for_items(self, nest: Nest, by_teams: ir.Expr) -> ir.Block:
        by_teams = by_teams if any(team.dealt_out(self.context, nest.body)) else build.FALSE
        return self.recipes.as_fallback(when(by_teams, self._by_teams(nest), self._by_threads(nest)))

    def _in_tiles(self, nest: Nest, steps: ir.Block) -> ir.Block:
        """A later step's tiles come first, where their guard holds."""
        for step in self.program.placed[nest.loops[0].label]:
            if isinstance(step, Tiles):
                try:
                    steps = self.tilings[type(step)](self.recipes, nest, step, steps)
                except Blocked as blocked:
                    number = self.program.steps.index({"step": step.kind(), **step.to_json()}) + 1
                    why = f"{blocked.blocker.reason} [{blocked.blocker.code}]"
                    raise ScheduleError(f"step {number} ({step.kind()}) is not legal: {why}") from None
        return steps
