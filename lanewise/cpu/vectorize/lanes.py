"""A vector loop: whole vectors first, then masked ones for what is left."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from lanewise.analysis.access import guarded_loads
from lanewise.analysis.liveness import without_dead_assignments
from lanewise.analysis.reductions import Reduction
from lanewise.cpu.machine import CACHE_LINE, Machine
from lanewise.cpu.peephole.gathers import with_scalar_indices
from lanewise.cpu.peephole.hoist import hoist_invariants
from lanewise.cpu.peephole.loads import reloads, with_shared_loads
from lanewise.cpu.peephole.stencils import has_neighbouring_loads, with_fewer_loads
from lanewise.cpu.vectorize.blocks import BlockSums
from lanewise.cpu.vectorize.branches import straightened
from lanewise.cpu.vectorize.carries import Prelude, emit_carries
from lanewise.cpu.vectorize.dots import DotSum
from lanewise.cpu.vectorize.partials import LanePartials, any_in_lanes
from lanewise.cpu.vectorize.patterns import Pattern
from lanewise.cpu.vectorize.widen import Tail, widen
from lanewise.ir import (
    I8,
    I16,
    I32,
    I64,
    Address,
    Assign,
    Block,
    Buffer,
    Expr,
    For,
    If,
    Load,
    Op,
    Opcode,
    Region,
    Shuffle,
    Store,
    Var,
    build,
    walk,
)
from lanewise.ir.builder import Code
from lanewise.ir.layouts import byte_address
from lanewise.ir.loops import advanced, most_trips, quotient, round_down, trips
from lanewise.ir.vectors import any_lane, leading_lanes
from lanewise.program import Lanes, Streaming

_SHORTEST_STREAMED = 512
_FEWEST_ALIGNED = 12  # vectors; in a shorter loop the masked head costs more than it saves
_MOST_COMPARED = 16


class VectorLoop:
    """Emits one loop, whose body is expanded scalar code with no views.

    `shuffled` are its strided loads that read whole vectors. `padded` are buffers with room for the last vector, whole.
    """

    def __init__(
        self,
        code: Code,
        loop: For,
        lanes: Lanes,
        reductions: Sequence[Reduction],
        preludes: Sequence[Prelude],
        aliases: Container[frozenset[Buffer]],
        machine: Machine,
        patterns: Mapping[str, Pattern],
        shuffled: Sequence[str],
        padded: Container[Buffer],
        dots: Mapping[Var, DotSum],
        blocks: Sequence[BlockSums],
    ) -> None:
        self.code, self.lanes, self.aliases, self.machine = code, lanes, aliases, machine
        self.patterns, self.shuffled, self.padded = patterns, shuffled, padded
        self.preludes, self.blocks = preludes, blocks
        self.total = code.let("trips", trips(loop))
        self.loop = replace(loop, start=code.let("start", loop.start))
        body, self.has_hoisted = hoist_invariants(code, loop.var, straightened(loop.body))
        # The integer sums that would take several registers, with the fewer lanes that each is held in.
        sums = (each.var for each in reductions if each.kind == "sum" and each.var.type.is_integer)
        self.packed = {var: fit for var in sums if (fit := machine.lanes(var.type)) < lanes.width}
        self.packed |= {
            var: min(each.lanes(var.type, lanes.width), machine.lanes(var.type)) for var, each in dots.items()
        }
        flags = {each.var: lanes.width for each in reductions if each.kind == "or" and each.var.type.is_bool}
        self.mask = next((each for each in (I8, I16, I32) if machine.lanes(each) <= lanes.width), I64)
        held = self.packed if machine.has_mask_registers else self.packed | flags
        self.partials = LanePartials(code, loop, body, reductions, held, self.mask, dots)
        self.body = without_dead_assignments(self.partials.body, frozenset(self.partials.state))
        self.shared = with_shared_loads(code, self.body, aliases)
        # Vectors of 16 bytes straddle cache lines too seldom for shuffles to pay.
        self.may_be_stencil = machine.vector_bytes >= 32 and not shuffled and has_neighbouring_loads(self.body)
        self.shuffles_neighbours = False

    def emit(self) -> None:
        if self.lanes.streaming:
            self._streamed(self.lanes.streaming)
            return
        if self.lanes.aligned and (stores := [stmt for stmt in self.body if isinstance(stmt, Store)]):
            self._aligned(stores[0], build.ge(self.total, max(_FEWEST_ALIGNED * self.lanes.width, CACHE_LINE)), ())
            return
        lanes, partials, total = self.lanes, self.partials, self.total
        partials.start_folds(lanes.count)
        whole = self._run_whole(build.ZERO, build.TRUE, {})
        partials.narrow_folds(lanes.count, lanes.width)
        left = build.integer_value(build.sub(total, whole))
        self._run(whole, total, lanes.width, masked=left is None or left % lanes.width != 0)
        partials.finish_folds(lanes.width)

    def _run_whole(self, first: Expr, may_step_back: Expr, streamed: Mapping[Buffer, Expr]) -> Expr:
        """Runs all registers at a time, without a mask, and gives the iteration at which that ends."""
        code, count, total = self.code, self.lanes.count, self.total
        end, latest = code.let("whole", build.add(first, round_down(build.sub(total, first), count))), None
        # One register at a time would wait for each sum of an inner loop, which all of them do no longer.
        is_waiting = count > self.lanes.width and walk.outermost(self.body) and most_trips(self.loop) > count
        if is_waiting and (latest := self._latest_start(total, count)):
            is_better = [build.gt(end, first), build.lt(latest, end), build.gt(build.sub(total, end), self.lanes.width)]
            end = code.let("whole", build.select(build.all_of([may_step_back, *is_better]), total, end))
        self._run(first, end, count, masked=False, streamed=streamed, latest=latest)
        return end

    def _run(
        self,
        first: Expr,
        end: Expr,
        count: int,
        masked: bool,
        streamed: Mapping[Buffer, Expr] | None = None,
        latest: Expr | None = None,
    ) -> None:
        """Iterations `first` up to `end`, `count` at a time. `streamed` says when each buffer's stores stream."""
        code, loop, partials = self.code, self.loop, self.partials
        if build.integer_value(build.ge(first, end)):
            return
        latest = self._latest_start(end, count) if masked else latest
        with code.nested(lambda inner: (If(build.lt(first, end), inner),) if partials.choices else inner):
            partials.start_choices(count)
            with code.loop("done", first, end, count) as done, code.nested(lambda inner: Region(self.lanes.tag, inner)):
                at = code.let("at", build.minimum(done, latest)) if latest else done
                code.emit(Assign(loop.var, advanced(loop, at)))
                partials.mark(at)
                with partials.packing(count, masked):
                    self._pass(count, code.let("left", build.sub(end, at)) if masked else None, streamed or {})
            partials.finish_choices(loop, count)

    def _latest_start(self, end: Expr, count: int) -> Expr | None:
        """A last vector that steps back to be whole needs no masked store, if it may repeat iterations."""
        stored = walk.stored_in(self.body)
        loaded = {part.buffer.root for part in walk.expressions(self.body) if isinstance(part, Load)}
        if not stored or self.partials.state or self.preludes or not stored.isdisjoint(loaded):
            return None
        # Lanes that go one by one would only be more.
        goes_whole = self.shuffled and all(self.machine.can_mask(buffer.dtype) for buffer in loaded | stored)
        patterns = self.patterns.values()
        if "gathered" in patterns or ("strided" in patterns and not goes_whole):
            return None
        pairs = ((a, b) for a in stored for b in loaded if frozenset((a, b)) in self.aliases)
        at_risk = list(islice(pairs, _MOST_COMPARED + 1))
        if len(at_risk) > _MOST_COMPARED:
            return None
        apart = (
            build.ne(Address(a), Address(b)) for a, b in sorted(at_risk, key=lambda pair: (pair[0].name, pair[1].name))
        )
        return self.code.let("latest", build.select(build.all_of(apart), build.maximum(build.sub(end, count), 0), end))

    def _pass(self, count: int, left: Expr | None, streamed: Mapping[Buffer, Expr]) -> None:
        """Once through the body; under a mask, if only `left` iterations may be left."""
        code, var = self.code, self.loop.var
        active = left and code.let("active", build.cast(build.minimum(left, count), I32))
        tail = Tail(code.let("mask", leading_lanes(active, count)), active, self.machine) if active else None
        mask = tail.mask if tail else None
        steps, small = {var: self.loop.step}, [var] if self.lanes.is_small else []
        # A load without a mask is as cheap to repeat as its value is to keep.
        body = self.shared if tail or _has_branches(self.body) or reloads(self.body) else self.body

        def in_lanes(block: Block, state: list[Var]) -> None:
            widen(code, block, count, steps, state, mask, self.aliases, small, tail)

        emit_carries(code, self.preludes, count, tail, in_lanes)
        state = [*self.partials.state, *(each.carry.var for each in self.preludes)]
        for each in self.blocks:
            each.emit(code, count, active, self.machine)
            state += each.sums
        widened = code.capture(lambda: in_lanes(body, state))
        if self.may_be_stencil and not tail:
            widened, is_shuffled = with_fewer_loads(code, widened, self.lanes.tag + 1)
            self.shuffles_neighbours |= is_shuffled
        if not (self.machine.has_quick_gather or tail) and "gathered" in self.patterns.values():
            widened = with_scalar_indices(code, widened)
        if not self.machine.has_mask_registers and not tail:
            widened = self._with_folded_tests(widened) if count > self.lanes.width else widened
        for stmt in widened:
            if isinstance(stmt, Store) and stmt.buffer in streamed:
                stmt = replace(stmt, value=code.let("value", stmt.value))
                code.emit(If(streamed[stmt.buffer], (replace(stmt, streaming=True),), (stmt,)))
            elif isinstance(stmt, Store) and left and _is_only_tail(stmt, mask):
                # Masked stores are slow, and later loads must wait for them, so whole vectors go without.
                stmt = replace(stmt, value=code.let("value", stmt.value))
                whole = replace(stmt, mask=None)
                code.emit(whole if stmt.buffer in self.padded else If(build.ge(left, count), (whole,), (stmt,)))
            else:
                code.emit(stmt)

    def _with_folded_tests(self, block: Block) -> Block:
        """Whether any lane is set is asked of one register."""
        with self.code.diverted() as result:
            for stmt in block:
                match stmt:
                    case If(Op(Opcode.ANY, (mask,))):
                        stmt = replace(
                            stmt, condition=any_lane(any_in_lanes(self.code, mask, self.mask, self.lanes.width))
                        )
                self.code.emit(stmt)
        return tuple(result)

    def _streamed(self, streaming: Streaming) -> None:
        """The fence is the caller's to emit, once: after each row of a nest, it would stall the next."""
        stores = [stmt for stmt in self.body if isinstance(stmt, Store) and stmt.buffer in streaming.buffers]
        is_large = build.all_of([streaming.is_worthwhile, build.ge(self.total, _SHORTEST_STREAMED)])
        self._aligned(stores[0], is_large, stores)

    def _aligned(self, first_store: Store, is_wanted: Expr, stores: Sequence[Store]) -> None:
        """The masked loop also does the iterations before the first store reaches a cache line. `stores` stream."""
        code, lanes, total = self.code, self.lanes, self.total
        wanted = code.let("aligning", is_wanted)
        gap = build.binary(Opcode.AND, build.sub(build.ZERO, self._address(first_store, build.ZERO)), CACHE_LINE - 1)
        unaligned = code.let("unaligned", quotient(gap, first_store.buffer.dtype.itemsize))
        head = code.let("head", build.select(wanted, unaligned, build.ZERO))
        streamed = {store.buffer: code.let("aligned", self._can_stream(store, head, wanted)) for store in stores}
        end = self._run_whole(head, build.negation(wanted), streamed)
        with code.loop("side", build.select(wanted, build.ZERO, build.ONE), build.const(2)) as side:
            is_tail = build.eq(side, 1)
            first = code.let("first", build.select(is_tail, end, build.ZERO))
            self._run(first, code.let("last", build.select(is_tail, total, head)), lanes.width, masked=True)

    def _address(self, store: Store, iterations: Expr) -> Expr:
        return byte_address(store, {self.loop.var: advanced(self.loop, iterations)})

    def _can_stream(self, store: Store, head: Expr, wanted: Expr) -> Expr:
        alignment = min(self.lanes.count * store.buffer.dtype.itemsize, CACHE_LINE)
        return build.all_of([wanted, build.eq(build.binary(Opcode.AND, self._address(store, head), alignment - 1), 0)])


def _is_only_tail(store: Store, mask: Expr | None) -> bool:
    """Whether it writes consecutive elements, and all of them when all lanes of the tail's `mask` run."""
    own = store.mask
    if isinstance(own, Shuffle) and max(own.picks) < own.first.type.lanes:
        own = own.first
    return own == mask and (store.offset or build.ZERO).type.lanes == 1


def _has_branches(body: Block) -> bool:
    return any(isinstance(stmt, If) or guarded_loads(*walk.operands(stmt)) for stmt in walk.statements(body))
