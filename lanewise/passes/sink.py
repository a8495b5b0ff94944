"""Moves the loops that accumulate into an element innermost.

    for k:                              for j:
        for j: out[j] += ...    ->          for k: out[j] += ...

Each element still takes the same values in the same order, so this holds under strict math too.
"""

from dataclasses import replace

from lanewise.analysis.access import by_root
from lanewise.analysis.liveness import without_dead_assignments
from lanewise.analysis.nests import loop_chain
from lanewise.ir import Assign, For, If, Store, build, walk
from lanewise.program import Note, Program
from lanewise.schedule import Blocked, Reorder
from lanewise.schedule.editing import code_for, copied, rewritten


def run(program: Program) -> Program:
    pending = walk.outermost(program.kernel.body)[::-1]
    while pending:
        loop = pending.pop()
        if sunk := _sunk(loop, program) or _sunk_without_folds(loop, program):
            program = sunk
        else:
            pending += walk.outermost(loop.body)[::-1]
    return program


def _sunk_without_folds(outer: For, program: Program) -> Program | None:
    """Reductions beside the inner loop get a loop of their own, and both loops compute what both need.

    for k: p = A; total += p; for j: out[j] += p * B      ->      for k: total += A
                                                                  for j: for k: out[j] += A * B
    """
    values = tuple(stmt for stmt in outer.body if isinstance(stmt, Assign))
    inner = [stmt for stmt in outer.body if isinstance(stmt, For)]
    if not values or len(inner) != 1 or len(outer.body) != len(values) + 1:
        return None
    reductions, others = program.facts.accumulators(outer.var)
    totals = frozenset(var for each in reductions for var in each.variables)
    folds, rest = without_dead_assignments(values, totals), without_dead_assignments(outer.body)
    is_shared = totals & walk.read_in(inner) or (totals | walk.read_in(folds)).intersection(walk.assigned_in(inner))
    # Which parameters may be one array is settled later, by what the loops that store then read.
    loaded = by_root(folds).keys()
    if others or not totals or is_shared or not loaded <= by_root(rest).keys() - walk.stored_in(rest):
        return None
    kept = replace(outer, body=rest)
    code = code_for(program, f"_{len(walk.every_loop(program.kernel.body))}")
    apart = copied((replace(outer, body=folds),), "folds", code)
    note = Note(outer.label, "distribute", "folds", "Its reductions run ahead, in a loop of their own")
    try:
        return _sunk(kept, rewritten(program, outer, (*apart, kept)).noting(note))
    except Blocked:  # the compiler's own loops have no ids yet
        return None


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
