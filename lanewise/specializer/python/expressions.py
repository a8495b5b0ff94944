"""Evaluates expressions, in Python's order."""

import ast
import re
from collections.abc import Callable, Sequence
from functools import partial

from lanewise.decorator.bindings import UNBOUND
from lanewise.ir import Expr, build, walk
from lanewise.specializer.code import tree
from lanewise.specializer.code.faults import Abandoned, Raises, Refusal
from lanewise.specializer.code.tree import Group, If
from lanewise.specializer.numpy import arithmetic, builtins
from lanewise.specializer.numpy.values import NONE, Choice, List, Number, Slice, Static, Stream, Value, constant, mapped
from lanewise.specializer.python import calls, objects
from lanewise.specializer.python.frame import Frame
from lanewise.specializer.python.joins import REFUSED, Join, Slots, concrete, edge, is_set
from lanewise.specializer.python.source import names_set

_CONSTRUCTS: dict[type[ast.AST], str] = {
    ast.Dict: "a dict",
    ast.DictComp: "a dict",
    ast.Set: "a set",
    ast.SetComp: "a set",
    ast.ListComp: "a comprehension that is not a function's argument",
    ast.GeneratorExp: "a generator that is not a function's argument",
    ast.JoinedStr: "an f-string",
    ast.NamedExpr: "`:=`",
    ast.Starred: "`*` here",
    ast.ImportFrom: "`import`",
    ast.ClassDef: "`class`",
    ast.Delete: "`del` of anything but a name",
}
_Comprehension = ast.GeneratorExp | ast.ListComp
_ITERATORS = (enumerate, zip, reversed)  # an iterator cannot be a choice, so these choose at each item


def unsupported(node: ast.AST) -> Refusal:
    keyword = re.sub("(?<!^)(?=[A-Z])", " ", type(node).__name__).lower()
    return Refusal(f"{_CONSTRUCTS.get(type(node), f'`{keyword}`')} is not supported")


def evaluate(frame: Frame, node: ast.expr) -> Value:
    builder = frame.builder
    with frame.at(node):
        match node:
            case ast.Constant(value):
                return constant(value)
            case ast.Name(name):
                return _lookup(frame, name)
            case ast.Attribute(owner, name):
                return in_each_case(frame, partial(objects.attribute, frame.program, name=name), evaluate(frame, owner))
            case ast.Subscript(owner, key):
                return in_each_case(frame, partial(objects.subscript, builder), *in_order(frame, [owner, key]))
            case ast.Slice(start, stop, step):
                given = iter(in_order(frame, [part for part in (start, stop, step) if part]))
                return Slice(*(next(given) if part else NONE for part in (start, stop, step)))
            case ast.Tuple(items) | ast.List(items):
                kind = List if isinstance(node, ast.List) else tuple
                return in_each_case(frame, lambda *values: kind(values), *in_order(frame, items))
            case ast.UnaryOp(op, operand):
                return in_each_case(frame, partial(objects.unary, builder, op), evaluate(frame, operand))
            case ast.BinOp():
                return _binary(frame, node)
            case ast.Compare(left, ops, others):
                return _compare(frame, lambda: evaluate(frame, left), ops, others)
            case ast.BoolOp(op, operands):
                return _short_circuit(frame, isinstance(op, ast.And), [partial(evaluate, frame, x) for x in operands])
            case ast.IfExp(test, then, otherwise):
                return _either(frame, condition(frame, test), *(partial(evaluate, frame, x) for x in (then, otherwise)))
            case ast.Call():
                return _call(frame, node)
            case ast.Lambda():
                return closure(frame, node)
        raise unsupported(node)


def condition(frame: Frame, node: ast.expr) -> Expr:
    """Only the truth of `a and b` matters here, so its operands need no common type."""
    with frame.at(node):
        if isinstance(node, ast.BoolOp):
            tests = [partial(_truth, frame, each) for each in node.values]
            return builtins.truth(frame.builder, _short_circuit(frame, isinstance(node.op, ast.And), tests))
        found = in_each_case(frame, partial(builtins.as_bool, frame.builder), evaluate(frame, node))
        return builtins.truth(frame.builder, found)


def _truth(frame: Frame, node: ast.expr) -> Value:
    return Number((condition(frame, node),), is_weak=True)


