"""Prints the loop IR in Python's syntax, for reports, messages and debugging.

An integer or bool expression of sizes comes out as Python that `eval` computes with no names but the sizes, wherever
nothing wraps or divides by zero. The rest is for reading: it is not parsed back.
"""

from collections.abc import Iterable, Iterator
from enum import IntEnum, auto
from typing import NamedTuple, assert_never

from lanewise import ir
from lanewise.ir import Opcode, build, tables, walk

INDENT = "    "


class Binding(IntEnum):
    """How tightly a form holds its operands, loosest first, as in Python's grammar."""

    CONDITIONAL = auto()
    OR = auto()
    AND = auto()
    NOT = auto()
    COMPARISON = auto()
    BIT_OR = auto()
    BIT_XOR = auto()
    BIT_AND = auto()
    SHIFT = auto()
    SUM = auto()
    PRODUCT = auto()
    UNARY = auto()
    POWER = auto()
    ATOM = auto()


class Text(NamedTuple):
    text: str
    binding: Binding = Binding.ATOM


_INFIX = {
    Opcode.ADD: Text("+", Binding.SUM),
    Opcode.SUB: Text("-", Binding.SUM),
    Opcode.MUL: Text("*", Binding.PRODUCT),
    Opcode.DIV: Text("/", Binding.PRODUCT),
    Opcode.FLOORDIV: Text("//", Binding.PRODUCT),
    Opcode.MOD: Text("%", Binding.PRODUCT),
    Opcode.POW: Text("**", Binding.POWER),
    Opcode.AND: Text("&", Binding.BIT_AND),
    Opcode.OR: Text("|", Binding.BIT_OR),
    Opcode.XOR: Text("^", Binding.BIT_XOR),
    Opcode.SHL: Text("<<", Binding.SHIFT),
    Opcode.SHR: Text(">>", Binding.SHIFT),
    Opcode.EQ: Text("==", Binding.COMPARISON),
    Opcode.NE: Text("!=", Binding.COMPARISON),
    Opcode.LT: Text("<", Binding.COMPARISON),
    Opcode.LE: Text("<=", Binding.COMPARISON),
    Opcode.GT: Text(">", Binding.COMPARISON),
    Opcode.GE: Text(">=", Binding.COMPARISON),
}
_LOGICAL = {Opcode.AND: Text("and", Binding.AND), Opcode.OR: Text("or", Binding.OR)}


def expression(expr: ir.Expr) -> str:
    return _text(expr).text


def block(body: ir.Block, depth: int = 0, ids: bool = False) -> str:
    """With `ids`, a comment gives each loop's id."""
    return "\n".join(INDENT * depth + line for stmt in body for line in _lines(stmt, ids))


def function(helper: ir.Function) -> str:
    results = ", ".join(map(str, helper.results))
    results = results if len(helper.results) == 1 else f"({results})"
    return "\n".join(_suite(f"def {helper.name}({_parameters(helper.params)}) -> {results}", helper.body, False))


def kernel(whole: ir.Kernel, ids: bool = False) -> str:
    """The kernel, with its sizes as its last parameters, after its tables and the user's helpers that it calls."""
    read = [f"{t.name} = table({t.dtype}[{_listed(t.shape)}], {list(t.contents)})" for t in tables.read_in(whole.body)]
    helpers = [function(callee) for callee in walk.callees(whole.body) if not callee.builtin]
    lines = _suite(f"def {whole.name}({_parameters((*whole.params, *whole.sizes))})", whole.body, ids)
    return "\n\n".join([*read, *helpers, "\n".join(lines)]) + "\n"


def _operand(expr: ir.Expr, loosest: int) -> str:
    text, binding = _text(expr)
    return text if binding >= loosest else f"({text})"


def _listed(exprs: Iterable[ir.Expr]) -> str:
    return ", ".join(map(expression, exprs))


