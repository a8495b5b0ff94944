from collections.abc import Mapping
from dataclasses import dataclass, replace

from lanewise.ir import Block, Call, Effect, Expr, Load, Var, build, walk
from lanewise.ir.layouts import byte_address
from lanewise.program import Program
from lanewise.schedule.editing import find, named, rewritten
from lanewise.schedule.step import Factor, LoopId, Step, require

_MOST_HINTS = 16


@dataclass(frozen=True)
class Prefetch(Step):
    """Starts each iteration with hints for what its loads will read `distance` iterations of `along` later.

        for tile:                         for tile:
            for j: A(b[k, j])     ->          prefetch(b[k + distance, first j])
                                              for j: A(b[k, j])

    Always legal: a hint cannot fault.
    """

    loop: LoopId
    along: LoopId
    distance: Factor

    def rewrite(self, program: Program) -> Program:
        loop, facts = find(program, self.loop), program.facts
        along = next((each for each in (*facts.around(loop.var), loop) if each.label == self.along), None)
        require(along, "unknown-loop", f"the loop {self.along!r:.80} is not around {named(loop)}")
        assert along
        values: dict[Var, Expr] = {along.var: build.add(along.var, self.distance * along.step)}
        for inner in walk.every_loop(loop.body):
            values[inner.var] = walk.substitute(inner.start, values)
        changing = walk.assigned_in(loop.body)
        loads = dict.fromkeys(part for part in walk.expressions(loop.body) if isinstance(part, Load))
        moving = (
            load for load in loads if along.var in walk.variables(load) and load.buffer.root in program.kernel.buffers
        )
        hints = [hint for load in moving for hint in hint_for(load, values) if walk.reads(hint).isdisjoint(changing)]
        require(hints, "no-operand", f"no load moves with {named(along)}")
        return rewritten(
            program, loop, (replace(loop, body=(*hints[:_MOST_HINTS], *loop.body)),), keeps_dependences=True
        )


def hint_for(load: Load, values: Mapping[Var, Expr]) -> Block:
    """For an address that may lie outside its buffer; none if computing that could fault or hang."""
    address = byte_address(load, values)
    parts = walk.subexpressions(address)
    is_risky = any(isinstance(part, Load) or (isinstance(part, Call) and not part.callee.builtin) for part in parts)
    return () if is_risky else (Effect("prefetch", (address,)),)
