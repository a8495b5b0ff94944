"""Finding one's way around a nest of loops."""

from lanewise.analysis.facts import Facts
from lanewise.ir import Block, For, Var, walk
from lanewise.ir.loops import is_arithmetic
from lanewise.ir.walk import outermost


def enclosing(block: Block, around: tuple[For, ...] = ()) -> dict[Var, tuple[For, ...]]:
    """For the variable of each loop, the loops around it, outermost first."""
    found: dict[Var, tuple[For, ...]] = {}
    for loop in outermost(block):
        found |= {loop.var: around} | enclosing(loop.body, (*around, loop))
    return found


def perfect_nest(loop: For, facts: Facts) -> list[For]:
    """`loop` and those directly in it that are independent and whose bounds can be evaluated ahead of it."""
    nest: list[For] = []
    while facts[loop.var].independent and all(
        map(facts.memory((*nest, loop)[0].var).is_invariant, walk.operands(loop))
    ):
        nest.append(loop)
        if len(loop.body) != 1 or not isinstance(inner := loop.body[0], For):
            break
        if not is_arithmetic(inner.start, inner.stop):
            break
        loop = inner
    return nest
