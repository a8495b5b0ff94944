"""Chooses the loops that threads share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from lanewise.analysis import costs
from lanewise.analysis.facts import Blocker
from lanewise.analysis.nests import moving_with, perfect_nest
from lanewise.cpu.policy.recipe import Recipe
from lanewise.ir import Assign, Const, Expr, For, While, build, walk
from lanewise.ir.loops import is_aside, made_id, trips
from lanewise.program import Program
from lanewise.schedule import Length, Parallelize, Specialize, Vectorize
from lanewise.schedule.partials import folded_buffers
from lanewise.schedule.replay import Draft

_ROUNDS = 8
_SHORTEST_DIVIDED = 64
_SHORT_VECTORS = 16
_THREADS_OFF = Blocker("threads-off", "the option `threads` is false", "Set it to true")


class Teams:
    """For one nest, once its `recipes` have arranged it. `unless` says, by loop, when to start no team."""

    def __init__(self, draft: Draft, recipes: Sequence[Recipe], unless: Mapping[str, tuple[Length, ...]]) -> None:
        self.draft = draft
        self.granules = {id_: size for each in recipes for id_, size in each.granules.items()}
        self.divisible = {id_ for each in recipes for id_ in each.divisible}
        self.setup = {id_: cost for each in recipes for id_, cost in each.setup.items()}
        self.lanes = {each.step.loop: each.step.width for each in recipes}
        self.unless = {each.step.loop: each.threads_itself for each in recipes} | dict(unless)

    def share(self, id_: str) -> None:
        """This loop, or failing that those inside it."""
        draft, loop = self.draft, self.draft.loop(id_)
        if draft.program.facts.teams(loop.var):
            return
        if not draft.program.options.threads:
            would_help = not _blocker(loop, draft.program) and not self._too_little(loop)
            draft.missed(loop, "parallelize", _THREADS_OFF if would_help else replace(_THREADS_OFF, fix=None))
        elif blocker := _blocker(loop, draft.program) or self._start_team(loop):
            draft.missed(loop, "parallelize", blocker)
            for inner in walk.outermost(loop.body) if id_ not in self.granules else ():
                self.share(inner.label)

    def _start_team(self, loop: For) -> Blocker | None:
        draft, facts = self.draft, self.draft.program.facts
        nest, lanes = self._divided(loop), self._lanes_in(loop)
        if isinstance(trips(loop), Const) and (blocker := self._too_little(loop)):
            return blocker
        is_part = facts.claim(loop.var).trips == build.ONE  # a step has made these, of equal sizes
        is_uneven = not is_part and _is_uneven(loop) and facts[loop.var].independent
        ids = tuple(each.label for each in nest[: 1 if is_uneven else None])
        step = Parallelize(ids, tuple(self.granules.get(each, 1) for each in ids), _ROUNDS if is_uneven else 1, lanes)
        if len(ids) > 1 and all(each in self.setup for each in ids[-2:]):
            step = replace(step, setup=(self.setup[ids[-2]], self.setup[ids[-1]]))
        unless = self.unless.get(loop.label)
        with draft.attempt() as blockers:
            self._spare_short_calls(loop)
            if not (unless and draft.tries(replace(step, unless=unless))):
                draft.take(step)
        return next(iter(blockers), None)

    def _spare_short_calls(self, loop: For) -> None:
        """Even a team of one costs more than a short row does, so a loop that starts often gets a copy for those."""
        width, draft = self.lanes.get(loop.label), self.draft
        if width and not walk.outermost(loop.body) and _is_repeated(loop, draft.program):
            short = Specialize(loop.label, (Length(loop.label, at_most=_SHORT_VECTORS * width),), "short")
            draft.tries(short, Vectorize(made_id(loop.label, "short"), width))

    def _lanes_in(self, loop: For) -> dict[str, int]:
        return {each.label: self.lanes[each.label] for each in walk.every_loop((loop,)) if each.label in self.lanes}

    def _too_little(self, loop: For) -> Blocker | None:
        program = self.draft.program
        return _too_small(self._divided(loop), costs.work(loop, program.facts, self._lanes_in(loop), program.typical))

    def _divided(self, loop: For) -> list[For]:
        """The loops that threads may divide. One of a known, small length is worth more whole."""
        nest = [loop]
        for inner in perfect_nest(loop, self.draft.program.facts)[1:]:
            known = build.integer_value(trips(inner))
            is_in_lanes = nest[-1].label in self.lanes and inner.label not in self.divisible
            if is_in_lanes or (known is not None and known < self._shortest_divided(inner)):
                break
            nest.append(inner)
        return nest[:8]

    def _shortest_divided(self, loop: For) -> int:
        granule = self.granules.get(loop.label, 1)
        return 2 * granule if loop.label in self.setup else max(_SHORTEST_DIVIDED, granule + 1)


def _is_repeated(loop: For, program: Program) -> bool:
    around = (stmt for stmt in walk.statements(program.kernel.body) if isinstance(stmt, For | While))
    return not is_aside(loop) and any(each is loop for outer in around for each in walk.outermost(outer.body))


def _is_uneven(loop: For) -> bool:
    """Whether its variable decides the length of a loop inside, other than a block."""
    moving = moving_with(loop, tuple(stmt for stmt in loop.body if isinstance(stmt, Assign)))
    return any(moving & walk.reads(each) for each in walk.every_loop(loop.body) if not each.length)


def _blocker(loop: For, program: Program) -> Blocker | None:
    known = program.facts[loop.var]
    blocker = known.obstacle if known.dependences and folded_buffers(loop, program) else known.blocker
    if loop.length and not walk.outermost(loop.body) and not blocker:  # a strip or a block
        return _too_small([loop], build.const(round(loop.length[1] * costs.cost(loop.body) / 4)))
    return blocker


def _too_small(nest: list[For], work: Expr) -> Blocker | None:
    known = build.integer_value(work)
    if known is not None and known < 2 * costs.THREAD_WORK:
        return Blocker("too-small", f"its work, about {known} cycles, is less than starting threads would cost")
    counts = [build.integer_value(trips(loop)) for loop in nest]
    return Blocker("too-small", "it runs at most once") if 0 in counts or set(counts) == {1} else None
