"""Recognises the nests that are worth reshaping, and sizes each reshaping for the machine."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

from lanewise.analysis import costs
from lanewise.analysis.access import accesses, guarded_loads, is_direct, sites, stride
from lanewise.analysis.contraction import find_contraction
from lanewise.analysis.nests import every_loop, outermost, perfect_nest
from lanewise.analysis.reductions import COMBINERS
from lanewise.cpu.machine import CACHE_LINE, Machine
from lanewise.cpu.plan import Streaming, Strips, Tiles, Transposing
from lanewise.cpu.policy.candidates import Candidate, jumps_lines
from lanewise.cpu.thin import is_thin
from lanewise.ir import Block, Break, Check, Continue, Define, Expr, For, Load, Store, Var, While, build, walk
from lanewise.ir.loops import trips
from lanewise.ir.walk import exits
from lanewise.program import Program

JAM = 4
_STRIP_ROWS = 4
_ROWS_AHEAD = 16
_MOST_STREAMS = 8  # a core has only so many buffers in which to combine the stores of a line
_PANEL_DEPTH = 512
_MOST_COPIES, _MOST_UNROLLED_COST = 9, 200
_MOST_JAMMED_STATEMENTS, _MOST_JAMMED_COST = 24, 16


@dataclass(frozen=True)
class Shapes:
    """`typical` has the sizes to plan for. `around` is always the loops around `loop`, outermost first."""

    program: Program
    machine: Machine
    typical: Mapping[Var, Expr]

    def trips(self, loop: For) -> int:
        return costs.typical_trips(loop, self.typical)

    def tiles(self, loop: For) -> Tiles | None:
        found = find_contraction(loop, self.program.facts)
        if found is None or found.accumulator.type.itemsize < 4:
            return None
        if any(isinstance(stmt, For | While | Define | Continue) for stmt in walk.statements(found.epilogue)):
            return None
        type_, machine = found.accumulator.type, self.machine
        # The sums fill the registers but for a row of the right operand, one left value and, unfused, a product.
        vectors = machine.registers // 8
        rows, columns = (machine.registers - vectors - 2 + machine.has_fma) // vectors, vectors * machine.lanes(type_)
        if self.trips(found.rows) < 4 or self.trips(found.columns) < columns // 2 or self.trips(found.depth) < 8:
            return None
        panel = max(machine.l2 // 2 // (_PANEL_DEPTH * type_.itemsize) // columns, 1) * columns
        kept = machine.l3 // 4 // type_.itemsize
        thin = is_thin(found, columns)
        return Tiles(found, rows, columns, _PANEL_DEPTH, panel, row_block=rows * 256, kept=kept, thin=thin)

    def short_loops(self, block: Block) -> set[Var]:
        """Those of a known, small length, with only such loops inside."""

        def copies(loop: For) -> float:
            known = build.integer_value(trips(loop))
            if known is None or exits(loop.body, Break) or exits(loop.body, Continue):
                return math.inf
            return max(known, 1) * max(sum(map(copies, outermost(loop.body))), 1)

        short = (loop for loop in every_loop(block) if copies(loop) <= _MOST_COPIES)
        return {loop.var for loop in short if costs.cost((loop,)) <= _MOST_UNROLLED_COST}

    def may_be_stencil(self, candidate: Candidate, is_unrolled: bool) -> bool:
        """Vectors of 16 bytes straddle cache lines too seldom for shuffles to pay."""
        contiguous = [*candidate.patterns.values()].count("contiguous")
        return self.machine.vector_bytes >= 32 and not candidate.shuffled and (is_unrolled or contiguous >= 3)

    def transposed(self, loop: For, around: list[For], width: int) -> tuple[Var, Transposing] | None:
        """For a pair of loops that reads along one and writes along the other: the latter, and how."""
        facts, inner = self.program.facts, outermost(loop.body)
        pair = [loop, inner[0]] if inner else [*around[-1:], loop]
        if len(pair) != 2 or perfect_nest(pair[0], facts) != pair or any(each.step != 1 for each in pair):
            return None
        body, written = pair[1].body, facts.memory(pair[0].var).written
        if any(walk.blocks(stmt) or isinstance(stmt, Define | Check) for stmt in body):
            return None
        if width > 16 or min(map(self.trips, pair)) < width or costs.cost(body) * width > _MOST_UNROLLED_COST:
            return None
        found = [access for stmt in body for access in accesses(stmt)]
        guarded = guarded_loads(*(operand for stmt in body for operand in walk.operands(stmt)))
        changing = walk.assigned_in(body)
        for along, across in (pair, pair[::-1]):
            far = [a for a in found if stride(a, along.var, changing) not in (build.ZERO, build.ONE)]
            loads = [a for a in far if isinstance(a, Load) and stride(a, across.var, changing) == build.ONE]
            is_plain = all(
                a.buffer.root not in written and a not in guarded and jumps_lines(a, along.var) for a in loads
            )
            if far and loads == far and is_plain:
                # The line of each row stays in the nearest cache until the next tile has used the rest of it.
                block = self.machine.l1 // CACHE_LINE
                return along.var, Transposing(across.var, tuple(dict.fromkeys(loads)), block, _ROWS_AHEAD)
        return None

    def strips(self, loop: For, candidate: Candidate) -> Strips | None:
        """For an outer loop that would otherwise walk down its columns, a cache line at a time."""
        facts = self.program.facts
        inner = [stmt for stmt in loop.body if any(isinstance(s, For | While) for s in walk.statements([stmt]))]
        if len(inner) != 1 or not isinstance(rows := inner[0], For) or not facts[loop.var].independent:
            return None
        memory = facts.memory(loop.var)
        if not all(map(memory.is_invariant, walk.operands(rows))) or memory.local or outermost(rows.body):
            return None
        if exits(rows.body, Break) or exits(rows.body + loop.body, Continue) or not candidate.regular:
            return None
        found = [site.access for site in sites(rows.body)]
        walks_down = any(stride(a, loop.var) != build.ZERO and jumps_lines(a, rows.var) for a in found)
        any_order = facts[rows.var].parallel and all(r.kind in COMBINERS for r in facts[rows.var].reductions)
        is_large = self.trips(rows) > 32 and self.trips(loop) > candidate.width
        columns = math.ceil(self.machine.l1 / 16 / CACHE_LINE) * CACHE_LINE  # whole vectors, of any width
        return Strips(rows.var, _STRIP_ROWS, columns, any_order) if walks_down and is_large else None

    def jammed(self, loop: For, around: list[For], candidate: Candidate) -> For | None:
        """The loop around this one whose iterations would share the vectors that a reduction in it loads."""
        facts = self.program.facts
        hot = next((each for each in (loop, *outermost(loop.body)) if facts[each.var].reductions), None)
        if hot is None or not candidate.regular or costs.cost(every_loop((hot,))[-1].body) > _MOST_JAMMED_COST:
            return None
        loads = [site.access for site in sites(hot.body) if stride(site.access, loop.var) != build.ZERO]
        for outer in reversed(around):
            memory, excess = facts.memory(outer.var), islice(walk.statements(outer.body), _MOST_JAMMED_STATEMENTS, None)
            if next(excess, None) or exits(outer.body, Continue) or self.trips(outer) < JAM:
                continue
            if not self._can_run_together(outer) or any(buffer.origin is None for buffer in memory.local):
                continue
            bounds = [bound for inner in every_loop(outer.body) for bound in walk.operands(inner)]
            if all(map(memory.is_invariant, bounds)) and any(stride(a, outer.var) == build.ZERO for a in loads):
                return outer
        return None

    def _can_run_together(self, loop: For) -> bool:
        known = self.program.facts[loop.var]
        nested = walk.assigned_in(outermost(loop.body))
        return known.parallel and all(r.kind in COMBINERS and r.var not in nested for r in known.reductions)

    def streaming(self, loop: For, around: list[For], candidate: Candidate) -> Streaming | None:
        """For outputs that the kernel writes once and never reads."""
        program = self.program
        if not (self.machine.has_streaming_stores and program.facts[loop.var].independent and candidate.regular):
            return None
        changing, everywhere = walk.assigned_in(loop.body), program.sites_by_root

        def can_stream(store: Store) -> bool:
            is_alone = store.buffer in program.outputs and len(everywhere[store.buffer]) == 1
            is_wide = candidate.width * candidate.interleave * store.buffer.dtype.itemsize >= 32
            is_once = all(stride(store, each.var) != build.ZERO for each in around)
            return (
                is_alone and is_direct(store) and is_wide and is_once and stride(store, loop.var, changing) == build.ONE
            )

        stores = [stmt for stmt in loop.body if isinstance(stmt, Store) and can_stream(stmt)]
        if not 0 < len(stores) <= _MOST_STREAMS or loop.step != 1 or exits(loop.body, Continue):
            return None
        moved = (root for root in program.facts.memory(loop.var).by_root if root in program.kernel.buffers)
        traffic = build.total(build.mul(build.product(root.shape), root.dtype.itemsize) for root in moved)
        if (known := build.integer_value(traffic)) is not None and known <= self.machine.l3:
            return None
        return Streaming(tuple(store.buffer for store in stores), traffic, self.machine.l3)
