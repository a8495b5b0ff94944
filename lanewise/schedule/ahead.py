"""What `stage` and `hoist` share: a nest ahead of a loop that fills buffers for code inside it."""

from collections.abc import Iterable, Sequence

from lanewise.analysis.access import has_check
from lanewise.analysis.dependences import LoopMemory
from lanewise.analysis.facts import Blocker
from lanewise.ir import Block, Expr, For, If, Stmt, Var, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.loops import trips
from lanewise.program import Program
from lanewise.schedule.editing import (
    find,
    is_known_ahead,
    named,
    require_no_jumps,
    require_steady_bounds,
    rewritten,
)
from lanewise.schedule.scratch import Scratch
from lanewise.schedule.step import Blocked, require
from lanewise.schedule.triangles import hull, is_moving, require_triangles


class Ahead:
    """For the body of `innermost`. The buffers have the `axes`, and `nest` has those loops in the given `order`."""

    def __init__(
        self, program: Program, code: Code, loop: For, innermost: For, axes: Sequence[For], order: Sequence[str]
    ) -> None:
        self.code, self.loop, memory = code, loop, program.facts.memory(loop.var)
        self.runs = _condition(loop, innermost, axes, memory)
        widest = {each.label: _widest(each, loop, axes, program) for each in axes}
        self.nest = [widest[id_] for id_ in order]
        for at, each in enumerate(self.nest):
            require_steady_bounds(each, memory, outside={other.var for other in self.nest[:at]})
        self.scratch = Scratch(code, memory, list(widest.values()))

    def filled_by(self, nest: Block, program: Program) -> Program:
        """`program` already reads the buffers."""
        loop = find(program, self.loop.label)
        block = (*self.code.statements, *(nest if self.runs == build.TRUE else (If(self.runs, nest),)), loop)
        return rewritten(self.scratch.added_to(program), loop, block, keeps_dependences=True)


def _widest(axis: For, loop: For, axes: Iterable[For], program: Program) -> For:
    """An axis with one bound that moves with the loop is packed for the iteration in which it is longest."""
    if any(loop is each for each in axes) or sum(is_moving(x, [loop]) for x in walk.operands(axis)) != 1:
        return axis
    require_triangles(program, (loop, axis))
    return hull(axis, [loop])


def _condition(loop: For, innermost: For, axes: Sequence[For], memory: LoopMemory) -> Expr:
    """When the innermost loop's body runs for every point of the axes."""
    path = _path((loop,), innermost)
    on_path: set[Var] = {stmt.var for stmt, _ in path if isinstance(stmt, For)}
    require(all(each.var in on_path for each in axes), "imperfect-nest", f"the axes are not one nest in {named(loop)}")
    conditions: list[Expr] = []
    for depth, (stmt, block) in enumerate(path):
        ahead = block[: block.index(path[depth + 1][0])] if stmt is not innermost else block
        require(not has_check(ahead), "checked-index", "a subscript in the nest is checked as it runs")
        if isinstance(stmt, For):
            require_no_jumps(stmt)
            if not any(stmt is each for each in axes) and not (stmt.length and stmt.length[0]):
                conditions.append(build.gt(trips(stmt), 0))
        elif isinstance(stmt, If):
            conditions.append(stmt.condition if block is stmt.then else build.negation(stmt.condition))
        else:
            raise Blocked(Blocker("while-loop", f"a `while` loop stands around {named(innermost)}"))
    is_known = is_known_ahead(memory, *conditions)
    require(is_known, "varying-bounds", f"whether {named(innermost)} runs is not known ahead of {named(loop)}")
    return build.all_of(conditions)


def _path(block: Block, target: For) -> list[tuple[Stmt, Block]]:
    """The statements from the block down to the target, each with its block that leads there."""
    for stmt in block:
        if stmt is target:
            return [(stmt, target.body)]
        for inner in walk.blocks(stmt):
            if rest := _path(inner, target):
                return [(stmt, inner), *rest]
    return []
