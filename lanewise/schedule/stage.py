from collections.abc import Sequence
from dataclasses import dataclass, replace

from lanewise.analysis.dependences import LoopMemory
from lanewise.analysis.facts import Blocker
from lanewise.ir import Assign, Block, Expr, For, If, Load, Select, Stmt, Store, Var, build, walk
from lanewise.ir.loops import trips
from lanewise.program import Program
from lanewise.schedule.editing import (
    code_for,
    copied,
    find,
    has_check,
    is_known_ahead,
    may_change,
    named,
    nested,
    require_no_jumps,
    require_steady_bounds,
    rewritten,
)
from lanewise.schedule.scratch import Scratch
from lanewise.schedule.step import Blocked, LoopId, Loops, Name, Step, require

_MOST_OPERANDS = 8


@dataclass(frozen=True)
class Stage(Step):
    """Computes ahead of a loop, into buffers, the operands that move `along` one loop and depend only on `axes`.

        for i:                                 for k: for j: packed[k, j] = f32(b[j, k])      # k@name, j@name
            for j: for k:              ->      for i:
                s += a[i, k] * f32(b[j, k])        for j: for k: s += a[i, k] * packed[k, j]

    The copy's loops nest in `order`, or else as the axes do. Legal if the loop always loads the operands and never
    changes them.
    """

    loop: LoopId
    along: LoopId
    axes: Loops
    order: Loops = ()
    name: Name = "copy"

    def rewrite(self, program: Program) -> Program:
        loop, facts, code = find(program, self.loop), program.facts, code_for(program)
        order = self.order or self.axes
        is_listed = self.along in self.axes and sorted(order) == sorted(set(self.axes))
        require(is_listed, "unknown-loop", "`along` must be among the axes, and `order` must list each of them once")
        axes, memory = {id_: find(program, id_) for id_ in self.axes}, facts.memory(loop.var)
        innermost = max(axes.values(), key=lambda each: len(facts.around(each.var)))
        runs = _condition(loop, innermost, list(axes.values()), memory)
        for at, id_ in enumerate(order):
            require_steady_bounds(axes[id_], memory, outside={axes[other].var for other in order[:at]})

        def is_steady(load: Load) -> bool:
            return not may_change([load], memory.written, program.in_place) and load.buffer not in memory.local

        variables, scratch = {each.var for each in axes.values()}, Scratch(code, memory, list(axes.values()))
        held: dict[Expr, Load] = {}

        def staged(expr: Expr) -> Expr:
            loads, read = walk.loads(expr), walk.variables(expr)
            if not loads or axes[self.along].var not in read:
                return expr
            if all(map(is_steady, loads)) and all(var in variables or memory.is_invariant(var) for var in read):
                if expr not in held:
                    require(len(held) < _MOST_OPERANDS, "too-large", f"it has more than {_MOST_OPERANDS} operands")
                    held[expr] = replace(scratch.element("packed", expr.type), loc=loads[0].loc)
                return held[expr]
            return expr if isinstance(expr, Select) else walk.map_operands(expr, staged)

        body = tuple(walk.map_expressions(s, staged) if isinstance(s, Assign | Store) else s for s in innermost.body)
        require(held, "no-operand", f"nothing that {named(innermost)} always loads depends on just those loops")
        stores = tuple(Store(element.buffer, element.indices, expr, element.loc) for expr, element in held.items())
        code.emit(*copied(nested([axes[id_] for id_ in order], stores), self.name, code))
        *lead, copy = code.statements
        program = rewritten(program, innermost, (replace(innermost, body=body),), keeps_dependences=True)
        loop = find(program, self.loop)
        block = (*lead, copy if runs == build.TRUE else If(runs, (copy,)), loop)
        return rewritten(scratch.added_to(program), loop, block, keeps_dependences=True)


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
