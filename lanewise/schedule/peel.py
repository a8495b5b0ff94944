from dataclasses import dataclass, replace

from lanewise.analysis.costs import value_at
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.ranges import LARGEST_SIZE
from lanewise.ir import COMPARISONS, I64, Expr, For, Op, Opcode, build, walk
from lanewise.ir.folding import with_known_branches
from lanewise.ir.loops import trips
from lanewise.program import Note, Program
from lanewise.schedule.budget import paying_for
from lanewise.schedule.editing import (
    are_small,
    code_for,
    copied,
    find,
    is_known_ahead,
    named,
    require_no_break,
    require_no_new_sums,
    require_steady_bounds,
    rewritten,
)
from lanewise.schedule.pieces import by_position, in_pieces, likely_values
from lanewise.schedule.step import LoopId, Name, Step, require

SETTLED = COMPARISONS | {Opcode.MIN, Opcode.MAX, Opcode.MOD}
# A sum of so many small values, each times such a factor, cannot wrap.
_MOST_TERMS, _LARGEST_FACTOR = 8, 256
_MOST_LIMITS = 32


@dataclass(frozen=True)
class Peel(Step):
    """Cuts off a loop's edges, so that tests, clamps and remainders of its variable have one outcome in between.

        for i in range(N):                      for i in range(1): y[i] = x[max(i - 1, 0)]      # i@head
            y[i] = x[max(i - 1, 0)]      ->     for i in range(1, N): y[i] = x[i - 1]

    The edges, i@head and i@tail, run the body as it was. Legal unless the loop has a `break`, or a floating-point
    total would become a reduction.
    """

    loop: LoopId
    head: Name = "head"
    tail: Name = "tail"

    def rewrite(self, program: Program) -> Program:
        loop, code = find(program, self.loop), code_for(program)
        require_no_break(loop)
        require_steady_bounds(loop, program.facts.memory(loop.var))
        interior = _Interior(loop, program)
        body = with_known_branches(walk.rewrite_block(loop.body, interior.settled))
        require(interior.firsts or interior.ends, "no-edge", f"nothing in {named(loop)} changes just at its edges")
        require_no_new_sums(loop, (replace(loop, body=body),))
        total, is_exact = trips(loop), interior.is_exact()
        first = build.select(is_exact, build.minimum(_extreme(Opcode.MAX, build.ZERO, interior.firsts), total), total)
        end = build.maximum(_extreme(Opcode.MIN, total, interior.ends), first)
        head, middle, tail = in_pieces(code, loop, first, end)
        if is_exact == build.TRUE and abs(loop.step) == 1:
            span = (Polynomial.of(loop.stop) - Polynomial.of(loop.start)) * loop.step
            head, tail = _bounded(head, [*interior.firsts]), _bounded(tail, [span - each for each in interior.ends])
        before = copied((head,), self.head, code) if first != build.ZERO else ()
        after = copied((tail,), self.tail, code) if interior.ends else ()
        program = paying_for(program, (loop,), 2)
        program = rewritten(
            program, loop, (*code.statements, *before, replace(middle, body=body), *after), keeps_dependences=True
        )
        return program.noting(Note(loop.label, "peel", "edges", "Its edges run apart, which leaves a plain interior"))


def _extreme(code: Opcode, start: Expr, limits: dict[Polynomial, None]) -> Expr:
    """Of limits that differ by a constant, only the tightest is compared."""
    tightest: dict[Polynomial, list[int]] = {}
    for limit in limits:
        shift = limit.terms.get((), 0)
        tightest.setdefault(limit - shift, []).append(shift)
    for rest, shifts in tightest.items():
        start = build.binary(code, start, (rest + (max if code is Opcode.MAX else min)(shifts)).expr())
    return start


def _bounded(edge: For, lengths: list[Polynomial]) -> For:
    known = [each.constant for each in lengths if each.constant is not None]
    return replace(edge, length=(0, max([1, *known]))) if len(known) == len(lengths) else edge


