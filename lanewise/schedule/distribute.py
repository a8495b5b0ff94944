from dataclasses import dataclass, replace

from lanewise.analysis.access import Access
from lanewise.analysis.facts import source_name
from lanewise.analysis.graph import memory_edges, variable_edges
from lanewise.analysis.liveness import exposed_in
from lanewise.analysis.reductions import COMBINERS
from lanewise.ir import Block, Buffer, Const, Define, Expr, For, Var, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.layouts import map_accesses
from lanewise.ir.loops import position, trips
from lanewise.program import Program
from lanewise.schedule.editing import (
    code_for,
    copied,
    find_nest,
    is_known_ahead,
    named,
    nested,
    require_no_jumps,
    require_steady_bounds,
    rewritten,
    substituted,
)
from lanewise.schedule.scratch import Scratch, restored, saved
from lanewise.schedule.step import Count, Loops, Name, Step, require


@dataclass(frozen=True)
class Distribute(Step):
    """Runs a nest's first statements for all iterations, then the rest. Values that cross the cut wait in buffers.

        for i: t = A; B(t)      ->      for i: held[i] = A
                                        for i: B(held[i])

    The first nest gets the new ids if `names_first` or if only the second holds loops, and otherwise the second. Legal
    unless a dependence runs from B back to A. A buffer that A makes gets an axis for each loop.
    """

    loops: Loops
    after: Count  # statements of the innermost loop
    name: Name = "rest"
    names_first: bool = False

    def rewrite(self, program: Program) -> Program:
        nest, code, facts = find_nest(program, self.loops), code_for(program), program.facts
        outer, inner = nest[0], nest[-1]
        first, second = inner.body[: self.after], inner.body[self.after :]
        require(first and second, "bad-cut", f"{named(inner)} has {len(inner.body)} statements")
        for loop in nest:
            self._check(loop, inner, program)
        crossing = self._crossing(first, second, nest, program)
        if any(isinstance(stmt, Define) for stmt in first):
            first, second = _with_buffers_outside(code, first, second, nest, program)
        if crossing:
            scratch = Scratch(code, facts.memory(outer.var), nest)
            held = {var: scratch.element(source_name(var), var.type) for var in crossing}
            first = (*first, *(saved(var, element) for var, element in held.items()))
            second = (*(restored(var, element) for var, element in held.items()), *second)
            program = scratch.added_to(program)
        is_first_kept = not self.names_first and (bool(walk.every_loop(first)) or not walk.every_loop(second))

        def part(body: Block, is_kept: bool) -> Block:
            if is_kept:
                return nested(nest, body)
            twins = walk.every_loop(copied(nested(nest, ()), self.name, code))
            return nested(twins, substituted(body, {old.var: new.var for old, new in zip(nest, twins, strict=True)}))

        return rewritten(
            program, outer, (*code.statements, *part(first, is_first_kept), *part(second, not is_first_kept))
        )

    def _check(self, loop: For, inner: For, program: Program) -> None:
        require_no_jumps(loop)
        require_steady_bounds(loop, program.facts.memory(loop.var))
        if not program.facts[loop.var].dependences:
            return
        # Further out, the body is one statement, and the graph does not say which way an edge runs.
        require(loop is inner, "dependence", f"{named(loop)} carries a dependence")
        for edge in memory_edges(loop, program.facts, program.in_place):
            reason = f"a later statement touches `{edge.through.name}` before an earlier one does"
            require(not edge.sink < self.after <= edge.source, "dependence", reason)

    def _crossing(self, first: Block, second: Block, nest: list[For], program: Program) -> list[Var]:
        """The variables that each iteration passes from the first part to the second."""
        facts, outer = program.facts, nest[0]
        for edge in variable_edges(nest[-1]):
            is_across = (edge.source < self.after) != (edge.sink < self.after)
            reason = f"`{source_name(edge.through)}` passes between the parts from one iteration to the next"
            require(not (is_across and edge.is_carried), "carried-variable", reason)
        before, later = walk.assigned_in(first), walk.assigned_in(second)
        folds = {each.var for each in facts[outer.var].reductions if each.kind in COMBINERS}
        for var in before:
            is_shared = var in later and var in facts.live_after(outer.var) and var not in folds
            require(not is_shared, "carried-variable", f"both parts set `{source_name(var)}`, which outlives the loop")
        needed = exposed_in(second)
        return [var for var in before if var in needed]


def _with_buffers_outside(code: Code, first: Block, second: Block, nest: list[For], program: Program) -> list[Block]:
    """Emits, in place of each buffer that the first part makes, one for all iterations."""
    memory, counts = program.facts.memory(nest[0].var), [trips(loop) for loop in nest]
    viewed = {each.root for each in memory.local if each.origin}
    whole: dict[Buffer, Buffer] = {}
    for define in (stmt for stmt in first if isinstance(stmt, Define)):
        old = define.buffer
        is_plain = not old.origin and old not in viewed and old not in program.scratch
        reason = f"`{old.name}`, made before the cut, is or has a view, or has a size that only the loop knows"
        is_sized = all(isinstance(extent, Const) or extent in program.kernel.sizes for extent in old.shape)
        require(is_plain and is_sized and is_known_ahead(memory, *counts), "local-buffer", reason)
        shape = [*(code.let("extent", count) for count in counts), *old.shape]
        whole[old] = build.dense_buffer(code.fresh(old.name).name, old.dtype, shape, old.loc)
        code.emit(replace(define, buffer=whole[old]))
    place = tuple(map(position, nest))

    def moved(access: Access) -> tuple[Buffer, tuple[Expr, ...]]:
        buffer = whole.get(access.buffer)
        return (buffer, (*place, *access.indices)) if buffer else (access.buffer, access.indices)

    kept = tuple(stmt for stmt in first if not isinstance(stmt, Define))
    return [map_accesses(part, moved) for part in (kept, second)]
