"""The size of code, which decides whether copies of it are worth their compile time."""

from lanewise import ir
from lanewise.ir import Opcode, walk

_LARGEST_UNROLLED = 1200  # by `weight`; copies of a larger body would take long to compile and gain little
_LIBRARY_WEIGHT = 20


def weight(block: ir.Block, known: dict[ir.Function, int] | None = None) -> int:
    """Roughly the size of a block once its helpers are inlined."""
    known, total = {} if known is None else known, 0
    for expr in walk.expressions(block):
        if isinstance(expr, ir.Call) and expr.callee not in known:
            known[expr.callee] = weight(expr.callee.body, known)
        costly = isinstance(expr, ir.Op) and (expr.code in ir.APPROXIMATE or expr.code is Opcode.POW)
        total += known[expr.callee] if isinstance(expr, ir.Call) else _LIBRARY_WEIGHT if costly else 1
    return total


def is_large(block: ir.Block) -> bool:
    return weight(block) > _LARGEST_UNROLLED
