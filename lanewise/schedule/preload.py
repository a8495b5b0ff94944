from dataclasses import dataclass, replace

from lanewise.analysis.access import is_direct, sure_loads, written_as
from lanewise.analysis.dependences import LoopMemory
from lanewise.ir import Load, walk
from lanewise.program import Note, Program
from lanewise.schedule.editing import code_for, find, named, require_no_checks, require_no_jumps, rewritten
from lanewise.schedule.step import LoopId, Step, require


@dataclass(frozen=True)
class Preload(Step):
    """Starts each iteration with the loads that a later iteration's store would otherwise overtake in lockstep.

        for i: x[i] = A; y[i] = x[i + 1]      ->      for i: next = x[i + 1]; x[i] = A; y[i] = next

    Legal for a load that each iteration makes, of an element that only later iterations store.
    """

    loop: LoopId

    def rewrite(self, program: Program) -> Program:
        loop, code = find(program, self.loop), code_for(program)
        require_no_jumps(loop)
        require_no_checks(loop)
        memory = program.facts.memory(loop.var)
        overtaken = {each.source for each in memory.dependences if not each.forward and isinstance(each.source, Load)}
        loads = [load for load in sure_loads(loop.body) if load in overtaken and _is_ahead(load, memory)]
        require(loads, "no-operand", f"{named(loop)} does not always load what only later iterations store")
        held = {load: code.variable(load.buffer.name, load) for load in loads}
        body = (*code.statements, *walk.with_loads(loop.body, held))
        note = Note(loop.label, "reorder", "loads", f"{written_as(loads[0])} is loaded ahead of the stores")
        return rewritten(program, loop, (replace(loop, body=body),)).noting(note)


def _is_ahead(load: Load, memory: LoopMemory) -> bool:
    variables = walk.variables(load) - {memory.loop.var}
    if not is_direct(load) or load.buffer in memory.local or not all(map(memory.is_invariant, variables)):
        return False
    sites = memory.by_root[load.buffer.root]
    own = next(site for site in sites if site.access == load)
    distances = [memory.distances(own, site) for site in sites if site.writes]
    return all(len(each) == 1 and each[0][0] > 0 and each[0][1] for each in distances)
