"""A pair of loops that reads along one and writes along the other goes in tiles that registers transpose."""

from dataclasses import dataclass

from lanewise.analysis import costs
from lanewise.analysis.access import accesses, stride
from lanewise.analysis.facts import Blocker
from lanewise.analysis.nests import perfect_nest
from lanewise.cpu.machine import CACHE_LINE, Machine
from lanewise.cpu.policy.recipe import SMALLEST_GRANULE, Recipe
from lanewise.ir import Assign, For, Store, Unpack, build, walk
from lanewise.ir.loops import made_id
from lanewise.program import Program
from lanewise.schedule import Reorder, Split, Tensorize, Vectorize
from lanewise.schedule.replay import Draft
from lanewise.schedule.tensorize import WIDEST_TILE, crossing_loads

_ROWS_AHEAD = 16
_MOST_TILE_COST = 200


@dataclass(frozen=True)
class Transpose(Recipe):
    across: str
    block: int  # rows whose cache lines stay in the nearest cache until the next tile has used the rest of them

    @property
    def granules(self) -> dict[str, int]:
        return dict.fromkeys((self.step.loop, self.across), SMALLEST_GRANULE)

    @property
    def divisible(self) -> set[str]:
        return {self.step.loop, self.across}

    def arrange(self, draft: Draft) -> None:
        """Threads divide the rows that are written: within a row, they would prefetch each other's lines."""
        if draft.loop(self.across).body[0] is not draft.loop(self.step.loop):
            draft.take(Reorder((self.across, self.step.loop)))

    def finish(self, draft: Draft) -> None:
        along = self.step.loop
        draft.take(
            Split(along, self.block),
            Reorder((made_id(along, "block"), self.across)),
            Tensorize((self.across, along), "transpose", self.step.width, _ROWS_AHEAD),
        )


def transpose_recipe(loop: For, width: int, program: Program, machine: Machine) -> Transpose | Blocker | None:
    """For the pair that `loop` is one of. A blocker says why a transpose does not get tiles."""
    facts, inner = program.facts, walk.outermost(loop.body)
    pair = [loop, inner[0]] if inner else [*facts.around(loop.var)[-1:], loop]
    if len(pair) != 2 or perfect_nest(pair[0], facts) != pair or any(each.step != 1 for each in pair):
        return None
    body, changing = pair[1].body, walk.assigned_in(pair[1].body)
    found = [access for stmt in walk.statements(body) for access in accesses(stmt)]
    for along, across in (pair, pair[::-1]):
        far = [each for each in found if stride(each, along.var, changing) not in (build.ZERO, build.ONE)]
        crossing = crossing_loads(body, along.var, across.var) if far else []
        if not far or not all(each in crossing and costs.jumps_lines(each, along.var) for each in far):
            continue
        if not all(isinstance(stmt, Assign | Unpack | Store) for stmt in body):
            return Blocker(
                "control-flow", "a tile is transposed only for straight code, and this has a branch or a check"
            )
        if width > WIDEST_TILE:
            return Blocker(
                "narrow-elements", f"a tile has at most {WIDEST_TILE} rows, and a register holds {width} elements"
            )
        if min(costs.typical_trips(each, program.typical) for each in pair) < width:
            return Blocker("too-small", f"the loops do not fill a tile of {width} x {width}")
        if costs.cost(body) * width > _MOST_TILE_COST:
            return Blocker("not-profitable", "the arithmetic outweighs the loads that a transposed tile would save")
        return Transpose(Vectorize(along.label, width), across.label, machine.l1 // CACHE_LINE)
    return None
