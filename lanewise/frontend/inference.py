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
from lanewise.frontend.scope import Globals, Kinds, Scope
from lanewise.frontend.signature import Signature
from lanewise.frontend.statements import Statements
from lanewise.frontend.survey import Survey
from lanewise.frontend.unset import with_flags


def lower_body(module: Globals, node: ast.FunctionDef, signature: Signature, survey: Survey) -> Scope:
    """The scope of the last pass, whose builder holds the body."""
    kinds = Kinds()
    while True:
        scope = Scope(module, survey, kinds, in_kernel=signature.is_kernel)
        scope.builder.loc = module.source.loc(node)
        scope.declare(signature.params, signature.sizes, node)
        statements = Statements(scope)
        statements.sequence(node.body)
        if not kinds.widened:
            break
        _propagate(statements, kinds)
    if scope.arithmetic.faults:
        raise CompileError(scope.arithmetic.faults[0])
    scope.builder.statements[:] = with_flags(
        tuple(scope.builder.statements), list(map(scope.variable, scope.maybe_unset))
    )
    return scope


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
