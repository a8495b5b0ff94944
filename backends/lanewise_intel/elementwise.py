"""An elementwise nest whose best hints are 2D: a sub-group takes a tile of two loops, and reads it as rectangles."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

from lanewise import ir
from lanewise.gpu.lower.builder import Builder, Grid, when
from lanewise.gpu.lower.context import Context
from lanewise.gpu.lower.nests import Nest, contiguity, entered, has
from lanewise.gpu.lower.recipes import Recipes
from lanewise.gpu.lower.streams import Stream, find_streams, place
from lanewise.gpu.lower.sweep import weight
from lanewise.ir import build, walk
from lanewise_intel.devices import PLAIN, SUBGROUP, TRANSPOSED
from lanewise_intel.layouts import fitted
from lanewise_intel.patches import BLOCK, STEP, STEPS, Patches, part
from lanewise_intel.steering import Obstacle, Steering, Surface, key_of

_MOST_SURFACES = 2  # each takes a quarter of the registers
_LARGEST_BODY = 200

Source = tuple[Stream, Surface]


def elementwise_steps(steering: Steering, recipes: Recipes, nest: Nest, otherwise: ir.Block) -> ir.Block:
    context, body = recipes.context, nest.body
    if not steering.reads or len(nest.loops) < 2 or any(nest.leads) or weight(body) > _LARGEST_BODY:
        return otherwise
    stores = tuple(replace(stmt, value=build.ZERO) for stmt in walk.statements(body) if isinstance(stmt, ir.Store))
    along = max(reversed(nest.loops), key=lambda loop: contiguity(stores, loop.var))
    if has(body, ir.For | ir.While | ir.Check | ir.Define | ir.Continue) or not contiguity(stores, along.var):
        return otherwise
    loads, others = _early_loads(context, body, along), [loop for loop in nest.loops if loop is not along]
    found = [(_surfaces(steering, context, loads, loop, along), loop) for loop in reversed(others)]
    sources, across = max(found, key=lambda each: (sum(map(_is_turned, each[0])), len(each[0])))
    blocks = fitted(along, steering.xe.block_bytes // SUBGROUP // _widest(sources), SUBGROUP)
    if not sources:
        return otherwise
    for _, surface in sources[_MOST_SURFACES:]:
        steering.obstacles[key_of(surface.load)] = Obstacle("registers", "other loads' tiles fill the registers")
    sources = sources[:_MOST_SURFACES]
    turned = Nest((*(loop for loop in others if loop is not across), across, along), nest.leads, body)
    steps = recipes.launch("tiles", nest.source, partial(_kernel, turned, sources, blocks))
    return when(build.all_of(dict.fromkeys(surface.guard for _, surface in sources)), steps, otherwise)


def _early_loads(context: Context, body: ir.Block, along: ir.For) -> list[Stream]:
    """The loads that every iteration makes, and that may come before the stores of the whole tile."""
    written = walk.stored_in(body)
    if not isinstance(body[-1], ir.Store) or has(body[:-1], ir.Store):  # a load might follow a store to the same array
        written = context.with_partners(written)
    changing = walk.assigned_in(body)
    streams = find_streams(Builder(context, 2), [(along, body)], changing, 1)
    return [each for each in streams if each.access.buffer.root not in written]


def _surfaces(
    steering: Steering, context: Context, loads: Sequence[Stream], across: ir.For, along: ir.For
) -> list[Source]:
    found = []
    for stream in loads:
        load, surface = stream.access, None
        assert isinstance(load, ir.Load)
        if load.type.itemsize == PLAIN.unit_bytes:
            surface = steering.surface(context, load, PLAIN, along, across)
        elif load.type.itemsize == TRANSPOSED.unit_bytes:
            surface = steering.surface(context, load, TRANSPOSED, across, along)
        found += [(stream, surface)] if surface else []
    return sorted(found, key=_is_turned, reverse=True)


def _is_turned(source: Source) -> bool:
    """Such a load would otherwise be scattered, or pass through shared memory."""
    return source[1].read is TRANSPOSED


def _widest(sources: Sequence[Source]) -> int:
    return max((surface.read.unit_bytes for _, surface in sources), default=1)


def _kernel(nest: Nest, sources: Sequence[Source], blocks: int, builder: Builder) -> Grid:
    patches, tiles = Patches(builder), dict[ir.Var, ir.Expr]()
    *outer, rows, columns = nest.loops
    across, along = patches.tiled(rows, STEPS, tiles), patches.tiled(columns, blocks * SUBGROUP, tiles, blocks)
    reads: list[ir.Stmt] = []
    held: dict[Hashable, ir.Expr] = {}
    for stream, surface in sources:
        buffer = surface.load.buffer
        array = patches.array(f"{buffer.name.partition('.')[0]}_tile", buffer.dtype, blocks)
        reads += patches.read(array, surface, across, along)
        held |= dict.fromkeys(stream.members, part(build.load(array, BLOCK), STEP))

    def redirected(expr: ir.Expr) -> ir.Expr:
        return held.get(place(expr), expr) if isinstance(expr, ir.Load) else expr

    work = (*reads, *patches.each_point(across, along, walk.rewrite_block(nest.body, redirected)))
    body, units = entered(builder, outer, nest.leads[:-2], tiles, work)
    for loop in nest.loops:
        builder.spread(loop, "subgroup-tiles" if loop is rows or loop is columns else "grid")
    group, summary = builder.device.group, f"A sub-group takes a tile of {STEPS} x {blocks * SUBGROUP} iterations."
    return Grid(body, units, build.const(SUBGROUP), build.const(group), group, summary)
