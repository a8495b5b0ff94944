from collections.abc import Sequence
from dataclasses import dataclass

from lanewise import ir
from lanewise.gpu.nests import has, walks_memory_in_loops
from lanewise.gpu.steps.launch import Teams, launched_nest
from lanewise.gpu.steps.placement import ManyLoops, Placement, known_at, lookup, placement
from lanewise.gpu.steps.share import Share
from lanewise.gpu.weight import is_large
from lanewise.program import Program
from lanewise.schedule.editing import named
from lanewise.schedule.step import forbid, require, required


@dataclass(frozen=True)
class Hold(Placement):
    """Keeps a row in a team's registers from one loop to the next. The launcher takes this where the row fits.

        for c: top = max(top, x[c])               held = the thread's part of x
        for c: y[c] = x[c] - top          ->      for its c: top = max(top, held[c])
                                                  for its c: y[c] = held[c] - top

    Legal for shared parallel loops of straight code, directly in a nest of teams, over one range that arguments give.
    """

    loops: ManyLoops  # in the order in which they run

    def rewrite(self, program: Program) -> Program:
        loops = [lookup(program, id_) for id_ in self.loops]
        first, reason = loops[0], f"no `teams` run {named(loops[0])}"
        nest = required(launched_nest(program, first), "no-team", reason)
        require(placement(program, nest.loops[0], Teams), "no-team", reason)
        members = [stmt for stmt in nest.body if isinstance(stmt, ir.For)]
        is_in_order = tuple(each.label for each in members if each.label in self.loops) == self.loops
        require(is_in_order and len(loops) > 1, "imperfect-nest", "it takes several loops of the nest's body, in order")
        require(not any(placement(program, each, Hold) for each in members), "already-placed", "a row is held already")
        for loop in loops:
            require(placement(program, loop, Share), "no-team", f"the team does not share {named(loop)}")
            forbid(program.facts[loop.var].blocker)
            is_alike = (loop.start, loop.stop, loop.step) == (first.start, first.stop, first.step)
            require(is_alike, "varying-bounds", f"{named(loop)} has another range than the first")
            is_straight = not (walks_memory_in_loops(loop.body) or has(loop.body, ir.Define))
            require(is_straight, "control-flow", f"{named(loop)} makes a buffer, or walks memory in an inner loop")
        is_fixed = known_at(program, nest.loops[0]).is_fixed(first.start, first.stop)
        require(is_fixed, "varying-bounds", "the length of the row depends on more than the arguments")
        run = run_of(nest.body, loops)
        between = [stmt for stmt in run if not (isinstance(stmt, ir.For) and stmt.label in self.loops)]
        is_plain = not has(between, ir.Check | ir.Continue | ir.Define)
        require(is_plain, "control-flow", "a check, a `continue` or a buffer stands between the loops")
        require(not is_large(run), "too-large", "the loops are too large to unroll")
        return self.recorded(program, loops, "registers")


def run_of(body: ir.Block, loops: Sequence[ir.For]) -> ir.Block:
    """The statements from the first of the loops to the last."""
    own = {loop.var for loop in loops}
    places = [at for at, stmt in enumerate(body) if isinstance(stmt, ir.For) and stmt.var in own]
    return body[places[0] : places[-1] + 1]
