"""Keeps, for a variable that only a loop may have set, the flag that its reads check.

    for i in range(N):          last, last.set = 0, False
        last = x[i]             last.set |= 0 < N
    check last.set              for i in range(N):
    y[0] = last                     last = x[i]
                                check last.set
                                y[0] = last

Where it can be, the flag is worked out ahead of a loop, which then stays as it was. Otherwise it is set beside the
variable.
"""

from collections.abc import Collection, Iterable
from typing import TypeAlias

from lanewise.ir import (
    BOOL,
    Assign,
    Block,
    Break,
    Call,
    Check,
    Continue,
    Expr,
    For,
    If,
    Load,
    Stmt,
    Var,
    While,
    build,
    walk,
)

_LARGEST_CONDITION = 32

# For each variable that some code may set, the condition under which it does; None if only running the code tells.
_Settings: TypeAlias = dict[Var, Expr | None]


def flag_of(var: Var) -> Var:
    return Var(f"{var.name}.set", BOOL)


def with_flags(body: Block, variables: Collection[Var]) -> Block:
    starts = (Assign(each, build.const(0, each.type)) for var in variables for each in (var, flag_of(var)))
    return *starts, *_tracked(body, {flag_of(var): var for var in variables})


def _tracked(block: Block, doubtful: dict[Var, Var]) -> Block:
    """`doubtful` has, by their flags, the variables whose flags the block has to keep up."""
    if not doubtful:
        return block
    result: list[Stmt] = []
    doubtful = dict(doubtful)
    for stmt in block:
        inside = doubtful
        if isinstance(stmt, For):
            checked = {each.condition for each in walk.statements(stmt.body) if isinstance(each, Check)}
            inside = {}
            for var, condition in _of_statement(stmt, set(doubtful.values())).items():
                if condition is None or flag_of(var) in checked:
                    inside[flag_of(var)] = var
                else:
                    result.append(Assign(flag_of(var), build.any_of([flag_of(var), condition]), stmt.loc))
        elif isinstance(stmt, Check) and isinstance(stmt.condition, Var):
            doubtful.pop(stmt.condition, None)
        result.append(walk.map_blocks(stmt, lambda inner: _tracked(inner, inside)))  # noqa: B023
        result += [
            Assign(flag, build.TRUE, stmt.loc) for flag in map(flag_of, walk.writes(stmt)) if doubtful.pop(flag, None)
        ]
    return tuple(result)


def _of_statement(stmt: Stmt, wanted: set[Var]) -> _Settings:
    """The conditions are evaluated just before the statement."""
    if isinstance(stmt, For):
        runs = (build.lt if stmt.step > 0 else build.gt)(stmt.start, stmt.stop)
        return _chosen(runs, _of_block(stmt.body, wanted, [stmt]), {})
    if isinstance(stmt, If):
        return _chosen(stmt.condition, *(_of_block(side, wanted, side) for side in walk.blocks(stmt)))
    return {var: None if isinstance(stmt, While) else build.TRUE for var in walk.assigned_in([stmt]) if var in wanted}


def _chosen(condition: Expr, then: _Settings, otherwise: _Settings) -> _Settings:
    def either(a: Expr | None, b: Expr | None) -> Expr | None:
        if a is None or b is None:
            return None
        return a if a == b else condition if (a, b) == (build.TRUE, build.FALSE) else build.select(condition, a, b)

    return {var: either(then.get(var, build.FALSE), otherwise.get(var, build.FALSE)) for var in then | otherwise}


def _of_block(block: Block, wanted: set[Var], around: Iterable[Stmt]) -> _Settings:
    """The conditions have one value throughout `around`."""
    changing = walk.assigned_in(around)

    def is_steady(condition: Expr) -> bool:
        parts = walk.subexpressions(condition)
        return len(parts) <= _LARGEST_CONDITION and not any(isinstance(p, Load | Call) or p in changing for p in parts)

    found: _Settings = {}
    reached = True
    for stmt in block:
        for var, condition in _of_statement(stmt, wanted).items():
            before = found.get(var, build.FALSE)
            if before == build.TRUE or (reached and condition == build.TRUE):
                found[var] = build.TRUE
            else:
                both = build.any_of([before, condition]) if reached and before and condition else None
                found[var] = both if both and is_steady(both) else None
        reached = reached and not _may_leave(stmt)
    return found


def _may_leave(stmt: Stmt) -> bool:
    """Whether it can end the iteration that it is in. After a `return`, no flag is read."""
    if isinstance(stmt, If):
        return any(map(_may_leave, (*stmt.then, *stmt.otherwise)))
    return isinstance(stmt, Break | Continue)
