"""Cuts a long loop into slices. One launch runs them, and leaves partial results in the workspace for the next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lanewise import ir
from lanewise.analysis.reductions import Reduction
from lanewise.gpu import host
from lanewise.gpu.lower.bins import with_atomics
from lanewise.gpu.lower.context import Context
from lanewise.gpu.lower.partials import Partial
from lanewise.gpu.nests import Nest, is_in_a_layout
from lanewise.gpu.steps.slices import Slices
from lanewise.ir import build, walk
from lanewise.ir.loops import made_id


@dataclass(frozen=True)
class Pass:
    """`slices` is the loop over the slices, with the body that runs one. `combining` must follow that launch."""

    steps: ir.Block  # the host's, ahead of any use of the rest
    count: ir.Expr
    slices: ir.For
    combining: ir.Block


def passes(context: Context, nest: Nest, loop: ir.For, step: Slices) -> list[Pass]:
    """Together they replace the loop. A scan takes two: the first works out what each slice starts from."""
    cut = _Cut(context, nest, loop, step)
    if (scan := context.scan(loop)) is None:
        return [cut.run(loop.body, context.reductions(loop), {})]
    starts = {var: cut.array(var, "starts") for each in scan.folds for var in each.variables}
    outliving = (var for each in context.reductions(loop) for var in each.variables)
    terms = walk.renamed(scan.terms, {var: context.var(var.name, var.type) for var in outliving})
    first = cut.run(terms, scan.folds, {}, starts)
    return [first, replace(cut.run(loop.body, context.reductions(loop), starts), steps=())]


class _Cut:
    def __init__(self, context: Context, nest: Nest, loop: ir.For, step: Slices) -> None:
        self.context, self.nest, self.loop, self.step = context, nest, loop, step
        steps: list[ir.Stmt] = []
        items = context.count("items", context.items(nest), steps)
        self.trips = trips = context.count("count", context.trips(loop), steps)
        wanted = build.maximum(build.quot(build.const(step.jobs), build.maximum(items, 1)), 1)
        granules = build.maximum(host.ceil_div(host.ceil_div(trips, step.granule), wanted), 1)
        granules = context.count("granules", granules, steps, host.MOST_TRIPS // step.granule)
        self.length = build.mul(granules, step.granule)
        self.count = count = context.count("slices", host.ceil_div(trips, self.length), steps, step.jobs)
        is_fixed = context.is_fixed(count, items)
        self.room = build.minimum(build.mul(count, items), step.jobs) if is_fixed else build.const(step.jobs)
        self.steps = tuple(steps)

    def array(self, var: ir.Var, suffix: str) -> ir.Buffer:
        """In the workspace, with an element for each slice of each of the nest's items."""
        context, name = self.context, f"{var.name.partition('.')[0]}_{suffix}"
        buffer = build.dense_buffer(context.unique(name), var.type, (self.count, *map(context.trips, self.nest.loops)))
        return context.reserve(replace(buffer, align=var.type.itemsize), self.room)  # so that one width serves

    def _at(self, number: ir.Var) -> tuple[ir.Expr, ...]:
        return number, *self.nest.item

    def run(
        self,
        body: ir.Block,
        reductions: Sequence[Reduction],
        starts: dict[ir.Var, ir.Buffer],
        running: dict[ir.Var, ir.Buffer] | None = None,
    ) -> Pass:
        """Each slice loads its `starts`. Combining stores in `running` the results of the slices before each."""
        context, label, partial = self.context, self.loop.label, Partial(self.context, reductions)
        first, second = context.var("slice"), context.var("slice")
        parts = {var: self.array(var, "slices") for var in partial.variables}
        sliced = self._slice(first, partial.tracked(body))
        opening = (ir.Assign(var, build.load(array, *self._at(first))) for var, array in starts.items())
        closing = (ir.Store(array, self._at(first), var) for var, array in parts.items())
        body = (*opening, *partial.cleared(), sliced, *closing)
        slices = ir.For(first, build.ZERO, self.count, 1, body, slices_id(label))
        context.learn(self.loop, slices.body, sliced)
        if not reductions:
            return Pass(self.steps, self.count, slices, ())
        noting = (ir.Store(array, self._at(second), var) for var, array in (running or {}).items())
        merging = partial.merged({var: build.load(array, *self._at(second)) for var, array in parts.items()})
        combining = ir.For(second, build.ZERO, self.count, 1, (*noting, *merging), made_id(label, "#combine"))
        context.learn(self.loop, (combining,), combining)
        if (known := build.integer_value(self.count)) is None or known >= context.device.subgroup:
            context.shared.add(combining.var)
        return Pass(self.steps, self.count, slices, (combining,))

    def _slice(self, number: ir.Var, body: ir.Block) -> ir.For:
        context, loop = self.context, self.loop
        var, done = context.var(loop.var.name), build.mul(number, self.length)
        own = build.minimum(build.sub(self.trips, done), self.length)
        start = build.add(loop.start, build.mul(done, loop.step))
        stop = build.add(start, build.mul(own, loop.step))
        context.slices[start, stop] = own, self.length
        if loop.var in context.shared:
            context.shared.add(var)
        if bins := context.bins.get(loop.var):
            context.bins[var] = bins
            body = body if self.step.by == "teams" else with_atomics(body, bins.roots, context.facts_of(loop))
        for_views = (ir.Assign(loop.var, var),) if is_in_a_layout(body, loop.var) else ()
        body = (*for_views, *walk.renamed(body, {loop.var: var}))
        return ir.For(var, start, stop, loop.step, body, made_id(loop.label, "#slice"), loop.loc)


def slices_id(label: str) -> str:
    """Of the loop over a loop's slices. No step can make an id with `#` in its last part."""
    return made_id(label, "#slices")
