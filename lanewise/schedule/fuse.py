from collections.abc import Set
from dataclasses import dataclass, replace
from itertools import pairwise

from lanewise.analysis.access import has_check
from lanewise.analysis.dependences import LoopMemory
from lanewise.analysis.facts import Blocker
from lanewise.analysis.in_place import InPlace
from lanewise.analysis.liveness import exposed_in
from lanewise.analysis.ranges import Ranges
from lanewise.ir import Block, Break, Continue, For, Var, walk
from lanewise.program import Note, Program
from lanewise.schedule.editing import find, may_change, named, rewritten, substituted
from lanewise.schedule.step import Blocked, LoopId, Step, require


@dataclass(frozen=True)
class Fuse(Step):
    """Merges a loop into the one just before it.

        for i in range(N): A      ->      for i in range(N): A; B
        for i in range(N): B

    Legal if both have one range, each iteration keeps to its own elements, no variable passes between the two,
    and the first makes no check.
    """

    loop: LoopId
    into: LoopId

    def rewrite(self, program: Program) -> Program:
        first, second, facts = find(program, self.into), find(program, self.loop), program.facts
        around = facts.around(first.var)
        is_next = _follows(around[-1].body if around else facts.block, first, second)
        require(is_next, "imperfect-nest", f"{named(second)} does not directly follow {named(first)}")
        # Once a nest is distributed and reordered, a check may guard the other loop's accesses in any iteration.
        require(not has_check(first.body), "checked-index", f"{named(first)} makes a check as it runs")
        live = facts.live_after(first.var) | facts.live_after(second.var)
        merged = fused(first, (), second, live, facts.memory(first.var).outside, program.in_place)
        if isinstance(merged, Blocker):
            raise Blocked(merged)
        # Neither replacement alone keeps the meaning, so the facts are worked out afresh.
        program = rewritten(rewritten(program, second, ()), first, (merged.loop,))
        return replace(program, known_facts=None).noting(fusion_note(second, first))


def fusion_note(loop: For, into: For) -> Note:
    reason = f"It is merged into the loop on line {into.loc.line}, which has its range and shares a buffer"
    return Note(loop.label, "fuse", "shared-buffer", reason, {"into": into.label})


def _follows(block: Block, first: For, second: For) -> bool:
    inner = (each for stmt in block if not isinstance(stmt, For) for each in walk.blocks(stmt))
    is_here = any(a is first and b is second for a, b in pairwise(block))
    return is_here or any(_follows(each, first, second) for each in inner)


def fused(
    first: For, between: Block, second: For, live: Set[Var], ranges: Ranges, in_place: InPlace
) -> LoopMemory | Blocker:
    """The merged loop with its accesses. `between` will run before it, and `live` is read after either loop."""
    if (first.start, first.stop, first.step) != (second.start, second.stop, second.step):
        return Blocker("varying-bounds", "the two loops have different ranges")
    if any(walk.exits(loop.body, jump) for loop in (first, second) for jump in (Break, Continue)):
        return Blocker("early-exit", "one of the loops has a `break` or a `continue`")
    if not _keep_apart(first, between, second, live):
        return Blocker("carried-variable", "a variable takes a value from one loop to the other")
    memory = LoopMemory(replace(first, body=first.body + substituted(second.body, {second.var: first.var})), ranges)
    bounds = first.start, first.stop
    if not all(map(memory.is_invariant, bounds)) or may_change(walk.loads(*bounds), memory.written, in_place):
        return Blocker("varying-bounds", "the loops change their own bounds")
    if not all(map(memory.partitions, memory.written - memory.local)) or in_place.clashes(memory):
        return Blocker("dependence", "an iteration may touch what another one writes")
    return memory


def _keep_apart(first: For, between: Block, second: For, live: Set[Var]) -> bool:
    sets = [set(walk.assigned_in(part)) for part in ([first], between, [second])]
    uses = [walk.read_in([first]) | sets[0], walk.read_in([second]) | sets[2]]
    shared = (sets[0] & uses[1]) | (sets[2] & uses[0])
    inputs = (exposed_in((loop,)) for loop in (first, second) if shared)
    return sets[1].isdisjoint(uses[0]) and shared.isdisjoint(set(live).union(*inputs))
