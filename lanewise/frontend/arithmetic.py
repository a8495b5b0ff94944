"""The typing of operators: which conversions each one needs, and what it gives."""

from collections.abc import Sequence

from lanewise.errors import Diagnostic
from lanewise.frontend import folding, intervals
from lanewise.frontend.builder import Builder
from lanewise.frontend.source import Node, Source
from lanewise.frontend.values import WEAK_FLOAT, Kind, Value, fits_64_bits, literal, promoted
from lanewise.ir import BOOL, COMPARISONS, F32, I8, I64, U8, U64, Check, Const, Expr, Loc, Opcode, Select, Type, build
from lanewise.status import Status

_BITWISE = frozenset({Opcode.AND, Opcode.OR, Opcode.XOR, Opcode.NOT, Opcode.SHL, Opcode.SHR})
_GROWING = frozenset({Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.SHL, Opcode.POW})
_KEEP_BOOLS = COMPARISONS | {Opcode.AND, Opcode.OR, Opcode.XOR, Opcode.MIN, Opcode.MAX}  # as Python does
_ON_BOOLS = {
    Opcode.ADD: Opcode.OR,
    Opcode.MAX: Opcode.OR,
    Opcode.OR: Opcode.OR,
    Opcode.MUL: Opcode.AND,
    Opcode.MIN: Opcode.AND,
    Opcode.AND: Opcode.AND,
    Opcode.XOR: Opcode.XOR,
    Opcode.NOT: Opcode.NOT,
}


def truth(value: Value) -> Expr:
    return value.expr if value.type.is_bool else folding.operation(Opcode.NE, value.expr, build.const(0, value.type))


def widened(expr: Expr) -> Value:
    """A value of a storage type is an f32 from the moment that it is read."""
    return Value(folding.cast(expr, F32) if expr.type.is_storage else expr)


def _firm(value: Value) -> Value:
    """A weak integer that is known only at run time cannot be checked to fit, so it is compared in all its bits."""
    return Value(value.expr) if value.type == I64 and not isinstance(value.expr, Const) else value


