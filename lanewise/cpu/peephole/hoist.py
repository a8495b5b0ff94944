"""Computes ahead of a loop what none of its iterations changes."""

from lanewise.ir import Assign, Block, Call, Expr, For, Load, Op, Select, Stmt, Var, While, walk
from lanewise.ir.builder import Code


def hoist_invariants(code: Code, var: Var, body: Block) -> tuple[Block, bool]:
    """Emits the invariant floating-point arithmetic of a loop body. Gives the rest, and whether there was any.

    Only arithmetic moves, which cannot fault: the loop may run no iterations, and a branch may never be taken.
    """
    changing = {var, *walk.assigned_in(body)}
    hoisted: dict[Expr, Var] = {}

    def is_fixed(expr: Expr) -> bool:
        return not any(
            part in changing if isinstance(part, Var) else _can_fail(part) for part in walk.subexpressions(expr)
        )

    def lifted(expr: Expr) -> Expr:
        if isinstance(expr, Op | Call | Select) and expr.type.is_float and is_fixed(expr) and len(_results(expr)) == 1:
            if expr not in hoisted:
                hoisted[expr] = code.fresh("invariant", expr.type)
                code.emit(Assign(hoisted[expr], expr))
            return hoisted[expr]
        return walk.map_operands(expr, lifted)

    def statement(stmt: Stmt) -> Stmt:
        return walk.map_blocks(walk.map_expressions(stmt, lifted), lambda inner: tuple(map(statement, inner)))

    # Arithmetic on constants is no work.
    return tuple(map(statement, body)), any(map(walk.variables, hoisted))


def _results(expr: Expr) -> tuple[object, ...]:
    return expr.callee.results if isinstance(expr, Call) else (expr.type,)


def _can_fail(expr: Expr) -> bool:
    """Whether it reads memory, or calls a helper of the user's that might not return."""
    if isinstance(expr, Call) and not expr.callee.builtin:
        inner = walk.expressions(expr.callee.body)
        return any(isinstance(stmt, For | While) for stmt in walk.statements(expr.callee.body)) or any(
            map(_can_fail, inner)
        )
    return isinstance(expr, Load)
