from dataclasses import dataclass, replace

from lanewise.analysis.facts import Blocker, source_name
from lanewise.analysis.liveness import exposed_in
from lanewise.ir import Assign, Block, Define, For, If, Unpack, Var, build, walk
from lanewise.ir.loops import position, trips
from lanewise.program import Program
from lanewise.schedule.editing import (
    code_for,
    copied,
    find,
    find_nest,
    named,
    nested,
    paying_for,
    require_no_jumps,
    rewritten,
)
from lanewise.schedule.scratch import Scratch, require_short_sums, restored, saved
from lanewise.schedule.step import Blocked, LoopId, Loops, Step, forbid, require


@dataclass(frozen=True)
class Lift(Step):
    """Moves a loop out of an imperfect nest. What it carries waits in buffers between its iterations.

        for i:                        for k:
            A                             for i:
            for k: B          ->              A if k is the first, else restore
            C                                 B
                                              C if k is the last, else save

    Where `k` has no iterations, a copy of the nest runs A and C. Legal if the nest's iterations are independent.
    """

    loop: LoopId
    out_of: Loops

    def rewrite(self, program: Program) -> Program:
        loop, nest, facts, code = (
            find(program, self.loop),
            find_nest(program, self.out_of),
            program.facts,
            code_for(program),
        )
        at = next((at for at, stmt in enumerate(nest[-1].body) if stmt is loop), None)
        if at is None:
            raise Blocked(Blocker("imperfect-nest", f"{named(loop)} is not directly in {named(nest[-1])}"))
        before, after, memory = nest[-1].body[:at], nest[-1].body[at + 1 :], facts.memory(nest[0].var)
        for each in (*nest, loop):
            require_no_jumps(each)
            is_steady = not walk.loads(each.start, each.stop) and all(map(memory.is_invariant, walk.operands(each)))
            require(is_steady, "varying-bounds", f"the bounds of {named(each)} change in the nest")
        for each in nest:
            forbid(facts[each.var].blocker)
            require(not facts[each.var].reductions, "carried-variable", f"{named(each)} has a reduction")
        require(
            not any(isinstance(stmt, Define) for stmt in before), "local-buffer", "a buffer is made before the loop"
        )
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
        if not (loop.length and loop.length[0]):
            lifted = (If(build.gt(count, 0), lifted, copied(nested(nest, (*before, *after)), "empty", code)),)
        return rewritten(scratch.added_to(program), nest[0], lifted)


def _is_pure(block: Block) -> bool:
    return all(isinstance(stmt, Assign | Unpack) for stmt in block)


def _parted(before: Block, loop: For) -> tuple[Block, Block]:
    """The assignments that give the same whenever they run, and so need no buffer; and the other statements."""
    changing = walk.assigned_in(loop.body)
    once = tuple(stmt for stmt in before if not changing.keys().isdisjoint(walk.writes(stmt)))
    repeated = tuple(stmt for stmt in before if changing.keys().isdisjoint(walk.writes(stmt)))
    is_apart = walk.read_in(repeated).isdisjoint(changing) and walk.assigned_in(repeated).keys().isdisjoint(
        (*walk.read_in(once), *exposed_in(repeated))
    )
    return (repeated, once) if is_apart and _is_pure(before) and not walk.stored_in(loop.body) else ((), before)


def _independent_statements(body: Block, once: Block, carried: list[Var]) -> int:
    """How many of the body's first statements can run ahead of the restoring."""
    touched = {*carried, *walk.read_in(once), *walk.assigned_in(once)}
    for at, stmt in enumerate(body):
        if walk.stored_in((stmt,)) or not touched.isdisjoint(
            (*walk.assigned_in((stmt,)), *walk.read_in((stmt,)) & {*carried})
        ):
            return at
    return len(body)
