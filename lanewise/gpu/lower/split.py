"""Splits a long reduction in two launches: one reduces slices of it into the workspace, the other combines those."""

import math
from dataclasses import dataclass, replace

from lanewise import ir
from lanewise.analysis.access import sites
from lanewise.analysis.reductions import COMBINERS, Reduction
from lanewise.gpu import host
from lanewise.gpu.lower.context import Context
from lanewise.gpu.lower.nests import Nest
from lanewise.ir import Opcode, build, walk
from lanewise.ir.walk import after_updates


@dataclass(frozen=True)
class Slicing:
    """About `jobs` slices in all, over all items; each a multiple of `granule` iterations long."""

    jobs: int
    granule: int


@dataclass(frozen=True)
class Split:
    """`slices` is the loop over the slices, with the body that reduces one. `combining` replaces the original loop."""

    steps: ir.Block  # the host's, ahead of any use of the rest
    count: ir.Expr
    slices: ir.For
    combining: ir.For


def is_in_a_layout(block: ir.Block, var: ir.Var) -> bool:
    """Such as that of a view of one row, where rewriting the block does not reach."""
    return any(var in walk.variables(*walk.layout(site.access.buffer)) for site in sites(block))


def split(context: Context, nest: Nest, loop: ir.For, slicing: Slicing) -> Split:
    steps: list[ir.Stmt] = []
    items = context.count("items", nest.items(context), steps)
    trips = context.count("count", context.trips(loop), steps)
    wanted = build.maximum(build.quot(build.const(slicing.jobs), build.maximum(items, 1)), 1)
    granules = build.maximum(host.ceil_div(host.ceil_div(trips, slicing.granule), wanted), 1)
    length = build.mul(context.count("granules", granules, steps, host.MOST_TRIPS // slicing.granule), slicing.granule)
    count = context.count("slices", host.ceil_div(trips, length), steps, slicing.jobs)
    room = (
        build.minimum(build.mul(count, items), slicing.jobs)
        if context.is_fixed(count, items)
        else build.const(slicing.jobs)
    )

    first, second = context.var("slice"), context.var("slice")
    shape = (count, *map(context.trips, nest.loops))
    item = [build.quot(build.sub(each.var, each.start), each.step) for each in nest.loops]
    body, reductions = loop.body, []
    opening: list[ir.Stmt] = []
    closing: list[ir.Stmt] = []
    merging: list[ir.Stmt] = []
    for each in context.reductions(loop):
        kept = each
        if each.kind not in COMBINERS and each.beats not in (Opcode.GT, Opcode.LT):
            found = context.var("found", ir.BOOL)
            body, kept = (
                after_updates(body, each.var, ir.Assign(found, build.TRUE)),
                replace(each, payload=(*each.payload, found)),
            )
        reductions.append(kept)
        opening += [
            ir.Assign(each.var, _neutral(each)),
            *(ir.Assign(var, build.const(0, var.type)) for var in kept.payload),
        ]
        parts = []
        for var in kept.variables:
            buffer = build.dense_buffer(context.unique(f"{var.name.partition('.')[0]}_slices"), var.type, shape)
            buffer = replace(buffer, align=var.type.itemsize)  # so that the second launch needs only one width
            closing.append(ir.Store(context.reserve(buffer, room), (first, *item), var))
            parts.append(build.load(buffer, second, *item))
        merging.append(_merge(each, parts))

    var, done = context.var(loop.var.name), build.mul(first, length)
    context.sliced[loop.var] = first
    own = build.minimum(build.sub(trips, done), length)
    start = build.add(loop.start, build.mul(done, loop.step))
    stop = build.add(start, build.mul(own, loop.step))
    context.slices[start, stop] = own, length
    for_views = (ir.Assign(loop.var, var),) if is_in_a_layout(body, loop.var) else ()
    sliced = context.parallel_loop(var, stop, (*for_views, *walk.renamed(body, {loop.var: var})), reductions)
    sliced = replace(sliced, start=start, step=loop.step, label=loop.label, loc=loop.loc)
    slices = context.parallel_loop(first, count, (*opening, sliced, *closing))
    combining = context.parallel_loop(second, count, tuple(merging), context.reductions(loop))
    return Split(tuple(steps), count, slices, replace(combining, label=loop.label))


def _neutral(reduction: Reduction) -> ir.Const:
    type_ = reduction.var.type
    if reduction.kind == "argmax":
        return build.const(-math.inf if type_.is_float else type_.lowest, type_)
    if reduction.kind == "argmin":
        return build.const(math.inf if type_.is_float else type_.highest, type_)
    return reduction.identity


def _merge(reduction: Reduction, parts: list[ir.Load]) -> ir.Stmt:
    var = reduction.var
    if reduction.kind in COMBINERS:
        return ir.Assign(var, build.op(COMBINERS[reduction.kind], var, parts[0]))
    conditions: list[ir.Expr] = [*parts[len(reduction.variables) :]]  # whether the slice found anything
    if reduction.beats:
        conditions.append(build.op(reduction.beats, parts[0], var))
    return ir.If(build.all_of(conditions), tuple(map(ir.Assign, reduction.variables, parts)))
