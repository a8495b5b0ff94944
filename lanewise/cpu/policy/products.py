"""A product goes in register tiles, over a packed panel of its right operand that stays in the L2 cache.

    for each block of rows, panel of columns and block of the depth:
        pack the panel
        for a few rows:
            for a few vectors of columns: accumulate the block in registers
            add that to the earlier blocks; after the last, run the nest's own prologue and epilogue

So the register tile has no epilogue of its own. All the loops that move just one operand, as an image's two do in a
convolution, are coalesced into the rows or the columns. Calls with so few rows or columns that packing would cost more
than the sums read the long operand in place.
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
from lanewise.cpu.policy.columns import along_rows, in_strips
from lanewise.cpu.policy.recipe import Recipe, place_of, widen
from lanewise.cpu.vectorize.memory import LARGEST_SHUFFLED
from lanewise.ir import Assign, Block, Continue, Define, Expr, For, If, Load, Op, Select, Var, While, build, walk
from lanewise.ir.loops import made_id, most_trips, trips
from lanewise.program import Program
from lanewise.schedule import (
    Coalesce,
    Delinearize,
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
    Unroll,
    Vectorize,
)
from lanewise.schedule.replay import Draft
from lanewise.schedule.step import forbid

_ROW_TILES = 256  # in a block of rows
_MOST_ROWS = 8  # each takes a register for its address
_FEW = 3  # rows or columns that each make a pass over the other operand
_ROWS_AHEAD = 8  # of the right operand, which lie too far apart for hardware to prefetch
_INNER_DEPTH, _WINDOW = 16, 4  # what is assumed of an inner depth loop of unknown length, and of a convolution's window
_LARGEST_UNROLLED_WINDOW = 9
_MOST_TERM_COST = 4
_PACKING = 24  # rows that could be done in the time that packing the columns takes


@dataclass(frozen=True)
class Tiles(Recipe):
    product: Product
    rows: int
    panel: int
    blocked: For  # the depth loop that is cut into blocks
    depth: int  # its iterations in a block
    strip: int  # of columns whose accumulators stay in the nearest cache
    has_thin_calls: bool  # they get code of their own

    @property
    def _columns(self) -> int:
        return self.step.width * self.step.interleave

    @property
    def _is_left_along(self) -> bool:
        return _runs_along(self.product.left, self.product.depths[-1])

    @property
    def _is_right_along(self) -> bool:
        return _runs_along(self.product.right, self.product.columns, LARGEST_SHUFFLED)

    @property
    def _depths(self) -> list[str]:
        return [each.label for each in self.product.depths]

    @property
    def _groups(self) -> list[tuple[For, ...]]:
        """The loops of the batch, of the rows and of the columns."""
        product = self.product
        rows = product.beside(product.rows) if self._is_left_along or _has_window(product, product.left) else ()
        columns = product.beside(product.columns) if self._is_right_along else ()
        batch = tuple(each for each in product.batch if not any(each is other for other in (*rows, *columns)))
        return [batch, (*rows, product.rows), (*columns, product.columns)]

    @property
    def granules(self) -> dict[str, int]:
        whole = {loop.label: 1 for loop in self.product.batch}
        return whole | {self.product.rows.label: self.rows, self.step.loop: self._columns}

    @property
    def divisible(self) -> set[str]:
        return set(self.granules)

    @property
    def setup(self) -> dict[str, int]:
        return {self.product.rows.label: _PACKING, self.step.loop: self.step.width}

    def arrange(self, draft: Draft) -> None:
        batch, *sides = ([loop.label for loop in group] for group in self._groups)
        order = (*batch, *sides[0], *sides[1])
        if any(draft.loop(outer).body != (draft.loop(inner),) for outer, inner in pairwise(order)):
            draft.take(Reorder(order))
        for *others, last in sides:
            for other in reversed(others):
                draft.take(Coalesce((other, last)))
                forbid(draft.program.facts[draft.loop(last).var].blocker)

    def finish(self, draft: Draft) -> None:
        i, j, k = self.product.rows.label, self.step.loop, self.blocked.label
        is_plain = len(self.product.depths) == 1 and all(len(group) == 1 for group in self._groups[1:])
        is_plain &= self.has_thin_calls
        if (
            is_plain
            and not self.product.rows.length
            and not self._is_left_along
            and _runs_along(self.product.left, self.product.rows)
        ):
            self._few_transposed_columns(draft)
        if most_trips(draft.loop(i)) > self.rows * _ROW_TILES:
            draft.take(Split(i, self.rows * _ROW_TILES))
        draft.take(Split(j, self.panel, "panel"), Reorder((made_id(j, "panel"), i)))
        blocks = [made_id(k, "block")] if most_trips(draft.loop(k)) > self.depth else []
        for block in blocks:
            draft.take(Split(k, self.depth))
            if outside := self._depths[: self._depths.index(k)]:
                draft.take(Reorder((block, *outside)))
            draft.take(Rfactor(block), Lift(block, out_of=(i, j)))
        cut = place_of(draft.loop(self._depths[0]), draft.loop(j)) + 1
        draft.take(Split(i, self.rows, "tile"), Distribute((i, j), cut, "drain"))
        few_rows, few_columns = self._thin_copies(draft) if is_plain else (False, False)
        draft.take(Split(j, self._columns, "tile"), Reorder((made_id(j, "tile"), i)))
        self._pack_right(draft)
        self._pack_left(draft, blocks)
        if few_columns and not _runs_along(self.product.right, self.blocked):
            column, depth = (made_id(each, "few_columns") for each in (j, k))
            draft.take(Stage(made_id(i, "tile"), column, (column, depth)))
        draft.take(Jam(i, self.rows, tail="repeat"))
        draft.take(self.step)
        if few_rows:
            self._few_rows(draft, *(made_id(each, "few_rows") for each in (i, j, k)))
        if few_columns:
            rows, columns, depth = (made_id(each, "few_columns") for each in (i, j, k))
            self._dot_products(draft, columns, rows, depth)
        self._widen_copies(draft)

    def _few_transposed_columns(self, draft: Draft) -> None:
        """Each is a sum down the columns of the left operand."""
        i, j, k = self.product.rows.label, self.step.loop, self.blocked.label
        rows, columns, depth = (made_id(each, "few_columns") for each in (i, j, k))
        with draft.attempt():
            draft.take(Specialize(i, (Length(j, at_most=_FEW),), "few_columns"), Reorder((columns, rows)))
            in_strips(draft, Vectorize(rows, self.step.width), depth, self.strip)

    def _thin_copies(self, draft: Draft) -> tuple[bool, bool]:
        """Where vectors can read the long operand as it lies."""
        product, i, j, width = self.product, self.product.rows.label, self.step.loop, self.step.width
        # A dot product ends in a sum across the lanes, which a short one does not pay for.
        deep = Length(self.blocked.label, at_least=4 * width)
        few_columns = (
            self._is_left_along
            and not product.rows.length
            and draft.tries(Specialize(i, (Length(j, at_most=width // 2 + 2), deep), "few_columns"))
        )
        if _runs_along(product.right, product.columns):
            return draft.tries(Specialize(i, (Length(i, at_most=_FEW),), "few_rows")), few_columns
        are_dots = self._is_left_along and _runs_along(product.right, self.blocked)
        return are_dots and draft.tries(Specialize(i, (Length(i, at_most=width), deep), "few_rows")), few_columns

    def _few_rows(self, draft: Draft, rows: str, columns: str, depth: str) -> None:
        if _runs_along(self.product.right, self.product.columns):
            along_rows(draft, replace(self.step, loop=columns), depth, any_order=False)
        else:
            draft.take(Split(columns, self.rows, "tile"), Reorder((made_id(columns, "tile"), rows)))
            draft.take(Jam(columns, self.rows, tail="repeat"), Vectorize(depth, self.step.width))

    def _dot_products(self, draft: Draft, few: str, many: str, depth: str) -> None:
        draft.take(Reorder((few, many)), Jam(many, self.rows, tail="repeat"), Vectorize(depth, self.step.width))

    def _pack_right(self, draft: Draft) -> None:
        """The operand is read in the order in which it lies: a row at a time, or, if it is transposed, a tile."""
        j, tile, depths = self.step.loop, made_id(self.step.loop, "tile"), self._depths
        is_by_tile = not self._is_right_along or len(depths) > 1 or len(self._groups[2]) > 1
        window = self._unrolled_window()
        order = (tile, *depths[: len(depths) - len(window)], j, *window) if is_by_tile else (*depths, tile, j)
        draft.take(Stage(made_id(self.product.rows.label, "tile"), j, (tile, *depths, j), order, "right"))
        draft.take(*(Unroll(made_id(each, "right")) for each in reversed(window)))
        if not is_by_tile:
            draft.tries(Prefetch(made_id(tile, "right"), made_id(depths[-1], "right"), _ROWS_AHEAD))

    def _unrolled_window(self) -> list[str]:
        """The innermost depth loops, where they are short and their copies share the work of finding the pixels."""
        window, copies = list[str](), 1.0
        for loop in reversed(self.product.depths) if self._is_right_along else ():
            copies *= most_trips(loop)
            if not 0 < copies <= _LARGEST_UNROLLED_WINDOW or loop is self.blocked:
                break
            window.insert(0, loop.label)
        return window

    def _pack_left(self, draft: Draft, blocks: Sequence[str]) -> None:
        """A transposed operand is packed once for all panels; a converted or scaled one, a tile at a time."""
        i, j, depths = self.product.rows.label, self.step.loop, self._depths
        is_transposed = not self._is_left_along and _runs_along(self.product.left, self.product.rows)
        if is_transposed and len(self._groups[1]) == 1:
            axes, order = (*blocks, made_id(i, "tile"), *depths, i), (*blocks, *depths, made_id(i, "tile"), i)
            draft.tries(Stage(made_id(j, "panel"), i, axes, order, "left"))
        elif self._is_left_computed():
            draft.tries(Stage(made_id(j, "tile"), i, (i, *depths), name="left"))

    def _is_left_computed(self) -> bool:
        columns, left, body = self.product.columns.var, set(self.product.left), self.product.depths[-1].body
        operations = (part for part in walk.expressions(body) if isinstance(part, Op | Select))
        fixed = (x for x in operations if not left.isdisjoint(walk.operands(x)) and columns not in walk.variables(x))
        return any(walk.variables(each).isdisjoint(walk.assigned_in(body)) for each in fixed)

    def _widen_copies(self, draft: Draft) -> None:
        j, k, width = self.step.loop, self._depths[-1], self.step.width
        pair, drain = (made_id(k, "right"), made_id(j, "right")), made_id(j, "drain")
        for at in range(1, len(self._groups[2])):
            for loop in (pair[1], drain):
                draft.tries(Delinearize(loop, f"rows{at}"))
        if self._is_right_along or not draft.tries(Tensorize(pair, "transpose", width)):
            draft.tries(
                replace(self.step, loop=pair[1], interleave=1 if len(self._depths) > 1 else self.step.interleave)
            )
        widen(draft, [drain, *([made_id(k, "left")] if self._is_left_along else [])], width)


def _runs_along(loads: Sequence[Load], loop: For, farthest: int = 1) -> bool:
    near = [build.const(step) for step in range(farthest + 1)]
    return all(stride(load, loop.var) in near for load in loads)


def _is_window(product: Product, loop: For, loads: Sequence[Load]) -> bool:
    """Whether a depth loop slides along an axis that the rows or the columns walk too."""
    outer = {each.var for each in (*product.batch, product.rows, product.columns)}
    reads = (walk.variables(index) for load in loads for index in load.indices)
    return any(loop.var in read and not outer.isdisjoint(read) for read in reads)


def _has_window(product: Product, loads: Sequence[Load]) -> bool:
    return any(_is_window(product, loop, loads) for loop in product.depths)


def _likely_length(product: Product, loop: For) -> int:
    if (known := build.integer_value(trips(loop))) is not None:
        return max(known, 1)
    return _WINDOW if _is_window(product, loop, (*product.left, *product.right)) else _INNER_DEPTH


def product_recipe(product: Product, program: Program, machine: Machine) -> Tiles | Blocker:
    body, typical = product.depths[-1].body, program.typical
    known = program.facts[product.depths[0].var]
    if known.blocker:
        return known.blocker
    if not all(isinstance(stmt, Assign) for stmt in body):
        return Blocker(
            "control-flow", "a register tile takes only straight code, and this has a branch, a check or a store"
        )
    usual = (stmt for stmt in product.ends if not (isinstance(stmt, If) and stmt.rare))
    if any(isinstance(stmt, For | While | Define | Continue) for stmt in walk.statements(usual)):
        return Blocker("control-flow", "the code around the sum has a loop, a `continue` or a buffer of its own")
    along, down = (_moving_with(side, body) for side in (product.columns, product.rows))
    totals = [each.var for each in known.reductions]
    types = [var.type for var in totals if var in along]
    if not types or len({each.itemsize for each in types}) > 1 or types[0].itemsize < 4:
        return Blocker("narrow-elements", "a register tile needs accumulators that all have 32 bits, or all 64")
    # The rows share each load from the L2 cache, so with several accumulators a tile gets narrower, not shorter.
    own = max(sum(var in along and var in down for var in totals), 1)
    width, vectors = machine.lanes(types[0]), max(machine.registers // 8 >> (own - 1).bit_length(), 1)
    # The accumulators fill the registers but for a row of each right operand, one left value and, unfused, a product.
    spare = vectors * (len(product.right) + len(types) - own) + 2 - machine.has_fma
    rows = min((machine.registers - spare) // (vectors * own + len(totals) - len(types)), _MOST_ROWS)
    columns = vectors * width
    if rows < 2 or sum(costs.own_cost(part) for part in _terms(body, product)) > _MOST_TERM_COST * len(types):
        return Blocker(
            "not-profitable", "its terms take so much arithmetic, or so many registers, that a tile saves little"
        )

    def length(*loops: For) -> int:
        return prod(costs.typical_trips(each, typical) for each in loops)

    sides = [length(side, *product.beside(side)) for side in (product.rows, product.columns)]
    if sides[0] < 4 or sides[1] < columns // 2 or length(*product.depths) < 8:
        return Blocker("too-small", f"the loops do not fill a register tile of {rows} x {columns}")
    blocked = max(product.depths, key=lambda each: _likely_length(product, each))
    inner = prod(_likely_length(product, each) for each in product.depths if each is not blocked)
    is_known = all(most_trips(each) <= LONGEST_ONLY_CHAIN for each in product.depths if each is not blocked)
    chain = LONGEST_ONLY_CHAIN if is_known else LONGEST_ONLY_CHAIN // 2
    panel = max(machine.l2 // 2 // (chain * types[0].itemsize * len(product.right)) // columns, 1) * columns
    step = Vectorize(product.columns.label, width, vectors)
    # A triangle's blocks are thin only where there is little to do.
    around = {each.var for each in program.facts.around(product.rows.var)}
    has_thin_calls = around.isdisjoint(walk.variables(*walk.operands(product.columns), *walk.operands(blocked)))
    return Tiles(step, product, rows, panel, blocked, max(chain // inner, 1), machine.l1 // 16, has_thin_calls)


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
