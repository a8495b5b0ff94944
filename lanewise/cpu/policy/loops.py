"""An ordinary vector loop: short loops inside it are written out, and a loop around it may be jammed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from math import inf

from lanewise.analysis import costs
from lanewise.analysis.access import sites, stride
from lanewise.analysis.reductions import COMBINERS
from lanewise.cpu.machine import Machine
from lanewise.cpu.policy.candidates import Candidate, is_ragged
from lanewise.cpu.policy.recipe import Recipe, copies_of
from lanewise.cpu.policy.stencils import is_time_tiled
from lanewise.ir import Block, Break, Continue, For, build, walk
from lanewise.ir.loops import made_id, trips
from lanewise.program import Program
from lanewise.schedule import Jam, Length, Specialize, Unroll, Vectorize
from lanewise.schedule.replay import Draft
from lanewise.schedule.vectorize import can_align, streamable_stores, traffic_of

JAM = 4
_SHORT_ROW = 48  # up to here, a slow gather under a mask and a second mispredicted exit cost more than lanes save
_MOST_COPIES, _MOST_UNROLLED_COST = 9, 200
_MOST_JAMMED_STATEMENTS, _MOST_JAMMED_COST = 24, 16


@dataclass(frozen=True)
class Plain(Recipe):
    """`jammed` is the loop around it that the planner jams, once for all the vector loops inside.

    Rows of at most `scalar_up_to` iterations stay scalar.
    """

    jammed: str | None = None
    scalar_up_to: int = 0

    @property
    def granules(self) -> dict[str, int]:
        return super().granules | ({self.jammed: JAM} if self.jammed else {})

    def jam(self, draft: Draft) -> None:
        draft.take(*([Jam(self.jammed, JAM)] if self.jammed else []))

    def finish(self, draft: Draft) -> None:
        ids = [self.step.loop]
        if self.jammed:
            found = (draft.program.facts.find(id_) for id_ in (self.jammed, made_id(self.jammed, "rest")))
            ids = copies_of(self.step.loop, [loop for loop in found if loop])
        for id_ in ids:
            step = replace(self.step, loop=id_)
            if self.scalar_up_to:
                draft.tries(Specialize(id_, (Length(id_, at_most=self.scalar_up_to),), "short"))
            unrolls = [Unroll(each.label) for each in reversed(_short_loops(draft.loop(id_).body))]
            # Written out, a choice such as an argmax may no longer be one reduction.
            if not (unrolls and draft.tries(*unrolls, step)):
                draft.take(step)


def plain_recipe(loop: For, step: Vectorize, candidate: Candidate, program: Program, machine: Machine) -> Plain:
    around = program.facts.around(loop.var)
    if around and is_ragged(loop) and "gathered" in candidate.patterns.values() and not machine.has_quick_gather:
        return Plain(step, scalar_up_to=_SHORT_ROW if costs.cost(loop.body) <= _MOST_JAMMED_COST else 0)
    # In a time tile the cache is what bounds a sweep, and a vector that straddles two lines takes two turns at it.
    if is_time_tiled(around, program) and candidate.regular and can_align(loop, program):
        return Plain(replace(step, align=True))
    stores = streamable_stores(loop, program, step.width * step.interleave) if candidate.regular else []
    if not machine.has_streaming_stores or not stores:
        return Plain(step)
    walking = [each for each in around if not program.facts.claim(each.var).also_cuts]
    is_once = all(stride(store, each.var) != build.ZERO for store in stores for each in walking)
    known = build.integer_value(traffic_of(loop, program))
    return Plain(replace(step, stream_above=machine.l3) if is_once and (known is None or known > machine.l3) else step)


def jam_recipe(loop: For, step: Vectorize, candidate: Candidate, program: Program, machine: Machine) -> Plain | None:
    """With the loop around whose iterations would share the vectors that a reduction in this one loads."""
    facts = program.facts
    hot = next((each for each in (loop, *walk.outermost(loop.body)) if _accumulates(each, loop, program)), None)
    if hot is None or not candidate.regular or costs.cost(walk.every_loop((hot,))[-1].body) > _MOST_JAMMED_COST:
        return None
    loads = [site.access for site in sites(hot.body) if stride(site.access, loop.var) != build.ZERO]
    for outer in reversed(facts.around(loop.var)):
        if _can_jam(outer, program) and any(stride(each, outer.var) == build.ZERO for each in loads):
            # Copies of a sum over the lanes keep the loads busy as they are, and each must be folded at the end.
            most = 1 if facts[loop.var].reductions else most_jammed(machine)
            return Plain(replace(step, interleave=min(step.interleave, most)), outer.label)
    return None


def most_jammed(machine: Machine) -> int:
    """Registers of each copy; together they take half of all."""
    return machine.registers // (2 * JAM)


def _accumulates(loop: For, vector: For, program: Program) -> bool:
    """Inside the vector loop, it may also do so in order."""
    known = program.facts[loop.var]
    return bool(known.reductions or (known.carried and loop is not vector and not walk.stored_in(loop.body)))


def _can_jam(loop: For, program: Program) -> bool:
    if next(islice(walk.statements(loop.body), _MOST_JAMMED_STATEMENTS, None), None) or walk.exits(loop.body, Continue):
        return False
    known, memory = program.facts[loop.var], program.facts.memory(loop.var)
    nested = walk.assigned_in(walk.outermost(loop.body))
    if not known.parallel or not all(r.kind in COMBINERS and r.var not in nested for r in known.reductions):
        return False
    inside = walk.every_loop(loop.body)
    bounds = [bound for each in inside for bound in walk.operands(each)]
    inputs = walk.variables(*bounds) - {each.var for each in inside}  # the copies share these loops
    is_steady = all(map(memory.is_invariant, inputs)) and all(map(memory.is_invariant, walk.loads(*bounds)))
    is_plain = is_steady and all(buffer.origin for buffer in memory.local)
    return is_plain and costs.typical_trips(loop, program.typical) >= JAM


def _short_loops(block: Block) -> Sequence[For]:
    """Those of a known, small length, with only such loops inside."""

    def copies(loop: For) -> float:
        known = build.integer_value(trips(loop))
        if known is None or walk.exits(loop.body, Break) or walk.exits(loop.body, Continue):
            return inf
        return max(known, 1) * max(sum(map(copies, walk.outermost(loop.body))), 1)

    short = (loop for loop in walk.every_loop(block) if copies(loop) <= _MOST_COPIES)
    return [loop for loop in short if costs.cost((loop,)) <= _MOST_UNROLLED_COST]
