"""A product with so few rows or columns that packing would cost more than the sums: it reads its operands in place."""

from collections.abc import Callable
from dataclasses import replace

from lanewise.analysis.access import stride
from lanewise.analysis.contraction import Contraction
from lanewise.analysis.reductions import Reduction
from lanewise.ir import Assign, Buffer, Expr, For, Opcode, Store, Var, build, walk
from lanewise.vector.code import Code, prefetch, trips

_FEW = 3
_AHEAD = 4

Vectorize = Callable[[For, list[Reduction]], None]


def _runs_along(operand: Expr, var: Var) -> bool:
    return all(stride(load, var) in (build.ZERO, build.ONE) for load in walk.loads(operand))


def is_thin(parts: Contraction) -> Expr:
    """The condition at the call. It is false where the operands do not lie so that vectors can read them."""
    if _runs_along(parts.right, parts.columns.var):
        return build.le(trips(parts.rows), _FEW)
    if all(_runs_along(operand, parts.depth.var) for operand in (parts.left, parts.right)):
        return build.any_of(build.le(trips(loop), _FEW) for loop in (parts.rows, parts.columns))
    return build.FALSE


def multiply_add(a: Expr, b: Expr, total: Expr) -> Expr:
    return build.op(Opcode.MULADD, a, b, total) if total.type.is_float else build.add(total, build.mul(a, b))


def thin_sums(code: Code, parts: Contraction, strip: Buffer, vectorize: Vectorize) -> None:
    """Fills `strip` with the sums over the ranges that the contraction's loops have."""
    rows, columns, depth = parts.rows, parts.columns, parts.depth
    place = tuple(build.sub(loop.var, loop.start) for loop in (rows, columns))
    zero = build.const(-0.0, strip.dtype)
    if _runs_along(parts.right, columns.var):
        with code.loop(rows.var, rows.start, rows.stop):
            vectorize(replace(columns, body=(Store(strip, place, zero),)), [])
        with code.loop(depth.var, depth.start, depth.stop), code.loop(rows.var, rows.start, rows.stop):
            later = {depth.var: build.add(depth.var, _AHEAD)}
            hints = (hint for load in dict.fromkeys(walk.loads(parts.right)) for hint in prefetch(load, later))
            total = multiply_add(code.let("left", parts.left), parts.right, build.load(strip, *place))
            vectorize(replace(columns, body=(*hints, Store(strip, place, total))), [])
        return
    with code.loop(columns.var, columns.start, columns.stop), code.loop(rows.var, rows.start, rows.stop):
        total = code.variable("sum", zero)
        update = Assign(total, multiply_add(parts.left, parts.right, total))
        vectorize(replace(depth, body=(update,)), [Reduction("sum", total, (update,))])
        code.emit(Store(strip, place, total))
