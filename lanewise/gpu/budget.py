"""How much compile time each nest may take. A device compiler needs about a third of a second for a loop's variants."""

from collections.abc import Iterable, Iterator
from enum import IntEnum

from lanewise import ir
from lanewise.analysis.facts import Facts
from lanewise.ir import walk
from lanewise.ir.loops import source_id


class Effort(IntEnum):
    LEAN = 0  # one kernel for each launch, with nothing unrolled and no wide access
    TWO_WIDTHS = 1  # the widest, and one element at a time
    ALL_WIDTHS = 2


MOST_IN_A_NEST = 40
# The loops of a whole kernel that get an effort or a greater one.
MOST_LOOPS = {Effort.ALL_WIDTHS: 40, Effort.TWO_WIDTHS: 96}


class Budget:
    """The deepest nests are served first, since they are likely to do the most work, and then the earliest."""

    def __init__(self, facts: Facts) -> None:
        self._efforts: dict[str, Effort] = {}
        spent = 0
        for nest in sorted(_nests(facts.block, facts), key=lambda nest: -_depth(nest)):
            loops, effort = walk.every_loop((nest,)), Effort.LEAN
            if len(loops) <= MOST_IN_A_NEST:
                effort = max((each for each, most in MOST_LOOPS.items() if spent + len(loops) <= most), default=effort)
            spent += len(loops) if effort else 0
            self._efforts |= {loop.label: effort for loop in loops}

    def effort(self, code: Iterable[ir.Stmt]) -> Effort:
        """For one launch. A loop that the lowering has made counts with the one that it was made from."""
        labels = [loop.label for loop in walk.every_loop(tuple(code))]
        found = (self._efforts.get(label, self._efforts.get(source_id(label))) for label in labels)
        return min((each for each in found if each is not None), default=Effort.ALL_WIDTHS)


def _nests(block: ir.Block, facts: Facts) -> Iterator[ir.For]:
    """A serial loop around others, such as one over time steps, does not make them one nest."""
    for loop in walk.outermost(block):
        if walk.outermost(loop.body) and not facts[loop.var].parallel:
            yield from _nests(loop.body, facts)
        else:
            yield loop


def _depth(loop: ir.For) -> int:
    return 1 + max(map(_depth, walk.outermost(loop.body)), default=0)
