"""Whether two accesses can touch one element, at chosen iterations of the loops around them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TypeAlias

from lanewise.analysis.access import Site, by_root
from lanewise.analysis.facts import Facts
from lanewise.analysis.presburger import System, TooHard, bounded_effort
from lanewise.ir import I64, Const, Expr, For, Load, Var, build, walk

Primed: TypeAlias = Mapping[Var, Var]

_MOST_QUESTIONS, _MOST_CHOICES, _LARGEST_QUESTION = 48, 8, 600
_SMALL = 1 << 60


class Instances:
    """The accesses of a loop whose range is any from `low` to `high`.

    That stands for a block of the loop, without the arithmetic of its bounds, which isl would take to wrap.
    """

    low, high = Var(".low", I64), Var(".high", I64)

    def __init__(self, loop: For, facts: Facts) -> None:
        self.memory, self.sizes = facts.memory(loop.var), facts.sizes
        self.loop = replace(loop, start=self.low, stop=self.high, length=None)
        self.by_root = by_root((replace(loop, start=build.ZERO, stop=build.ZERO),))
        whole, system = facts.whole(loop.var), System(facts.sizes)
        self._is_small = all(system.value(bound, _same).magnitude < _SMALL for bound in walk.operands(whole))
        inside = (build.ge, build.le) if loop.step > 0 else (build.le, build.ge)
        tests = (*inside, build.eq, build.eq)
        bounds = (*walk.operands(facts.before_split(loop)), *walk.operands(loop))
        ends = zip(tests, (self.low, self.high) * 2, bounds, strict=True)
        plain = (test(own, end) for test, own, end in ends if isinstance(end, Var | Const))
        self._known = [each for each in plain if self.memory.is_invariant(each)]
        self._around, self._questions = facts.around(loop.var), 0

    def can_meet(self, first: Site, second: Site, when: Callable[[Primed], Expr]) -> bool:
        """`when` is given the names that the variables of `second`'s loops have, and picks the iterations."""
        loops = [[self.loop, *(each for each in site.loops[1:] if isinstance(each, For))] for site in (first, second)]
        primed = {loop.var: Var(f"{loop.var.name}'", I64) for loop in loops[1]}
        loops[1] = [
            each for loop in loops[1] for each in walk.outermost(walk.renamed((replace(loop, body=()),), primed))
        ]
        left, right = self.memory.subscripts(first, second)
        axes = [(a.expr(), walk.substitute(b.expr(), primed)) for a, b in zip(left, right, strict=True)]
        nest, condition = [*loops[0], *loops[1]], when(primed)
        parts = [condition, *(bound for loop in nest for bound in walk.operands(loop)), *sum(axes, ())]
        if condition == build.FALSE:
            return False
        self._questions += 1
        if self._questions > _MOST_QUESTIONS or not self._is_followed(parts, nest):
            return True
        system = System(self.sizes)
        for end in (self.low, self.high) if self._is_small else ():
            system.enter(For(end, build.const(-_SMALL), build.const(_SMALL), 1, ()), _same, _same)
        for loop in nest:
            system.enter(loop, _same, _same)
        system.assume(build.all_of([condition, *self._known]), _same)
        meet = [" = ".join(system.ring_value(side, _same).text for side in axis) for axis in axes]
        if sum(" or " in each for each in system.constraints) > _MOST_CHOICES:
            return True
        try:
            with bounded_effort():
                return not system.solutions(*meet).is_empty()
        except TooHard:
            self._questions = _MOST_QUESTIONS
            return True

    def is_overwritten(self, load: Load) -> bool:
        """Whether any store of the loop can reach an element that this load reads."""
        group = self.by_root.get(load.buffer.root, ())
        pairs = [(a, b) for a in group if a.access == load for b in group if b.writes]
        return not pairs or any(self.can_meet(a, b, lambda _: build.TRUE) for a, b in pairs)

    def inside_loops(self) -> Expr:
        """What the loops around this one say of their variables, where that is simple."""
        tests: list[Expr] = []
        for loop in (each for each in self._around if each.step == 1):
            changing = walk.assigned_in(loop.body)
            for bound, holds in ((loop.start, build.ge), (loop.stop, build.lt)):
                tests += [holds(loop.var, bound)] if isinstance(bound, Var) and bound not in changing else []
        return build.all_of(tests)

    def _is_followed(self, parts: Sequence[Expr], nest: Sequence[For]) -> bool:
        """Whether an expression has one value wherever it stands."""
        counters = {loop.var for loop in nest}
        is_steady = all(var in counters or self.memory.is_invariant(var) for var in walk.variables(*parts))
        return is_steady and not walk.loads(*parts) and len(walk.subexpressions(*parts)) <= _LARGEST_QUESTION


def _same(_: Expr) -> str:
    return "same"


def precedes(first: Site, second: Site, primed: Primed) -> Expr:
    """That `first` may run before `second`, whose loops have the `primed` variables."""
    common = [a for a, _ in takewhile(lambda pair: pair[0] is pair[1], zip(first.loops, second.loops, strict=False))]
    counted = [loop for loop in takewhile(lambda each: isinstance(each, For), common) if isinstance(loop, For)]
    ties = build.TRUE if first.order < second.order or len(counted) < len(common) else build.FALSE
    return in_order(counted, primed, ties)


def in_order(loops: Sequence[For], primed: Primed, ties: Expr = build.FALSE) -> Expr:
    """That an iteration of a nest comes before the `primed` one."""
    for loop in reversed(loops):
        is_earlier = (build.lt if loop.step > 0 else build.gt)(loop.var, primed[loop.var])
        ties = build.any_of([is_earlier, build.all_of([build.eq(loop.var, primed[loop.var]), ties])])
    return ties
