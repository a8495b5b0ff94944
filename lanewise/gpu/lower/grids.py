"""The three general kernels: iterations dealt out to threads, a team for each iteration, and one group alone."""

from collections.abc import Sequence
from dataclasses import replace

from lanewise import ir
from lanewise.analysis.liveness import exposed_in
from lanewise.gpu import host, plan
from lanewise.gpu.lower.builder import ALONE, Builder, Grid, Team
from lanewise.gpu.lower.items import entered
from lanewise.gpu.lower.sweep import Round, Sweep
from lanewise.gpu.lower.team import ELEMENTS, TeamCode, dealt_out, team_size
from lanewise.gpu.nests import Nest, has
from lanewise.ir import build, walk


def _named(loops: Sequence[ir.For]) -> str:
    return ", ".join(loop.var.name.partition(".")[0] for loop in loops)


def per_thread(nest: Nest, builder: Builder) -> Grid:
    """Neighbouring threads take neighbouring iterations of the nest's last loop."""
    context, device = builder.context, builder.device
    *outer, axis = nest.loops
    elements = min(device.elements_per_thread, device.elements_per_round if builder.width == 1 else ELEMENTS)
    sweep = Sweep(builder, replace(axis, body=context.in_order((*nest.leads[-1], *nest.body))), elements)
    registers, most = sweep.registers, context.most_trips(axis)
    size: ir.Expr = build.const(device.group)
    if has(nest.body, ir.Define) or (outer and registers.chunks == 1):
        size = build.const(registers.interleave)
    elif outer and most:  # short rows share a group
        exponent = host.log2_up(host.ceil_div(most, registers.elements), registers.interleave, device.group)
        size = host.power_of_two(builder.on_host("team_log2", exponent, 10))
    count, span = builder.on_host("count", context.trips(axis)), build.mul(size, registers.elements)
    tile, thread = context.var("tile"), context.var("thread")
    own = plan.THREAD if size == build.const(device.group) else host.rem(plan.THREAD, size)
    team = Team(own if own == build.ZERO else thread, size)
    body = (
        *([] if own == build.ZERO else [ir.Assign(thread, own)]),
        *sweep.round(Round(team, build.mul(tile, span), count)),
    )
    body, units = entered(
        builder, outer, nest.leads[:-1], {tile: builder.on_host("tiles", host.ceil_div(count, span))}, body
    )
    for loop in nest.loops:
        builder.spread(loop, "grid")
    summary = f"Each thread takes {registers.elements} of the iterations of {_named(nest.loops)}."
    return Grid(body, units, size, build.const(device.group), device.group, summary)


def per_team(nest: Nest, resident: Sequence[ir.For], builder: Builder) -> Grid:
    """A sub-group or a whole group takes each iteration of the nest, and shares the loops inside it."""
    context, device = builder.context, builder.device
    loops = list(dealt_out(context, nest.body))
    wanted = team_size(builder, resident or loops, context.items(nest), bool(resident))
    size = builder.on_host("team", wanted, device.largest_group)
    is_wide, thread = build.gt(size, device.subgroup), context.var("thread")
    group = builder.on_host("group", build.select(is_wide, size, build.const(device.group)), device.largest_group)
    own = build.select(is_wide, plan.THREAD, host.rem(plan.THREAD, device.subgroup))
    body = nest.body
    once = (ir.For(context.var("once"), build.ZERO, build.ONE, 1, body),) if has(body, ir.Continue) else None
    body = TeamCode(builder, Team(thread, size), body, resident).lowered()
    body = (replace(once[0], body=body),) if once else body
    body, units = entered(builder, nest.loops, nest.leads, {}, (ir.Assign(thread, own), *body))
    for loop in nest.loops:
        builder.spread(loop, "teams")
    summary = f"A team takes each iteration of {_named(nest.loops)}, and shares those of {_named(loops)}"
    summary += ", keeping the row in registers." if resident else "."
    place = build.select(is_wide, build.ZERO, build.quot(plan.THREAD, device.subgroup))
    return Grid(body, units, size, group, build.integer_value(group) or device.largest_group, summary, place)


def single(block: ir.Block, builder: Builder) -> Grid:
    """Code outside every grid. It leaves the variables that later launches read in the workspace."""
    context, slots = builder.context, builder.context.slots
    block += tuple(ir.Store(slots[var], (build.ZERO,), var) for var in walk.assigned_in(block) if var in slots)
    needed = exposed_in(block)
    block = (*(ir.Assign(var, build.load(slot, build.ZERO)) for var, slot in slots.items() if var in needed), *block)
    loops = list(dealt_out(context, block))
    if not loops:
        body = builder.with_locals(context.in_order(block), ALONE)
        return Grid(body, build.ONE, build.ONE, build.ONE, 1, "One thread runs this in order.")
    most = builder.device.largest_group
    size = builder.on_host("team", team_size(builder, loops, build.ONE, resident=False), most)
    body = TeamCode(builder, Team(plan.THREAD, size), block).lowered()
    for loop in loops:
        builder.spread(loop, "one-group")
    return Grid(
        body, build.ONE, size, size, most, f"One group runs this, and shares the iterations of {_named(loops)}."
    )
