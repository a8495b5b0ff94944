"""Streams a product's operands through shared memory, some turns ahead of the arithmetic that reads them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

from lanewise import ir
from lanewise.analysis.access import stride
from lanewise.analysis.contraction import Contraction
from lanewise.analysis.polynomial import Polynomial
from lanewise.gpu import host, plan
from lanewise.gpu.lower.builder import ALONE, Builder, iteration, unrolled, when
from lanewise.gpu.lower.products import Tile
from lanewise.gpu.lower.streams import Stream, align, find_streams, pitch_conditions
from lanewise.gpu.lower.sums import Sums
from lanewise.gpu.lower.sweep import AT, Registers
from lanewise.gpu.lower.tiles import Side
from lanewise.gpu.nests import contiguity
from lanewise.ir import Opcode, build, walk
from lanewise_cuda.product.intrinsics import COMMIT, COPY, WAIT, opaque

CHUNK_BYTES = 16
_LINE, _PLACE, _CHUNK, _POINT = (ir.Var(f"{name}.g", ir.I64) for name in ("line", "place", "chunk", "point"))
_LEFT = ir.Var("left.g", ir.I32)  # the elements that a line has from a chunk's start on; 0 if there is no such line

Point: TypeAlias = tuple[ir.Expr, ir.Expr]  # a line, which is contiguous in global memory, and a place along it
ORIGIN: Point = build.ZERO, build.ZERO
# The element of shared memory for a stage and the sum of two points, which share no bits: the thread's own, and a step
# that is constant once loops are unrolled.
Layout: TypeAlias = Callable[[ir.Expr, Point, Point], ir.Load]


@dataclass(frozen=True)
class Operand:
    """A factor, with the side of the tile that it belongs to. `copied` is its stream, if that needs no registers."""

    value: ir.Expr
    side: Side
    runs_deep: bool  # it is contiguous along the depth, rather than along its side
    copied: Stream | None

    @classmethod
    def of(cls, builder: Builder, product: Contraction, value: ir.Expr, side: Side, may_turn: bool = True) -> "Operand":
        """Unless the reader of its panel `may_turn` it, one that runs deep is turned on its way there."""
        read = (ir.Assign(product.accumulator, value),)
        runs_deep = contiguity(read, product.depth.var) > contiguity(read, side.loop.var)
        loop, device = product.depth if runs_deep else side.loop, builder.device
        can_copy = device.copies_ahead and (may_turn or not runs_deep)
        if can_copy and builder.width > 1 and isinstance(value, ir.Load) and not walk.loads(*value.indices):
            stream, guards = Stream(value, loop), dict(builder.guards)
            if stride(value, loop.var) == build.ONE:
                align(builder, stream, CHUNK_BYTES // value.type.itemsize)
            if stream.width > 1 and stream.width * value.type.itemsize >= 4:
                return cls(value, side, runs_deep, stream)
            builder.guards = guards
        return cls(value, side, runs_deep, None)


class Panel:
    """A group fills an operand's part of one turn. What lies past the last term is 0; past a side's end, anything.

    Each thread takes chunks of `width` elements. Unless `is_turned`, a chunk's elements stay neighbours.
    """

    def __init__(
        self, builder: Builder, tile: Tile, operand: Operand, layout: Layout, depth: int, threads: int, is_turned: bool
    ) -> None:
        self.builder, self.operand, self.layout = builder, operand, layout
        self._threads, self._is_turned = threads, is_turned
        self._depth = Side(tile.product.depth, tile.first, depth, tile.stop)
        along, across = self._sides(tile.first)
        self._value = builder.context.var("element", operand.value.type)
        self._loop = replace(along.loop, body=(ir.Assign(self._value, operand.value),))
        share = along.length * across.length // threads
        widest = min(share, CHUNK_BYTES // operand.value.type.itemsize)
        parts = [(self._loop, self._loop.body)]
        streams = [operand.copied] if operand.copied else find_streams(builder, parts, {self._value}, widest)
        self._width = max((each.width for each in streams), default=1)
        self._held = Registers(builder, () if operand.copied else streams, self._width, share // self._width)
        # Each line costs a thread a pointer, so only a warp stands abreast, unless that leaves threads with no line.
        # Turned chunks fall into different banks only if a warp takes many lines.
        fewest = max(threads // across.length, 8 // self._width)
        most = max(threads // across.length, builder.device.subgroup)
        self._abreast = min(along.length // self._width, fewest if is_turned else most)
        self._pieces = along.length // self._width // self._abreast
        self._own = build.quot(plan.THREAD, self._abreast), build.mul(host.rem(plan.THREAD, self._abreast), self._width)
        count = Polynomial.of(builder.context.trips(along.loop))
        conditions = pitch_conditions(builder.context, count, self._width)
        self._is_ragged = conditions is None or not builder.guards.keys() >= set(conditions)

    def _sides(self, base: ir.Expr) -> tuple[Side, Side]:
        """Along a line and across the lines, for the turn whose terms start at `base`."""
        depth, side = replace(self._depth, base=base), self.operand.side
        return (depth, side) if self.operand.runs_deep else (side, depth)

    def _step(self, chunk: ir.Expr, lane: ir.Expr = build.ZERO) -> Point:
        line = build.mul(build.quot(chunk, self._pieces), self._threads // self._abreast)
        return line, build.add(build.mul(host.rem(chunk, self._pieces), self._abreast * self._width), lane)

    def _element(self, stage: ir.Expr, chunk: ir.Expr, lane: ir.Expr = build.ZERO) -> ir.Load:
        return self.layout(stage, self._own, self._step(chunk, lane))

    def _each_chunk(self, base: ir.Expr, body: Callable[[ir.Expr], Iterable[ir.Stmt]]) -> ir.Block:
        """`body` takes the chunk's number."""
        along, across = self._sides(base)
        lines, places = (self.builder.context.var(name, ir.I32) for name in ("lines", "places"))
        rooms = map(build.sub, map(_room, (across, along)), (build.cast(each, ir.I32) for each in self._own))

        def one(chunk: ir.Expr) -> ir.Block:
            line, place = step = self._step(chunk)
            has_line = build.lt(build.cast(line, ir.I32), lines)
            left = build.select(has_line, build.sub(places, build.cast(place, ir.I32)), build.const(0, ir.I32))
            line, place = map(build.add, self._own, step)
            return (
                ir.Assign(_LINE, line),
                ir.Assign(_PLACE, place),
                ir.Assign(_LEFT, left),
                ir.Assign(AT, build.add(along.base, _PLACE)),
                iteration(across.loop, build.add(across.base, _LINE)),
                *body(chunk),
            )

        return (*map(ir.Assign, (lines, places), map(opaque, rooms)), *unrolled(_CHUNK, self._held.chunks, one))

    def _each_full_chunk(self, base: ir.Expr, body: Callable[[ir.Expr], Iterable[ir.Stmt]]) -> ir.Block:
        return self._each_chunk(base, lambda chunk: when(build.ge(_LEFT, self._width), body(chunk)))

    def fetch(self, base: ir.Expr, stage: ir.Expr) -> ir.Block:
        """Starts the loads of a turn, which may lie past the last."""
        if stream := self.operand.copied:
            return self._each_chunk(base, partial(self._copy, stream, stage))
        return (*self._held.define(), *self._each_full_chunk(base, partial(self._held.load, ALONE)))

    def _copy(self, stream: Stream, stage: ir.Expr, chunk: ir.Expr) -> ir.Block:
        load, tag, width = stream.access, self.builder.context.number(), build.const(self._width, ir.I32)
        assert isinstance(load, ir.Load)
        elements = host.clamped(_LEFT, 0, width)
        if not self._is_ragged:
            elements = build.select(build.gt(_LEFT, 0), width, build.const(0, ir.I32))
        moved = self._width, self._held.elements, stream.narrowing, stream.guard
        self.builder.transfers.append(plan.Transfer(tag, load, stream.loop, False, *moved, is_copy=True))
        source = replace(load, type=load.type.widened(self._width))
        copy = ir.Effect(COPY, (self._element(stage, chunk), source, build.mul(elements, load.type.itemsize)))
        return (iteration(stream.loop, AT), ir.Region(tag, (copy,), load.loc))

    def finish(self, base: ir.Expr, stage: ir.Expr) -> ir.Block:
        """Puts what was loaded into registers in its place."""
        if self.operand.copied:
            return ()
        whole = self._each_full_chunk(base, partial(self._put, stage))
        depth, side = replace(self._depth, base=base), self.operand.side
        ends = [depth, side] if self._is_ragged and not self.operand.runs_deep else [depth]
        is_at_an_end = build.any_of(build.lt(_room(each), each.length) for each in ends)
        return when(build.lt(base, depth.count), (*whole, *when(is_at_an_end, self._rest(base, stage))))

    def _put(self, stage: ir.Expr, chunk: ir.Expr) -> ir.Block:
        def each_lane(store: Callable[[ir.Expr], ir.Stmt]) -> ir.Block:
            return self._held.lanes(ALONE, chunk, self._loop, lambda lane: (*self._loop.body, store(lane)))

        if self._is_turned or self._width == 1:
            return each_lane(lambda lane: _store(self._element(stage, chunk, lane), self._value))
        room = self.builder.array("packed", self._value.type.widened(self._width), 1)
        packed = build.load(room, build.ZERO)
        lanes = each_lane(lambda lane: _store(packed, build.op(Opcode.INSERT, packed, lane, self._value)))
        return (ir.Define(room), *lanes, _store(self._element(stage, chunk), packed))

    def _rest(self, base: ir.Expr, stage: ir.Expr) -> ir.Block:
        """The elements of the chunks that are not full, one by one."""
        along, across = self._sides(base)
        element = self.layout(stage, (_LINE, _PLACE), ORIGIN)
        numbers = build.add(along.base, _PLACE), build.add(across.base, _LINE)
        has_line = build.lt(numbers[1], across.count)
        chunk_end = build.add(build.sub(numbers[0], host.rem(_PLACE, self._width)), self._width)
        inside = (*map(iteration, (along.loop, across.loop), numbers), _store(element, self.operand.value))
        zero = (_store(element, build.const(0, element.type)),)
        filled = when(build.all_of([has_line, build.lt(numbers[0], along.count)]), inside, zero)
        body = (
            ir.Assign(_LINE, build.quot(_POINT, along.length)),
            ir.Assign(_PLACE, host.rem(_POINT, along.length)),
            *when(build.negation(build.all_of([has_line, build.le(chunk_end, along.count)])), filled),
        )
        return (ir.For(_POINT, plan.THREAD, build.const(along.length * across.length), self._threads, body, plan.TAIL),)


