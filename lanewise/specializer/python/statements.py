"""Runs statements."""

import ast
import operator
from collections.abc import Callable, Iterable
from functools import partial

from lanewise.ir import build
from lanewise.specializer.code.faults import Abandoned, Refusal
from lanewise.specializer.code.tree import If
from lanewise.specializer.numpy.values import NONE, Choice, Formatted, Static, Value, constant, known, mapped
from lanewise.specializer.python import assignments, joins, loops
from lanewise.specializer.python.expressions import closure, condition, evaluate, in_order, unsupported
from lanewise.specializer.python.frame import Frame
from lanewise.specializer.python.joins import REFUSED, Edge
from lanewise.specializer.python.source import blocks_of, names_read, names_set

_VALUE = "the value"  # no variable has such a name


def run(frame: Frame, block: list[ast.stmt]) -> None:
    for node in block:
        if frame.is_reached:
            _guarded(frame, node, partial(_for_each_array, frame, node))


def _guarded(frame: Frame, node: ast.stmt, action: Callable[[], None]) -> None:
    try:
        with frame.at(node):
            action()
    except Abandoned as abandoned:
        frame.is_reached = abandoned.is_reached
        frame.names |= dict.fromkeys(names_set(node), REFUSED)


def _for_each_array(frame: Frame, node: ast.stmt) -> None:
    """A statement that uses a choice is written once for each option, so that no loop chooses at each access."""
    match node:
        case ast.If(test):
            used = names_read(test)
        case ast.For() | ast.While():
            used = (names_read(node) - names_set(node)) | (
                names_read(node.iter) if isinstance(node, ast.For) else set()
            )
        case _:
            used = names_read(node)
    _in_each_case(frame, node, used, partial(_statement, frame, node))


def _in_each_case(frame: Frame, node: ast.stmt, used: Iterable[str], action: Callable[[], None]) -> None:
    if not any(isinstance(frame.names.get(name), Choice) for name in used):
        action()
        return
    live = frame.source.live_after.get(node, frozenset())
    with frame.carrying(names_set(node) & live) as join:
        edges: list[Edge] = []
        for case in joins.concrete(frame.builder, frame.names, used):
            frame.names, frame.is_reached = case, True
            _guarded(frame, node, action)
            edges += frame.edge()
        frame.resume(join, edges, live)


def _with_value(frame: Frame, node: ast.stmt, value: Value, use: Callable[[Value], None]) -> None:
    frame.names[_VALUE] = value
    _in_each_case(frame, node, [_VALUE], lambda: use(frame.names.pop(_VALUE)))


def _statement(frame: Frame, node: ast.stmt) -> None:
    match node:
        case ast.Pass() | ast.Expr(ast.Constant()) | ast.AnnAssign(value=None):
            pass
        case ast.Expr(value):
            evaluate(frame, value)
        case ast.Assign(targets, value):
            _with_value(frame, node, evaluate(frame, value), partial(_assign, frame, targets))
        case ast.AnnAssign(target, _, ast.expr() as value):
            _with_value(frame, node, evaluate(frame, value), partial(_assign, frame, [target]))
        case ast.AugAssign():
            assignments.update(frame, node)
        case ast.If():
            _branch(frame, node, node.test, partial(run, frame, node.body), partial(run, frame, node.orelse))
        case ast.Assert(test, message):
            fail = partial(_raise, frame, AssertionError, [message] if message else [])
            _branch(frame, node, test, lambda: None, partial(_guarded, frame, node, fail))
        case ast.For() | ast.While():
            loops.run(frame, node)
        case ast.Break() | ast.Continue():
            frame.jumps[-1].on_break() if isinstance(node, ast.Break) else frame.jumps[-1].on_continue()
            frame.is_reached = False
        case ast.Return(value):
            _with_value(frame, node, evaluate(frame, value) if value else NONE, frame.on_return)
            frame.is_reached = False
        case ast.Raise(ast.expr() as error, None):
            _raise_statement(frame, error)
        case ast.Delete(targets) if all(isinstance(target, ast.Name) for target in targets):
            for name in names_set(node):
                frame.names.pop(name, None)
                frame.names.pop(joins.is_set(name), None)
        case ast.FunctionDef(name, decorator_list=[]):
            frame.bind(name, closure(frame, node))
        case _:
            frame.names |= dict.fromkeys(names_set(node), REFUSED)
            for block in blocks_of(node):  # for the faults that they have of their own
                run(frame, block)
                frame.is_reached = True
            raise unsupported(node)


