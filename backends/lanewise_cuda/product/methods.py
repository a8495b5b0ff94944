"""Chooses how a product's tiles are summed, and for which sizes."""

from collections.abc import Sequence
from functools import partial

from lanewise import ir
from lanewise.analysis.contraction import Contraction
from lanewise.gpu.instructions import matching
from lanewise.gpu.lower.context import Context
from lanewise.gpu.lower.products import Method, product_steps, tile_count
from lanewise.gpu.nests import has
from lanewise.gpu.policy.tilings import Tiling, rows_and_columns
from lanewise.gpu.steps.tiles import Product
from lanewise.gpu.weight import weight
from lanewise.ir import build
from lanewise_cuda.product import multiply_adds, tensor_cores

SMALL, LARGE = 64, 128
# Thinner products waste most of a tile, which costs tensor cores less than reading an operand once for each row would.
FEWEST, FEWEST_ON_TENSOR_CORES = 16, 4
_HEAVIEST_ENDS = 120  # by `weight`, for the registers that the large tile of multiply-adds leaves


def _methods(context: Context, product: Contraction) -> Sequence[Method]:
    device, ends = context.device, (*product.prologue, *product.epilogue)
    match = matching(product, device.matrix_instructions, context.program.options.math == "fast")
    small, large = (partial(tensor_cores.code, match, each) if match else multiply_adds.code for each in (False, True))
    sides = [context.trips(loop) for loop in (product.rows, product.columns)]
    has_tiles = build.all_of(build.ge(side, FEWEST_ON_TENSOR_CORES if match else FEWEST) for side in sides)
    methods = [Method("product", SMALL, SMALL, has_tiles, small, teams=device.threads // 1024)]
    # The large tile finishes in two bands, and a check would end a thread before the barrier between them.
    if product.accumulator.type.itemsize <= 4 and not has(ends, ir.Check) and (match or weight(ends) <= _HEAVIEST_ENDS):
        fills = build.ge(tile_count(context, product, LARGE, LARGE), device.threads // 2048)
        guard = build.all_of([fills, *(build.gt(side, SMALL) for side in sides)])
        methods.insert(0, Method("large_product", LARGE, LARGE, guard, large))
    return methods


PRODUCTS = Tiling(Product, rows_and_columns, partial(product_steps, _methods))
