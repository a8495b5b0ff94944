"""The dependence graph of a loop's body: which statement must run before which, and how many iterations apart."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, combinations, combinations_with_replacement, product, takewhile

from lanewise.analysis.access import Site, sites
from lanewise.analysis.dependences import MOST_SITES, LoopMemory
from lanewise.analysis.facts import Facts
from lanewise.analysis.in_place import InPlace
from lanewise.analysis.liveness import exposed_in
from lanewise.ir import Buffer, Expr, For, Var, walk

Distances = tuple[int | None, ...]


@dataclass(frozen=True)
class Edge:
    """Statement `sink` of the body touches what statement `source` touched before, and one of them writes it.

    `distances` count iterations: first of the loop itself, then of each loop inside that holds both accesses. The first
    is 0 for a loop-independent edge, and otherwise positive. None, or no entry, is any number that fits that.
    """

    source: int
    sink: int
    through: Buffer | Var
    distances: Distances

    @property
    def is_carried(self) -> bool:
        return self.distances[0] != 0


def memory_edges(loop: For, facts: Facts, in_place: InPlace) -> list[Edge]:
    """What cannot be ruled out is an edge. Buffers that each iteration makes for itself have none that is carried."""
    memory = facts.memory(loop.var)
    ends = list(accumulate(len(sites((stmt,))) for stmt in loop.body))

    def statement(site: Site) -> int:
        return bisect_right(ends, site.order)

    edges: list[Edge] = []
    for root, group in memory.by_root.items():
        if root in memory.written and (root in memory.local or len(group) > MOST_SITES):
            places = sorted({*map(statement, group)})
            pairs = combinations(places, 2) if root in memory.local else combinations_with_replacement(places, 2)
            edges += (Edge(a, b, root, (0,)) for a, b in pairs)
            edges += [] if root in memory.local else [Edge(places[-1], places[0], root, (None,))]
        elif root in memory.written:
            for first, second in combinations_with_replacement(group, 2):
                if first.writes or second.writes:
                    edges += _between(first, second, statement(first), statement(second), memory, facts)
    # No loop carries a dependence between two parameters that may be one array.
    for a, b in combinations(memory.by_root, 2):
        if in_place.may_be_one(a, b) and not memory.written.isdisjoint((a, b)):
            sides = ({*map(statement, memory.by_root[root])} for root in (a, b))
            edges += (Edge(min(pair), max(pair), a, (0,)) for pair in sorted(product(*sides)) if pair[0] != pair[1])
    return list(dict.fromkeys(edges))


def variable_edges(loop: For) -> list[Edge]:
    """The values that flow through variables. A variable that a statement only reuses gives no edge."""
    exposed, edges = exposed_in(loop.body), list[Edge]()
    assigned = [walk.assigned_in((stmt,)) for stmt in loop.body]
    for sink, stmt in enumerate(loop.body):
        needed = exposed_in((stmt,))
        for source, variables in enumerate(assigned):
            for var in filter(needed.__contains__, variables):
                if source < sink:
                    edges.append(Edge(source, sink, var, (0,)))
                if var in exposed:
                    edges.append(Edge(source, sink, var, (None,)))
    return edges


def shared_variables(loop: For) -> list[Edge]:
    """Between statements that use one variable, where one of them sets it. They keep their order in an iteration."""
    written, read = [walk.assigned_in((x,)) for x in loop.body], [walk.read_in((x,)) for x in loop.body]
    return [
        Edge(a, b, var, (0,))
        for a, b in combinations(range(len(loop.body)), 2)
        for var in written[a] | written[b]
        if all(var in written[at] or var in read[at] for at in (a, b))
    ]


def _between(first: Site, second: Site, a: int, b: int, memory: LoopMemory, facts: Facts) -> Iterator[Edge]:
    root, subscripts = first.access.buffer.root, list(zip(*memory.subscripts(first, second), strict=True))
    # An axis on which the two differ by a constant keeps them apart for as long as the subscript's atoms stay the same.
    moving = [{atom for atom in x.atoms if not memory.is_invariant(atom)} for x, y in subscripts if (x - y).constant]
    if not all(moving):
        return
    is_own = bool(memory.partitions_of(first) & memory.partitions_of(second))
    carried = [] if is_own else memory.distances(first, second)
    for distance, is_fixed in carried:
        inner = _inner_distances(first, second, memory, facts, set())
        lead = abs(distance) if is_fixed else None
        if distance > 0:
            yield Edge(a, b, root, (lead, *inner))
        else:
            yield Edge(b, a, root, (lead, *(each and -each for each in inner)))
    if {memory.loop.var} not in moving and not any(is_fixed for _, is_fixed in carried):
        inner = _inner_distances(first, second, memory, facts, {memory.loop.var})
        if first is not second or any(each != 0 for each in inner):
            yield Edge(a, b, root, (0, *inner))


def _inner_distances(first: Site, second: Site, memory: LoopMemory, facts: Facts, same: set[Var]) -> Distances:
    """`same` are the variables of the loops that are known to be in one iteration at both accesses."""

    def is_settled(*exprs: Expr) -> bool:
        return all(expr in same or memory.is_invariant(expr) for expr in exprs)

    def distance(loop: For) -> int | None:
        for x, y in zip(*memory.subscripts(first, second), strict=True):
            gap, parts = (x - y).constant, x.split(loop.var)
            if gap is not None and parts and parts[0].constant and is_settled(*parts[1].atoms):
                steps, left = divmod(gap, parts[0].constant * loop.step)
                return None if left else steps
        inside = facts.memory(loop.var)
        own = [
            inside.partitions_of(Site(site.access, site.loops[site.loops.index(loop) + 1 :], site.order))
            for site in (first, second)
        ]
        for each in own[0] & own[1]:
            atoms = [atom for part in each.part for atom in part.atoms if atom != loop.var]
            if is_settled(*atoms, *walk.variables(*each.layout)):
                return 0
        return None

    found: list[int | None] = []
    common = takewhile(lambda pair: pair[0] is pair[1], zip(first.loops, second.loops, strict=False))
    for loop, _ in common:
        found.append(distance(loop) if isinstance(loop, For) else None)
        same = same | {loop.var} if isinstance(loop, For) and found[-1] == 0 else same
    return tuple(found)
