from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

from lanewise.analysis.access import Site, by_root
from lanewise.analysis.dependences import LoopMemory
from lanewise.analysis.facts import Blocker, Claim, at_any_distance, carrying
from lanewise.analysis.nests import loop_chain
from lanewise.analysis.sweeps import Slope, Sweep, distances, find_sweeps, slope, subscripts, swept_axes
from lanewise.ir import Block, Break, Buffer, Continue, Define, Expr, For, If, Stmt, Var, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.loops import (
    advanced,
    ceil_div,
    is_arithmetic,
    made_id,
    position,
    quotient,
    trips,
    with_countable_range,
)
from lanewise.program import Note, Program
from lanewise.schedule.bands import LARGEST_ROW, clipped, span, team_size, whole_length
from lanewise.schedule.budget import paying_for
from lanewise.schedule.editing import (
    are_small,
    code_for,
    copied,
    find,
    is_known_ahead,
    named,
    require_no_checks,
    require_no_jumps,
    require_steady_bounds,
    rewritten,
)
from lanewise.schedule.step import Blocked, Copies, Count, Factor, LoopId, Step, require


class Stencil(NamedTuple):
    """The sweeps of a time step along the first axis, and if they have that form too, along the second."""

    rows: list[Sweep]
    columns: list[Sweep]


@dataclass(frozen=True)
class Timetile(Step):
    """Takes a part of a grid through up to `steps` time steps while it is in the cache: split tiling.

        for t in range(T):                  for each block of time steps:                 # t@block
            for i: b[i] = f(a, i)               for phase in range(2):                    # t@phase
            for i: a[i] = f(b, i)    ->             for each part of the rows:            # t/i@part
                                                        for each band of columns:         # t@columns
                                                            for each band of rows:        # t@rows
                                                                for t in the block:
                                                                    for i in the band - 2 * t: b[i] = f(a, i)
                                                                    for i in the band - 2 * t - 1: a[i] = f(b, i)

    In phase 0 a part shrinks with each sweep, to what needs no other part, and phase 1 fills the wedges in between. So
    the parts of a phase are independent, and there are `parts` for each thread. A band of rows has about `band` bytes,
    and with two `axes` the columns are cut, if they can be, where the rows in use would have more than `cache`. Calls
    whose grids have no more than that for each thread, or too few rows for the parts, run a copy, t@plain. A block
    has no more steps than leave the grid `ratio` times as high as a wedge.

    Legal if each statement is an independent loop over the rows or stays near one row, and touches what the loop writes
    only within a fixed distance of its row. A buffer that each time step makes must be filled alike in all.
    """

    loop: LoopId
    steps: Copies
    cache: Count
    band: Factor = 1
    parts: Copies = 1
    axes: Literal[1, 2] = 2
    ratio: Copies = 1

    def rewrite(self, program: Program) -> Program:
        loop, code = find(program, self.loop), code_for(program)
        stencil = find_stencil(loop, program)
        stencil = stencil if self.axes == 2 else Stencil(stencil.rows, [])
        program = paying_for(program, (loop,), 1)
        tiling = _Tiling(self, code, loop, stencil, program)
        guard = tiling.guard()
        code.emit(If(guard, code.capture(tiling.emit), copied((loop,), "plain", code), loop.loc))
        program = rewritten(program, loop, tuple(code.statements), keeps_dependences=True, claims=tiling.claims)
        reason = f"Parts of the grid go through up to {self.steps} time steps while they are in the cache"
        details = {"steps": self.steps, "axes": 2 if stencil.columns else 1}
        return program.noting(Note(loop.label, "tile", "time", reason, details, guard=tiling.is_large))


