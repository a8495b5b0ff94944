from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations_with_replacement
from typing import Annotated

from annotated_types import MaxLen

from lanewise.analysis import costs
from lanewise.analysis.facts import carrying, source_name
from lanewise.analysis.instances import Instances
from lanewise.analysis.nests import perfect_nest
from lanewise.analysis.reductions import LONGEST_CHAIN
from lanewise.ir import I64, Call, Expr, For, Function, Intrinsic, Parallel, Region, Unpack, Var, build, printer
from lanewise.ir.builder import Code
from lanewise.ir.loops import advanced, is_aside, made_id, quotient, remainder, trips
from lanewise.program import Note, Program
from lanewise.schedule import partition
from lanewise.schedule.editing import (
    code_for,
    find,
    find_nest,
    named,
    require_no_checks,
    require_steady_bounds,
    rewritten,
    tag_for,
)
from lanewise.schedule.partials import Partials, folded_buffers
from lanewise.schedule.specialize import Lengths, condition_at
from lanewise.schedule.step import Copies, Factor, LoopId, Loops, Step, forbid, require


@dataclass(frozen=True)
class Parallelize(Step):
    """Shares a nest among as many threads as its work pays for. Each takes a fixed part, so results repeat.

        for i in range(N): s += A      ->      on each thread:
                                                   for i in its part: partial[thread] += A
                                               for each thread: s += partial[thread]

    An inner loop of `loops` is divided only where those around it are too short for the team. Parts are multiples of
    `granules`. With several `rounds`, threads take turns along the loop, which evens out unequal iterations. `lanes`
    says how wide loops will be, for the estimate of the work. Where all of `unless` hold, or inside a team of several,
    one thread does it all. With `setup`, each part of the last two loops costs so many more of their iterations, and
    the team forms the grid that costs least. Legal if the iterations may run in any order. The team may stay together
    `around` a loop that holds just the shared one, if in all of that no two of its iterations meet.
    """

    loops: Loops
    granules: Annotated[tuple[Factor, ...], MaxLen(8)] = ()
    rounds: Copies = 1
    lanes: Mapping[LoopId, Copies] = field(default_factory=dict)
    unless: Lengths = ()
    setup: tuple[Factor, Factor] | None = None
    around: LoopId = ""

    def rewrite(self, program: Program) -> Program:
        nest, code, tag = find_nest(program, self.loops), code_for(program), tag_for(program)
        loop, known = nest[0], program.facts[nest[0].var]
        require(program.options.threads, "threads-off", "the option `threads` is false")
        outer = find(program, self.around) if self.around else loop
        buffers = {} if self.around else folded_buffers(loop, program)
        if self.around:
            require(len(nest) == self.rounds == 1, "imperfect-nest", "`around` takes one loop, in one round")
            _require_apart(outer, loop, program)
        else:
            forbid(known.obstacle if buffers else known.blocker)
        is_divisible = len(nest) == 1 or len(perfect_nest(loop, program.facts)) >= len(nest)
        require(is_divisible, "varying-bounds", "inner loops can be shared only if all are independent and rectangular")
        require(self.rounds == 1 or known.independent, "carried-variable", "only independent iterations can take turns")

        work = costs.work(outer, program.facts, self.lanes, program.typical)
        if self.unless:
            work = build.select(condition_at(outer, self.unless, program), build.ZERO, work)
        wanted = code.let("wanted", quotient(work, max(costs.THREAD_WORK, 1)))
        available = build.minimum(wanted, Intrinsic("max_threads", (), I64))
        if known.reductions or buffers:  # their results are summed in one chain
            available = build.minimum(available, LONGEST_CHAIN)
        is_free = [build.eq(team, 1) for team in program.facts.teams(loop.var)]
        most = code.let("threads", build.select(build.all_of([build.gt(wanted, 1), *is_free]), available, build.ONE))
        shared = replace(loop, start=code.let("start", loop.start), stop=code.let("stop", loop.stop))
        thread, team = code.fresh("thread"), code.fresh("team")
        partials = Partials(code, program, loop, known.reductions, buffers, most, thread)
        with code.nested(lambda body: Region(tag, (Parallel(most, thread, team, body),))):
            shared = partials.opened(shared)
            if self.around:
                code.emit(replace(outer, body=(self._part(code, shared, 0, thread, team),)))
            elif self.rounds == 1:
                code.emit(self._part(code, shared, 0, thread, team))
            else:
                self._in_turns(code, shared, thread, team)
            partials.close()
        partials.merge()
        program = partials.added_to(rewritten(program, outer, tuple(code.statements), keeps_dependences=not buffers))
        names = [source_name(each.var) for each in known.reductions] + [each.name.partition(".")[0] for each in buffers]
        notes = [self._note(each, names, work, tag) for each in nest]
        return program.noting(*notes, *(replace(notes[0], loop=id_) for id_ in program.facts.claim(loop.var).also_cuts))

    def _in_turns(self, code: Code, loop: For, thread: Var, team: Var) -> None:
        """Back and forth, so that no thread always gets the longer iterations of a turn."""
        # With more parts than granules, the empty ones might all fall to the same threads.
        filled = quotient(trips(loop), build.mul(team, (*self.granules, 1)[0]))
        rounds = code.let("rounds", build.minimum(build.maximum(filled, 1), self.rounds))
        with code.loop("turn", build.ZERO, rounds, label=made_id(loop.label, "turn")) as turn:
            place = build.select(build.eq(remainder(turn, 2), 0), thread, build.sub(build.sub(team, 1), thread))
            index = code.let("part", build.add(build.mul(turn, team), place))
            code.emit(self._part(code, loop, 0, index, build.mul(team, rounds)))

    def _part(self, code: Code, loop: For, depth: int, index: Expr, parts: Expr) -> For:
        """Part `index` of `parts` of the nest. A loop too short for the whole team leaves the rest to the next."""
        total = code.let("trips", trips(loop))
        granule, following = (*self.granules, *[1] * len(self.loops), 1)[depth : depth + 2]

        def results(routine: Function, *more: Expr) -> tuple[Var, ...]:
            found = tuple(code.fresh("part") for _ in routine.results)
            code.emit(Unpack(found, Call(routine, (total, build.const(granule), index, parts, *more))))
            return found

        body = loop.body
        if depth + 1 < len(self.loops):
            inner = body[0]
            assert isinstance(inner, For)
            if self.setup and depth + 2 == len(self.loops):
                own, other = map(build.const, self.setup)
                places = results(partition.GRID, own, trips(inner), build.const(following), other)
            else:
                places = results(partition.SPLIT)
            index, parts, inner_index, inner_parts = places
            body = (self._part(code, inner, depth + 1, inner_index, inner_parts),)
        start, stop = (code.let("boundary", advanced(loop, done)) for done in results(partition.SPAN))
        return replace(loop, start=start, stop=stop, body=body, length=loop.length and (0, loop.length[1]))

    def _note(self, loop: For, combined: Sequence[str], work: Expr, tag: int) -> Note:
        least = 2 * costs.THREAD_WORK
        reason = f"each thread keeps its own `{combined[0]}`" if combined else "its iterations are independent"
        details = {
            "schedule": "static" if self.rounds == 1 else "cyclic",
            "work": printer.expression(work),
            "min_work": least,
        }
        reason += f", so threads share them once the work reaches {least} cycles"
        code = "reduction" if combined else "independent"
        return Note(loop.label, "parallelize", code, reason, details, shown_by="team", is_aside=is_aside(loop), tag=tag)


def _require_apart(outer: For, loop: For, program: Program) -> None:
    """That different iterations of `loop` never touch one element, in any iterations of `outer`."""
    is_whole = len(outer.body) == 1 and outer.body[0] is loop
    require(is_whole, "imperfect-nest", f"{named(outer)} holds more than {named(loop)}")
    known, instances = program.facts[outer.var], Instances(outer, program.facts)
    forbid(known.obstacle or (carrying(outer, known.reductions[0].var) if known.reductions else None))
    forbid(program.facts[loop.var].obstacle)
    require_no_checks(outer)
    for each in (outer, loop):
        require_steady_bounds(each, instances.memory)
    for root in instances.memory.written - instances.memory.local:
        pairs = ((a, b) for a, b in combinations_with_replacement(instances.by_root[root], 2) if a.writes or b.writes)
        is_met = any(instances.can_meet(*pair, lambda primed: build.ne(loop.var, primed[loop.var])) for pair in pairs)
        require(not is_met, "dependence", f"two iterations of {named(loop)} may touch one element of `{root.name}`")
