"""Computes ahead of a loop what none of its iterations changes."""

from lanewise.ir import NOWHERE, Assign, Block, Call, Expr, For, Load, Loc, Op, Select, Stmt, Var, While, walk
from lanewise.ir.builder import Code

_INVARIANT = "invariant.hoisted"


def hoist_invariants(code: Code, var: Var, body: Block, loc: Loc = NOWHERE) -> Block:
    """Emits the invariant floating-point arithmetic of a loop body, and returns the body without it.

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
                hoisted[expr] = code.fresh(_INVARIANT, expr.type)
                code.emit(Assign(hoisted[expr], expr, loc))
            return hoisted[expr]
        return walk.map_operands(expr, lifted)

    def statement(stmt: Stmt) -> Stmt:
        return walk.map_blocks(walk.map_expressions(stmt, lifted), lambda inner: tuple(map(statement, inner)))

    return tuple(map(statement, body))


def hoisted_from(lowered: Block) -> set[Loc]:
    """The places of the loops that lowering has taken work out of. Arithmetic on constants is no work."""
    assignments = (stmt for stmt in walk.statements(lowered) if isinstance(stmt, Assign))
    return {each.loc for each in assignments if each.target.name.startswith(_INVARIANT) and walk.variables(each.value)}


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
