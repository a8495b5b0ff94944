"""The loops and branches of scf and affine."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import accumulate, pairwise

from mlir import ir as mlir

from lanewise import ir
from lanewise.ir import build
from lanewise.status import Status
from lanewise_mlir.frontend import handover
from lanewise_mlir.frontend.carried import accumulating, update
from lanewise_mlir.frontend.handover import is_memref
from lanewise_mlir.frontend.operands import applied, extreme, mixed, satisfied, segments
from lanewise_mlir.frontend.scope import Scope, only_user
from lanewise_mlir.frontend.types import element_type, held_as

Range = tuple[ir.Expr, ir.Expr, ir.Expr]


def body_of(operation: mlir.Operation, region: int = 0) -> mlir.Block:
    return operation.regions[region].blocks[0]


def terminator(block: mlir.Block) -> mlir.Operation:
    return block.operations[len(block.operations) - 1].operation


def _scalars(values: Sequence[mlir.Value]) -> list[mlir.Value]:
    return [value for value in values if not is_memref(value)]


def _started(scope: Scope, firsts: Sequence[mlir.Value], named: Sequence[mlir.Value]) -> list[ir.Var]:
    """A variable for each scalar. One that a loop around this one hands on stays the same, so it is one reduction."""
    variables = []
    for first, name in zip(_scalars(firsts), _scalars(named), strict=True):
        value, owner = scope.scalar(first), first.owner
        is_here = scope.operation.block == (owner if isinstance(owner, mlir.Block) else owner.operation.block)
        if not (isinstance(value, ir.Var) and first in scope.owned and is_here and only_user(first)):
            var = scope.variable(scope.source.name(name), value.type)
            scope.emit(ir.Assign(var, value, scope.loc))
            value = var
        variables.append(value)
    return variables


def _own(scope: Scope, values: Sequence[mlir.Value], variables: Sequence[ir.Var]) -> None:
    for value, var in zip(_scalars(values), variables, strict=True):
        scope.alias(value, var)
        scope.owned.add(value)


@contextmanager
def _nest(scope: Scope, counters: Sequence[mlir.Value], ranges: Sequence[Range]) -> Iterator[None]:
    with ExitStack() as loops:
        for counter, (start, stop, step) in zip(counters, ranges, strict=True):
            name, known = scope.source.name(counter), build.integer_value(step) or 0
            if 0 < known < 1 << 47:
                value: ir.Expr = loops.enter_context(scope.loop(name, start, stop, known))
            else:
                start, stop, step = map(scope.steady, (start, stop, step))
                scope.require(build.any_of([build.gt(step, 0), build.ge(start, stop)]), Status.ASSERTION_FAILED)
                count = build.add(build.floordiv(build.sub(build.sub(stop, start), 1), build.maximum(step, 1)), 1)
                value = build.add(start, build.mul(loops.enter_context(scope.loop(name, build.ZERO, count)), step))
            scope.alias(counter, build.cast(value, element_type(counter.type)))
        yield


def _counted_loop(scope: Scope, operation: mlir.Operation, bounds: Range, firsts: Sequence[mlir.Value]) -> None:
    block = body_of(operation)
    counter, *arguments = block.arguments
    yielded, variables = list(terminator(block).operands), _started(scope, firsts, arguments)
    handover.enter(scope, firsts, arguments)
    _own(scope, arguments, variables)
    carried = list(zip(variables, _scalars(arguments), _scalars(yielded), strict=True))
    with accumulating(scope, carried), _nest(scope, [counter], [bounds]):
        scope.run(block)
        handover.go_round(scope, yielded, arguments)
        update(scope, variables, scope.scalars(_scalars(yielded)))
    handover.keep(scope, arguments, operation.results)
    _own(scope, operation.results, variables)


def _scf_for(scope: Scope, operation: mlir.Operation) -> None:
    if "unsignedCmp" in operation.attributes:
        raise scope.unsupported("with unsigned bounds")
    operands = list(operation.operands)
    start, stop, step = (scope.steady(build.cast(bound, ir.I64)) for bound in scope.scalars(operands[:3]))
    _counted_loop(scope, operation, (start, stop, step), operands[3:])


def _affine_for(scope: Scope, operation: mlir.Operation) -> None:
    lower, upper, firsts = segments(operation)
    start, stop = (
        extreme(scope, code, applied(scope, operation.attributes[name].value, scope.scalars(operands)))
        for code, name, operands in ((ir.Opcode.MAX, "lowerBoundMap", lower), (ir.Opcode.MIN, "upperBoundMap", upper))
    )
    _counted_loop(scope, operation, (start, stop, build.const(operation.attributes["step"].value)), firsts)


def _scf_parallel(scope: Scope, operation: mlir.Operation) -> None:
    *bounds, firsts = segments(operation)
    starts, stops, steps = ([scope.steady(value) for value in scope.scalars(values)] for values in bounds)
    block, reduce = body_of(operation), terminator(body_of(operation))
    if any(map(is_memref, firsts)):
        raise scope.unsupported("that reduces buffers")
    variables, folds = _started(scope, firsts, operation.results), [region.blocks[0] for region in reduce.regions]
    carried = [
        (var, fold.arguments[0], terminator(fold).operands[0]) for var, fold in zip(variables, folds, strict=True)
    ]
    with (
        accumulating(scope, carried),
        _nest(scope, list(block.arguments), list(zip(starts, stops, steps, strict=True))),
    ):
        scope.run(block)
        for var, fold, term in zip(variables, folds, reduce.operands, strict=True):
            scope.alias(fold.arguments[0], var)
            scope.bind(fold.arguments[1], scope.scalar(term))
            update(scope, [var], scope.scalars(scope.run(fold).operands))
    _own(scope, operation.results, variables)


def _scf_forall(scope: Scope, operation: mlir.Operation) -> None:
    names = ("staticLowerBound", "staticUpperBound", "staticStep")
    lists = zip(names, segments(operation), strict=False)
    starts, stops, steps = (mixed(scope, list(operation.attributes[name]), values) for name, values in lists)
    with _nest(scope, list(body_of(operation).arguments), list(zip(starts, stops, steps, strict=True))):
        scope.run(body_of(operation))


def _affine_parallel(scope: Scope, operation: mlir.Operation) -> None:
    operands, bounds = scope.scalars(operation.operands), []
    for side, code in (("lower", ir.Opcode.MAX), ("upper", ir.Opcode.MIN)):
        affine = operation.attributes[f"{side}BoundsMap"].value
        values, operands = applied(scope, affine, operands[: affine.n_inputs]), operands[affine.n_inputs :]
        groups = pairwise(accumulate(operation.attributes[f"{side}BoundsGroups"], initial=0))
        bounds.append([extreme(scope, code, values[start:stop]) for start, stop in groups])
    steps = [build.const(step.value) for step in operation.attributes["steps"]]
    with _nest(scope, list(body_of(operation).arguments), list(zip(bounds[0], bounds[1], steps, strict=True))):
        scope.run(body_of(operation))


def _scf_while(scope: Scope, operation: mlir.Operation) -> None:
    before, after = body_of(operation), body_of(operation, 1)
    variables = _started(scope, operation.operands, before.arguments)
    handover.enter(scope, operation.operands, before.arguments)
    for argument, var in zip(_scalars(before.arguments), variables, strict=True):
        scope.alias(argument, var)
    with scope.labelled("while") as label:
        with scope.region() as head:
            test, *passed = scope.run(before).operands
            condition, values = scope.scalar(test), scope.scalars(_scalars(passed))
        handover.join(scope, [(head, passed)], [])
        handover.keep(scope, operation.results, after.arguments)
        with scope.region() as body:
            scope.emit(*head)
            condition = _past_condition(scope, operation, condition, values, variables)
            yielded = list(scope.run(after).operands)
            handover.go_round(scope, yielded, before.arguments)
            update(scope, variables, scope.scalars(_scalars(yielded)))
    scope.emit(ir.While(condition, tuple(body), label, scope.loc))


def _past_condition(
    scope: Scope, operation: mlir.Operation, condition: ir.Expr, values: Sequence[ir.Expr], variables: Sequence[ir.Var]
) -> ir.Expr:
    """Hands on the scalars that `scf.condition` passes, and returns the test that is left for the loop's top."""
    # Past the condition, only what it passes can be seen. Kept in the loop's own variables, a sum stays one.
    reused = {
        at: var
        for at, (var, value) in enumerate(zip(variables, values, strict=False))
        if var.type == value.type and var.type.is_float and var not in values and value not in variables
    }
    results = [
        reused.get(at) or (value if value in variables else scope.snapshot(value)) for at, value in enumerate(values)
    ]
    if reused:
        condition = scope.snapshot(condition)
        update(scope, list(reused.values()), [values[at] for at in reused])
    for targets in (body_of(operation, 1).arguments, operation.results):
        for target, result in zip(_scalars(targets), results, strict=True):
            scope.alias(target, result)
    if not scope.statements:
        return condition
    scope.emit(ir.If(build.negation(condition), (ir.Break(scope.loc),), (), scope.loc))
    return build.TRUE


