"""Arithmetic on values that the language pins down only to a range.

Rounding keeps order, so an operation's own results at the ends of its operands' ranges bound all of its results.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple, NoReturn

import ml_dtypes

from lanewise import ir
from lanewise.interpreter.numbers import Operation, Value, dtype_of, value_of
from lanewise.ir import Opcode


class Undecided(Exception):
    """The language allows more than one way on from here, so there is no one result to compare with."""


class Format(NamedTuple):
    """The limits of a float type."""

    epsilon: float
    largest: float
    smallest_normal: float
    smallest: float


@cache
def format_of(type_: ir.Type) -> Format:
    info = ml_dtypes.finfo(dtype_of(type_))  # type: ignore[no-untyped-call]
    return Format(*map(float, (info.eps, info.max, info.smallest_normal, info.smallest_subnormal)))


class Uncertain:
    """A value that may be one of several. Steering the kernel with it raises Undecided."""

    __slots__ = ()

    def settled(self) -> Value:
        """A Span, or the value itself if there is only one."""
        return self

    def _undecided(self, *_: object) -> NoReturn:
        raise Undecided("a branch, bound or subscript depends on rounding that the language leaves open")

    __bool__ = __index__ = __lt__ = __le__ = __gt__ = __ge__ = _undecided


@dataclass(frozen=True, slots=True)
class Span(Uncertain):
    """Any value from `low` to `high`, with a zero of either sign."""

    low: float
    high: float

    def holds(self, value: float) -> bool:
        return self == ANYTHING or self.low <= value <= self.high

    def __str__(self) -> str:
        return f"between {self.low} and {self.high}"


ANYTHING = Span(-math.inf, math.inf)  # NaN included
EITHER_ZERO = Span(-0.0, 0.0)


def settled(value: Value) -> Value:
    return value.settled() if isinstance(value, Uncertain) else value


def around(value: Value, radius: float) -> Span:
    return Span(float(value) - radius, float(value) + radius) if math.isfinite(radius) else ANYTHING


def within_ulps(value: Value, ulps: float, type_: ir.Type) -> Value:
    if not math.isfinite(value):
        return value
    limits = format_of(type_)
    spacing = math.ldexp(limits.epsilon, math.frexp(value)[1] - 1) if value else 0.0
    return around(value, ulps * max(spacing, limits.smallest))


def hull(values: Sequence[Value]) -> Value:
    """The least that holds all of these values and spans."""
    if not any(isinstance(value, Span) for value in values) and len(set(map(_spelling, values))) == 1:
        return values[0]
    ends = [end for value in values for end in _ends(value)]
    return ANYTHING if any(end != end for end in ends) else Span(min(ends), max(ends))


def _spelling(value: Value) -> str:
    return repr(_ends(value)[0])  # tells the zeros apart, and makes NaN equal to itself


def _ends(value: Value) -> tuple[float, float]:
    if isinstance(value, Span):
        return value.low, value.high
    number = value if isinstance(value, int) else float(value)
    return number, number


def _corners(value: Value, type_: ir.Type) -> Iterable[Value]:
    """The ends of a span, and zero, where a function such as `abs`, `cosh` or a quotient turns."""
    if not isinstance(value, Span):
        return (value,)
    zeros = (-0.0, 0.0) if type_.is_float and value.low <= 0 <= value.high else ()
    return [value_of(corner, type_) for corner in (value.low, value.high, *zeros)]


def lifted(function: Operation, code: Opcode, operand: ir.Type, result: ir.Type) -> Operation:
    """Extends an operation on values to uncertain operands."""

    def apply(*args: Value) -> Value:
        for arg in args:
            if isinstance(arg, Uncertain):
                return _bounded(function, code, operand, result, [settled(one) for one in args])
        return function(*args)

    return apply


def _bounded(function: Operation, code: Opcode, operand: ir.Type, result: ir.Type, args: list[Value]) -> Value:
    if not any(isinstance(arg, Span) for arg in args):
        return function(*args)
    if any(isinstance(arg, Span) and arg == ANYTHING for arg in args) or not _is_monotonic(code, operand, result, args):
        return ANYTHING
    bound = hull([function(*corner) for corner in product(*(_corners(arg, operand) for arg in args))])
    if code not in (Opcode.SIN, Opcode.COS):
        return bound
    # Neither is steeper than 1, so between the corners it strays by less than their distance.
    low, high = _ends(bound)
    stray = args[0].high - args[0].low
    return Span(low - stray, high + stray) if math.isfinite(low + high + stray) else ANYTHING


def _is_monotonic(code: Opcode, operand: ir.Type, result: ir.Type, args: list[Value]) -> bool:
    """Whether the corners show the whole range of results."""
    if code in (Opcode.EQ, Opcode.NE):
        (low, high), (other_low, other_high) = map(_ends, args)
        return high < other_low or other_high < low or low == high == other_low == other_high
    if not operand.is_float:  # integers wrap
        return code in ir.COMPARISONS or (code is Opcode.CAST and result.is_float)
    if code is Opcode.POW:
        return not isinstance(args[1], Span) or _ends(args[0])[0] > 0
    if code is Opcode.TAN:  # it falls only across a pole, and they are pi apart
        low, high = _ends(args[0])
        return high - low < 1 and math.tan(low) <= math.tan(high)
    return code not in (Opcode.FLOORDIV, Opcode.MOD, Opcode.FMOD, Opcode.BITCAST)