class _Interior:
    """Settles expressions as they come out in the middle of a loop, and gathers the iterations for which that holds."""

    def __init__(self, loop: For, program: Program) -> None:
        self.loop, self.memory, self.sizes = loop, program.facts.memory(loop.var), program.kernel.sizes
        self.likely = likely_values(program, loop)
        self.total = value_at(trips(loop), self.likely) or 0
        self.inner = {
            each.var: each
            for each in walk.every_loop(loop.body)
            if each.step > 0 and is_known_ahead(self.memory, each.start, each.stop)
        }
        self.firsts: dict[Polynomial, None] = {}
        self.ends: dict[Polynomial, None] = {}
        self.assumed_small: dict[Expr, None] = dict.fromkeys((loop.start, loop.stop))

    def is_exact(self) -> Expr:
        """That none of the sums wraps."""
        return are_small(self.assumed_small, self.sizes, 8 * LARGEST_SIZE)

    def settled(self, expr: Expr) -> Expr:
        if not (isinstance(expr, Op) and expr.code in SETTLED and expr.args[0].type == I64):
            return expr
        if self.loop.var not in walk.variables(expr) or len(self.firsts) + len(self.ends) > _MOST_LIMITS:
            return expr
        left, right = expr.args
        if not (self._is_linear(left) and self._is_linear(right)):
            return expr
        a, b = by_position(left, self.loop), by_position(right, self.loop)
        outcomes: list[tuple[Expr, list[Polynomial]]]
        if expr.code is Opcode.MOD:
            outcomes = [(build.sub(left, build.mul(right, q)), [a - b * q, b * (q + 1) - a - 1]) for q in (0, 1, -1)]
        elif expr.code in COMPARISONS:
            # Where the sides are equal, an outcome may still be that of one of the two sides.
            below, equal, above = (build.binary(expr.code, build.const(side), 0) for side in (-1, 0, 1))
            outcomes = [(below, [b - a - int(below != equal)]), (above, [a - b - int(above != equal)])]
        else:
            outcomes = [*zip((left, right), ([b - a], [a - b])[:: 1 if expr.code is Opcode.MIN else -1], strict=True)]
        for outcome, conditions in outcomes:
            if self._assume(conditions):
                self._note_atoms(left, right)
                return outcome
        return expr

    def _is_linear(self, value: Expr) -> bool:
        terms = Polynomial.of(value).terms
        return len(terms) <= _MOST_TERMS and all(
            abs(factor) <= LARGEST_SIZE
            if not term
            else len(term) == 1 and abs(factor) <= _LARGEST_FACTOR and self._is_followed(term[0])
            for term, factor in terms.items()
        )

    def _is_followed(self, atom: Expr) -> bool:
        return atom == self.loop.var or atom in self.inner or is_known_ahead(self.memory, atom)

    def _note_atoms(self, *sides: Expr) -> None:
        for atom in (atom for side in sides for atom in Polynomial.of(side).atoms if atom != self.loop.var):
            inner = next((each for var, each in self.inner.items() if var == atom), None)
            self.assumed_small |= dict.fromkeys((inner.start, inner.stop) if inner else (atom,))

    def _assume(self, conditions: list[Polynomial]) -> bool:
        """That none is negative, if that is likely so from a quarter of the way through the loop to three quarters."""
        limits = []
        for condition in conditions:
            slope, rest = self._least(condition).split(self.loop.var) or (Polynomial({}), condition)
            pace, start = slope.constant, value_at(rest.expr(), self.likely)
            if not pace or start is None or not self.total:
                return False
            if any(pace * (self.total * quarters // 4) + start < 0 for quarters in (1, 3)):
                return False
            limits.append((pace, rest if abs(pace) == 1 else Polynomial.of(build.floordiv(rest.expr(), abs(pace)))))
        for pace, steps in limits:
            (self.firsts if pace > 0 else self.ends)[-steps if pace > 0 else steps + 1] = None
        return True

    def _least(self, value: Polynomial) -> Polynomial:
        """Over the iterations of the inner loops."""
        for var, inner in self.inner.items():
            if factor := value.terms.get((var,)):
                end = Polynomial.of(inner.start) if factor > 0 else Polynomial.of(inner.stop) - 1
                value += (end - Polynomial.of(var)) * factor
        return value
