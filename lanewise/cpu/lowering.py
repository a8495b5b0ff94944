"""Turns a program and its plan into lowered IR: the same nodes, with vectors, teams and tagged regions."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from lanewise.analysis.reductions import COMBINERS, Reduction
from lanewise.cpu import overlaps
from lanewise.cpu.code import in_blocks
from lanewise.cpu.jam import jam
from lanewise.cpu.machine import Machine
from lanewise.cpu.matmul import Matmul
from lanewise.cpu.peephole.fences import with_fences
from lanewise.cpu.plan import Lanes, Plan, Tiles
from lanewise.cpu.strips import Accumulation, in_strips
from lanewise.cpu.threads import share
from lanewise.cpu.vectorize.lanes import VectorLoop
from lanewise.cpu.vectorize.partials import LONGEST_TRACKED
from lanewise.cpu.vectorize.transposing import in_tiles
from lanewise.ir import Block, Const, Expr, For, Kernel, Load, Stmt, Var, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.layouts import map_layouts, without_views
from lanewise.ir.loops import advanced, trips
from lanewise.mathlib import expand, expand_expression
from lanewise.options import Options
from lanewise.passes.multiply_add import fast_math, fuse_products
from lanewise.passes.sums import Flush, Summation, Widened
from lanewise.program import Program


def lower(program: Program, plan: Plan, machine: Machine, options: Options) -> Kernel:
    """The whole call, entry checks first, in operations that the machine has."""
    lowering = _Lowering(program, plan, machine, options)
    overlaps.check_table(lowering.code, program)
    with lowering.fenced():
        lowering.block(lowering.accurate(program.kernel.body))
    body = expand((*overlaps.written_out(program), *lowering.code.statements), machine.features)
    return replace(program.kernel, body=map_layouts(body, lambda expr: expand_expression(expr, machine.features)))


class _Lowering:
    """Works from the inside out: a loop's body is lowered, still scalar, before the loop is widened."""

    def __init__(self, program: Program, plan: Plan, machine: Machine, options: Options) -> None:
        self.program, self.facts, self.plan, self.machine, self.options = program, program.facts, plan, machine, options
        self.code = Code()
        self.originals = {stmt.var: stmt for stmt in walk.statements(program.kernel.body) if isinstance(stmt, For)}
        self.rows_of_strips = {lanes.strips.inner for lanes in plan.lanes.values() if lanes.strips}
        self.summation = Summation(Widened, self.code.fresh, self._is_spread)
        self.extra: list[Reduction] = []  # accumulators that lowering has added around the current loop
        self.stripped: dict[Var, Accumulation] = {}  # by the inner loops that an interchange will cut into blocks
        self.streams: list[Expr] = []  # when each loop of the current thread has streaming stores

    @contextmanager
    def fenced(self) -> Iterator[None]:
        """Around one thread's code. Nothing in a kernel reads what it streams, so one fence as it leaves will do."""
        outer, self.streams = self.streams, []
        with self.code.nested(lambda body: with_fences(body, self.streams)):
            yield
        self.streams = outer

    def accurate(self, body: Block) -> Block:
        """With products fused into their sums, and long sums flushed."""
        if self.options.math == "strict":
            return body
        in_helper = Summation(Widened, self.code.fresh).block
        return self.summation.block(fuse_products(walk.map_helpers(body, in_helper)))

    def _is_spread(self, loop: For) -> bool:
        plan = self.plan
        shared = (var for threads in plan.threads.values() for var in threads.loops)
        depths = (tiles.contraction.depth.var for tiles in plan.tiles.values())
        return loop.var in {*plan.lanes, *plan.jams, *plan.unrolled, *self.rows_of_strips, *shared, *depths}

    def block(self, block: Block) -> None:
        for stmt in block:
            if isinstance(stmt, For) and stmt.var in self.originals:
                self._for(stmt)
            else:
                self.code.emit(walk.map_blocks(stmt, self._lowered))

    def _lowered(self, block: Block) -> Block:
        return self.code.capture(lambda: self.block(block))

    def _reductions(self, loop: For) -> list[Reduction]:
        return list(self.facts[loop.var].reductions)

    def _state(self, loop: For) -> list[Reduction]:
        """The accumulators of a loop, with those that lowering has added."""
        own, changed = self._reductions(loop), walk.assigned_in(loop.body)
        sums = {reduction.var for reduction in own}
        rests = [Reduction("sum", total.rest, ()) for total in self.summation.totals if total.running in sums]
        return own + [r for r in (*rests, *self.extra) if r.var in changed]

    def _flushing_state(self, loop: For) -> list[Reduction]:
        """The same once its flushes, and those of the loops in it, are inside it."""
        flushes = (self.summation.flushes.get(each.var) for each in walk.statements((loop,)) if isinstance(each, For))
        due = (stmt for flush in flushes if flush for stmt in flush.statements)
        return self._state(replace(loop, body=(*loop.body, *due)))

    def _for(self, loop: For) -> None:
        threads = self.plan.threads.get(loop.var)
        if threads is None:
            return self._one_thread(loop)

        def lower_part(part: For, extra: list[Reduction]) -> None:
            self.extra = extra
            with self.fenced():
                self._one_thread(part)
            self.extra = []

        loop = self._written_rows_first(loop, len(threads.loops))
        return share(self.code, loop, threads, self.plan.granule, self._flushing_state(loop), lower_part)

    def _written_rows_first(self, loop: For, depth: int) -> For:
        """Threads divide a transpose by the rows that it writes: within a row, they would prefetch each other's."""
        if depth < 2 or not isinstance(inner := loop.body[0], For):
            return loop
        if self._is_transposed(loop, inner):
            return replace(inner, body=(replace(loop, body=inner.body),))
        return replace(loop, body=(self._written_rows_first(inner, depth - 1),))

    def _one_thread(self, loop: For) -> None:
        inner = loop.body[0] if loop.body and isinstance(loop.body[0], For) else None
        pair = [(a, b) for a, b in ((loop, inner), (inner, loop)) if a and b and self._is_transposed(a, b)]
        if tiles := self.plan.tiles.get(loop.var):
            self._matmul(loop, tiles)
        elif pair and inner:
            self._transposed(*pair[0], inner.body)
        elif loop.var in self.plan.unrolled:
            self._unrolled(loop)
        else:
            self._in_blocks(loop)

    def _in_blocks(self, loop: For) -> None:
        """Cuts the loop into blocks, if its sums or its choices call for that."""
        code, lanes, flush = self.code, self.plan.lanes.get(loop.var), self.summation.flushes.get(loop.var)
        sizes = [flush.every * (lanes.count if lanes else 1)] if flush else []
        if lanes and any(reduction.kind not in COMBINERS for reduction in self._reductions(loop)):
            sizes.append(LONGEST_TRACKED)
        flush = flush or Flush((), LONGEST_TRACKED)
        if loop.var in self.rows_of_strips:
            self.stripped[loop.var] = Accumulation(self._flushing_state(loop), flush)
        elif sizes:
            with in_blocks(code, replace(loop, start=code.let("start", loop.start)), min(sizes)) as block:
                self._plain(block)
                return code.emit(*flush.statements)
        return self._plain(loop)

    def _plain(self, loop: For) -> None:
        lanes = self.plan.lanes.get(loop.var)
        loop = replace(loop, body=self._lowered(loop.body))
        if lanes and lanes.strips:
            in_strips(self.code, loop, lanes.strips, lanes, self.stripped[lanes.strips.inner], self._vectorize)
        elif lanes:
            is_small = isinstance(self.originals[loop.var].start, Const) and abs(loop.step) < 1024
            self._vectorize(loop, lanes, self._state(loop), is_small)
        elif loop.var in self.plan.jams:
            jam(self.code, loop, self.plan.jams[loop.var], [r.var for r in self._reductions(loop)])
        else:
            self.code.emit(loop)

    def _vectorize(self, loop: For, lanes: Lanes, state: list[Reduction] | None = None, small: bool = False) -> None:
        loop = replace(loop, body=self._for_machine(without_views(loop.body), loop.var))
        self.streams += [lanes.streaming.is_worthwhile] if lanes.streaming else []
        VectorLoop(self.code, loop, lanes, state or [], self.program.in_place, small, self.machine).emit()

    def _for_machine(self, body: Block, *loop_variables: Var) -> Block:
        if self.options.math == "fast":
            body = fast_math(body, {*loop_variables, *walk.assigned_in(body)})
        return expand(body, self.machine.features)

    def _unrolled(self, loop: For) -> None:
        flush = self.summation.flushes.get(loop.var)
        body = (*without_views(self._lowered(loop.body)), *(flush.statements if flush else ()))
        for at in range(build.integer_value(trips(loop)) or 0):
            self.code.emit(*walk.substitute_block(body, {loop.var: advanced(loop, build.const(at))}))

    def _is_transposed(self, along: For, across: For) -> bool:
        lanes = self.plan.lanes.get(along.var)
        return bool(lanes and lanes.transposing and lanes.transposing.across == across.var)

    def _transposed(self, along: For, across: For, body: Block) -> None:
        lanes = self.plan.lanes[along.var]
        assert lanes.transposing
        loads = [load for load in map(self._expanded, lanes.transposing.loads) if isinstance(load, Load)]
        block, aliases = lanes.transposing.block, self.program.in_place
        in_tiles(
            self.code,
            along,
            across,
            self._for_machine(body, along.var, across.var),
            loads,
            lanes.width,
            block,
            lanes.tag,
            aliases,
            lanes.transposing.ahead,
        )

    def _expanded(self, expr: Expr) -> Expr:
        return expand_expression(expr, self.machine.features)

    def _matmul(self, loop: For, tiles: Tiles) -> None:
        parts = tiles.contraction
        nest: dict[Var, For] = {}
        inner: Stmt = loop
        while isinstance(inner, For) and len(nest) < len(parts.batch) + 2:
            nest[inner.var], inner = inner, inner.body[0]
        parts = replace(
            parts,
            batch=tuple(nest[each.var] for each in parts.batch),
            rows=nest[parts.rows.var],
            columns=nest[parts.columns.var],
            left=self._expanded(parts.left),
            right=self._expanded(parts.right),
        )
        Matmul(self.code, replace(tiles, contraction=parts), self.plan.lanes[parts.columns.var], self._vectorize).emit()
