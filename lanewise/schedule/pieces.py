"""Cutting a loop's range in three, at places that depend on the call."""

from dataclasses import replace

from lanewise.analysis.costs import value_at
from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import Expr, For, Var, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.loops import advanced, trips
from lanewise.program import Program

_LONG, _SHORT = 1 << 20, 3
_LARGEST_BOUND = 150  # operations; a larger one is put in a variable, which the analyses cannot see into


def in_pieces(code: Code, loop: For, first: Expr, end: Expr) -> tuple[For, For, For]:
    """The iterations before number `first`, those up to `end`, and the rest. The two lie in order within the range."""
    bounds = advanced(loop, first), advanced(loop, end)
    low, high = (code.let("cut", x) if len(walk.subexpressions(x)) > _LARGEST_BOUND else x for x in bounds)
    loop = replace(loop, length=loop.length and (0, loop.length[1]))
    return replace(loop, stop=low), replace(loop, start=low, stop=high), replace(loop, start=high)


def by_position(value: Expr, loop: For) -> Polynomial:
    """With the loop's variable counting its iterations from 0."""
    return Polynomial.of(walk.substitute(value, {loop.var: advanced(loop, loop.var)}))


def likely_values(program: Program, loop: For) -> dict[Var, Expr]:
    """Those that tell a loop's edges from its interior: it is long, its inner loops short, and offsets small."""
    own = walk.variables(*(trips(each) for each in (*program.facts.around(loop.var), loop)))
    inner = walk.variables(*map(trips, walk.every_loop(loop.body))) - own
    long = (set(program.kernel.sizes) - inner) | (
        walk.variables(loop.stop) if not own & set(program.kernel.sizes) else set()
    )
    values: dict[Var, Expr] = {}
    for var in (each for each in walk.read_in((loop,)) | own if each.type.is_integer):
        guess = _LONG if var in long else _SHORT if var in inner else 1
        values[var] = build.const(program.options.sizes.get(var.name, guess), var.type)
    for outer in program.facts.around(loop.var):
        values[outer.var] = build.const(value_at(build.floordiv(build.add(outer.start, outer.stop), 2), values) or 0)
    return values
