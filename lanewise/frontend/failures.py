"""Lets a helper fail the call. Helpers are pure, so one that can fail says so in a last result, which callers check.

def h(a, n):                       def h(a, n):
    check n >= 0, NEGATIVE_POWER       if not n >= 0: return 0, NEGATIVE_POWER
    return a ** n                      return a ** n, OK

y = h(a, n)                        y, status = h(a, n)
                                   check status != NEGATIVE_POWER, NEGATIVE_POWER
"""

from dataclasses import replace

from lanewise.frontend.builder import Builder
from lanewise.ir import I32, Block, Call, Check, Function, If, Return, Stmt, Var, build, walk
from lanewise.status import Status


def reporting(function: Function) -> tuple[Function, tuple[Status, ...]]:
    """The function with no `Check` in it, and the statuses that it may report instead."""
    statuses = {stmt.status for stmt in walk.statements(function.body) if isinstance(stmt, Check)}
    if not statuses:
        return function, ()
    nothing = tuple(build.const(0, type_) for type_ in function.results)

    def statement(stmt: Stmt) -> Stmt:
        if isinstance(stmt, Return):
            return Return((*stmt.values, build.const(Status.OK, I32)), stmt.loc)
        if isinstance(stmt, Check):
            leave = Return((*nothing, build.const(stmt.status, I32)), stmt.loc)
            return If(build.negation(stmt.condition), (leave,), (), stmt.loc)
        return walk.map_blocks(stmt, block)

    def block(stmts: Block) -> Block:
        return tuple(map(statement, stmts))

    results = *function.results, I32
    return replace(function, results=results, body=block(function.body), can_fail=True), tuple(sorted(statuses))


def checked_call(builder: Builder, call: Call, statuses: tuple[Status, ...]) -> list[Var]:
    """Calls a function that `reporting` made, and gives the variables that hold its own results."""
    *results, reported = builder.unpack(call)
    builder.emit(*(Check(build.ne(reported, status), status, call.loc) for status in statuses))
    return results