def _store(element: ir.Load, value: ir.Expr) -> ir.Stmt:
    return ir.Store(element.buffer, element.indices, value)


def _room(side: Side) -> ir.Expr:
    """How much of a tile's side lies inside its loop. In 32 bits, it takes half the instructions to compare."""
    return build.cast(host.clamped(build.sub(side.count, side.base), 0, side.length), ir.I32)


def pipelined(
    builder: Builder,
    tile: Tile,
    panels: Sequence[Panel],
    sums: Sums,
    depth: int,
    stages: int,
    multiply: Callable[[ir.Expr, ir.Block], ir.Block],
) -> ir.Block:
    """Runs each turn of `depth` terms. `multiply` takes its stage, and the loads of a later turn to start meanwhile.

    for turn: fill(turn); multiply(turn)      ->      fill the first stages - 1
                                                      for turn: barrier; fill(turn + stages - 1); multiply(turn)
    """
    context, ahead = builder.context, stages - 1
    early, turn, turns, base = map(context.var, ("turn", "turn", "turns", "base"))
    read, written = context.var("stage_read", ir.I32), context.var("stage_written", ir.I32)
    copies = any(panel.operand.copied for panel in panels)

    def filling(number: ir.Expr, stage: ir.Expr, around: Callable[[ir.Block], ir.Block]) -> ir.Block:
        fetch = (*(stmt for panel in panels for stmt in panel.fetch(base, stage)), *([COMMIT] if copies else []))
        return (
            ir.Assign(base, build.add(tile.first, build.mul(number, depth))),
            *around(fetch),
            *(stmt for panel in panels for stmt in panel.finish(base, stage)),
        )

    def landed(but: int) -> ir.Block:
        return (*([ir.Effect(WAIT, (build.const(but),))] if copies else []), plan.BARRIER)

    body = (
        *sums.settling(turn, depth),
        *landed(ahead - 1),
        *filling(build.add(turn, ahead), build.cast(written, ir.I64), partial(multiply, build.cast(read, ir.I64))),
        ir.Assign(written, read),
        ir.Assign(read, build.select(build.eq(read, ahead), build.const(0, ir.I32), build.add(read, 1))),
    )
    work = (
        ir.Assign(turns, host.ceil_div(host.clamped(build.sub(tile.stop, tile.first), 0, host.MOST_TRIPS), depth)),
        ir.Assign(read, build.const(0, ir.I32)),
        ir.Assign(written, build.const(ahead, ir.I32)),
        ir.For(early, build.ZERO, build.const(ahead), 1, filling(early, early, tuple), plan.ROLLED),
        ir.For(turn, build.ZERO, turns, 1, body, plan.ROLLED),
    )
    return (*sums.around(work), *landed(0))  # and so the panels' memory is free
