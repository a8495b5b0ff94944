"""Writes out a helper that touches memory at each of its calls. The IR's own functions are pure.

The helper is lowered again there, on the caller's own buffers, so the result is what writing it in place would give.
"""

import ast
from collections.abc import Sequence
from functools import reduce

from lanewise.frontend.inference import finished
from lanewise.frontend.intervals import Interval
from lanewise.frontend.scope import Inlined, Kinds, Scope
from lanewise.frontend.statements import Statements
from lanewise.frontend.values import Value
from lanewise.ir import Buffer, Expr, Op, Opcode, Return, Var, build, views, walk
from lanewise.status import Status


def inline(caller: Scope, call: ast.Call, helper: Inlined, args: Sequence[Value | Buffer]) -> list[Value]:
    """The helper's results. Each argument has its parameter's type and rank."""
    builder, loc = caller.builder, caller.builder.loc
    results = tuple(builder.temporary(kind.type) for kind in helper.results)
    if not caller.replaying:
        scope = Scope(caller.module, helper.survey, Kinds(dict(helper.kinds.of)), caller=caller)
        scope.read_early, scope.result_count = helper.read_early, len(results)
        caller.arithmetic.integer_powers |= helper.integer_powers
        sizes = _sizes(caller, call, helper, args)
        with builder.diverted() as body, scope.block():
            scope.receive(helper.params, args, sizes, call)
            Statements(scope).sequence(helper.node.body)
        builder.loc = loc
        returns = [stmt for stmt in walk.statements(body) if isinstance(stmt, Return)]
        for at, var in enumerate(results):
            if var.type.is_integer and returns:
                builder.ranges[var] = reduce(Interval.union, (builder.interval(each.values[at]) for each in returns))
        builder.emit(*finished(scope, helper.node, tuple(body), results))
    return [Value(var, kind.weak) for var, kind in zip(results, helper.results, strict=True)]


def _sizes(caller: Scope, call: ast.Call, helper: Inlined, args: Sequence[Value | Buffer]) -> dict[Var, Expr]:
    """Works out the helper's sizes from its arguments, and checks the arguments' extents against them."""
    source = caller.source
    triples = zip(helper.params, args, call.args, strict=True)
    buffers = [(p, arg, node) for p, arg, node in triples if isinstance(p, Buffer) and isinstance(arg, Buffer)]
    extents = [pair for param, arg, _ in buffers for pair in zip(param.shape, arg.shape, strict=True)]
    strides = [pair for param, arg, _ in buffers for pair in zip(param.strides, arg.strides, strict=True)]
    equations = [*sorted(extents, key=lambda pair: not isinstance(pair[0], Var)), *strides]
    known: dict[Var, Expr] = {}
    while found := next(filter(None, (_solved(formula, value, known) for formula, value in equations)), None):
        known[found[0]] = value = caller.steady(found[1])
        if found not in equations:
            _require(caller, call, build.ge(value, 0), f"`{found[0].name}` would be negative")
    if missing := [size.name for size in helper.sizes if size not in known]:
        message = f"the arguments' shapes do not tell `{missing[0]}`; make it a parameter of `{helper.node.name}`"
        raise source.error(call, "bad-argument", message)
    for param, arg, node in buffers:
        for axis, (formula, extent) in enumerate(zip(param.shape, arg.shape, strict=True)):
            fits = views.equal(caller.expanded(walk.substitute(formula, known)), extent)
            _require(
                caller, node, fits, f"axis {axis} of `{source.quote(node)}` never has the extent of `{param.name}`"
            )
    return known


def _require(caller: Scope, node: ast.expr, condition: Expr, fault: str) -> None:
    if condition == build.FALSE:
        raise caller.source.error(node, "bad-argument", fault)
    if condition != build.TRUE:
        caller.arithmetic.require(node, condition, Status.BAD_VIEW)


def _solved(formula: Expr, value: Expr, known: dict[Var, Expr]) -> tuple[Var, Expr] | None:
    """The one unknown size of `formula == value`, if it stands in only sums and products."""
    if isinstance(formula, Var):
        return None if formula in known else (formula, value)
    if not (isinstance(formula, Op) and formula.code in (Opcode.ADD, Opcode.SUB, Opcode.MUL)):
        return None
    for unknown, other in (formula.args, formula.args[::-1]):
        if walk.variables(other) <= known.keys():
            given = walk.substitute(other, known)
            if formula.code is Opcode.SUB:
                rest = build.add(value, given) if unknown is formula.args[0] else build.sub(given, value)
            else:
                rest = build.sub(value, given) if formula.code is Opcode.ADD else build.floordiv(value, given)
            return _solved(unknown, rest, known)
    return None
