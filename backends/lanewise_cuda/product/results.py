"""Finishes a tile. Its sums pass through shared memory, so that neighbouring threads store neighbouring results."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from lanewise import ir
from lanewise.gpu import host, plan
from lanewise.gpu.lower.builder import Builder, Team, iteration, unrolled
from lanewise.gpu.lower.products import Tile
from lanewise.gpu.lower.sums import Sums
from lanewise.gpu.lower.sweep import Round, Sweep
from lanewise.gpu.weight import weight
from lanewise.ir import build

MOST_SHARED_BYTES = 48 << 10  # that a block can have on every card, without asking for more
_LIGHT = 30  # by `weight`: a thread takes several chunks of so short an epilogue at once
_ROW, _COLUMN, _LINE = (ir.Var(f"{name}.g", ir.I64) for name in ("row", "column", "line"))

Place = Callable[[ir.Expr], ir.Expr]


def results(
    builder: Builder, tile: Tile, sums: Sums, row: Place, column: Place, threads: int, padding: int
) -> ir.Block:
    """`row` and `column` tell where in the tile a thread's sums lie. `padding` keeps their stores in different banks.

    A tile that is too large goes in bands. The first half of each thread's rows must lie in the tile's first half.
    """
    type_, pitch = tile.total.type, tile.columns.length + padding
    bands = 1 if tile.rows.length * pitch * type_.itemsize <= MOST_SHARED_BYTES else 2
    height, (rows, columns) = tile.rows.length // bands, sums.shape
    staged = builder.overlaid_array("totals", type_, 0, height, pitch)

    def put(band: int, own_row: ir.Expr, own_column: ir.Expr) -> ir.Block:
        own_row = build.add(own_row, band * rows // bands)
        place = build.sub(row(own_row), band * height), column(own_column)
        return (ir.Store(staged, place, sums.get(own_row, own_column)),)

    def each_point(band: int, body: ir.Block) -> ir.Block:
        loop, top = tile.columns.loop, build.add(tile.rows.base, band * height)
        place = build.sub(build.sub(loop.var, loop.start), tile.columns.base)
        taken = ir.Assign(tile.total, build.load(staged, _LINE, place))
        sweep = Sweep(
            builder, replace(loop, body=(taken, *body)), min(4 * builder.width, 16) if weight(body) < _LIGHT else 1
        )
        abreast = min(tile.columns.length // sweep.registers.elements, threads)
        team = Team(host.rem(plan.THREAD, abreast), build.const(abreast))
        line = (
            iteration(tile.rows.loop, build.add(top, _LINE)),
            *sweep.round(Round(team, tile.columns.base, tile.columns.count)),
        )
        lines = build.minimum(build.sub(tile.rows.count, top), height)
        return (ir.For(_LINE, build.quot(plan.THREAD, abreast), lines, threads // abreast, line, plan.ROLLED),)

    code: ir.Block = ()
    for band in range(bands):
        code += (plan.BARRIER,) if band else ()
        code += unrolled(_ROW, rows // bands, lambda own: unrolled(_COLUMN, columns, partial(put, band, own)))  # noqa: B023
        code += (plan.BARRIER, *tile.finished(partial(each_point, band)))
    return code