def in_each_case(frame: Frame, operation: Callable[..., Value], *values: Value) -> Value:
    """An operation on a choice is written once for each option."""
    builder = frame.builder
    if not any(isinstance(value, Choice) for value in values):
        return operation(*values)
    join, edges, is_refused = Join(builder, Slots(builder)), [], False
    operands = {str(at): value for at, value in enumerate(values)}
    for case in concrete(builder, operands, operands):
        try:
            with frame.at():
                edges.append(edge(builder, {"value": operation(*case.values())}))
        except Abandoned as abandoned:
            is_refused |= abandoned.is_reached
    if is_refused or not edges:
        raise Abandoned(is_refused)
    return join.joined(edges, ["value"])["value"]


def in_order(frame: Frame, nodes: Sequence[ast.expr]) -> list[Value]:
    return _sequence(frame, [partial(_items, frame, node) for node in nodes])


def _items(frame: Frame, node: ast.expr) -> Sequence[Value]:
    if not isinstance(node, ast.Starred):
        return [evaluate(frame, node)]
    with frame.at(node):
        return builtins.items_of(frame.builder, evaluate(frame, node.value))


def _sequence(frame: Frame, steps: Sequence[Callable[[], Sequence[Value]]]) -> list[Value]:
    """An element is loaded where its value is used, unless a later operand writes to memory before that."""
    builder, found, failure = frame.builder, [], None
    for step in steps:
        try:
            found.append((step(), builder.reserve(), builder.clock))
        except Abandoned as abandoned:
            if not abandoned.is_reached:
                raise
            failure = abandoned  # the other operands may have faults of their own
    if failure:
        raise failure
    result = []
    for values, site, time in found:
        with builder.inside(site):
            is_stale = builder.last_write > time
            result += [mapped(x, lambda e: builder.named(e) if walk.loads(e) else e) if is_stale else x for x in values]
    return result


def _lookup(frame: Frame, name: str) -> Value:
    builder, scope = frame.builder, frame
    while name not in scope.variables and scope.parent:
        scope = scope.parent
    if name not in scope.variables:
        found = frame.program.bindings.lookup(frame.function, name)
        if found is UNBOUND:
            raise Refusal(f"`{name}` is not defined", "unknown-name")
        return frame.program.outside(found, name)
    message = f"cannot access local variable '{name}' where it is not associated with a value"
    if name not in scope.names:
        raise Raises(UnboundLocalError, message)
    if (value := scope.names[name]) is REFUSED:
        raise Abandoned
    if is_set(name) in scope.names:
        builder.require(builtins.truth(builder, scope.names[is_set(name)]), UnboundLocalError, message)
    return value if isinstance(value, Number) else mapped(value, builder.named)


def _binary(frame: Frame, node: ast.BinOp) -> Value:
    """A long sum is a deep tree, so it is taken as a list."""
    chain = [node]
    while isinstance(chain[-1].left, ast.BinOp):
        chain.append(chain[-1].left)
    result = or_refused(partial(evaluate, frame, chain[-1].left))
    for link in reversed(chain):
        result = or_refused(partial(_link, frame, link, result))
    if result is REFUSED:
        raise Abandoned
    return result


def _link(frame: Frame, node: ast.BinOp, left: Value) -> Value:
    first, second = _sequence(frame, [lambda: [left], partial(_items, frame, node.right)])
    if left is REFUSED:
        return left
    with frame.at(node):
        return in_each_case(frame, partial(objects.binary, frame.builder, node.op), first, second)


def or_refused(evaluation: Callable[[], Value]) -> Value:
    """Goes on after a fault, as what follows may have faults of its own."""
    try:
        return evaluation()
    except Abandoned as abandoned:
        if not abandoned.is_reached:
            raise
        return REFUSED


def _compare(frame: Frame, first: Callable[[], Value], ops: Sequence[ast.cmpop], others: Sequence[ast.expr]) -> Value:
    left, right = _sequence(frame, [lambda: [first()], partial(_items, frame, others[0])])
    if len(ops) == 1:
        return in_each_case(frame, partial(objects.compare, frame.builder, ops[0]), left, right)
    right = mapped(right, frame.builder.shared)
    tests = [partial(objects.compare, frame.builder, ops[0], left, right)]
    return _short_circuit(frame, True, [*tests, partial(_compare, frame, lambda: right, ops[1:], others[1:])])


def _short_circuit(frame: Frame, is_and: bool, operands: Sequence[Callable[[], Value]]) -> Value:
    builder = frame.builder
    if len(operands) == 1:
        return operands[0]()
    try:
        first = operands[0]()
    except Abandoned as abandoned:
        if abandoned.is_reached:
            _short_circuit(frame, is_and, operands[1:])
        raise
    kept: Value  # the result if the other operands are skipped
    if isinstance(first, Number) and first.dtype.kind == "b":
        kept = Number((build.const(not is_and, first.expr.type),), first.is_weak)
    else:
        kept = first = mapped(first, builder.shared)
    sides: list[Callable[[], Value]] = [partial(_short_circuit, frame, is_and, operands[1:]), lambda: kept]
    return _either(frame, builtins.truth(builder, first), *(sides if is_and else sides[::-1]))


