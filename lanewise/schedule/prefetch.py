from collections.abc import Mapping
from dataclasses import dataclass, replace

from lanewise.analysis.access import stride
from lanewise.ir import Block, Call, Effect, Expr, For, Load, Stmt, Var, build, walk
from lanewise.ir.layouts import byte_address
from lanewise.ir.loops import ceil_div, position, trips
from lanewise.program import Program
from lanewise.schedule.budget import size_of
from lanewise.schedule.editing import code_for, find, named, require_steady_bounds, rewritten
from lanewise.schedule.step import Factor, LoopId, Step, require, required

_MOST_HINTS = 16
_LARGEST_START = 100  # operations


@dataclass(frozen=True)
class Prefetch(Step):
    """Starts each iteration with hints for what its loads will read `distance` iterations of `along` later.

        for tile:                         for tile:
            for j: A(b[k, j])     ->          prefetch(b[k + distance, first j])
                                              for j: A(b[k, j])

    With `over`, a loop in which `along` reads the same run of memory again and again, the hints are for the run that
    lies `distance` runs further on, and are spread evenly over all of its iterations.

    A hint cannot fault, so this is legal wherever a load of a parameter moves with `along`.
    """

    loop: LoopId
    along: LoopId
    distance: Factor
    over: LoopId = ""

    def rewrite(self, program: Program) -> Program:
        loop, facts = find(program, self.loop), program.facts
        around = {each.label: each for each in (*facts.around(loop.var), loop)}
        along = required(around.get(self.along), "unknown-loop", f"no loop {self.along!r:.80} is around {named(loop)}")
        if self.over:
            over = required(around.get(self.over), "unknown-loop", f"no loop {self.over!r:.80} is around {named(loop)}")
            return self._spread(program, over, along, loop)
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

    def _spread(self, program: Program, over: For, along: For, loop: For) -> Program:
        nest, code = [*program.facts.around(loop.var), loop], code_for(program)
        labels = [each.label for each in nest]
        between, run = nest[labels.index(over.label) : labels.index(along.label)], nest[labels.index(along.label) :]
        require(between, "unknown-loop", f"{named(over)} is not around {named(along)}")
        memory, inside = program.facts.memory(over.var), {each.var for each in run}
        for each in (over, *run):
            require_steady_bounds(each, memory)
        start = {each.var: each.start for each in (*between, *run)} | {
            along.var: build.add(along.start, build.mul(trips(along), self.distance * along.step))
        }
        done = position(over)
        for each in run:
            done = build.add(build.mul(done, trips(each)), position(each))
        hints: list[Stmt] = []
        for load in dict.fromkeys(part for part in walk.expressions(loop.body) if isinstance(part, Load)):
            step, moving = stride(load, loop.var), walk.variables(load) & memory.changing.keys()
            size = step and build.integer_value(step)
            if not size or size < 0 or over.var in moving or not moving <= start.keys() or moving.isdisjoint(inside):
                continue
            share = ceil_div(build.const(size * load.type.itemsize), build.maximum(trips(over), 1))
            offset = build.mul(done, code.let("rate", share))
            hints += hint_for(load, start, offset) if load.buffer.root in program.kernel.buffers else ()
        require(hints, "no-operand", f"no load moves with {named(along)} alone")
        hinted = replace(loop, body=(*hints[:_MOST_HINTS], *loop.body))
        program = rewritten(program, loop, (hinted,), keeps_dependences=True)
        over = find(program, over.label)
        return rewritten(program, over, (*code.statements, over), keeps_dependences=True)


def hint_for(load: Load, values: Mapping[Var, Expr], offset: Expr = build.ZERO) -> Block:
    """For an address that may lie outside its buffer; none if computing that could fault or hang."""
    address = build.add(byte_address(load, values), offset)
    parts = walk.subexpressions(address)
    is_risky = any(isinstance(part, Load) or (isinstance(part, Call) and not part.callee.builtin) for part in parts)
    return () if is_risky else (Effect("prefetch", (address,)),)
