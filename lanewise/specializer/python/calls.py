"""Calls: of the functions in the table, and of Python functions, which are inlined."""

import ast
import inspect
import sys
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from lanewise.ir import Expr
from lanewise.specializer.code.builder import Builder
from lanewise.specializer.code.faults import Abandoned, Refusal
from lanewise.specializer.code.tree import Group, Leave
from lanewise.specializer.numpy import (
    arithmetic,
    builtins,
    creation,
    elementwise,
    functions,
    library,
    memory,
    scalars,
    table,
)
from lanewise.specializer.numpy.library.registry import unsupported
from lanewise.specializer.numpy.values import (
    NONE,
    Array,
    DType,
    Number,
    Static,
    Stream,
    Value,
    described,
    known,
    mapped,
    rebuilt,
)
from lanewise.specializer.python import numba_objects
from lanewise.specializer.python import source as sources
from lanewise.specializer.python.frame import Frame, Program
from lanewise.specializer.python.joins import REFUSED, Join, Names, Slots, edge
from lanewise.specializer.python.objects import Method

assert functions  # imported to fill the table

_EVALUATED: tuple[Any, ...] = (np.dtype, np.finfo, np.iinfo, np.issubdtype, np.promote_types, np.result_type)
_DEEPEST = 30
_RESULT = "result"


@dataclass(frozen=True)
class Closure:
    """A function that is defined inside the one being compiled."""

    node: ast.FunctionDef | ast.Lambda
    frame: Frame
    defaults: dict[str, Value]


def call(frame: Frame, callee: Value, args: list[Value], named: dict[str, Value]) -> Value:
    if not isinstance(callee, Static) or not (callable(callee.value) or isinstance(callee.value, Method | Closure)):
        raise Refusal(f"{described(callee)} cannot be called", "not-a-function")
    builder, function = frame.builder, callee.value
    if isinstance(function, Method):
        return call(frame, Static(function.function), [function.owner, *args], named)
    if isinstance(function, Closure):
        outer = function.frame
        names = _bound(function.node, function.defaults, args, named)
        return _inlined(_frame(outer.program, outer.function, outer.source, function.node, names, outer), function.node)
    if helper := numba_objects.helper(function):
        return _numba_helper(frame, helper, args, named)
    function = numba_objects.equivalent(function)
    if type(function).__module__.startswith("lanewise."):
        function = getattr(function, "py_func", function)
    if isinstance(function, type) and issubclass(function, np.generic) and len(args) == 1:
        return creation.astype(builder, args[0], Static(function), copy=Static(False))
    if hasattr(function, "_fields"):
        made, passed = function(*args, **named), {id(each) for each in (*args, *named.values())}
        return rebuilt(made, [item if id(item) in passed else frame.program.outside(item, "") for item in made])
    if function in (min, max) and args and not named:
        return _extreme(frame, function, args)
    if function is map and len(args) > 1 and not named:
        return _map(frame, args[0], table.call(builder, zip, *args[1:]))
    if function is unsupported:
        raise Refusal(known(args[0], "a message"))
    if function in _EVALUATED:
        given = [each.dtype if isinstance(each, Array) else known(each, "a type") for each in args]
        return frame.program.outside(function(*given), "")
    if str(getattr(function, "__module__", "")).partition(".")[0] == "numpy":
        args = [_listed(builder, each) for each in args]
    if isinstance(function, Hashable) and function in table.HANDLERS:
        return table.call(builder, function, *args, **named)
    inner = entered(frame.program, _definition(function), args, named)
    return _inlined(inner, inner.source.node)


def _definition(function: object) -> FunctionType:
    """The Python to inline. That of an installed library is not looked into, as its faults would mean nothing."""
    found = library.DEFINITIONS.get(function, function) if isinstance(function, Hashable) else function
    if isinstance(found, FunctionType):
        package = (found.__module__ or "").partition(".")[0]
        is_standard = package in sys.stdlib_module_names and found.__code__.co_filename.startswith(sys.base_prefix)
        if not is_standard and package not in ("numpy", "scipy", "numba"):
            return found
    name = getattr(function, "__name__", type(function).__name__)
    raise Refusal(f"the function `{name}` is not supported", "unknown-function")


