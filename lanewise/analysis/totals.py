"""The elements of a buffer that a loop adds to again and again."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import permutations

from lanewise.analysis.access import Site, frames
from lanewise.analysis.additive import unrounded
from lanewise.analysis.dependences import LoopMemory
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.reductions import fold_kind
from lanewise.ir import (
    I64,
    Assign,
    Block,
    Buffer,
    Const,
    Continue,
    Expr,
    For,
    Load,
    Op,
    Opcode,
    Stmt,
    Store,
    Var,
    While,
    build,
    walk,
)
from lanewise.ir.walk import exits

_ONCE = Var("once.loop", I64)


def memory_of(loop: For | While, ranges: Ranges) -> LoopMemory:
    """A `while` stands in a loop that runs once."""
    return LoopMemory(loop if isinstance(loop, For) else For(_ONCE, build.ZERO, build.ONE, 1, (loop,)), ranges)


@dataclass(frozen=True)
class Part:
    """The part of `buffer` that has the `fixed` subscripts, by axis, and every access of a loop that may fall in it.

    If it `has_neighbours`, the loop also uses other elements with those subscripts, as in `t[2 * c + 1]`.
    """

    buffer: Buffer
    fixed: Mapping[int, Expr]
    sites: tuple[Site, ...]
    has_neighbours: bool = False

    def indices(self, site: Site) -> tuple[Expr, ...]:
        return frames(site.access)[self.buffer]


def written_parts(memory: LoopMemory, root: Buffer) -> list[Part]:
    """Parts that do not overlap, in the nearest view that all the accesses share."""
    sites = memory.by_root[root]
    shared = (view for view in frames(sites[0].access) if all(view in frames(site.access) for site in sites))
    whole = Part(next(view for view in shared if view not in memory.local), {}, tuple(sites))
    parts: list[Part] = []
    for store in sites:
        if store.writes and not any(store in part.sites for part in parts):
            part = _part_around(store, whole, memory)
            parts = [*(other for other in parts if set(other.sites).isdisjoint(part.sites)), part]
    return [piece for part in parts for piece in _pieces(part, memory)]


def _pieces(part: Part, memory: LoopMemory) -> list[Part]:
    """Sets the accesses that only add apart from the others, if the two kinds never touch one element."""
    stores = (site.access for site in part.sites if isinstance(site.access, Store))
    updates = {build.load(store.buffer, *store.indices): unrounded(store.value) for store in stores}
    summed = {each for each, value in updates.items() if fold_kind(value, build.cast(each, value.type)) == "sum"}
    own = tuple(site for site in part.sites if build.load(site.access.buffer, *site.access.indices) in summed)
    others = [site for site in part.sites if site not in own]
    if own and others and all(_never_meet(a, b, part, memory) for a in own for b in others):
        return [replace(part, sites=own, has_neighbours=True)]
    return [part]


def _never_meet(a: Site, b: Site, part: Part, memory: LoopMemory) -> bool:
    """In any two iterations: on some axis, their subscripts leave different remainders or lie in different ranges."""
    depth = len(memory.outside.loops)
    for pair in zip(part.indices(a), part.indices(b), strict=True):
        x, y = map(Polynomial.of, pair)
        modulus = math.gcd(*(factor for each in (x, y) for term, factor in each.terms.items() if term))
        if modulus > 1 and (x - y).terms.get((), 0) % modulus:
            return True
        for (low, below), (high, above) in permutations(((x, ranges_at(a, memory)), (y, ranges_at(b, memory)))):
            end, start = below.greatest(low, below.loops[depth:]), above.least(high, above.loops[depth:])
            if end and start and memory.outside.is_nonnegative(start - end - 1):
                return all(map(memory.is_invariant, start.atoms + end.atoms))
    return False


def _part_around(store: Site, whole: Part, memory: LoopMemory) -> Part:
    fixed = {axis: index for axis, index in enumerate(whole.indices(store)) if is_fixed(index, memory)}
    while True:
        sites = [site for site in whole.sites if not is_apart(site, whole.indices(site), fixed, memory)]
        common = {axis: index for axis, index in fixed.items() if all(whole.indices(s)[axis] == index for s in sites)}
        if common == fixed:
            return Part(whole.buffer, fixed, tuple(sites))
        fixed = common


def is_fixed(index: Expr, memory: LoopMemory) -> bool:
    """Whether a subscript is the same throughout the loop, and can be worked out ahead of it."""
    axes = (axis for load in walk.loads(index) for axis in zip(load.indices, load.buffer.shape, strict=True))
    return memory.is_invariant(index) and all(memory.outside.contains(*axis) for axis in axes)


def is_apart(site: Site, indices: tuple[Expr, ...], fixed: Mapping[int, Expr], memory: LoopMemory) -> bool:
    """Whether a site's subscripts always differ from the fixed ones."""
    ranges = ranges_at(site, memory)
    gaps = (Polynomial.of(indices[axis]) - Polynomial.of(index) for axis, index in fixed.items())
    return any(ranges.is_nonnegative(gap - 1) or ranges.is_nonnegative(-gap - 1) for gap in gaps)


