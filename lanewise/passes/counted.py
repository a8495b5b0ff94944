"""Turns a `while` loop that counts towards a bound into a `for` loop.

    while t < N and x[t] != 0:          for k in range((N - t + hop - 1) // hop):
        A                       ->          if not x[t] != 0: break
        t += hop                            A
                                            t += hop

Where the step may have the wrong sign or the count may wrap, such calls run a copy of the `while` loop.
"""

from dataclasses import replace

from lanewise.analysis.evolution import increments, next_values
from lanewise.analysis.facts import source_name
from lanewise.analysis.nests import nest_depth
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.ranges import LARGEST_SIZE, conjuncts
from lanewise.ir import I64, Assign, Block, Break, Expr, For, If, Kernel, Op, Stmt, Var, While, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.layouts import renamed
from lanewise.ir.loops import is_arithmetic
from lanewise.ir.opcodes import ORDERINGS
from lanewise.safety import overflow

_DEEPEST_COPIED = 3  # a copy for each loop of a deep nest would make its code quadratic


def with_counted_loops(kernel: Kernel, code: Code) -> Block:
    if not any(isinstance(stmt, While) for stmt in walk.statements(kernel.body)):
        return kernel.body
    return _Counting(code, dict.fromkeys(kernel.sizes, LARGEST_SIZE)).block(kernel.body)


class _Counting:
    def __init__(self, code: Code, reach: dict[Var, float]) -> None:
        self.code, self.reach = code, reach

    def block(self, block: Block) -> Block:
        result: list[Stmt] = []
        known: dict[Var, Expr] = {}
        for stmt in block:
            if isinstance(stmt, For):
                self.reach[stmt.var] = overflow.reach_of(stmt, self.reach)
            made = walk.map_blocks(stmt, self.block)
            result.append(self._counted(stmt, made, known) if isinstance(stmt, While) else made)
            for var in walk.assigned_in((stmt,)):
                known.pop(var, None)
            if isinstance(stmt, Assign) and is_arithmetic(stmt.value) and walk.reads(stmt) <= self.reach.keys():
                known[stmt.target] = stmt.value
        return tuple(result)

    def _counted(self, original: While, loop: Stmt, known: dict[Var, Expr]) -> Stmt:
        """`loop` is the original with its inner loops counted. `known` are values that variables start with."""
        assert isinstance(loop, While)
        test, *others = conjuncts(loop.condition)
        if not (isinstance(test, Op) and test.code in ORDERINGS and test.args[0].type == I64 and is_arithmetic(test)):
            return loop
        changing = walk.assigned_in(loop.body)
        moving = walk.variables(test) & changing.keys()
        steps = increments(next_values(loop.body), changing)
        if len(moving) != 1 or (counter := moving.pop()) not in steps:
            return loop
        # The loop runs while `room` is not negative, and each iteration takes `pace` from it.
        sign, slack = ORDERINGS[test.code]
        sides = [Polynomial.of(side).split(counter) for side in test.args]
        slopes = [
            parts[0].constant if parts and counter not in walk.variables(*parts[1].atoms) else None for parts in sides
        ]
        if slopes not in ([1, 0], [0, 1]):
            return loop
        a, b = (walk.substitute(side, known) for side in test.args)
        room = (Polynomial.of(a) - Polynomial.of(b)) * sign - slack
        pace = Polynomial.of(walk.substitute(steps[counter], {v: e for v, e in known.items() if v not in changing}))
        pace *= -sign if slopes[0] else sign
        if pace.constant is not None and pace.constant < 1:
            return loop
        leave = (If(build.negation(each), (Break(loop.loc),), (), loop.loc) for each in others)
        count = build.floordiv((room + pace).expr(), pace.expr())
        var = self.code.fresh(source_name(counter))
        # It runs the way that the counter does, so that it can serve as the index of an address.
        stop, step = (count, 1) if slopes[0] == (sign < 0) else (build.sub(build.ZERO, count), -1)
        counted = For(var, build.ZERO, stop, step, (*leave, *loop.body), loop.label, loop.loc)
        is_small = (overflow.is_small(each, self.reach) for each in (a, b, pace.expr()))
        is_exact = build.all_of([build.gt(pace.expr(), 0), *is_small])
        if is_exact == build.TRUE:
            return counted
        if nest_depth(original) > _DEEPEST_COPIED:
            return loop
        return If(is_exact, (counted,), self._copied(original), loop.loc)

    def _copied(self, loop: While) -> Block:
        """Its loops are the compiler's own."""

        def unlabelled(stmt: Stmt) -> Stmt:
            stmt = walk.map_blocks(stmt, lambda inner: tuple(map(unlabelled, inner)))
            return replace(stmt, label="") if isinstance(stmt, For | While) else stmt

        names = {each.var: self.code.fresh(source_name(each.var)) for each in walk.every_loop(loop.body)}
        return renamed((unlabelled(loop),), names, anew=True)
