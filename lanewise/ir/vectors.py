"""Constructors for vector expressions."""

from collections.abc import Sequence

from lanewise.ir import (
    I32,
    I64,
    Const,
    Expr,
    Op,
    Opcode,
    Shuffle,
    Type,
    build,
)

# x86 shuffles are cheapest within 16 bytes.
SEGMENT_BYTES = 16


def splat(value: Expr, lanes: int) -> Expr:
    if value.type.lanes == lanes:
        return value
    type_ = value.type.widened(lanes)
    return Const(value.value, type_) if isinstance(value, Const) else Op(Opcode.SPLAT, (value,), type_)


def ramp(lanes: int, step: int = 1, type_: Type = I64) -> Const:
    """0, step, 2 * step, ..."""
    return Const(tuple(type_.wrap(lane * step) for lane in range(lanes)), type_.widened(lanes))


def leading_lanes(count: Expr, lanes: int) -> Expr:
    """The mask of the first `count` lanes, an i32 from 1 to `lanes`."""
    return build.lt(ramp(lanes, 1, I32), splat(count, lanes))


def leading_count(mask: Op) -> Expr | None:
    """How many lanes a mask has, if `leading_lanes` made it."""
    match mask:
        case Op(Opcode.LT, (Const(tuple()) as places, Op(Opcode.SPLAT, (count,)))):
            return count if places == ramp(mask.type.lanes, 1, I32) else None
    return None


def shuffle(first: Expr, picks: Sequence[int], second: Expr | None = None) -> Expr:
    if second is None and list(picks) == list(range(first.type.lanes)):
        return first
    return Shuffle(first, second or build.const(0, first.type), tuple(picks), first.type.widened(len(picks)))


def joined(pieces: Sequence[Expr]) -> Expr:
    """A power of two of them, end to end."""
    while len(pieces) > 1:
        pairs = zip(pieces[::2], pieces[1::2], strict=True)
        pieces = [shuffle(low, range(2 * low.type.lanes), high) for low, high in pairs]
    return pieces[0]


def extract(vector: Expr, lane: Expr | int) -> Expr:
    return Op(Opcode.EXTRACT, (vector, build.const(lane) if isinstance(lane, int) else lane), vector.type.element)


def insert(vector: Expr, lane: Expr | int, value: Expr) -> Expr:
    return Op(Opcode.INSERT, (vector, build.const(lane) if isinstance(lane, int) else lane, value), vector.type)


def any_lane(mask: Expr) -> Expr:
    return Op(Opcode.ANY, (mask,), mask.type.element)
