from dataclasses import dataclass, replace

from lanewise.analysis.costs import value_at
from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import Expr, For, build
from lanewise.ir.loops import trips
from lanewise.program import Note, Program
from lanewise.schedule.budget import paying_for
from lanewise.schedule.editing import (
    code_for,
    copied,
    find,
    is_known_ahead,
    named,
    require_no_break,
    require_steady_bounds,
    rewritten,
)
from lanewise.schedule.pieces import by_position, in_pieces, likely_values
from lanewise.schedule.step import LoopId, Step, required


@dataclass(frozen=True)
class Cut(Step):
    """Cuts a loop at the iteration where two of its accesses cross, so that neither side carries their dependence.

        for i in range(N): x[i] += x[k]      ->      for i in range(k): x[i] += x[k]
                                                     x[k] += x[k]                          # i@crossing
                                                     for i in range(k + 1, N): x[i] += x[k]

    The side that is likely the shorter is i@side. Legal unless the loop has a `break`.
    """

    loop: LoopId

    def rewrite(self, program: Program) -> Program:
        loop, code = find(program, self.loop), code_for(program)
        require_no_break(loop)
        require_steady_bounds(loop, program.facts.memory(loop.var))
        place = required(_crossing(loop, program), "no-edge", f"no two accesses of {named(loop)} cross")
        total, likely = trips(loop), likely_values(program, loop)
        if loop.step == 1:  # clamped before any arithmetic, which could wrap
            at = (Polynomial.of(place) + Polynomial.of(loop.start)).expr()
            first = build.sub(
                build.minimum(build.maximum(at, loop.start), build.maximum(loop.stop, loop.start)), loop.start
            )
        else:
            first = build.minimum(build.maximum(place, 0), total)
        before, middle, after = in_pieces(code, loop, first, build.minimum(build.add(first, 1), total))
        crossing = copied((replace(middle, length=(0, 1)),), "crossing", code)
        if 2 * (value_at(first, likely) or 0) < (value_at(total, likely) or 0):
            block = (*(() if place == build.ZERO else copied((before,), "side", code)), *crossing, after)
        else:
            block = (before, *crossing, *copied((after,), "side", code))
        note = Note(loop.label, "peel", "crossing", "It is cut where two accesses cross, which leaves no dependence")
        return rewritten(paying_for(program, (loop,), 2), loop, (*code.statements, *block)).noting(note)


def _crossing(loop: For, program: Program) -> Expr | None:
    """The number of the iteration in which two dependent accesses, of different strides, come closest."""
    memory = program.facts.memory(loop.var)
    for each in program.facts[loop.var].dependences:
        pairs = (
            zip(each.source.indices, each.sink.indices, strict=True) if each.source.buffer is each.sink.buffer else ()
        )
        for a, b in pairs:
            parts = (by_position(a, loop) - by_position(b, loop)).split(loop.var)
            if parts and (pace := parts[0].constant) and is_known_ahead(memory, *parts[1].atoms):
                return build.floordiv((parts[1] * (-1 if pace > 0 else 1)).expr(), abs(pace))
    return None
