"""Lowers the statements that give values to variables, elements and a helper's results."""

import ast
from typing import TypeAlias

from lanewise.frontend import buffers, folding, tables
from lanewise.frontend.arithmetic import truth
from lanewise.frontend.expressions import Expressions
from lanewise.frontend.lowering import Result, Results
from lanewise.frontend.source import counted, returned_by
from lanewise.frontend.values import Value
from lanewise.ir import Buffer, Const, Load, Return, Store, Unpack, Var, walk

Assignment: TypeAlias = ast.Assign | ast.AugAssign | ast.Return
_Pair: TypeAlias = tuple[ast.expr, Value | Buffer]


def result_slot(position: int) -> str:
    """A helper's results are typed as variables of these names."""
    return f"return.{position}"


def lower_assignment(lower: Expressions, node: Assignment) -> None:
    if isinstance(node, ast.Assign):
        _assign(lower, node)
    elif isinstance(node, ast.AugAssign):
        _update(lower, node)
    else:
        _return(lower, node)


def _assign(lower: Expressions, node: ast.Assign) -> None:
    result = _right_side(lower, node.targets[0], node.value)
    if len(node.targets) > 1:
        result = _kept(lower, result)
    pairs = [pair for target in node.targets for pair in _paired(lower, target, node.value, result)]
    for target, value in _right_side_first(lower, pairs):
        if isinstance(target, ast.Subscript):
            _store(lower, buffers.element(lower, target), lower.number(node.value, value))
        elif not isinstance(target, ast.Name):
            raise lower.source.unsupported(target, f"assignment to `{lower.source.quote(target)}`")
        elif isinstance(value, Buffer):
            lower.scope.bind_buffer(target, target.id, value)
        else:
            lower.scope.assign(target, target.id, value)


def _right_side(lower: Expressions, target: ast.expr, node: ast.expr) -> Result:
    """Its value, with each new buffer named after its target."""
    if isinstance(target, ast.Tuple) and isinstance(node, ast.Tuple) and len(target.elts) == len(node.elts):
        return [_right_side(lower, *pair) for pair in zip(target.elts, node.elts, strict=True)]
    return lower.result(node, target.id if isinstance(target, ast.Name) else None)


def _kept(lower: Expressions, result: Result) -> Result:
    """A result that several targets can take."""
    if isinstance(result, Value) and not isinstance(result.expr, Const):
        return Value(lower.builder.snapshot(result.expr), result.weak)
    if isinstance(result, Results):
        return _unpacked(lower, result)
    return [_kept(lower, item) for item in result] if isinstance(result, list) else result


def _unpacked(lower: Expressions, results: Results) -> list[Result]:
    targets = lower.builder.unpack(results.call)
    return [Value(var, kind.weak) for var, kind in zip(targets, results.kinds, strict=True)]


def _paired(lower: Expressions, target: ast.expr, node: ast.expr, result: Result, *, whole: bool = True) -> list[_Pair]:
    """Each single target with its value."""
    if not isinstance(target, ast.Tuple | ast.List):
        return [(target, result if isinstance(result, Buffer) else lower.number(node, result))]
    if starred := [item for item in target.elts if isinstance(item, ast.Starred)]:
        raise lower.source.unsupported(starred[0])
    if isinstance(result, Buffer) and result.contents and len(result.shape) == 1:
        result = [tables.entry(result, each, result in lower.scope.literal_buffers) for each in result.contents]
    given = len(result.kinds) if isinstance(result, Results) else len(result) if isinstance(result, list) else None
    if isinstance(result, Value | Buffer) or given != len(target.elts):
        gives = "no tuple" if given is None else counted(given, "value")
        message = f"`{lower.source.quote(node)}` gives {gives}, for {counted(len(target.elts), 'target')}"
        raise lower.source.error(target, "tuple-size", message)
    if isinstance(result, Results):
        if whole and _unpack_in_place(lower, target.elts, result):
            return []
        result = _unpacked(lower, result)
    items = zip(target.elts, result, strict=True)
    return [pair for item, value in items for pair in _paired(lower, item, node, value, whole=False)]


def _unpack_in_place(lower: Expressions, targets: list[ast.expr], results: Results) -> bool:
    """Unpacks with no temporaries, if the targets are distinct variables of the results' types."""
    names = [target for target in targets if isinstance(target, ast.Name)]
    if len({name.id for name in names}) < len(targets):
        return False
    variables = tuple(lower.scope.target(name, name.id, kind) for name, kind in zip(names, results.kinds, strict=True))
    if tuple(var.type for var in variables) != results.call.callee.results:
        return False
    lower.builder.emit(Unpack(variables, results.call, lower.builder.loc))
    return True


def _right_side_first(lower: Expressions, pairs: list[_Pair]) -> list[_Pair]:
    """Sets aside each value that the assignment of an earlier target could change."""
    if len(pairs) == 1:
        return pairs
    assigned: set[str] = set()
    stored = False
    safe: list[_Pair] = []
    for target, value in pairs:
        if isinstance(value, Value) and any(
            (stored and isinstance(part, Load)) or (isinstance(part, Var) and part.name.partition(".")[0] in assigned)
            for part in walk.subexpressions(value.expr)
        ):
            value = Value(lower.builder.snapshot(value.expr), value.weak)
        safe.append((target, value))
        if isinstance(target, ast.Name):
            assigned.add(target.id)
        else:
            stored = True
    return safe


def _store(lower: Expressions, element: Load, value: Value) -> None:
    stored = truth(value) if element.type.is_bool else folding.cast(value.expr, element.type)
    lower.builder.emit(Store(element.buffer, element.indices, stored, element.loc))


def _update(lower: Expressions, node: ast.AugAssign) -> None:
    code, target = lower.opcode(node, node.op), node.target
    if isinstance(target, ast.Subscript):
        element = buffers.element(lower, target)
        before = buffers.loaded(lower, target, element)
        _store(lower, element, lower.arithmetic.operator(node, code, before, lower.value(node.value)))
    elif isinstance(target, ast.Name):
        lower.scope.check_assignable(target, target.id)
        value = lower.arithmetic.operator(node, code, lower.value(target), lower.value(node.value))
        lower.scope.assign(target, target.id, value)
    else:
        raise lower.source.unsupported(target, f"assignment to `{lower.source.quote(target)}`")


def _returned(lower: Expressions, node: ast.Return) -> list[Value]:
    if node.value is None or not returned_by(node):
        return []
    result = lower.result(node.value)
    if isinstance(result, Results):
        result = _unpacked(lower, result)
    if isinstance(result, list) and len(result) < 2 and (result or not isinstance(node.value, ast.Call)):
        raise lower.source.error(node, "bad-return", "a helper returns a number, a tuple of two or more, or nothing")
    return [lower.number(node.value, item) for item in (result if isinstance(result, list) else [result])]


def _return(lower: Expressions, node: ast.Return) -> None:
    source, scope = lower.source, lower.scope
    values = _returned(lower, node)
    if scope.in_kernel and values:
        raise source.unsupported(node, "`return` of a value in a kernel (its results go into buffers)")
    if scope.result_count is None:
        scope.result_count = len(values)
    if len(values) != scope.result_count:
        message = f"this returns {counted(len(values), 'value')}, but an earlier `return` gives {scope.result_count}"
        raise source.error(node, "bad-return", message)
    kinds = [scope.hold(node, result_slot(position), value.kind) for position, value in enumerate(values)]
    converted = (lower.arithmetic.convert(node, value, kind.type) for value, kind in zip(values, kinds, strict=True))
    lower.builder.emit(Return(tuple(converted), lower.builder.loc))
    scope.flow.reachable = False
