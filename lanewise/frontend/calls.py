"""Lowers calls: of helpers, of casts and of the built-in functions."""

import ast

from lanewise.frontend import buffers, exact, failures, folding, tables
from lanewise.frontend.arithmetic import truth, widened
from lanewise.frontend.lowering import Lowering, Result, Results
from lanewise.frontend.scope import Inlined
from lanewise.frontend.source import counted
from lanewise.frontend.synonyms import same_function
from lanewise.frontend.values import WEAK_FLOAT, Table, Value
from lanewise.ir import F32, F64, TYPES, Buffer, Call, Const, Function, Op, Opcode, Return, Type, Var, build, walk

_UNARY = """floor ceil round sqrt rsqrt cbrt exp exp2 expm1 log log2 log10 log1p erf erfc isnan
sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"""
_ON_FLOATS = dict.fromkeys(_UNARY.split(), 1) | {"pow": 2, "atan2": 2, "hypot": 2, "copysign": 2, "fma": 3}
_BUFFER_MAKERS = {"expand_shape": 3, "collapse_shape": 2, "transpose": 2, "zeros": 2}
BUILTINS = (
    _ON_FLOATS
    | _BUFFER_MAKERS
    | dict.fromkeys(TYPES, 1)
    | {"abs": 1, "min": 2, "max": 2, "sincos": 1, "bitcast": 2, "len": 1}
)  # each with its number of arguments
BUILTINS |= {name: count for name, (count, _) in exact.FUNCTIONS.items()}
_VARIADIC = ("min", "max", "zeros")
_LIBRARY_BUILTINS = BUILTINS | {"muladd": 3, "quot": 2, "rem": 2, "to_int": 2}
_ADVICE = {
    "float": "; cast with `f32(...)` or `f64(...)`",
    "int": "; cast with `i32(...)` or `i64(...)`",
    "range": "; it stands only in `for i in range(...)`",
    "sum": "; write the loop",
}


def _sincos_function(type_: Type) -> Function:
    x = Var("x", type_)
    body = (Return((build.op(Opcode.SIN, x), build.op(Opcode.COS, x))),)
    return Function("sincos", (x,), (type_, type_), body, builtin=True)


_SINCOS = {type_: _sincos_function(type_) for type_ in (F32, F64)}


def call(lower: Lowering, node: ast.Call, buffer_name: str | None) -> Result:
    name = _callee(lower, node)
    if name in lower.scope.module.definitions:
        return _helper(lower, node, name)
    builtins = _LIBRARY_BUILTINS if lower.source.trusted else BUILTINS
    if name not in builtins:
        meant = same_function(name, builtins, lower.scope.module.definitions)
        hint = _ADVICE.get(name) or (f"; did you mean `{meant}`?" if meant else "")
        raise lower.source.error(node, "unknown-function", f"`{name}` is not a function of the kernel language{hint}")
    _check_arity(lower, node, name, builtins[name], or_more=name in _VARIADIC)
    if name == "len":
        return buffers.length(lower, node)
    if name in _BUFFER_MAKERS:
        return buffers.make(lower, node, name, buffer_name)
    if name in ("bitcast", "to_int"):
        type_, value = buffers.type_argument(lower, node.args[0]), lower.value(node.args[1])
        return (
            _bitcast(lower, node, type_, value) if name == "bitcast" else Value(Op(Opcode.TO_INT, (value.expr,), type_))
        )
    return _on_numbers(lower, node, name, list(map(lower.value, node.args)))


def _callee(lower: Lowering, node: ast.Call) -> str:
    source = lower.source
    if not isinstance(node.func, ast.Name):
        meant = same_function(node.func.attr, BUILTINS) if isinstance(node.func, ast.Attribute) else None
        is_reduction = meant in ("min", "max") and len(node.args) < 2  # as in `x.max()` or `np.max(x)`
        hint = f" (write `{meant}(...)`)" if meant and not is_reduction else ""
        raise source.unsupported(node, f"a call of `{source.quote(node.func)}`{hint}")
    if node.keywords:
        raise source.unsupported(node.keywords[0], "a keyword argument")
    name = node.func.id
    if lower.scope.is_local(name) or name in lower.scope.module.constants:
        raise source.error(node, "not-a-function", f"`{name}` names a value here, so it cannot be called")
    return name


def _check_arity(lower: Lowering, node: ast.Call, name: str, wanted: int, *, or_more: bool = False) -> None:
    given = len(node.args)
    if given < wanted or (given > wanted and not or_more):
        message = f"`{name}` takes {'at least ' * or_more}{counted(wanted, 'argument')}, not {given}"
        raise lower.source.error(node, "argument-count", message)