def _numba_helper(frame: Frame, helper: numba_objects.Helper, args: list[Value], named: Names) -> Value:
    """Python would call Numba's code for it, which converts numbers to the types that its signature declares."""
    builder = frame.builder

    def once(args: list[Value], named: Names) -> Value:
        inner = entered(frame.program, helper.function, args, named)
        *types, result_type = helper.types_for(list(inner.names.values()))
        for name, dtype in zip(list(inner.names), types, strict=True):
            inner.names[name] = mapped(_declared(inner.names[name], dtype), builder.shared)
        return _declared(_inlined(inner, inner.source.node), result_type)

    if not helper.is_ufunc:
        return once(args, named)
    if named or len(args) != helper.function.__code__.co_argcount:
        raise Refusal(f"`{helper.function.__name__}` must be given just its operands, by position", "argument-count")
    operands = [elementwise.operand(builder, each) for each in args]
    if not (shapes := [each.shape for each in operands if isinstance(each, Array)]):
        return once(list(operands), {})
    shape = elementwise.broadcast_shape(builder, shapes)
    arrays = [elementwise.broadcast(builder, elementwise.as_array(builder, each), shape) for each in operands]
    return _tabulated(builder, shape, lambda at: once([memory.read(builder, each, at) for each in arrays], {}))


def _declared(value: Value, dtype: DType | None) -> Value:
    return scalars.converted(value, dtype) if dtype is not None and isinstance(value, Number) else value


def _map(frame: Frame, function: Value, zipped: Value) -> Value:
    builder = frame.builder

    def applied(row: Value) -> Value:
        return call(frame, function, list(builtins.items_of(builder, row)), {})

    if isinstance(zipped, tuple):
        return tuple(mapped(applied(row), builder.named) for row in zipped)
    rows = builtins.stream(builder, zipped)
    return Stream(rows.length, lambda at: applied(rows.item(at)))


def _listed(builder: Builder, value: Value) -> Value:
    """A comprehension, as an array."""
    if not isinstance(value, Stream):
        return value
    return _tabulated(builder, [value.length], lambda at: _listed(builder, value.item(at[0])))


def _tabulated(builder: Builder, shape: list[Expr], item: Callable[[list[Expr]], Value]) -> Array:
    """An array of the items, each computed once and in order. Those that are arrays add their axes."""
    site, start = builder.reserve(), builder.clock
    with builder.loops(shape) as at, builder.inside(builder.block, builder.depth + 1):
        found = elementwise.operand(builder, item(at))
        inner = [builder.ranges.expanded(extent) for extent in found.shape] if isinstance(found, Array) else []
        if not all(builder.is_older(extent, start) for extent in inner):
            raise Refusal("the items of this comprehension must have a shape that is known before it")
        with builder.inside(site, builder.depth - 1):
            result = memory.empty(builder, found.dtype, [*shape, *inner])
        with builder.loops(inner) as within:
            element = memory.read(builder, found, within) if isinstance(found, Array) else found
            memory.write(builder, result, [*at, *within], element)
    return result


def _extreme(frame: Frame, function: Callable[..., object], args: list[Value]) -> Value:
    builder = frame.builder
    if len(args) == 1 and not isinstance(args[0], tuple):
        return call(frame, Static(library.standard.first_extreme), [Static(function), *args], {})
    items = args if len(args) > 1 else builtins.items_of(builder, args[0])
    numbers = [elementwise.number(builder, item, f"an argument of `{function.__name__}`") for item in items]
    return arithmetic.extreme(builder, np.maximum if function is max else np.minimum, numbers)


