"""Steps that run two loops of a launched nest in tiles. The launcher takes the tiles where the sizes fill them."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from lanewise import ir
from lanewise.analysis.contraction import find_contraction
from lanewise.gpu.nests import Nest, has
from lanewise.gpu.steps.launch import launched_nest
from lanewise.gpu.steps.placement import Pair, Placement, known_at, lookup, note
from lanewise.gpu.weight import is_large, weight
from lanewise.program import Program
from lanewise.schedule.step import require, required

_LARGEST_ENDS = 300  # a thread has a copy for each of its results


@dataclass(frozen=True)
class Tiles(Placement):
    way: ClassVar[str]
    loops: Pair

    @abstractmethod
    def check(self, program: Program, nest: Nest) -> None:
        """Raises Blocked."""

    def rewrite(self, program: Program) -> Program:
        loops = [lookup(program, id_) for id_ in self.loops]
        reason = "it takes two loops of one `grid` or `teams`, which runs the other sizes"
        nest = required(launched_nest(program, loops[0]), "not-launched", reason)
        require(len({*self.loops} & {*nest.labels}) == 2, "not-launched", reason)
        require(not any(nest.leads), "imperfect-nest", "code stands between the loops of the nest")
        self.check(program, nest)
        others = (note(loop, "grid") for loop in nest.loops if loop.label not in self.loops)
        return self.recorded(program, nest.loops).noting(*(note(loop, self.way) for loop in loops), *others)


@dataclass(frozen=True)
class Transpose(Tiles):
    """Passes the loads that run along the first loop through shared memory, to threads that follow the second.

        for c: for r: y[c, r] = x[r, c]      ->      on each group: tile[r, c] = x[r, c]; barrier; y[c, r] = tile[r, c]

    Legal if the body has no loop, check or buffer.
    """

    way = "transposed-tiles"

    def check(self, program: Program, nest: Nest) -> None:
        is_straight = not has(nest.body, ir.For | ir.While | ir.Check | ir.Define)
        require(is_straight, "control-flow", "the body has a loop, a check or a buffer")
        require(not is_large(nest.body), "too-large", "the body is too large to unroll")


@dataclass(frozen=True)
class Product(Tiles):
    """Keeps a tile of a matrix product's rows and columns in registers. The operands pass through shared memory.

        for i: for j:                             on each group: for each block of k:
            for k: s += a[i, k] * b[k, j]   ->        stage a and b; barrier; sums += their product
            c[i, j] = s                           c[its tile] = sums

    Legal for a sum of products that may be regrouped, with bounds that the host knows.
    """

    way = "product-tiles"
    refused: ClassVar[tuple[type[ir.Stmt], ...]] = (ir.Define,)  # before and after the sum

    def rewrite(self, program: Program) -> Program:
        tiled = super().rewrite(program)
        nest = launched_nest(program, lookup(program, self.loops[0]))
        product = nest and find_contraction(nest.loops[0], program.facts)
        assert product
        return tiled.noting(note(product.depth, self.way))

    def check(self, program: Program, nest: Nest) -> None:
        reason = "these are not the rows and the columns of a matrix product"
        product = required(find_contraction(nest.loops[0], program.facts), "no-product", reason)
        require((product.rows.label, product.columns.label) == self.loops, "no-product", reason)
        known, ends = known_at(program, nest.loops[0]), (*product.prologue, *product.epilogue)
        is_known = all(known.knows(loop.start, loop.stop) for loop in (*product.batch, product.depth))
        require(is_known, "unknown-bounds", "the host cannot tell how long the sum is")
        require(not product.accumulator.type.is_bool, "no-product", "it sums truth values")
        require(not has(ends, self.refused), "control-flow", "the code around the sum cannot run in a tile")
        require(weight(ends) <= _LARGEST_ENDS, "too-large", "the code around the sum is too large to unroll")
