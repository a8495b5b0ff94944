"""Matrix instructions, as rows of a device's table, and which of them can take a product's factors."""

from collections.abc import Iterable
from typing import NamedTuple

from lanewise import ir
from lanewise.analysis.contraction import Contraction
from lanewise.frontend.intervals import interval
from lanewise.ir import Opcode, build

_LARGEST_EXACT = {ir.F16: 2048, ir.BF16: 256}  # every integer up to this has a value of the type


class MatrixInstruction(NamedTuple):
    """A sub-group adds a `rows` x `depth` matrix of `left`, times a `depth` x `columns` one of `right`, to sums."""

    name: str  # as the dialect spells it
    left: ir.Type
    right: ir.Type
    sum: ir.Type
    rows: int
    columns: int
    depth: int
    rounds: bool = False  # it drops bits of its factors, which only `fast` math allows


class Match(NamedTuple):
    """`left` and `right` are the product's factors, in the instruction's types."""

    instruction: MatrixInstruction
    left: ir.Expr
    right: ir.Expr


def matching(product: Contraction, table: Iterable[MatrixInstruction], may_round: bool) -> Match | None:
    """The first row that gives the product's terms."""
    total = product.accumulator.type
    for row in table:
        # Integers wrap, so an instruction's few terms may be summed at any width that holds them.
        if (row.sum == total or (row.sum.is_integer and total.is_integer)) and (may_round or not row.rounds):
            left, right = _narrowed(product.left, row.left), _narrowed(product.right, row.right)
            if left and right:
                return Match(row, left, right)
    return None


def _narrowed(value: ir.Expr, type_: ir.Type) -> ir.Expr | None:
    """The same number as a `type_`, if that always holds it. Integers need be the same only as far as the sum wraps."""
    match value:
        case _ if value.type == type_:
            return value
        case ir.Op(Opcode.CAST, (inner,)) if inner.type.is_storage and value.type == ir.F32:
            return inner if inner.type == type_ else None
        case ir.Op(Opcode.CAST, (inner,)) if not inner.type.is_float and value.type == ir.F32 and type_.is_storage:
            fits = max(map(abs, interval(inner, {}))) <= _LARGEST_EXACT[type_]
            return build.cast(value, type_) if fits else None
        case _ if not (value.type.is_integer and type_.is_integer):
            return None
        case ir.Op(Opcode.CAST, (inner,)) if inner.type.is_integer and interval(inner, {}).fits(type_):
            return build.cast(inner, type_)
    return build.cast(value, type_) if interval(value, {}).fits(type_) else None
