from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from lanewise.analysis.facts import source_name
from lanewise.analysis.liveness import exposed_in, without_dead_assignments
from lanewise.analysis.reductions import COMBINERS, Reduction
from lanewise.ir import Assign, Block, For, Var, build, walk
from lanewise.ir.loops import made_id
from lanewise.program import Note, Program
from lanewise.schedule.ahead import Ahead
from lanewise.schedule.budget import paying_for
from lanewise.schedule.editing import (
    aside,
    calls_a_loop,
    code_for,
    find,
    may_change,
    named,
    nested,
    rewritten,
    with_own_variables,
)
from lanewise.schedule.scratch import saved
from lanewise.schedule.step import LoopId, Loops, Name, Step, forbid, require


@dataclass(frozen=True)
class Hoist(Step):
    """Does ahead of the loop `out_of`, into buffers, those reductions of a loop that depend only on `axes`.

        for i: for j:                              for j: held[j] = sum of b[j, k] ** 2 for k      # j@name, k@name
            for k:                        ->       for i: for j:
                s += a[i, k] * b[j, k]                 norm += held[j]
                norm += b[j, k] ** 2                   for k: s += a[i, k] * b[j, k]

    A loop that has no other reduction moves whole, with its id. Legal if `out_of` changes nothing that they read.
    """

    loop: LoopId
    out_of: LoopId
    axes: Loops
    name: Name = "sums"

    def rewrite(self, program: Program) -> Program:
        loop, outer, code = find(program, self.loop), find(program, self.out_of), code_for(program)
        around, axes = program.facts.around(loop.var), [find(program, id_) for id_ in dict.fromkeys(self.axes)]
        is_direct = around and any(stmt is loop for stmt in around[-1].body) and any(x is outer for x in around)
        require(axes and is_direct, "imperfect-nest", f"{named(loop)} does not always run in {named(outer)}")
        known = program.facts[loop.var]
        forbid(known.blocker)
        is_pure = all(isinstance(stmt, Assign) for stmt in loop.body) and not calls_a_loop(loop.body)
        require(is_pure and known.reductions, "no-reduction", f"{named(loop)} does more than fold values")
        moved = [each for each in known.reductions if _depends_only_on(axes, each, loop, outer, program)]
        require(moved, "no-operand", f"no reduction of {named(loop)} depends on just those loops")
        ahead = Ahead(program, code, outer, around[-1], axes, [each.label for each in axes])
        program = paying_for(program, (loop,), 1)

        held = {each.var: ahead.scratch.element(source_name(each.var), each.var.type) for each in moved}
        parts = {var: code.fresh(source_name(var), var.type) for var in held}
        fold = replace(loop, body=walk.renamed(slice_for(held, loop), parts))
        starts = (Assign(parts[each.var], each.identity, loop.loc) for each in moved)
        nest = nested(ahead.nest, (*starts, fold, *(saved(parts[var], at) for var, at in held.items())))
        joins = (Assign(x.var, build.op(COMBINERS[x.kind], x.var, held[x.var]), x.updates[0].loc) for x in moved)
        others = [var for each in known.reductions if each.var not in held for var in each.variables]
        rest = (replace(loop, body=slice_for(others, loop)),) if others else ()
        nest = aside(with_own_variables(nest, code), [*axes, *rest], self.name)
        program = ahead.filled_by(nest, rewritten(program, loop, (*joins, *rest), keeps_dependences=True))
        into = made_id(loop.label, self.name) if rest else loop.label
        reason = f"The reduction is made into a buffer, ahead of {named(outer)}"
        note = Note(loop.label, "hoist", "reduction", reason, {"into": into})
        return program.noting(*(replace(note, subject=source_name(var)) for var in held))


def slice_for(accumulators: Collection[Var], loop: For) -> Block:
    """The statements of a straight body that they need."""
    return without_dead_assignments(loop.body, frozenset(accumulators))


def _depends_only_on(axes: Sequence[For], reduction: Reduction, loop: For, outer: For, program: Program) -> bool:
    memory, own = program.facts.memory(outer.var), (replace(loop, body=slice_for([reduction.var], loop)),)
    inputs = exposed_in(own) - {reduction.var, loop.var, *(each.var for each in axes)}
    loads = walk.loads(*walk.expressions(own))
    is_changed = any(x.buffer in memory.local for x in loads) or may_change(loads, memory.written, program.in_place)
    return reduction.kind in COMBINERS and all(map(memory.is_invariant, inputs)) and not is_changed
