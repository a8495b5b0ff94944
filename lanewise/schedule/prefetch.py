from collections.abc import Mapping
from dataclasses import dataclass, replace

from lanewise.ir import Block, Call, Effect, Expr, Load, Var, build, walk
from lanewise.ir.layouts import byte_address
from lanewise.program import Program
from lanewise.schedule.budget import size_of
from lanewise.schedule.editing import find, named, rewritten
from lanewise.schedule.step import Factor, LoopId, Step, require, required

_MOST_HINTS = 16
_LARGEST_START = 100  # operations


@dataclass(frozen=True)
class Prefetch(Step):
    """Starts each iteration with hints for what its loads will read `distance` iterations of `along` later.

        for tile:                         for tile:
            for j: A(b[k, j])     ->          prefetch(b[k + distance, first j])
                                              for j: A(b[k, j])

    A hint cannot fault, so this is legal wherever a load of a parameter moves with `along`.
    """

    loop: LoopId
    along: LoopId
    distance: Factor

    def rewrite(self, program: Program) -> Program:
        loop, facts = find(program, self.loop), program.facts
        around = {each.label: each for each in (*facts.around(loop.var), loop)}
        along = required(around.get(self.along), "unknown-loop", f"no loop {self.along!r:.80} is around {named(loop)}")
        values: dict[Var, Expr] = {along.var: build.add(along.var, self.distance * along.step)}
        for inner in walk.every_loop(loop.body):
            start = walk.substitute(inner.start, values)
            if size_of(start, limit=_LARGEST_START).operations <= _LARGEST_START:  # each loop of a nest may double it
                values[inner.var] = start
        changing = walk.assigned_in(loop.body)
        loads = dict.fromkeys(part for part in walk.expressions(loop.body) if isinstance(part, Load))
        moving = (
            load for load in loads if along.var in walk.variables(load) and load.buffer.root in program.kernel.buffers
        )
        hints = [hint for load in moving for hint in hint_for(load, values) if walk.reads(hint).isdisjoint(changing)]
        require(hints, "no-operand", f"no load moves with {named(along)}")
        hinted = replace(loop, body=(*hints[:_MOST_HINTS], *loop.body))
        return rewritten(program, loop, (hinted,), keeps_dependences=True)


def hint_for(load: Load, values: Mapping[Var, Expr]) -> Block:
    """For an address that may lie outside its buffer; none if computing that could fault or hang."""
    address = byte_address(load, values)
    parts = walk.subexpressions(address)
    is_risky = any(isinstance(part, Load) or (isinstance(part, Call) and not part.callee.builtin) for part in parts)
    return () if is_risky else (Effect("prefetch", (address,)),)
