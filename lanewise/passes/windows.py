"""An f32 buffer that stands beside the part of another that a loop sums into, and the copies between the two."""

from collections.abc import Iterator
from dataclasses import replace

from lanewise.analysis.dependences import LoopMemory
from lanewise.analysis.facts import source_name
from lanewise.analysis.liveness import exposed_in, without_dead_assignments
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.totals import (
    Part,
    is_picked_by_data,
    ranges_at,
    unclipped,
)
from lanewise.ir import (
    F32,
    Block,
    Check,
    Expr,
    For,
    If,
    Load,
    Stmt,
    Store,
    While,
    build,
    walk,
)
from lanewise.ir.build import within
from lanewise.ir.builder import Code
from lanewise.ir.loops import trips
from lanewise.status import Status


def stored_elements(part: Part) -> dict[Load, tuple[Expr, ...]]:
    """Those that are stored, as written, each with its subscripts in the part's buffer."""
    stores = (site for site in part.sites if site.writes)
    return {Load(s.access.buffer, s.access.indices, part.buffer.dtype, s.access.loc): part.indices(s) for s in stores}


class Window:
    """An f32 buffer with an element for each of a part's that the loop can reach. `spans` are starts and lengths."""

    def __init__(self, part: Part, memory: LoopMemory, name: str) -> None:
        self.part, self.memory, shape = part, memory, part.buffer.shape
        self._unproved: set[int] = set()
        self.spans = {axis: self._span(axis) for axis in range(len(shape)) if axis not in part.fixed}
        self.buffer = build.dense_buffer(name, F32, [length for _, length in self.spans.values()] or [build.ONE])
        self.places = {element: self._place(indices, element) for element, indices in stored_elements(part).items()}
        # The loop may never reach its accesses, and then nothing says that they are in bounds.
        unproved = (axis for axis, index in part.fixed.items() if not memory.outside.contains(index, shape[axis]))
        self.exists = build.all_of(within(part.fixed[axis], shape[axis]) for axis in unproved)

    def _place(self, indices: tuple[Expr, ...], element: Load) -> Load:
        inside = [build.sub(indices[axis], start) for axis, (start, _) in self.spans.items()]
        return Load(self.buffer, tuple(inside or [build.ZERO]), F32, element.loc)

    def checks(self, place: Load) -> Block:
        """Spans come from arithmetic on unbounded integers. These fail only for a subscript that wraps."""
        axes = (at for at, axis in enumerate(self.spans) if axis in self._unproved)
        return tuple(
            Check(within(place.indices[at], self.buffer.shape[at]), Status.BAD_INDEX, place.loc) for at in axes
        )

    def copy(self, loop: For | While, code: Code, inward: bool) -> Block:
        """Into the window or out of it: all of it, or what the loop touches. Empty if neither can be done."""
        touched = self._retraced(loop, code, inward)
        if self.part.has_neighbours:
            return touched
        places = [code.fresh("at") for _ in self.spans]
        moving = {axis: build.add(start, at) for (axis, (start, _)), at in zip(self.spans.items(), places, strict=True)}
        element = build.load(self.part.buffer, *(index for _, index in sorted({**self.part.fixed, **moving}.items())))
        whole: Stmt = _moved(element, build.load(self.buffer, *(tuple[Expr, ...](places) or (build.ZERO,))), inward)
        for at, (_, length) in reversed(list(zip(places, self.spans.values(), strict=True))):
            whole = For(at, build.ZERO, length, 1, (whole,))
        whole = whole if self.exists == build.TRUE else If(self.exists, (whole,))
        is_sparse = self._is_sparse() if touched else build.FALSE
        return (whole if is_sparse == build.FALSE else If(is_sparse, touched, (whole,)),)

    def _is_sparse(self) -> Expr:
        """Whether the loop makes fewer updates than the window has elements, where data picks them."""
        memory, updates = self.memory, list[Expr]()
        for site in (site for site in self.part.sites if site.writes):
            counts = [trips(loop) for loop in (memory.loop, *site.loops) if isinstance(loop, For)]
            is_known = (
                len(counts) > len(site.loops) and all(map(memory.is_invariant, counts)) and not walk.loads(*counts)
            )
            if not is_known or not is_picked_by_data(site, self.part.indices(site), memory):
                return build.FALSE
            updates.append(build.product(counts))
        return build.lt(build.total(updates), build.product(self.buffer.shape))

    def _retraced(self, loop: For | While, code: Code, inward: bool) -> Block:
        """The loop with a copy in place of each update and no other store, if it then still finds the same elements."""

        def copies(block: Block) -> Iterator[Stmt]:
            for stmt in block:
                if not isinstance(stmt, Store):
                    stmt = walk.map_blocks(stmt, lambda inner: tuple(copies(inner)))
                    yield replace(stmt, label="") if isinstance(stmt, For) else stmt
                elif (element := build.load(stmt.buffer, *stmt.indices)) in self.places:
                    yield from (*self.checks(self.places[element]), _moved(element, self.places[element], inward))

        block = without_dead_assignments(tuple(copies((loop,))))
        changing = walk.assigned_in(block)
        loads = (part for part in walk.expressions(block) if isinstance(part, Load) and part not in self.places)
        is_steady = not any(load.buffer.root in self.memory.written for load in loads) and not self.memory.local
        if not is_steady or not exposed_in(block).isdisjoint(self.memory.changing):
            return ()
        return walk.renamed(block, {var: code.fresh(source_name(var), var.type) for var in changing})

    def _span(self, axis: int) -> tuple[Expr, Expr]:
        """The whole axis, unless a loop outside moves along it."""
        memory, extent = self.memory, self.part.buffer.shape[axis]
        lows, highs = list[Polynomial | None](), list[Polynomial | None]()
        for site in self.part.sites:
            index = Polynomial.of(self.part.indices(site)[axis])
            ranges = unclipped(ranges_at(site, memory), whole_tiles=True)
            loops = ranges.loops[len(memory.outside.loops) :]
            lows.append(ranges.least(index, loops))
            highs.append(ranges.greatest(index, loops))
        low, high = _extreme(lows, -1), _extreme(highs, 1)
        outer = {loop.var for loop in memory.outside.loops}
        if low is None or high is None or outer.isdisjoint(low.atoms):
            return build.ZERO, extent
        if not all(atom in outer or atom in memory.outside.sizes for atom in low.atoms + high.atoms):
            return build.ZERO, extent
        for site in self.part.sites:
            if not unclipped(ranges_at(site, memory), whole_tiles=False).contains(
                self.part.indices(site)[axis], extent
            ):
                self._unproved.add(axis)
        length = (high - low + 1).expr() if outer.isdisjoint((high - low).atoms) else extent
        length = build.maximum(build.minimum(length, extent), 0)
        return build.maximum(build.minimum(low.expr(), build.sub(extent, length)), 0), length


def _moved(element: Load, held: Load, inward: bool) -> Store:
    source, target = (element, held) if inward else (held, element)
    return Store(target.buffer, target.indices, build.cast(source, target.type))


def _extreme(bounds: list[Polynomial | None], sign: int) -> Polynomial | None:
    """The least (-1) or greatest (1) of bounds that differ by constants."""
    first, known = bounds[0], [bound for bound in bounds if bound is not None]
    gaps = [(bound - first).constant for bound in known] if first is not None else []
    if first is None or len(known) < len(bounds) or None in gaps:
        return None
    return first + sign * max(sign * (gap or 0) for gap in gaps)
