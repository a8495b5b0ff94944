"""Rows that each hold a recurrence take a lane apiece: in step if they are independent, and else as a wavefront."""

from dataclasses import dataclass

from lanewise.analysis import costs
from lanewise.analysis.access import sites, stride
from lanewise.cpu.machine import Machine
from lanewise.cpu.policy.recipe import Recipe
from lanewise.ir import Assign, For, Op, While, build, walk
from lanewise.ir.loops import made_id, most_trips
from lanewise.program import Program
from lanewise.schedule import Blocked, Distribute, Skew, Tensorize, Vectorize
from lanewise.schedule.replay import Draft
from lanewise.schedule.skew import least_lag
from lanewise.schedule.tensorize import WIDEST_TILE

_LONGEST_LAG = 3
# More rows than a set of the cache has ways may evict each other, which pays only to hide a long wait for floats.
_WAYS, _LIGHT = 8, 4
_LONGEST_EDGE = 8  # iterations of a loop beside the recurrence
_COSTLIEST = 60  # the body is copied for each step of a tile, and three times more


@dataclass(frozen=True)
class Wave(Recipe):
    steps: str

    @property
    def granules(self) -> dict[str, int]:
        return {made_id(self.step.loop, "strip"): 1}

    def finish(self, draft: Draft) -> None:
        draft.take(Tensorize((self.steps, self.step.loop), "wavefront", self.step.width))


def recurrences_in(loop: For, program: Program) -> list[For]:
    """The long loops in a row, if each is innermost, waits for its own results and walks along rows of memory."""
    inner = [each for each in walk.outermost(loop.body) if most_trips(each) > _LONGEST_EDGE]
    for each in inner:
        known = program.facts[each.var] if not walk.outermost(each.body) else None
        if not known or not (known.dependences or known.carried) or costs.cost(each.body) > _COSTLIEST:
            return []
        if any(isinstance(stmt, While) for stmt in walk.statements(each.body)):
            return []
        stores = {(site.access.buffer, site.access.indices) for site in sites(each.body) if site.writes}
        if len(stores) > len(walk.stored_in(each.body)):
            return []
        changing = walk.assigned_in(each.body)
        paces = [(site, stride(site.access, each.var, changing)) for site in sites(each.body)]
        if any((pace is None and site.writes) or (pace and build.integer_value(pace) is None) for site, pace in paces):
            return []
    return inner


def cut_before(draft: Draft, outer: For, second: For, name: str) -> bool:
    """Gives a row's second recurrence a nest of its own, with the variables that start it."""
    at = next((at for at, stmt in enumerate(outer.body) if isinstance(stmt, For) and stmt.var == second.var), 0)
    while at and isinstance(outer.body[at - 1], Assign):
        at -= 1
    return draft.tries(Distribute((outer.label,), at, name))


def skewed(draft: Draft, rows: str, steps: str, machine: Machine) -> Wave | None:
    """Takes the step `skew`, if its wavefront can then run in registers."""
    before, outer, inner = draft.program, draft.loop(rows), draft.loop(steps)
    types = [site.access.buffer.dtype for site in sites(inner.body) if site.writes]
    types += (var.type for var in before.facts.state(inner.var) if var.type.is_float)
    types += (x.type for x in walk.expressions(inner.body) if isinstance(x, Op) and x.type.is_float)
    is_slow = any(each.is_float for each in types) and costs.cost(inner.body) > _LIGHT
    width = min([WIDEST_TILE if is_slow or not walk.stored_in(inner.body) else _WAYS, *map(machine.lanes, types)])
    try:
        lag, _ = least_lag(outer, inner, width, before)
    except Blocked:
        return None
    # The triangles at both ends are scalar, and slower than whole rows.
    shortest = (2 * lag + 1) * width
    if lag > _LONGEST_LAG or most_trips(outer) < width or most_trips(inner) < shortest + lag * width:
        return None
    wave = Wave(Vectorize(outer.label, width), inner.label)
    with draft.attempt() as blockers:
        draft.take(Skew((outer.label, inner.label), width, lag, shortest))
        wave.finish(Draft(draft.program))
    return None if blockers else wave
