"""An elementwise nest whose best hints are 2D: a sub-group takes a tile of two loops, and reads it as rectangles."""

from collections.abc import Hashable, Sequence
from functools import partial

from lanewise import ir
from lanewise.analysis.facts import Blocker
from lanewise.gpu.lower.builder import Builder, Grid, when
from lanewise.gpu.lower.context import Context
from lanewise.gpu.lower.items import entered
from lanewise.gpu.lower.recipes import Recipes
from lanewise.gpu.lower.streams import Stream, find_streams, place
from lanewise.gpu.nests import Nest, has
from lanewise.gpu.policy.tilings import writing_loop
from lanewise.gpu.steps.tiles import Tiles
from lanewise.gpu.weight import weight
from lanewise.ir import build, walk
from lanewise.schedule.step import require
from lanewise_intel.devices import PLAIN, SUBGROUP, TRANSPOSED
from lanewise_intel.layouts import fitted
from lanewise_intel.patches import BLOCK, STEP, STEPS, Patches, part
from lanewise_intel.steering import Obstacle, Steering, Surface, key_of

_MOST_SURFACES = 2  # each takes a quarter of the registers
_LARGEST_BODY = 200

Source = tuple[Stream, Surface]


def blocker(body: ir.Block) -> Blocker | None:
    if has(body, ir.For | ir.While | ir.Check | ir.Define | ir.Continue):
        return Blocker("control-flow", "the body has a loop, a check, a buffer or a `continue`")
    return Blocker("too-large", "the body is too large to unroll") if weight(body) > _LARGEST_BODY else None


def across_and_along(steering: Steering, context: Context, nest: Nest) -> tuple[ir.For, ir.For] | None:
    """The lanes follow the stores. The other loop is the one that makes the most loads 2D, transposed ones first."""
    if len(nest.loops) < 2 or blocker(nest.body) or (along := writing_loop(nest)) is None:
        return None
    loads, others = _early_loads(context, nest.body, along), [loop for loop in nest.loops if loop is not along]
    found = [(_surfaces(steering, context, loads, loop, along), loop) for loop in reversed(others)]
    sources, across = max(found, key=lambda each: (sum(map(_is_turned, each[0])), len(each[0])))
    return (across, along) if sources else None


def elementwise_steps(steering: Steering, recipes: Recipes, nest: Nest, step: Tiles, otherwise: ir.Block) -> ir.Block:
    context, turned = recipes.context, nest.ending_in(*step.loops)
    across, along = turned.loops[-2:]
    sources = _surfaces(steering, context, _early_loads(context, nest.body, along), across, along)
    require(sources, "no-operand", "no load of the tile can be a 2D message")
    blocks = fitted(along, steering.xe.block_bytes // SUBGROUP // _widest(sources), SUBGROUP)
    for _, surface in sources[_MOST_SURFACES:]:
        steering.obstacles[key_of(surface.load)] = Obstacle("registers", "other loads' tiles fill the registers")
    sources = sources[:_MOST_SURFACES]
    steps = recipes.launch("tiles", nest.source, partial(_kernel, turned, sources, blocks))
    return when(build.all_of(dict.fromkeys(surface.guard for _, surface in sources)), steps, otherwise)


def _early_loads(context: Context, body: ir.Block, along: ir.For) -> list[Stream]:
    """The loads that every iteration makes, and that may come before the stores of the whole tile."""
    written = walk.stored_in(body)
    ends_in_store = bool(body) and isinstance(body[-1], ir.Store)
    if not ends_in_store or has(body[:-1], ir.Store):  # a load might follow a store to the same array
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
