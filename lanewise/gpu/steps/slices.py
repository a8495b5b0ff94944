from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Interval

from lanewise import ir
from lanewise.analysis.reductions import COMBINERS, Reduction
from lanewise.gpu.nests import can_repeat
from lanewise.gpu.steps.collapse import Collapse
from lanewise.gpu.steps.host import reached
from lanewise.gpu.steps.launch import launched_nest
from lanewise.gpu.steps.placement import Placement, known_at, lookup, note, placement, require_unplaced
from lanewise.ir import Opcode, walk
from lanewise.program import Program
from lanewise.schedule.editing import named
from lanewise.schedule.step import Factor, LoopId, forbid, require


@dataclass(frozen=True)
class Slices(Placement):
    """Reduces a loop in two launches. The call works out the slices: about `jobs` in all, of whole `granule`s.

        for c:                              launch(for slice, c: part = 0; for r in slice: part += A
            for r: s += A         ->                             parts[slice, c] = part)
            y[c] = s                        launch(for c: for slice: s += parts[slice, c]
                                                          y[c] = s)

    A team or a single thread takes each slice. In a launched nest, the launcher does this only where the nest has few
    iterations and the loop has many. Legal for a parallel loop with reductions whose bounds the host knows, if the host
    reaches it, or if it stands directly in a launched nest, after code that both launches can repeat.
    """

    loop: LoopId
    by: Literal["teams", "threads"]
    jobs: Annotated[int, Interval(ge=1, le=1 << 24)]
    granule: Factor

    def rewrite(self, program: Program) -> Program:
        loop = lookup(program, self.loop)
        forbid(program.facts[loop.var].blocker)
        require(program.facts[loop.var].reductions, "no-reduction", f"{named(loop)} accumulates nothing")
        require_unplaced(program, walk.every_loop((loop,)), Collapse)
        if (nest := launched_nest(program, loop)) is None:
            reached(program, loop)
            return self.recorded(program, (loop,), "slices")
        members = [stmt for stmt in nest.body if isinstance(stmt, ir.For)]
        is_first = not any(placement(program, each, Slices) for each in members)
        require(is_first, "already-placed", "another loop of the nest is cut into slices")
        places = [at for at, stmt in enumerate(nest.body) if isinstance(stmt, ir.For) and stmt.var == loop.var]
        is_plain = places and not any(nest.leads) and not walk.exits(nest.body, ir.Continue)
        require(is_plain, "imperfect-nest", f"{named(loop)} is not directly in a perfect nest without `continue`")
        is_known = known_at(program, nest.loops[0]).knows(loop.start, loop.stop)
        require(is_known, "unknown-bounds", f"the host cannot tell how often {named(loop)} runs")
        is_repeatable = can_repeat(program, nest.body[: places[0]], (loop,))
        require(is_repeatable, "imperfect-nest", f"the code before {named(loop)} cannot be repeated")
        # The launcher combines many slices by teams, and few by single threads.
        combining = (note(each, way) for each in nest.loops for way in ("teams", "grid"))
        return self.recorded(program, (loop,), "slices").noting(*combining)


def needs_flag(reduction: Reduction) -> bool:
    """Whether a slice must note that it made a choice, since no first value is sure to lose."""
    return reduction.kind not in COMBINERS and reduction.beats not in (Opcode.GT, Opcode.LT)
