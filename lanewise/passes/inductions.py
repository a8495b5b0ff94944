"""Gives induction variables a closed form, so that they carry nothing from one iteration to the next.

for i in range(N):                  base = at
    y[at] = x[last]                 for i in range(N):
    at += 2                 ->          at = base + 2 * i
    last = i                            last = first if i == 0 else i - 1
                                        y[at] = x[last]
                                    at = base + 2 * N
"""

from dataclasses import replace

from lanewise.analysis.evolution import increments, next_values
from lanewise.analysis.liveness import exposed_in
from lanewise.ir import I64, Assign, Block, Break, Expr, For, Stmt, Var, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.loops import is_arithmetic

_MOST_COUNTERS = 16
_LONGEST_LAG = 3


def with_closed_counters(block: Block, code: Code) -> Block:
    result: list[Stmt] = []
    for stmt in block:
        stmt = walk.map_blocks(stmt, lambda inner: with_closed_counters(inner, code))
        result += _closed(stmt, code) if isinstance(stmt, For) else [stmt]
    return tuple(result)


def _closed(loop: For, code: Code) -> Block:
    changing = walk.assigned_in((loop,))
    if not any(var.type.is_integer for var in changing if var != loop.var) or not (values := next_values(loop.body)):
        return (loop,)
    # A variable that only its own updates read is a sum, and better left so.
    used = {var for stmt in walk.statements(loop.body) for var in walk.reads(stmt) if var not in walk.writes(stmt)}
    used &= exposed_in(loop.body)
    values = {var: value for var, value in values.items() if var in used}
    if not values or len(values) > _MOST_COUNTERS:
        return (loop,)

    def is_fixed(*exprs: Expr) -> bool:
        return is_arithmetic(*exprs) and walk.variables(*exprs).isdisjoint(changing)

    with code.diverted() as lead:
        start = loop.start if is_fixed(loop.start) else code.variable("start", loop.start)
        bases = {var: code.variable(var.name, var) for var in values}
    steps = increments(values, changing)

    def after(var: Var, iterations: Expr) -> Expr:
        return build.add(bases[var], build.cast(build.mul(iterations, steps[var]), var.type))

    done = build.floordiv(build.sub(loop.var, start) if loop.step > 0 else build.sub(start, loop.var), abs(loop.step))
    closed = {var: after(var, done) for var in steps}
    for _ in range(_LONGEST_LAG):
        for var, value in values.items():
            if var not in closed and var.type == I64 and walk.variables(value) & changing.keys() <= {*closed, loop.var}:
                before = walk.substitute(walk.substitute(value, closed), {loop.var: build.sub(loop.var, loop.step)})
                closed[var] = build.select(build.eq(loop.var, start), bases[var], before)
    if not closed:
        return (loop,)
    is_whole = is_fixed(loop.start, loop.stop) and not walk.exits(loop.body, Break)
    count = build.trip_count(loop.start, loop.stop, loop.step)
    starts = (Assign(var, value, loop.loc) for var, value in closed.items())
    ends = (Assign(var, after(var, count), loop.loc) for var in steps if is_whole)
    return *lead, replace(loop, body=(*starts, *loop.body)), *ends
