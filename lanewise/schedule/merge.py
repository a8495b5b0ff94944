from dataclasses import dataclass, replace

from lanewise.analysis.access import Access
from lanewise.analysis.dependences import LoopMemory
from lanewise.analysis.facts import explain
from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import Buffer, Expr, For, build, walk
from lanewise.ir.layouts import map_accesses
from lanewise.ir.loops import trips
from lanewise.program import Note, Program
from lanewise.schedule.editing import code_for, find_nest, named, require_no_jumps, require_steady_bounds, rewritten
from lanewise.schedule.flat_rows import FlatRows
from lanewise.schedule.step import Factor, Loops, Step, forbid, require


@dataclass(frozen=True)
class Merge(Step):
    """Where the inner of two loops has fewer than `below` iterations, it does those of all its rows in one go.

        for r in range(R):                            for r in range(1 if C < below else R):
            for c in range(C): y[r, c] = A    ->          for c in range(R * C if C < below else C): flat[r * C + c] = A

    Legal if the two variables only address rows that follow one another in memory, and neither loop has a dependence.
    """

    loops: Loops
    below: Factor = 256

    def rewrite(self, program: Program) -> Program:
        require(len(self.loops) == 2, "unknown-loop", "two loops are merged")
        (outer, inner), facts, code = find_nest(program, self.loops), program.facts, code_for(program)
        memory, top = facts.memory(outer.var), [*facts.around(outer.var), outer][0]
        for loop in (outer, inner):
            require_no_jumps(loop)
            require_steady_bounds(loop, memory)
            forbid(next(map(explain, facts[loop.var].dependences), None))
        require(not memory.local, "local-buffer", f"each iteration of {named(outer)} makes a buffer or a view")
        flat = FlatRows(code, facts.memory(top.var))
        body = map_accesses(
            inner.body, lambda x: flat.place(x) if x.indices[-1] == inner.var else (x.buffer, x.indices)
        )
        is_one_run = outer.step == inner.step == 1 and _is_one_run(outer, replace(inner, body=body), memory)
        require(is_one_run, "no-operand", f"the rows of {named(outer)} are not one run in each buffer")
        rows, columns = trips(outer), trips(inner)
        is_short = build.lt(columns, self.below)
        stop = build.select(is_short, build.add(inner.start, build.mul(rows, columns)), inner.stop)
        inner = replace(inner, stop=stop, body=body, length=None)
        stop = build.select(is_short, build.add(outer.start, build.minimum(rows, 1)), outer.stop)
        merged = replace(outer, stop=stop, body=(inner,), length=outer.length and (0, outer.length[1]))
        program = rewritten(program, outer, (merged,), keeps_dependences=True)
        program = flat.defined_in(program, top.label)
        note = Note(inner.label, "merge", "short-rows", "Short rows run as one long row", guard=is_short)
        return program.changed(
            scratch={each: used for each, used in program.scratch.items() if each not in memory.by_root}
        ).noting(note)


def _is_one_run(outer: For, inner: For, memory: LoopMemory) -> bool:
    """Whether the two variables occur only in subscripts, which move as far for one row as for all of its columns."""
    both = {outer.var, inner.var}
    columns = Polynomial.of(inner.stop) - Polynomial.of(inner.start)

    def is_even(index: Expr) -> bool:
        value = Polynomial.of(index)
        down, along = value.split(outer.var), value.split(inner.var)
        if not (down and along and all(map(memory.is_invariant, along[0].atoms))):
            return False
        return down[0] == along[0] * columns and both.isdisjoint(walk.variables(*(set(value.atoms) - both)))

    def emptied(access: Access) -> tuple[Buffer, tuple[Expr, ...]]:
        return access.buffer, tuple(build.ZERO if is_even(index) else index for index in access.indices)

    return both.isdisjoint(walk.read_in(map_accesses(inner.body, emptied)))
