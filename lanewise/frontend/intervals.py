"""The least and the greatest value that an integer expression can have."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple

from lanewise.frontend import folding
from lanewise.ir import Call, Expr, Function, Load, Op, Opcode, Return, Select, Type, Var, build, walk


class Interval(NamedTuple):
    low: int
    high: int

    def fits(self, type_: Type) -> bool:
        return type_.lowest <= self.low and self.high <= type_.highest

    def union(self, other: "Interval") -> "Interval":
        return Interval(min(self.low, other.low), max(self.high, other.high))


def whole(type_: Type) -> Interval:
    return Interval(type_.lowest, type_.highest)


def interval(expr: Expr, known: Mapping[Var, Interval]) -> Interval:
    match expr:
        case Var() if expr in known:
            return known[expr]
        case Select(_, then, otherwise):
            return interval(then, known).union(interval(otherwise, known))
        case Call(callee):
            return returned(callee, 0)
        case Load(buffer) if (contents := buffer.root.contents) and not expr.type.is_float:
            return Interval(int(min(contents)), int(max(contents)))
        case Op(_, args) if not args[0].type.is_float:
            exact = unwrapped(expr, [interval(arg, known) for arg in args])
            return exact if exact.fits(expr.type) else whole(expr.type)
    number = build.integer_value(expr)
    return whole(expr.type) if number is None else Interval(number, number)


def returned(function: Function, position: int) -> Interval:
    values = (stmt.values[position] for stmt in walk.statements(function.body) if isinstance(stmt, Return))
    return reduce(Interval.union, (interval(value, {}) for value in values))


def counted(start: Interval, stop: Interval, step: Interval) -> Interval:
    """Of the variable of a `range`, in the iterations that it has."""
    if step.low < 0 < step.high:
        return start.union(stop)
    if step.high > 0:
        return Interval(start.low, max(start.low, stop.high - 1))
    return Interval(min(start.high, stop.low + 1), start.high)


def unwrapped(op: Op, args: Sequence[Interval]) -> Interval:
    """Of the result of an operation on integers, if it had as many bits as it needs."""
    a, b = args[0], args[-1]
    match op.code:
        case Opcode.CAST:
            return a
        case Opcode.ADD | Opcode.SUB | Opcode.MUL | Opcode.NEG | Opcode.MIN | Opcode.MAX:
            return _at_corners(op.code, *args)
        case Opcode.SHL | Opcode.SHR if b.low >= 0:
            return _at_corners(op.code, a, b)
        case Opcode.SHL:
            return _at_corners(op.code, a, Interval(0, max(b.high, 0))).union(Interval(0, 0))
        case Opcode.FLOORDIV if b.low > 0:
            return _at_corners(op.code, a, b)
        case Opcode.FLOORDIV if b.low == 0:
            return a.union(Interval(0, 0))
        case Opcode.MOD if b.low >= 0:
            return Interval(0, min(max(b.high - 1, 0), a.high if a.low >= 0 else b.high))
        case Opcode.ABS:
            return Interval(max(a.low, -a.high, 0), max(-a.low, a.high))
        case Opcode.POPCOUNT:
            return Interval(0, a.high.bit_length())
        case Opcode.POW:
            most = folding.exact_integer(op.code, max(-a.low, a.high, 1), max(b.high, 0))
            return Interval(0 if a.low >= 0 or (b.low == b.high and b.low % 2 == 0) else -most, most)
        case Opcode.AND if a.low >= 0 or b.low >= 0:
            return Interval(0, min(side.high for side in args if side.low >= 0))
        case Opcode.OR | Opcode.XOR if a.low >= 0 and b.low >= 0:
            least = max(a.low, b.low) if op.code is Opcode.OR else 0
            return Interval(least, (1 << max(a.high, b.high).bit_length()) - 1)
    return whole(op.type)


def _at_corners(code: Opcode, *args: Interval) -> Interval:
    values = [folding.exact_integer(code, *corner) for corner in product(*args)]
    return Interval(min(values), max(values))
