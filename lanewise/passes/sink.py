"""Moves the loops that accumulate into an element innermost.

    for k:                              for j:
        for j: out[j] += ...    ->          for k: out[j] += ...

Each element still takes the same values in the same order, so this holds under strict math too.
"""

from lanewise.analysis.nests import loop_chain
from lanewise.ir import Assign, For, If, Store, build, walk
from lanewise.program import Program
from lanewise.schedule import Blocked, Reorder


def run(program: Program) -> Program:
    pending = walk.outermost(program.kernel.body)[::-1]
    while pending:
        loop = pending.pop()
        if sunk := _sunk(loop, program):
            program = sunk
        else:
            pending += walk.outermost(loop.body)[::-1]
    return program


def _sunk(outer: For, program: Program) -> Program | None:
    loops = loop_chain(outer)
    body = loops[-1].body
    if len(loops) < 2 or not all(isinstance(stmt, Assign | Store | If) for stmt in walk.statements(body)):
        return None
    stores = [stmt for stmt in walk.statements(body) if isinstance(stmt, Store)]
    used = walk.variables(*(build.load(store.buffer, *store.indices) for store in stores))
    if not stores or outer.var in used or not any(loop.var in used for loop in loops):
        return None
    if any(program.facts.accumulators(outer.var)):
        return None
    order = sorted(loops, key=lambda loop: loop.var not in used)
    try:
        result = Reorder(tuple(loop.label for loop in order)).rewrite(program)
    except Blocked:
        return None
    # It pays only if each element is then finished before the next.
    memories = (result.facts.memory(loop.var) for loop in order if loop.var in used)
    return result if all(all(map(memory.partitions, memory.written)) for memory in memories) else None
