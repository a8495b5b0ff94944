from dataclasses import dataclass, replace

from lanewise.analysis.access import by_root, has_check
from lanewise.analysis.facts import source_name
from lanewise.analysis.liveness import exposed_in
from lanewise.ir import Assign, Block, Define, For, If, Unpack, Var, build, walk
from lanewise.ir.loops import position, trips
from lanewise.program import Program
from lanewise.schedule.budget import paying_for
from lanewise.schedule.editing import (
    code_for,
    copied,
    find,
    find_nest,
    named,
    nested,
    place_in,
    require_no_jumps,
    require_steady_bounds,
    rewritten,
)
from lanewise.schedule.scratch import Scratch, require_short_sums, restored, saved
from lanewise.schedule.step import LoopId, Loops, Name, Step, forbid, require


@dataclass(frozen=True)
class Lift(Step):
    """Moves a loop out of an imperfect nest. What it carries waits in buffers between its iterations.

        for i:                        for k:
            A                             for i:
            for k: B          ->              A if k is the first, else restore
            C                                 B
                                              C if k is the last, else save

    Where `k` has no iterations, a copy of the nest runs A and C. Legal if the nest's iterations are independent,
    and A makes no check.
    """

    loop: LoopId
    out_of: Loops
    name: Name = "empty"

    def rewrite(self, program: Program) -> Program:
        loop, nest = find(program, self.loop), find_nest(program, self.out_of)
        facts, code, at = program.facts, code_for(program), place_in(nest[-1], loop)
        before, after, memory = nest[-1].body[:at], nest[-1].body[at + 1 :], facts.memory(nest[0].var)
        _check(loop, nest, before, after, program)
        program = paying_for(program, (*before, *after), 2)

        repeated, once = _parted(before, loop)
        live = facts.exposed(loop.var) | facts.live_after(loop.var)
        carried = [var for var in walk.assigned_in((*once, *loop.body)) if var in live]
        require_short_sums(program, loop, carried)
        count = trips(loop)
        scratch = Scratch(code, memory, nest, needed=build.gt(count, 1))
        held = {var: scratch.element(source_name(var), var.type) for var in carried}
        is_first, is_last = (build.eq(position(loop), end) for end in (build.ZERO, build.sub(count, 1)))
        opening = If(is_first, once, tuple(restored(*each) for each in held.items()))
        closing = If(is_last, (*repeated, *after), tuple(saved(*each) for each in held.items()))
        is_needed = not exposed_in(loop.body).isdisjoint(walk.assigned_in(repeated))
        early = _independent_statements(loop.body, once, carried) if _is_pure(once) else 0
        body = (*(repeated if is_needed else ()), *loop.body[:early], opening, *loop.body[early:], closing)
        lifted: Block = (*code.statements, replace(loop, body=nested(nest, body)))
        if not (loop.length[0] if loop.length else build.integer_value(count)):
            lifted = (If(build.gt(count, 0), lifted, copied(nested(nest, (*before, *after)), self.name, code)),)
        return rewritten(scratch.added_to(program), nest[0], lifted)


def _check(loop: For, nest: list[For], before: Block, after: Block, program: Program) -> None:
    facts = program.facts
    for each in (*nest, loop):
        require_no_jumps(each)
        require_steady_bounds(each, facts.memory(nest[0].var))
    for each in nest:
        forbid(facts[each.var].blocker)
        require(not facts[each.var].reductions, "carried-variable", f"{named(each)} has a reduction")
    require(not any(isinstance(stmt, Define) for stmt in before), "local-buffer", "a buffer is made before the loop")
    require(not has_check(before), "checked-index", f"a check stands before {named(loop)}")
    # Later steps trust that no loop carries a dependence between two parameters that may be one array.
    written, others = walk.stored_in(loop.body), by_root((*before, *after))
    is_shared = any(program.in_place.may_be_one(a, b) for a in written for b in others)
    require(not is_shared, "dependence", f"{named(loop)} may write an array that is used beside it by another name")


def _is_pure(block: Block) -> bool:
    return all(isinstance(stmt, Assign | Unpack) for stmt in block)


def _parted(before: Block, loop: For) -> tuple[Block, Block]:
    """The assignments that give the same whenever they run, and so need no buffer; and the other statements."""
    changing = walk.assigned_in(loop.body)
    once = tuple(stmt for stmt in before if not changing.keys().isdisjoint(walk.writes(stmt)))
    repeated = tuple(stmt for stmt in before if changing.keys().isdisjoint(walk.writes(stmt)))
    unsteady, needed = {*changing, *walk.assigned_in(once)}, {*walk.read_in(once), *exposed_in(repeated)}
    is_apart = unsteady.isdisjoint(walk.read_in(repeated)) and (unsteady | needed).isdisjoint(
        walk.assigned_in(repeated)
    )
    return (repeated, once) if is_apart and _is_pure(before) and not walk.stored_in(loop.body) else ((), before)


def _independent_statements(body: Block, once: Block, carried: list[Var]) -> int:
    """How many of the body's first statements can run ahead of the restoring."""
    touched = {*carried, *walk.read_in(once), *walk.assigned_in(once)}
    for at, stmt in enumerate(body):
        used = {*walk.assigned_in((stmt,)), *walk.read_in((stmt,)).intersection(carried)}
        if walk.stored_in((stmt,)) or not touched.isdisjoint(used):
            return at
    return len(body)
