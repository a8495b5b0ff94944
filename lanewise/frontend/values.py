"""Typed values, and the promotion rules of the language."""

from typing import NamedTuple

from lanewise.ir import BOOL, F64, I64, U64, Buffer, Const, Expr, Type, build


class Kind(NamedTuple):
    """A type. A `weak` one is Python's own float, int or bool: it behaves as a literal until it meets another type."""

    type: Type
    weak: bool = False

    def __str__(self) -> str:
        if self.weak and not self.type.is_bool:
            return "a float" if self.type.is_float else "an integer literal"
        return str(self.type)


WEAK_INTEGER, WEAK_FLOAT = Kind(I64, weak=True), Kind(F64, weak=True)


class Value(NamedTuple):
    expr: Expr
    weak: bool = False

    @property
    def type(self) -> Type:
        return self.expr.type

    @property
    def kind(self) -> Kind:
        return Kind(self.expr.type, self.weak)


class Table(NamedTuple):
    """A constant table. The elements of a `weak` one behave as literals."""

    buffer: Buffer
    weak: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(build.integer_value(extent) or 0 for extent in self.buffer.shape)


def fits_64_bits(number: int) -> bool:
    return I64.lowest <= number <= U64.highest


def literal(number: bool | int | float) -> Value:
    if isinstance(number, bool):
        return Value(Const(number, BOOL), weak=True)
    return Value(Const(number, F64 if isinstance(number, float) else U64 if number > I64.highest else I64), weak=True)


def promoted(a: Kind, b: Kind) -> Kind | None:
    """The type in which two values meet, or None for `u64` with a signed type."""
    if a == b:
        return a
    if a.type.is_float or b.type.is_float:
        return max(a, b, key=lambda kind: (kind.type.is_float, not kind.weak, kind.type.bits))
    if a.type.is_bool or b.type.is_bool:
        return Kind(b.type if a.type.is_bool else a.type, a.weak and b.weak)
    if a.weak or b.weak:
        return Kind(U64, weak=True) if a.weak and b.weak else b if a.weak else a
    if a.type.kind == b.type.kind:
        return a if a.type.bits > b.type.bits else b
    signed, unsigned = (a.type, b.type) if a.type.is_signed else (b.type, a.type)
    return None if unsigned == U64 else Kind(Type("i", max(signed.bits, 2 * unsigned.bits)))
