"""Statements that sweep an axis of a grid, and how far along it each reaches into what the others touch.

for i in range(1, N - 1): b[i] = a[i - 1] + a[i + 1]      # reads `a` from -1 to 1, and writes `b` at 0
b[0] = b[1]                                               # a sweep of one row
"""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from lanewise.analysis.access import Access, Site, frames, sites, written_as
from lanewise.analysis.dependences import MOST_SITES
from lanewise.analysis.facts import Blocker, Facts, carrying, source_name
from lanewise.analysis.liveness import exposed_in
from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import Block, Buffer, Expr, For, Op, Opcode, Stmt, build, walk

FARTHEST_REACH = 1 << 10

# Whether an expression has one value in all the sweeps, which can be worked out ahead of them.
IsKnown: TypeAlias = Callable[[Expr], bool]


class Reach(NamedTuple):
    """At row i, an access touches rows `i + low` to `i + high` of a buffer."""

    root: Buffer
    low: int
    high: int
    writes: bool


@dataclass(frozen=True, eq=False)
class Sweep:
    """The independent iterations of `loop`, or with no loop, a statement that stays near one row."""

    stmt: Stmt
    loop: For | None
    start: Expr
    stop: Expr
    reaches: tuple[Reach, ...]


class Slope(NamedTuple):
    """Sweep k of time step t keeps `pace * t + shifts[k]` rows behind the first."""

    pace: int
    shifts: tuple[int, ...]


def subscripts(access: Access) -> tuple[Expr, ...]:
    return frames(access)[access.buffer.root]


def swept_axes(block: Block, grids: Set[Buffer]) -> dict[Buffer, int]:
    """For each grid, the first axis along which a loop of the block stores to it."""
    found: dict[Buffer, int] = {}
    for loop in (stmt for stmt in block if isinstance(stmt, For)):
        for store in (site.access for site in sites(loop.body) if site.writes and site.access.buffer.root in grids):
            for axis, index in enumerate(subscripts(store)):
                if loop.var in walk.variables(index):
                    found[store.buffer.root] = min(axis, found.get(store.buffer.root, axis))
    return found


def find_sweeps(
    block: Block, grids: Set[Buffer], axes: Mapping[Buffer, int], facts: Facts, is_known: IsKnown
) -> list[Sweep] | Blocker:
    """One for each statement that touches `grids`. A grid with no axis, as a probe is, must be one statement's own."""
    touching = [(stmt, own) for stmt in block if (own := [x for x in sites((stmt,)) if x.access.buffer.root in grids])]
    if sum(len(own) for _, own in touching) > MOST_SITES:
        return Blocker("too-large", f"the sweeps have more than {MOST_SITES} accesses")
    needed, found, owners = set().union(*(exposed_in((stmt,)) for stmt in block)), list[Sweep](), dict[Buffer, Stmt]()
    for stmt, own in touching:
        if passed := [var for var in walk.assigned_in((stmt,)) if var in needed]:
            what = f"`{source_name(passed[0])}`, set on line {stmt.loc.line} or below,"
            return Blocker("carried-variable", f"{what} passes a value from one sweep to another")
        placed = [site for site in own if site.access.buffer.root in axes]
        indices = [subscripts(site.access)[axes[site.access.buffer.root]] for site in placed]
        loop = stmt if isinstance(stmt, For) and stmt.var in walk.variables(*indices) else None
        if loop and (blocker := _why_no_sweep(loop, facts, is_known)):
            return blocker
        for site in own:
            root = site.access.buffer.root
            if root not in axes and (loop or not placed or owners.setdefault(root, stmt) is not stmt):
                return _astray(site)
        row = Polynomial.of(loop.var if loop else indices[0])
        if not loop and not is_known(indices[0]):
            return _astray(placed[0])
        reaches = [Reach(root, 0, 0, True) for root, owner in owners.items() if owner is stmt]
        for site, index in zip(placed, indices, strict=True):
            low, high = (_offset(index, row, site, sign) for sign in (-1, 1))
            if low is None or high is None or max(-low, high) > FARTHEST_REACH:
                return _astray(site)
            reaches.append(Reach(site.access.buffer.root, low, high, site.writes))
        start, stop = (loop.start, loop.stop) if loop else (indices[0], build.add(indices[0], 1))
        found.append(Sweep(stmt, loop, start, stop, tuple(dict.fromkeys(reaches))))
    return found


def _why_no_sweep(loop: For, facts: Facts, is_known: IsKnown) -> Blocker | None:
    if loop.step != 1 or not (is_known(loop.start) and is_known(loop.stop)):
        return Blocker("varying-bounds", f"the loop on line {loop.loc.line} must have a step of 1 and one range")
    known = facts[loop.var]
    return known.blocker or (carrying(loop, known.reductions[0].var) if known.reductions else None)


def _astray(site: Site) -> Blocker:
    where = f"{written_as(site.access)} on line {site.access.loc.line}"
    return Blocker("unknown-dependence", f"{where} is not within a fixed distance of the row that is swept")


def _offset(index: Expr, row: Polynomial, site: Site, sign: int) -> int | None:
    """A bound on `index - row`: from above if `sign` is 1, and from below if it is -1."""
    if isinstance(index, Op) and index.code in (Opcode.MIN, Opcode.MAX):
        sides = [_offset(side, row, site, sign) for side in index.args]
        known = [side for side in sides if side is not None]
        is_either = (index.code is Opcode.MIN) == (sign > 0)
        tightest = min if index.code is Opcode.MIN else max
        return tightest(known) if len(known) == 2 or (known and is_either) else None
    value = Polynomial.of(index) - row
    for each in reversed(site.loops):
        if isinstance(each, For) and each.step > 0 and (factor := value.terms.get((each.var,))):
            end = Polynomial.of(each.stop) - 1 if factor * sign > 0 else Polynomial.of(each.start)
            value += (end - Polynomial.of(each.var)) * factor
    return value.constant


def distances(source: Sweep, sink: Sweep) -> Iterator[int]:
    """The least and the most rows by which `source` is ahead of `sink` where both touch an element, and one writes."""
    for a in source.reaches:
        for b in sink.reaches:
            if a.root is b.root and (a.writes or b.writes):
                yield from (b.low - a.high, b.high - a.low)


def slope(sweeps: Sequence[Sweep], sign: int) -> Slope:
    """The gentlest at which a sweep needs nothing beyond a front that moves down the rows (1) or up them (-1)."""
    needs = [[max((sign * each for each in distances(a, b)), default=None) for a in sweeps] for b in sweeps]
    shifts: list[int] = []
    for row in needs:
        shifts.append(max([0, *(shift + need for shift, need in zip(shifts, row, strict=False) if need is not None)]))
    paces = (
        shifts[source] + need - shifts[sink]
        for sink, row in enumerate(needs)
        for source, need in enumerate(row)
        if need is not None
    )
    return Slope(max([0, *paces]), tuple(shifts))
