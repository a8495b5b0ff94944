"""Tiles in shared memory, and the kernel for a nest that reads along one loop and writes along another."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from lanewise import ir
from lanewise.analysis.access import stride
from lanewise.gpu import host, plan
from lanewise.gpu.lower.builder import Builder, Grid, Team, iteration, unrolled, when
from lanewise.gpu.lower.context import Context
from lanewise.gpu.lower.items import entered
from lanewise.gpu.lower.recipes import Recipes
from lanewise.gpu.lower.streams import Stream, find_streams, place
from lanewise.gpu.lower.sweep import NUMBER, Registers, Round
from lanewise.gpu.nests import Nest
from lanewise.gpu.steps.tiles import Tiles
from lanewise.ir import build, walk
from lanewise.schedule.step import require

GROUP = 256
LINE = ir.Var("line.g", ir.I64)  # of a tile

_SIDE = 64
_SMALLEST_SIDE = 16
_SHARED_BYTES = 40_000
_PASS = ir.Var("pass.g", ir.I64)


@dataclass(frozen=True)
class Side:
    """The part of a loop's `count` iterations that a tile covers: `length` of them, from number `base`."""

    loop: ir.For
    base: ir.Expr
    length: int
    count: ir.Expr


class Lines:
    """A group runs `body` on each point of a tile, with neighbouring threads on neighbouring points of `along`.

    In `body`, LINE is the place across the tile, and NUMBER counts from the start of the loop `along`.
    """

    def __init__(self, builder: Builder, along: Side, across: Side, body: ir.Block) -> None:
        self.along, self.across, self._loop = along, across, replace(along.loop, body=body)
        share, together = along.length * across.length // GROUP, builder.device.interleave
        widest = share if together == 1 else along.length // together
        streams = find_streams(builder, [(self._loop, body)], walk.assigned_in(body), min(widest, share))
        width = max((each.width for each in streams), default=1)
        elements = min(share, max(4 * width, 8), along.length // together if width > 1 else share)
        self.registers = Registers(builder, streams, width, elements // width)
        self._threads, self._passes = along.length // elements, share // elements
        self._turn = Round(
            Team(host.rem(plan.THREAD, self._threads), build.const(self._threads)), along.base, along.count
        )

    def run(self) -> ir.Block:
        held, turn = self.registers, self._turn

        def one(index: ir.Expr) -> ir.Block:
            line = build.add(build.mul(index, GROUP // self._threads), build.quot(plan.THREAD, self._threads))
            number = build.add(self.across.base, LINE)
            work = (*held.define(), *held.fetch(turn), *held.compute(turn, self._loop))
            inside = (iteration(self.across.loop, number), *work)
            return (ir.Assign(LINE, line), *when(build.lt(number, self.across.count), inside))

        return unrolled(_PASS, self._passes, one)


def crossing_loads(context: Context, nest: Nest, reading: ir.For, writing: ir.For) -> list[Stream]:
    """The loads that are contiguous along `reading`, and would be scattered by threads that follow `writing`."""
    body = nest.body
    written = context.with_partners(walk.stored_in(body))
    found = [
        each
        for each in find_streams(Builder(context, 1), [(reading, body)], walk.assigned_in(body), 1)
        if each.narrowing is None
        and each.access.buffer.root not in written
        and stride(each.access, writing.var) not in (build.ZERO, build.ONE)
    ]
    fits = sum(each.access.buffer.dtype.itemsize for each in found) * _SIDE * (_SIDE + 1) <= _SHARED_BYTES
    return found if fits else []


def transpose_steps(recipes: Recipes, nest: Nest, step: Tiles, otherwise: ir.Block) -> ir.Block:
    context, turned = recipes.context, nest.ending_in(*step.loops)
    crossing = crossing_loads(context, turned, *turned.loops[-2:])
    require(crossing, "no-operand", "no load runs along the first loop alone, or their tiles do not fit in a group")
    fills = build.all_of(build.ge(context.trips(loop), _SMALLEST_SIDE) for loop in turned.loops[-2:])
    launch = recipes.launch("transpose", nest.source, partial(_transposing, turned, crossing))
    return when(fills, launch, recipes.as_fallback(otherwise))


def _transposing(nest: Nest, crossing: Sequence[Stream], builder: Builder) -> Grid:
    """A group loads a tile along the nest's second last loop, and then runs the body along its last."""
    context = builder.context
    *outer, reading, writing = nest.loops
    sides, tiles = [], {}
    for loop in (reading, writing):
        tile, count = context.var("tile"), builder.on_host("count", context.trips(loop))
        tiles[tile] = builder.on_host("tiles", host.ceil_div(count, _SIDE))
        sides.append(Side(loop, build.mul(tile, _SIDE), _SIDE, count))
    fills: list[ir.Stmt] = []
    from_tile: dict[Hashable, ir.Expr] = {}
    for each in crossing:
        buffer = each.access.buffer
        # The padding puts a column's elements in different banks.
        shared = builder.shared_array(f"{buffer.name.partition('.')[0]}_tile", buffer.dtype, _SIDE, _SIDE + 1)
        assert isinstance(each.access, ir.Load)
        fills.append(ir.Store(shared, (LINE, build.sub(NUMBER, sides[0].base)), each.access))
        from_tile |= dict.fromkeys(each.members, build.load(shared, build.sub(NUMBER, sides[1].base), LINE))

    def redirected(expr: ir.Expr) -> ir.Expr:
        return from_tile.get(place(expr), expr) if isinstance(expr, ir.Load) else expr

    load = Lines(builder, sides[0], sides[1], tuple(fills))
    store = Lines(builder, sides[1], sides[0], walk.rewrite_block(nest.body, redirected))
    body, units = entered(builder, outer, nest.leads[:-2], tiles, (*load.run(), plan.BARRIER, *store.run()))
    for loop in nest.loops:
        builder.spread(loop, "transposed-tiles" if loop is reading or loop is writing else "grid")
    group = build.const(GROUP)
    return Grid(body, units, group, group, GROUP, f"A group turns a {_SIDE} x {_SIDE} tile in shared memory.")
