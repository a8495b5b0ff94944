"""A loop that steps by more than 1 can pass the end of i64 on its way out, where no proof about its variable holds."""

from collections.abc import Collection

from lanewise.analysis.normalize import exits
from lanewise.ir import I64, Break, Const, Expr, For, Op, Select, Var, build, walk

_FAR = 1 << 62
# From nearer than `_FAR`, shorter steps than this would take days to reach the end.
_LONG_STEP = 1 << 14


def _is_near(bound: Expr, near: Collection[Var]) -> bool:
    """Whether it is made only of narrow integers, modest constants and variables that are known to be `near`."""
    if isinstance(bound, Const):
        return abs(build.integer_value(bound) or 0) < _FAR and not bound.type.is_float
    if bound.type.bits < 64 and not bound.type.is_float:
        return True
    return (
        all(_is_near(part, near) for part in walk.operands(bound)) if isinstance(bound, Op | Select) else bound in near
    )


def stays_near(loop: For, near: Collection[Var]) -> bool:
    return _is_near(loop.start, near) and (abs(loop.step) < _LONG_STEP or _is_near(loop.stop, near))


def stays_in_range(loop: For) -> Expr:
    """The condition that neither the loop's variable nor its length wraps."""
    if (size := abs(loop.step)) == 1:
        return build.TRUE
    low, high = (loop.start, loop.stop) if loop.step > 0 else (loop.stop, loop.start)
    has_room = build.le(high, I64.highest - size) if loop.step > 0 else build.ge(low, I64.lowest + size)
    excuses = [build.ge(low, high), build.all_of([has_room, build.gt(build.add(build.sub(high, low), size), size)])]
    if size < _LONG_STEP and exits(loop.body, Break):
        excuses.append(build.all_of([build.gt(loop.start, -_FAR), build.lt(loop.start, _FAR)]))
    return build.any_of(excuses)
