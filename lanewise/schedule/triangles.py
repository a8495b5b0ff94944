"""The range of a loop whose bounds move with the loops around it: the widest, and the part that they all share."""

from collections.abc import Sequence
from dataclasses import replace

from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import Block, Expr, For, If, build, walk
from lanewise.ir.loops import trips
from lanewise.program import Program
from lanewise.schedule.editing import is_known_ahead, named, require_no_jumps
from lanewise.schedule.step import require


def require_triangles(program: Program, nest: Sequence[For]) -> None:
    """Each bound is steady, or moves by one with a loop around its own. The outermost may count down."""
    facts = program.facts
    memory = facts.memory(nest[0].var)
    # Entry checks keep the bounds that are made of these from wrapping.
    checked = {*facts.sizes, *(each.var for each in facts.around(nest[-1].var))}
    for at, loop in enumerate(nest):
        require_no_jumps(loop)
        require(
            loop.step == 1 or (loop.step, at) == (-1, 0), "varying-bounds", f"{named(loop)} has a step other than 1"
        )
        for bound in walk.operands(loop):
            moving, rest = Polynomial.of(bound).partition(lambda atom: not is_known_ahead(memory, atom))
            is_slope = any(moving.terms in ({(outer.var,): 1}, {(outer.var,): -1}) for outer in nest[:at])
            is_plain = not moving.terms or (is_slope and checked.issuperset(rest.atoms))
            reason = f"a bound of {named(loop)} is not steady, and does not move by one with a loop around it"
            require(is_plain, "varying-bounds", reason)


def is_moving(bound: Expr, loops: Sequence[For]) -> bool:
    return not walk.variables(bound).isdisjoint(loop.var for loop in loops)


def hull(loop: For, over: Sequence[For]) -> For:
    """With every iteration that it has in any iteration of those loops, which must have one."""
    return _ranging(loop, _extreme(loop.start, over, least=True), _extreme(loop.stop, over, least=False))


def core(loop: For, over: Sequence[For]) -> For:
    """With the iterations that it has in all iterations of those loops, which must have one."""
    return _ranging(loop, _extreme(loop.start, over, least=False), _extreme(loop.stop, over, least=True))


def outside(loop: For, shared: For, over: Sequence[For], narrowest: For) -> For | None:
    """The loop without its `core`, or None if that is all of it. No core is shorter than `narrowest`."""
    starts, stops = (is_moving(bound, over) for bound in walk.operands(loop))
    require(not (starts and stops), "varying-bounds", f"both bounds of {named(loop)} move")
    if not (starts or stops):
        return None
    start, stop = (loop.start, shared.start) if starts else (shared.stop, loop.stop)
    least = (Polynomial.of(narrowest.stop) - Polynomial.of(narrowest.start)).constant
    if least is None or least < 0:  # a core may end before it starts
        start = start if starts else build.maximum(start, loop.start)
        stop = build.maximum(build.minimum(stop, loop.stop) if starts else stop, start)
    rest = _ranging(loop, start, stop)
    is_short = not any(is_moving(bound, over[1:]) for bound in walk.operands(loop))
    return replace(rest, length=(0, over[0].length[1])) if over[0].length and is_short else rest


def if_it_runs(loop: For, block: Block) -> Block:
    return block if loop.length and loop.length[0] else (If(build.gt(trips(loop), 0), block),)


def holds(loop: For) -> Expr:
    """That its variable is in its range."""
    return build.all_of([build.le(loop.start, loop.var), build.lt(loop.var, loop.stop)])


def _ranging(loop: For, start: Expr, stop: Expr) -> For:
    return loop if (start, stop) == (loop.start, loop.stop) else replace(loop, start=start, stop=stop, length=None)


def _extreme(bound: Expr, over: Sequence[For], least: bool) -> Expr:
    if not is_moving(bound, over):
        return bound
    value = Polynomial.of(bound)
    for loop in reversed(over):
        if slope := value.terms.get((loop.var,)):
            is_first = (slope * loop.step > 0) == least
            end = Polynomial.of(loop.start) if is_first else Polynomial.of(loop.stop) - loop.step
            value += (end - Polynomial.of(loop.var)) * slope
    return value.expr()
