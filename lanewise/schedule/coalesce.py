from dataclasses import dataclass, replace

from lanewise.analysis.access import Access
from lanewise.analysis.facts import source_name
from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import Buffer, Expr, For, Opcode, build, walk
from lanewise.ir.layouts import map_accesses
from lanewise.ir.loops import trips
from lanewise.program import Note, Program
from lanewise.schedule.editing import (
    code_for,
    find_nest,
    named,
    require_no_break,
    require_steady_bounds,
    rewritten,
    substituted,
)
from lanewise.schedule.flat_rows import FlatRows
from lanewise.schedule.step import Loops, Step, require


@dataclass(frozen=True)
class Coalesce(Step):
    """Makes one loop of two, with the inner id. The iterations keep their order.

        for i in range(H):                               for j in range(H * W):
            for j in range(W):                  ->           flat_y[j] = x[j // W + 1, j % W]
                y[i, j] = x[i + 1, j]

    An access that walks whole, dense rows needs no division. Legal if the nest is rectangular and has steps of 1.
    """

    loops: Loops

    def rewrite(self, program: Program) -> Program:
        require(len(self.loops) == 2, "unknown-loop", "two loops are coalesced")
        (outer, inner), facts, code = find_nest(program, self.loops), program.facts, code_for(program)
        memory, around = facts.memory(outer.var), facts.around(outer.var)
        for loop in (outer, inner):
            require_no_break(loop)
            require_steady_bounds(loop, memory)
            require(loop.step == 1, "varying-bounds", f"{named(loop)} has a step other than 1")
        var, columns = code.fresh(source_name(inner.var)), _length(inner, program)
        flat = FlatRows(code, facts.memory([*around, outer][0].var))

        def joined(index: Expr) -> Expr:
            down = Polynomial.of(index).split(outer.var)
            along = down and down[1].split(inner.var)
            if not (down and along and along[0].terms and along[0] * Polynomial.of(columns) == down[0]):
                return index
            if not walk.variables(*along[0].atoms, *along[1].atoms).isdisjoint((outer.var, inner.var)):
                return index
            first = build.add(build.mul(outer.start, columns), inner.start)
            return (along[0] * Polynomial.of(build.add(first, var)) + along[1]).expr()

        def flattened(access: Access) -> tuple[Buffer, tuple[Expr, ...]]:
            walks_rows = access.indices[-2:] == (outer.var, inner.var) and access.buffer not in program.scratch
            if not walks_rows or (inner.start, inner.stop) != (build.ZERO, access.buffer.shape[-1]):
                return access.buffer, tuple(map(joined, access.indices))
            view, indices = flat.place(access)
            is_flat = view is not access.buffer
            return view, (*indices[:-1], build.add(build.mul(outer.start, columns), var)) if is_flat else indices

        by = build.maximum(columns, 1)  # so that the division can be made ahead of a loop that does not run
        values = {
            outer.var: build.add(outer.start, build.op(Opcode.QUOT, var, by)),
            inner.var: build.add(inner.start, build.op(Opcode.REM, var, by)),
        }
        body = substituted(map_accesses(inner.body, flattened), values)
        whole = replace(inner, var=var, start=build.ZERO, stop=build.mul(_length(outer, program), columns), length=None)
        program = rewritten(program, outer, (replace(whole, body=body),))
        program = flat.defined_in(program, [*around, inner][0].label)
        reason = f"It runs as one loop with that over `{source_name(inner.var)}`"
        return program.noting(Note(outer.label, "merge", "coalesced", reason, {"into": inner.label}))


def _length(loop: For, program: Program) -> Expr:
    length = Polynomial.of(loop.stop) - Polynomial.of(loop.start)
    return length.expr() if program.ranges.is_nonnegative(length) else trips(loop)
