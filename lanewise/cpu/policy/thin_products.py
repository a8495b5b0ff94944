"""Calls of a product with so few rows or columns that packing would cost more than the sums. They read in place."""

from dataclasses import dataclass, replace

from lanewise.analysis.access import runs_along
from lanewise.analysis.contraction import Product
from lanewise.cpu.policy.columns import along_rows, in_strips
from lanewise.cpu.policy.recipe import place_of
from lanewise.cpu.policy.tile_shapes import Shape
from lanewise.ir.loops import made_id
from lanewise.schedule import Distribute, Jam, Length, Reorder, Specialize, Split, Stage, Vectorize
from lanewise.schedule.replay import Draft

_FEW = 3  # rows or columns that each make a pass over the other operand
_DEEPEST_PACKED = 1 << 17  # each thread copies the few columns whole
_ROWS, _COLUMNS = "few_rows", "few_columns"


@dataclass(frozen=True)
class Thin:
    """For a product with one loop each of rows, columns and depth. The methods are in the order of their use."""

    product: Product
    shape: Shape

    def _ids(self, name: str = "") -> list[str]:
        loops = self.product.rows, self.product.columns, self.shape.blocked
        return [made_id(loop.label, name) if name else loop.label for loop in loops]

    @property
    def _is_left_along(self) -> bool:
        return runs_along(self.product.left, self.shape.blocked)

    @property
    def _deep(self) -> Length:
        """A dot product ends in a sum across the lanes, which a short one does not pay for."""
        return Length(self.shape.blocked.label, at_least=4 * self.shape.width)

    def before_blocks(self, draft: Draft) -> None:
        """For a few columns. A block of rows gains too little from that for the code."""
        if self.product.rows.length:
            return
        with draft.attempt():
            if self._is_left_along:
                self._columns_by_dot_products(draft)
            elif runs_along(self.product.left, self.product.rows):
                self._columns_down_rows(draft)

    def _columns_by_dot_products(self, draft: Draft) -> None:
        (i, j, _), (rows, columns, depth) = self._ids(), self._ids(_COLUMNS)
        is_packed = not runs_along(self.product.right, self.shape.blocked)
        deep = replace(self._deep, at_most=_DEEPEST_PACKED if is_packed else None)
        draft.take(Specialize(i, (Length(j, at_most=self.shape.width // 2 + 2), deep), _COLUMNS))
        draft.take(Split(rows, self.shape.block))
        cut = place_of(draft.loop(depth), draft.loop(columns)) + 1
        draft.take(Distribute((rows, columns), cut, "drain"), Split(rows, self.shape.rows, "tile"))
        if is_packed:
            draft.take(Stage(made_id(rows, "tile"), columns, (columns, depth)))
        draft.take(Reorder((columns, rows)))
        self._jam_dot_products(draft, rows, depth)

    def _columns_down_rows(self, draft: Draft) -> None:
        (i, j, _), (rows, columns, depth) = self._ids(), self._ids(_COLUMNS)
        draft.take(Specialize(i, (Length(j, at_most=_FEW),), _COLUMNS), Reorder((columns, rows)))
        in_strips(draft, Vectorize(rows, self.shape.width), depth, self.shape.strip)

    def before_packing(self, draft: Draft) -> None:
        """For a few rows."""
        i, right, width = self.product.rows.label, self.product.right, self.shape.width
        if runs_along(right, self.product.columns):
            draft.tries(Specialize(i, (Length(i, at_most=_FEW),), _ROWS))
        elif self._is_left_along and runs_along(right, self.shape.blocked):
            few = Length(i, at_most=width // 2 if self.shape.dots else width)
            draft.tries(Specialize(i, (few, self._deep), _ROWS))

    def finish(self, draft: Draft) -> None:
        (rows, columns, depth), shape = self._ids(_ROWS), self.shape
        if draft.program.facts.find(rows) and runs_along(self.product.right, self.product.columns):
            along_rows(draft, Vectorize(columns, shape.width, shape.vectors), depth, any_order=False)
        elif draft.program.facts.find(rows):
            draft.take(Split(columns, shape.rows, "tile"), Reorder((made_id(columns, "tile"), rows)))
            self._jam_dot_products(draft, columns, depth)

    def _jam_dot_products(self, draft: Draft, many: str, depth: str) -> None:
        """Narrow integers fill a register."""
        dots = self.shape.dots
        group = dots.group if dots and dots.step.elements != "bf16" else 1
        draft.take(Jam(many, self.shape.rows, tail="repeat"), Vectorize(depth, self.shape.width * group))
