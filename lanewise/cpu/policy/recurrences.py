"""Orders a loop's statements by their dependences, to find what a recurrence really holds back."""

from typing import NamedTuple

from lanewise.analysis import costs
from lanewise.analysis.access import sites
from lanewise.analysis.graph import memory_edges, shared_variables, variable_edges
from lanewise.analysis.in_place import NO_PAIRS
from lanewise.ir import Check, For, walk
from lanewise.program import Program
from lanewise.schedule.permute import MOST_PERMUTED
from lanewise.schedule.speculate import stuck_variables

# A core does so much work in the shadow of a recurrence anyway.
_HIDDEN_COST = 4


class Parts(NamedTuple):
    """With the statements in this `order`, so many at the start and at the end are worth loops of their own."""

    order: tuple[int, ...]
    first: int
    last: int


def forward_order(loop: For, program: Program) -> tuple[int, ...] | None:
    """One in which each statement follows those that it depends on, cycles aside. None if that is the present one."""
    needs = _needs(loop, program)
    order = sorted(range(len(needs)), key=lambda at: len(needs[at]))
    return tuple(order) if order != sorted(order) else None


def around_recurrence(loop: For, program: Program) -> Parts:
    needs, stuck = _needs(loop, program), stuck_variables(loop, program)
    order = sorted(range(len(needs)), key=lambda at: len(needs[at]))
    backward = [each for each in program.facts[loop.var].dependences if not each.forward]
    places = {id(site.access): at for at, stmt in enumerate(loop.body) for site in sites((stmt,))}
    pairs = [(places.get(id(each.source)), places.get(id(each.sink))) for each in backward]
    serial = {a for a, b in pairs if needs and a is not None and b in needs[a]}
    serial |= {at for at in order if not walk.assigned_in((loop.body[at],)).keys().isdisjoint(stuck)}

    def if_worth(part: list[int]) -> list[int]:
        work = tuple(stmt for at in part if not isinstance(stmt := loop.body[at], Check))
        return part if serial and costs.cost(work) > _HIDDEN_COST else []

    first = if_worth([at for at in order if serial.isdisjoint(needs[at])])
    last = if_worth([at for at in order if at not in first and not any(at in needs[each] for each in serial)])
    return Parts((*first, *(at for at in order if at not in first + last), *last), len(first), len(last))


def _needs(loop: For, program: Program) -> list[set[int]]:
    """For each statement, itself and all that must run before it, in its iteration or an earlier one."""
    if len(loop.body) > MOST_PERMUTED:
        return []
    needs = [{at} for at in range(len(loop.body))]
    for edge in (*memory_edges(loop, program.facts, NO_PAIRS), *variable_edges(loop), *shared_variables(loop)):
        needs[edge.sink].add(edge.source)
    for through, further in enumerate(needs):
        for each in needs:
            each |= further if through in each else set()
    return needs
