"""Tidies the loops that stay scalar, where every instruction counts and LLVM's optimizer is not run."""

from dataclasses import replace

from lanewise.analysis.ranges import orderings
from lanewise.cpu.peephole.loads import with_shared_loads
from lanewise.cpu.vectorize.branches import with_merged_arms
from lanewise.ir import (
    Assign,
    Block,
    Check,
    Const,
    Expr,
    For,
    If,
    Op,
    Opcode,
    Region,
    Select,
    Stmt,
    Var,
    While,
    build,
    walk,
)
from lanewise.ir.builder import Code
from lanewise.passes.multiply_add import fast_math
from lanewise.program import Program


def run(program: Program) -> Program:
    code = Code("c")

    def tidied(stmt: Stmt) -> Stmt:
        if isinstance(stmt, For | While) and _is_scalar(stmt.body):
            body = _with_range_tests(with_shared_loads(code, stmt.body, program.in_place))
            body = with_merged_arms(_with_common_checks(body))
            if program.options.math == "fast":
                body = fast_math(body, walk.assigned_in((stmt,)).keys())
            return replace(stmt, body=_with_short_chains(body))
        return walk.map_blocks(stmt, lambda inner: tuple(map(tidied, inner)))

    kernel = replace(program.kernel, body=tuple(map(tidied, program.kernel.body)))
    return replace(program, kernel=kernel, known_facts=None)


def _is_scalar(body: Block) -> bool:
    has_regions = any(isinstance(stmt, Region) for stmt in walk.statements(body))
    return not has_regions and all(part.type.lanes == 1 for part in walk.expressions(body))


def _with_common_checks(block: Block) -> Block:
    """A check that both arms start with goes ahead of them. What is left can often do without a jump."""
    result: list[Stmt] = []
    for stmt in block:
        match stmt := walk.map_blocks(stmt, _with_common_checks):
            case If(_, (Check() as one, *then), (Check() as other, *otherwise)) if _is_same(one, other):
                result += one, replace(stmt, then=tuple(then), otherwise=tuple(otherwise))
            case _:
                result.append(stmt)
    return tuple(result)


def _is_same(a: Check, b: Check) -> bool:
    return (a.condition, a.status) == (b.condition, b.status)


def _with_range_tests(body: Block) -> Block:
    """0 <= i and i < n      ->      u64(i) < u64(max(n, 0))"""

    def merged(expr: Expr) -> Expr:
        match expr:
            case Select(Select(before, a, Const(False)), b, Const(False)) if test := _range_test(a, b, True):
                return build.select(before, test, build.FALSE)
            case Select(Select(before, Const(True), a), Const(True), b) if test := _range_test(a, b, False):
                return build.select(before, build.TRUE, test)
            case Select(a, b, Const(False)):
                return _range_test(a, b, True) or expr
            case Select(a, Const(True), b):
                return _range_test(a, b, False) or expr
        return expr

    has_branches = any(isinstance(stmt, If) for stmt in walk.statements(body))
    return walk.rewrite_block(body, merged) if has_branches else body


def _range_test(a: Expr, b: Expr, is_inside: bool) -> Expr | None:
    """For `a and b`, or unless `is_inside`, for `a or b`."""
    if not isinstance(a, Op) or not isinstance(b, Op) or Opcode.NOT in (a.code, b.code):
        return None
    match sorted([*orderings(a, is_inside), *orderings(b, is_inside)], key=lambda fact: fact[2]):
        case [(index, build.ZERO, False), (same, end, True)] if index == same and not walk.loads(index, end):
            test = build.within(index, build.maximum(end, 0))
            return test if is_inside else build.negation(test)
    return None


def _with_short_chains(block: Block) -> Block:
    """best = min(min(best + 1, a), b)      ->      best = min(min(a, b), best + 1)"""

    def statement(stmt: Stmt) -> Stmt:
        match stmt:
            case Assign(target, Op(Opcode.MIN | Opcode.MAX as code) as value) if value.type.is_integer:
                return replace(stmt, value=_waiting_last(value, code, target))
        return walk.map_blocks(stmt, _with_short_chains)

    return tuple(map(statement, block))


def _waiting_last(value: Expr, code: Opcode, carried: Var) -> Expr:
    def terms(expr: Expr) -> list[Expr]:
        is_link = isinstance(expr, Op) and expr.code is code
        return [term for each in walk.operands(expr) for term in terms(each)] if is_link else [expr]

    if carried not in walk.variables(value):
        return value
    result, *others = sorted(terms(value), key=lambda term: carried in walk.variables(term))
    for term in others:
        result = build.op(code, result, term)
    return result
