"""Chooses, for each nest, the loop that takes the lanes, the loops that threads share, and the tiling."""

from dataclasses import dataclass, field, replace
from itertools import count

from lanewise.analysis import Blocker, Program
from lanewise.analysis.access import guarded_loads, sites, stride
from lanewise.analysis.contraction import find_contraction, perfect_nest
from lanewise.analysis.facts import source_name
from lanewise.analysis.normalize import exits
from lanewise.ir import (
    Block,
    Break,
    Check,
    Continue,
    Define,
    Expr,
    For,
    Load,
    Store,
    Var,
    While,
    build,
    walk,
)
from lanewise.options import Options
from lanewise.vector import costs
from lanewise.vector.candidates import Candidate, accesses, consider, jumps_lines
from lanewise.vector.code import trips
from lanewise.vector.machine import Machine
from lanewise.vector.plan import Lanes, Plan, Streaming, Strips, Threads, Tiles, Transposing

_STRIP_ROWS = 8
_ROUNDS = 8


def make_plan(program: Program, machine: Machine, options: Options) -> Plan:
    planner = _Planner(program, machine, options)
    for loop in _loops(program.kernel.body):
        planner.nest(loop)
    return planner.plan


def _loops(block: Block) -> list[For]:
    """The outermost `for` loops of a block."""
    return [
        loop
        for stmt in block
        for loop in ([stmt] if isinstance(stmt, For) else (x for inner in walk.blocks(stmt) for x in _loops(inner)))
    ]


def _all_loops(block: Block) -> list[For]:
    return [stmt for stmt in walk.statements(block) if isinstance(stmt, For)]


@dataclass
class _Choice:
    """The cheapest way found to run a loop, and the loops that take the lanes in it."""

    cost: float
    vector: list[For] = field(default_factory=list)


