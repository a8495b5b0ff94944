from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, product
from typing import Literal

from lanewise.analysis.access import Site
from lanewise.analysis.facts import source_name
from lanewise.analysis.instances import Instances, Primed, in_order, precedes
from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import Block, Expr, For, If, Var, build, walk
from lanewise.ir.loops import position, trips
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
from lanewise.schedule.scratch import saved
from lanewise.schedule.step import Loops, Name, Step, require, required
from lanewise.schedule.triangles import core, holds, if_it_runs, is_moving, outside, require_triangles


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
    no two accesses to an element change their order, and B passes no variable on.
    """

    loops: Loops
    when: Literal["before", "after"]
    name: Name = "edge"

    def rewrite(self, program: Program) -> Program:
        require(1 < len(self.loops) < 4, "unknown-loop", "it takes two or three loops")
        nest, code = [find(program, id_) for id_ in self.loops], code_for(program)
        places, (outer, *inner) = [place_in(*pair) for pair in pairwise(nest)], nest
        require_triangles(program, nest)
        require(outer.step == 1, "varying-bounds", f"{named(outer)} counts down")
        require_no_checks(outer)
        inputs = self._inputs(program, nest)
        self._check_memory(program, nest)
        program = paying_for(program, inner[-1].body, 1)

        # As variables, the bounds stay easy to reason about.
        block = replace(outer, start=code.let("low", outer.start), stop=code.let("high", outer.stop))
        *rows, columns = shared = [_shared(loop, block) for loop in inner]
        found = outside(inner[-1], columns, [outer], _shared(inner[-1], program.facts.before_split(outer)))
        edge = required(found, "no-edge", f"{named(inner[-1])} is no triangle")
        is_shared = build.all_of(map(holds, rows))
        if rows:
            pairs = zip(walk.operands(inner[-1]), walk.operands(edge), strict=True)
            start, stop = (old if old == new else build.select(is_shared, new, old) for old, new in pairs)
            edge = replace(edge, start=start, stop=stop, length=None)
        place, counts = tuple(map(position, (*rows, block))), [*map(trips, (*rows, block))]
        held = {var: build.load(code.scratch(source_name(var), var.type, *counts), *place) for var in inputs}
        rest: Block = (If(is_shared, tuple(saved(*each) for each in held.items())), edge) if held else (edge,)
        for loop, at in reversed(list(zip((block, *inner), places, strict=False))):
            rest = (replace(loop, body=(*loop.body[:at], *rest, *loop.body[at + 1 :])),)
        rest = aside(rest, [*nest, *walk.every_loop(inner[-1].body)], self.name)
        part = with_own_variables(nested([*shared, block], walk.substitute_block(inner[-1].body, held)), code)
        result = (*code.statements, *(part + rest if self.when == "before" else rest + part))
        reason = f"A block of {named(outer)} makes one pass over the part of it that the whole block shares"
        note = Note(inner[0].label, "tile", "factorization", reason, shown_by="vector")
        return rewritten(program, outer, if_it_runs(outer, result), keeps_dependences=True).noting(note)

    def _inputs(self, program: Program, nest: Sequence[For]) -> list[Var]:
        """Checks the variables, and gives those that the rest sets for B, whose values must wait in buffers."""
        facts, innermost = program.facts, nest[-1]
        memory, changed = facts.memory(nest[0].var), walk.assigned_in(innermost.body)
        exposed = facts.exposed(innermost.var) - {loop.var for loop in nest}
        inputs = sorted((var for var in exposed if not memory.is_invariant(var)), key=lambda var: var.name)
        outliving = exposed | facts.live_after(innermost.var) | facts.live_after(nest[0].var)
        is_apart = outliving.isdisjoint(changed) and not (inputs and self.when == "before")
        require(is_apart, "carried-variable", f"a variable passes into or out of {named(innermost)}")
        return inputs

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
        is_shared = build.all_of(holds(_shared(loop, block)) for loop in nest[1:])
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


def _shared(loop: For, block: For) -> For:
    """It keeps clear of the block, whose own rows and columns the rest still needs."""
    found = core(loop, [block])
    start = block.stop if _gap(block.stop, found.start) > 0 and is_moving(loop.start, [block]) else found.start
    stop = block.start if _gap(found.stop, block.start) > 0 and is_moving(loop.stop, [block]) else found.stop
    return replace(found, start=start, stop=stop)


def _gap(a: Expr, b: Expr) -> int:
    return (Polynomial.of(a) - Polynomial.of(b)).constant or 0
