"""The widening pass: turns each loop that has been given the lanes into vector code, and logs what that took."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from lanewise.analysis.facts import explain, source_name
from lanewise.analysis.lockstep import find_carries
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.reductions import COMBINERS
from lanewise.analysis.wavefront import Wavefront, find_wavefront
from lanewise.cpu.machine import Machine
from lanewise.cpu.peephole.division import with_float_divisions
from lanewise.cpu.peephole.fences import with_fences
from lanewise.cpu.peephole.narrowing import narrowed
from lanewise.cpu.peephole.reciprocals import with_reciprocals
from lanewise.cpu.vectorize.blocks import BlockSums, with_block_sums
from lanewise.cpu.vectorize.carries import prelude_of
from lanewise.cpu.vectorize.dot_notes import applied, dot_notes
from lanewise.cpu.vectorize.dots import DotSum, with_dot_operands
from lanewise.cpu.vectorize.lanes import VectorLoop
from lanewise.cpu.vectorize.partials import LONGEST_TRACKED
from lanewise.cpu.vectorize.patterns import Pattern, patterns_of
from lanewise.cpu.vectorize.transposing import in_tiles
from lanewise.cpu.vectorize.wavefronts import WavefrontLoop
from lanewise.ir import Block, Buffer, Expr, For, Op, Opcode, Parallel, Stmt, Store, Var, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.dots import DOTS
from lanewise.ir.layouts import without_views
from lanewise.ir.loops import most_trips, position, strip_mined, with_steady_bounds
from lanewise.mathlib import expand
from lanewise.passes.multiply_add import fast_math
from lanewise.program import Lanes, Note, Program
from lanewise.schedule import Dot
from lanewise.schedule.tensorize import crossing_loads

_SLOWEST_FIRST: tuple[Pattern, ...] = ("gathered", "strided", "reversed", "contiguous")


def run(machine: Machine, program: Program) -> Program:
    if not program.lanes:
        return program
    lowering = _Lowering(program, machine)
    with lowering.fenced():
        lowering.block(program.kernel.body)
    kernel = replace(program.kernel, body=tuple(lowering.code.statements))
    return replace(
        program, kernel=kernel, known_facts=None, log=(*program.log, *lowering.log), dots=frozenset(lowering.dots)
    )


class _Lowering:
    def __init__(self, program: Program, machine: Machine) -> None:
        self.program, self.machine, self.code = program, machine, Code()
        self.log: list[Note] = []
        self.dots: set[Opcode] = set()
        self.streams: list[Expr] = []  # when each loop of the current thread has streaming stores
        self.register_tiles = {note.loop for note in program.log if note.code == "contraction" and note.applied}

    @contextmanager
    def fenced(self) -> Iterator[None]:
        """Around one thread's code. Nothing in a kernel reads what it streams, so one fence as it leaves will do."""
        outer, self.streams = self.streams, []
        with self.code.nested(lambda body: with_fences(body, self.streams)):
            yield
        self.streams = outer

    def block(self, block: Block) -> None:
        for stmt in block:
            self._statement(stmt)

    def _statement(self, stmt: Stmt) -> None:
        marks = self.program.lanes
        match stmt:
            case For(body=(For(label=id_) as inner,)) if id_ in marks and marks[id_].transposed:
                self._transposed(stmt, inner, marks[id_])
            case For(body=(For(label=id_) as inner,)) if id_ in marks and marks[id_].wavefront:
                self._wavefront(stmt, inner, marks[id_])
            case For(label=id_) if id_ in marks:
                self._vectorized(stmt, marks[id_])
            case Parallel():
                with self.code.nested(lambda body: replace(stmt, body=body)), self.fenced():
                    self.block(stmt.body)
            case _:
                self.code.emit(walk.map_blocks(stmt, lambda inner: self.code.capture(lambda: self.block(inner))))

    def _for_machine(self, body: Block, *loop_variables: Var) -> Block:
        if self.program.options.math == "fast":
            body = fast_math(body, {*loop_variables, *walk.assigned_in(body)})
        return expand(body, self.machine.vector_features)

    def _transposed(self, across: For, along: For, lanes: Lanes) -> None:
        body = self._for_machine(along.body, along.var, across.var)
        self._note_dots(along, lanes, {}, ())
        loads = crossing_loads(body, along.var, across.var)
        in_tiles(self.code, across, replace(along, body=body), loads, lanes, self.program.in_place)
        how = f": {loads[0].loc.text} is read along its rows and transposed in registers" if loads else ""
        self._note_lanes(along, lanes, "transposed", how, {"tail": "scalar", "accesses": {}})

    def _wavefront(self, steps: For, rows: For, lanes: Lanes) -> None:
        plan = find_wavefront(steps, rows, lanes.width, self.program.facts.memory(steps.var))
        assert isinstance(plan, Wavefront), f"a pass after the schedule has changed {rows.label}"
        loop = WavefrontLoop(self.code, steps, rows, plan, lanes, self.program.in_place)
        loop.emit(lambda body: self._for_machine(body, steps.var, rows.var, *loop.loaded.values()))
        how = ", each along a row of its own" + (", and rows are transposed in registers" if plan.crossing else "")
        self._note_lanes(rows, lanes, "transposed", how, {"tail": "scalar", "accesses": {}})

    def _vectorized(self, loop: For, lanes: Lanes) -> None:
        code, (reductions, carried) = self.code, self.program.facts.accumulators(loop.var)
        aliases = self.program.in_place.copy() if lanes.apart else self.program.in_place
        for a, b in lanes.apart:
            aliases.separate(a, [b])
        preludes = [prelude_of(code, each) for each in find_carries(loop, tuple(carried), aliases)]
        assert len(preludes) == len(carried), f"a pass after the schedule has made {loop.label} carry {carried}"
        preludes = [replace(each, block=self._for_machine(each.block, loop.var, *carried)) for each in preludes]
        lanes = lanes if self.machine.has_streaming_stores else replace(lanes, streaming=None)
        self.streams += [lanes.streaming.is_worthwhile] if lanes.streaming else []
        plain = replace(loop, body=without_views(loop.body))
        body, blocks = with_block_sums(plain, self.program, self.machine, lanes.width)
        blocks = [replace(each, operands=self._for_machine(each.operands)) for each in blocks]
        patterns, shuffled = patterns_of(replace(loop, body=body), reductions, carried)
        sums = [each.var for each in reductions if each.kind == "sum"]
        body, dots = with_dot_operands(body, loop.var, sums, self.machine, lanes.width)
        self._note_dots(replace(loop, body=body), lanes, dots, blocks)
        operands = (var for each in dots.values() for var in each.operands)
        results = frozenset((*carried, *operands, *(var for each in reductions for var in each.variables)))
        narrow = narrowed(code, body, loop.var, results)
        cheaper = with_float_divisions(narrow)
        if self.program.options.math != "fast":  # which needs no mending
            cheaper = with_reciprocals(cheaper, {loop.var, *walk.assigned_in(cheaper)}, self.machine)
        self._note_arithmetic(loop, narrow != body, cheaper is not narrow)
        padded, plain = self._padded(loop, lanes), replace(loop, body=self._for_machine(cheaper, loop.var))

        def emit(part: For) -> None:
            vector = VectorLoop(
                code, part, lanes, reductions, preludes, aliases, self.machine, patterns, shuffled, padded, dots, blocks
            )
            vector.emit()
            self._note_loop(loop, lanes, vector)

        if most_trips(loop) <= LONGEST_TRACKED or all(each.kind in COMBINERS for each in reductions):
            return emit(plain)
        lead, plain = with_steady_bounds(plain, code.fresh)
        pieces, part = strip_mined(plain, LONGEST_TRACKED, code.fresh("block"))
        code.emit(*lead)
        with code.nested(lambda inner: replace(pieces, body=inner)):
            return emit(part)

    def _padded(self, loop: For, lanes: Lanes) -> set[Buffer]:
        """The steps' buffers whose rows this loop fills from their start, with room for its last vector, whole."""
        if lanes.streaming:  # its vectors start where an output is aligned
            return set()
        stores = [stmt for stmt in walk.statements(loop.body) if isinstance(stmt, Store)]

        def has_room(store: Store) -> bool:
            length = build.integer_value(store.buffer.shape[-1])
            is_row = Polynomial.of(store.indices[-1]) == Polynomial.of(position(loop))
            return is_row and length is not None and length % lanes.width == 0

        stores = [store for store in stores if store.buffer in self.program.scratch]
        return {store.buffer for store in stores} - {store.buffer for store in stores if not has_room(store)}

    def _note_dots(self, loop: For, lanes: Lanes, dots: Mapping[Var, DotSum], blocks: Sequence[BlockSums]) -> None:
        for block in blocks:
            rows = [each.instruction for each in block.sums.values()]
            self.dots |= {row.code for row in rows}
            self.log.append(applied(block.inner, lanes.tag, rows[0]))
        self.dots |= {each.instruction.code for each in dots.values()}
        if any(step["step"] == Dot.kind() for step in self.program.steps):
            self.dots |= {
                part.code for part in walk.expressions(loop.body) if isinstance(part, Op) and part.code in DOTS
            }
        self.log += dot_notes(loop, lanes.tag, dots, self.machine)

    def _note_arithmetic(self, loop: For, is_narrowed: bool, has_reciprocal: bool) -> None:
        if is_narrowed:
            reason = "Integers are computed in fewer bits than their type has, with the same result"
            self.log.append(Note(loop.label, "arithmetic", "narrow", reason, shown_by="narrow"))
        if has_reciprocal:
            reason = "A division multiplies with a reciprocal, with the same result"
            self.log.append(Note(loop.label, "arithmetic", "reciprocal", reason, shown_by="multiply"))

    def _note_loop(self, loop: For, lanes: Lanes, vector: VectorLoop) -> None:
        code, how = _slowest(vector.patterns, loop)
        if not self.register_tiles.isdisjoint(lanes.around):
            code, how = "register-tile", ", as the columns of a product's register tile"
        self._note_lanes(loop, lanes, code, how, {"tail": "masked", "accesses": vector.patterns})
        for var, count in vector.packed.items():
            self.log.append(Note(loop.label, "reduction", "packed", "", {"lanes": count}, subject=source_name(var)))
        for carry in (each.carry for each in vector.preludes):
            name = source_name(carry.var)
            code, how = (
                ("scan", f"a scan ({carry.fold}) of the lanes") if carry.fold else ("previous", "the lane before")
            )
            note = Note(loop.label, "carry", code, f"`{name}` is taken from {how}", subject=name, shown_by="shuffle")
            self.log.append(note)
        if vector.shuffled:
            reason = f"{vector.shuffled[0]} has a small stride, so whole vectors are read and shuffled"
            details = {"accesses": list(vector.shuffled)}
            self.log.append(Note(loop.label, "shuffle", "small-stride", reason, details, shown_by="shuffle"))
        if vector.shuffles_neighbours:
            reason = "A vector that lies between two others is shuffled out of them, and not loaded"
            self.log.append(Note(loop.label, "shuffle", "neighbours", reason, shown_by="shuffle", tag=lanes.tag + 1))
        if vector.has_hoisted:
            reason = "Arithmetic that no iteration changes is done once, ahead of it"
            self.log.append(Note(loop.label, "hoist", "invariant", reason))

    def _note_lanes(self, loop: For, lanes: Lanes, code: str, how: str, more: Mapping[str, object]) -> None:
        reason = f"{lanes.width} iterations run at a time{how}"
        if lanes.nearest:
            reason += f"; no more than {lanes.nearest.distance}, since {explain(lanes.nearest).reason}"
        details = {"width": lanes.width, "interleave": lanes.interleave, **more}
        self.log.append(Note(loop.label, "vectorize", code, reason, details, guard=lanes.guard, shown_by="vector"))


def _slowest(patterns: Mapping[str, Pattern], loop: For) -> tuple[str, str]:
    for pattern in _SLOWEST_FIRST:
        if texts := [text for text, found in patterns.items() if found == pattern]:
            named = ", ".join(texts[:3]) + (" and others" if len(texts) > 3 else "")
            return pattern, f"; {named} {'is' if len(texts) == 1 else 'are'} {pattern}"
    return "contiguous", f"; no address depends on `{source_name(loop.var)}`"