def stored_apart(element: Load, memory: LoopMemory) -> set[Load]:
    """The elements of its buffer that the loop stores, and that are never this one when it does."""
    fixed, verdicts = dict(enumerate(element.indices)), dict[Load, bool]()
    for site in memory.by_root[element.buffer.root]:
        if site.writes and site.access.buffer is element.buffer:
            other = build.load(element.buffer, *site.access.indices)
            verdicts[other] = verdicts.get(other, True) and is_apart(site, other.indices, fixed, memory)
    return {other for other, verdict in verdicts.items() if verdict}


def ranges_at(site: Site, memory: LoopMemory) -> Ranges:
    return memory.outside.inside(memory.loop, *(loop for loop in site.loops if isinstance(loop, For)))


def unclipped(ranges: Ranges, *, whole_tiles: bool) -> Ranges:
    """Lets each loop over `range(b, min(b + 64, N))` run on: to the end of its tile, or else to the other bound."""

    def relaxed(loop: For) -> For:
        match loop.stop:
            case Op(Opcode.MIN, ends) if loop.step > 0:
                for end in ends:
                    if ((Polynomial.of(end) - Polynomial.of(loop.start)).constant is not None) == whole_tiles:
                        return replace(loop, stop=end)
        return loop

    return replace(ranges, loops=tuple(map(relaxed, ranges.loops)))


def most_terms(store: Site, memory: LoopMemory) -> float:
    """A bound on how often one run of the loop makes this store to any one element."""
    terms, ranges, loops = 1.0, memory.outside, (memory.loop, *store.loops)
    for depth, loop in enumerate(loops):
        site = replace(store, loops=loops[depth + 1 :])
        counted = [loop] if isinstance(loop, For) else _counted_forms(loop)
        memories = (memory if each is memory.loop else LoopMemory(each, ranges) for each in counted)
        terms *= min((_visits(site, each) for each in memories), default=math.inf)
        ranges = ranges.inside(loop) if isinstance(loop, For) else ranges
    return terms


def is_once_an_iteration(store: Site, memory: LoopMemory) -> bool:
    """Whether one iteration of the loop makes this store to no element twice."""
    inner = [each for each in store.loops if isinstance(each, For)]
    if not inner or len(inner) < len(store.loops):
        return not store.loops
    inside = LoopMemory(inner[0], memory.outside.inside(memory.loop))
    return most_terms(replace(store, loops=store.loops[1:]), inside) <= 1


def visits_once(store: Site, memory: LoopMemory) -> Expr | None:
    """A condition on the call under which the store touches no element twice, as `ld >= C` for `y[r * ld + c]`."""
    loop, inner = memory.loop, [each for each in store.loops if isinstance(each, For)]
    if not is_once_an_iteration(store, memory):
        return None
    ranges = ranges_at(store, memory)
    for index in map(Polynomial.of, store.access.indices):
        low, high = ranges.least(index, inner), ranges.greatest(index, inner)
        parts = low and low.split(loop.var)
        if not (low and high and parts) or parts[0].constant is not None or store.access.buffer in memory.local:
            continue
        atoms = [*parts[0].atoms, *parts[1].atoms, *(high - low).atoms]
        if all(isinstance(atom, Var | Op) and memory.is_invariant(atom) for atom in atoms) and not walk.loads(*atoms):
            return build.gt(build.op(Opcode.ABS, parts[0].expr()), (high - low).expr())
    return None


