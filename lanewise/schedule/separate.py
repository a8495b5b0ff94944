from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, product
from typing import Literal

from lanewise.analysis.access import Site
from lanewise.analysis.instances import Instances, Primed, in_order, precedes
from lanewise.ir import Expr, For, If, build, walk
from lanewise.program import Note, Program
from lanewise.schedule.budget import paying_for
from lanewise.schedule.editing import (
    aside,
    code_for,
    find,
    named,
    nested,
    place_in,
    require_no_checks,
    rewritten,
    with_own_variables,
)
from lanewise.schedule.step import Loops, Name, Step, require, required
from lanewise.schedule.triangles import core, holds, outside, require_triangles


@dataclass(frozen=True)
class Separate(Step):
    """Runs the part of a triangle that all iterations of its outer loop share on its own, with that loop innermost.

        for k in range(a, b):                         for k in range(a, b):                   # k@name
            for i in range(k + 1, N):                     for i in range(k + 1, N):           # i@name
                A                            ->               A
                for j in range(k + 1, N):                     for j in range(k + 1, N if i < b else b): B
                    B                                 for i in range(b, N): for j in range(b, N):
                                                          for k in range(a, b): B

    After a `split` of `k`, that blocks a factorization. The part runs `when` "after" the rest, or "before" it. Legal if
    no two accesses to an element change their order, and B shares no variable with the rest.
    """

    loops: Loops
    when: Literal["before", "after"]
    name: Name = "edge"

    def rewrite(self, program: Program) -> Program:
        require(1 < len(self.loops) < 4, "unknown-loop", "it takes two or three loops")
        nest, code = [find(program, id_) for id_ in self.loops], code_for(program)
        places, (outer, *inner) = [place_in(*pair) for pair in pairwise(nest)], nest
        require_triangles(program, nest)
        require_no_checks(outer)
        _check_variables(program, nest)
        self._check_memory(program, nest)
        program = paying_for(program, inner[-1].body, 1)

        # As variables, the bounds stay easy to reason about.
        block = replace(outer, start=code.let("low", outer.start), stop=code.let("high", outer.stop))
        shared = [core(loop, [block]) for loop in inner]
        rest = required(outside(inner[-1], shared[-1], [outer]), "no-edge", f"{named(inner[-1])} is no triangle")
        if len(inner) > 1:
            start, stop = (
                old if old == new else build.select(holds(shared[0]), new, old)
                for old, new in zip(walk.operands(inner[-1]), walk.operands(rest), strict=True)
            )
            rest = replace(rest, start=start, stop=stop, length=None)
        for loop, at in reversed(list(zip((block, *inner), places, strict=False))):
            rest = replace(loop, body=(*loop.body[:at], rest, *loop.body[at + 1 :]))
        parts = [
            aside((rest,), [*nest, *walk.every_loop(inner[-1].body)], self.name),
            with_own_variables(nested([*shared, block], inner[-1].body), code),
        ]
        result = (*code.statements, *parts[self.when == "before"], *parts[self.when == "after"])
        if not (outer.length and outer.length[0]):
            result = (If(build.lt(outer.start, outer.stop), result),)
        reason = f"A block of its iterations makes one pass over the part of {named(inner[0])} that they all share"
        note = Note(outer.label, "tile", "factorization", reason, shown_by="vector")
        return rewritten(program, outer, result, keeps_dependences=True).noting(note)

    def _check_memory(self, program: Program, nest: Sequence[For]) -> None:
        instances = Instances(nest[0], program.facts)
        memory = instances.memory
        require(not memory.local, "local-buffer", f"each iteration of {named(nest[0])} makes a buffer or a view")
        is_aliased = any(program.in_place.may_be_one(a, b) for a, b in product(memory.written, memory.by_root))
        require(not is_aliased, "dependence", "two of the buffers may be one array")
        for root in memory.written:
            reason = f"it would change the order of the accesses to `{root.name}`"
            for first, second in _pairs(instances.by_root[root], nest[-1]):
                is_reversed = partial(self._is_reversed, nest, instances.loop, first, second)
                require(not instances.can_meet(first, second, is_reversed), "dependence", reason)

    def _is_reversed(self, nest: Sequence[For], block: For, first: Site, second: Site, primed: Primed) -> Expr:
        """That `first` ran before `second`, and would now run after it."""
        is_shared = build.all_of(holds(core(loop, [block])) for loop in nest[1:])
        early = is_shared if _is_in(first, nest[-1]) else build.FALSE
        late = walk.substitute(is_shared, primed) if _is_in(second, nest[-1]) else build.FALSE
        crossing = [early, build.negation(late)] if self.when == "after" else [build.negation(early), late]
        ways = [build.all_of(crossing)]
        if _is_in(first, nest[-1]) and _is_in(second, nest[-1]):
            ways.append(build.all_of([early, late, build.negation(in_order(nest[1:], primed, ties=build.TRUE))]))
        return build.all_of([build.any_of(ways), precedes(first, second, primed)])


def _is_in(site: Site, loop: For) -> bool:
    return any(each is loop for each in site.loops)


def _pairs(group: Sequence[Site], innermost: For) -> Iterator[tuple[Site, Site]]:
    pairs = ((a, b) for a, b in product(group, repeat=2) if a.writes or b.writes)
    return (pair for pair in pairs if any(_is_in(site, innermost) for site in pair))


def _check_variables(program: Program, nest: Sequence[For]) -> None:
    facts, innermost = program.facts, nest[-1]
    memory, counters = facts.memory(nest[0].var), {loop.var for loop in nest}
    is_fed = not all(map(memory.is_invariant, facts.exposed(innermost.var) - counters))
    is_used = not facts.live_after(innermost.var).isdisjoint(walk.assigned_in(innermost.body))
    is_kept = not facts.live_after(nest[0].var).isdisjoint(walk.assigned_in(innermost.body))
    reason = f"a variable passes into or out of {named(innermost)}"
    require(not (is_fed or is_used or is_kept), "carried-variable", reason)
