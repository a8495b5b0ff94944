"""What it would take, and cost, to give one loop the lanes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from lanewise.analysis import costs
from lanewise.analysis.access import Access, accesses, written_as
from lanewise.analysis.costs import jumps_lines
from lanewise.analysis.facts import Blocker
from lanewise.analysis.liveness import without_dead_assignments
from lanewise.analysis.lockstep import Carry, lockstep
from lanewise.cpu.machine import CACHE_LINE, Machine
from lanewise.cpu.peephole.division import is_float_division
from lanewise.cpu.vectorize.blocks import with_block_sums
from lanewise.cpu.vectorize.branches import straightened
from lanewise.cpu.vectorize.dots import with_dot_operands
from lanewise.cpu.vectorize.memory import LARGEST_SHUFFLED, shuffles_under_condition
from lanewise.cpu.vectorize.patterns import Pattern, pattern
from lanewise.cpu.vectorize.uniformity import Uniformity
from lanewise.ir import (
    F32,
    Block,
    Call,
    Expr,
    For,
    If,
    Load,
    Op,
    Opcode,
    Stmt,
    Store,
    Type,
    Var,
    While,
    build,
    walk,
)
from lanewise.ir.layouts import without_views
from lanewise.ir.loops import most_trips, trips
from lanewise.program import Program
from lanewise.schedule.vectorize import MOST_LANES

# In cycles a register. A body runs several registers at a time to hide the latency of its chains, unless it is long.
_SHORT_BODY, _LONG_BODY = 12, 160
_LANES_BOUNDS = 1.5  # cycles to step, compare and test a loop variable that differs between lanes
_IDLING = 4.0  # what goes lane by lane also runs for the lanes that have left a loop, until the last has
_DIVISIONS = (Opcode.FLOORDIV, Opcode.MOD)


@dataclass(frozen=True)
class Candidate:
    """`cost` is that of the whole loop. `regular` code has no gathers and no loop that lanes leave one by one."""

    width: int
    interleave: int
    cost: float
    regular: bool
    patterns: dict[str, Pattern]


def consider(loop: For, program: Program, machine: Machine) -> Candidate | Blocker:
    if isinstance(plan := lockstep(loop, program.facts, program.in_place), Blocker):
        return plan
    known, count, typical = program.facts[loop.var], build.integer_value(trips(loop)), program.typical
    body, blocks = with_block_sums(replace(loop, body=without_views(loop.body)), program, machine, count)
    body = straightened(body)
    state = [*known.carried, *(var for reduction in known.reductions for var in reduction.variables)]
    sums = [each.var for each in known.reductions if each.kind == "sum"]
    body, dots = with_dot_operands(body, loop.var, sums, machine, count)
    body = (
        without_dead_assignments(body, frozenset(state + [x for each in dots.values() for x in each.operands]))
        if dots
        else body
    )
    varying = [*state, *(var for each in blocks for var in each.sums)]
    estimate = _Estimate(Uniformity(body, {loop.var: loop.step}, varying, state, masked=False), machine, typical)
    values = estimate.value_types(body)
    totals = [each.var.type for each in known.reductions if not each.var.type.is_bool and each.var not in dots]
    data = estimate.data_types(body, values) + totals or [F32]
    most = _power_of_two(min(plan.nearest.distance if plan.nearest else MOST_LANES, count or MOST_LANES, MOST_LANES))
    # The narrowest data fills a register, so long as the widest value takes no more than four.
    most = min(most, 4 * min(map(machine.lanes, data + values)))
    width = min(max(map(machine.lanes, data)), most)
    if machine.has_mask_registers and is_ragged(loop):
        # A gather costs as much for its idle lanes.
        width = min([width, *map(machine.lanes, estimate.gathered_types(body))])
    if width < 2:
        return Blocker("not-profitable", "a register holds only one of its values")
    step_cost = estimate.of(body, width) + sum(estimate.of_carry(each, width) for each in plan.carries)
    step_cost += sum(each.instruction.cost * len(each.parts) for each in dots.values()) / 2
    step_cost += sum(each.cost(width, machine) for each in blocks)
    hottest = estimate.hottest or step_cost
    # Accumulators and the pieces of strided accesses compete for the registers with the temporaries of a long body.
    is_crowded = (state or "strided" in estimate.patterns.values()) and hottest > _SHORT_BODY
    wanted = 1 if hottest > _LONG_BODY or not estimate.regular else 2 if is_crowded else 4
    # A scan takes another round of shuffles each time that the lanes double.
    interleave = 1 if blocks or any(each.fold for each in plan.carries) else min(wanted, most // width)
    while interleave > 1 and interleave > min(machine.registers // 2 / max(len(state), 1), most_trips(loop) / width):
        interleave //= 2
    steps = math.ceil(costs.typical_trips(loop, typical) / width)
    cost = steps * (step_cost + costs.LOOP / interleave) + 2 + 12 * len(known.reductions)
    return Candidate(width, interleave, cost, estimate.regular, estimate.patterns)


def is_ragged(loop: For) -> bool:
    """Whether its ends come from data, as a sparse matrix's rows do. Such loops are often short."""
    return bool(walk.loads(loop.start, loop.stop))


def is_worth_lanes(loop: For, program: Program, machine: Machine) -> bool:
    """For an innermost loop."""
    candidate = consider(loop, program, machine)
    scalar = costs.typical_trips(loop, program.typical) * (costs.outer_cost(loop.body, loop.var) + costs.LOOP)
    return isinstance(candidate, Candidate) and candidate.cost < scalar


