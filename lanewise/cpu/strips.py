"""Interchange: an outer vector loop moves inside blocks of its inner loop, so that memory is read along its rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from lanewise.analysis.liveness import Liveness
from lanewise.analysis.reductions import COMBINERS, Reduction
from lanewise.cpu.code import in_blocks
from lanewise.cpu.machine import CACHE_LINE
from lanewise.cpu.plan import Lanes, Strips, Threads
from lanewise.cpu.threads import Team
from lanewise.ir import Assign, Block, Buffer, Expr, For, If, Store, Var, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.loops import advanced, quotient, round_down, trips
from lanewise.passes.sums import Flush

Vectorize = Callable[[For, Lanes], None]


@dataclass(frozen=True)
class Accumulation:
    """What the inner loop accumulates, and which of that it must flush."""

    reductions: Sequence[Reduction]
    flush: Flush


def in_strips(code: Code, loop: For, strips: Strips, lanes: Lanes, inner: Accumulation, vectorize: Vectorize) -> None:
    """The lowered body has one loop, over the rows."""
    at, rows = next((at, stmt) for at, stmt in enumerate(loop.body) if isinstance(stmt, For))
    before, after = loop.body[:at], loop.body[at + 1 :]
    liveness = Liveness(loop.body)
    live = liveness.after(rows) | liveness.exposed(rows)
    own = walk.assigned_in((*before, *rows.body))
    waiting = {var: code.scratch("waiting", var.type, strips.columns) for var in own if var in live}
    loop = replace(loop, start=code.let("start", loop.start))
    total = code.let("trips", trips(loop))
    with code.loop("strip", build.ZERO, total, strips.columns) as first:
        count = code.let("columns", build.minimum(build.sub(total, first), strips.columns))
        places = {var: (buffer, tuple[Expr, ...]()) for var, buffer in waiting.items()}
        strip = _Strip(code, loop, strips, lanes, inner, first, count, places, vectorize)
        strip.run(before, restores=False)
        if strips.threads:
            strip.run_shared(rows, strips.threads, after)
        else:
            strip.run_rows(rows)
            strip.run(after, saves=False)


@dataclass(frozen=True)
class _Strip:
    """A variable that lives from one part of the body to the next waits in a row, an element for each column.

    The rows' lengths are multiples of any vector's.
    """

    code: Code
    loop: For
    strips: Strips
    lanes: Lanes
    inner: Accumulation
    first: Expr
    count: Expr
    places: dict[Var, tuple[Buffer, tuple[Expr, ...]]]
    vectorize: Vectorize

    def run(
        self,
        body: Block,
        restores: bool = True,
        saves: bool = True,
        column: Var | None = None,
        interleave: bool = False,
    ) -> None:
        if not body:
            return
        column = column or self.code.fresh("column")
        changed = walk.assigned_in(body)
        used = walk.read_in(body) | changed.keys()
        places = [(var, buffer, (*row, column)) for var, (buffer, row) in self.places.items()]
        restore = [Assign(var, build.load(buffer, *at)) for var, buffer, at in places if restores and var in used]
        save = [Store(buffer, at, var) for var, buffer, at in places if saves and var in changed]
        index = Assign(self.loop.var, advanced(self.loop, build.add(self.first, column)))
        loop = For(column, build.ZERO, self.count, 1, (index, *restore, *body, *save), loc=self.loop.loc)
        lanes = replace(self.lanes, padded=tuple(store.buffer for store in save))
        self.vectorize(loop, lanes if interleave else replace(lanes, interleave=1))

    def run_rows(self, rows: For) -> None:
        code, count = self.code, self.strips.rows
        with in_blocks(code, rows, self.inner.flush.every) as many:
            is_wide = build.gt(self.count, self.strips.narrow)
            groups = code.let("groups", build.select(is_wide, quotient(trips(many), count), build.ZERO))
            # Rows that may be taken in any order are taken far apart: each then continues a stream of its own.
            near, far = (build.ONE, groups) if self.strips.any_order else (build.const(count), build.ONE)
            with code.loop("group", build.ZERO, groups) as group:
                places = (build.add(build.mul(group, near), build.mul(far, at)) for at in range(count))
                indices = [code.let("row", advanced(many, place)) for place in places]
                copies = (walk.substitute_block(rows.body, {rows.var: index}) for index in indices)
                self.run(tuple(stmt for copy in copies for stmt in copy), interleave=True)
            rest = replace(many, start=code.let("rest", advanced(many, build.mul(groups, count))))
            with code.nested(lambda body: If(build.gt(trips(rest), 0), body)):
                self.run((rest,), interleave=True)
            self.run(self.inner.flush.statements)

    def run_shared(self, rows: For, threads: Threads, rest: Block) -> None:
        """Each thread accumulates some of the rows on its own; `rest` follows the merging of their results."""
        reductions = [reduction for reduction in self.inner.reductions if reduction.var in self.places]
        code, team = self.code, Team(self.code, threads, has_results=True)
        # Each thread's row is aligned, and a cache line at least from the next.
        length = code.let("length", round_down(build.add(self.count, 2 * CACHE_LINE), CACHE_LINE))
        partials = {r.var: code.scratch("partials", r.var.type, team.most, length) for r in reductions}
        with team.running():
            own = replace(
                self, places=self.places | {var: (buffer, (team.thread,)) for var, buffer in partials.items()}
            )
            own.run(tuple(Assign(r.var, r.identity) for r in reductions), restores=False)
            own.run_rows(team.part(rows, lambda _: 1))
        # Other cores' caches are slow to answer, so each row is read in one stream, unless its last flush emptied it.
        column = code.fresh("column")
        with code.loop("member", build.ZERO, team.size()) as member:
            merges = (
                Assign(r.var, build.op(COMBINERS[r.kind], r.var, build.load(partials[r.var], member, column)))
                for r in reductions
                if not any(r.var == total.running for total in self.inner.flush.totals)
            )
            self.run(tuple(merges), column=column)
        self.run(rest, saves=False)