def find_stencil(loop: For, program: Program) -> Stencil:
    """Raises Blocked."""
    facts, memory = program.facts, program.facts.memory(loop.var)
    require_no_jumps(loop)
    require_no_checks(loop)
    require_steady_bounds(loop, memory)
    made = {each.buffer for each in _temporaries(loop.body)}
    is_kept = all(_is_refilled(each, loop, memory) for each in made) and (not made or facts[loop.var].dependences)
    require(is_kept, "local-buffer", f"each iteration of {named(loop)} needs a buffer of its own")
    reductions, others = facts.accumulators(loop.var)
    for var in (*(each.var for each in reductions), *others):
        raise Blocked(carrying(loop, var))
    grids, is_known = memory.written - (memory.local - made), partial(is_known_ahead, memory)
    is_shared = any(program.in_place.may_be_one(a, b) for a in grids for b in memory.by_root)
    require(not is_shared, "unknown-dependence", f"two parameters of {named(loop)} may be one array")
    axes = swept_axes(loop.body, grids)
    require(axes, "imperfect-nest", f"no loop directly in {named(loop)} sweeps a buffer")
    if isinstance(rows := find_sweeps(loop.body, grids, axes, facts, is_known), Blocker):
        raise Blocked(rows)
    require(any(each.loop for each in rows), "imperfect-nest", f"no loop directly in {named(loop)} sweeps a buffer")
    inside = tuple(stmt for each in rows for stmt in (each.loop.body if each.loop else (each.stmt,)))
    columns = find_sweeps(inside, grids, swept_axes(inside, grids), facts, is_known)
    is_whole = _temporaries(inside) or walk.exits(inside, Continue)
    return Stencil(rows, [] if isinstance(columns, Blocker) or is_whole else columns)


def _temporaries(block: Block) -> list[Define]:
    return [stmt for stmt in block if isinstance(stmt, Define) and not stmt.buffer.origin]


def _is_refilled(buffer: Buffer, loop: For, memory: LoopMemory) -> bool:
    """Whether each time step stores to the same elements before it loads any, so that one buffer can serve them all."""
    first = next((stmt for stmt in loop.body if buffer in by_root((stmt,))), None)
    if not isinstance(first, For) or not is_known_ahead(memory, *buffer.shape):
        return False
    nest, own = loop_chain(first), by_root((first,))[buffer]
    places = [site.access for site in memory.by_root[buffer] if site.writes]
    counters = {each.var for each in nest}
    parts = [part for x in places for part in x.indices] + [bound for each in nest for bound in walk.operands(each)]
    is_steady = is_arithmetic(*parts) and all(map(memory.is_invariant, walk.variables(*parts) - counters))
    is_sure = all(x.buffer is buffer and any(x is stmt for stmt in nest[-1].body) for x in places)
    has_jumps = walk.exits(nest[-1].body, Break) or walk.exits(nest[-1].body, Continue)
    return len(own) == len(places) and is_steady and is_sure and not has_jumps


def row_bytes(memory: LoopMemory, rows: Sequence[Sweep]) -> Expr:
    """About how many the sweeps touch for each row."""
    swept = {each.loop.var for each in rows if each.loop}

    def inner_loops(site: Site) -> list[For]:
        used = walk.variables(*subscripts(site.access))
        loops = (each for each in site.loops if isinstance(each, For) and each.var in used - swept)
        return [each for each in loops if is_known_ahead(memory, each.start, each.stop)]

    moving = [
        (site, subscripts(site.access)[:axis])
        for group in memory.by_root.values()
        for site in group
        for axis, index in enumerate(subscripts(site.access))
        if not swept.isdisjoint(walk.variables(index))
    ]
    planes = {(site.access.buffer.root, before) for site, before in moving}  # as in `u[now, i]` and `u[1 - now, i]`
    longest = max((inner_loops(site) for site, _ in moving), key=lambda x: (len(x), not any(y.length for y in x)))
    return build.mul(build.product(map(trips, longest)), sum(root.dtype.itemsize for root, _ in planes))


