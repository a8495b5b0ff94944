"""Sums a tile with multiply-adds. Each of 16 x 16 threads holds a square of sums, made of runs of four."""

from collections.abc import Iterable
from functools import partial

from lanewise import ir
from lanewise.gpu import host, plan
from lanewise.gpu.lower.builder import Builder, unrolled
from lanewise.gpu.lower.products import Tile, TileCode
from lanewise.gpu.lower.sums import Sums
from lanewise.ir import Opcode, build
from lanewise_cuda.product.panels import CHUNK_BYTES, Operand, Panel, Point, pipelined
from lanewise_cuda.product.results import results

_THREADS = 16  # along each side of a tile
_GROUP = _THREADS * _THREADS
_RUN = 4  # a thread's neighbouring rows or columns, which it reads from shared memory at once
_STAGES = 2
_TERM, _OWN = ir.Var("term.g", ir.I64), ir.Var("own.g", ir.I64)


def code(builder: Builder, tile: Tile) -> TileCode:
    product, type_, side = tile.product, tile.total.type, tile.rows.length
    each = side // _THREADS
    is_large = each > _RUN  # its sums fill the registers that let two groups share a core
    depth = 16 if is_large or type_.itemsize > 4 else 32
    sums = Sums(builder, tile, (each, each), in_memory=is_large)
    pitch = side + max(_RUN, CHUNK_BYTES // type_.itemsize)  # the padding shifts the banks, and keeps chunks aligned
    arrays = [
        builder.overlaid_array(name, type_, at * _STAGES * depth * pitch * type_.itemsize, _STAGES, depth, pitch)
        for at, name in enumerate(("left", "right"))
    ]
    panels = []
    for array, value, own in zip(arrays, (product.left, product.right), (tile.rows, tile.columns), strict=True):
        operand = Operand.of(builder, product, value, own, may_turn=False)
        layout = partial(_element, array, operand.runs_deep)
        panels.append(Panel(builder, tile, operand, layout, depth, _GROUP, is_turned=operand.runs_deep))
    places = partial(_place, build.quot(plan.THREAD, _THREADS)), partial(_place, host.rem(plan.THREAD, _THREADS))

    def multiply(stage: ir.Expr, fetch: ir.Block) -> ir.Block:
        lefts, rights = factors = [builder.array(name, type_, each) for name in ("lefts", "rights")]

        def read(index: ir.Expr) -> Iterable[ir.Stmt]:
            for held, array, place in zip(factors, arrays, places, strict=True):
                yield ir.Store(held, (index,), build.load(array, stage, _TERM, place(index)))

        def add(row: ir.Expr, column: ir.Expr) -> ir.Block:
            added = build.op(Opcode.MULADD, build.load(lefts, row), build.load(rights, column), sums.get(row, column))
            return (sums.set(row, column, added),)

        term = (*(ir.Define(held, zeroed=False) for held in factors), *unrolled(_OWN, each, read), *sums.each(add))
        return (*fetch, *unrolled(_TERM, depth, lambda _: term))

    body = pipelined(builder, tile, panels, sums, depth, _STAGES, multiply)
    body += results(builder, tile, sums, *places, _GROUP, _RUN)
    summary = f"A group computes a {side} x {side} tile of a matrix product, {depth} terms at a time."
    resident = 2 if builder.width > 1 else 1  # single elements take a pointer each
    return TileCode(body, _GROUP, _GROUP, summary, resident_groups=resident if is_large else 0)


def _element(array: ir.Buffer, is_turned: bool, stage: ir.Expr, own: Point, step: Point) -> ir.Load:
    line, place = map(build.add, own, step)
    return build.load(array, stage, place, line) if is_turned else build.load(array, stage, line, place)


def _place(thread: ir.Expr, index: ir.Expr) -> ir.Expr:
    """Where in the tile one of a thread's rows or columns lies."""
    run = build.add(build.mul(build.quot(index, _RUN), _THREADS), thread)
    return build.add(build.mul(run, _RUN), host.rem(index, _RUN))