class _Planner:
    def __init__(self, program: Program, machine: Machine, options: Options) -> None:
        self.program, self.facts, self.machine, self.options = program, program.facts, machine, options
        self.plan = Plan()
        self.tags = count(1)
        self.candidates: dict[Var, Candidate | Blocker] = {}
        self.typical: dict[Var, Expr] = {
            var: build.const(options.sizes.get(var.name, costs.TYPICAL_SIZE), var.type)
            for var in (*program.kernel.sizes, *program.kernel.scalars)
            if var.type.is_integer
        }

    def nest(self, loop: For) -> None:
        for chosen in self._choose(loop).vector:
            self._give_lanes(chosen, _path(loop, chosen))
        self._explain(loop, None)
        self._give_threads(loop)

    def _choose(self, loop: For) -> _Choice:
        if tiles := self._tiles(loop):
            return self._take_tiles(loop, tiles)
        iterations = costs.typical_trips(loop, self.typical)
        inner = [self._choose(each) for each in _loops(loop.body)]
        own = self._own_cost(loop.body, loop.var) + costs.LOOP
        best = _Choice(iterations * (own + sum(c.cost for c in inner)), [v for c in inner for v in c.vector])
        if not any(each.var in self.plan.tiles for each in _all_loops(loop.body)):
            candidate = self.candidates[loop.var] = consider(loop, self.facts, self.machine, self.typical)
            # With no rival for the lanes, a loop takes them unless that clearly loses.
            if isinstance(candidate, Candidate) and candidate.cost < best.cost * (1 if best.vector else 1.5):
                best = _Choice(candidate.cost, [loop])
        return best

    def _own_cost(self, block: Block, var: Var) -> float:
        """Of the statements of a loop that are in no inner `for`."""
        total = 0.0
        for stmt in block:
            total += costs.statement_cost(stmt) + costs.CACHE_LINE * sum(jumps_lines(a, var) for a in accesses(stmt))
            if not isinstance(stmt, For):
                repeats = costs.TYPICAL_WHILE if isinstance(stmt, While) else 1
                total += repeats * sum(self._own_cost(inner, var) for inner in walk.blocks(stmt))
        return total

    def _tiles(self, loop: For) -> Tiles | None:
        found = find_contraction(loop, self.facts)
        if found is None or found.accumulator.type.itemsize < 4:
            return None
        if any(isinstance(stmt, For | While | Define | Continue) for stmt in walk.statements(found.epilogue)):
            return None
        type_, machine = found.accumulator.type, self.machine
        vectors = 2 if machine.registers <= 16 else 4
        columns = vectors * machine.lanes(type_)
        rows = (machine.registers - vectors - 2 + machine.has_fma) // vectors if machine.registers <= 16 else 6
        sizes = [costs.typical_trips(each, self.typical) for each in (found.rows, found.columns, found.depth)]
        if sizes[0] < 4 or sizes[1] < columns // 2 or sizes[2] < 8:
            return None
        depth = 512
        panel = max(machine.l2 // 2 // (depth * type_.itemsize) // columns, 1) * columns
        return Tiles(found, rows, columns, depth, panel, row_block=rows * 256)

    def _take_tiles(self, loop: For, tiles: Tiles) -> _Choice:
        found = tiles.contraction
        width = self.machine.lanes(found.accumulator.type)
        self.plan.tiles[loop.var] = tiles
        self.plan.lanes[found.columns.var] = Lanes(next(self.tags), width, tiles.columns // width, {})
        cost = 0.5 / width
        for each in (found.depth, *reversed(perfect_nest(loop, self.facts))):
            cost *= costs.typical_trips(each, self.typical)
        return _Choice(cost)

    def _give_lanes(self, loop: For, around: list[For]) -> None:
        candidate = self.candidates[loop.var]
        assert isinstance(candidate, Candidate)
        lanes = Lanes(next(self.tags), candidate.width, candidate.interleave, candidate.patterns)
        if transposed := self._transposed(loop, around, candidate):
            self.plan.lanes[transposed[0]] = replace(lanes, interleave=1, transposing=transposed[1], patterns={})
            return
        self.plan.unrolled |= self._short_loops(loop.body)
        if strips := self._strips(loop, candidate):
            lanes = replace(lanes, strips=strips)
        elif jammed := self._jammed(loop, around, candidate):
            self.plan.jams[jammed.var] = 4
            lanes = replace(lanes, interleave=min(lanes.interleave, self.machine.registers // 8))
        else:
            lanes = replace(lanes, streaming=self._streaming(loop, around, candidate))
        self.plan.lanes[loop.var] = lanes

    def _short_loops(self, block: Block) -> set[Var]:
        """The innermost loops of a known, small length."""

        def copies(loop: For) -> float:
            known = build.integer_value(trips(loop))
            if known is None or exits(loop.body, Break) or exits(loop.body, Continue) or costs.cost(loop.body) > 200:
                return float("inf")
            return known * max(sum(map(copies, _loops(loop.body))), 1)

        return {loop.var for loop in _all_loops(block) if copies(loop) <= 9 and costs.cost((loop,)) <= 200}

    def _transposed(self, loop: For, around: list[For], candidate: Candidate) -> tuple[Var, Transposing] | None:
        """For a pair of loops that reads along one and writes along the other: the latter, and how."""
        pair = [*around[-1:], loop] if not _loops(loop.body) else [loop, *_loops(loop.body)[:1]]
        if len(pair) != 2 or perfect_nest(pair[0], self.facts) != pair or any(each.step != 1 for each in pair):
            return None
        body = pair[1].body
        if any(walk.blocks(stmt) or isinstance(stmt, Define | Check) for stmt in body):
            return None
        found = [access for stmt in body for access in accesses(stmt)]
        lazy = guarded_loads(*(operand for stmt in body for operand in walk.operands(stmt)))
        shortest = min(costs.typical_trips(each, self.typical) for each in pair)
        for along, across in (pair, pair[::-1]):
            far = [a for a in found if stride(a, along.var) not in (build.ZERO, build.ONE)]
            loads = [a for a in far if isinstance(a, Load) and stride(a, across.var) == build.ONE and a not in lazy]
            written = self.facts.memory(pair[0].var).written
            is_plain = all(load.buffer.root not in written and jumps_lines(load, along.var) for load in loads)
            if far and loads == far and is_plain and shortest >= candidate.width and candidate.width <= 16:
                return along.var, Transposing(across.var, tuple(dict.fromkeys(loads)), block=64)
        return None

    def _strips(self, loop: For, candidate: Candidate) -> Strips | None:
        """For an outer loop that would otherwise walk down its columns, a cache line at a time."""
        inner = [stmt for stmt in loop.body if any(isinstance(s, For | While) for s in walk.statements([stmt]))]
        if len(inner) != 1 or not isinstance(rows := inner[0], For) or not self.facts[loop.var].independent:
            return None
        memory = self.facts.memory(loop.var)
        if not all(map(memory.is_invariant, walk.operands(rows))) or memory.local or _loops(rows.body):
            return None
        if exits(rows.body, Break) or exits(loop.body, Continue) or not candidate.regular:
            return None
        is_long = costs.typical_trips(rows, self.typical) > 4 * _STRIP_ROWS
        is_wide = costs.typical_trips(loop, self.typical) > candidate.width * candidate.interleave
        found = [site.access for site in sites(rows.body)]
        walks = any(stride(a, loop.var) != build.ZERO and jumps_lines(a, rows.var) for a in found)
        return Strips(rows.var, _STRIP_ROWS, columns=self.machine.l1 // 32) if is_long and is_wide and walks else None

    def _jammed(self, loop: For, around: list[For], candidate: Candidate) -> For | None:
        """The loop around this one whose iterations would share the vectors that its hottest loop loads."""
        hot = (
            [loop]
            if self.facts[loop.var].reductions
            else [x for x in _loops(loop.body) if self.facts[x.var].reductions]
        )
        if not hot or not candidate.regular or costs.cost(_all_loops(tuple(hot))[-1].body) > 16:
            return None
        loads = [site.access for site in sites(hot[0].body) if stride(site.access, loop.var) != build.ZERO]
        for outer in reversed(around):
            memory = self.facts.memory(outer.var)
            stmts = list(walk.statements(outer.body))
            if not self.facts[outer.var].independent or any(buffer.origin is None for buffer in memory.local):
                continue
            if exits(outer.body, Continue) or len(stmts) > 24 or costs.typical_trips(outer, self.typical) < 4:
                continue
            bounds = [bound for stmt in stmts if isinstance(stmt, For) for bound in walk.operands(stmt)]
            is_shared = any(stride(load, outer.var) == build.ZERO for load in loads)
            if (
                is_shared
                and all(map(memory.is_invariant, bounds))
                and self.plan.jams.keys().isdisjoint(x.var for x in around)
            ):
                return outer
        return None

    def _streaming(self, loop: For, around: list[For], candidate: Candidate) -> Streaming | None:
        known = self.facts[loop.var]
        if not (self.machine.has_streaming_stores and known.independent and candidate.regular and loop.step == 1):
            return None
        nest = (*around, loop)
        everywhere = sites(self.program.kernel.body)
        moved = {site.access.buffer.root: site.access for site in sites(loop.body)}
        stores = [
            stmt
            for stmt in loop.body
            if isinstance(stmt, Store)
            and stmt.buffer in self.program.outputs
            and sum(site.access.buffer.root is stmt.buffer for site in everywhere) == 1
            and stride(stmt, loop.var) == build.ONE
            and candidate.uniformity.stride(stmt) is not None
            and not any(isinstance(part, Load) for part in walk.subexpressions(*stmt.indices))
            and walk.variables(*stmt.indices).isdisjoint(walk.assigned_in(loop.body))
            and candidate.width * stmt.buffer.dtype.itemsize >= 16
            and candidate.width * candidate.interleave * stmt.buffer.dtype.itemsize >= 32
        ]
        if not stores or any(stride(stores[0], each.var) == build.ZERO for each in nest):
            return None
        sizes = (
            build.mul(build.product(root.shape), root.dtype.itemsize)
            for root in moved
            if root in self.program.kernel.buffers
        )
        traffic = build.total(sizes)
        threshold = self.machine.l3
        if (known_traffic := build.integer_value(traffic)) is not None and known_traffic <= threshold:
            return None
        return Streaming(tuple(store.buffer for store in stores), traffic, threshold)

    def _explain(self, loop: For, holder: For | None) -> None:
        """Says why each loop without lanes has none."""
        inside = [each for each in _all_loops(loop.body) if each.var in self.plan.lanes]
        if loop.var not in self.plan.lanes:
            candidate, rival = self.candidates.get(loop.var), holder or next(iter(inside), None)
            if isinstance(candidate, Blocker) and candidate.code != "too-short":
                self.plan.no_lanes[loop.var] = candidate
            elif rival:
                reason = f"the loop over `{source_name(rival.var)}` on line {rival.loc.line} takes the lanes"
                self.plan.no_lanes[loop.var] = Blocker("lanes-elsewhere", reason)
            else:
                self.plan.no_lanes[loop.var] = candidate if isinstance(candidate, Blocker) else _unprofitable(candidate)
        for inner in _loops(loop.body):
            self._explain(inner, loop if loop.var in self.plan.lanes else holder)

    def _give_threads(self, loop: For) -> None:
        blocker = self.facts[loop.var].blocker
        if not self.options.threads:
            self.plan.no_threads[loop.var] = Blocker("threads-off", "the option `threads` is false", "Set it to true")
            return
        work = self._work(loop)
        if blocker is None and (known := build.integer_value(work)) is not None and known < 2 * costs.THREAD_WORK:
            blocker = Blocker("too-small", f"its work, about {known} cycles, is less than starting threads would cost")
        if blocker is None and build.integer_value(trips(loop)) in (0, 1) and len(self._shared_nest(loop)) < 2:
            blocker = Blocker("too-small", "it runs at most once")
        if blocker is None:
            nest = self._shared_nest(loop)
            bounds = [bound for inner in _all_loops(loop.body) for bound in walk.operands(inner)]
            is_uneven = loop.var in walk.variables(*bounds) and self.facts[loop.var].independent
            shared = tuple(each.var for each in nest[: 1 if is_uneven else None])
            rounds = _ROUNDS if is_uneven else 1
            self.plan.threads[loop.var] = Threads(next(self.tags), shared, work, costs.THREAD_WORK, rounds)
            return
        self.plan.no_threads[loop.var] = blocker
        is_whole = loop.var in self.plan.lanes or loop.var in self.plan.tiles or loop.var in self.plan.jams
        if not is_whole and not self._is_transposed(loop):
            for inner in _loops(loop.body):
                self._give_threads(inner)

    def _shared_nest(self, loop: For) -> list[For]:
        """The loops that threads may divide. One of a known, small length is worth more whole."""
        nest = [loop]
        for inner in perfect_nest(loop, self.facts)[1:]:
            known, lanes = build.integer_value(trips(inner)), self.plan.lanes.get(nest[-1].var)
            is_widened = lanes is not None and lanes.transposing is None and loop.var not in self.plan.tiles
            if is_widened or (known is not None and known < 64):
                break
            nest.append(inner)
        return nest

    def _is_transposed(self, loop: For) -> bool:
        return any(lanes.transposing and lanes.transposing.across == loop.var for lanes in self.plan.lanes.values())

    def _work(self, outer: For) -> Expr:
        """The cycles that a loop takes, in terms of what is known where it starts."""
        memory = self.facts.memory(outer.var)
        halfway = {outer.var: build.quot(build.add(outer.start, outer.stop), 2)}

        def steps(each: For) -> Expr:
            count = walk.substitute(trips(each), halfway) if each is not outer else trips(each)
            is_known = memory.is_invariant(count) and not any(isinstance(p, Load) for p in walk.subexpressions(count))
            return count if is_known or each is outer else build.const(costs.typical_trips(each, self.typical))

        def visit(each: For, lanes: int) -> Expr:
            lanes = self.plan.lanes[each.var].width if each.var in self.plan.lanes else lanes
            own = build.const(max(round(16 * self._own_cost(each.body, each.var) / lanes), 1))
            return build.mul(steps(each), build.total([own, *(visit(inner, lanes) for inner in _loops(each.body))]))

        return build.floordiv(visit(outer, 1), 16)


def _path(outer: For, target: For) -> list[For]:
    """The loops from `outer` down to, but without, `target`."""
    if outer is target:
        return []
    return [outer, *_path(next(x for x in _loops(outer.body) if any(y is target for y in _all_loops((x,)))), target)]


def _unprofitable(candidate: Candidate | None) -> Blocker:
    slow = [text for text, kind in (candidate.patterns if candidate else {}).items() if kind != "contiguous"]
    cause = f"moving {slow[0]} in and out of lanes costs more than vectors save" if slow else "scalar code is cheaper"
    return Blocker(
        "not-profitable", cause, "Lay the data out so that this loop walks it with stride 1" if slow else None
    )