class Arithmetic:
    """Faults that a wider variable could cure are kept in `faults`, to be raised once the types have settled."""

    def __init__(self, source: Source, builder: Builder) -> None:
        self.source, self.builder = source, builder
        self.faults: list[Diagnostic] = []
        # Where some operations were written, by their identity: an Op has no place of its own.
        self.unsigned_differences: dict[int, tuple[Expr, Loc]] = {}
        self.narrow: dict[int, tuple[Expr, Node]] = {}  # on 8 or 16 bits, with a result that may need more
        self.roundings: dict[int, tuple[Expr, Node]] = {}  # conversions to f32 that the author did not write
        self.integer_powers: set[Node] = set()  # they stay so where inlining makes the exponent a constant

    def fault(self, node: Node, code: str, message: str) -> None:
        self.faults.append(self.source.diagnostic(node, code, message))

    def literal(self, node: Node, number: bool | int | float) -> Value:
        if isinstance(number, int) and not fits_64_bits(number):
            message = f"`{self.source.quote(node)}` is over the limit of 64 bits for an integer"
            raise self.source.error(node, "literal-too-large", message)
        return literal(number)

    def common(self, node: Node, kinds: Sequence[Kind]) -> Kind:
        floats = [kind for kind in kinds if kind.type.is_float]
        result, *others = floats or kinds
        for kind in others:
            if (both := promoted(result, kind)) is None:
                message = f"{result} and {kind} have no common type; cast one of them, as in `u64(...)`"
                self.fault(node, "mixed-sign", message)
            result = both or Kind(I64)
        return result

    def convert(self, node: Node, value: Value, type_: Type) -> Expr:
        """An implicit conversion, in which an integer literal has to fit."""
        expr = value.expr
        if value.weak and isinstance(expr, Select) and expr.type != type_:
            then, otherwise = (self.convert(node, Value(side, True), type_) for side in (expr.then, expr.otherwise))
            return Select(expr.condition, then, otherwise, type_)
        if value.weak and type_.is_integer and expr.type.is_integer:
            self._check_fits(node, expr, type_)
        result = folding.cast(expr, type_)
        if type_ == F32 and result is not expr and not isinstance(result, Const):
            self.roundings[id(result)] = result, node
        return result

    def _check_fits(self, node: Node, literal: Expr, type_: Type) -> None:
        """Also of literals that are picked at run time, as by a helper's `return`s."""
        values = self.builder.interval(literal)
        if not values.fits(type_) and values != intervals.whole(literal.type):
            number = values.high if values.high > type_.highest else values.low
            message = f"{number} does not fit {type_} ({type_.lowest} to {type_.highest}); use a cast to set the type"
            self.fault(node, "literal-range", message)

    def require(self, node: Node, condition: Expr, status: Status) -> None:
        """Fails the call here unless the condition holds."""
        self.builder.emit(Check(condition, status, self.source.quoted_loc(node)))

    def index(self, node: Node, value: Value, role: str) -> Expr:
        """A subscript, a bound or an extent."""
        if not value.type.is_integer:
            message = f"{role} must be an integer, but `{self.source.quote(node)}` is {value.kind}"
            if value.type.is_float:
                raise self.source.error(node, "not-an-integer", message + "; use `//` or a cast")
            self.fault(node, "not-an-integer", message + "; cast it")
        return self.convert(node, value, I64)

    def operator(self, node: Node, code: Opcode, *values: Value) -> Value:
        """An operation whose result is an integer if its operands are."""
        is_fraction = code is Opcode.POW and (build.integer_value(values[1].expr) or 0) < 0
        if code is Opcode.DIV or (is_fraction and node not in self.integer_powers):
            return self.function(node, code, *values)
        if all(value.weak for value in values) and not (code in _KEEP_BOOLS and all(v.type.is_bool for v in values)):
            values = tuple(Value(folding.cast(v.expr, I64), weak=True) if v.type.is_bool else v for v in values)
        numbers = [n for value in values if value.weak and (n := build.integer_value(value.expr)) is not None]
        if len(numbers) == len(values):
            return self.literal(node, folding.exact_integer(code, *numbers))
        if code is Opcode.POW and not any(value.type.is_float for value in values):
            values = values[0], self._natural_exponent(node, *values)
        if code in COMPARISONS and all(value.type != U64 for value in values):
            values = tuple(map(_firm, values))
        kind = self.common(node, [value.kind for value in values])
        if kind.type.is_float and code in _BITWISE:
            message = f"`{self.source.quote(node)}` needs integers, not {kind}; use a cast or `bitcast`"
            raise self.source.error(node, "bad-operand", message)
        if kind.type.is_bool:
            return self._on_bools(node, code, values)
        return self._apply(node, code, kind, values)

    def function(self, node: Node, code: Opcode, *values: Value) -> Value:
        """An operation on floats. With none among its operands, it is computed in f64 and behaves as a literal."""
        return self._apply(node, code, self.common(node, [WEAK_FLOAT, *(value.kind for value in values)]), values)

    def _apply(self, node: Node, code: Opcode, kind: Kind, values: Sequence[Value]) -> Value:
        args = [self.convert(node, value, kind.type) for value in values]
        if code is Opcode.POW and args[1] == build.const(2, kind.type):
            code, args = Opcode.MUL, [self.builder.reusable(args[0])] * 2
        result = folding.operation(code, *args, weak=kind.weak)
        if code is Opcode.SUB and kind.type.kind == "u" and not isinstance(result, Const):
            self.unsigned_differences[id(result)] = result, self.source.quoted_loc(node)
        elif code in _GROWING and kind.type.bits <= 16:
            self.narrow[id(result)] = result, node
        if result.type.is_bool:
            return Value(result, code is not Opcode.ISNAN and all(value.weak for value in values))
        return Value(result, kind.weak)

    def _on_bools(self, node: Node, code: Opcode, values: Sequence[Value]) -> Value:
        if code is Opcode.ABS:
            return values[0]
        if code in _ON_BOOLS:
            return self._apply(node, _ON_BOOLS[code], Kind(BOOL), values)
        if code in (Opcode.SUB, Opcode.NEG):
            self.fault(node, "bad-operand", "`-` does not apply to bools; use `^` or `not`, or cast to an integer")
        return self._apply(node, code, Kind(U8 if code in COMPARISONS else I8), values)

    def _natural_exponent(self, node: Node, base: Value, exponent: Value) -> Value:
        """A negative power is a fraction, which the result's type cannot hold. Those of 1 and -1 are whole."""
        self.integer_powers.add(node)
        if self.builder.interval(exponent.expr).low >= 0:
            return exponent
        if build.integer_value(base.expr) in (1, -1):
            return Value(build.binary(Opcode.AND, exponent.expr, 1), exponent.weak)
        expr = self.builder.reusable(exponent.expr)
        self.require(node, build.ge(expr, 0), Status.NEGATIVE_POWER)
        return Value(expr, exponent.weak)
