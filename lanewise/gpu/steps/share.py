from dataclasses import dataclass

from lanewise.gpu.steps.collapse import Collapse
from lanewise.gpu.steps.host import Host
from lanewise.gpu.steps.launch import Launch, Teams
from lanewise.gpu.steps.placement import Placement, lookup, placement, require_unplaced
from lanewise.gpu.steps.slices import Slices, needs_flag
from lanewise.ir import walk
from lanewise.program import Program
from lanewise.schedule.editing import named
from lanewise.schedule.step import LoopId, forbid, require


@dataclass(frozen=True)
class Share(Placement):
    """Deals a loop out to the threads of the team around it. Outside every launched nest, that is a single group.

        for c: s += A      ->      on each thread of the team: for its c: own += A
                                   s += the team's `own`, combined

    Legal if the iterations may run in any order, and no loop around it or in it is shared.
    """

    loop: LoopId

    def rewrite(self, program: Program) -> Program:
        loop, facts = lookup(program, self.loop), program.facts
        forbid(facts[loop.var].blocker)
        require_unplaced(program, (loop,), Collapse, Slices)
        require_unplaced(program, walk.every_loop(loop.body), Collapse)
        around = [each for each in facts.around(loop.var) if not placement(program, each, Host)]
        for outer in around:
            require(not placement(program, outer, Share), "already-placed", f"the team shares {named(outer)}")
            is_flagged = placement(program, outer, Slices) and any(map(needs_flag, facts[outer.var].reductions))
            require(not is_flagged, "carried-variable", f"the last choice wins in {named(outer)}, so share that")
        slices = [step for each in (*around, loop) if (step := placement(program, each, Slices))]
        if not slices and not any(placement(program, each, Launch) for each in around):
            return self.recorded(program, (loop,), "one-group", "team")
        has_team = any(placement(program, each, Teams) for each in around) or any(s.by == "teams" for s in slices)
        require(has_team, "no-team", f"single threads run {named(loop)}")
        return self.recorded(program, (loop,), "team")