def _text(expr: ir.Expr) -> Text:
    match expr:
        case ir.Const():
            return _constant(expr)
        case ir.Var():
            return Text(expr.name)
        case ir.Op():
            return _operation(expr)
        case ir.Select():
            return _selection(expr)
        case ir.Load():
            element = _element(expr)
            plain = expr.type.lanes == 1 and not expr.offset and not expr.mask
            return Text(element if plain else f"load({expr.type}, {element}{_lane_arguments(expr)})")
        case ir.Call():
            return Text(f"{expr.callee.name}({_listed(expr.args)})")
        case ir.Address():
            return Text(f"address({expr.buffer.name})")
        case ir.Shuffle():
            return Text(f"shuffle({_listed((expr.first, expr.second))}, {list(expr.picks)})")
        case ir.Intrinsic():
            return Text(f"{expr.name}({_listed(expr.args)})")
    assert_never(expr)


def _constant(const: ir.Const) -> Text:
    if const.type.lanes > 1:
        return Text(f"{const.type}({list(const.value) if isinstance(const.value, tuple) else const.value!r})")
    text = repr(const.value)
    return Text(text, Binding.UNARY if text.startswith("-") else Binding.ATOM)


def _selection(select: ir.Select) -> Text:
    if select.otherwise == build.FALSE:
        return _infix(_LOGICAL[Opcode.AND], select.condition, select.then)
    if select.then == build.TRUE:
        return _infix(_LOGICAL[Opcode.OR], select.condition, select.otherwise)
    then, condition = (_operand(part, Binding.OR) for part in (select.then, select.condition))
    return Text(f"{then} if {condition} else {expression(select.otherwise)}", Binding.CONDITIONAL)


def _operation(op: ir.Op) -> Text:
    code, first = op.code, op.args[0]
    if op.type == ir.BOOL and code in _LOGICAL:
        return _infix(_LOGICAL[code], *op.args)
    if code in _INFIX:
        return _infix(_INFIX[code], *op.args)
    if code is Opcode.NOT and op.type == ir.BOOL:
        return Text(f"not {_operand(first, Binding.NOT)}", Binding.NOT)
    if code in (Opcode.NEG, Opcode.NOT):
        return Text(("-" if code is Opcode.NEG else "~") + _operand(first, Binding.UNARY), Binding.UNARY)
    if code in (Opcode.QUOT, Opcode.REM) and op.type == ir.I64:
        return _text(_rounding_down(op))
    if code is Opcode.CAST and (first.type, op.type) == (ir.BOOL, ir.I64):
        return Text(f"int({expression(first)})")
    if code in (Opcode.CAST, Opcode.SPLAT):
        return Text(f"{op.type}({expression(first)})")
    if code in (Opcode.BITCAST, Opcode.TO_INT):
        return Text(f"{code.name.lower()}({op.type}, {expression(first)})")
    return Text(f"{code.name.lower()}({_listed(op.args)})")


def _infix(symbol: Text, left: ir.Expr, right: ir.Expr) -> Text:
    tighter = symbol.binding + 1
    if symbol.binding is Binding.POWER:
        needs: tuple[int, int] = tighter, Binding.UNARY
    elif symbol.binding in (Binding.AND, Binding.OR):
        needs = symbol.binding, symbol.binding
    else:  # comparisons would chain; the rest group from the left
        needs = tighter if symbol.binding is Binding.COMPARISON else symbol.binding, tighter
    return Text(f"{_operand(left, needs[0])} {symbol.text} {_operand(right, needs[1])}", symbol.binding)


def _rounding_down(op: ir.Op) -> ir.Expr:
    """A truncating quotient or remainder in terms of `//` and `%`, which are all that Python has."""
    a, b = op.args
    code = Opcode.FLOORDIV if op.code is Opcode.QUOT else Opcode.MOD
    if _never_negative(a) and _never_negative(b):
        return build.op(code, a, b)
    same_signs = build.ge(a if _never_negative(b) else build.mul(a, b), 0)
    mirrored = build.op(Opcode.NEG, build.op(code, build.op(Opcode.NEG, a), b))
    return build.select(same_signs, build.op(code, a, b), mirrored)


def _never_negative(expr: ir.Expr) -> bool:
    if isinstance(expr, ir.Op) and expr.code is Opcode.MAX:
        return any(map(_never_negative, expr.args))
    value = build.integer_value(expr)
    return value is not None and value >= 0


