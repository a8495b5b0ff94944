"""Cuts a long loop into slices. One launch runs them, and leaves partial results in the workspace for the next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from lanewise import ir
from lanewise.analysis.reductions import Reduction
from lanewise.gpu import host
from lanewise.gpu.lower.bins import with_atomics
from lanewise.gpu.lower.context import Context
from lanewise.gpu.lower.partials import Partial
from lanewise.gpu.nests import Nest, is_in_a_layout
from lanewise.gpu.steps.placement import placement
from lanewise.gpu.steps.slices import Slices, is_order_free
from lanewise.ir import build, walk
from lanewise.ir.loops import advanced, made_id
from lanewise.program import Program


@dataclass(frozen=True)
class Pass:
    """`slices` is the loop over the slices, with the body that runs one. `combining` must follow that launch."""

    steps: ir.Block  # the host's, ahead of any use of the rest
    count: ir.Expr
    slices: ir.For
    combining: tuple[ir.For, ...]  # none if the loop has no results
    step: Slices

    @property
    def by_teams(self) -> bool:
        return self.step.by == "teams"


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


class _Axis(NamedTuple):
    """A loop's `trips` iterations, in `slices` of `length`."""

    loop: ir.For
    trips: ir.Expr
    length: ir.Expr
    slices: ir.Expr


def cut_with(program: Program, loop: ir.For, step: Slices) -> list[tuple[ir.For, Slices]]:
    """The loop, and those inside it that the schedule cuts further, each with its step."""
    match loop.body:
        case (ir.For() as inner,) if further := placement(program, inner, Slices):
            return [(loop, step), *cut_with(program, inner, further)]
    return [(loop, step)]


class _Cut:
    def __init__(self, context: Context, nest: Nest, loop: ir.For, step: Slices) -> None:
        self.context, self.nest, self.loop, self.step = context, nest, loop, step
        steps: list[ir.Stmt] = []
        items, self._axes = context.count("items", context.items(nest), steps), list[_Axis]()
        self.count: ir.Expr = build.ONE
        for each, own in cut_with(context.program, loop, step):
            trips = context.count("count", context.trips(each), steps)
            jobs = build.const(min(step.jobs, own.jobs))
            wanted = build.maximum(build.quot(jobs, build.maximum(build.mul(items, self.count), 1)), 1)
            granules = build.maximum(host.ceil_div(host.ceil_div(trips, own.granule), wanted), 1)
            length = build.mul(context.count("granules", granules, steps, host.MOST_TRIPS // own.granule), own.granule)
            count = context.count("slices", host.ceil_div(trips, length), steps, step.jobs)
            self.count = context.count("slices", build.mul(self.count, count), steps, step.jobs)
            self._axes.append(_Axis(each, trips, length, count))
        is_fixed = context.is_fixed(self.count, items)
        self.room = build.minimum(build.mul(self.count, items), step.jobs) if is_fixed else build.const(step.jobs)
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
        sliced = self._slice(first, partial.tracked(body), self._axes)
        opening = (ir.Assign(var, build.load(array, *self._at(first))) for var, array in starts.items())
        closing = (ir.Store(array, self._at(first), var) for var, array in parts.items())
        body = (*opening, *partial.cleared(), sliced, *closing)
        slices = ir.For(first, build.ZERO, self.count, 1, body, slices_id(label))
        context.learn(self.loop, slices.body)
        if not reductions:
            return Pass(self.steps, self.count, slices, (), self.step)
        noting = (ir.Store(array, self._at(second), var) for var, array in (running or {}).items())
        merging = partial.merged({var: build.load(array, *self._at(second)) for var, array in parts.items()})
        combining = ir.For(second, build.ZERO, self.count, 1, (*noting, *merging), made_id(label, "#combine"))
        context.learn(self.loop, (combining,))
        if (known := build.integer_value(self.count)) is None or known >= context.device.subgroup:
            context.shared.add(combining.var)
        return Pass(self.steps, self.count, slices, (combining,), self.step)

    def _slice(self, number: ir.Expr, body: ir.Block, axes: Sequence[_Axis]) -> ir.For:
        """The first axis's loop over one slice, around `body`."""
        context, (loop, trips, length, count), inner = self.context, axes[0], axes[1:]
        var, label = context.var(loop.var.name), made_id(loop.label, "#slice") if loop is self.loop else loop.label
        if inner:
            (nested,), below = body, build.product(axis.slices for axis in inner)
            assert isinstance(nested, ir.For)
            body, number = (self._slice(host.rem(number, below), nested.body, inner),), build.quot(number, below)
            context.ways[slices_id(nested.label)].add("slices")
        if loop.var in context.shared:
            context.shared.add(var)
        if bins := context.bins.get(loop.var):
            context.bins[var] = bins
            body = body if self.step.by == "teams" else with_atomics(body, bins.roots, context.facts_of(loop))
        value: ir.Expr = var
        start: ir.Expr
        if self.step.by == "threads" and is_order_free(context.facts_of(loop)):
            # Neighbouring threads take neighbouring iterations, which lie together where the nest's rows are short.
            own, start, step = host.ceil_div(build.sub(trips, number), count), build.ZERO, 1
            value = advanced(loop, build.add(build.mul(var, count), number))
        else:
            done = build.mul(number, length)
            own, start, step = build.minimum(build.sub(trips, done), length), advanced(loop, done), loop.step
        stop = build.add(start, build.mul(own, step))
        context.slices[start, stop] = own, length
        for_views = (ir.Assign(loop.var, value),) if is_in_a_layout(body, loop.var) else ()
        body = (*for_views, *walk.substitute_block(body, {loop.var: value}))
        return ir.For(var, start, stop, step, body, label, loop.loc)


def slices_id(label: str) -> str:
    """Of the loop over a loop's slices. No step can make an id with `#` in its last part."""
    return made_id(label, "#slices")
