"""Types a function's variables by lowering it until they settle.

A variable's type is the promotion of all that it can hold, so a later assignment can widen what an earlier statement
read. Between two passes, only the assignments that read a widened variable are retyped; a pass for each widening
would take quadratic time on a chain such as `c = b; b = a; a = x[i]`.
"""

import ast
import heapq
from collections import defaultdict

from lanewise.errors import CompileError
from lanewise.frontend.assignments import lower_assignment
from lanewise.frontend.returns import nesting, without_returns
from lanewise.frontend.scope import Globals, Inlined, Kinds, Scope
from lanewise.frontend.signature import Signature
from lanewise.frontend.statements import Statements
from lanewise.frontend.survey import Survey
from lanewise.frontend.unset import with_flags
from lanewise.ir import Block, Var


def lower_body(
    module: Globals, node: ast.FunctionDef, signature: Signature, survey: Survey, *, is_kernel: bool
) -> Scope:
    """The scope of the last pass, whose builder holds the body."""
    kinds, read_early = Kinds(), _beside_writes(module, node, survey)
    while True:
        scope = Scope(module, survey, kinds, in_kernel=is_kernel)
        scope.builder.loc, scope.read_early = module.source.loc(node), read_early
        scope.declare(signature.params, signature.sizes, node)
        statements = Statements(scope)
        statements.sequence(node.body)
        if not kinds.widened:
            break
        _propagate(statements, kinds)
    if scope.arithmetic.faults:
        raise CompileError(scope.arithmetic.faults[0])
    scope.builder.statements[:] = finished(scope, node, tuple(scope.builder.statements), () if is_kernel else None)
    return scope


def finished(scope: Scope, node: ast.FunctionDef, body: Block, results: tuple[Var, ...] | None) -> Block:
    """The body with the flags of variables that may be unset. Given `results`, it sets those and has no `return`."""
    body = with_flags(body, list(map(scope.variable, scope.maybe_unset)))
    if results is None or (plain := without_returns(body, results, scope.builder)) is body:
        return body
    if nesting(plain) > scope.source.limits.nesting_depth:
        raise scope.source.error(
            node, "too-deep", scope.source.too_deep(f"the `return`s in `{node.name}` nest its code")
        )
    return plain


def _beside_writes(module: Globals, node: ast.FunctionDef, survey: Survey) -> frozenset[ast.AST]:
    """The expressions of each statement that calls a helper that writes. Their loads cannot wait until after it."""
    local = {*survey.assignments, *(argument.arg for argument in node.args.args)}
    called = (callee for callee, _ in survey.calls if callee.id in module.definitions and callee.id not in local)
    if module.source.trusted:  # its helpers are lowered only as they are needed, and none writes
        return frozenset()
    writers = {name for name in called if isinstance(helper := module.helper(name.id), Inlined) and helper.writes}
    found: set[ast.AST] = set()
    for stmt in (part for part in (ast.walk(node) if writers else ()) if isinstance(part, ast.stmt)):
        parts = {p for child in ast.iter_child_nodes(stmt) if isinstance(child, ast.expr) for p in ast.walk(child)}
        found |= parts if parts & writers else set()
    return frozenset(found)


def _propagate(statements: Statements, kinds: Kinds) -> None:
    readers = defaultdict(list)
    for position, (_, names) in enumerate(statements.readers):
        for name in set(names):
            readers[name].append((len(names), position))  # short ones first: a long one then sees all their changes
    statements.scope.replaying = True
    queue: list[tuple[int, int]] = []
    queued: set[tuple[int, int]] = set()
    while kinds.widened or queue:
        while kinds.widened:
            for reader in set(readers[kinds.widened.pop()]) - queued:
                queued.add(reader)
                heapq.heappush(queue, reader)
        if queue:
            queued.remove(reader := heapq.heappop(queue))
            lower_assignment(statements.lower, statements.readers[reader[1]][0])
