"""Constructors for expressions. They fold integer constants and identities, and leave floats as written."""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce

from lanewise.ir.nodes import NOWHERE, Buffer, Const, Expr, Load, Loc, Op, Select
from lanewise.ir.opcodes import COMPARISONS, Opcode
from lanewise.ir.types import BOOL, I64, U64, Type

ZERO, ONE = Const(0, I64), Const(1, I64)
TRUE, FALSE = Const(True, BOOL), Const(False, BOOL)

_FOLDS: dict[Opcode, Callable[[int, int], int]] = {
    Opcode.ADD: operator.add,
    Opcode.SUB: operator.sub,
    Opcode.MUL: operator.mul,
    Opcode.FLOORDIV: lambda a, b: a // b if b else 0,
    Opcode.MOD: lambda a, b: a % b if b else 0,
    Opcode.QUOT: lambda a, b: abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else 0,
    Opcode.MIN: min,
    Opcode.MAX: max,
    Opcode.EQ: operator.eq,
    Opcode.NE: operator.ne,
    Opcode.LT: operator.lt,
    Opcode.LE: operator.le,
    Opcode.GT: operator.gt,
    Opcode.GE: operator.ge,
}
_LONGEST_CHAIN = 16
_LEFT_IDENTITIES = {(Opcode.ADD, 0), (Opcode.MUL, 1)}
_RIGHT_IDENTITIES = {*_LEFT_IDENTITIES, (Opcode.SUB, 0), (Opcode.FLOORDIV, 1), (Opcode.QUOT, 1)}
_GIVE_ZERO = {(Opcode.MUL, 0), (Opcode.MOD, 1)}
_PREDICATES = COMPARISONS | {Opcode.ISNAN}


def const(value: int | float, type_: Type = I64) -> Const:
    if type_ is I64 and type(value) is int and abs(value) < 1 << 63:
        return Const(value, type_)
    if type_.is_bool:
        return Const(bool(value), type_)
    return Const(float(value) if type_.is_float else type_.wrap(int(value)), type_)


def integer_value(expr: Expr) -> int | None:
    """The value of an integer or bool constant that is the same in every lane."""
    return expr.value if isinstance(expr, Const) and isinstance(expr.value, int) else None


def op(code: Opcode, *args: Expr) -> Op:
    """An operation whose type follows from its first operand, with no folding."""
    type_ = args[0].type
    return Op(code, args, BOOL.widened(type_.lanes) if code in _PREDICATES else type_)


def binary(code: Opcode, a: Expr, b: Expr | int) -> Expr:
    b = const(b, a.type) if isinstance(b, int) else b
    if (isinstance(a, Const) or isinstance(b, Const)) and a.type.is_integer:
        return _folded(code, a, b) or op(code, a, b)
    return op(code, a, b)


def _folded(code: Opcode, a: Expr, b: Expr) -> Expr | None:
    left, right = integer_value(a), integer_value(b)
    if left is not None and right is not None and code in _FOLDS:
        return const(_FOLDS[code](left, right), op(code, a, b).type)
    if (code, right) in _RIGHT_IDENTITIES:
        return a
    if (code, left) in _LEFT_IDENTITIES:
        return b
    return const(0, a.type) if (code, right) in _GIVE_ZERO or (code, left) == (Opcode.MUL, 0) else None


def _builder(code: Opcode) -> Callable[[Expr, Expr | int], Expr]:
    return partial(binary, code)


add, sub, mul = map(_builder, (Opcode.ADD, Opcode.SUB, Opcode.MUL))
floordiv, mod, quot = map(_builder, (Opcode.FLOORDIV, Opcode.MOD, Opcode.QUOT))
minimum, maximum = map(_builder, (Opcode.MIN, Opcode.MAX))
eq, ne, lt, le, gt, ge = map(_builder, (Opcode.EQ, Opcode.NE, Opcode.LT, Opcode.LE, Opcode.GT, Opcode.GE))


def total(terms: Iterable[Expr]) -> Expr:
    left = list(terms) or [ZERO]
    while len(left) > _LONGEST_CHAIN:  # in groups, to stay shallow
        left = [reduce(add, left[at : at + _LONGEST_CHAIN]) for at in range(0, len(left), _LONGEST_CHAIN)]
    return reduce(add, left)


def product(factors: Iterable[Expr]) -> Expr:
    return reduce(mul, list(factors) or [ONE])


def negation(condition: Expr) -> Expr:
    if (value := integer_value(condition)) is not None:
        return const(not value, condition.type)
    if isinstance(condition, Op) and condition.code is Opcode.NOT:
        return condition.args[0]
    return op(Opcode.NOT, condition)


def all_of(conditions: Iterable[Expr]) -> Expr:
    """Evaluates every condition; use `select` where one guards another."""
    return _joined(Opcode.AND, conditions, TRUE, FALSE)


def any_of(conditions: Iterable[Expr]) -> Expr:
    return _joined(Opcode.OR, conditions, FALSE, TRUE)


def _joined(code: Opcode, conditions: Iterable[Expr], neutral: Const, decisive: Const) -> Expr:
    kept = [condition for condition in conditions if not (isinstance(condition, Const) and condition == neutral)]
    if any(isinstance(condition, Const) and condition == decisive for condition in kept):
        return decisive
    while len(kept) > 1:  # pairwise, to stay shallow
        kept = [op(code, *kept[at : at + 2]) if at + 1 < len(kept) else kept[at] for at in range(0, len(kept), 2)]
    return kept[0] if kept else neutral


def select(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    if (value := integer_value(condition)) is not None:
        return then if value else otherwise
    return Select(condition, then, otherwise, then.type)


def cast(value: Expr, type_: Type) -> Expr:
    type_ = type_.widened(value.type.lanes)
    if value.type == type_:
        return value
    if (known := integer_value(value)) is not None and not type_.is_float:
        return const(known, type_)
    return Op(Opcode.CAST, (value,), type_)


def load(buffer: Buffer, *indices: Expr) -> Load:
    return Load(buffer, indices, buffer.dtype)


def suffix_products(extents: Sequence[Expr]) -> tuple[Expr, ...]:
    """For each extent, the product of those after it: the strides of a row-major layout."""
    return tuple(product(extents[axis + 1 :]) for axis in range(len(extents)))


def dense_buffer(name: str, dtype: Type, shape: Sequence[Expr], loc: Loc = NOWHERE) -> Buffer:
    return Buffer(name, dtype, tuple(shape), suffix_products(shape), ZERO, loc=loc)


def flat_index(buffer: Buffer, indices: Sequence[Expr]) -> Expr:
    """How many elements into `buffer.root` an element lies."""
    return add(buffer.offset, total(map(mul, indices, buffer.strides)))


def trip_count(start: Expr, stop: Expr, step: int) -> Expr:
    """The length of `range(start, stop, step)`."""
    low, high = (start, stop) if step > 0 else (stop, start)
    # Clamping first: the difference of the ends of an empty range may wrap.
    span = add(sub(maximum(high, low), low), abs(step) - 1)
    # So may that of a range too long to ever finish, whose count must then not lead outside it.
    return quot(maximum(span, 0), abs(step)) if abs(step) > 1 else span


def within(index: Expr, extent: Expr) -> Expr:
    """`0 <= index < extent`, for an extent that is not negative."""
    return lt(cast(index, U64), cast(extent, U64))
