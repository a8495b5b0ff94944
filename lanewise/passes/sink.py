"""Moves the loops that accumulate into an element innermost.

Each element still takes the same values in the same order, so this holds under strict math too.
"""

from dataclasses import replace

from lanewise.analysis.dependences import LoopMemory
from lanewise.analysis.liveness import Liveness
from lanewise.analysis.ranges import Ranges
from lanewise.ir import Assign, Block, For, If, Load, Stmt, Store, build, walk
from lanewise.program import Program


def run(program: Program) -> Program:
    return program.with_body(sink_accumulating_loops(program.kernel.body, program.ranges))


def sink_accumulating_loops(block: Block, ranges: Ranges) -> Block:
    """Reorders nests such as `for k: for j: out[j] += ...` so that each element is finished before the next."""
    liveness = Liveness(block)

    def visit(inner: Block, around: Ranges) -> Block:
        return tuple(each(stmt, around) for stmt in inner)

    def each(stmt: Stmt, around: Ranges) -> Stmt:
        if not isinstance(stmt, For):
            return walk.map_blocks(stmt, lambda inner: visit(inner, around))
        return _sunk(stmt, around, liveness) or replace(stmt, body=visit(stmt.body, around.inside(stmt)))

    return visit(block, ranges)


def _sunk(outer: For, ranges: Ranges, liveness: Liveness) -> For | None:
    loops, hoisted = [outer], list[Stmt]()
    while (body := loops[-1].body) and isinstance(body[-1], For) and all(isinstance(s, Assign) for s in body[:-1]):
        hoisted += body[:-1]
        loops.append(body[-1])
    if len(loops) < 2 or not all(isinstance(stmt, Assign | Store | If) for stmt in walk.statements(body)):
        return None
    stores = [stmt for stmt in walk.statements(body) if isinstance(stmt, Store)]
    used = walk.variables(*(build.load(store.buffer, *store.indices) for store in stores))
    if not stores or outer.var in used or not any(loop.var in used for loop in loops):
        return None
    memory = LoopMemory(outer, ranges)
    if not all(memory.is_invariant(bound) for loop in loops[1:] for bound in (loop.start, loop.stop)):
        return None
    if not (liveness.exposed(outer) | liveness.after(outer)).isdisjoint(memory.changing):
        return None
    # What is set between the loops will be set anew in each iteration, so it must come out the same each time.
    once = [var for stmt in hoisted for var in walk.writes(stmt)]
    if len(set(once)) < len(once) or not set(once).isdisjoint(walk.assigned_in(body)):
        return None
    if any(isinstance(part, Load) and part.buffer.root in memory.written for part in walk.expressions(hoisted)):
        return None
    if any((liveness.exposed(loop) & memory.changing.keys()) - {*once, *(o.var for o in loops)} for loop in loops):
        return None
    order = sorted(loops, key=lambda loop: loop.var not in used)
    nest: Block = (*hoisted, *body)
    for loop in reversed(order):
        nest = (replace(loop, body=nest),)
    (result,) = nest
    assert isinstance(result, For)
    return result if _owns_its_elements(result, sum(loop.var in used for loop in loops), ranges) else None


def _owns_its_elements(loop: For, depth: int, ranges: Ranges) -> bool:
    """Whether each iteration of the outer `depth` loops touches elements that no other does."""
    memory = LoopMemory(loop, ranges)
    inner = loop.body[0]
    if not all(map(memory.partitions, memory.written)):
        return False
    return depth == 1 or (isinstance(inner, For) and _owns_its_elements(inner, depth - 1, ranges.inside(loop)))
