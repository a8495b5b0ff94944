"""The policy for GPUs: the structure of each nest picks its steps. The launcher chooses what depends on sizes."""

from collections.abc import Sequence

from lanewise import ir
from lanewise.gpu.budget import Effort
from lanewise.gpu.device import Device
from lanewise.gpu.known import host_view
from lanewise.gpu.lower.context import Context
from lanewise.gpu.nests import Nest, has, views_folded
from lanewise.gpu.policy.arranging import arrange
from lanewise.gpu.policy.launching import is_launched, is_long_accumulation
from lanewise.gpu.policy.sharing import authors, sharing_step, suits_teams, to_hold, to_share
from lanewise.gpu.policy.tilings import Tiling
from lanewise.gpu.steps import Grid, Hold, Host, Slices, Teams
from lanewise.gpu.steps.placement import placement
from lanewise.gpu.steps.slices import needs_flag
from lanewise.ir import walk
from lanewise.schedule.replay import Draft


def plan(device: Device, tilings: Sequence[Tiling], draft: Draft) -> None:
    arrange(device, draft)
    _Planner(device, tilings, draft).place(views_folded(draft.program.kernel.body))


class _Planner:
    """From here on the IR stays as it is."""

    def __init__(self, device: Device, tilings: Sequence[Tiling], draft: Draft) -> None:
        self.device, self.tilings, self.draft = device, tilings, draft
        self.facts, self.view = draft.program.facts, host_view(draft.program)
        self.context = Context(draft.program, device)

    def place(self, block: ir.Block) -> None:
        for loop in walk.outermost(block):
            if not is_launched(self.facts, self.device, self.view, loop):
                self._share(self._to_share((loop,)))
            elif self.facts[loop.var].independent:
                self._nest(Nest.deepest(self.draft.program, loop, self.view.at[loop.var]))
            elif is_long_accumulation(self.facts, self.device, loop):
                is_flagged = any(map(needs_flag, self.facts[loop.var].reductions))
                self.draft.take(self._slices(loop, by_teams=True))
                shared = [loop] if is_flagged else self._to_share((loop,))
                self._cut_further(shared)
                self._share(shared)
            else:
                self.draft.take(Host(loop.label))
                self.place(loop.body)

    def _nest(self, nest: Nest) -> None:
        draft, known, shared = self.draft, self.view.at[nest.loops[0].var], self._to_share(nest.body)
        inner, by_teams = authors(shared), suits_teams(self.device, nest, shared)
        if not by_teams or all(known.knows(loop.start, loop.stop) for loop in inner):
            draft.take(Grid(nest.labels))
        if by_teams:
            draft.take(Teams(nest.labels))
        draft.tries(*self._cuts(nest, shared, by_teams))
        if by_teams:
            self._cut_further(shared)
            self._share(shared)
            if (held := to_hold(nest, shared)) and self.context.budget.effort(held) is not Effort.LEAN:
                draft.tries(Hold(tuple(loop.label for loop in held)))
        self.context.on_host, self.context.fixed = set(known.values), set(known.fixed)
        for tiling in self.tilings:
            if pair := tiling.choose(self.context, nest):
                draft.tries(tiling.kind(tuple(loop.label for loop in pair)))

    def _to_share(self, block: ir.Block) -> list[ir.For]:
        return list(to_share(self.facts, self.device, block))

    def _share(self, loops: Sequence[ir.For]) -> None:
        self.draft.take(*filter(None, (sharing_step(self.facts, self.device, loop) for loop in loops)))

    def _cuts(self, nest: Nest, shared: list[ir.For], by_teams: bool) -> list[Slices]:
        """For calls that give the nest few iterations. Every long loop is cut, or the others would take the time."""
        spread = {loop.var for loop in shared}
        loops = [
            loop for loop in walk.outermost(nest.body) if any(each.var in spread for each in walk.every_loop((loop,)))
        ]
        for holder in (loop for loop in loops if loop.var not in spread):
            is_flagged = any(map(needs_flag, self.facts[holder.var].reductions))
            if is_flagged or not (by_teams and sharing_step(self.facts, self.device, holder)):
                return []
        if len(loops) > 1 and self.context.budget.effort(loops) is not Effort.ALL_WIDTHS:
            return []
        return [self._slices(loop, by_teams, len(loops) > 1) for loop in loops] if authors(loops) else []

    def _cut_further(self, shared: list[ir.For]) -> None:
        """Where the loop around a shared one has slices, it may have too few iterations to make enough of them."""
        for loop in shared:
            if any(placement(self.draft.program, outer, Slices) for outer in self.facts.around(loop.var)[-1:]):
                self.draft.tries(self._slices(loop, by_teams=True))

    def _slices(self, loop: ir.For, by_teams: bool, is_one_of_many: bool = False) -> Slices:
        device, facts = self.device, self.facts[loop.var]
        if not by_teams:
            return Slices(loop.label, "threads", 4 * device.threads, device.subgroup)
        # Fewer and larger teams merge fewer bins. They also leave whole the nests that would not repay more launches.
        is_histogram = not facts.parallel and not facts.carried
        team = device.largest_group if is_one_of_many or is_histogram else device.group
        is_swept = not has(loop.body, ir.For | ir.While)
        granule = device.subgroup * max(device.group, team // 2) if is_swept else 1
        return Slices(loop.label, "teams", device.threads // team, granule)