def _side(scope: Scope, operation: mlir.Operation, region: int) -> tuple[handover.Side, list[ir.Expr]]:
    with scope.region() as body:
        yielded = list(scope.run(body_of(operation, region)).operands) if operation.regions[region].blocks else []
        return (body, yielded), scope.scalars(_scalars(yielded))


def _branches(scope: Scope, operation: mlir.Operation, cases: Sequence[tuple[ir.Expr, int]], default: int) -> None:
    """Each case is a condition and a region; they exclude each other."""
    regions = [_side(scope, operation, region) for region in (*(region for _, region in cases), default)]
    handover.join(scope, [side for side, _ in regions], [condition for condition, _ in cases])
    sides = [(body, values) for (body, _), values in regions]
    results = _scalars(operation.results)
    if len(cases) == len(results) == 1 and not any(body for body, _ in sides):
        return scope.bind(results[0], build.select(cases[0][0], sides[0][1][0], sides[1][1][0]))
    variables = [scope.variable(scope.source.name(each), held_as(element_type(each.type))) for each in results]
    *blocks, last = (
        (*body, *(ir.Assign(var, value, scope.loc) for var, value in zip(variables, values, strict=True)))
        for body, values in sides
    )
    for (condition, _), block in reversed(list(zip(cases, blocks, strict=True))):
        last = (ir.If(condition, block, last, scope.loc),)
    scope.emit(*last)
    return _own(scope, results, variables)


