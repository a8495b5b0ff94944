"""Splits a long reduction in two launches: one reduces slices of it into the workspace, the other combines those."""

import math
from dataclasses import dataclass, replace

from lanewise import ir
from lanewise.analysis.reductions import Reduction
from lanewise.gpu import host
from lanewise.gpu.lower.context import Context
from lanewise.gpu.nests import Nest, is_in_a_layout
from lanewise.gpu.steps.slices import Slices, needs_flag
from lanewise.ir import build, walk
from lanewise.ir.loops import made_id
from lanewise.ir.walk import after_updates
from lanewise.schedule.partials import merged


@dataclass(frozen=True)
class Split:
    """`slices` is the loop over the slices, with the body that reduces one. `combining` replaces the original loop."""

    steps: ir.Block  # the host's, ahead of any use of the rest
    count: ir.Expr
    slices: ir.For
    combining: ir.For


def split(context: Context, nest: Nest, loop: ir.For, step: Slices) -> Split:
    steps: list[ir.Stmt] = []
    items = context.count("items", context.items(nest), steps)
    trips = context.count("count", context.trips(loop), steps)
    wanted = build.maximum(build.quot(build.const(step.jobs), build.maximum(items, 1)), 1)
    granules = build.maximum(host.ceil_div(host.ceil_div(trips, step.granule), wanted), 1)
    length = build.mul(context.count("granules", granules, steps, host.MOST_TRIPS // step.granule), step.granule)
    count = context.count("slices", host.ceil_div(trips, length), steps, step.jobs)
    room = (
        build.minimum(build.mul(count, items), step.jobs) if context.is_fixed(count, items) else build.const(step.jobs)
    )

    first, second = context.var("slice"), context.var("slice")
    shape = (count, *map(context.trips, nest.loops))
    item = [build.quot(build.sub(each.var, each.start), each.step) for each in nest.loops]
    body, opening, closing, merging = loop.body, list[ir.Stmt](), list[ir.Stmt](), list[ir.Stmt]()
    for each in context.reductions(loop):
        flags = [context.var("found", ir.BOOL)] if needs_flag(each) else []
        for flag in flags:
            body = after_updates(body, each.var, ir.Assign(flag, build.TRUE))
        opening.append(ir.Assign(each.var, _neutral(each)))
        opening += (ir.Assign(var, build.const(0, var.type)) for var in (*each.payload, *flags))
        parts: dict[ir.Var, ir.Expr] = {}
        for var in (*each.variables, *flags):
            buffer = build.dense_buffer(context.unique(f"{var.name.partition('.')[0]}_slices"), var.type, shape)
            buffer = replace(buffer, align=var.type.itemsize)  # so that the second launch needs only one width
            closing.append(ir.Store(context.reserve(buffer, room), (first, *item), var))
            parts[var] = build.load(buffer, second, *item)
        updated = build.all_of([parts.pop(flag) for flag in flags])
        merging.append(merged(each, parts, updated))

    var, done = context.var(loop.var.name), build.mul(first, length)
    own = build.minimum(build.sub(trips, done), length)
    start = build.add(loop.start, build.mul(done, loop.step))
    stop = build.add(start, build.mul(own, loop.step))
    context.slices[start, stop] = own, length
    for_views = (ir.Assign(loop.var, var),) if is_in_a_layout(body, loop.var) else ()
    body = (*for_views, *walk.renamed(body, {loop.var: var}))
    sliced = ir.For(var, start, stop, loop.step, body, made_id(loop.label, "#slice"), loop.loc)
    slices = ir.For(first, build.ZERO, count, 1, (*opening, sliced, *closing), slices_id(loop.label))
    combining = ir.For(second, build.ZERO, count, 1, tuple(merging), made_id(loop.label, "#combine"))
    context.learn(loop, slices.body, sliced)
    context.learn(loop, (combining,), combining)
    if loop.var in context.shared:
        context.shared.add(sliced.var)
    if (known := build.integer_value(count)) is None or known >= context.device.subgroup:
        context.shared.add(combining.var)
    return Split(tuple(steps), count, slices, combining)


def slices_id(label: str) -> str:
    """Of the loop over a reduction's slices. No step can make an id with `#` in its last part."""
    return made_id(label, "#slices")


def _neutral(reduction: Reduction) -> ir.Const:
    type_ = reduction.var.type
    if reduction.kind == "argmax":
        return build.const(-math.inf if type_.is_float else type_.lowest, type_)
    if reduction.kind == "argmin":
        return build.const(math.inf if type_.is_float else type_.highest, type_)
    return reduction.identity
