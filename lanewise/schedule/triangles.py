"""The range of a loop whose bounds move with the loops around it: the widest, and the part that they all share."""

from collections.abc import Sequence
from dataclasses import replace

from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import Expr, For, build, walk
from lanewise.program import Program
from lanewise.schedule.editing import is_known_ahead, named, require_no_jumps
from lanewise.schedule.step import require


def require_triangles(program: Program, nest: Sequence[For]) -> None:
    """Each bound is steady, or moves by one with a loop of the nest that stands around its own."""
    facts = program.facts
    memory = facts.memory(nest[0].var)
    # Entry checks keep the bounds that are made of these from wrapping.
    checked = {*facts.sizes, *(each.var for each in facts.around(nest[-1].var))}
    for at, loop in enumerate(nest):
        require_no_jumps(loop)
        require(loop.step == 1, "varying-bounds", f"{named(loop)} has a step other than 1")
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


def outside(loop: For, shared: For, over: Sequence[For]) -> For | None:
    """The loop without its `core`. None if that is all of it."""
    starts, stops = (is_moving(bound, over) for bound in walk.operands(loop))
    require(not (starts and stops), "varying-bounds", f"both bounds of {named(loop)} move")
    if not (starts or stops):
        return None
    if starts:
        rest = _ranging(loop, loop.start, build.maximum(build.minimum(shared.start, loop.stop), loop.start))
    else:
        rest = _ranging(loop, start := build.maximum(shared.stop, loop.start), build.maximum(loop.stop, start))
    is_short = not any(is_moving(bound, over[1:]) for bound in walk.operands(loop))
    return replace(rest, length=(0, over[0].length[1])) if over[0].length and is_short else rest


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
            end = Polynomial.of(loop.start) if (slope > 0) == least else Polynomial.of(loop.stop) - 1
            value += (end - Polynomial.of(loop.var)) * slope
    return value.expr()
