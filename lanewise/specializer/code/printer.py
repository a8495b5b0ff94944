"""Writes a structured tree in the kernel language."""

import math
from collections.abc import Callable, Iterator, Sequence

from lanewise.ir import COMPARISONS, I64, Buffer, Const, Expr, Intrinsic, Load, Op, Opcode, Select, Var, build, walk
from lanewise.specializer.code import tree
from lanewise.specializer.code.tree import Allocate, Assign, Block, Check, If, Jump, Loop, Place

# An intrinsic of a subscript and an extent: the subscript may be negative, and then counts from the end.
INDEX = "index"

_CHOICE, _OR, _AND, _NOT, _COMPARISON, _SIGN, _ATOM = 0, 1, 2, 3, 4, 11, 12
_INFIX = {
    Opcode.EQ: ("==", _COMPARISON),
    Opcode.NE: ("!=", _COMPARISON),
    Opcode.LT: ("<", _COMPARISON),
    Opcode.LE: ("<=", _COMPARISON),
    Opcode.GT: (">", _COMPARISON),
    Opcode.GE: (">=", _COMPARISON),
    Opcode.OR: ("|", 5),
    Opcode.XOR: ("^", 6),
    Opcode.AND: ("&", 7),
    Opcode.SHL: ("<<", 8),
    Opcode.SHR: (">>", 8),
    Opcode.ADD: ("+", 9),
    Opcode.SUB: ("-", 9),
    Opcode.MUL: ("*", 10),
    Opcode.DIV: ("/", 10),
    Opcode.FLOORDIV: ("//", 10),
    Opcode.MOD: ("%", 10),
}


def wrapped(index: Expr, extent: Expr) -> Expr:
    return build.select(build.lt(index, 0), build.add(index, extent), index)


class Printer:
    """`wraps` says of a subscript that may be negative whether it is to count from the end or fail the call."""

    def __init__(self, wraps: Callable[[Expr], bool] = lambda _: True) -> None:
        self._wraps = wraps

    def lines(self, block: Block, indent: str, used: set[Buffer]) -> Iterator[tuple[str, Place]]:
        for statement in block:
            place, deeper = statement.place, indent + "    "
            match statement:
                case Assign(_, target, value):
                    yield f"{indent}{self.text(target)} = {self.text(value)}", place
                case Check(_, condition):
                    yield f"{indent}assert {self.text(condition)}", place
                case Jump(_, keyword):
                    yield indent + keyword, place
                case Allocate(_, buffer, flat):
                    yield f"{indent}{buffer.name} = zeros({buffer.dtype}, {self.listed(buffer.shape)})", place
                    if flat in used:
                        yield indent + flattening(buffer, flat), place
                case Loop(_, var, header, body):
                    yield f"{indent}{self._heading(var, header)}:", place
                    yield from self.lines(body, deeper, used) if body else [(f"{deeper}pass", place)]
                case If(_, condition, then, otherwise):
                    if not then:
                        condition, then, otherwise = build.negation(condition), otherwise, then
                    yield f"{indent}if {self.text(condition)}:", place
                    yield from self.lines(then, deeper, used) if then else [(f"{deeper}pass", place)]
                    if len(otherwise) == 1 and isinstance(otherwise[0], If):
                        (first, at), *others = self.lines(otherwise, indent, used)
                        yield from [(f"{indent}el{first.lstrip()}", at), *others]
                    elif otherwise:
                        yield f"{indent}else:", place
                        yield from self.lines(otherwise, deeper, used)

    def _heading(self, var: Var | None, header: tuple[Expr, ...]) -> str:
        if var is None:
            return f"while {self.text(header[0])}"
        if header[2] == build.ONE:
            header = header[1:2] if header[0] == build.ZERO else header[:2]
        return f"for {var.name} in range({self.listed(header)})"

    def listed(self, items: Sequence[Expr]) -> str:
        return ", ".join(map(self.text, items))

    def text(self, expr: Expr, least: int = _CHOICE) -> str:
        """In parentheses if it binds less tightly than `least`."""
        text, level = self._bare(expr)
        return text if level >= least else f"({text})"

    def _bare(self, expr: Expr) -> tuple[str, int]:
        match expr:
            case Var(name):
                return name, _ATOM
            case Const(value, type_):
                return (repr(value), _SIGN) if type_ == I64 or type_.is_bool else (f"{type_}({value!r})", _ATOM)
            case Load(buffer, indices):
                return f"{buffer.name}[{self.listed(indices)}]", _ATOM
            case Select(condition, then, build.FALSE):
                return f"{self.text(condition, _AND)} and {self.text(then, _AND)}", _AND
            case Select(condition, build.TRUE, otherwise):
                return f"{self.text(condition, _OR)} or {self.text(otherwise, _OR)}", _OR
            case Select(condition, then, otherwise):
                return f"{self.text(then, _OR)} if {self.text(condition, _OR)} else {self.text(otherwise)}", _CHOICE
            case Intrinsic(name, (index, extent)) if name == INDEX:
                return self._bare(wrapped(index, extent) if self._wraps(index) else index)
            case Intrinsic(name, args):
                return f"{name}({self.listed(args)})", _ATOM
            case Op(Opcode.CAST, (value,), type_):
                return f"{type_}({self.text(value)})", _ATOM
            case Op(Opcode.NOT, (value,)) if value.type.is_bool:
                return f"not {self.text(value, _NOT)}", _NOT
            case Op(Opcode.NOT | Opcode.NEG as code, (value,)):
                return ("-" if code is Opcode.NEG else "~") + self.text(value, _SIGN), _SIGN
            case Op(Opcode.POW, (a, b)):  # `pow` would compute integers as floats
                return f"{self.text(a, _ATOM)} ** {self.text(b, _ATOM)}", _SIGN
            case Op(code, (a, b)) if code in _INFIX:
                symbol, level = _INFIX[code]
                left = self._operand(a, b, level + (code in COMPARISONS))
                return f"{left} {symbol} {self._operand(b, a, level + 1)}", level
        assert isinstance(expr, Op)
        return f"{expr.code.name.lower()}({self.listed(expr.args)})", _ATOM

    def _operand(self, expr: Expr, other: Expr, least: int) -> str:
        """A literal takes the type of what it meets."""
        if isinstance(expr, Const) and isinstance(other, Var | Load | Op) and math.isfinite(expr.value):  # type: ignore[arg-type]
            return repr(expr.value)
        return self.text(expr, least)


def flattening(buffer: Buffer, flat: Buffer) -> str:
    merged = len(buffer.shape) - len(flat.shape) + 1
    groups = [list(range(merged)), *([axis] for axis in range(merged, len(buffer.shape)))]
    return f"{flat.name} = collapse_shape({buffer.name}, {groups})"


def used_buffers(body: Block) -> set[Buffer]:
    return {load.buffer for statement in tree.walk(body) for load in walk.loads(*statement.operands)}
