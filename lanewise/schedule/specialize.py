from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, TypeAlias

from annotated_types import MaxLen

from lanewise.ir import Block, Expr, For, If, build, walk
from lanewise.ir.loops import is_arithmetic, trips
from lanewise.program import Note, Program
from lanewise.schedule.budget import paying_for
from lanewise.schedule.editing import code_for, copied, find, look_up, named, rewritten
from lanewise.schedule.step import Count, LoopId, Name, Step, Value, require


@dataclass(frozen=True)
class Length(Value):
    """A condition on how many iterations a loop has in all, however it has been split or shared."""

    loop: LoopId
    at_least: Count = 0
    at_most: Count | None = None


Lengths: TypeAlias = Annotated[tuple[Length, ...], MaxLen(8)]


def condition_at(place: For, lengths: Sequence[Length], program: Program) -> Expr:
    """That all the conditions hold, in terms of what is known ahead of a loop."""
    kernel, facts, conditions = program.kernel, program.facts, list[Expr]()
    known = {*kernel.sizes, *kernel.scalars, *(loop.var for loop in facts.around(place.var))}
    for each in lengths:
        loop = look_up(program, each.loop)
        count = trips(facts.whole(loop.var))
        is_own = loop is place and count == trips(loop)
        is_known = is_own or (walk.variables(count) <= known and is_arithmetic(count))
        require(is_known, "varying-bounds", f"the length of {named(loop)} is not known ahead of {named(place)}")
        conditions += [build.ge(count, each.at_least)] if each.at_least else []
        conditions += [] if each.at_most is None else [build.le(count, each.at_most)]
    return build.all_of(conditions)


def guarded(
    program: Program, loop: For, condition: Expr, block: Block, name: str, keeps_dependences: bool = False
) -> Program:
    """Puts a block in a loop's place. Where the condition fails, a copy of the loop with this `name` runs."""
    if condition != build.TRUE:
        program = paying_for(program, (loop,), 1)
        block = (If(condition, block, copied((loop,), name, code_for(program, name)), loop.loc),)
    return program if block[0] is loop else rewritten(program, loop, block, keeps_dependences)


@dataclass(frozen=True)
class Specialize(Step):
    """Gives some calls a copy of a loop, which later steps can treat differently. The loop itself takes the others.

        for i: A      ->      if all of `when`:
                                  for i: A      # i@name
                              else:
                                  for i: A

    Legal if the lengths are known where the loop starts, and not yet when compiling.
    """

    loop: LoopId
    when: Lengths
    name: Name = "special"

    def rewrite(self, program: Program) -> Program:
        loop, code = find(program, self.loop), code_for(program)
        condition = condition_at(loop, self.when, program)
        require(build.integer_value(condition) is None, "known-condition", "the condition is known when compiling")
        program = paying_for(program, (loop,), 1)
        branch = If(condition, copied((loop,), self.name, code), (loop,), loop.loc)
        reason = "Calls at some sizes take code of their own"
        note = Note(loop.label, "specialize", "by-length", reason, guard=condition)
        if not is_arithmetic(condition):  # a guard is a condition on the call
            note = Note(loop.label, "specialize", "by-length", "Rows of some lengths take code of their own")
        return rewritten(program, loop, (branch,), keeps_dependences=True).noting(note)
