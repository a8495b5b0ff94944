"""Undoes the flattening of two loops into one, which people write for `prange` to share both.

for at in range(R * C):                        for row in range(R):
    out[at // C, at % C] = x[at]      ->           for column in range(C):
                                                       out[row, column] = x[row * C + column]
"""

from dataclasses import replace

from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import Expr, Op, Opcode, build
from lanewise.ir import walk as expressions
from lanewise.specializer.code.builder import Builder
from lanewise.specializer.code.tree import Allocate, Block, Jump, Loop, Statement, mapped, walk


def as_nests(builder: Builder, block: Block) -> Block:
    for statement in block:
        for inner in statement.blocks:
            inner[:] = as_nests(builder, inner)
    return [_nest(builder, each) if isinstance(each, Loop) else each for each in block]


def _nest(builder: Builder, loop: Loop) -> Loop:
    var, inside = loop.var, list(walk(loop.body))
    if var is None or loop.header[::2] != (build.ZERO, build.ONE) or not builder.is_plain(loop.header[1]):
        return loop
    parts = expressions.subexpressions(*(operand for statement in inside for operand in statement.operands))
    quotients = (part for part in parts if isinstance(part, Op) and part.code is Opcode.FLOORDIV)
    width = next((part.args[1] for part in quotients if part.args[0] == var), None)
    if width is None or any(isinstance(each, Jump) and each.keyword == "break" for each in inside):
        return loop
    if any(isinstance(each, Allocate) and var in expressions.variables(*each.operands) for each in inside):
        return loop
    height = Polynomial.of(loop.header[1]).split(width)
    if not height or height[1].terms or not height[0].terms or not builder.ranges.is_natural(width):
        return loop
    headers = [(build.ZERO, extent, build.ONE) for extent in (height[0].expr(), width)]
    row, column = (builder.counter(builder.hints[var.name], *header) for header in headers)
    whole = build.add(build.mul(row, width), column)
    values: dict[Expr, Expr] = {
        var: whole,
        build.floordiv(whole, width): row,
        build.op(Opcode.MOD, whole, width): column,
    }

    def copy(statement: Statement) -> Block:
        return [mapped(statement, lambda part: values.get(part, part), copy)]

    body = [made for statement in loop.body for made in copy(statement)]
    return replace(loop, var=row, header=headers[0], body=[replace(loop, var=column, header=headers[1], body=body)])
