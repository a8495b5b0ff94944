"""Cuts a scheduled kernel into launches. Where a nest has several ways to run, a guard on the sizes picks one."""

from collections.abc import Mapping
from dataclasses import replace

from lanewise import ir
from lanewise.errors import ScheduleError
from lanewise.gpu.known import host_view
from lanewise.gpu.lower import team
from lanewise.gpu.lower.builder import capacity, when
from lanewise.gpu.lower.general import by_teams, by_threads, flushed
from lanewise.gpu.lower.recipes import Recipes, TileLowering
from lanewise.gpu.lower.stages import Stages
from lanewise.gpu.nests import Nest, loaded_in
from lanewise.gpu.steps import Grid, Host, Slices, Teams
from lanewise.gpu.steps.launch import Launch
from lanewise.gpu.steps.placement import placement
from lanewise.gpu.steps.tiles import Tiles
from lanewise.ir import build, walk
from lanewise.ir.loops import source_id
from lanewise.passes.sums import closing, opening
from lanewise.schedule.step import Blocked


class Launches:
    def __init__(self, recipes: Recipes, tilings: Mapping[type[Tiles], TileLowering]) -> None:
        self.recipes, self.tilings = recipes, tilings
        self.context, self.program = recipes.context, recipes.context.program
        self._stages = Stages(recipes)
        self._constant = host_view(self.program).constants

    def steps(self, block: ir.Block) -> ir.Block:
        """The host's steps for a block. What no grid takes waits in `serial` for a launch of its own."""
        context = self.context
        steps: list[ir.Stmt] = []
        serial: list[ir.Stmt] = []

        def flush() -> None:
            steps.extend(flushed(self.recipes, serial))

        for stmt in block:
            if isinstance(stmt, ir.Assign) and self._needs_no_launch(stmt, steps):
                continue
            if isinstance(stmt, ir.Define):
                room, checks = capacity(context, stmt.buffer, "call")
                context.reserve(stmt.buffer, room)
                serial += checks
            elif isinstance(stmt, ir.For) and (slices := placement(self.program, stmt, Slices)):
                steps += self._stages.alone(serial, stmt, slices)
            elif isinstance(stmt, ir.If) and self._is_launched(stmt) and not context.knows(stmt.condition):
                # The host does not wait for the outcome. It launches both sides, and each kernel looks it up.
                taken = context.var("taken", ir.BOOL)
                serial.append(ir.Assign(taken, stmt.condition))
                flush()
                for condition, side in ((taken, stmt.then), (build.negation(taken), stmt.otherwise)):
                    with self.recipes.only_if(condition):
                        steps += self.steps(side)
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
            return self._in_tiles(nest, self._stages.in_a_nest(nest, self._whole(nest)))
        self.context.on_host.add(stmt.var)
        return (replace(stmt, body=self.steps(stmt.body)),)

    def _whole(self, nest: Nest) -> ir.Block:
        context, root = self.context, nest.loops[0]
        if not placement(self.program, root, Teams):
            return by_threads(self.recipes, nest)
        shared = list(team.dealt_out(context, nest.body))
        inner = [loop for loop in shared if source_id(loop.label)] or shared  # the author's, rather than a fill
        if not placement(self.program, root, Grid) or not all(context.knows(*walk.operands(loop)) for loop in inner):
            return by_teams(self.recipes, nest)
        # On fewer iterations than a sub-group has threads, a team would leave some idle.
        is_long = build.any_of(dict.fromkeys(build.ge(context.trips(loop), context.device.subgroup) for loop in inner))
        return when(is_long, by_teams(self.recipes, nest), by_threads(self.recipes, nest))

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