def _either(frame: Frame, test: Expr, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
    builder = frame.builder
    if (known := build.integer_value(test)) is not None:
        return then() if known else otherwise()
    join, branch, edges, is_refused = Join(builder, Slots(builder)), If(builder.place, test), [], False
    for side, block in zip((then, otherwise), branch.blocks, strict=True):
        with builder.inside(block):
            try:
                edges.append(edge(builder, {"value": side()}))
            except Abandoned as abandoned:
                is_refused |= abandoned.is_reached
    numbers = [value for each in edges if isinstance(value := each.names["value"], Number)]
    if len(numbers) == 2 and all(isinstance(each, Group) or each is branch for each in tree.walk([branch])):
        return arithmetic.selected(builder, test, *numbers)
    builder.emit(branch)
    if is_refused or not edges:
        raise Abandoned(is_refused)
    return join.joined(edges, ["value"])["value"]


def _call(frame: Frame, node: ast.Call) -> Value:
    if any(keyword.arg is None for keyword in node.keywords):
        raise Refusal("`**` in a call is not supported")
    nodes = [node.func, *node.args, *(keyword.value for keyword in node.keywords)]
    callee, *values = _sequence(frame, [partial(_argument, frame, each) for each in nodes])
    count = len(values) - len(node.keywords)

    def call(callee: Value, *values: Value) -> Value:
        named = {str(keyword.arg): value for keyword, value in zip(node.keywords, values[count:], strict=True)}
        return calls.call(frame, callee, list(values[:count]), named)

    if isinstance(callee, Static) and any(callee.value is each for each in _ITERATORS):
        return call(callee, *values)
    return in_each_case(frame, call, callee, *values)


def _argument(frame: Frame, node: ast.expr) -> Sequence[Value]:
    return [_comprehension(frame, node)] if isinstance(node, _Comprehension) else _items(frame, node)


def _comprehension(frame: Frame, node: _Comprehension) -> Value:
    with frame.at(node):
        clause = node.generators[0]
        if len(node.generators) > 1 or clause.ifs:
            raise Refusal("a comprehension with `if`, or with several `for`s, is not supported; write the loop")

        def element(item: Value) -> Value:
            scope = frame.inner(dict.fromkeys(names_set(clause.target), NONE))
            unpack(scope, clause.target, item, lambda target, value: scope.bind(ast.unparse(target), value))
            return _argument(scope, node.elt)[0]

        source = evaluate(frame, clause.iter)
        if isinstance(source, tuple):
            return List(mapped(element(item), frame.builder.named) for item in source)
        items = builtins.stream(frame.builder, source)
        return Stream(items.length, lambda at: element(items.item(at)))


def unpack(frame: Frame, target: ast.expr, value: Value, assign: Callable[[ast.expr, Value], None]) -> None:
    if not isinstance(target, ast.Tuple | ast.List):
        assign(target, value)
        return
    builder, targets = frame.builder, target.elts
    star = next((at for at, each in enumerate(targets) if isinstance(each, ast.Starred)), None)
    items = builtins.items_of(builder, value, len(targets) if star is None else None)
    if star is not None and len(items) >= len(targets) - 1:
        end = len(items) - len(targets) + star + 1
        items = (*items[:star], List(items[star:end]), *items[end:])
    if len(items) != len(targets):
        raise Refusal(f"{len(items)} values cannot be unpacked into {len(targets)}", "tuple-size")
    hints = [each.id if isinstance(each, ast.Name) else "t" for each in targets]
    held = [mapped(item, partial(builder.named, hint=hint)) for item, hint in zip(items, hints, strict=True)]
    for each, item in zip(targets, held, strict=True):
        unpack(frame, each.value if isinstance(each, ast.Starred) else each, item, assign)


def closure(frame: Frame, node: ast.FunctionDef | ast.Lambda) -> Value:
    given = node.args
    pairs = [
        *zip([*given.posonlyargs, *given.args][::-1], given.defaults[::-1], strict=False),
        *zip(given.kwonlyargs, given.kw_defaults, strict=True),
    ]
    defaults = {each.arg: mapped(evaluate(frame, default), frame.builder.named) for each, default in pairs if default}
    return Static(calls.Closure(node, frame, defaults))
