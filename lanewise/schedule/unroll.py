from dataclasses import dataclass, replace

from lanewise.analysis.facts import source_name
from lanewise.analysis.reductions import COMBINERS
from lanewise.ir import Block, Expr, For, build
from lanewise.ir.builder import Code
from lanewise.ir.loops import advanced, most_trips, quotient, trips, with_steady_bounds
from lanewise.program import Note, Program
from lanewise.schedule.editing import (
    code_for,
    copied,
    find,
    named,
    paying_for,
    require_no_buffers,
    require_no_jumps,
    rewritten,
    substituted,
)
from lanewise.schedule.step import Copies, LoopId, Step, forbid, require


@dataclass(frozen=True)
class Unroll(Step):
    """Writes out `factor` iterations at a time, or with no factor, a whole loop of known length.

        for i in range(N): A(i)      ->      for group in range(N // 2): A(2 * group); A(2 * group + 1)
                                             for i in range(N // 2 * 2, N): A(i)      # i@rest

    With `spread`, a group's iterations lie `N // factor` apart, so each continues a stream of its own. That is legal if
    they may run in any order.
    """

    loop: LoopId
    factor: Copies | None = None
    spread: bool = False

    def rewrite(self, program: Program) -> Program:
        loop, code = find(program, self.loop), code_for(program)
        require_no_jumps(loop)
        require_no_buffers(loop, loop.body)
        if self.factor is None:
            return _in_full(program, loop, code)
        if self.spread:
            known = program.facts[loop.var]
            forbid(known.blocker)
            is_free = all(each.kind in COMBINERS for each in known.reductions)
            require(is_free, "carried-variable", f"the result of {named(loop)} depends on the order of its iterations")
        program = paying_for(program, loop.body, self.factor)
        lead, steady = with_steady_bounds(loop, code.fresh)
        groups, rest = in_groups(steady, self.factor, code)
        near, far = (build.ONE, groups.stop) if self.spread else (build.const(self.factor), build.ONE)
        places = (build.add(build.mul(groups.var, near), build.mul(far, at)) for at in range(self.factor))
        body = _copies(loop, [advanced(steady, place) for place in places], code)
        return rewritten(program, loop, (*lead, replace(groups, body=body), *rest))


def in_groups(loop: For, factor: int, code: Code) -> tuple[For, Block]:
    """A loop that counts whole groups of iterations, with no body yet, and one for the iterations that are left."""
    total, most = trips(loop), most_trips(loop)
    count, known = quotient(total, factor), build.integer_value(total)
    length = (0, int(most) // factor) if loop.length and most >= factor else None
    groups = For(code.fresh(source_name(loop.var)), build.ZERO, count, 1, (), loop.label, loop.loc, length)
    if factor == 1 or (known is not None and known % factor == 0):
        return groups, ()
    start, stop = (advanced(loop, done) for done in (build.mul(count, factor), total))
    return groups, copied((replace(loop, start=start, stop=stop, length=(0, factor - 1)),), "rest", code)


def _in_full(program: Program, loop: For, code: Code) -> Program:
    count = build.integer_value(trips(loop))
    require(count is not None, "varying-bounds", f"the length of {named(loop)} is not known")
    program = paying_for(program, loop.body, count or 0)
    lead, steady = with_steady_bounds(loop, code.fresh)
    body = _copies(loop, [advanced(steady, build.const(at)) for at in range(count or 0)], code)
    note = Note(loop.label, "unroll", "short-loop", "It is short and of known length, so it is written out in full")
    return rewritten(program, loop, (*lead, *body)).noting(note)


def _copies(loop: For, values: list[Expr], code: Code) -> Block:
    copies = (copied(loop.body, f"copy{at}", code) if at else loop.body for at in range(len(values)))
    return tuple(
        stmt for copy, value in zip(copies, values, strict=True) for stmt in substituted(copy, {loop.var: value})
    )
