"""Arithmetic on a loop's iterations."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from lanewise.ir import Assign, Block, Call, Expr, For, Load, Op, Opcode, Stmt, Type, Var, While, build, walk

Fresh: TypeAlias = Callable[[str, Type], Var]

_ENDLESS = 1 << 62  # iterations that would take a century; rounding up a larger count could wrap


def round_down(value: Expr, multiple: int) -> Expr:
    """For a value that is not negative."""
    if multiple & (multiple - 1) == 0 and build.integer_value(value) is None:
        return build.binary(Opcode.AND, value, -multiple) if multiple > 1 else value
    return build.mul(build.quot(value, multiple), multiple)


def quotient(value: Expr, divisor: Expr | int) -> Expr:
    """Of a value that is not negative by a positive one."""
    known = divisor if isinstance(divisor, int) else build.integer_value(divisor)
    if known and known.bit_count() == 1 and build.integer_value(value) is None:
        return build.binary(Opcode.SHR, value, known.bit_length() - 1) if known > 1 else value
    return build.quot(value, divisor)


def is_positive(value: Expr) -> bool:
    """By its form: a constant, or a maximum with one."""
    least = value.args[1] if isinstance(value, Op) and value.code is Opcode.MAX else value
    return (build.integer_value(least) or 0) > 0


def remainder(value: Expr, divisor: Expr | int) -> Expr:
    return build.binary(Opcode.REM, value, divisor)


def ceil_div(value: Expr, divisor: int | Expr) -> Expr:
    return quotient(build.add(value, divisor - 1 if isinstance(divisor, int) else build.sub(divisor, 1)), divisor)


def advanced(loop: For, iterations: Expr) -> Expr:
    """The loop's variable after so many iterations."""
    return build.add(loop.start, build.mul(iterations, loop.step))


def trips(loop: For) -> Expr:
    if loop.length and loop.length[0] == loop.length[1]:
        return build.const(loop.length[0])
    if loop.length:
        match loop.step, loop.stop:
            case 1, Op(Opcode.ADD, (start, count)) if start == loop.start:
                return count
            case 1, stop:
                return build.sub(stop, loop.start)
            case step, Op(Opcode.ADD, (start, Op(Opcode.MUL, (count, by)))):
                if start == loop.start and by == build.const(step):
                    return count
    return build.trip_count(loop.start, loop.stop, loop.step)


def most_trips(loop: For | While) -> float:
    if isinstance(loop, While):
        return math.inf
    known = build.integer_value(trips(loop))
    return known if known is not None else loop.length[1] if loop.length else math.inf


def position(loop: For) -> Expr:
    """How many iterations have gone before."""
    done = build.sub(loop.var, loop.start) if loop.step > 0 else build.sub(loop.start, loop.var)
    return quotient(done, abs(loop.step))


def made_id(label: str, name: str) -> str:
    """The id of a loop that is made out of another."""
    return f"{label}@{name}"


def source_id(label: str) -> str:
    """The id of the author's loop that a loop was made out of; empty for one of the compiler's own."""
    return label.partition("@")[0]


def is_aside(loop: For) -> bool:
    """Whether it is a side loop or a copy, and so neither is nor holds the author's loop that it was made out of."""
    return all(each.label != source_id(loop.label) for each in walk.every_loop((loop,)))


def written_name(loop: For | While) -> str:
    """The variable of the author's loop, or `while`."""
    return source_id(loop.label).rpartition("/")[2].partition("#")[0]


def is_counted_while(loop: For | While) -> bool:
    return isinstance(loop, For) and written_name(loop) == "while"


def is_arithmetic(*exprs: Expr) -> bool:
    """Whether they can be evaluated anywhere. Away from its place, a load may fault and a helper may hang."""
    return not any(isinstance(part, Load | Call) for part in walk.subexpressions(*exprs))


def with_steady_bounds(loop: For, fresh: Fresh) -> tuple[Block, For]:
    """Assignments, and the loop with bounds that can be evaluated again in its body or after it."""
    changing, lead, bounds = walk.assigned_in(loop.body), list[Stmt](), list[Expr]()
    for bound in (loop.start, loop.stop):
        if not (is_arithmetic(bound) and walk.variables(bound).isdisjoint(changing)):
            lead.append(Assign(held := fresh("bound", bound.type), bound))
            bound = held
        bounds.append(bound)
    return tuple(lead), replace(loop, start=bounds[0], stop=bounds[1])


def with_countable_range(loop: For) -> For:
    """A range too long to count is cut to one that is only too long to finish. A `break` may end either."""
    start = build.integer_value(loop.start)
    if loop.step == 1 and start is not None and start >= 0:
        return loop
    runs = (build.lt if loop.step > 0 else build.gt)(loop.start, loop.stop)
    far = build.add(loop.start, _ENDLESS if loop.step > 0 else -_ENDLESS)
    return replace(loop, stop=build.select(build.all_of([runs, build.le(trips(loop), 0)]), far, loop.stop))


def strip_mined(loop: For, size: int, block: Var, shorter: Var | None = None) -> tuple[For, For]:
    """A loop over blocks of `size` iterations, with no body yet, and the loop over one. The bounds must be steady.

    With `shorter`, which is from 1 to `size`, they have that many. Blocks count from 0, so that nothing passes the end
    of i64 where the loop's bounds are near it.
    """
    total, most, each = trips(loop), most_trips(loop), shorter or build.const(size)
    known, done = build.integer_value(total), build.mul(block, each)
    is_even = known is not None and known % size == 0 and not shorter
    count = each if is_even else build.minimum(build.sub(total, done), each)
    start, longest = advanced(loop, done), max(int(min(size, most)), 1)
    inner = replace(loop, start=start, stop=build.add(start, build.mul(count, loop.step)), length=(1, longest))
    fewest = min(loop.length[0] if loop.length else known or 0, 1)
    length = (fewest, -(-int(most) // (1 if shorter else size))) if 0 < most < math.inf else None
    blocks = ceil_div(build.minimum(total, _ENDLESS) if most == math.inf else total, shorter or size)
    return For(block, build.ZERO, blocks, 1, (), "", loop.loc, length), inner
