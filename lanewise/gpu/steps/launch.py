"""The two ways to launch a nest of independent loops."""

from dataclasses import dataclass
from typing import ClassVar

from lanewise import ir
from lanewise.analysis.facts import source_name
from lanewise.gpu.nests import Nest
from lanewise.gpu.steps.collapse import Collapse
from lanewise.gpu.steps.host import reached
from lanewise.gpu.steps.placement import ManyLoops, Placement, lookup, placement, require_unplaced
from lanewise.ir import walk
from lanewise.program import Program
from lanewise.schedule.editing import named
from lanewise.schedule.step import forbid, require


@dataclass(frozen=True)
class Launch(Placement):
    """Legal if the host reaches the nest and knows its bounds, the loops are independent, and whatever stands between
    them can be repeated for each item. It comes before the steps for the loops inside.
    """

    way: ClassVar[str]
    loops: ManyLoops  # outermost first

    def rewrite(self, program: Program) -> Program:
        loops = [lookup(program, id_) for id_ in self.loops]
        for loop in loops:
            facts = program.facts[loop.var]
            forbid(facts.blocker)
            totals = ", ".join(f"`{source_name(each.var)}`" for each in facts.reductions)
            require(not totals, "carried-variable", f"{named(loop)} accumulates {totals}")
        deepest = Nest.deepest(program, loops[0], reached(program, loops[0]))
        reason = "each loop must end the one before, after code that can be repeated, with bounds that the host knows"
        require(deepest.labels[: len(loops)] == self.loops, "imperfect-nest", reason)
        other = placement(program, loops[0], Launch)
        require(not other or other.loops == self.loops, "already-placed", "an earlier step launches other loops of it")
        require_unplaced(program, walk.every_loop((loops[0],)), Collapse, Launch)
        return self.recorded(program, loops, self.way)


@dataclass(frozen=True)
class Grid(Launch):
    """Deals a nest's iterations out to single threads. Neighbours take neighbouring iterations of the last loop.

    for r: for c: A      ->      on each thread: for its few (r, c): A
    """

    way = "grid"


@dataclass(frozen=True)
class Teams(Launch):
    """Gives each iteration of a nest to a team of threads, which `Share` then deals the inner loops out to.

        for r: A      ->      on each team: r = its number; A

    If the nest has a `Grid` too, the launcher takes that unless a shared loop is as long as a sub-group.
    """

    way = "teams"


def launched_nest(program: Program, loop: ir.For) -> Nest | None:
    """The nest that an earlier step launches, if this loop is one of its loops or lies in it."""
    for each in (*program.facts.around(loop.var), loop):
        if launch := placement(program, each, Launch):
            return Nest.of(lookup(program, each.label), len(launch.loops))
    return None
