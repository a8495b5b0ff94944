"""Finding one's way around a nest of loops."""

from lanewise.analysis.facts import Facts
from lanewise.ir import Assign, Block, For, Stmt, Unpack, Var, While, walk
from lanewise.ir.loops import is_arithmetic


def are_assignments(block: Block) -> bool:
    return all(isinstance(stmt, Assign | Unpack) for stmt in block)


def nest_depth(stmt: Stmt) -> int:
    """The most loops that lie one inside another in it, itself included."""
    inside = (nest_depth(each) for block in walk.blocks(stmt) for each in block)
    return isinstance(stmt, For | While) + max(inside, default=0)


def loop_chain(loop: For) -> list[For]:
    """The loop and those in it that each end the one before, after nothing but assignments."""
    nest = [loop]
    while (body := nest[-1].body) and isinstance(body[-1], For) and are_assignments(body[:-1]):
        nest.append(body[-1])
    return nest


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


def moving_with(loop: For, body: Block) -> set[Var]:
    """The variables of straight code whose values depend on the loop's."""
    moving = {loop.var}
    for stmt in body:
        moving |= set() if moving.isdisjoint(walk.reads(stmt)) else set(walk.writes(stmt))
    return moving
