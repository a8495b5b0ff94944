"""The remedies that take a whole nest over a grid: time tiles and wavefronts. They go before those for one loop."""

from collections.abc import Collection, Iterable

from lanewise.analysis.access import sites
from lanewise.analysis.facts import Blocker
from lanewise.analysis.lockstep import is_short
from lanewise.cpu.machine import Machine
from lanewise.cpu.policy.remedies import Remedies
from lanewise.cpu.policy.stencils import has_edges, timetile_for
from lanewise.cpu.policy.wavefronts import Wave, cut_before, recurrences_in, skewed
from lanewise.ir import walk
from lanewise.ir.loops import made_id
from lanewise.schedule import Peel, Speculate
from lanewise.schedule.replay import Draft


class GridRemedies(Remedies):
    """`waves` are the recipes for the wavefronts, by the id of the loop over the steps."""

    def __init__(self, draft: Draft, machine: Machine, settled: Collection[str], seldom: Iterable[str]) -> None:
        super().__init__(draft, machine, settled, seldom)
        self.waves: dict[str, Wave] = {}
        self._left_over: set[str] = set()

    def _visit(self, id_: str) -> None:
        loop, before, scalar = self.draft.loop(id_), self.draft.program, self.scalar
        if id_ not in scalar and id_ not in self.settled and walk.outermost(loop.body) and is_short(loop):
            for remedy in (self._tile_time, self._skew):
                self.scalar = dict(scalar)
                if following := remedy(id_):
                    for each in following:
                        self._visit(each)
                    return
                self.draft.program, self.scalar = before, scalar
        super()._visit(id_)

    def _tile_time(self, id_: str) -> list[str]:
        """Returns the loops to visit next, or none if its steps are to be taken back."""
        draft = self.draft
        if not (step := timetile_for(draft.loop(id_), draft.program, self.machine)):
            return []
        for inner in walk.every_loop(draft.loop(id_).body):  # once a loop is clipped, nothing tells where its edges are
            self._peel(inner.label)
        if not draft.tries(step):
            return []
        self._copy_marks("plain")
        return [x.label for each in (id_, made_id(id_, "plain")) for x in walk.outermost(draft.loop(each).body)]

    def _skew(self, id_: str) -> list[str]:
        draft = self.draft
        inner = [] if id_ in self._left_over else recurrences_in(draft.loop(id_), draft.program)
        if not inner or not all(self._obstacle(each.label) for each in inner):
            return []
        first = inner[0].label
        self._peel(first)
        if has_edges(draft.loop(id_)) and draft.tries(Peel(id_, "top", "bottom")):
            self._leave_scalar(made_id(id_, "top"))
            self._leave_scalar(made_id(id_, "bottom"))
        is_alone = len(inner) == 1 or cut_before(draft, draft.loop(id_), inner[1], "next")
        if not (is_alone and sites(draft.loop(first).body) and (blocker := self._obstacle(first))):
            return []
        draft.missed(draft.loop(first), "vectorize", blocker)  # once it is skewed, its dependence no longer shows
        if not (wave := skewed(draft, id_, first, self.machine)):
            return []
        self.waves[first] = wave
        self._copy_marks("rest")
        self._leave_scalar(made_id(id_, "start"))
        self._leave_scalar(made_id(id_, "end"))
        self._left_over.add(made_id(id_, "rest"))
        return [made_id(id_, name) for name in ("rest", "next")[: len(inner)]]

    def _copy_marks(self, name: str) -> None:
        """The copy of an edge that was to stay scalar stays so too."""
        self.scalar |= {made_id(each, name): blocker for each, blocker in self.scalar.items()}

    def _obstacle(self, id_: str) -> Blocker | None:
        """What keeps it from the lanes, if no cheaper remedy helps and no loop around it can have regular ones."""
        before, plan = self.draft.program, self._lockstep(id_)
        if not isinstance(plan, Blocker) or plan.code == "early-exit" or any(map(self._is_regular, self._around(id_))):
            return None
        reorderings = self._reorderings(id_) if before.facts[self.draft.loop(id_).var].dependences else ()
        has_remedy = any(self._keeps(id_, *steps) for steps in reorderings)
        has_remedy = has_remedy or (plan.code == "carried-variable" and self._keeps(id_, Speculate(id_)))
        self.draft.program = before
        return None if has_remedy else plan
