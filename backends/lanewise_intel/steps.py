"""The tiles of an Intel GPU, in which a sub-group works from its registers."""

from dataclasses import dataclass
from functools import partial

from lanewise import ir
from lanewise.gpu.lower.products import product_steps
from lanewise.gpu.nests import Nest
from lanewise.gpu.policy.tilings import TRANSPOSES, Tiling, rows_and_columns
from lanewise.gpu.steps.tiles import Product, Tiles
from lanewise.program import Program
from lanewise.schedule.step import forbid
from lanewise_intel import elementwise
from lanewise_intel.product import methods
from lanewise_intel.steering import Steering


@dataclass(frozen=True)
class SubgroupTiles(Tiles):
    """Reads a tile's loads as rectangles, with 2D messages. The lanes follow the second loop.

        for r: for c: y[r, c] = x[c, r]      ->      on each sub-group: tile = read(x); y[r, c] = tile[r, c]

    Legal if the body is short and straight, and a load lies as a 2D message needs. The launcher checks the pitches.
    """

    way = "subgroup-tiles"

    @classmethod
    def kind(cls) -> str:
        return "subgroup-tiles"

    def check(self, program: Program, nest: Nest) -> None:
        forbid(elementwise.blocker(nest.body))


@dataclass(frozen=True)
class SubgroupProduct(Product):
    """The step `product`, with a tile for each sub-group. Its operands come straight from global memory."""

    way = "subgroup-tiles"
    refused = (ir.Define, ir.Check, ir.Continue)  # the lanes must stay together

    @classmethod
    def kind(cls) -> str:
        return "product"


def tilings(steering: Steering) -> tuple[Tiling, ...]:
    products = Tiling(SubgroupProduct, rows_and_columns, partial(product_steps, partial(methods, steering)))
    if not steering.reads:
        return TRANSPOSES, products
    choose, lower = partial(elementwise.across_and_along, steering), partial(elementwise.elementwise_steps, steering)
    return TRANSPOSES, Tiling(SubgroupTiles, choose, lower), products
