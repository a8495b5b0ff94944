"""Launches of the three general kernels of `grids`."""

from functools import partial

from lanewise import ir
from lanewise.gpu.lower import grids, team
from lanewise.gpu.lower.builder import when
from lanewise.gpu.lower.recipes import Recipes
from lanewise.gpu.nests import Nest
from lanewise.gpu.steps import Hold
from lanewise.gpu.steps.placement import placement
from lanewise.ir import build

SERIAL = "serial"


def flushed(recipes: Recipes, serial: list[ir.Stmt]) -> ir.Block:
    """Launches the statements that wait, if there are any."""
    block = tuple(serial)
    serial.clear()
    return recipes.launch(SERIAL, block, partial(grids.single, block)) if block else ()


def by_threads(recipes: Recipes, nest: Nest) -> ir.Block:
    return recipes.launch("map", nest.source, partial(grids.per_thread, nest))


def by_teams(recipes: Recipes, nest: Nest) -> ir.Block:
    context = recipes.context
    steps = recipes.launch("rows", nest.source, partial(grids.per_team, nest, ()))
    held = [stmt for stmt in nest.body if isinstance(stmt, ir.For) and placement(context.program, stmt, Hold)]
    hold = placement(context.program, held[0], Hold) if held else None
    if not hold or len(held) < len(hold.loops):  # slices have taken the place of one
        return steps
    fits = build.le(context.trips(held[0]), team.ELEMENTS * context.device.largest_group)
    launch = recipes.launch("held_rows", nest.source, partial(grids.per_team, nest, held))
    return when(fits, launch, recipes.as_fallback(steps))
