from collections.abc import Container
from dataclasses import dataclass, replace

from lanewise.analysis.facts import source_name
from lanewise.analysis.reductions import COMBINERS, LONGEST_ONLY_CHAIN, most_updates
from lanewise.ir import Block, Buffer, Expr, For, Store, Var, While, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.loops import advanced, most_trips, quotient, trips, with_steady_bounds
from lanewise.program import Note, Program
from lanewise.schedule.budget import paying_for
from lanewise.schedule.editing import (
    code_for,
    copied,
    find,
    named,
    require_no_buffers,
    require_no_jumps,
    rewritten,
    substituted,
)
from lanewise.schedule.scratch import f32_sums
from lanewise.schedule.step import Copies, LoopId, Step, forbid, require, required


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
            program = _without_padding(program, _indexed_by(loop))
        lead, steady = with_steady_bounds(loop, code.fresh)
        groups, rest = in_groups(steady, self.factor, code)
        near, far = (build.ONE, groups.stop) if self.spread else (build.const(self.factor), build.ONE)
        places = (build.add(build.mul(groups.var, near), build.mul(far, at)) for at in range(self.factor))
        values = [advanced(steady, place) for place in places]
        program = _paying_for(program, loop, values[-1], self.factor)
        body = _copies(loop, values, code)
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
    count = required(build.integer_value(trips(loop)), "varying-bounds", f"the length of {named(loop)} is not known")
    lead, steady = with_steady_bounds(loop, code.fresh)
    program = _paying_for(program, loop, advanced(steady, build.ONE), count)
    body = _copies(loop, [advanced(steady, build.const(at)) for at in range(count)], code)
    program = _without_padding(program, walk.stored_in(walk.outermost(loop.body)))
    note = Note(loop.label, "unroll", "short-loop", "It is short and of known length, so it is written out in full")
    return rewritten(program, loop, (*lead, *body)).noting(note)


def _without_padding(program: Program, buffers: Container[Buffer]) -> Program:
    """A copy may now fill only the start of a row of these buffers, so what follows that is not padding."""
    return program.changed(scratch={each: used for each, used in program.scratch.items() if each not in buffers})


def _indexed_by(loop: For) -> set[Buffer]:
    """The buffers whose rows the loop stores along, itself or through the bounds of the loops in it."""
    moving = {loop.var}
    for inner in walk.every_loop(loop.body):
        if not moving.isdisjoint(walk.reads(inner)):
            moving.add(inner.var)
    stores = (stmt for stmt in walk.statements(loop.body) if isinstance(stmt, Store))
    return {store.buffer for store in stores if not moving.isdisjoint(walk.variables(*store.indices[-1:]))}


def _paying_for(program: Program, loop: For, value: Expr, copies: int) -> Program:
    """`value` is like those that will stand for the loop's variable."""
    program = paying_for(program, walk.substitute_block(loop.body, {loop.var: value}), copies)
    require_short_chains(program, loop, copies)
    return program


def require_short_chains(program: Program, loop: For, copies: int) -> None:
    """The pass that keeps sums accurate flushes them between iterations, and never within straight code."""
    for var in f32_sums(program, loop) if copies > 1 else ():
        reason = f"the sum over {named(loop)} would lose accuracy: split and rfactor it first"
        require(copies * _chained(loop.body, var) <= LONGEST_ONLY_CHAIN, "long-sum", reason)


def _chained(block: Block, var: Var) -> float:
    """The terms that a block adds to a sum. A loop that is too long to be written out is flushed, and counts as one."""
    total = 0.0
    for stmt in block:
        if isinstance(stmt, For | While) and most_updates((stmt,), var) > LONGEST_ONLY_CHAIN:
            total += max(_chained(stmt.body, var), 1)
        elif isinstance(stmt, For):
            total += most_updates((stmt,), var)
        else:
            total += (var in walk.writes(stmt)) + sum(_chained(inner, var) for inner in walk.blocks(stmt))
    return total


def _copies(loop: For, values: list[Expr], code: Code) -> Block:
    copies = (copied(loop.body, f"copy{at}", code) if at else loop.body for at in range(len(values)))
    return tuple(
        stmt for copy, value in zip(copies, values, strict=True) for stmt in substituted(copy, {loop.var: value})
    )
