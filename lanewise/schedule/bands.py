"""What the steps that run sweeps a band of rows at a time share."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from lanewise.analysis.facts import Claim
from lanewise.analysis.sweeps import Sweep
from lanewise.ir import I64, Expr, For, If, Intrinsic, Stmt, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.loops import trips
from lanewise.program import Program

LARGEST_ROW = 1 << 40  # bytes; this only keeps the estimates from wrapping


def team_size(program: Program) -> Expr:
    """The most threads that a call may have."""
    return Intrinsic("max_threads", (), I64) if program.options.threads else build.ONE


def span(code: Code, sweeps: Sequence[Sweep]) -> tuple[Expr, Expr]:
    """The first row of any of them, and the one past the last."""
    first = code.let("first", reduce(build.minimum, dict.fromkeys(each.start for each in sweeps)))
    return first, code.let("end", reduce(build.maximum, dict.fromkeys(each.stop for each in sweeps)))


def clipped(sweep: Sweep, stmt: Stmt, low: Expr, high: Expr) -> Stmt:
    """The sweep's statement, or what has become of it, for just the rows from `low` up to `high`."""
    if sweep.loop and isinstance(stmt, For):
        start, stop = build.maximum(sweep.start, low), build.minimum(sweep.stop, high)
        if stmt.length:
            return replace(stmt, start=start, stop=build.maximum(start, stop), length=(0, stmt.length[1]))
        return replace(stmt, start=start, stop=stop)
    return If(build.all_of([build.le(low, sweep.start), build.lt(sweep.start, high)]), (stmt,), loc=stmt.loc)


def whole_length(loop: For, program: Program) -> Claim:
    """For a loop that does a piece of this one: in an estimate of the work, the pieces add up to the whole."""
    count = trips(program.facts.whole(loop.var))
    return Claim(trips=count if walk.variables(count) <= {*program.kernel.sizes, *program.kernel.scalars} else None)
