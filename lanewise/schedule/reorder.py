from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise, product

from lanewise.analysis.facts import source_name
from lanewise.analysis.graph import Edge, memory_edges
from lanewise.analysis.liveness import exposed_in
from lanewise.analysis.reductions import COMBINERS
from lanewise.ir import Assign, Block, Break, Define, For, Stmt, Unpack, walk
from lanewise.ir.loops import written_name
from lanewise.program import Note, Program
from lanewise.schedule.editing import find, may_change, named, nested, place_in, require_steady_bounds, rewritten
from lanewise.schedule.step import Loops, Step, forbid, require


@dataclass(frozen=True)
class Reorder(Step):
    """Puts the loops of a nest in another order. Assignments that stand between them move innermost.

        for i:                        for j:
            w = a[i]          ->          for i:
            for j: A                          w = a[i]; A

    Legal unless it would reverse a dependence, or move a loop out of one that its bounds depend on.
    """

    loops: Loops  # in the new order, outermost first

    def rewrite(self, program: Program) -> Program:
        require(len(set(self.loops)) == len(self.loops) > 1, "unknown-loop", "it takes two different loops at least")
        facts, order = program.facts, [find(program, id_) for id_ in self.loops]
        nest = sorted(order, key=lambda loop: len(facts.around(loop.var)))
        leads, body, outer = _leads(nest), nest[-1].body, nest[0]
        forbid(facts[outer.var].obstacle)
        for reduction in facts[outer.var].reductions:
            reason = f"`{source_name(reduction.var)}` depends on the order of the iterations"
            require(reduction.kind in COMBINERS, "carried-variable", reason)
        _check_bounds(order, program, outer)
        _check_leads(leads, body, program, outer)
        places = [next(at for at, loop in enumerate(nest) if loop is each) for each in order]
        # A loop keeps its dependences when a thread's part hides its range, which a new test would need.
        is_free = all(facts[each.var].independent for each in nest)
        edges = [] if is_free else memory_edges(outer, facts, program.in_place)
        for edge in edges:
            reason = f"it would change the order of the accesses to `{edge.through.name}`"
            require(not _is_reversed(edge, places), "dependence", reason)
        result = rewritten(program, outer, nested(order, (*leads, *body)))
        return result.noting(*_notes(nest, order, edges))


def _leads(nest: Sequence[For]) -> Block:
    leads: list[Stmt] = []
    for outer, inner in pairwise(nest):
        is_last = place_in(outer, inner) == len(outer.body) - 1
        is_nest = is_last and all(map(_is_lead, outer.body[:-1]))
        require(is_nest, "imperfect-nest", f"{named(outer)} holds more than assignments and {named(inner)}")
        require(not walk.exits(inner.body, Break), "early-exit", f"{named(inner)} has a `break`")
        leads += outer.body[:-1]
    return tuple(leads)


def _is_lead(stmt: Stmt) -> bool:
    return isinstance(stmt, Assign | Unpack) or (isinstance(stmt, Define) and bool(stmt.buffer.origin))


def _check_bounds(order: Sequence[For], program: Program, outer: For) -> None:
    memory = program.facts.memory(outer.var)
    for at, loop in enumerate(order):
        if at or loop is not outer:  # a loop that stays outermost evaluates its bounds where it did
            require_steady_bounds(loop, memory, outside={each.var for each in order[:at]})


def _check_leads(leads: Block, body: Block, program: Program, outer: For) -> None:
    """They will run in each iteration, so they must come out the same each time."""
    targets, written = walk.assigned_in(leads), program.facts.memory(outer.var).written
    inputs = exposed_in(leads)
    is_steady = targets.keys().isdisjoint(inputs) and (targets.keys() | inputs).isdisjoint(walk.assigned_in(body))
    is_written = may_change(walk.expressions(leads), written, program.in_place)
    require(is_steady and not is_written, "imperfect-nest", "what is set between the loops changes inside them")


def _is_reversed(edge: Edge, places: Sequence[int]) -> bool:
    """Whether, of two iterations that the edge joins, the other one could come first in the new order."""
    known = (*edge.distances, *[None] * len(places))[: len(places)]
    signs = [int(edge.is_carried), *((each > 0) - (each < 0) if each else 0 for each in known[1:])]
    unknown = [at for at, each in enumerate(known) if at and each is None]
    # One loop decides in each order, so all the unknown distances but two may as well be 0.
    for free in combinations(unknown, min(len(unknown), 2)):
        for chosen in product((-1, 0, 1), repeat=len(free)):
            way = dict(enumerate(signs)) | dict(zip(free, chosen, strict=True))
            if _first(way.values()) != _first(way[at] for at in places):
                return True
    return False


def _first(signs: Iterable[int]) -> int:
    return next((sign for sign in signs if sign), 0)


def _notes(nest: Sequence[For], order: Sequence[For], edges: Sequence[Edge]) -> Iterator[Note]:
    """Moving a loop past one that accumulates is news to an author; arranging independent loops for a tile is not."""
    carrying = {loop.var for at, loop in enumerate(nest) if any(edge.distances[at : at + 1] != (0,) for edge in edges)}
    place = {loop.var: at for at, loop in enumerate(order)}
    for at, loop in enumerate(nest):
        passed = [inner for inner in nest[at + 1 :] if place[inner.var] < place[loop.var]]
        if loop.var in carrying and (others := [each for each in passed if each.var not in carrying]):
            name = source_name(others[-1].var)
            reason = f"It now runs inside the loop over `{name}`, so that each element accumulates in a register"
            yield Note(loop.label, "interchange", "accumulate-inside", reason, {"inside": name})
        elif loop.var not in carrying and (others := [each for each in passed if each.var in carrying]):
            name = written_name(others[-1])
            reason = f"It moves inside the loop over `{name}`, to read along rows"
            yield Note(loop.label, "interchange", "along-rows", reason, {"inside": name}, shown_by="vector")
