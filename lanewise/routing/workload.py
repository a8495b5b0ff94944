"""Counts a program's work at typical sizes, and how much of it the analyses allow to run at once."""

from collections import Counter
from collections.abc import Mapping
from math import prod

from lanewise import ir
from lanewise.analysis.costs import value_at
from lanewise.analysis.facts import Blocker
from lanewise.ir import build, walk
from lanewise.program import Program
from lanewise.routing.cost import Stage, Workload

ASSUMED_SIZE = 1024  # for a size that the request gives no value, and for a loop whose length depends on data
_MATH_OPERATIONS = 15
_HUGE = 1e30  # counts are capped, so that a deep nest of long loops stays finite


class Survey:
    def __init__(self, program: Program, sizes: Mapping[str, int]) -> None:
        self._facts = program.facts
        self._values: dict[ir.Var, ir.Expr] = {
            size: build.const(sizes.get(size.name, ASSUMED_SIZE)) for size in program.kernel.sizes
        }
        self._stages: list[Stage] = []
        self._accesses: Counter[ir.Buffer] = Counter()
        self._function_costs: dict[ir.Function, float] = {}
        self._phases = 0.0
        self._longest_serial = 0.0
        self.serial_loop: tuple[ir.For, Blocker] | None = None  # the longest one that must run in order
        self._visit(program.kernel.body, 1.0, 1.0)
        touched = (min(count, self._elements(root)) * root.dtype.itemsize for root, count in self._accesses.items())
        self.workload = Workload(tuple(self._stages), sum(touched), self._phases)

    def _visit(self, block: ir.Block, runs: float, width: float) -> None:
        operations = 0.0
        for stmt in block:
            parts = walk.subexpressions(*walk.operands(stmt))
            operations += 1 + sum(map(self._cost, parts))
            for access in (stmt, *parts):
                if isinstance(access, ir.Load | ir.Store):
                    self._accesses[access.buffer.root] += int(runs)
            if isinstance(stmt, ir.For):
                self._visit_loop(stmt, runs, width)
            elif isinstance(stmt, ir.Assign):
                self._learn(stmt.target, self._value(stmt.value))
            else:
                for inner in walk.blocks(stmt):
                    self._visit(inner, min(runs * (ASSUMED_SIZE if isinstance(stmt, ir.While) else 1), _HUGE), width)
        self._stages.append(Stage(runs * operations, width))

    def _visit_loop(self, loop: ir.For, runs: float, width: float) -> None:
        start, trips = self._value(loop.start), self._value(build.trip_count(loop.start, loop.stop, loop.step))
        trips = ASSUMED_SIZE if trips is None else trips
        self._learn(loop.var, None if start is None else start + trips // 2 * loop.step)  # right for a triangle
        inner_runs = min(runs * trips, _HUGE)
        if blocker := self._facts[loop.var].blocker:
            if inner_runs > self._longest_serial:
                self._longest_serial, self.serial_loop = inner_runs, (loop, blocker)
        elif trips > 1:
            self._phases += runs if width == 1 else 0
            width = min(width * trips, _HUGE)
        self._visit(loop.body, inner_runs, width)

    def _cost(self, expr: ir.Expr) -> float:
        if isinstance(expr, ir.Call):
            if expr.callee not in self._function_costs:
                self._function_costs[expr.callee] = sum(map(self._cost, walk.expressions(expr.callee.body)))
            return self._function_costs[expr.callee]
        if isinstance(expr, ir.Op) and (expr.code in ir.APPROXIMATE or expr.code is ir.Opcode.POW):
            return _MATH_OPERATIONS
        return isinstance(expr, ir.Op | ir.Select | ir.Load)

    def _elements(self, buffer: ir.Buffer) -> float:
        extents = map(self._value, buffer.shape)
        return prod(float(ASSUMED_SIZE if extent is None else max(extent, 0)) for extent in extents)

    def _learn(self, var: ir.Var, value: int | None) -> None:
        self._values.pop(var, None)
        if value is not None:
            self._values[var] = build.const(value, var.type)

    def _value(self, expr: ir.Expr) -> int | None:
        return value_at(expr, self._values)
