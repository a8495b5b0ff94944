from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

from lanewise.analysis.facts import Blocker
from lanewise.analysis.ranges import Ranges
from lanewise.ir import I32, I64, Assign, Block, Expr, For, If, Op, Opcode, Select, Stmt, Var, build, walk
from lanewise.program import Note, Program
from lanewise.schedule.budget import paying_for
from lanewise.schedule.editing import (
    calls_a_loop,
    code_for,
    find,
    named,
    require_steady_bounds,
    rewritten,
)
from lanewise.schedule.redo import redone_if_nan
from lanewise.schedule.step import Blocked, LoopId, Step, forbid, require

_LARGEST_INLINED = 100


@dataclass(frozen=True)
class Pad(Step):
    """Takes the branches out of a sum of products: where a term was left out, one of its factors is 0.

        for k:                                  for k:
            if c: s += x[k] * w[k]      ->          s += (x[k] if c else 0) * w[k]

    Zero times infinity is NaN, so a floating-point sum that comes out as NaN is made again as it was, in k@exact. So
    is one that starts at -0, which adding 0 would change. Legal if the loop only sums, and the other factor is in
    bounds whatever the condition.
    """

    loop: LoopId

    def rewrite(self, program: Program) -> Program:
        loop, facts, code = find(program, self.loop), program.facts, code_for(program)
        known, stmts = facts[loop.var], list(walk.statements(loop.body))
        forbid(known.blocker)
        sums = [each.var for each in known.reductions]
        writes = Counter(var for stmt in stmts for var in walk.writes(stmt) if var not in sums)
        is_plain = all(
            isinstance(stmt, Assign | For) or (isinstance(stmt, If) and not stmt.otherwise) for stmt in stmts
        )
        only_sums = is_plain and {each.kind for each in known.reductions} == {"sum"} and not calls_a_loop(loop.body)
        require(only_sums and set(writes.values()) <= {1}, "no-reduction", f"{named(loop)} does more than sum")
        require(any(isinstance(stmt, If) for stmt in stmts), "no-operand", f"{named(loop)} has no branch")
        require(len({var.type.is_float for var in sums}) == 1, "no-reduction", "it sums both integers and floats")
        for inner in walk.every_loop(loop.body):
            require_steady_bounds(inner, facts.memory(loop.var))
        padded = replace(loop, body=_padded(loop.body, sums, (), {}, facts.memory(loop.var).outside.inside(loop)))
        block: Block = (padded,)
        if sums[0].type.is_float:
            block = redone_if_nan(padded, loop, sums, code, also_if=build.any_of(map(_is_negative_zero, sums)))
        note = Note(loop.label, "pad", "zeros", "A term that a condition leaves out is added with a factor of 0")
        return rewritten(paying_for(program, (loop,), 1), loop, block, keeps_dependences=True).noting(note)


def _padded(
    block: Block, sums: Sequence[Var], guards: tuple[Expr, ...], values: dict[Var, Expr], ranges: Ranges
) -> Block:
    """`values` are those of the other variables, which are put in their place."""
    result: list[Stmt] = []
    for stmt in block:
        stmt = walk.map_expressions(stmt, lambda expr: walk.substitute(expr, values))
        require(len(walk.subexpressions(*walk.operands(stmt))) <= _LARGEST_INLINED, "too-large", "a term is too long")
        match stmt:
            case If(condition, then):
                result += _padded(then, sums, (*guards, condition), values, ranges)
            case For():
                result.append(replace(stmt, body=_padded(stmt.body, sums, guards, values, ranges.inside(stmt))))
            case Assign(target, value) if target not in sums:
                values[target] = value
            case Assign(target, value):
                result.append(replace(stmt, value=_with_zero(value, target, guards, ranges)) if guards else stmt)
    return tuple(result)


def _with_zero(update: Expr, total: Var, guards: Sequence[Expr], ranges: Ranges) -> Expr:
    condition = reduce(lambda first, second: Select(first, second, build.FALSE, first.type), guards)

    def factors(a: Expr, b: Expr) -> tuple[Expr, Expr]:
        pairs = [(zeroed, kept) for zeroed, kept in ((a, b), (b, a)) if _is_safe(kept, ranges)]
        require(pairs, "checked-index", "only the condition keeps each of the factors in bounds")
        zeroed, kept = max(pairs, key=lambda pair: len(walk.variables(pair[0]) & walk.variables(condition)))
        return Select(condition, zeroed, build.const(0, zeroed.type), zeroed.type), kept

    match update:
        case Op(Opcode.MULADD | Opcode.FMA as code, (a, b, start)) if start == total:
            return build.op(code, *factors(a, b), total)
        case Op(Opcode.ADD | Opcode.SUB as code, (start, Op(Opcode.MUL, (a, b)))) if start == total:
            return build.op(code, total, build.op(Opcode.MUL, *factors(a, b)))
    raise Blocked(Blocker("no-operand", "a term under a condition is no product"))


def _is_negative_zero(value: Var) -> Expr:
    bits = I32 if value.type.bits == 32 else I64
    return build.eq(Op(Opcode.BITCAST, (value,), bits), build.const(-1 << value.type.bits - 1, bits))


def _is_safe(expr: Expr, ranges: Ranges) -> bool:
    return all(all(map(ranges.contains, load.indices, load.buffer.shape)) for load in walk.loads(expr))
