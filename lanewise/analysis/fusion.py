"""Merges neighbouring loops over one range that share a buffer, so that its elements are used while still at hand."""

from dataclasses import replace

from lanewise.analysis.dependences import LoopMemory
from lanewise.analysis.liveness import Liveness
from lanewise.analysis.normalize import exits
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.reductions import find_reductions
from lanewise.ir import Assign, Block, Break, Buffer, Const, Continue, Define, For, Stmt, Var, walk

# A longer body gains nothing more, and testing it again for each new neighbour would be quadratic.
_LARGEST_BODY = 40


def fuse_loops(block: Block, ranges: Ranges, in_place: frozenset[frozenset[Buffer]]) -> tuple[Block, dict[Var, Var]]:
    """The new block, and for the variable of each loop that is gone, that of the loop which took it in."""
    hosts: dict[Var, Var] = {}
    liveness = Liveness(block)
    plain = {stmt.var for stmt in walk.statements(block) if isinstance(stmt, For) and _is_plain(stmt, liveness)}
    escaping = {stmt.var: liveness.after(stmt) for stmt in walk.statements(block) if isinstance(stmt, For)}

    def visit(inner: Block, around: Ranges) -> Block:
        result: list[Stmt] = []
        for stmt in inner:
            at = _before_constants(result)
            first, between = result[at] if at >= 0 else None, result[at + 1 :]
            if (
                isinstance(first, For)
                and isinstance(stmt, For)
                and {first.var, stmt.var} <= plain
                and _keep_apart(first, between, stmt, escaping[first.var] | escaping[stmt.var])
                and (merged := _merged(first, stmt, around, in_place))
            ):
                hosts[stmt.var] = first.var
                escaping[first.var] = escaping[first.var] | escaping[stmt.var]
                result[at:] = [*between, merged]
            else:
                result.append(stmt)
        return tuple(descend(stmt, around) for stmt in result)

    def descend(stmt: Stmt, around: Ranges) -> Stmt:
        return walk.map_blocks(
            stmt, lambda inner: visit(inner, around.inside(stmt) if isinstance(stmt, For) else around)
        )

    return visit(block, ranges), hosts


def _before_constants(stmts: list[Stmt]) -> int:
    at = len(stmts) - 1
    while at >= max(len(stmts) - 4, 0) and isinstance(last := stmts[at], Assign) and isinstance(last.value, Const):
        at -= 1
    return at


def _is_plain(loop: For, liveness: Liveness) -> bool:
    stmts = list(walk.statements(loop.body))
    if not loop.label or len(stmts) > _LARGEST_BODY or any(isinstance(stmt, Define) for stmt in stmts):
        return False
    carried = liveness.exposed(loop) & walk.assigned_in(loop.body).keys()
    return not (exits(loop.body, Break) or exits(loop.body, Continue) or find_reductions(loop, carried, set())[1])


def _keep_apart(first: For, between: list[Stmt], second: For, escaping: set[Var]) -> bool:
    """Whether no variable takes a value from one loop to the other."""
    sets = [set(walk.assigned_in(part)) for part in ([first], between, [second])]
    uses = [walk.read_in([first]) | sets[0], walk.read_in([second]) | sets[2]]
    inputs = [Liveness((loop,)).exposed(loop) | walk.reads(loop) for loop in (first, second)]
    shared = (sets[0] & uses[1]) | (sets[2] & uses[0])
    return sets[1].isdisjoint(uses[0]) and shared.isdisjoint(inputs[0] | inputs[1] | escaping)


def _merged(first: For, second: For, ranges: Ranges, in_place: frozenset[frozenset[Buffer]]) -> For | None:
    if (first.start, first.stop, first.step) != (second.start, second.stop, second.step):
        return None
    if sum(1 for _ in walk.statements(first.body)) > _LARGEST_BODY:
        return None
    merged = replace(first, body=first.body + walk.substitute_block(second.body, {second.var: first.var}))
    memory, before, after = (LoopMemory(loop, ranges) for loop in (merged, first, second))
    if not all(map(memory.is_invariant, walk.operands(merged))) or not all(map(memory.partitions, memory.written)):
        return None
    for a, b in in_place:
        is_touched = a in memory.by_root and b in memory.by_root and not memory.written.isdisjoint((a, b))
        if is_touched and memory.partitions(a).isdisjoint(memory.partitions(b)):
            return None
    return merged if any(root in after.by_root and memory.partitions(root) for root in before.by_root) else None
