"""What is known while one program is mapped: where its loops run, and which values the host has."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from lanewise import ir
from lanewise.analysis.facts import Facts, LoopFacts
from lanewise.analysis.histograms import binned
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.ranges import LARGEST_SIZE, Ranges
from lanewise.analysis.reductions import Reduction
from lanewise.analysis.scans import Scan, scan_of
from lanewise.codegen.cfamily.ranges import Range
from lanewise.gpu import host
from lanewise.gpu.budget import Budget
from lanewise.gpu.device import Device
from lanewise.gpu.nests import Nest
from lanewise.gpu.steps import Histogram, Share, Slices
from lanewise.gpu.steps.placement import placement
from lanewise.ir import build, walk
from lanewise.passes.sums import Compensated, Flush, Summation
from lanewise.program import Program


class Bins(NamedTuple):
    """The buffers that a loop must update atomically where it is spread, and the shared memory that they may have."""

    roots: frozenset[ir.Buffer]
    shared_bytes: int


class Context:
    def __init__(self, program: Program, device: Device) -> None:
        self.program, self.device, self.facts = program, device, program.facts
        kernel = program.kernel
        self.fixed: set[ir.Var] = {*kernel.scalars, *kernel.sizes}  # known before a variant is chosen
        self.on_host: set[ir.Var] = set(self.fixed)  # known by the time of a launch
        self.ranges: dict[ir.Var, Range] = dict.fromkeys(kernel.sizes, Range(0, LARGEST_SIZE))
        self.definitions: list[ir.Stmt] = []
        self.recomputed: dict[ir.Var, ir.Assign] = {}  # needs no memory, so each launch works it out again
        self.slots: dict[ir.Var, ir.Buffer] = {}  # where one launch leaves a variable for another
        self.regions: dict[ir.Buffer, tuple[ir.Var, ir.Expr]] = {}  # each buffer's offset and bytes in the workspace
        self.budget = Budget(self.facts)
        self.ways: dict[str, set[str]] = defaultdict(set)  # by loop id, how the kernels made so far spread it
        self.partners: dict[ir.Buffer, set[ir.Buffer]] = defaultdict(set)
        for a, b in program.in_place:
            self.partners[a].add(b)
            self.partners[b].add(a)
        self._loops = {stmt.var: stmt for stmt in walk.statements(kernel.body) if isinstance(stmt, ir.For)}
        self._made: dict[ir.Var, Facts] = {}  # for each loop that the lowering has made, facts that know it
        self.shared = {var for var, loop in self._loops.items() if placement(program, loop, Share)}
        self.bins = {var: bins for var, loop in self._loops.items() if (bins := self._bins(loop))}
        self.shared_bins: dict[str, int] = {}  # by a buffer's name, the most of its bins that a kernel so far copies
        self.slices: dict[tuple[ir.Expr, ir.Expr], tuple[ir.Expr, ir.Expr]] = {}  # by bounds: the trips, and the most
        self._counts: dict[ir.Expr, ir.Var] = {}
        self._numbers = itertools.count(1)

    def _bins(self, loop: ir.For) -> Bins | None:
        if not (placement(self.program, loop, Slices) or placement(self.program, loop, Histogram)):
            return None
        facts, steps = (
            self.facts[loop.var],
            (placement(self.program, each, Histogram) for each in walk.every_loop((loop,))),
        )
        room = max((step.shared_bytes for step in steps if step), default=0)
        return Bins(frozenset(binned(facts)), room) if facts.dependences and not facts.carried else None

    def moved(self, local: ir.Buffer, whole: ir.Buffer) -> None:
        """For code in which `whole` has taken the place of a buffer."""
        self.bins |= {
            var: each._replace(roots=each.roots | {whole}) for var, each in self.bins.items() if local in each.roots
        }

    @property
    def summation(self) -> Summation:
        return Summation(Compensated, self.var)

    def in_order(self, block: ir.Block) -> ir.Block:
        """Code for one thread to run, with its long sums kept accurate."""
        return block if self.facts.strict else self.summation.block(block)

    def flush_due(self, loop: ir.For | ir.While) -> Flush:
        """For a loop whose body is mapped piece by piece."""
        return Flush((), 1) if self.facts.strict else self.summation.due(loop)

    def var(self, name: str, type_: ir.Type = ir.I64) -> ir.Var:
        return ir.Var(self.unique(name), type_)

    def unique(self, name: str) -> str:
        return f"{name.partition('.')[0]}.g{next(self._numbers)}"

    def number(self) -> int:
        return next(self._numbers)

    def count(self, name: str, value: ir.Expr, steps: list[ir.Stmt], most: int = host.MOST_TRIPS) -> ir.Expr:
        """Names a number from 0 to `most` that the host works out."""
        if isinstance(value, ir.Const | ir.Var):
            return value
        if value in self._counts:
            return self._counts[value]
        var = self.var(name)
        self.let(ir.Assign(var, value), steps)
        if var in self.fixed:
            self._counts[value] = var
        self.ranges[var] = Range(0, most)
        return var

    def let(self, assignment: ir.Assign, steps: list[ir.Stmt]) -> None:
        """Has the host set a variable: once for the whole call if it can, and otherwise as one of `steps`."""
        if self.is_fixed(assignment.value):
            self.fixed.add(assignment.target)
        (self.definitions if assignment.target in self.fixed else steps).append(assignment)
        self.on_host.add(assignment.target)

    def reserve(self, buffer: ir.Buffer, elements: ir.Expr) -> ir.Buffer:
        """Gives a buffer a place in the workspace for the whole call."""
        offset = self.var(f"{buffer.name.partition('.')[0]}_at")
        self.on_host.add(offset)
        self.regions[buffer] = offset, build.mul(elements, buffer.dtype.itemsize)
        return buffer

    def learn(self, loop: ir.For, block: ir.Block) -> None:
        """For the loops that have been made in a block that takes the place of a loop."""
        known = self._made.get(loop.var, self.facts)
        facts = known.replaced(known.loop(loop.var), block, keeps_dependences=False)
        self._made |= {made.var: facts for made in walk.every_loop(block) if made.var not in self._loops}

    def facts_of(self, loop: ir.For) -> LoopFacts:
        return self._made.get(loop.var, self.facts)[loop.var]

    def reductions(self, loop: ir.For) -> tuple[Reduction, ...]:
        return self.facts_of(loop).reductions

    def scan(self, loop: ir.For) -> Scan | None:
        """Of a loop that is spread."""
        return scan_of(loop, self.facts_of(loop).carried, self.program.in_place)

    def items(self, nest: Nest) -> ir.Expr:
        return build.product(map(self.trips, nest.loops))

    def knows(self, *exprs: ir.Expr) -> bool:
        """Whether the host can work these out when it launches."""
        return all(host.can_evaluate(expr, self.on_host) for expr in exprs)

    def is_fixed(self, *exprs: ir.Expr) -> bool:
        return all(host.can_evaluate(expr, self.fixed) for expr in exprs)

    def with_partners(self, roots: Iterable[ir.Buffer]) -> set[ir.Buffer]:
        """The buffers, and those that may be the same arrays."""
        return {other for root in roots for other in (root, *self.partners[root])}

    def trips(self, loop: ir.For) -> ir.Expr:
        if (loop.start, loop.stop) in self.slices:
            return self.slices[loop.start, loop.stop][0]
        low, high = (loop.start, loop.stop) if loop.step > 0 else (loop.stop, loop.start)
        if low == build.ZERO and high in self.ranges and self.ranges[high].low >= 0:  # type: ignore[index]
            return host.ceil_div(high, abs(loop.step))
        if self._is_modest(low) and self._is_modest(high):
            return build.trip_count(loop.start, loop.stop, loop.step)
        span = build.sub(build.cast(high, ir.U64), build.cast(low, ir.U64))
        trips = build.minimum(build.add(build.quot(build.sub(span, 1), abs(loop.step)), 1), host.MOST_TRIPS)
        return build.select(build.lt(low, high), build.cast(trips, ir.I64), build.ZERO)

    def _is_modest(self, bound: ir.Expr) -> bool:
        """Whether it stays far from wrapping."""

        def is_small(atom: ir.Expr) -> bool:
            narrow = isinstance(atom, ir.Op) and atom.code is ir.Opcode.CAST and atom.args[0].type.bits < 64
            if isinstance(atom, ir.Var) and atom in self._loops:
                return all(map(self._is_modest, walk.operands(self._loops[atom])))
            return atom in self.program.kernel.sizes or (narrow and not walk.operands(atom)[0].type.is_float)

        terms = Polynomial.of(bound).terms.items()
        return all(
            len(term) < 2 and abs(factor) < (64 if term else LARGEST_SIZE) and all(map(is_small, term))
            for term, factor in terms
        )

    def upper_bound(self, value: ir.Expr) -> ir.Expr | None:
        """A bound that depends only on the arguments, whatever the loop variables in `value` are."""
        if self.is_fixed(value):
            return value
        involved, loops = walk.variables(value), list[ir.For]()
        for loop in reversed(self._loops.values()):
            if loop.var in involved:
                involved |= walk.reads(loop)
                loops.insert(0, loop)
        bound = Ranges(self.program.kernel.sizes, loops).greatest(Polynomial.of(value), loops)
        return bound.expr() if bound is not None and self.is_fixed(*bound.atoms) else None

    def most_trips(self, loop: ir.For) -> ir.Expr | None:
        if (loop.start, loop.stop) in self.slices:
            return self.upper_bound(self.slices[loop.start, loop.stop][1])
        if self.is_fixed(loop.start, loop.stop):
            return self.trips(loop)
        span = self.upper_bound(build.sub(loop.stop, loop.start) if loop.step > 0 else build.sub(loop.start, loop.stop))
        return span and host.ceil_div(host.clamped(span, 0, host.MOST_TRIPS), abs(loop.step))
