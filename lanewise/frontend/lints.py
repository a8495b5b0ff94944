"""Warnings about likely mistakes within one function."""

import ast
from collections.abc import Iterator, Mapping

from lanewise.errors import Diagnostic
from lanewise.frontend import orderings
from lanewise.frontend.intervals import interval
from lanewise.frontend.orderings import Facts
from lanewise.frontend.scope import Scope
from lanewise.ir import Block, Expr, Loc, Op, Opcode, walk


def warnings(node: ast.FunctionDef, scope: Scope) -> list[Diagnostic]:
    found = list(_unused_parameters(node, scope))
    if scope.arithmetic.unsigned_differences:
        found += _UnsignedDifferences(scope.arithmetic.unsigned_differences).in_block(
            tuple(scope.builder.statements), ()
        )
    return found


def _unused_parameters(node: ast.FunctionDef, scope: Scope) -> Iterator[Diagnostic]:
    for argument in node.args.args:
        if argument.arg not in scope.survey.reads and not argument.arg.startswith("_"):
            message = f"`{argument.arg}` is never used; if that is meant, start its name with `_`"
            yield scope.source.diagnostic(argument, "unused-parameter", message)


class _UnsignedDifferences:
    """Finds those that neither their form nor a condition around them keeps from wrapping."""

    def __init__(self, written: Mapping[int, tuple[Expr, Loc]]) -> None:
        self.written = written

    def in_block(self, block: Block, facts: Facts) -> Iterator[Diagnostic]:
        for stmt, known in orderings.along(block, facts):
            for expr in walk.operands(stmt):
                yield from self._in_expression(expr, known)
            for nested in orderings.within(stmt, known):
                yield from self.in_block(*nested)

    def _in_expression(self, expr: Expr, facts: Facts) -> Iterator[Diagnostic]:
        if isinstance(expr, Op) and id(expr) in self.written and not _at_least(expr.args[0], expr.args[1], facts):
            line, column, text = self.written[id(expr)][1]
            message = f"`{text}` is {expr.type}, so it wraps instead of going below 0; cast to a signed type first"
            yield Diagnostic(line, column, "unsigned-subtraction", message)
        for operand in orderings.operands(expr, facts):
            yield from self._in_expression(*operand)


def _at_least(a: Expr, b: Expr, facts: Facts) -> bool:
    lowest = max(interval(each, {}).low for each in (a, *(low for high, low in facts if high == a)))
    highest = min(interval(each, {}).high for each in (b, *(high for high, low in facts if low == b)))
    smaller_than_a, larger_than_b = [a], [b]
    if isinstance(a, Op) and a.code in (Opcode.MAX, Opcode.OR):
        smaller_than_a += a.args
    if isinstance(b, Op) and b.code in (Opcode.MIN, Opcode.AND):
        larger_than_b += b.args
    elif isinstance(b, Op) and b.code in (Opcode.MOD, Opcode.FLOORDIV, Opcode.SHR):
        larger_than_b.append(b.args[0])
    return lowest >= highest or (a, b) in facts or any(part in smaller_than_a for part in larger_than_b)
