"""Writes out the loops over a point or a pixel, and keeps small arrays in variables.

    r = zeros(f64, 3)                           r0 = p[i, 0] - p[j, 0]
    for k in range(3):                 ->       r1 = p[i, 1] - p[j, 1]
        r[k] = p[i, k] - p[j, k]                r2 = p[i, 2] - p[j, 2]

The loop around them can then take the lanes, and the threads too if the array was made ahead of it.
"""

from collections.abc import Iterator
from itertools import product

from lanewise.ir import Buffer, Const, Expr, Intrinsic, Load, Var, build
from lanewise.ir import walk as expressions
from lanewise.ir.folding import folded_once
from lanewise.specializer.code.builder import Builder
from lanewise.specializer.code.printer import INDEX, used_buffers
from lanewise.specializer.code.tree import Allocate, Assign, Block, Check, If, Jump, Loop, Statement, mapped, walk

_MOST_COPIES, _MOST_STATEMENTS, _MOST_ELEMENTS = 4, 48, 16


def in_variables(builder: Builder, block: Block) -> Block:
    used = used_buffers(block)
    made = (each for each in walk(block) if isinstance(each, Allocate) and each.flat not in used)
    small = {each.buffer for each in made if each.buffer in used and _size(each.buffer) <= _MOST_ELEMENTS}
    block = _unrolled(block, small, is_alone=False)
    small -= {load.buffer for load in _loads(block) if not _is_fixed(load)}
    names: dict[Expr, Var] = {
        cell: builder.slot(builder.hints[buffer.name], buffer.dtype)
        for each in walk(block)
        if isinstance(each, Allocate) and (buffer := each.buffer) in small
        for cell in _cells(buffer)
    }

    def held(statement: Statement) -> Block:
        if isinstance(statement, Allocate) and statement.buffer in small:
            return [Assign(statement.place, names[x], build.const(0, x.type)) for x in _cells(statement.buffer)]
        return [mapped(statement, lambda part: names.get(part, part) if isinstance(part, Load) else part, held)]

    return [made for statement in block for made in held(statement)] if small else block


def _size(buffer: Buffer) -> float:
    is_known = all(isinstance(extent, Const) for extent in buffer.shape)
    return (is_known and build.integer_value(build.product(buffer.shape))) or float("inf")


def _cells(buffer: Buffer) -> Iterator[Load]:
    places = product(*(range(build.integer_value(extent) or 0) for extent in buffer.shape))
    return (build.load(buffer, *map(build.const, place)) for place in places)


def _loads(block: Block) -> list[Load]:
    return expressions.loads(*(operand for statement in walk(block) for operand in statement.operands))


def _is_fixed(load: Load) -> bool:
    return all(isinstance(index, Const) for index in load.indices) and not _is_outside(load)


def _is_outside(load: Load) -> bool:
    pairs = zip(map(build.integer_value, load.indices), map(build.integer_value, load.buffer.shape), strict=True)
    return any(at is not None and (at < 0 or (extent is not None and at >= extent)) for at, extent in pairs)


def _unrolled(block: Block, small: set[Buffer], is_alone: bool) -> Block:
    """A loop that `is_alone` in another stays, as the compiler has better uses for a whole nest."""
    result: Block = []
    for statement in block:
        for inner in statement.blocks:
            inner[:] = _unrolled(inner, small, isinstance(statement, Loop) and len(inner) == 1)
        is_wanted = isinstance(statement, Loop) and not (is_alone and small.isdisjoint(used_buffers([statement])))
        copies = _copies(statement) if isinstance(statement, Loop) and is_wanted else None
        result += [statement] if copies is None else copies
    return result


def _copies(loop: Loop) -> Block | None:
    bounds = [each for bound in loop.header if (each := build.integer_value(bound)) is not None]
    if loop.var is None or len(bounds) < 3 or not range(*bounds) or range(*bounds)[_MOST_COPIES:]:
        return None
    values, inside = range(*bounds), list(walk(loop.body))
    if len(values) * len(inside) > _MOST_STATEMENTS or any(isinstance(x, Loop | Jump | Allocate) for x in inside):
        return None
    copies = [made for value in values for made in _at(loop.body, loop.var, build.const(value))]
    # Data may keep a call from such an element, but the compiler would refuse it.
    return None if any(map(_is_outside, _loads(copies))) else copies


def _at(block: Block, var: Var, value: Expr) -> Block:
    def settled(part: Expr) -> Expr:
        match part:
            case Intrinsic(name, (Const() as index, extent)) if name == INDEX:
                return build.add(extent, index) if (build.integer_value(index) or 0) < 0 else index
        return value if part == var else folded_once(part)

    def copy(statement: Statement) -> Block:
        match made := mapped(statement, settled, copy):
            case If(_, Const(is_taken), then, otherwise):
                return then if is_taken else otherwise
            case Check(_, build.TRUE):
                return []
        return [made]

    return [made for statement in block for made in copy(statement)]
