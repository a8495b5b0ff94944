"""Cheap proofs about the range of an index, by putting each loop's bounds in the place of its variable."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import Const, Expr, For, Load, Op, Opcode, Select, Var, walk

# No address space is larger. Entry checks refuse larger sizes, which keeps most index arithmetic from wrapping.
LARGEST_SIZE = 1 << 47
WRAPS = 1 << 63


@dataclass(frozen=True)
class Ranges:
    """What is known inside `loops`, which are listed outermost first."""

    sizes: Collection[Var]
    loops: Sequence[For] = ()

    def inside(self, *loops: For) -> "Ranges":
        return Ranges(self.sizes, (*self.loops, *loops))

    def is_nonnegative(self, value: Polynomial) -> bool:
        if value.constant is not None:
            return value.constant >= 0
        least = self.least(value, self.loops)
        if least is None:
            return False
        for size in self._positive_sizes():
            if size in least.atoms and (parts := least.split(size)):
                least += parts[0]
        return all(factor >= 0 and all(atom in self.sizes for atom in term) for term, factor in least.terms.items())

    def contains(self, index: Expr, extent: Expr) -> bool:
        value = Polynomial.of(index)
        return self.is_nonnegative(value) and self.is_nonnegative(Polynomial.of(extent) - value - 1)

    def least(self, value: Polynomial, over: Sequence[For]) -> Polynomial | None:
        """A lower bound on `value` that is free of the variables of the loops `over`."""
        for loop in reversed(over):
            parts = value.split(loop.var)
            if parts is None:
                return None
            slope, rest = parts
            if not slope.terms:
                continue
            sign = self.sign(slope)
            end = self._end(loop, low=sign > 0) if sign else None
            if end is None:
                return None
            value = slope * end + rest
        return value

    def greatest(self, value: Polynomial, over: Sequence[For]) -> Polynomial | None:
        bound = self.least(-value, over)
        return bound and -bound

    def sign(self, value: Polynomial) -> int:
        """1 if the value is never negative, -1 if it is never positive, 0 if neither is known."""
        return 1 if self.is_nonnegative(value) else -1 if self.is_nonnegative(-value) else 0

    def _end(self, loop: For, low: bool) -> Polynomial | None:
        if loop.length:
            return Polynomial.of(loop.start) + (0 if low == (loop.step > 0) else (loop.length[1] - 1) * loop.step)
        bound, slack = (loop.start, 0) if low == (loop.step > 0) else (loop.stop, 1 if low else -1)
        return Polynomial.of(bound) + slack if self._is_steady(bound) else None

    def _is_steady(self, bound: Expr) -> bool:
        """Whether a bound has one value throughout the loop. An entry check sees to it that it does not wrap."""
        known = [loop.var for loop in self.loops]
        return not any(
            isinstance(part, Load) or (isinstance(part, Var) and part not in self.sizes and part not in known)
            for part in walk.subexpressions(bound)
        )

    def _positive_sizes(self) -> set[Expr]:
        """The sizes that a running loop shows to be at least 1."""
        counted = (loop for loop in self.loops if loop.step > 0 and isinstance(loop.start, Const))
        return {loop.stop for loop in counted if loop.stop in self.sizes and _at_least_zero(loop.start)}


def _at_least_zero(expr: Expr) -> bool:
    return isinstance(expr, Const) and isinstance(expr.value, int) and expr.value >= 0


def conjuncts(condition: Expr) -> list[Expr]:
    """The parts of `a and b and ...`, in the order of evaluation."""
    match condition:
        case Op(Opcode.AND, (a, b)) | Select(a, b, Const(False)):
            return [*conjuncts(a), *conjuncts(b)]
    return [condition]


def orderings(condition: Expr, holds: bool = True) -> list[tuple[Expr, Expr, bool]]:
    """What a condition says of integers: `a`, `b` and whether `a < b`."""
    match condition:
        case Op(Opcode.NOT, (opposite,)):
            return orderings(opposite, not holds)
        case Select(a, b, Const(False)) if holds:
            return [*orderings(a), *orderings(b)]
        case Select(a, Const(True), b) if not holds:
            return [*orderings(a, False), *orderings(b, False)]
        case Op(Opcode.LT | Opcode.GE as code, (a, b)) | Op(Opcode.GT | Opcode.LE as code, (b, a)) if a.type.is_integer:
            return [(a, b, holds == (code in (Opcode.LT, Opcode.GT)))]
    return []
