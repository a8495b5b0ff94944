from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import Literal

from lanewise.analysis.facts import source_name
from lanewise.analysis.reductions import COMBINERS
from lanewise.ir import Assign, Block, Break, Continue, Define, Expr, For, Stmt, Store, Var, While, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.layouts import renamed
from lanewise.ir.loops import advanced, ceil_div, is_aside, trips, with_steady_bounds
from lanewise.ir.walk import exits
from lanewise.program import Note, Program
from lanewise.schedule.budget import paying_for
from lanewise.schedule.editing import (
    code_for,
    copied,
    find,
    may_change,
    named,
    require_no_buffers,
    require_no_jumps,
    rewritten,
)
from lanewise.schedule.step import Copies, LoopId, Step, forbid, require
from lanewise.schedule.unroll import in_groups, require_short_chains


@dataclass(frozen=True)
class Jam(Step):
    """Unroll-and-jam: `factor` iterations run through their inner loops together.

        for i:                        for i in steps of 2:
            for k: A(i, k)    ->          for k: A(i, k); A(i + 1, k)

    The iterations that are left run in a loop `i@rest`, or, with the tail "repeat", in a last group that repeats the
    last of them. Legal if the iterations may run in any order; to repeat one, it must not read what the loop writes.
    """

    loop: LoopId
    factor: Copies
    tail: Literal["loop", "repeat"] = "loop"

    def rewrite(self, program: Program) -> Program:
        loop, code = find(program, self.loop), code_for(program)
        shared = self._accumulators(loop, program)
        program = paying_for(program, loop.body, self.factor)
        require_short_chains(program, loop, self.factor)
        lead, steady = with_steady_bounds(loop, code.fresh)
        groups, rest = in_groups(steady, self.factor, code)
        places: list[Expr] = [build.add(build.mul(groups.var, self.factor), at) for at in range(self.factor)]
        if self.tail == "repeat" and rest:
            last = build.sub(trips(steady), 1)
            groups, rest = replace(groups, stop=ceil_div(trips(steady), self.factor), length=None), ()
            places[1:] = [build.minimum(place, last) for place in places[1:]]
        own = _dependent(loop.body, dict.fromkeys([loop.var, *shared]))
        inner = {each.var for each in walk.every_loop(loop.body)}  # `copied` renames those that need it
        private = [var for var in own if var not in shared and var not in inner]
        names = [{var: code.fresh(source_name(var), var.type) for var in private} for _ in places]
        indices = (Assign(each[loop.var], advanced(steady, place)) for each, place in zip(names, places, strict=True))
        body = (*indices, *_together(loop.body, [renamed(loop.body, each) for each in names], own, code))
        result = rewritten(program, loop, (*lead, replace(groups, body=body), *rest), keeps_dependences=True)
        result.facts.note_copy(rest, of=loop, before=program.facts)
        return result.noting(self._note(loop, program))

    def _accumulators(self, loop: For, program: Program) -> set[Var]:
        """Checks the step, and gives the variables that the iterations share."""
        known, memory = program.facts[loop.var], program.facts.memory(loop.var)
        forbid(known.blocker)
        require_no_jumps(loop)
        require_no_buffers(loop, loop.body)
        nested = walk.assigned_in(walk.outermost(loop.body))
        for each in known.reductions:
            is_plain = each.kind in COMBINERS and each.var not in nested and self.tail == "loop"
            require(is_plain, "carried-variable", f"the iterations of {named(loop)} share `{source_name(each.var)}`")
        if self.tail == "repeat":
            is_read = may_change(walk.expressions(loop.body), memory.written, program.in_place)
            require(not is_read, "dependence", f"{named(loop)} reads what it writes, so no iteration can be repeated")
        return {each.var for each in known.reductions}

    def _note(self, loop: For, program: Program) -> Note:
        around = [*program.facts.around(loop.var), loop]
        if self.tail == "loop":
            reason = f"{self.factor} iterations run together, and share the vectors that their inner loops load"
            return Note(
                loop.label, "unroll-and-jam", "shared-loads", reason, {"factor": self.factor}, shown_by="vector"
            )
        ids = {each.label for each in around}
        others = (note.guard for note in program.log if note.kind == "specialize" and note.loop in ids)
        guard = build.negation(build.any_of(filter(None, others)))
        reason = f"The nest is a product: it accumulates in register tiles of {self.factor} rows"
        note = Note(loop.label, "tile", "contraction", reason, {"rows": self.factor}, guard=guard, shown_by="vector")
        return replace(note, is_aside=all(map(is_aside, walk.every_loop(loop.body))))


def _together(block: Block, copies: Sequence[Block], own: dict[Var, None], code: Code) -> Iterator[Stmt]:
    def is_own_value(row: Sequence[Stmt]) -> bool:
        return isinstance(row[0], Assign) and _differs(row[0], own)

    for are_values, rows in groupby(zip(block, *copies, strict=True), is_own_value):
        if are_values:  # one copy after the other, so that the operands of only one need registers
            yield from chain(*list(zip(*rows, strict=True))[1:])
        else:
            yield from (stmt for row in rows for stmt in _as_one(row[0], row[1:], own, code))


def _as_one(stmt: Stmt, twins: Sequence[Stmt], own: dict[Var, None], code: Code) -> Iterator[Stmt]:
    if isinstance(stmt, Store) and _differs(stmt, own):
        # All values first: with no store between them, loads that the copies share are made once.
        stores = {code.fresh("value", stmt.value.type): each for each in twins if isinstance(each, Store)}
        yield from (Assign(value, each.value) for value, each in stores.items())
        yield from (replace(each, value=value) for value, each in stores.items())
    elif isinstance(stmt, Define):  # a view of a view that differs is another buffer, even with the same layout
        yield from dict.fromkeys(twins)
    elif _differs(stmt, own):
        yield twins[0]
        yield from (copied((each,), f"copy{at}", code)[0] for at, each in enumerate(twins) if at)
    else:
        sides = zip(walk.blocks(stmt), *map(walk.blocks, twins), strict=True)
        merged = [tuple(_together(side, others, own, code)) for side, *others in sides]
        yield _with_blocks(twins[0], merged)


def _with_blocks(stmt: Stmt, blocks: Sequence[Block]) -> Stmt:
    pending = iter(blocks)
    return walk.map_blocks(stmt, lambda _: next(pending))


def _differs(stmt: Stmt, own: dict[Var, None]) -> bool:
    """Whether each iteration needs its own copy of the whole statement."""
    if not (walk.reads(stmt).isdisjoint(own) and own.keys().isdisjoint(walk.writes(stmt))):
        return True
    return isinstance(stmt, For | While) and _leaves_apart(stmt.body, own)


def _leaves_apart(block: Block, own: dict[Var, None]) -> bool:
    """Whether the iterations could disagree on a `break` or `continue` of the loop with this body."""
    return any(
        (exits((stmt,), Break) or exits((stmt,), Continue))
        and (_differs(stmt, own) or any(_leaves_apart(inner, own) for inner in walk.blocks(stmt)))
        for stmt in block
    )


def _dependent(body: Block, own: dict[Var, None]) -> dict[Var, None]:
    """The variables whose values differ from one iteration to the next."""
    known = 0

    def visit(block: Block) -> None:
        for stmt in block:
            if _differs(stmt, own):
                own.update(walk.assigned_in([stmt]))
            else:
                for inner in walk.blocks(stmt):
                    visit(inner)

    while known < len(own):
        known = len(own)
        visit(body)
    return own
