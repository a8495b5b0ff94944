"""Keeps the accuracy of sums that no variable can hold, because their element moves inside the loop."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from lanewise.analysis.additive import term_of
from lanewise.analysis.dependences import LoopMemory
from lanewise.analysis.in_place import InPlace
from lanewise.analysis.liveness import LiveAfterLoops
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.reductions import LONGEST_CHAIN
from lanewise.analysis.totals import (
    Part,
    is_picked_by_data,
    memory_of,
    most_terms,
    ranges_at,
    stored_apart,
    unclipped,
    written_parts,
)
from lanewise.ir import (
    F32,
    I64,
    Assign,
    Block,
    Buffer,
    Check,
    Define,
    Expr,
    For,
    If,
    Load,
    Stmt,
    Store,
    Var,
    While,
    build,
    walk,
)
from lanewise.ir.build import within
from lanewise.passes.spelling import as_sum, held_in, with_updates
from lanewise.passes.sums import is_finite
from lanewise.program import Program
from lanewise.status import Status

_MOST_SITES = 64


def run(program: Program) -> Program:
    """An f32 total gets Kahan's compensation, in a second buffer. An f16 or bf16 one moves to an f32 buffer first.

    for r:                               lost = zeros(f32, C)
        for c: y[c] += x[r, c]    ->     for r:
                                             for c:
                                                 term = x[r, c] - lost[c]
                                                 total = y[c] + term
                                                 lost[c], y[c] = (total - y[c]) - term, total
    """
    block, in_place = program.kernel.body, program.in_place.copy()
    loaded = {load.buffer.root for load in walk.expressions(block) if isinstance(load, Load)}
    roots = {root for root in walk.stored_in(block) & loaded if root.dtype == F32 or root.dtype.is_storage}
    if program.strict or not roots:
        return program
    held = _Holder(LiveAfterLoops(block), in_place).block(block, program.ranges, roots)
    return program.with_body(held).changed(in_place=in_place)


class _Holder:
    def __init__(self, live: LiveAfterLoops, in_place: InPlace) -> None:
        self.live, self.in_place, self.numbers = live, in_place, count(1)

    def block(self, block: Block, ranges: Ranges, roots: set[Buffer]) -> Block:
        """`roots` are the buffers that may still have totals to hold."""
        result: list[Stmt] = []
        for stmt in block:
            if isinstance(stmt, For | While) and not roots.isdisjoint(walk.stored_in(stmt.body)):
                result += self._loop(stmt, ranges, roots)
            else:
                result.append(walk.map_blocks(stmt, lambda inner: self.block(inner, ranges, roots)))
        return tuple(result)

    def _loop(self, loop: For | While, ranges: Ranges, roots: set[Buffer]) -> Block:
        memory = memory_of(loop, ranges)
        for part in self._parts(memory, roots):
            stores = [site for site in part.sites if site.writes]
            terms = [most_terms(store, memory) for store in stores]
            is_narrow = part.buffer.dtype.is_storage
            if max(terms) == 1 or not (is_narrow or sum(terms) > LONGEST_CHAIN):
                continue
            if not is_narrow and all(is_picked_by_data(store, part.indices(store), memory) for store in stores):
                continue
            if summed := self._as_sums(loop, part, memory):
                self.in_place.separate(part.buffer.root, memory.by_root)
                window = _Window(part, memory, f"{part.buffer.name}.held{next(self.numbers)}")
                if is_narrow:
                    return self.block(self._staged(summed, window), ranges, {*roots, window.buffer})
                return self.block(self._compensated(summed, window), ranges, roots)
        inside = ranges.inside(loop) if isinstance(loop, For) else ranges
        return (replace(loop, body=self.block(loop.body, inside, roots)),)

    @staticmethod
    def _parts(memory: LoopMemory, roots: set[Buffer]) -> Iterator[Part]:
        for root, sites in memory.by_root.items():
            if root in roots and root in memory.written and root not in memory.local and len(sites) <= _MOST_SITES:
                yield from written_parts(memory, root)

    def _as_sums(self, loop: For | While, part: Part, memory: LoopMemory) -> For | While | None:
        stored = _elements(part)
        if any(site.access not in stored for site in part.sites if not site.writes):
            return None
        for element in stored:
            if (plain := as_sum(loop, element, self.live[loop], stored_apart(element, memory))) is None:
                return None
            loop = plain
        return loop

    def _var(self, name: str) -> Var:
        return Var(f"{name}.held{next(self.numbers)}", F32)

    def _compensated(self, loop: For | While, window: "_Window") -> Block:
        for element, lost in window.places.items():

            def added(value: Expr, update: Stmt, element: Load = element, lost: Load = lost) -> Block:
                term, old, total = self._var("term"), self._var("old"), self._var("total")
                error = build.sub(build.sub(total, old), term)
                return (
                    *window.checks(lost),
                    Assign(term, build.sub(build.cast(term_of(value, element), F32), lost), update.loc),
                    Assign(old, replace(element, loc=update.loc), update.loc),
                    Assign(total, build.add(old, term), update.loc),
                    Store(lost.buffer, lost.indices, build.select(is_finite(error), error, build.const(0, F32))),
                    Store(element.buffer, element.indices, total, update.loc),
                )

            loop = with_updates(loop, element, added)
        return Define(window.buffer, loop.loc), loop

    def _staged(self, loop: For | While, window: "_Window") -> Block:
        for element, held in window.places.items():
            loop = held_in(loop, element, held)
            if checks := window.checks(held):
                loop = with_updates(loop, held, lambda _, update, checks=checks: (*checks, update))  # type: ignore[misc]
        return Define(window.buffer, loop.loc, zeroed=False), self._copy(window, True), loop, self._copy(window, False)

    def _copy(self, window: "_Window", inward: bool) -> Stmt:
        part, places = window.part, [Var(f"at.held{next(self.numbers)}", I64) for _ in window.spans]
        moving = {
            axis: build.add(start, at) for (axis, (start, _)), at in zip(window.spans.items(), places, strict=True)
        }
        element = build.load(part.buffer, *(index for _, index in sorted({**part.fixed, **moving}.items())))
        held = build.load(window.buffer, *(tuple[Expr, ...](places) or (build.ZERO,)))
        source, target = (element, held) if inward else (held, element)
        copy: Stmt = Store(target.buffer, target.indices, build.cast(source, target.type))
        for at, (_, length) in reversed(list(zip(places, window.spans.values(), strict=True))):
            copy = For(at, build.ZERO, length, 1, (copy,))
        return copy if window.exists == build.TRUE else If(window.exists, (copy,))


def _elements(part: Part) -> dict[Load, tuple[Expr, ...]]:
    """Those that are stored, as written, each with its subscripts in the part's buffer."""
    stores = (site for site in part.sites if site.writes)
    return {Load(s.access.buffer, s.access.indices, part.buffer.dtype, s.access.loc): part.indices(s) for s in stores}


class _Window:
    """An f32 buffer with an element for each of a part's that the loop can reach. `spans` are starts and lengths."""

    def __init__(self, part: Part, memory: LoopMemory, name: str) -> None:
        self.part, self.memory, shape = part, memory, part.buffer.shape
        self._unproved: set[int] = set()
        self.spans = {axis: self._span(axis) for axis in range(len(shape)) if axis not in part.fixed}
        self.buffer = build.dense_buffer(name, F32, [length for _, length in self.spans.values()] or [build.ONE])
        self.places = {element: self._place(indices, element) for element, indices in _elements(part).items()}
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


def _extreme(bounds: list[Polynomial | None], sign: int) -> Polynomial | None:
    """The least (-1) or greatest (1) of bounds that differ by constants."""
    first, known = bounds[0], [bound for bound in bounds if bound is not None]
    gaps = [(bound - first).constant for bound in known] if first is not None else []
    if first is None or len(known) < len(bounds) or None in gaps:
        return None
    return first + sign * max(sign * (gap or 0) for gap in gaps)
