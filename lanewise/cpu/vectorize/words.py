"""Finds the words whose elements lie side by side, so that a vector of them is one run of memory."""

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.analysis.access import address
from lanewise.analysis.polynomial import Polynomial
from lanewise.cpu.vectorize.uniformity import Uniformity
from lanewise.ir import I64, Call, Const, Expr, Load, Op, Opcode, Select, walk


class Run(NamedTuple):
    """The `loads` of the first lane's first element. Where the later ones may be 0, there are only `length`."""

    loads: list[Load]
    length: Expr | None


def run_of(elements: Sequence[Expr], uniformity: Uniformity) -> Run | None:
    """If each element does what the first does, with the memory that follows that of the one before."""
    loads: dict[Load, None] = {}
    count, later = _unguarded(elements, uniformity)

    def are_alike(first: Expr, others: Sequence[Expr]) -> bool:
        if uniformity.is_uniform(first):
            return all(other == first for other in others)
        if isinstance(first, Load):
            loads[first], stride = None, uniformity.stride(first)
            gaps = [_gap(first, other) for other in others]
            return stride is not None and [*gaps, stride.constant] == list(range(1, len(elements) + 1))
        if isinstance(first, Select) or not isinstance(first, Op | Call) or {*map(_form, others)} != {_form(first)}:
            return False
        columns = zip(*map(walk.operands, (first, *others)), strict=True)
        return all(are_alike(operand, rest) for operand, *rest in columns)

    return Run(list(loads), count) if are_alike(elements[0], later) else None


def _unguarded(elements: Sequence[Expr], uniformity: Uniformity) -> tuple[Expr | None, Sequence[Expr]]:
    """The count, and the later elements without the tests against it that the step `dot` puts on them."""
    counts, later = dict[Polynomial, None](), list[Expr]()
    for place, element in enumerate(elements[1:], 1):
        match element:
            case Select(Op(Opcode.LT, (at, end)), value, Const(0)) if at.type == I64 and uniformity.is_uniform(end):
                if uniformity.slope(at) == Polynomial.of(len(elements)):
                    counts[Polynomial.of(end) - Polynomial.of(at) + place] = None
                    later.append(value)
    is_guarded = len(counts) == 1 and len(later) == len(elements) - 1
    return (next(iter(counts)).expr(), later) if is_guarded else (None, elements[1:])


def _gap(first: Load, other: Expr) -> int | None:
    is_same = isinstance(other, Load) and other.buffer is first.buffer
    return (address(other) - address(first)).constant if isinstance(other, Load) and is_same else None


def _form(expr: Expr) -> object:
    return expr.type, expr.code if isinstance(expr, Op) else expr.callee if isinstance(expr, Call) else None
