"""Calls of a product with so few rows or columns that packing would cost more than the sums. They read in place."""

from dataclasses import dataclass

from lanewise.analysis.access import runs_along
from lanewise.analysis.contraction import Product
from lanewise.cpu.policy.columns import along_rows, in_strips
from lanewise.cpu.policy.tile_shapes import Shape
from lanewise.ir.loops import made_id
from lanewise.schedule import Jam, Length, Reorder, Specialize, Split, Stage, Vectorize
from lanewise.schedule.replay import Draft

_FEW = 3  # rows or columns that each make a pass over the other operand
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
    def _may_have_few_columns(self) -> bool:
        """A block of rows gains too little from that for the code."""
        return not self.product.rows.length

    def before_blocks(self, draft: Draft) -> None:
        """With a transposed left operand, each of a few columns is a sum down that operand's rows."""
        (i, j, _), (rows, columns, depth) = self._ids(), self._ids(_COLUMNS)
        if self._may_have_few_columns and not self._is_left_along and runs_along(self.product.left, self.product.rows):
            with draft.attempt():
                draft.take(Specialize(i, (Length(j, at_most=_FEW),), _COLUMNS), Reorder((columns, rows)))
                in_strips(draft, Vectorize(rows, self.shape.width), depth, self.shape.strip)

    def before_packing(self, draft: Draft) -> None:
        (i, j, k), right, width = self._ids(), self.product.right, self.shape.width
        # A dot product ends in a sum across the lanes, which a short one does not pay for.
        deep = Length(k, at_least=4 * width)
        if self._is_left_along and self._may_have_few_columns:
            draft.tries(Specialize(i, (Length(j, at_most=width // 2 + 2), deep), _COLUMNS))
        if runs_along(right, self.product.columns):
            draft.tries(Specialize(i, (Length(i, at_most=_FEW),), _ROWS))
        elif self._is_left_along and runs_along(right, self.shape.blocked):
            draft.tries(Specialize(i, (Length(i, at_most=width // 2 if self.shape.dots else width), deep), _ROWS))

    def before_lanes(self, draft: Draft) -> None:
        _, columns, depth = self._ids(_COLUMNS)
        if self._has_dot_products(draft) and not runs_along(self.product.right, self.shape.blocked):
            draft.take(Stage(made_id(self.product.rows.label, "tile"), columns, (columns, depth)))

    def finish(self, draft: Draft) -> None:
        (rows, columns, depth), shape = self._ids(_ROWS), self.shape
        if draft.program.facts.find(rows) and runs_along(self.product.right, self.product.columns):
            along_rows(draft, Vectorize(columns, shape.width, shape.vectors), depth, any_order=False)
        elif draft.program.facts.find(rows):
            draft.take(Split(columns, shape.rows, "tile"), Reorder((made_id(columns, "tile"), rows)))
            self._jam_dot_products(draft, columns, depth)
        if self._has_dot_products(draft):
            rows, columns, depth = self._ids(_COLUMNS)
            draft.take(Reorder((columns, rows)))
            self._jam_dot_products(draft, rows, depth)

    def _has_dot_products(self, draft: Draft) -> bool:
        return self._is_left_along and bool(draft.program.facts.find(self._ids(_COLUMNS)[0]))

    def _jam_dot_products(self, draft: Draft, many: str, depth: str) -> None:
        """Narrow integers fill a register."""
        dots = self.shape.dots
        group = dots.group if dots and dots.step.elements != "bf16" else 1
        draft.take(Jam(many, self.shape.rows, tail="repeat"), Vectorize(depth, self.shape.width * group))
