"""Intervals of integers, which show where plain signed arithmetic cannot overflow."""

from typing import NamedTuple

from lanewise.ir import Opcode, Type


class Range(NamedTuple):
    low: int
    high: int

    @classmethod
    def of(cls, type_: Type) -> "Range":
        return cls(type_.lowest, type_.highest)

    def fits(self, type_: Type) -> bool:
        return type_.lowest <= self.low and self.high <= type_.highest

    def union(self, other: "Range") -> "Range":
        return Range(min(self.low, other.low), max(self.high, other.high))


def exact_range(code: Opcode, a: Range, b: Range) -> Range | None:
    """What an operation gives before it wraps, or None where nothing is known."""
    match code:
        case Opcode.ADD:
            return Range(a.low + b.low, a.high + b.high)
        case Opcode.SUB:
            return Range(a.low - b.high, a.high - b.low)
        case Opcode.MUL:
            corners = [x * y for x in a for y in b]
            return Range(min(corners), max(corners))
        case Opcode.MIN:
            return Range(min(a.low, b.low), min(a.high, b.high))
        case Opcode.MAX:
            return Range(max(a.low, b.low), max(a.high, b.high))
        case Opcode.QUOT if b.low >= 0:
            least = max(b.low, 1)
            return Range(min(a.low // least, 0), max(a.high // least, 0))
        case Opcode.REM if b.low >= 0:
            return Range(max(min(a.low, 0), -b.high), min(max(a.high, 0), b.high))
        case Opcode.SHR if b.low >= 0:
            return Range(min(a.low >> b.low, 0), max(a.high >> b.low, 0))
        case Opcode.SHL if a.low >= 0 and 0 <= b.low <= b.high < 64:
            return Range(a.low << b.low, a.high << b.high)
        case Opcode.AND if a.low >= 0 or b.low >= 0:
            return Range(0, min(side.high for side in (a, b) if side.low >= 0))
    return None
