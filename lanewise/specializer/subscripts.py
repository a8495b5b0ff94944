"""Decides which subscripts that may be negative are written to count from the end.

The others keep the plain form that the compiler can analyse. If one is negative, the call fails and a careful kernel
makes it again. That is sound only as long as no argument has been written.
"""

from collections.abc import Callable, Iterator

from lanewise.ir import BOOL, COMPARISONS, I64, Const, Expr, Intrinsic, Op, Opcode, Select, Var, walk
from lanewise.specializer.code import tree
from lanewise.specializer.code.printer import INDEX
from lanewise.specializer.code.tree import Block, If, Jump, Loop
from lanewise.specializer.host.arguments import Arguments

_AFFINE = {Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.NEG, Opcode.MIN, Opcode.MAX, Opcode.FLOORDIV}
_LOGICAL = {*COMPARISONS, Opcode.AND, Opcode.OR, Opcode.NOT}


def wrapping(arguments: Arguments, body: Block) -> Callable[[Expr], bool]:
    if arguments.builder.is_careful or not arguments.are_written:
        return lambda _: arguments.builder.is_careful
    return set(_checked_late(arguments, body, is_guarded=False)).__contains__


def _checked_late(arguments: Arguments, block: Block, is_guarded: bool) -> Iterator[Expr]:
    """Those that data decides, or decides whether to use. The rest are checked before the first store."""

    def within(expr: Expr, is_guarded: bool) -> Iterator[Expr]:
        is_index = isinstance(expr, Intrinsic) and expr.name == INDEX
        if is_index and (is_guarded or not _is_known(arguments, walk.operands(expr)[0])):
            yield walk.operands(expr)[0]
        for at, operand in enumerate(walk.operands(expr)):
            is_chosen = at > 0 and isinstance(expr, Select) and not _is_known(arguments, expr.condition)
            yield from within(operand, is_guarded or is_chosen)

    for statement in block:
        for operand in statement.operands:
            yield from within(operand, is_guarded)
        is_known = all(_is_known(arguments, operand) for operand in statement.operands)
        jumps = [each.keyword for each in tree.walk([statement]) if isinstance(each, Jump)]
        if isinstance(statement, Loop):
            is_known = is_known and statement.var is not None and "break" not in jumps
        for inner in statement.blocks:
            yield from _checked_late(arguments, inner, is_guarded or not is_known)
        is_guarded |= isinstance(statement, If) and bool(jumps) and not _has_known_tests(arguments, statement)


def _has_known_tests(arguments: Arguments, branch: If) -> bool:
    return all(_is_known(arguments, each.condition) for each in tree.walk([branch]) if isinstance(each, If))


def _is_known(arguments: Arguments, expr: Expr) -> bool:
    """Whether the sizes, the integer arguments and the loops' variables decide it."""
    ranges = arguments.builder.ranges

    def holds(part: Expr) -> bool:
        if isinstance(part, Var):
            bounds = ranges.bounds.get(part)
            return all(_is_known(arguments, bound) for bound in bounds) if bounds else part in arguments.integers
        return isinstance(part, Const | Select) or (isinstance(part, Op) and part.code in _AFFINE | _LOGICAL)

    return all(part.type in (I64, BOOL) and holds(part) for part in walk.subexpressions(ranges.expanded(expr)))
