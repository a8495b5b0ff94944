"""The dot products of 32-bit words: what each takes its words for, and the arithmetic that makes and parts a word."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

from lanewise.ir import BF16, I8, I16, U8, U32, Expr, Op, Opcode, Type, build

WORD = U32


class Operands(NamedTuple):
    """The types of the elements in the left word and in the right."""

    left: Type
    right: Type

    @property
    def group(self) -> int:
        """How many elements a word holds."""
        return WORD.bits // self.left.bits


DOTS = {
    Opcode.DOT_U8_I8: Operands(U8, I8),
    Opcode.DOT_U8_I8_SMALL: Operands(U8, I8),
    Opcode.DOT_I8: Operands(I8, I8),
    Opcode.DOT_U8: Operands(U8, U8),
    Opcode.DOT_I16: Operands(I16, I16),
    Opcode.DOT_BF16: Operands(BF16, BF16),
    Opcode.DISTANCE_U8: Operands(U8, U8),
}


def word(elements: Sequence[Expr]) -> Expr:
    """Of unsigned elements."""
    return Op(Opcode.WORD, tuple(elements), WORD.widened(elements[0].type.lanes))


def by_shifts(elements: Sequence[Expr]) -> Expr:
    """The same without the operation `WORD`."""
    first, *others = (build.cast(each, WORD) for each in elements)
    shifted = (build.binary(Opcode.SHL, each, at * elements[0].type.bits) for at, each in enumerate(others, 1))
    return reduce(partial(build.op, Opcode.OR), shifted, first)


def bitcast(value: Expr, element: Type) -> Expr:
    """A vector gets as many lanes as its bits fill."""
    type_ = element.widened(value.type.lanes * value.type.bits // element.bits)
    return value if value.type == type_ else Op(Opcode.BITCAST, (value,), type_)
