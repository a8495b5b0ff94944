"""Which outputs may differ between two schedules, because they follow from something that `math` leaves open."""

from typing import NamedTuple

from lanewise import ir
from lanewise.ir import Opcode, walk
from lanewise.options import MathMode
from lanewise.verify.freedoms import Freedom, marked
from lanewise.verify.spans import format_of

_JUMPS = (
    *(Opcode.FLOOR, Opcode.CEIL, Opcode.ROUND, Opcode.TRUNC, Opcode.FLOORDIV, Opcode.MOD, Opcode.FMOD),
    *(Opcode.SIGN, Opcode.COPYSIGN, Opcode.TAN, Opcode.ATAN2),
)


class Leeway(NamedTuple):
    buffers: frozenset[str]
    epsilon: float  # of the narrowest type in which the rounding is open
    narrowed: float  # the epsilon of the narrowest type that such a value is cast to
    can_jump: bool  # such a value is compared or made whole, so that its last bit can change an output by any amount


def leeway_of(kernel: ir.Kernel, math: MathMode) -> Leeway:
    """Takes no account of the order of statements, which can only make a comparison looser."""
    body = marked(kernel.body, math)
    helpers = {helper: marked(helper.body, math) for helper in walk.callees(kernel.body) if not helper.builtin}
    every = [*body, *(stmt for block in helpers.values() for stmt in block)]
    reached: set[ir.Var | ir.Buffer | ir.Function] = set()

    def is_open(*exprs: ir.Expr) -> bool:
        return any(_is_free(part) or _origin(part) in reached for part in walk.subexpressions(*exprs))

    known = -1
    while known < len(reached):
        known = len(reached)
        for owner, block in ((None, body), *helpers.items()):
            for stmt in walk.statements(block):
                if is_open(*walk.operands(stmt)):
                    reached.update([stmt.buffer.root] if isinstance(stmt, ir.Store) else walk.writes(stmt))
                    reached.update([owner] if owner and isinstance(stmt, ir.Return) else [])
        for call in walk.expressions(every):
            if isinstance(call, ir.Call):
                reached.update(param for param, arg in zip(call.callee.params, call.args, strict=True) if is_open(arg))
    parts = walk.expressions(every)
    can_jump = any(_jumps(part) and is_open(part) for part in parts)
    stored = walk.stored_in(body)
    return Leeway(
        frozenset(each.name for each in kernel.buffers if each in stored and (can_jump or each in reached)),
        max((_epsilon(part.type) for part in parts if _is_free(part)), default=0.0),
        max((format_of(part.type).epsilon for part in parts if part.type.is_float and is_open(part)), default=0.0),
        can_jump,
    )


def _is_free(expr: ir.Expr) -> bool:
    """An extreme is open only in the sign of a zero, which no comparison here heeds."""
    return isinstance(expr, ir.Intrinsic) and expr.name in set(Freedom) - {Freedom.EXTREME}


def _origin(expr: ir.Expr) -> object:
    if isinstance(expr, ir.Load):
        return expr.buffer.root
    return expr.callee if isinstance(expr, ir.Call) else expr if isinstance(expr, ir.Var) else None


def _jumps(expr: ir.Expr) -> bool:
    return isinstance(expr, ir.Op) and (expr.code in _JUMPS or not expr.type.is_float)


def _epsilon(type_: ir.Type) -> float:
    return format_of(ir.F32 if type_.is_storage else type_).epsilon  # storage types are summed in f32
