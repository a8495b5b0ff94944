"""A product goes in register tiles, over a packed panel of its right operand that stays in the L2 cache.

    for each block of rows, panel of columns and block of the depth:
        pack the panel
        for a few rows:
            for a few vectors of columns: accumulate the block in registers
            add that to the earlier blocks; after the last, run the nest's own prologue and epilogue

So the register tile has no epilogue of its own. All the loops that move just one operand, as an image's two do in a
convolution, are coalesced into the rows or the columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from lanewise.analysis.access import runs_along
from lanewise.analysis.contraction import Product
from lanewise.analysis.facts import Blocker
from lanewise.cpu.machine import Machine
from lanewise.cpu.policy.recipe import Recipe, place_of, widen
from lanewise.cpu.policy.thin_products import Thin
from lanewise.cpu.policy.tile_shapes import Shape, tile_shape
from lanewise.cpu.vectorize.memory import LARGEST_SHUFFLED
from lanewise.ir import For, Op, Select, walk
from lanewise.ir.loops import made_id, most_trips
from lanewise.program import Program
from lanewise.schedule import (
    Coalesce,
    Delinearize,
    Distribute,
    Hoist,
    Jam,
    Lift,
    Prefetch,
    Reorder,
    Rfactor,
    Split,
    Stage,
    Tensorize,
    Unroll,
    Vectorize,
)
from lanewise.schedule.replay import Draft
from lanewise.schedule.step import forbid

_ROWS_AHEAD = 8  # of the right operand, which lie too far apart for hardware to prefetch
_LARGEST_UNROLLED_WINDOW = 9
_PACKING = 24  # rows that could be done in the time that packing the columns takes


@dataclass(frozen=True)
class Tiles(Recipe):
    product: Product
    shape: Shape
    is_triangle: bool  # its blocks are thin only where there is little to do

    @cached_property
    def _is_left_along(self) -> bool:
        return runs_along(self.product.left, self.product.depths[-1])

    @cached_property
    def _is_right_along(self) -> bool:
        return runs_along(self.product.right, self.product.columns, LARGEST_SHUFFLED)

    @cached_property
    def _rows(self) -> tuple[For, ...]:
        product = self.product
        has_window = any(product.slides(loop, product.left) for loop in product.depths)
        return *(product.beside(product.rows) if self._is_left_along or has_window else ()), product.rows

    @cached_property
    def _columns(self) -> tuple[For, ...]:
        return *(self.product.beside(self.product.columns) if self._is_right_along else ()), self.product.columns

    @property
    def _depths(self) -> list[str]:
        return [each.label for each in self.product.depths]

    @property
    def granules(self) -> dict[str, int]:
        whole = {loop.label: 1 for loop in self.product.batch}
        return whole | {self.product.rows.label: self.shape.rows, self.step.loop: self.shape.columns}

    @property
    def divisible(self) -> set[str]:
        return set(self.granules)

    @property
    def setup(self) -> dict[str, int]:
        return {self.product.rows.label: _PACKING, self.step.loop: self.step.width}

    def arrange(self, draft: Draft) -> None:
        rows, columns = ([loop.label for loop in side] for side in (self._rows, self._columns))
        order = (*(loop.label for loop in self.product.batch if loop.label not in rows + columns), *rows, *columns)
        if any(draft.loop(outer).body != (draft.loop(inner),) for outer, inner in pairwise(order)):
            draft.take(Reorder(order))
        for *others, last in (rows, columns):
            for other in reversed(others):
                draft.take(Coalesce((other, last)))
                forbid(draft.program.facts[draft.loop(last).var].blocker)

    def finish(self, draft: Draft) -> None:
        i, j, shape = self.product.rows.label, self.step.loop, self.shape
        is_plain = len(self._rows) == len(self._columns) == len(self._depths) == 1
        thin = Thin(self.product, shape) if is_plain and not self.is_triangle else None
        if thin:
            thin.before_blocks(draft)
        blocks = self._in_blocks(draft)
        cut = place_of(draft.loop(self._depths[0]), draft.loop(j)) + 1
        draft.take(Split(i, shape.rows, "tile"), Distribute((i, j), cut, "drain"))
        if thin:
            thin.before_packing(draft)
        if shape.dots:
            draft.take(shape.dots.step)
        draft.take(Split(j, shape.columns, "tile"), Reorder((made_id(j, "tile"), i)))
        self._pack_right(draft)
        self._pack_left(draft, blocks)
        draft.take(Jam(i, shape.rows, tail="repeat"), self.step)
        if thin:
            thin.finish(draft)
        self._widen_copies(draft)

    def _in_blocks(self, draft: Draft) -> list[str]:
        """Gives the loop over blocks of the depth, if there is one."""
        i, j, k, shape = self.product.rows.label, self.step.loop, self.shape.blocked.label, self.shape
        if most_trips(draft.loop(i)) > shape.block:
            draft.take(Split(i, shape.block))
        draft.take(Split(j, shape.panel, "panel"), Reorder((made_id(j, "panel"), i)))
        if most_trips(draft.loop(k)) <= shape.depth:
            return []
        blocks = made_id(k, "block")
        draft.take(Split(k, shape.depth))
        if outside := self._depths[: self._depths.index(k)]:
            draft.take(Reorder((blocks, *outside)))
        draft.take(Rfactor(blocks), Lift(blocks, out_of=(i, j)))
        return [blocks]

    def _pack_right(self, draft: Draft) -> None:
        """The operand is read in the order in which it lies: a row at a time, or, if it is transposed, a tile."""
        j, tile, depths, dots = self.step.loop, made_id(self.step.loop, "tile"), self._depths, self.shape.dots
        is_by_tile = not self._is_right_along or len(depths) > 1 or len(self._columns) > 1
        row_tiles, window = made_id(self.product.rows.label, "tile"), self._unrolled_window()
        order = (tile, *depths[: len(depths) - len(window)], j, *window) if is_by_tile else (*depths, tile, j)
        draft.take(Stage(row_tiles, j, (tile, *depths, j), order, "right"))
        draft.take(*(Unroll(made_id(each, "right")) for each in reversed(window)))
        if not is_by_tile:
            draft.tries(Prefetch(made_id(tile, "right"), made_id(depths[-1], "right"), _ROWS_AHEAD))
        if dots and dots.has_column_sums and len(depths) == 1:
            draft.tries(Hoist(depths[0], row_tiles, (tile, j)))

    def _unrolled_window(self) -> list[str]:
        """The innermost depth loops, where they are short and their copies share the work of finding the pixels."""
        window, copies = list[str](), 1.0
        for loop in reversed(self.product.depths) if self._is_right_along else ():
            copies *= most_trips(loop)
            if not 0 < copies <= _LARGEST_UNROLLED_WINDOW or loop is self.shape.blocked:
                break
            window.insert(0, loop.label)
        return window

    def _pack_left(self, draft: Draft, blocks: Sequence[str]) -> None:
        """A transposed operand is packed once for all panels; a converted or scaled one, a tile at a time."""
        i, j, depths = self.product.rows.label, self.step.loop, self._depths
        if not self._is_left_along and runs_along(self.product.left, self.product.rows) and len(self._rows) == 1:
            axes, order = (*blocks, made_id(i, "tile"), *depths, i), (*blocks, *depths, made_id(i, "tile"), i)
            draft.tries(Stage(made_id(j, "panel"), i, axes, order, "left"))
        elif self.shape.dots or self._is_left_computed():
            draft.tries(Stage(made_id(j, "tile"), i, (i, *depths), name="left"))

    def _is_left_computed(self) -> bool:
        columns, left, body = self.product.columns.var, set(self.product.left), self.product.depths[-1].body
        operations = (part for part in walk.expressions(body) if isinstance(part, Op | Select))
        fixed = (x for x in operations if not left.isdisjoint(walk.operands(x)) and columns not in walk.variables(x))
        return any(walk.variables(each).isdisjoint(walk.assigned_in(body)) for each in fixed)

    def _widen_copies(self, draft: Draft) -> None:
        j, k, width = self.step.loop, self._depths[-1], self.step.width
        depth, columns, drain = made_id(k, "right"), made_id(j, "right"), made_id(j, "drain")
        for at in range(1, len(self._columns)):
            for loop in (columns, drain):
                draft.tries(Delinearize(loop, f"rows{at}"))
        if not self._is_right_along and self.shape.dots:
            # Words are first made along the rows, where each is one load, and then transposed like any other element.
            draft.tries(Stage(depth, depth, (columns, depth), name="words"), Vectorize(made_id(depth, "words"), width))
        if self._is_right_along or not draft.tries(Tensorize((depth, columns), "transpose", width)):
            draft.tries(Vectorize(columns, width, self.step.interleave if len(self._depths) == 1 else 1))
        draft.tries(replace(self.step, loop=made_id(j, "sums")))
        widen(draft, [drain, *([made_id(k, "left")] if self._is_left_along else [])], width)


def product_recipe(product: Product, program: Program, machine: Machine) -> Tiles | Blocker:
    if isinstance(shape := tile_shape(product, program, machine), Blocker):
        return shape
    bounds = walk.variables(*walk.operands(product.columns), *walk.operands(shape.blocked))
    is_triangle = not bounds.isdisjoint(each.var for each in program.facts.around(product.rows.var))
    return Tiles(Vectorize(product.columns.label, shape.width, shape.vectors), product, shape, is_triangle)
