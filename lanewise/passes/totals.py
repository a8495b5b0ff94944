"""Keeps the accuracy of sums that no variable can hold, because their element moves inside the loop."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from lanewise.analysis.access import Site, is_direct, sites
from lanewise.analysis.additive import term_of
from lanewise.analysis.dependences import LoopMemory
from lanewise.analysis.in_place import InPlace
from lanewise.analysis.liveness import LiveAfterLoops
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.reductions import LONGEST_CHAIN
from lanewise.analysis.totals import (
    Part,
    is_once_an_iteration,
    is_picked_by_data,
    memory_of,
    most_terms,
    stored_apart,
    visits_once,
    written_parts,
)
from lanewise.ir import (
    F32,
    Assign,
    Block,
    Buffer,
    Define,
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
from lanewise.ir.builder import Code
from lanewise.ir.loops import trips
from lanewise.passes.spelling import as_sum, held_in, with_updates
from lanewise.passes.sums import is_finite
from lanewise.passes.windows import Window, stored_elements
from lanewise.program import Program
from lanewise.schedule.editing import copied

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
    holder = _Holder(LiveAfterLoops(block), in_place)
    held = holder.block(block, program.ranges, roots)
    return program.with_body(held).changed(in_place=in_place, compensation=holder.compensation)


class _Holder:
    def __init__(self, live: LiveAfterLoops, in_place: InPlace) -> None:
        self.live, self.in_place, self.code = live, in_place, Code("held")
        self.compensation: dict[Buffer, Buffer] = {}

    def block(self, block: Block, ranges: Ranges, roots: set[Buffer]) -> Block:
        """`roots` are the buffers that may still have totals to hold."""
        result: list[Stmt] = []
        for stmt in block:
            if isinstance(stmt, For | While) and not roots.isdisjoint(walk.stored_in(stmt.body)):
                result += self._loop(stmt, ranges, roots)
            else:
                result.append(walk.map_blocks(stmt, lambda inner: self.block(inner, ranges, roots)))
        return tuple(result)

    def _loop(self, loop: For | While, ranges: Ranges, roots: set[Buffer], may_guard: bool = True) -> Block:
        memory = memory_of(loop, ranges)
        needy = (part for part in self._parts(memory, roots) if _needs_holding(part, memory))
        sums = [(part, summed) for part in needy if (summed := self._as_sums(loop, part, memory))]
        parts = [part for part, _ in sums]
        guards = [visits_once(site, memory) for part in parts for site in part.sites if site.writes]
        if may_guard and guards and all(guards) and sum(len(_stores(part)) for part in parts) == len(parts):
            # Strides that the call gives seldom make rows overlap, so the ordinary call keeps the plain loop.
            held = copied(self._loop(loop, ranges, roots, may_guard=False), "overlapping", self.code)
            return (If(build.all_of(filter(None, guards)), self._inside(loop, ranges, roots), held, loop.loc),)
        if may_guard and isinstance(loop, For) and (is_short := _is_short_row(parts, memory)):
            held = copied(self._loop(loop, ranges, roots, may_guard=False), "long", self.code)
            return (If(is_short, self._inside(loop, ranges, roots), held, loop.loc),)
        for part, summed in sums:
            window = Window(part, memory, self.code.fresh(part.buffer.name).name)
            is_narrow = part.buffer.dtype.is_storage
            if held := (self._staged if is_narrow else self._compensated)(summed, window):
                self.compensation |= {} if is_narrow else {window.buffer: part.buffer.root}
                self.in_place.separate(part.buffer.root, memory.by_root)
                return self.block(held, ranges, {*roots, window.buffer} if is_narrow else roots)
        return self._inside(loop, ranges, roots)

    def _inside(self, loop: For | While, ranges: Ranges, roots: set[Buffer]) -> Block:
        inside = ranges.inside(loop) if isinstance(loop, For) else ranges
        return (replace(loop, body=self.block(loop.body, inside, roots)),)

    @staticmethod
    def _parts(memory: LoopMemory, roots: set[Buffer]) -> Iterator[Part]:
        for root, group in memory.by_root.items():
            if root in roots and root in memory.written and root not in memory.local and len(group) <= _MOST_SITES:
                yield from written_parts(memory, root)

    def _as_sums(self, loop: For | While, part: Part, memory: LoopMemory) -> For | While | None:
        stored = stored_elements(part)
        if any(site.access not in stored for site in part.sites if not site.writes):
            return None
        for element in stored:
            if (plain := as_sum(loop, element, self.live[loop], stored_apart(element, memory))) is None:
                return None
            loop = plain
        return loop

    def _compensated(self, loop: For | While, window: Window) -> Block:
        for element, lost in window.places.items():

            def added(value: Expr, update: Stmt, element: Load = element, lost: Load = lost) -> Block:
                term, old, total = (self.code.fresh(name, F32) for name in ("term", "old", "total"))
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

    def _staged(self, loop: For | While, window: Window) -> Block:
        inward, outward = (window.copy(loop, self.code, is_inward) for is_inward in (True, False))
        for element, held in window.places.items():
            loop = _checking(held_in(loop, element, held), held, window.checks(held))
        return (Define(window.buffer, loop.loc, zeroed=False), *inward, loop, *outward) if inward else ()


def _checking(loop: For | While, element: Load, checks: Block) -> For | While:
    return with_updates(loop, element, lambda _, update: (*checks, update)) if checks else loop


def _is_short_row(parts: Sequence[Part], memory: LoopMemory) -> Expr | None:
    """For a loop over rows that data picks, as in a sparse product: that it is too short to lose accuracy."""
    loop, stores = memory.loop, [site for part in parts for site in _stores(part)]
    if not stores or any(part.buffer.dtype.is_storage for part in parts):
        return None
    is_sparse = not all(is_direct(site.access) for site in sites(loop.body))
    is_once = is_sparse and all(is_once_an_iteration(store, memory) for store in stores)
    return build.le(trips(loop), LONGEST_CHAIN // len(stores)) if is_once else None


def _stores(part: Part) -> list[Site]:
    return [site for site in part.sites if site.writes]


def _needs_holding(part: Part, memory: LoopMemory) -> bool:
    terms = [most_terms(store, memory) for store in _stores(part)]
    if max(terms) == 1 or part.buffer.dtype.is_storage:
        return max(terms) > 1
    is_binned = all(is_picked_by_data(store, part.indices(store), memory) for store in _stores(part))
    return sum(terms) > LONGEST_CHAIN and not is_binned
