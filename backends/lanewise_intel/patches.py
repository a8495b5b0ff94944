"""A sub-group's tile in registers. Lanes run along one loop, and each holds vectors of 8 steps of another."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from lanewise import ir
from lanewise.gpu import host, plan
from lanewise.gpu.lower.builder import Builder, Team, iteration, unrolled, when
from lanewise.gpu.lower.streams import find_streams
from lanewise.gpu.lower.sweep import AT, CHUNK, Registers
from lanewise.ir import Opcode, build, walk
from lanewise_intel.devices import PLAIN
from lanewise_intel.steering import Surface

STEPS = 8
BLOCK = ir.Var("block.g", ir.I64)  # which of a lane's vectors: it is for the iterations from BLOCK * lanes on
STEP = ir.Var("step.g", ir.I64)


@dataclass(frozen=True)
class SurfaceTransfer(plan.Transfer):
    surface: Surface


@dataclass(frozen=True)
class Run:
    """The iterations of a loop from number `base` on, of `count` in all. As lanes, each takes `blocks` of them."""

    loop: ir.For
    base: ir.Expr
    count: ir.Expr
    blocks: int = 1

    def after(self, iterations: ir.Expr | int) -> "Run":
        return replace(self, base=build.add(self.base, iterations))

    def clamped(self, number: ir.Expr) -> ir.Expr:
        """Past the end, the last iteration again: it is safe to read, and its results are dropped."""
        return build.minimum(build.add(self.base, number), build.sub(self.count, 1))


def part(vector: ir.Expr, index: ir.Expr) -> ir.Expr:
    return ir.Op(Opcode.EXTRACT, (vector, index), vector.type.element)


def set_part(array: ir.Buffer, block: ir.Expr, index: ir.Expr, value: ir.Expr) -> ir.Store:
    return ir.Store(array, (block,), build.op(Opcode.INSERT, build.load(array, block), index, value))


def with_block(body: ir.Block, block: ir.Expr) -> ir.Block:
    return walk.substitute_block(body, {BLOCK: block})


class Patches:
    def __init__(self, builder: Builder) -> None:
        self.builder, self.lanes = builder, builder.device.subgroup
        self.lane = host.rem(plan.THREAD, self.lanes)
        self._team = Team(self.lane, build.const(self.lanes))

    def array(self, name: str, element: ir.Type, blocks: int) -> ir.Buffer:
        return self.builder.array(name, element.widened(STEPS), blocks)

    def tiled(self, loop: ir.For, length: int, tiles: dict[ir.Var, ir.Expr], blocks: int = 1) -> Run:
        """This sub-group's `length` iterations of a loop. It adds their index, and its range, to `tiles`."""
        builder = self.builder
        index, count = builder.context.var("tile"), builder.on_host("count", builder.context.trips(loop))
        tiles[index] = builder.on_host("tiles", host.ceil_div(count, length))
        return Run(loop, build.mul(index, length), count, blocks)

    def own(self, block: ir.Expr) -> ir.Expr:
        """How far into a run this lane's iteration of a block lies."""
        return build.add(build.mul(block, self.lanes), self.lane)

    def is_whole(self, run: Run) -> ir.Expr:
        count, length = build.integer_value(run.count), run.blocks * self.lanes
        return build.TRUE if count is not None and count % length == 0 else build.le(run.after(length).base, run.count)

    def strip(self, run: Run, body: ir.Block) -> ir.Block:
        """Runs `body` on each BLOCK of a whole run, with block messages for what is contiguous."""
        team, loop = self._team, replace(run.loop, body=body)
        streams = find_streams(self.builder, [(loop, body)], walk.assigned_in(body), run.blocks)
        width = max((each.width for each in streams), default=1)
        held = Registers(self.builder, streams, width, run.blocks // width)

        def one(chunk: ir.Expr) -> ir.Block:
            first = build.mul(chunk, width)
            at = build.add(run.base, build.mul(first, self.lanes) if width > 1 else self.own(first))
            work = held.lanes(team, chunk, loop, lambda lane: with_block(body, build.add(first, lane)))
            return (ir.Assign(AT, at), *held.load(team, chunk), *work, *held.store(team, chunk, loop))

        return (*held.define(), *unrolled(CHUNK, held.chunks, one))

    def each_point(self, across: Run, along: Run, body: ir.Block) -> ir.Block:
        """Runs `body` on each STEP and BLOCK of a tile that lies inside both loops."""

        def edge(block: ir.Expr) -> ir.Block:
            number = build.add(along.base, self.own(block))
            return when(build.lt(number, along.count), (iteration(along.loop, number), *with_block(body, block)))

        def rows(work: ir.Block, label: str) -> ir.Block:
            steps = build.minimum(build.sub(across.count, across.base), STEPS)
            return (
                ir.For(STEP, build.ZERO, steps, 1, (iteration(across.loop, across.after(STEP).base), *work), label),
            )

        edges = rows(unrolled(BLOCK, along.blocks, edge), plan.TAIL)
        return when(self.is_whole(along), rows(self.strip(along, body), plan.ROLLED), edges)

    def gather(self, array: ir.Buffer, value: ir.Expr, along: Run, step: Callable[[ir.Expr], ir.Stmt]) -> ir.Block:
        """Fills an array a strip at a time. `step` sets the other loop's variable for a part of the vectors."""
        strip = self.strip(along, (set_part(array, BLOCK, STEP, value),))
        return (ir.Define(array), *unrolled(STEP, STEPS, lambda index: (step(index), *strip)))

    def read(self, array: ir.Buffer, surface: Surface, across: Run, along: Run) -> ir.Block:
        """Fills an array with 2D messages. What lies outside the surface reads as 0."""
        if surface.read is not PLAIN:

            def whole(block: ir.Expr) -> ir.Block:
                value = self.message(surface, array.dtype, across, along.after(build.mul(block, self.lanes)))
                return (ir.Region(self._tag(surface), (ir.Store(array, (block,), value),)),)

            return (ir.Define(array, zeroed=False), *unrolled(BLOCK, along.blocks, whole))
        room = self.builder.array("blocks", array.dtype.widened(2 * STEPS), 1)
        both = build.load(room, build.ZERO)

        def halves(pair: ir.Expr) -> ir.Block:
            value = self.message(surface, both.type, across, along.after(build.mul(pair, 2 * self.lanes)))
            picks = (tuple(range(first, first + STEPS)) for first in (0, STEPS))
            kept = (
                ir.Store(array, (build.add(build.mul(pair, 2), half),), ir.Shuffle(both, both, each, array.dtype))
                for half, each in enumerate(picks)
            )
            read = ir.Region(self._tag(surface), (ir.Store(room, (build.ZERO,), value),))
            return (ir.Define(room, zeroed=False), read, *kept)

        return (ir.Define(array, zeroed=False), *unrolled(BLOCK, along.blocks // 2, halves))

    def message(self, surface: Surface, type_: ir.Type, *runs: Run) -> ir.Expr:
        """The 2D read at the start of two runs. Its first argument only names the surface's first element."""
        root, read = surface.load.buffer.root, surface.read
        bases = {run.loop.var: run.base for run in runs}
        column = build.quot(bases[surface.columns.var], read.unit_bytes // root.dtype.itemsize)
        first = ir.Load(root, (build.ZERO,) * len(root.shape), root.dtype, offset=surface.first)
        extents = (build.sub(each, 1) for each in (surface.width_bytes, surface.height, surface.pitch_bytes))
        numbers = (build.cast(each, ir.I32) for each in (*extents, column, bases[surface.rows.var]))
        return ir.Intrinsic(read.builtin, (first, *numbers), type_)

    def _tag(self, surface: Surface) -> int:
        tag, load = self.builder.context.number(), surface.load
        self.builder.transfers.append(
            SurfaceTransfer(tag, load, surface.columns, False, 1, STEPS, None, surface.guard, surface)
        )
        return tag
