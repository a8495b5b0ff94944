"""A product goes in register tiles, over a packed panel of its right operand that stays in the L2 cache.

    for each block of rows, panel of columns and block of the depth:
        pack the panel
        for a few rows:
            for a few vectors of columns: accumulate the block in registers
            add that to the earlier blocks; after the last, run the nest's own prologue and epilogue

So the register tile has no epilogue of its own. Calls with so few rows or columns that packing would cost more than the
sums read the long operand in place.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import prod

from lanewise.analysis import costs
from lanewise.analysis.access import stride
from lanewise.analysis.contraction import Product
from lanewise.analysis.facts import Blocker
from lanewise.analysis.reductions import LONGEST_ONLY_CHAIN
from lanewise.cpu.machine import Machine
from lanewise.cpu.policy.columns import along_rows
from lanewise.cpu.policy.recipe import Recipe, place_of, widen
from lanewise.ir import Assign, Block, Continue, Define, Expr, For, Load, Op, Var, While, build, walk
from lanewise.ir.loops import made_id, most_trips
from lanewise.program import Program
from lanewise.schedule import (
    Distribute,
    Jam,
    Length,
    Lift,
    Prefetch,
    Reorder,
    Rfactor,
    Specialize,
    Split,
    Stage,
    Tensorize,
    Vectorize,
)
from lanewise.schedule.replay import Draft

_ROW_TILES = 256  # in a block of rows
_FEW_ROWS = 3
_ROWS_AHEAD = 8  # of the right operand, which lie too far apart for hardware to prefetch
_INNER_DEPTH = 16  # what is assumed of an inner depth loop of unknown length
_MOST_TERM_COST = 4


@dataclass(frozen=True)
class Tiles(Recipe):
    product: Product
    rows: int
    panel: int
    depth: int  # iterations of the outermost depth loop in a block

    @property
    def _columns(self) -> int:
        return self.step.width * self.step.interleave

    @property
    def _is_left_along(self) -> bool:
        return _runs_along(self.product.left, self.product.depths[-1])

    @property
    def granules(self) -> dict[str, int]:
        whole = {loop.label: 1 for loop in self.product.batch}
        return whole | {self.product.rows.label: self.rows, self.step.loop: self._columns}

    @property
    def divisible(self) -> set[str]:
        return set(self.granules)

    def arrange(self, draft: Draft) -> None:
        order = tuple(loop.label for loop in (*self.product.batch, self.product.rows, self.product.columns))
        if any(draft.loop(outer).body != (draft.loop(inner),) for outer, inner in pairwise(order)):
            draft.take(Reorder(order))

    def finish(self, draft: Draft) -> None:
        i, j, k = self.product.rows.label, self.step.loop, self.product.depths[0].label
        draft.take(Split(i, self.rows * _ROW_TILES), Split(j, self.panel, "panel"), Reorder((made_id(j, "panel"), i)))
        blocks = [made_id(k, "block")] if most_trips(draft.loop(k)) > self.depth else []
        for block in blocks:
            draft.take(Split(k, self.depth), Rfactor(block), Lift(block, out_of=(i, j)))
        draft.take(Split(i, self.rows, "tile"), Distribute((i, j), place_of(draft.loop(k), draft.loop(j)) + 1, "drain"))
        few_rows, few_columns = self._thin_copies(draft)
        draft.take(Split(j, self._columns, "tile"), Reorder((made_id(j, "tile"), i)))
        self._pack_right(draft)
        self._pack_left(draft, blocks)
        if few_columns and self._is_left_along and not _runs_along(self.product.right, self.product.depths[-1]):
            column, depth = (made_id(each, "few_columns") for each in (j, k))
            draft.take(Stage(made_id(i, "tile"), column, (column, depth)))
        draft.take(Jam(i, self.rows, tail="repeat"))
        draft.take(self.step)
        if few_rows:
            self._few_rows(draft, *(made_id(each, "few_rows") for each in (j, k)))
        if few_columns:
            self._few_columns(draft, *(made_id(each, "few_columns") for each in (i, j, k)))
        self._widen_copies(draft)

    def _thin_copies(self, draft: Draft) -> tuple[bool, bool]:
        """Where vectors can read the long operand as it lies."""
        product, i = self.product, self.product.rows.label
        if len(product.depths) > 1:
            return False, False
        is_right_along = _runs_along(product.right, product.columns) or (
            self._is_left_along and _runs_along(product.right, product.depths[0])
        )
        few = Length(self.step.loop, at_most=3 * self._columns // 8)  # up to here, dot products beat the tile
        can_read_left = self._is_left_along or _runs_along(product.left, product.rows)
        few_columns = can_read_left and draft.tries(Specialize(i, (few,), "few_columns"))
        few_rows = is_right_along and draft.tries(Specialize(i, (Length(i, at_most=_FEW_ROWS),), "few_rows"))
        return few_rows, few_columns

    def _few_rows(self, draft: Draft, columns: str, depth: str) -> None:
        if _runs_along(self.product.right, self.product.columns):
            along_rows(draft, replace(self.step, loop=columns), depth, any_order=False)
        else:
            draft.take(replace(self.step, loop=depth))

    def _few_columns(self, draft: Draft, rows: str, columns: str, depth: str) -> None:
        draft.take(Reorder((columns, rows)))
        if self._is_left_along:
            draft.take(Jam(rows, self.rows, tail="repeat"), Vectorize(depth, self.step.width))
        else:
            draft.take(Vectorize(rows, self.step.width))

    def _pack_right(self, draft: Draft) -> None:
        """The operand is read in the order in which it lies: a row at a time, or, if it is transposed, a tile."""
        j, tile, depths = self.step.loop, made_id(self.step.loop, "tile"), [each.label for each in self.product.depths]
        is_in_rows = _runs_along(self.product.right, self.product.columns)
        order = (*depths, tile, j) if is_in_rows else ()
        draft.take(Stage(made_id(self.product.rows.label, "tile"), j, (tile, *depths, j), order, "right"))
        if is_in_rows:
            draft.tries(Prefetch(made_id(tile, "right"), made_id(depths[-1], "right"), _ROWS_AHEAD))

    def _pack_left(self, draft: Draft, blocks: Sequence[str]) -> None:
        """A transposed operand is packed once for all panels; a converted or scaled one, a tile at a time."""
        i, j, depths = self.product.rows.label, self.step.loop, [each.label for each in self.product.depths]
        if not self._is_left_along and _runs_along(self.product.left, self.product.rows):
            axes, order = (*blocks, made_id(i, "tile"), *depths, i), (*blocks, *depths, made_id(i, "tile"), i)
            draft.tries(Stage(made_id(j, "panel"), i, axes, order, "left"))
        elif self._is_left_computed():
            draft.tries(Stage(made_id(j, "tile"), i, (i, *depths), name="left"))

    def _is_left_computed(self) -> bool:
        columns, left = self.product.columns.var, set(self.product.left)
        operations = (part for part in walk.expressions(self.product.depths[-1].body) if isinstance(part, Op))
        fixed = (each for each in operations if not left.isdisjoint(each.args) and columns not in walk.variables(each))
        return any(walk.variables(each).isdisjoint(walk.assigned_in(self.product.depths[-1].body)) for each in fixed)

    def _widen_copies(self, draft: Draft) -> None:
        j, k, width = self.step.loop, self.product.depths[-1].label, self.step.width
        pair = made_id(k, "right"), made_id(j, "right")
        if not draft.tries(Tensorize(pair, "transpose", width)):
            draft.tries(replace(self.step, loop=pair[1]))
        widen(draft, [made_id(j, "drain"), *([made_id(k, "left")] if self._is_left_along else [])], width)


def _runs_along(loads: Sequence[Load], loop: For) -> bool:
    return all(stride(load, loop.var) in (build.ZERO, build.ONE) for load in loads)


def product_recipe(product: Product, program: Program, machine: Machine) -> Tiles | Blocker:
    body, typical = product.depths[-1].body, program.typical
    known = program.facts[product.depths[0].var]
    if known.blocker:
        return known.blocker
    if not all(isinstance(stmt, Assign) for stmt in body):
        return Blocker(
            "control-flow", "a register tile takes only straight code, and this has a branch, a check or a store"
        )
    if any(isinstance(stmt, For | While | Define | Continue) for stmt in walk.statements(product.ends)):
        return Blocker("control-flow", "the code around the sum has a loop, a `continue` or a buffer of its own")
    moving = _moving_with(product.columns, body)
    types = [each.var.type for each in known.reductions if each.var in moving]
    if not types or len({each.itemsize for each in types}) > 1 or types[0].itemsize < 4:
        return Blocker("narrow-elements", "a register tile needs accumulators that all have 32 bits, or all 64")
    width, vectors = machine.lanes(types[0]), machine.registers // 8
    # The accumulators fill the registers but for a row of each right operand, one left value and, unfused, a product.
    spare = vectors * len(product.right) + 2 - machine.has_fma
    rows, columns = (machine.registers - spare) // (vectors * len(types)), vectors * width
    if rows < 2 or sum(costs.own_cost(part) for part in _terms(body, product)) > _MOST_TERM_COST * len(types):
        return Blocker(
            "not-profitable", "its terms take so much arithmetic, or so many registers, that a tile saves little"
        )
    depth = prod(costs.typical_trips(each, typical) for each in product.depths)
    if (
        costs.typical_trips(product.rows, typical) < 4
        or costs.typical_trips(product.columns, typical) < columns // 2
        or depth < 8
    ):
        return Blocker("too-small", f"the loops do not fill a register tile of {rows} x {columns}")
    inner = prod(
        int(count) if (count := most_trips(each)) < LONGEST_ONLY_CHAIN else _INNER_DEPTH for each in product.depths[1:]
    )
    chain = LONGEST_ONLY_CHAIN if len(product.depths) == 1 else LONGEST_ONLY_CHAIN // 2
    panel = max(machine.l2 // 2 // (chain * types[0].itemsize * len(product.right)) // columns, 1) * columns
    step = Vectorize(product.columns.label, width, vectors)
    return Tiles(step, product, rows, panel, depth=max(chain // max(inner, 1), 1))


def _moving_with(loop: For, body: Block) -> set[Var]:
    """The variables of straight code whose values depend on the loop's."""
    moving = {loop.var}
    for stmt in body:
        moving |= set() if moving.isdisjoint(walk.reads(stmt)) else set(walk.writes(stmt))
    return moving


def _terms(body: Block, product: Product) -> list[Expr]:
    """The operations that depend on the row and the column both, which packing cannot take out of the tile."""
    sides = [_moving_with(loop, body) for loop in (product.rows, product.columns)]
    computed = (part for part in walk.expressions(body) if not isinstance(part, Load | Var))
    return [part for part in computed if not any(side.isdisjoint(walk.variables(part)) for side in sides)]