def _element(access: ir.Load | ir.Store) -> str:
    return f"{access.buffer.name}[{_listed(access.indices)}]"


def _lane_arguments(access: ir.Load | ir.Store) -> str:
    given = {"offset": access.offset, "mask": access.mask}
    return "".join(f", {name}={expression(value)}" for name, value in given.items() if value)


def _parameters(params: Iterable[ir.Var | ir.Buffer]) -> str:
    return ", ".join(f"{one.name}: {_annotation(one) if isinstance(one, ir.Buffer) else one.type}" for one in params)


def _annotation(buffer: ir.Buffer) -> str:
    dense = buffer.strides == build.suffix_products(buffer.shape)
    strides = "" if dense else f".strides({_listed(buffer.strides)})"
    return f"{buffer.dtype}[{_listed(buffer.shape)}]{strides}" + (f".align({buffer.align})" if buffer.align else "")


def _suite(header: str, body: ir.Block, ids: bool, label: str = "") -> Iterator[str]:
    yield f"{header}:  # {label}" if ids and label else f"{header}:"
    yield block(body, 1, ids) or INDENT + "pass"


def _lines(stmt: ir.Stmt, ids: bool) -> list[str]:
    return "\n".join(_statement(stmt, ids)).split("\n")


def _statement(stmt: ir.Stmt, ids: bool) -> Iterable[str]:
    match stmt:
        case ir.Assign():
            return [f"{stmt.target.name} = {expression(stmt.value)}"]
        case ir.Unpack():
            return [f"{_listed(stmt.targets)} = {expression(stmt.call)}"]
        case ir.Store():
            return [_store(stmt)]
        case ir.For():
            return _suite(f"for {stmt.var.name} in range({_range(stmt)})", stmt.body, ids, stmt.label)
        case ir.While():
            return _suite(f"while {expression(stmt.condition)}", stmt.body, ids)
        case ir.If():
            return _branches(stmt, "if", ids)
        case ir.Break():
            return ["break"]
        case ir.Continue():
            return ["continue"]
        case ir.Return():
            return [f"return {_listed(stmt.values)}"]
        case ir.Define():
            return [f"{stmt.buffer.name} = {_definition(stmt)}"]
        case ir.Check():
            return [f"assert {expression(stmt.condition)}, {stmt.status.name}"]
        case ir.Effect():
            return [f"{stmt.name}({_listed(stmt.args)})"]
        case ir.Parallel():
            names = _listed((stmt.thread, stmt.team))
            return _suite(f"with parallel({expression(stmt.threads)}) as ({names})", stmt.body, ids)
        case ir.Region():
            return _suite(f"with region({stmt.tag})", stmt.body, ids)
    assert_never(stmt)


def _store(store: ir.Store) -> str:
    extras = _lane_arguments(store) + (", streaming=True" if store.streaming else "")
    if store.value.type.lanes == 1 and not extras:
        return f"{_element(store)} = {expression(store.value)}"
    return f"store({_element(store)}, {expression(store.value)}{extras})"


def _range(loop: ir.For) -> str:
    if loop.step != 1:
        return f"{_listed((loop.start, loop.stop))}, {loop.step}"
    return _listed([loop.stop] if loop.start == build.ZERO else [loop.start, loop.stop])


def _branches(branch: ir.If, keyword: str, ids: bool) -> Iterator[str]:
    condition = expression(branch.condition)
    yield from _suite(f"{keyword} rarely({condition})" if branch.rare else f"{keyword} {condition}", branch.then, ids)
    match branch.otherwise:
        case (ir.If() as chained,):
            yield from _branches(chained, "elif", ids)
        case (_, *_):
            yield from _suite("else", branch.otherwise, ids)


def _definition(define: ir.Define) -> str:
    buffer = define.buffer
    if not buffer.origin:
        return f"{'zeros' if define.zeroed else 'empty'}({buffer.dtype}, {_listed(buffer.shape)})"
    layout = f"offset={expression(buffer.offset)}, sizes=[{_listed(buffer.shape)}], strides=[{_listed(buffer.strides)}]"
    return f"view({buffer.root.name}, {layout})"
