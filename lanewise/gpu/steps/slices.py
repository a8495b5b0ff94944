from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Interval

from lanewise import ir
from lanewise.analysis.facts import LoopFacts
from lanewise.analysis.histograms import binned
from lanewise.analysis.reductions import COMBINERS, Reduction
from lanewise.gpu.known import Known
from lanewise.gpu.nests import Nest, unguarded
from lanewise.gpu.steps.carries import as_any
from lanewise.gpu.steps.collapse import Collapse
from lanewise.gpu.steps.host import reached
from lanewise.gpu.steps.launch import launched_nest
from lanewise.gpu.steps.placement import Placement, known_at, lookup, note, placement, require_unplaced
from lanewise.ir import Opcode, walk
from lanewise.program import Program
from lanewise.schedule.editing import named
from lanewise.schedule.step import Factor, LoopId, require


@dataclass(frozen=True)
class Slices(Placement):
    """Runs slices of a loop side by side. The call works them out: about `jobs` in all, of whole `granule`s.

        for c:                              launch(for slice, c: part = 0; for r in slice: part += A
            for r: s += A         ->                             parts[slice, c] = part)
            y[c] = s                        launch(for c: for slice: s += parts[slice, c]
                                                          y[c] = s)

    A team or a single thread takes each slice. A scan's slices run twice: the launch between tells each what it starts
    from. A histogram's update its bins atomically. Several loops of a nest may be cut, and what passes between them
    waits in the workspace; the launcher does all this only where the nest has few iterations and a loop has many.

    Legal for a parallel loop, a scan or a histogram whose bounds the host knows, if the host reaches it, or if it
    stands in a launched nest, directly or in branches. A loop that is the whole body of one with slices may be cut too,
    if no order matters in them; it is where the outer one leaves jobs over.
    """

    loop: LoopId
    by: Literal["teams", "threads"]
    jobs: Annotated[int, Interval(ge=1, le=1 << 24)]
    granule: Factor

    def rewrite(self, program: Program) -> Program:
        loop = lookup(program, self.loop)
        notes = as_any(program, loop)
        require_unplaced(program, walk.every_loop((loop,)), Collapse)
        if outer := next((each for each in program.facts.around(loop.var) if placement(program, each, Slices)), None):
            self._check_further(program, outer, loop)
        elif nest := launched_nest(program, loop):
            _check_in_a_nest(program, nest, loop)
            # The launcher combines many slices by teams, and few by single threads.
            notes += (note(each, way) for each in nest.loops for way in ("teams", "grid"))
        else:
            reached(program, loop)
            is_carrying = not program.facts[loop.var].independent
            require(is_carrying, "no-reduction", f"{named(loop)} accumulates nothing")
        return self.recorded(program, (loop,), "slices").noting(*notes)

    def _check_further(self, program: Program, outermost: ir.For, loop: ir.For) -> None:
        facts = program.facts
        outer = lookup(program, facts.around(loop.var)[-1].label)
        step = placement(program, outer, Slices)
        is_whole = step and len(outer.body) == 1 and isinstance(outer.body[0], ir.For)
        require(is_whole, "imperfect-nest", f"{named(loop)} is not all of a loop that is cut into slices")
        require(step and step.by == self.by, "already-placed", f"the slices of {named(outer)} go to something else")
        is_alike = {*binned(facts[outer.var])} == {*binned(facts[loop.var])}
        is_free = is_alike and all(is_order_free(facts[each.var]) for each in (outer, loop))
        require(is_free, "carried-variable", f"the order of {named(outer)} and the loop in it matters")
        nest = launched_nest(program, loop)
        _require_known(known_at(program, nest.loops[0] if nest else outermost), loop)


def _require_known(known: Known, loop: ir.For) -> None:
    require(known.knows(loop.start, loop.stop), "unknown-bounds", f"the host cannot tell how often {named(loop)} runs")


def _check_in_a_nest(program: Program, nest: Nest, loop: ir.For) -> None:
    known = known_at(program, nest.loops[0])
    body, _ = unguarded(nest.body, lambda branch: known.knows(branch.condition))
    places = [at for at, stmt in enumerate(body) if _leads_to(stmt, loop)]
    is_plain = places and not walk.exits(nest.body, ir.Continue)
    reason = f"{named(loop)} is not directly in the nest's body or its branches, or that has a `continue`"
    require(is_plain, "imperfect-nest", reason)
    is_split = isinstance(branch := body[places[0]], ir.If) and _makes_a_buffer(branch)
    require(not is_split, "local-buffer", f"the branch around {named(loop)} makes a buffer")
    _require_known(known, loop)
    bounds = [bound for each in nest.loops for bound in walk.operands(each)]
    for buffer in (stmt.buffer for stmt in body[: places[0]] if isinstance(stmt, ir.Define)):
        reason = f"the arguments do not tell how much room `{buffer.name}` takes over the whole nest"
        require(known.is_fixed(*buffer.shape, *bounds), "local-buffer", reason)


def _leads_to(stmt: ir.Stmt, loop: ir.For) -> bool:
    if isinstance(stmt, ir.If):
        return any(_leads_to(each, loop) for each in (*stmt.then, *stmt.otherwise))
    return isinstance(stmt, ir.For) and stmt.var == loop.var


def _makes_a_buffer(stmt: ir.Stmt) -> bool:
    """Outside its loops."""
    inside = (*stmt.then, *stmt.otherwise) if isinstance(stmt, ir.If) else ()
    return isinstance(stmt, ir.Define) or any(map(_makes_a_buffer, inside))


def is_order_free(facts: LoopFacts) -> bool:
    """Whether a slice may be any set of a loop's iterations. A scan or a choice among equals needs consecutive ones."""
    return not facts.carried and all(each.kind in COMBINERS for each in facts.reductions)


def needs_flag(reduction: Reduction) -> bool:
    """Whether a slice must note that it made a choice, since no first value is sure to lose."""
    return reduction.kind not in COMBINERS and reduction.beats not in (Opcode.GT, Opcode.LT)