def entered(program: Program, function: FunctionType, args: list[Value], named: dict[str, Value]) -> Frame:
    source = sources.read(function)
    program.bindings.code(function)
    parameters = source.node.args
    positional = [*parameters.posonlyargs, *parameters.args]
    given = dict(zip([each.arg for each in positional][::-1], (function.__defaults__ or ())[::-1], strict=False))
    passed = {*named, *(each.arg for each in positional[: len(args)])}
    defaults = {
        n: program.outside(x, n) for n, x in (given | (function.__kwdefaults__ or {})).items() if n not in passed
    }
    return _frame(program, function, source, source.node, _bound(source.node, defaults, args, named), None)


def _bound(node: ast.FunctionDef | ast.Lambda, defaults: Names, args: list[Value], named: Names) -> Names:
    given, kind = node.args, inspect.Parameter
    if given.kwarg:
        raise Refusal(f"`**{given.kwarg.arg}` is not supported")
    groups = [
        (given.posonlyargs, kind.POSITIONAL_ONLY),
        (given.args, kind.POSITIONAL_OR_KEYWORD),
        ([given.vararg] if given.vararg else [], kind.VAR_POSITIONAL),
        (given.kwonlyargs, kind.KEYWORD_ONLY),
    ]
    parameters = [
        kind(each.arg, how, default=defaults.get(each.arg, kind.empty)) for group, how in groups for each in group
    ]
    try:
        bound = inspect.Signature(parameters, __validate_parameters__=False).bind(*args, **named)
    except TypeError as error:
        name = getattr(node, "name", "lambda").lstrip("_")
        raise Refusal(f"this call of `{name}` is not supported: {error}", "argument-count") from None
    bound.apply_defaults()
    return dict(bound.arguments)


def _frame(
    program: Program,
    function: FunctionType,
    source: sources.Source,
    node: ast.FunctionDef | ast.Lambda,
    arguments: Names,
    parent: Frame | None,
) -> Frame:
    builder, body = program.builder, node.body if isinstance(node.body, list) else [node.body]
    uses = Counter(part.id for part in ast.walk(node) if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Load))
    # The caller's slots do not change during the call, so they need no copies.
    names = {name: mapped(value, builder.shared) for name, value in arguments.items()}
    for name, value in names.items():
        if isinstance(value, Array) and uses[name] > 1:
            memory.reused(builder, value)
    is_library = library.is_definition(function)
    if not is_library and any(isinstance(value, Stream) for value in names.values()):
        raise Refusal("an iterator or a comprehension cannot be passed to this function; pass an array")
    return Frame(program, function, source, names, sources.names_set(*body) | {*names}, parent, is_library, uses=uses)


def _inlined(frame: Frame, node: ast.FunctionDef | ast.Lambda) -> Value:
    program, builder = frame.program, frame.builder
    if node in program.calls or len(program.calls) > _DEEPEST:
        raise Refusal("recursion is not supported; write a loop", "recursion")
    join, group, count = Join(builder, Slots(builder)), builder.emit(Group(builder.place)), len(program.refusals)
    frame.on_return = partial(_returned, frame, group)
    body: list[ast.stmt] = (
        node.body if isinstance(node.body, list) else [ast.copy_location(ast.Return(node.body), node)]
    )
    program.calls.append(node)
    try:
        with builder.inside(group.body):
            program.run(frame, body)
            if frame.is_reached:
                frame.on_return(NONE)
    finally:
        program.calls.pop()
    if not frame.returns:
        raise Abandoned(is_reached=len(program.refusals) > count)
    result = join.joined(frame.returns, [_RESULT])[_RESULT]
    if result is REFUSED or (len(program.refusals) > count and not isinstance(result, Number | Array)):
        raise Abandoned
    return result


def _returned(frame: Frame, group: Group, value: Value) -> None:
    builder = frame.builder
    frame.returns.append(edge(builder, {_RESULT: value}))
    builder.emit(Leave(builder.place, group))
