"""Gives counters a closed form, so that `at += 2` carries nothing from one iteration to the next."""

from dataclasses import replace

from lanewise.ir import Assign, Block, Break, Call, Continue, Expr, For, Load, Op, Opcode, Stmt, Var, build, walk
from lanewise.ir.walk import exits

_MOST_COUNTERS = 16


def with_closed_counters(block: Block) -> Block:
    result: list[Stmt] = []
    for stmt in block:
        stmt = walk.map_blocks(stmt, with_closed_counters)
        result += _closed(stmt) if isinstance(stmt, For) else [stmt]
    return tuple(result)


def _closed(loop: For) -> list[Stmt]:
    steps = {stmt.target: step for stmt in loop.body if isinstance(stmt, Assign) and (step := _step(stmt))}
    if not steps or len(steps) > _MOST_COUNTERS or exits(loop.body, Break) or exits(loop.body, Continue):
        return [loop]
    stmts, changing = list(walk.statements(loop.body)), walk.assigned_in([loop])

    def is_fixed(*exprs: Expr) -> bool:
        return not any(isinstance(part, Load | Call) or part in changing for part in walk.subexpressions(*exprs))

    def is_counter(var: Var) -> bool:
        """One that only its own update reads is a sum, and better left so."""
        return sum(var in walk.writes(s) for s in stmts) == 1 and sum(var in walk.reads(s) for s in stmts) > 1

    counters = {var: step for var, step in steps.items() if is_fixed(step, loop.start, loop.stop) and is_counter(var)}
    inside = {var: Var(f"{var.name}.{loop.var.name.replace('.', '_')}", var.type) for var in counters}

    def after(var: Var, iterations: Expr) -> Expr:
        return build.add(var, build.mul(build.cast(iterations, var.type), counters[var]))

    done = build.floordiv(build.sub(loop.var, loop.start), loop.step)
    starts = (Assign(inside[var], after(var, done), loop.loc) for var in counters)
    ends = (Assign(var, after(var, build.trip_count(loop.start, loop.stop, loop.step)), loop.loc) for var in counters)
    return [replace(loop, body=(*starts, *walk.renamed(loop.body, inside))), *ends]


def _step(update: Assign) -> Expr | None:
    match update.value:
        case Op(Opcode.ADD, (a, b)) if update.target in (a, b) and a.type.is_integer:
            return b if a == update.target else a
        case Op(Opcode.SUB, (a, b)) if a == update.target and a.type.is_integer:
            return build.sub(build.const(0, b.type), b)
    return None
