"""Finding one's way around a nest of loops."""

from lanewise.analysis.facts import Facts
from lanewise.ir import Block, For, Var, walk


def outermost(block: Block) -> list[For]:
    """The `for` loops of a block that are inside no other."""
    found: list[For] = []
    for stmt in block:
        found += [stmt] if isinstance(stmt, For) else [loop for inner in walk.blocks(stmt) for loop in outermost(inner)]
    return found


def every_loop(block: Block) -> list[For]:
    return [stmt for stmt in walk.statements(block) if isinstance(stmt, For)]


def enclosing(block: Block, around: tuple[For, ...] = ()) -> dict[Var, tuple[For, ...]]:
    """For the variable of each loop, the loops around it, outermost first."""
    found: dict[Var, tuple[For, ...]] = {}
    for loop in outermost(block):
        found |= {loop.var: around} | enclosing(loop.body, (*around, loop))
    return found


def perfect_nest(loop: For, facts: Facts) -> list[For]:
    """`loop` and those directly in it that are independent and whose bounds none of them changes."""
    nest: list[For] = []
    while facts[loop.var].independent and all(
        map(facts.memory((*nest, loop)[0].var).is_invariant, walk.operands(loop))
    ):
        nest.append(loop)
        if len(loop.body) != 1 or not isinstance(loop.body[0], For):
            break
        loop = loop.body[0]
    return nest