class _Tiling:
    """Bands and parts are ranges of a skewed axis, on which row i of a sweep lies at i plus the sweep's lag."""

    def __init__(self, step: Timetile, code: Code, loop: For, stencil: Stencil, program: Program) -> None:
        self.step, self.code, self.loop, self.program = step, code, with_countable_range(loop), program
        self.rows, self.columns = stencil
        self.lag, lead = slope(self.rows, 1), slope(self.rows, -1)
        self.wedge = Slope(self.lag.pace + lead.pace, tuple(map(sum, zip(self.lag.shifts, lead.shifts, strict=True))))
        self.column_lag = slope(self.columns, 1)
        self.reach = max([0, *(abs(each) for a in self.rows for b in self.rows for each in distances(a, b))])
        self.claims = {x.loop.var: whole_length(x.loop, program) for x in (*self.rows, *self.columns) if x.loop}
        self.in_order = Claim(at_any_distance(program.facts[loop.var].dependences) or None, build.ONE)
        self.claims[loop.var] = replace(self.in_order, trips=build.const(step.steps))

        size, longest = row_bytes(program.facts.memory(loop.var), self.rows), max(self.rows, key=_is_long)
        whole, threads = (
            build.mul(size, build.trip_count(longest.start, longest.stop, 1)),
            code.let("threads", team_size(program)),
        )
        self.is_large = build.gt(whole, step.cache)
        self.overflows = build.gt(whole, build.mul(threads, step.cache))
        self.row_bytes = code.let("row_bytes", build.minimum(build.maximum(size, 1), LARGEST_ROW))
        self.first, self.end = span(code, self.rows)
        self.parts = code.let("parts", build.mul(threads, step.parts))
        self.height = code.let("height", build.floordiv(build.sub(self.end, self.first), self.parts))
        # A wedge takes up half of a part at most, which also keeps it out of the next one's reach.
        widest = build.floordiv(self.height, build.maximum(quotient(build.const(step.ratio), self.parts), 2))
        room = build.sub(widest, max(self.wedge.shifts) + max(self.reach, 1))
        deepest = build.add(build.floordiv(room, max(self.wedge.pace, 1)), 1)
        self.deepest = code.let("deepest", build.minimum(deepest, step.steps))

    def guard(self) -> Expr:
        bounds = (bound for each in (*self.rows, *self.columns) for bound in (each.start, each.stop))
        runs = build.gt(trips(self.loop), 0)
        bounded = are_small(bounds, self.program.kernel.sizes)
        return build.all_of([bounded, self.overflows, build.gt(self.deepest, 0), runs])

    def emit(self) -> None:
        code, made = self.code, _temporaries(self.loop.body)
        code.emit(*made)
        loop = replace(self.loop, body=tuple(x for x in self.loop.body if not any(x is each for each in made)))
        total = code.let("total", trips(loop))
        blocks = code.let("blocks", build.add(quotient(build.sub(total, 1), self.deepest), 1))
        depth = code.let("depth", build.add(quotient(build.sub(total, 1), blocks), 1))
        band = code.let("band", build.maximum(quotient(build.const(self.step.band), self.row_bytes), 1))
        columns = self._column_bands(depth, band)
        with self._loop("block", build.ZERO, blocks) as block:
            done = code.let("done", build.mul(block, depth))
            start, count = code.let("start", advanced(loop, done)), build.minimum(build.sub(total, done), depth)
            stop = build.add(start, build.mul(code.let("count", count), loop.step))
            steps = replace(loop, start=start, stop=stop, length=(1, self.step.steps))
            with self._loop("phase", build.ZERO, build.const(2)) as phase, self._parts(phase) as part:
                self._part(steps, depth, band, columns, phase, part)

    def _column_bands(self, depth: Expr, band: Expr) -> tuple[Expr, Expr, Expr]:
        """Where the first starts, their width and their number."""
        if not self.columns:
            return build.ZERO, build.ONE, build.ONE
        code, (first, end) = self.code, span(self.code, self.columns)
        skew = code.let("skew", _farthest(self.column_lag, depth))
        length = code.let("length", build.add(build.maximum(build.sub(end, first), 1), skew))
        in_use = build.add(build.add(_farthest(self.lag, depth), band), self.reach)
        room = build.maximum(quotient(build.const(self.step.cache), in_use), 1)
        most = build.maximum(quotient(length, build.maximum(build.mul(skew, 2), 1)), 1)
        count = code.let("bands", build.minimum(ceil_div(self.row_bytes, code.let("room", room)), most))
        return first, code.let("width", ceil_div(length, count)), count

    def _part(self, steps: For, depth: Expr, band: Expr, columns: tuple[Expr, ...], phase: Var, part: Var) -> None:
        code, (first_column, width, count) = self.code, columns
        is_wedge, is_last = build.eq(phase, 1), build.eq(part, build.sub(self.parts, 1))
        top = code.let("top", build.add(self.first, build.mul(part, self.height)))
        end = build.select(is_last, build.add(self.end, _farthest(self.lag, depth)), build.add(top, self.height))
        bottom = code.let("bottom", build.select(is_wedge, build.add(top, _farthest(self.wedge, depth)), end))
        bands = code.let("bands", ceil_div(build.sub(bottom, top), band))
        with self._loop("columns", build.ZERO, count) as across, self._loop("rows", build.ZERO, bands) as down:
            left = code.let("left", build.add(first_column, build.mul(across, width)))
            low = code.let("low", build.add(top, build.mul(down, band)))
            high = code.let("high", build.minimum(build.add(low, band), bottom))
            with code.nested(lambda body: replace(steps, body=body)):
                time = code.let("time", position(steps))
                made: dict[int, Stmt] = {}
                for at, sweep in enumerate(self.columns):
                    start = build.sub(left, _at(self.column_lag, time, at))
                    made[id(sweep.stmt)] = clipped(sweep, sweep.stmt, start, build.add(start, width))
                for at, sweep in enumerate(self.rows):
                    # The first part has no wedge above it.
                    edge = build.select(build.eq(part, 0), top, build.add(top, _at(self.wedge, time, at)))
                    start = build.select(is_wedge, low, build.maximum(low, edge))
                    stop = build.select(is_wedge, build.minimum(high, edge), high)
                    lag, stmt = _at(self.lag, time, at), made.get(id(sweep.stmt), sweep.stmt)
                    if sweep.loop:
                        stmt = replace(sweep.loop, body=tuple(made.get(id(x), x) for x in sweep.loop.body))
                    start, stop = (code.let("row", build.sub(each, lag)) for each in (start, stop))
                    made[id(sweep.stmt)] = clipped(sweep, stmt, start, stop)
                code.emit(*(made.get(id(stmt), stmt) for stmt in steps.body))

    @contextmanager
    def _loop(self, name: str, start: Expr, stop: Expr) -> Iterator[Var]:
        var, id_ = self.code.fresh(name), made_id(self.loop.label, name)
        self.claims[var] = self.in_order
        with self.code.nested(lambda body: For(var, start, stop, 1, body, id_, self.loop.loc)):
            yield var

    @contextmanager
    def _parts(self, phase: Var) -> Iterator[Var]:
        first, *others = (each.loop for each in self.rows if each.loop)
        var, id_ = self.code.fresh("part"), made_id(first.label, "part")
        self.claims[var] = Claim((), build.ONE, tuple(each.label for each in others))
        with self.code.nested(lambda body: For(var, phase, self.parts, 1, body, id_, first.loc)):
            yield var


def _is_long(sweep: Sweep) -> bool:
    return sweep.loop is not None and sweep.loop.length is None


def _at(line: Slope, time: Expr, sweep: int) -> Expr:
    return build.add(build.mul(time, line.pace), line.shifts[sweep])


def _farthest(line: Slope, depth: Expr) -> Expr:
    return build.add(build.mul(build.sub(depth, 1), line.pace), max(line.shifts))
