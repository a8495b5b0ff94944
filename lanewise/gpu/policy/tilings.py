"""The tiles that a target has: each kind of step, when to take it, and how to lower it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from lanewise import ir
from lanewise.analysis.contraction import find_contraction
from lanewise.gpu.lower.context import Context
from lanewise.gpu.lower.recipes import TileLowering
from lanewise.gpu.lower.tiles import crossing_loads, transpose_steps
from lanewise.gpu.nests import Nest, contiguity, has
from lanewise.gpu.policy.sharing import is_worth_spreading
from lanewise.gpu.steps.tiles import Tiles, Transpose
from lanewise.ir import build, walk


@dataclass(frozen=True)
class Tiling:
    kind: type[Tiles]
    choose: Callable[[Context, Nest], tuple[ir.For, ir.For] | None]  # the loops to tile, if any would gain
    lower: TileLowering


def writing_loop(nest: Nest) -> ir.For | None:
    """The loop that the stores of a perfect nest of straight code follow best, if they follow any."""
    if any(nest.leads) or has(nest.body, ir.For | ir.While):
        return None
    stores = tuple(replace(stmt, value=build.ZERO) for stmt in walk.statements(nest.body) if isinstance(stmt, ir.Store))
    best = max(reversed(nest.loops), key=lambda loop: contiguity(stores, loop.var))
    return best if contiguity(stores, best.var) else None


def _reading_and_writing(context: Context, nest: Nest) -> tuple[ir.For, ir.For] | None:
    if (writing := writing_loop(nest)) is None:
        return None
    others = (loop for loop in nest.loops if loop is not writing)
    return next(((loop, writing) for loop in others if crossing_loads(context, nest, loop, writing)), None)


def rows_and_columns(context: Context, nest: Nest) -> tuple[ir.For, ir.For] | None:
    product = find_contraction(nest.loops[0], context.facts)
    is_deep = product and is_worth_spreading(context.facts, context.device, product.depth)
    return (product.rows, product.columns) if product and is_deep else None


TRANSPOSES = Tiling(Transpose, _reading_and_writing, transpose_steps)