def _power_of_two(at_most: int) -> int:
    return 1 << at_most.bit_length() - 1


class _Estimate:
    def __init__(self, uniformity: Uniformity, machine: Machine, typical: Mapping[Var, Expr]) -> None:
        self.uniformity, self.machine, self.typical = uniformity, machine, typical
        self.patterns: dict[str, Pattern] = {}
        self.regular = True
        self.idling = 1.0
        self.hottest = 0.0  # the cost of one pass through the costliest innermost loop

    def data_types(self, body: Block, values: list[Type]) -> list[Type]:
        """Of the elements that the lanes load and store, and of the floats that they compute."""
        found = [access for stmt in walk.statements(body) for access in accesses(stmt)]
        types = [a.buffer.dtype for a in found if not self.uniformity.is_uniform(*a.indices, a.offset or build.ZERO)]
        types += [type_ for type_ in values if type_.is_float]
        return [type_ for type_ in types if not type_.is_bool] or types

    def gathered_types(self, body: Block) -> list[Type]:
        loads = (part for part in walk.expressions(body) if isinstance(part, Load))
        return [load.type for load in loads if self.uniformity.stride(load) is None]

    def value_types(self, body: Block) -> list[Type]:
        """Of what the lanes compute, addresses and masks aside."""
        pending = [value for stmt in walk.statements(body) for value in _values(stmt)]
        for expr in pending:
            pending += () if isinstance(expr, Load) else walk.operands(expr)
        computed = (expr for expr in pending if isinstance(expr, Op | Call) and not expr.type.is_bool)
        return list({expr.type for expr in computed if not self.uniformity.is_uniform(expr)})

    def of(self, block: Block, width: int, innermost: Var | None = None, masked: bool = False) -> float:
        total = 0.0
        for stmt in block:
            total += sum(self._expression(operand, width) for operand in _values(stmt))
            found = accesses(stmt)
            total += sum(self._access(access, width, innermost, masked) for access in found)
            if isinstance(stmt, For | While):
                diverges = self.uniformity.diverges(stmt)
                self.regular &= not diverges
                outside, self.idling = self.idling, _IDLING if diverges else self.idling
                body = (If(stmt.condition, (), ()), *stmt.body) if isinstance(stmt, While) else stmt.body
                inner = self.of(body, width, stmt.var if isinstance(stmt, For) else innermost, masked or diverges)
                self.idling = outside
                if not any(isinstance(each, For | While) for each in walk.statements(stmt.body)):
                    self.hottest = max(self.hottest, inner)
                control = costs.LOOP + (_LANES_BOUNDS if diverges and isinstance(stmt, For) else 0)
                total += costs.typical_trips(stmt, self.typical) * (inner + control) * (1.5 if diverges else 1)
            elif isinstance(stmt, If):
                splits = masked or not self.uniformity.is_uniform(stmt.condition)
                total += sum(self.of(side, width, innermost, splits) for side in walk.blocks(stmt))
        return total

    def of_carry(self, carry: Carry, width: int) -> float:
        """The code generator shares the slice with the body."""
        return (width.bit_length() if carry.fold else 1) * 0.5 * self._registers(carry.var.type, width)

    def _registers(self, type_: Type, width: int) -> float:
        return max(1, width / self.machine.lanes(F32 if type_.is_bool else type_))

    def _expression(self, expr: Expr, width: int) -> float:
        if isinstance(expr, Load):
            return 0
        if self.uniformity.is_uniform(expr):
            return 0.25 * sum(map(costs.own_cost, walk.subexpressions(expr)))
        if is_float_division(expr):
            return 3 * self._registers(F32, width) + sum(self._expression(x, width) for x in walk.operands(expr))
        is_division = isinstance(expr, Op) and expr.code in _DIVISIONS and expr.type.is_integer
        is_scalarized = is_division and build.integer_value(walk.operands(expr)[1]) is None
        times = 1.25 * self.idling * width if is_scalarized else self._registers(expr.type, width)
        own = costs.own_cost(expr) * times
        return own + sum(self._expression(operand, width) for operand in walk.operands(expr))

    def _access(self, access: Access, width: int, innermost: Var | None, masked: bool) -> float:
        step = self.uniformity.stride(access)
        kind = self.patterns[written_as(access)] = pattern(step)
        is_store = isinstance(access, Store)
        unit = costs.STORE if is_store else costs.LOAD
        distance = abs(step.constant) if step and step.constant is not None else None
        missing = costs.CACHE_LINE if innermost and jumps_lines(access, innermost) else 0
        if kind == "uniform" and not is_store:
            return unit + missing
        is_whole = distance == 1 or not masked or (not is_store and shuffles_under_condition(access.buffer.dtype))
        if distance and distance <= LARGEST_SHUFFLED and is_whole:
            by_lane = masked and not self.machine.can_mask(access.buffer.dtype)
            pieces = distance * self._registers(access.buffer.dtype, width)
            return 0.75 * width * unit if by_lane else pieces * (unit + (kind != "contiguous") * 0.5 + missing / 2)
        self.regular = False
        is_far = kind == "strided" and (distance is None or distance * access.buffer.dtype.itemsize >= CACHE_LINE)
        lines = missing if innermost else costs.CACHE_LINE * is_far
        # As scalar code would, it pays for each lane; moving values in and out of lanes overlaps with that.
        return width * (unit + lines + 0.25) * (1 if self.machine.has_quick_gather else self.idling)


def _values(stmt: Stmt) -> tuple[Expr, ...]:
    return (stmt.value,) if isinstance(stmt, Store) else walk.operands(stmt)
