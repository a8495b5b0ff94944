"""A product whose right operand already lies in panels, as packed weights do, reads them in place.

for each block of rows, panel and block of the depth:
    for a few rows:
        accumulate the block in registers, and prefetch a part of the next
        add that to the earlier blocks; after the last, run the nest's own prologue and epilogue
"""

from dataclasses import dataclass, replace
from math import inf, prod

from lanewise.analysis.access import runs_along, stride
from lanewise.analysis.contraction import Product
from lanewise.analysis.facts import Blocker
from lanewise.analysis.nests import moving_with
from lanewise.analysis.reductions import LONGEST_ONLY_CHAIN
from lanewise.cpu.machine import Machine
from lanewise.cpu.policy.products import Tiles
from lanewise.cpu.policy.recipe import place_of
from lanewise.cpu.policy.tile_shapes import Shape, tile_shape
from lanewise.ir import I64, Expr, For, Op, Select, build, walk
from lanewise.ir.loops import made_id, most_trips, trips
from lanewise.program import Program
from lanewise.schedule import Coalesce, Distribute, Jam, Lift, Prefetch, Reorder, Rfactor, Split, Vectorize
from lanewise.schedule.replay import Draft

_FETCHING = 12  # rows that could be done in the time that it costs to fetch a panel
_FEWEST_TILES = 16  # of a block of rows, which share the fetching


@dataclass(frozen=True)
class Panels(Tiles):
    machine: Machine

    @property
    def _panels(self) -> list[str]:
        """The loops around the rows."""
        rows = {loop.label for loop in self._rows}
        return [loop.label for loop in self.product.batch if loop.label not in rows]

    @property
    def _columns(self) -> tuple[For, ...]:
        return (self.product.columns,)

    @property
    def setup(self) -> dict[str, int]:
        return dict.fromkeys(self._panels, 1) | {self.product.rows.label: _FETCHING}

    def finish(self, draft: Draft) -> None:
        i, j, rows = self.product.rows.label, self.step.loop, self.shape.rows
        self._in_row_blocks(draft)
        depths = self._in_depth_blocks(draft)
        cut = place_of(draft.loop(depths[0]), draft.loop(j)) + 1
        draft.take(Split(i, rows, "tile"), Distribute((i, j), cut, "drain"), Jam(i, rows, tail="repeat"))
        draft.tries(Prefetch(depths[-1], depths[0], 1, over=made_id(i, "tile")))
        draft.take(self.step)
        draft.tries(replace(self.step, loop=made_id(j, "drain"), interleave=1))

    def _in_row_blocks(self, draft: Draft) -> None:
        """Their left operand stays in the L2 cache for all the panels."""
        i, rows = self.product.rows.label, self.shape.rows
        row = prod(map(most_trips, self.product.depths)) * self.product.left[0].type.itemsize
        block = min(max(int(self.machine.l2 / 3 / row) // rows, _FEWEST_TILES) * rows, self.shape.block)
        if (count := most_trips(draft.loop(i))) > 1.5 * block:
            draft.take(Split(i, _evened(count, block, rows)))
            if self._panels and self.product.beside(self.product.columns):
                draft.tries(Reorder((made_id(i, "block"), self._panels[-1])))

    def _in_depth_blocks(self, draft: Draft) -> list[str]:
        """Each is one run of memory. Gives the loops over a block."""
        depths, room = self._depths, float(LONGEST_ONLY_CHAIN)
        for at in reversed(range(len(depths))):
            if (count := most_trips(draft.loop(depths[at]))) > room:
                blocks = made_id(depths[at], "block")
                draft.take(Split(depths[at], _evened(count, int(room))))
                draft.take(*(Coalesce((outer, blocks)) for outer in reversed(depths[:at])))
                draft.take(Rfactor(blocks), Lift(blocks, out_of=(self.product.rows.label, self.step.loop)))
                return depths[at:]
            room /= max(count, 1)
        return depths


def _evened(count: float, most: int, granule: int = 1) -> int:
    """The size of blocks that are as equal as can be."""
    return most if count == inf else -(-int(count) // (-(-int(count) // most) * granule)) * granule


def panels_recipe(product: Product, program: Program, machine: Machine) -> Panels | None:
    shape = tile_shape(product, program, machine, in_place=True)
    if isinstance(shape, Blocker) or not _is_in_panels(product, shape):
        return None
    count = prod(map(most_trips, (product.rows, *product.beside(product.rows))))
    if count > 2 * shape.rows and not _is_read_as_it_is(product):
        return None
    if count < inf:  # the last tile repeats rows, and a short tile loads more for its sums
        heights = range(shape.rows, min(shape.rows - 3, int(count) - 1), -1)
        shape = replace(shape, rows=min(heights, key=lambda rows: -(-count // rows) * (rows + 0.5)))
    return Panels(Vectorize(product.columns.label, shape.width, shape.vectors), product, shape, False, machine)


def _is_in_panels(product: Product, shape: Shape) -> bool:
    """Whether the columns just fill a tile, and the right operand is dense along them and then along the depth."""
    if build.integer_value(trips(product.columns)) != shape.columns or not runs_along(product.left, product.depths[-1]):
        return False
    step: Expr = build.ONE
    for loop in (product.columns, *reversed(product.depths)):
        if any(stride(load, loop.var) != step for load in product.right):
            return False
        step = build.mul(step, trips(loop))
    return True


def _is_read_as_it_is(product: Product) -> bool:
    """Otherwise packing saves each tile a conversion or other arithmetic."""
    body = product.depths[-1].body
    along, down = (moving_with(side, body) for side in (product.columns, product.rows))
    values = (walk.variables(x) for x in walk.expressions(body) if isinstance(x, Op | Select) and x.type != I64)
    return all(along.isdisjoint(read) == down.isdisjoint(read) for read in values)
