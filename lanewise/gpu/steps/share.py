from dataclasses import dataclass
from typing import Annotated

from annotated_types import Interval

from lanewise import ir
from lanewise.gpu.steps.carries import as_histogram, as_scan
from lanewise.gpu.steps.collapse import Collapse
from lanewise.gpu.steps.host import Host
from lanewise.gpu.steps.launch import Launch, Teams
from lanewise.gpu.steps.placement import Placement, lookup, placement, require_unplaced
from lanewise.gpu.steps.slices import Slices, needs_flag
from lanewise.ir import walk
from lanewise.program import Note, Program
from lanewise.schedule.editing import named
from lanewise.schedule.step import LoopId, forbid, require

MOST_BIN_BYTES = 32 << 10  # leaves room for a team's other arrays in the 48 KiB that every device gives a group


@dataclass(frozen=True)
class Share(Placement):
    """Deals a loop out to the threads of the team around it. Outside every launched nest, that is a single group.

        for c: s += A      ->      on each thread of the team: for its c: own += A
                                   s += the team's `own`, combined

    Legal if the iterations may run in any order, and no loop around it or in it is shared.
    """

    loop: LoopId

    def checked(self, program: Program, loop: ir.For) -> list[Note]:
        """Raises Blocked unless the team can keep what the loop carries. The notes say how it does."""
        forbid(program.facts[loop.var].blocker)
        return []

    def rewrite(self, program: Program) -> Program:
        loop, facts = lookup(program, self.loop), program.facts
        program = program.noting(*self.checked(program, loop))
        require_unplaced(program, (loop,), Collapse, Slices)
        require_unplaced(program, walk.every_loop(loop.body), Collapse)
        around = [each for each in facts.around(loop.var) if not placement(program, each, Host)]
        for outer in around:
            require(not placement(program, outer, Share), "already-placed", f"the team shares {named(outer)}")
            is_flagged = placement(program, outer, Slices) and any(map(needs_flag, facts[outer.var].reductions))
            require(not is_flagged, "carried-variable", f"the last choice wins in {named(outer)}, so share that")
        slices = [step for each in (*around, loop) if (step := placement(program, each, Slices))]
        is_in_a_nest = any(placement(program, each, Launch) for each in around)
        if not slices and not is_in_a_nest:
            return self.recorded(program, (loop,), "one-group")
        has_team = any(placement(program, each, Teams) for each in around) or any(s.by == "teams" for s in slices)
        require(has_team, "no-team", f"single threads run {named(loop)}")
        if around or not placement(program, loop, Slices):
            return self.recorded(program, (loop,), "team")
        # A scan's slices take three launches, so a short one is left whole.
        whole = "the threads of a single group share it, because it is too short to repay slices"
        return self.recorded(program, (loop,)).noting(Note(loop.label, "parallelize", "one-group", whole))


@dataclass(frozen=True)
class Scan(Share):
    """Deals out to the team a loop that reads its own running results, such as a prefix sum.

        for c:                          on each thread of the team, a round at a time:
            s += A            ->            own = 0; for its c: own += A
            y[c] = s                        s += the `own` of the threads before it
                                            for its c: s += A; y[c] = s

    Legal as `Share` is, if the carried variables would be reductions were nothing else to read them, and none is a
    floating-point sum or product. Stores may go to `y[n]` or `y[n, d]` beside `n += 1`, which packs what is chosen.
    """

    def checked(self, program: Program, loop: ir.For) -> list[Note]:
        return as_scan(program, loop.label)


@dataclass(frozen=True)
class Histogram(Share):
    """Deals out to the team a loop whose iterations may update one integer, by making the updates atomic.

        for i: h[x[i]] += 1      ->      bins = 0; on each thread of the team: for its i: atomically bins[x[i]] += 1
                                         for its b: atomically h[b] += bins[b]

    The bins lie in shared memory where a group's fit in `shared_bytes`; other calls update `h` itself. Legal as `Share`
    is, if all that the loop carries through memory is one of `+`, `min`, `max`, `&`, `|` and `^` for each buffer.
    """

    shared_bytes: Annotated[int, Interval(ge=0, le=MOST_BIN_BYTES)] = MOST_BIN_BYTES

    def checked(self, program: Program, loop: ir.For) -> list[Note]:
        return as_histogram(program, loop.label)
