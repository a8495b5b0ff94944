"""The cost model. Its unit is the cycle, roughly: enough to rank the ways of running a nest and to size a team."""

from collections.abc import Mapping
from functools import lru_cache

from lanewise.analysis.access import Access, accesses, stride
from lanewise.analysis.facts import Facts
from lanewise.ir import (
    APPROXIMATE,
    Block,
    Call,
    Expr,
    For,
    Function,
    If,
    Load,
    Op,
    Opcode,
    Select,
    Stmt,
    Store,
    Var,
    While,
    build,
    walk,
)
from lanewise.ir.folding import folded
from lanewise.ir.loops import is_arithmetic, trips

# The work that pays for one more thread: starting and joining a team takes about 2 µs.
THREAD_WORK = 6_000

# What is assumed of a size, or of the length of a loop, that nothing says anything about.
TYPICAL_SIZE = 512
TYPICAL_WHILE = 16

LOAD, STORE, LOOP = 0.5, 1.0, 1.0
# Of an access that touches a new cache line on each iteration of the innermost loop.
CACHE_LINE = 3.0
LINE_BYTES = 64

_CYCLES = {
    **dict.fromkeys(APPROXIMATE, 10.0),
    **dict.fromkeys((Opcode.DIV, Opcode.SQRT), 4.0),
    **dict.fromkeys((Opcode.FLOORDIV, Opcode.MOD, Opcode.FMOD, Opcode.QUOT, Opcode.REM), 6.0),
    Opcode.POW: 30.0,
    Opcode.POPCOUNT: 2.0,
    Opcode.BITCAST: 0.0,
}


def own_cost(expr: Expr) -> float:
    """Of one scalar or one register, without the operands."""
    match expr:
        case Op(code):
            return _CYCLES.get(code, 0.5)
        case Call(callee):
            return function_cost(callee)
    return LOAD if isinstance(expr, Load | Select) else 0


@lru_cache(maxsize=512)
def function_cost(function: Function) -> float:
    return cost(function.body)


def statement_cost(stmt: Stmt) -> float:
    """Without its blocks."""
    return sum(map(own_cost, walk.subexpressions(*walk.operands(stmt)))) + (STORE if isinstance(stmt, Store) else 0)


def cost(block: Block, typical: Mapping[Var, Expr] | None = None) -> float:
    """Of running a block once, in scalar code."""
    total = 0.0
    for stmt in block:
        inner = 0 if isinstance(stmt, If) and stmt.rare else sum(cost(each, typical) for each in walk.blocks(stmt))
        if isinstance(stmt, For | While):
            inner = typical_trips(stmt, typical or {}) * (inner + LOOP)
        total += statement_cost(stmt) + inner
    return total


def typical_trips(loop: For | While, typical: Mapping[Var, Expr]) -> int:
    if isinstance(loop, While):
        return TYPICAL_WHILE
    count = build.trip_count(loop.start, loop.stop, loop.step)
    found = value_at(count, typical)
    if found is None and not walk.loads(count):
        # A window has one length wherever it lies.
        moving = walk.variables(count) - typical.keys()
        one, other = (value_at(count, {**typical, **{x: build.const(at, x.type) for x in moving}}) for at in (1, 3))
        found = one if one == other and 1 < (one or 0) < TYPICAL_SIZE // 8 else None
    if found is not None and found < 2:
        guessed = (var for var in walk.variables(count) if typical.get(var) == build.const(TYPICAL_SIZE, var.type))
        found = found if sum(1 for _ in guessed) < 2 else None  # two guesses have cancelled out, as in `N - lag`
    return max(found, 1) if found is not None else loop.length[1] if loop.length else TYPICAL_SIZE // 8


def value_at(expr: Expr, values: Mapping[Var, Expr]) -> int | None:
    """An integer expression's value, if those of the variables settle it."""
    return build.integer_value(folded(walk.substitute(expr, values))) if expr.type.is_integer else None


def jumps_lines(access: Access, var: Var) -> bool:
    """Whether the access moves to another cache line each time `var` steps."""
    step = stride(access, var)
    distance = None if step is None else build.integer_value(step)
    return distance is None or abs(distance) * access.buffer.dtype.itemsize >= LINE_BYTES


def outer_cost(block: Block, var: Var | None = None) -> float:
    """Of the scalar statements of a loop that are in no inner `for`; with `var`, of the cache lines they miss too."""
    total = 0.0
    for stmt in block:
        repeats = TYPICAL_WHILE if isinstance(stmt, While) else 1
        total += repeats * statement_cost(stmt)
        total += CACHE_LINE * sum(jumps_lines(access, var) for access in accesses(stmt)) if var else 0
        if not isinstance(stmt, For):
            total += repeats * sum(outer_cost(inner, var) for inner in walk.blocks(stmt))
    return total


def work(outer: For, facts: Facts, lanes: Mapping[str, int], typical: Mapping[Var, Expr]) -> Expr:
    """The cycles that a loop takes, in terms of what is known where it starts. `lanes` are widths, by loop id."""
    memory = facts.memory(outer.var)
    halfway = {outer.var: build.floordiv(build.add(outer.start, outer.stop), 2)}

    def steps(loop: For) -> Expr:
        count = facts.claim(loop.var).trips or (trips(loop) if loop is outer else walk.substitute(trips(loop), halfway))
        is_known = memory.is_invariant(count) and is_arithmetic(count)
        return count if is_known or loop is outer else build.const(typical_trips(loop, typical))

    def sixteenths(loop: For, width: int) -> Expr:
        width = lanes.get(loop.label, width)
        own = build.const(max(round(16 * outer_cost(loop.body) / width), 1))
        return build.mul(steps(loop), build.total([own, *(sixteenths(x, width) for x in walk.outermost(loop.body))]))

    return build.floordiv(sixteenths(outer, 1), 16)