def _scf_if(scope: Scope, operation: mlir.Operation) -> None:
    _branches(scope, operation, [(scope.scalar(operation.operands[0]), 0)], 1)


def _affine_if(scope: Scope, operation: mlir.Operation) -> None:
    condition = satisfied(scope, operation.attributes["condition"], scope.scalars(operation.operands))
    _branches(scope, operation, [(condition, 0)], 1)


def _index_switch(scope: Scope, operation: mlir.Operation) -> None:
    chosen, cases = scope.steady(scope.scalar(operation.operands[0])), list(operation.attributes["cases"])
    if scope.depth + len(cases) > scope.source.limits.nesting_depth:
        raise scope.error("too-deep", scope.source.too_deep("the cases"))
    _branches(scope, operation, [(build.eq(chosen, case), region) for region, case in enumerate(cases, 1)], 0)


def _execute_region(scope: Scope, operation: mlir.Operation) -> None:
    scope.settle()
    yielded = list(scope.run(body_of(operation)).operands)
    handover.keep(scope, yielded, operation.results)
    for result, value in zip(_scalars(operation.results), scope.scalars(_scalars(yielded)), strict=True):
        scope.bind(result, value)


def _affine_value(code: ir.Opcode) -> Callable[[Scope, mlir.Operation], None]:
    def handle(scope: Scope, operation: mlir.Operation) -> None:
        values = applied(scope, operation.attributes["map"].value, scope.scalars(operation.operands))
        scope.bind(operation.result, extreme(scope, code, values))

    return handle


def _assert(scope: Scope, operation: mlir.Operation) -> None:
    condition = scope.scalar(operation.operands[0])
    if isinstance(condition, ir.Op) and condition.code is ir.Opcode.EQ and not scope.depth:
        scope.equalities.append((condition.args[0], condition.args[1]))
    scope.require(condition, Status.ASSERTION_FAILED)


HANDLERS = {
    "scf.for": _scf_for,
    "scf.parallel": _scf_parallel,
    "scf.forall": _scf_forall,
    "scf.while": _scf_while,
    "scf.if": _scf_if,
    "scf.index_switch": _index_switch,
    "scf.execute_region": _execute_region,
    "memref.alloca_scope": _execute_region,
    "affine.for": _affine_for,
    "affine.parallel": _affine_parallel,
    "affine.if": _affine_if,
    "affine.apply": _affine_value(ir.Opcode.MIN),
    "affine.min": _affine_value(ir.Opcode.MIN),
    "affine.max": _affine_value(ir.Opcode.MAX),
    "cf.assert": _assert,
}
