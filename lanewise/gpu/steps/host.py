from dataclasses import dataclass

from lanewise import ir
from lanewise.gpu.known import Known
from lanewise.gpu.steps.collapse import Collapse
from lanewise.gpu.steps.placement import Placement, known_at, lookup, placement, require_unplaced
from lanewise.program import Note, Program
from lanewise.schedule.editing import named, require_no_jumps
from lanewise.schedule.step import LoopId, require


@dataclass(frozen=True)
class Host(Placement):
    """Runs a loop on the host, so that the loops in it can be launched.

        for t:                    for t:                # on the host
            for i: A      ->          launch(for i: A)
            B                         launch(B)

    Legal if the host runs the loops around it and knows its bounds, and it has no `break` or `continue`.
    """

    loop: LoopId

    def rewrite(self, program: Program) -> Program:
        loop = lookup(program, self.loop)
        reached(program, loop)
        require_no_jumps(loop)
        require_unplaced(program, (loop,), Collapse)
        reason = "The host runs it, and launches the loops inside for each iteration"
        return self.recorded(program, (loop,)).noting(Note(loop.label, "parallelize", "host", reason, applied=False))


def reached(program: Program, loop: ir.For) -> Known:
    """What the host knows at a loop that it is to run or launch."""
    for outer in program.facts.around(loop.var):
        require(placement(program, outer, Host), "not-on-host", f"the host does not run {named(outer)}, around it")
    return known_at(program, loop)
