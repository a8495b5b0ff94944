"""Deals the iterations of one loop out to a team, so that neighbouring threads touch neighbouring memory.

A *round* gives each thread `chunks` chunks of `width` iterations. The thread first loads the streams of all its
chunks into registers, then runs the body on each lane of each chunk, and stores that chunk's streams. Iterations
that fill no chunk run one by one, straight from memory.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import ClassVar

from lanewise import ir
from lanewise.analysis.liveness import exposed_in
from lanewise.gpu import host, plan
from lanewise.gpu.lower.builder import Builder, Team, iteration, unrolled, when
from lanewise.gpu.lower.streams import Stream, find_streams, place
from lanewise.gpu.nests import walks_memory_in_loops
from lanewise.gpu.weight import is_large
from lanewise.ir import Opcode, build, walk
from lanewise.ir.walk import exits

CHUNK, PIECE, LANE, AT, NUMBER = (ir.Var(f"{name}.g", ir.I64) for name in ("chunk", "piece", "lane", "at", "number"))

_OFFSET, _LEFT = ir.Var("offset.g", ir.I32), ir.Var("left.g", ir.I32)

_MOST_WORDS = 96  # of streams in a thread's registers


def words(streams: Iterable[Stream], elements: int) -> int:
    return sum(elements * max(each.access.buffer.dtype.itemsize, 4 // each.width) for each in streams) // 4


@dataclass(frozen=True)
class Round:
    """The iterations from number `base` on, of `count` in all, that `team` takes together."""

    team: Team
    base: ir.Expr
    count: ir.Expr


class Registers:
    """Room for some streams: `chunks` chunks of `width` elements of each.

    All the team's first chunks come before its second ones, or, if they go `by_subgroup`, all of one sub-group's
    chunks before those of the next.
    """

    def __init__(
        self, builder: Builder, streams: Sequence[Stream], width: int, chunks: int, by_subgroup: bool = False
    ) -> None:
        self.builder, self.streams, self.width, self.chunks = builder, streams, width, chunks
        self.by_subgroup = by_subgroup
        self.interleave = builder.device.interleave if width > 1 else 1
        self._arrays = {each: self._array(each) for each in streams}
        self._by_place: dict[Hashable, Stream] = {member: each for each in streams for member in each.members}

    @classmethod
    def fitting(cls, builder: Builder, streams: Sequence[Stream], elements: int) -> "Registers":
        """For `elements` of each stream, or as many as there are registers for."""
        width = max((each.width for each in streams), default=1)
        while elements > width and words(streams, elements) > _MOST_WORDS:
            elements //= 2
        return cls(builder, streams, width, max(elements // width, 1))

    @property
    def elements(self) -> int:
        return self.width * self.chunks

    @property
    def layout(self) -> Hashable:
        """What decides which thread takes an iteration."""
        return self.width, self.chunks, self.by_subgroup

    def _array(self, stream: Stream) -> ir.Buffer:
        buffer = stream.access.buffer
        name = f"{buffer.name.partition('.')[0]}_held"
        return self.builder.array(name, buffer.dtype.widened(stream.width), self.chunks, self.width // stream.width)

    def define(self) -> ir.Block:
        return tuple(map(ir.Define, self._arrays.values()))

    def each_chunk(self, turn: Round, body: Callable[[ir.Expr], Iterable[ir.Stmt]]) -> ir.Block:
        """Runs `body` on each of the thread's chunks that is full, with AT set to where the chunk starts."""
        team, together = turn.team, self.interleave
        # Places within a round fit 32 bits, which take half the instructions and registers.
        size, leader = team.size, build.sub(team.thread, host.rem(team.thread, together))
        if self.by_subgroup:
            size = build.const(self.builder.device.subgroup)
            leader = build.add(leader, build.mul(build.quot(team.thread, size), build.mul(size, self.chunks - 1)))
        size, leader = build.cast(size, ir.I32), build.cast(leader, ir.I32)

        def one(chunk: ir.Expr) -> ir.Block:
            place = build.add(build.mul(build.cast(chunk, ir.I32), size), leader)
            is_full = build.le(build.add(_OFFSET, self.width * together), _LEFT)
            at = ir.Assign(AT, build.add(turn.base, build.cast(_OFFSET, ir.I64)))
            return (ir.Assign(_OFFSET, build.mul(place, self.width)), *when(is_full, (at, *body(chunk))))

        left = build.minimum(build.sub(turn.count, turn.base), build.mul(team.size, self.elements))
        return (ir.Assign(_LEFT, build.cast(left, ir.I32)), *unrolled(CHUNK, self.chunks, one))

    def number(self, team: Team, lane: ir.Expr) -> ir.Expr:
        """Of the iteration in a lane of the current chunk."""
        return build.add(build.add(AT, host.rem(team.thread, self.interleave)), build.mul(lane, self.interleave))

    def load(self, team: Team, chunk: ir.Expr) -> ir.Block:
        moves = [(each, each.access, each.loop) for each in self.streams if each.loaded]
        return self._move(team, chunk, moves, stored=False)

    def store(self, team: Team, chunk: ir.Expr, loop: ir.For) -> ir.Block:
        """Writes back the streams that `loop` is the last to change."""
        moves = [
            (each, *each.last_store) for each in self.streams if each.last_store and each.last_store[1].var == loop.var
        ]
        return self._move(team, chunk, moves, stored=True)

    def _move(
        self, team: Team, chunk: ir.Expr, moves: Sequence[tuple[Stream, ir.Load | ir.Store, ir.For]], stored: bool
    ) -> ir.Block:
        def pieces(group: Sequence[tuple[Stream, ir.Load | ir.Store, ir.For]], piece: ir.Expr) -> Iterator[ir.Stmt]:
            width, loop = group[0][0].width, group[0][2]
            wide = build.add(AT, build.mul(piece, width * self.interleave))
            yield iteration(loop, wide if width > 1 else self.number(team, piece))
            for stream, access, _ in group:
                array, tag = self._arrays[stream], self.builder.context.number()
                if stored:
                    move = ir.Store(access.buffer, access.indices, build.load(array, chunk, piece), access.loc)
                else:
                    move = ir.Store(
                        array, (chunk, piece), ir.Load(access.buffer, access.indices, array.dtype, access.loc)
                    )
                transfer = plan.Transfer(
                    tag, access, loop, stored, width, self.elements, stream.narrowing, stream.guard
                )
                self.builder.transfers.append(transfer)
                yield ir.Region(tag, (move,), access.loc)

        result: list[ir.Stmt] = []
        for (width, _), group in groupby(moves, lambda move: (move[0].width, move[2].var)):
            result += unrolled(PIECE, self.width // width, partial(pieces, list(group)))
        return tuple(result)

    def lanes(self, team: Team, chunk: ir.Expr, loop: ir.For, body: Callable[[ir.Expr], ir.Block]) -> ir.Block:
        """Runs `body` on each lane of a chunk, with the streams in place of memory."""

        def one(lane: ir.Expr) -> ir.Block:
            return (*_entered(loop, self.number(team, lane), self._in_registers(body(lane), chunk, lane)),)

        if self.width == 1 and exits(body(build.ZERO), ir.Continue):
            return (ir.For(LANE, build.ZERO, build.ONE, 1, one(build.ZERO), plan.UNROLLED),)
        return unrolled(LANE, self.width, one)

    def _in_registers(self, block: ir.Block, chunk: ir.Expr, lane: ir.Expr) -> ir.Block:
        def piece_of(stream: Stream) -> tuple[ir.Load, ir.Expr]:
            whole = stream.width == self.width
            piece = build.ZERO if whole else build.quot(lane, stream.width)
            return build.load(self._arrays[stream], chunk, piece), lane if whole else host.rem(lane, stream.width)

        def read(expr: ir.Expr) -> ir.Expr:
            stream = self._by_place.get(place(expr)) if isinstance(expr, ir.Load) else None
            if stream is None:
                return walk.map_operands(expr, read)
            held, index = piece_of(stream)
            return held if stream.width == 1 else ir.Op(Opcode.EXTRACT, (held, index), expr.type)

        def statement(stmt: ir.Stmt) -> ir.Stmt:
            if isinstance(stmt, ir.Store) and (stream := self._by_place.get(place(stmt))):
                (held, index), value = piece_of(stream), read(stmt.value)
                value = value if stream.width == 1 else build.op(Opcode.INSERT, held, index, value)
                return ir.Store(held.buffer, held.indices, value, stmt.loc)
            return walk.map_blocks(walk.map_expressions(stmt, read), lambda inner: tuple(map(statement, inner)))

        return tuple(map(statement, block))

    def rest(self, turn: Round, loop: ir.For) -> ir.Block:
        """The iterations after the last full chunk, if they fall in this round."""
        span, team = self.width * self.interleave, turn.team
        known = build.integer_value(turn.count)
        if span == 1 or (known is not None and known % span == 0):
            return ()
        ends_here = build.le(build.sub(turn.count, turn.base), build.mul(team.size, self.elements))
        first = build.sub(turn.count, host.rem(turn.count, span))
        if self.interleave > 1:
            first = build.add(first, team.thread)
        number = self.builder.context.var("rest")
        each = ir.For(number, first, turn.count, self.interleave, _entered(loop, number, loop.body), plan.TAIL)
        return when(build.all_of([build.lt(team.thread, self.interleave), ends_here]), (each,))

    def compute(self, turn: Round, loop: ir.For) -> ir.Block:
        """A round of `loop`, whose streams have been loaded."""

        def chunk_body(chunk: ir.Expr) -> ir.Block:
            return (*self.lanes(turn.team, chunk, loop, lambda _: loop.body), *self.store(turn.team, chunk, loop))

        return (*self.each_chunk(turn, chunk_body), *self.rest(turn, loop))

    def fetch(self, turn: Round) -> ir.Block:
        loads = any(each.loaded for each in self.streams)
        return self.each_chunk(turn, partial(self.load, turn.team)) if loads else ()


def _entered(loop: ir.For, number: ir.Expr, body: ir.Block) -> ir.Block:
    """An iteration. Its code may ask for NUMBER, its place in the order of the source."""
    needed = walk.read_in(body)
    if NUMBER in needed:
        return (ir.Assign(NUMBER, number), iteration(loop, NUMBER), *body)
    return (iteration(loop, number), *body) if loop.var in needed else body


class Sweep:
    """One loop, ready to be dealt out. A thread takes `elements` iterations a round, if the body allows that many."""

    keeps_order: ClassVar[bool] = False  # whether a chunk must be consecutive iterations, run one after another

    def __init__(self, builder: Builder, loop: ir.For, elements: int) -> None:
        self.builder, self.loop = builder, loop
        self._changing = set(walk.assigned_in(loop.body))
        self._segments: dict[tuple[int, ...], list[Stream]] = {}
        self._widest = 1 if self.keeps_order and builder.device.interleave > 1 else widest_for(builder, loop.body)
        if builder.is_lean or is_large(loop.body):
            self.registers = Registers(builder, (), 1, 1)
        elif not walks_memory_in_loops(loop.body):
            streams = find_streams(builder, [(loop, loop.body)], self._changing, self._widest)
            self.registers = Registers.fitting(builder, streams, elements)
        elif not self.keeps_order and self._survey(loop.body):
            width = max(each.width for streams in self._segments.values() for each in streams)
            self.registers = Registers(builder, (), width, 1)
        else:
            self.registers = Registers(builder, (), 1, 1)

    def round(self, turn: Round) -> ir.Block:
        registers, loop = self.registers, replace(self.loop, body=self.builder.with_locals(self.loop.body, turn.team))
        if not self._segments:
            return (*registers.define(), *registers.fetch(turn), *registers.compute(turn, loop))
        return (*registers.each_chunk(turn, lambda _: self._jammed(turn.team)), *registers.rest(turn, loop))

    # Where the body holds loops that walk memory, as a sum down each column does, the lanes run those loops together.

    def _parts(self, block: ir.Block, outer: set[ir.Var]) -> Iterator[ir.For | ir.Block]:
        def is_common(stmt: ir.Stmt) -> bool:
            if not isinstance(stmt, ir.For) or exits(stmt.body, ir.Break) or exits(stmt.body, ir.Continue):
                return False
            loads = bool(walk.loads(stmt.start, stmt.stop))
            return not loads and walk.reads(stmt).isdisjoint((self._changing - outer) | {self.loop.var})

        for common, group in groupby(block, is_common):
            run = tuple(group)
            yield from [stmt for stmt in run if isinstance(stmt, ir.For)] if common else [run]

    def _survey(self, body: ir.Block) -> bool:
        """Finds the streams of each stretch between the common loops; says whether such a loop has a wide one."""
        statements = list(walk.statements(body))
        if exits(body, ir.Continue) or any(isinstance(stmt, ir.Define) for stmt in statements):
            return False
        if NUMBER in walk.read_in(body):  # the order of the iterations matters
            return False
        guards, pays = dict(self.builder.guards), False

        def visit(block: ir.Block, outer: set[ir.Var]) -> None:
            nonlocal pays
            for part in self._parts(block, outer):
                if isinstance(part, ir.For):
                    visit(part.body, outer | {part.var})
                else:
                    found = find_streams(self.builder, [(self.loop, part)], self._changing - outer, self._widest)
                    self._segments[tuple(map(id, part))] = found
                    pays |= bool(outer) and any(each.width > 1 for each in found)

        visit(body, set())
        if not pays:
            self._segments, self.builder.guards = {}, guards
        return pays

    def _jammed(self, team: Team) -> ir.Block:
        width, arrays = self.registers.width, dict[ir.Var, ir.Buffer]()
        outliving = exposed_in(self.loop.body) & self._changing  # accumulators, which all lanes share

        def carry(block: ir.Block, outer: set[ir.Var]) -> None:
            for part in self._parts(block, outer):
                if isinstance(part, ir.For):
                    carry(part.body, outer | {part.var})
                    continue
                for var in sorted(exposed_in(part) & self._changing - outer - outliving, key=repr):
                    if var not in arrays:
                        arrays[var] = self.builder.array(f"{var.name.partition('.')[0]}_lanes", var.type, width)

        def segment(block: ir.Block) -> ir.Block:
            written, read = walk.assigned_in(block), exposed_in(block)
            sure = {stmt.target for stmt in block if isinstance(stmt, ir.Assign)}
            wanted = [var for var in arrays if var in read or (var in written and var not in sure)]

            def body(lane: ir.Expr) -> ir.Block:
                taken = (ir.Assign(var, build.load(arrays[var], lane)) for var in wanted)
                kept = (ir.Store(arrays[var], (lane,), var) for var in arrays if var in written)
                return (*taken, *block, *kept)

            held, zero = Registers(self.builder, self._segments[tuple(map(id, block))], width, 1), build.ZERO
            return (
                *held.define(),
                *held.load(team, zero),
                *held.lanes(team, zero, self.loop, body),
                *held.store(team, zero, self.loop),
            )

        def jam(block: ir.Block, outer: set[ir.Var]) -> Iterator[ir.Stmt]:
            for part in self._parts(block, outer):
                if isinstance(part, ir.For):
                    innermost = not any(isinstance(stmt, ir.For | ir.While) for stmt in walk.statements(part.body))
                    label = plan.PIPELINED if innermost else part.label
                    yield replace(part, body=tuple(jam(part.body, outer | {part.var})), label=label)
                else:
                    yield from segment(part)

        carry(self.loop.body, set())
        return (*map(ir.Define, arrays.values()), *jam(self.loop.body, set()))


def widest_for(builder: Builder, body: ir.Block) -> int:
    """Threads that access memory together cannot go on once a check has ended one of them."""
    checks = builder.device.interleave > 1 and any(isinstance(stmt, ir.Check) for stmt in walk.statements(body))
    return 1 if checks else builder.width