def _assign(frame: Frame, targets: list[ast.expr], value: Value) -> None:
    value = mapped(value, frame.builder.named) if len(targets) > 1 else value
    for target in targets:
        assignments.assign(frame, target, value)


def _branch(
    frame: Frame, node: ast.stmt, test: ast.expr, then: Callable[[], None], otherwise: Callable[[], None]
) -> None:
    builder = frame.builder
    try:
        found = condition(frame, test)
    except Abandoned as abandoned:
        if not abandoned.is_reached:
            raise
        found = builder.slot("refused", build.TRUE.type)
    if (taken := build.integer_value(found)) is not None:
        then() if taken else otherwise()
        return
    live, names = frame.source.live_after[node], frame.names
    with frame.carrying(names_set(node) & live) as join:
        edges: list[Edge] = []
        for side, block in zip((then, otherwise), builder.emit(If(builder.place, found)).blocks, strict=True):
            frame.names, frame.is_reached = dict(names), True
            with builder.inside(block):
                side()
                edges += frame.edge()
        frame.resume(join, edges, live)


def _raise_statement(frame: Frame, node: ast.expr) -> None:
    error = evaluate(frame, node.func if isinstance(node, ast.Call) else node)
    if not (isinstance(error, Static) and isinstance(error.value, type) and issubclass(error.value, BaseException)):
        raise Refusal("`raise` takes a class of exception, or a call of one")
    if isinstance(node, ast.Call) and node.keywords:
        raise Refusal("an exception's arguments must be given by position")
    _raise(frame, error.value, node.args if isinstance(node, ast.Call) else [])


def _raise(frame: Frame, error: type[BaseException], arguments: list[ast.expr]) -> None:
    frame.program.leave(tuple(_message(frame, each) for each in arguments), error)
    frame.is_reached = False


def _message(frame: Frame, node: ast.expr) -> Value:
    """The caller puts it together, from an f-string, `%`, `.format`, or a sum of text and `str(...)`."""
    match node:
        case ast.BinOp(ast.Constant(str(template)), ast.Mod(), right):
            return Formatted((Static(operator.mod), constant(template), evaluate(frame, right)))
        case ast.Call(ast.Attribute(ast.Constant(str(template)), "format"), args, []):
            return Formatted((Static(str.format), constant(template), *in_order(frame, args)))
        case ast.Call(ast.Name("str") as name, [value], []) if known(evaluate(frame, name), "`str`") is str:
            return Formatted((Static(str), evaluate(frame, value)))
        case ast.BinOp(left, ast.Add(), right) if any(isinstance(getattr(x, "value", 0), str) for x in ast.walk(node)):
            return Formatted((Static(operator.add), _message(frame, left), _message(frame, right)))
    if not isinstance(node, ast.JoinedStr):
        return evaluate(frame, node)
    template, fields = "", []
    for part in node.values:
        if isinstance(part, ast.FormattedValue):
            conversion = f"!{chr(part.conversion)}" if part.conversion > 0 else ""
            template += f"{{{conversion}:{{}}}}"
            fields += [
                evaluate(frame, part.value),
                _message(frame, part.format_spec) if part.format_spec else constant(""),
            ]
        elif isinstance(part, ast.Constant):
            template += str(part.value).replace("{", "{{").replace("}", "}}")
    return Formatted((Static(str.format), constant(template), *fields))