def _counted_forms(loop: While) -> Iterator[For]:
    """For each variable that every iteration steps once, a loop over it with unknown bounds."""
    for at, stmt in enumerate(loop.body if not exits(loop.body, Continue) else ()):
        rest = loop.body[:at] + loop.body[at + 1 :]
        if not isinstance(stmt, Assign) or stmt.target.type != I64 or stmt.target in walk.assigned_in(rest):
            continue
        if step := (Polynomial.of(stmt.value) - Polynomial.of(stmt.target)).constant:
            yield For(stmt.target, Var("first.unknown", I64), Var("end.unknown", I64), step, rest)


def _visits(site: Site, memory: LoopMemory) -> float:
    """In how many iterations of the loop the site can touch one element."""
    ranges = unclipped(ranges_at(site, memory), whole_tiles=True)
    loop, *inner = ranges.loops[len(memory.outside.loops) :]
    span = Polynomial.of(loop.stop) - Polynomial.of(loop.start)
    known = None if span.constant is None else max(-(-span.constant // loop.step), 0)
    if known in (0, 1) or memory.partitions_of(site):
        return 1
    bounds = [math.inf if known is None else known]
    for index in _rejoined(site.access.indices):
        match index:
            case Op(Opcode.FLOORDIV, (index, Const(int(divisor)))) if divisor > 0:
                pass
            case Op(Opcode.MOD, (rotated, modulus)) if _stays_within_a_turn(rotated, modulus, memory):
                return 1
            case _:
                divisor = 1
        value = Polynomial.of(index)
        low, high = ranges.least(value, inner), ranges.greatest(value, inner)
        parts = low and low.split(loop.var)
        if low and high and parts and parts[0].constant and all(map(memory.is_invariant, parts[1].atoms)):
            width = (high - low).constant
            bounds += [] if width is None else [(width + divisor - 1) // abs(parts[0].constant * loop.step) + 1]
    return max(min(bounds), 1)


def _rejoined(indices: tuple[Expr, ...]) -> list[Expr]:
    """With `p` for each pair of `p // n` and `p % n`, which tell as much."""
    known = list(indices)
    for index in known:  # which grows
        if isinstance(index, Op) and index.code is Opcode.FLOORDIV and build.mod(*index.args) in known:
            known.append(index.args[0])
    return known


def _stays_within_a_turn(value: Expr, modulus: Expr, memory: LoopMemory) -> bool:
    """Whether `value % modulus` differs in each iteration, as `(i + k) % N` does for `i in range(N)`."""
    loop, shift = memory.loop, Polynomial.of(value) - Polynomial.of(memory.loop.var)
    if loop.step < 0 or not all(map(memory.is_invariant, (modulus, *shift.atoms))):
        return False
    return memory.outside.is_nonnegative(Polynomial.of(modulus) - Polynomial.of(loop.stop) + Polynomial.of(loop.start))


def is_picked_by_data(store: Site, indices: tuple[Expr, ...], memory: LoopMemory) -> bool:
    """Whether what the loop loads decides a subscript, as in a histogram, and not just whether the store is made."""
    tainted: set[Var] = set()

    def is_data(*exprs: Expr) -> bool:
        loads = not all(map(memory.is_invariant, walk.loads(*exprs)))
        return loads or not tainted.isdisjoint(walk.variables(*exprs))

    def is_around_store(stmt: Stmt) -> bool:
        return any(each is store.access for each in walk.statements((stmt,)))

    def taint(block: Block) -> None:
        for stmt in block:
            if isinstance(stmt, For) and is_data(stmt.start):
                tainted.add(stmt.var)
            elif not isinstance(stmt, For) and is_data(*walk.operands(stmt)) and not is_around_store(stmt):
                tainted.update(_set_by(stmt))
            for inner in walk.blocks(stmt):
                taint(inner)

    known = -1
    while known < len(tainted):
        known = len(tainted)
        taint(memory.loop.body)
    return is_data(*indices)


def _set_by(stmt: Stmt) -> set[Var]:
    return {var for each in walk.statements((stmt,)) if not isinstance(each, For) for var in walk.writes(each)}