def _cast(value: Value, type_: Type) -> Value:
    return Value(truth(value)) if type_.is_bool else widened(folding.cast(value.expr, type_))


def _helper(lower: Lowering, node: ast.Call, name: str) -> Result:
    helper = lower.scope.module.helper(name)
    if isinstance(helper, Inlined):
        _check_arity(lower, node, name, len(helper.params))
        given = [_argument(lower, *pair) for pair in zip(node.args, helper.params, strict=True)]
        returned: list[Result] = [*lower.scope.module.inline(lower.scope, node, helper, given)]
        return returned[0] if len(returned) == 1 else returned
    function, kinds, statuses = helper
    _check_arity(lower, node, name, len(function.params))
    values = list(map(lower.value, node.args))
    args = tuple(_cast(value, param.type).expr for value, param in zip(values, function.params, strict=True))
    whole = Call(function, args, lower.source.loc(node))
    if statuses:
        variables = failures.checked_call(lower.builder, whole, statuses)
        results: list[Result] = [Value(var, kind.weak) for var, kind in zip(variables, kinds, strict=True)]
        return results[0] if len(results) == 1 else results
    return Value(whole, kinds[0].weak) if len(kinds) == 1 else Results(whole, kinds)


def _argument(lower: Lowering, node: ast.expr, param: Var | Buffer) -> Value | Buffer:
    if isinstance(param, Var):
        return _cast(lower.value(node), param.type)
    buffer = buffers.buffer_of(lower, node)
    if buffer.contents and buffer in lower.scope.literal_buffers:
        buffer = tables.retyped(lower.scope, node, Table(buffer, weak=True), param.dtype)
    if (buffer.dtype, len(buffer.shape)) != (param.dtype, len(param.shape)):
        wanted, given = (f"{each.dtype} of rank {len(each.shape)}" for each in (param, buffer))
        message = f"`{param.name}` takes {wanted}, but `{lower.source.quote(node)}` is {given}"
        raise lower.source.error(node, "bad-argument", message)
    return buffer


def _on_numbers(lower: Lowering, node: ast.Call, name: str, values: list[Value]) -> Result:
    arithmetic, first = lower.arithmetic, values[0]
    if name in TYPES:
        if TYPES[name] == first.type and arithmetic.narrow:  # as in `u8(a + b)`, which says that wrapping is meant
            for part in walk.subexpressions(first.expr):
                if part.type == first.type:
                    arithmetic.narrow.pop(id(part), None)
        return _cast(first, TYPES[name])
    if name == "sincos":
        return _sincos(lower, node, first)
    if name in exact.FUNCTIONS:
        return exact.FUNCTIONS[name][1](arithmetic, node, *values)
    code = Opcode[name.upper()]
    if name in _ON_FLOATS or code is Opcode.MULADD:
        return arithmetic.function(node, code, *values)
    if name not in _VARIADIC:
        return arithmetic.operator(node, code, *values)
    for value in values[1:]:
        first = lower.shallow(arithmetic.operator(node, code, first, value))
    return first


def _sincos(lower: Lowering, node: ast.Call, angle: Value) -> Result:
    if angle.weak and isinstance(angle.expr, Const):
        return [lower.arithmetic.function(node, code, angle) for code in (Opcode.SIN, Opcode.COS)]
    kind = angle.kind if angle.type.is_float else WEAK_FLOAT
    return Results(
        Call(_SINCOS[kind.type], (folding.cast(angle.expr, kind.type),), lower.source.loc(node)), (kind,) * 2
    )


def _bitcast(lower: Lowering, node: ast.Call, type_: Type, value: Value) -> Value:
    expr = value.expr
    if type_.is_bool or value.type.is_bool:
        lower.arithmetic.fault(node, "bad-bitcast", "a bool has no bits to reinterpret; use a cast")
        return _cast(value, type_)
    if value.weak and value.type.is_integer:
        expr = lower.arithmetic.convert(
            node, value, Type("i" if (build.integer_value(expr) or 0) < 0 else "u", type_.bits)
        )
    elif value.weak and type_.bits == F32.bits:
        expr = folding.cast(expr, F32)
    elif type_.bits == 16 and isinstance(expr, Op) and expr.code is Opcode.CAST and expr.type == F32:
        expr = expr.args[0] if expr.args[0].type.is_storage else expr  # the stored bits, before they were widened
    if expr.type.bits != type_.bits:
        message = f"`bitcast` keeps the size, but {expr.type} has {expr.type.bits} bits and {type_} has {type_.bits}"
        lower.arithmetic.fault(node, "bad-bitcast", message)
        return _cast(value, type_)
    return widened(folding.bitcast(expr, type_))
