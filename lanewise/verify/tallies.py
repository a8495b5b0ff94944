"""Sums and products that may be taken in any order, with a bound on how far the order can move the result.

Where no order rounds at all, as with small whole numbers, the result is exact and is compared bit for bit.
"""

import math
from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from lanewise import ir
from lanewise.interpreter.numbers import Operation, Value, value_of
from lanewise.verify.spans import ANYTHING, EITHER_ZERO, Span, Uncertain, around, format_of, hull, settled, within_ulps


def _grain(number: float) -> float:
    """The largest power of two that divides a finite number."""
    numerator, denominator = number.as_integer_ratio()
    return (numerator & -numerator) / denominator if number else math.inf


def _odd_part(number: float) -> float:
    return abs(number) / _grain(number) if number else 1.0


def fused_product(a: Value, b: Value, type_: ir.Type) -> Value:
    """A product that may go into a sum unrounded."""
    rounded, limits = a * b, format_of(type_)
    if not (a and b and math.isfinite(a) and math.isfinite(b)):
        return rounded
    if math.isinf(rounded):
        return Span(limits.largest, math.inf) if rounded > 0 else Span(-math.inf, -limits.largest)
    fits = _odd_part(float(a)) * _odd_part(float(b)) * limits.epsilon < 2 and abs(rounded) > limits.smallest_normal
    return rounded if fits else within_ulps(rounded, 1, type_)


def tf32_product(a: Value, b: Value) -> Value:
    """As `fused_product`, or with each factor's last 13 bits rounded off, ties away from zero."""
    bits = np.array([a, b], np.float32).view(np.uint32)
    x, y = ((bits + 0x1000) & 0xFFFFE000).view(np.float32)
    return hull([fused_product(a, b, ir.F32), fused_product(x, y, ir.F32)]) if a == a and b == b else a * b


class Tally(Uncertain, ABC):
    """The in-order result so far, and what is known of the operands. Tallies are copied, never changed."""

    __slots__ = ("count", "facts", "narrowest", "slack", "value")

    def __init__(self, value: Value, narrowest: ir.Type, count: int, slack: float, facts: tuple[float, ...]) -> None:
        self.value, self.narrowest, self.count, self.slack, self.facts = value, narrowest, count, slack, facts

    @classmethod
    def of(cls, start: Value, type_: ir.Type) -> Self:
        return start if isinstance(start, cls) else cls.empty(type_).extended(start, type_)

    @classmethod
    @abstractmethod
    def empty(cls, type_: ir.Type) -> Self: ...

    @abstractmethod
    def extended(self, operand: Value, type_: ir.Type) -> Self: ...

    def cast(self, convert: Operation, type_: ir.Type) -> Self:
        narrowest = min(self.narrowest, type_, key=lambda one: one.bits)
        return type(self)(convert(self.value), narrowest, self.count + 1, self.slack, self.facts)

    def relative_error(self) -> float:
        """Twice what `count` roundings can add up to: once for the in-order result and once for the other."""
        return 2 * math.expm1(min(self.count * format_of(self.narrowest).epsilon / 2, 700))


class Sum(Tally):
    """`facts` are the sum of the finite terms' magnitudes, their common grain, and the sign of the first."""

    __slots__ = ()

    @classmethod
    def empty(cls, type_: ir.Type) -> Self:
        return cls(value_of(-0.0, type_), type_, 0, 0.0, (0.0, math.inf, 1.0))

    def extended(self, operand: Value, type_: ir.Type) -> Self:
        term, slack, (magnitude, grain, sign) = settled(operand), self.slack, self.facts
        if isinstance(term, Span):
            span, term = term, value_of(-0.0 if term.low == 0 else term.low, type_)
            slack += abs(span.high - float(term)) + abs(span.low - float(term))
        if math.isfinite(number := float(term)):
            magnitude, grain = magnitude + abs(number), min(grain, _grain(number))
        sign = sign if self.count else math.copysign(1, number)
        return type(self)(self.value + term, self.narrowest, self.count + 1, slack, (magnitude, grain, sign))

    def settled(self) -> Value:
        limits, (magnitude, grain, sign) = format_of(self.narrowest), self.facts
        reach = magnitude + self.slack
        if not reach * (1 + self.relative_error()) < limits.largest:
            return ANYTHING
        if not math.isfinite(self.value):
            return self.value
        if not self.slack and magnitude * limits.epsilon < 2 * grain and grain >= limits.smallest:
            # A sum that starts from 0.0 cannot reach -0.0; one that starts from -0.0 keeps it only in some orders.
            return EITHER_ZERO if self.value == 0 and sign < 0 else self.value
        return around(self.value, self.relative_error() * reach + self.slack + self.count * limits.smallest)


class Product(Tally):
    """`facts` are how far the factors above 1 grow it, those below shrink it, and the product of their odd parts.

    `slack` is relative.
    """

    __slots__ = ()

    @classmethod
    def empty(cls, type_: ir.Type) -> Self:
        return cls(value_of(1.0, type_), type_, 0, 0.0, (1.0, 1.0, 1.0))

    def extended(self, operand: Value, type_: ir.Type) -> Self:
        factor, slack, (grown, shrunk, odd) = settled(operand), self.slack, self.facts
        if isinstance(factor, Span):
            nearest = min(abs(factor.low), abs(factor.high)) if factor.low * factor.high > 0 else 0.0
            spread = (factor.high - factor.low) / nearest + format_of(type_).epsilon if nearest else math.inf
            factor, slack = value_of(factor.low, type_), (1 + slack) * (1 + spread) - 1
        if factor and math.isfinite(size := abs(float(factor))):
            grown, shrunk, odd = grown * max(size, 1), shrunk * min(size, 1), odd * _odd_part(size)
        return type(self)(self.value * factor, self.narrowest, self.count + 1, slack, (grown, shrunk, odd))

    def settled(self) -> Value:
        limits, (grown, shrunk, odd) = format_of(self.narrowest), self.facts
        error = (1 + self.relative_error()) * (1 + self.slack) - 1
        if not (grown * (1 + error) < limits.largest and shrunk / (1 + error) > limits.smallest_normal):
            return ANYTHING
        if not self.value or not math.isfinite(self.value) or (not self.slack and odd * limits.epsilon < 2):
            return self.value
        return around(self.value, 2 * error * abs(float(self.value)))
