from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Annotated

from annotated_types import MaxLen

from lanewise.analysis.access import by_root
from lanewise.analysis.facts import source_name
from lanewise.analysis.graph import memory_edges, shared_variables
from lanewise.analysis.in_place import NO_PAIRS, InPlace
from lanewise.analysis.lockstep import are_apart
from lanewise.ir import Buffer, Define, For, walk
from lanewise.program import Note, Program
from lanewise.schedule.editing import find, named, require_no_checks, require_no_jumps
from lanewise.schedule.specialize import guarded
from lanewise.schedule.step import Count, LoopId, Name, Step, require

MOST_PERMUTED = 32


@dataclass(frozen=True)
class Permute(Step):
    """Puts a loop's statements, numbered from 0, in this order, so that its dependences run forwards.

        for i: z[i] = y[i - 1]; y[i] = A      ->      for i: y[i] = A; z[i] = y[i - 1]

    Legal unless two statements that change places touch one variable or element in one iteration. Where they would if
    two parameters were one array, such calls run a copy of the loop, i@name.
    """

    loop: LoopId
    order: Annotated[tuple[Count, ...], MaxLen(MOST_PERMUTED)]
    name: Name = "aliased"

    def rewrite(self, program: Program) -> Program:
        loop, place = find(program, self.loop), {old: new for new, old in enumerate(self.order)}
        is_whole = sorted(self.order) == list(range(len(loop.body)))
        require(is_whole, "bad-cut", f"`order` must list each of the {len(loop.body)} statements of {named(loop)} once")
        require_no_jumps(loop)
        require_no_checks(loop)
        require(not any(isinstance(stmt, Define) for stmt in loop.body), "local-buffer", "a buffer is made in the loop")
        swapped = [(a, b) for a, b in combinations(range(len(place)), 2) if place[a] > place[b]]
        for edge in shared_variables(loop):
            reason = f"two statements that would change places share `{source_name(edge.through)}`"
            require((edge.source, edge.sink) not in swapped, "carried-variable", reason)
        for edge in memory_edges(loop, program.facts, NO_PAIRS):
            reason = f"two statements that would change places touch one element of `{edge.through.name}`"
            require(edge.is_carried or (edge.source, edge.sink) not in swapped, "dependence", reason)
        guard = are_apart(_at_risk(loop, swapped, program.in_place))
        permuted = replace(loop, body=tuple(loop.body[at] for at in self.order))
        note = Note(loop.label, "reorder", "statements", "Its statements run in another order", guard=guard)
        return guarded(program, loop, guard, (permuted,), self.name).noting(note)


def _at_risk(loop: For, swapped: list[tuple[int, int]], in_place: InPlace) -> tuple[tuple[Buffer, Buffer], ...]:
    """The pairs of parameters through which statements that change places would meet, if they were one array."""
    touched, stored = ([of((stmt,)) for stmt in loop.body] for of in (by_root, walk.stored_in))
    pairs = (
        (x, y)
        for a, b in swapped
        for x, y in product(touched[a], touched[b])
        if in_place.may_be_one(x, y) and (x in stored[a] or y in stored[b])
    )
    return tuple({frozenset(pair): pair for pair in pairs}.values())
