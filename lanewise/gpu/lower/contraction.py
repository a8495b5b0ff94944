"""Matrix products: a group keeps a tile of the result in registers, and streams the operands through shared memory."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

from lanewise import ir
from lanewise.analysis.contraction import Contraction, find_contraction
from lanewise.analysis.reductions import LONGEST_CHAIN
from lanewise.gpu import host, plan
from lanewise.gpu.lower.builder import Builder, Grid, iteration, unrolled, when
from lanewise.gpu.lower.items import entered
from lanewise.gpu.lower.recipes import Recipes
from lanewise.gpu.lower.sweep import NUMBER
from lanewise.gpu.lower.tiles import GROUP, LINE, Lines, Side
from lanewise.gpu.nests import Nest, contiguity
from lanewise.gpu.steps.tiles import Tiles
from lanewise.gpu.weight import weight
from lanewise.ir import Opcode, build
from lanewise.passes.sums import settled

_THREADS = 16  # along each side of a tile
_RUN = 4  # a thread's neighbouring rows or columns, which it reads from shared memory at once
_SMALLEST_SIDE = 16  # thinner products waste most of a tile
_ROW, _COLUMN, _DEPTH = (ir.Var(f"{name}.g", ir.I64) for name in ("row", "column", "depth"))


@dataclass(frozen=True)
class Tile:
    each: int  # rows and columns that a thread holds
    depth: int
    compensated: bool

    @property
    def side(self) -> int:
        return self.each * _THREADS


def product_steps(recipes: Recipes, nest: Nest, step: Tiles, otherwise: ir.Block) -> ir.Block:
    context, product = recipes.context, find_contraction(nest.loops[0], recipes.context.facts)
    assert product
    ends = (*product.prologue, *product.epilogue)
    rows, columns, depth = (context.trips(loop) for loop in (product.rows, product.columns, product.depth))
    source = (
        replace(
            product.rows, body=(replace(product.columns, body=(*product.prologue, product.depth, *product.epilogue)),)
        ),
    )
    is_narrow = product.accumulator.type.itemsize <= 4
    known = build.integer_value(depth)
    is_long = product.accumulator.type == ir.F32 and (known is None or known > LONGEST_CHAIN)
    small = Tile(4, 32 if is_narrow else 16, is_long)
    steps = recipes.launch("product", source, partial(_kernel, product, small), two_widths=True)
    if is_narrow and weight(ends) <= 60:
        large = Tile(8, 16, is_long)
        tiles = build.product(
            [*map(context.trips, product.batch), *(build.quot(each, large.side) for each in (rows, columns))]
        )
        fills = build.ge(tiles, context.device.threads // 2048)
        steps = when(
            fills, recipes.launch("large_product", source, partial(_kernel, product, large), two_widths=True), steps
        )
    return when(
        build.all_of(build.ge(side, _SMALLEST_SIDE) for side in (rows, columns)), steps, recipes.as_fallback(otherwise)
    )


def _kernel(product: Contraction, tile: Tile, builder: Builder) -> Grid:
    maker = _Maker(product, tile, builder)
    body, units = entered(builder, product.batch, [()] * len(product.batch), maker.tiles, maker.body())
    for loop in product.batch:
        builder.spread(loop, "grid")
    for loop in (product.rows, product.columns):
        builder.spread(loop, "product-tiles")
    group = build.const(GROUP)
    summary = f"A group computes a {tile.side} x {tile.side} tile of a matrix product, {tile.depth} terms at a time."
    return Grid(body, units, group, group, GROUP, summary, resident_groups=2 if tile.each > _RUN else 0)


class _Maker:
    def __init__(self, product: Contraction, tile: Tile, builder: Builder) -> None:
        self.product, self.tile, self.builder, context = product, tile, builder, builder.context
        self.type = product.accumulator.type
        self.step = context.var("step")
        self.tiles: dict[ir.Var, ir.Expr] = {}
        self.sides = [self._side(loop) for loop in (product.rows, product.columns)]
        terms = builder.on_host("count", context.trips(product.depth))
        self.depth = Side(product.depth, build.mul(self.step, tile.depth), tile.depth, terms)
        # Two of each panel: one is filled while the other is read.
        self.panels = [
            builder.shared_array(name, self.type, 2, tile.depth, tile.side + _RUN) for name in ("left", "right")
        ]
        self.sums = builder.array("sums", self.type, tile.each, tile.each)
        # The large tile's sums fill the registers that let two groups share a core.
        room = builder.memory_array if tile.each > _RUN else builder.array
        self.settled = room("settled", self.type, tile.each, tile.each)

    def _side(self, loop: ir.For) -> Side:
        context = self.builder.context
        index, count = context.var("tile"), self.builder.on_host("count", context.trips(loop))
        self.tiles[index] = self.builder.on_host("tiles", host.ceil_div(count, self.tile.side))
        return Side(loop, build.mul(index, self.tile.side), self.tile.side, count)

    def body(self) -> ir.Block:
        tile, step = self.tile, self.step
        loaders = list(map(self._loader, self.panels, self.sides, (self.product.left, self.product.right)))
        steps = build.minimum(host.ceil_div(self.depth.count, tile.depth), 1 << 50)
        steps = self.builder.on_host("steps", steps, 1 << 50)
        more = build.lt(step, steps)
        turn = (
            *when(more, (stmt for loader in loaders for stmt in loader.fetch())),
            *when(build.gt(step, 0), self._multiply(build.sub(step, 1))),
            *when(more, (stmt for loader in loaders for stmt in loader.finish())),
            plan.BARRIER,
        )
        arrays = [self.sums, self.settled] if tile.compensated else [self.sums]
        zero = build.const(-0.0, self.type)
        return (
            *(ir.Define(array, zeroed=False) for array in arrays),
            *self._each_sum(lambda: (ir.Store(array, (_ROW, _COLUMN), zero) for array in arrays)),
            *(stmt for loader in loaders for stmt in loader.registers.define()),
            ir.For(step, build.ZERO, build.add(steps, 1), 1, turn, plan.ROLLED),
            *self._each_sum(self._finish),
        )

    def _loader(self, panel: ir.Buffer, side: Side, operand: ir.Expr) -> Lines:
        """Past an edge a panel keeps stale values, which reach only sums that are never used."""
        read, half = (ir.Assign(self.product.accumulator, operand),), host.rem(self.step, 2)
        if contiguity(read, self.depth.loop.var) > contiguity(read, side.loop.var):
            fill = ir.Store(panel, (half, build.sub(NUMBER, self.depth.base), LINE), operand)
            return Lines(self.builder, self.depth, side, (fill,))
        return Lines(
            self.builder, side, self.depth, (ir.Store(panel, (half, LINE, build.sub(NUMBER, side.base)), operand),)
        )

    def _each_sum(self, body: Callable[[], Iterable[ir.Stmt]]) -> ir.Block:
        return unrolled(_ROW, self.tile.each, lambda _: unrolled(_COLUMN, self.tile.each, lambda _: body()))

    def _place(self, axis: int, index: ir.Expr) -> ir.Expr:
        """Where in the tile a thread's row (axis 0) or column lies."""
        thread = host.rem(plan.THREAD, _THREADS) if axis else build.quot(plan.THREAD, _THREADS)
        run = build.add(build.mul(build.quot(index, _RUN), _THREADS), thread)
        return build.add(build.mul(run, _RUN), host.rem(index, _RUN))

    def _multiply(self, step: ir.Expr) -> ir.Block:
        tile, half = self.tile, host.rem(step, 2)
        left, right = (self.builder.array(name, self.type, tile.each) for name in ("lefts", "rights"))

        def read(index: ir.Expr) -> Iterable[ir.Stmt]:
            for axis, (array, panel) in enumerate(zip((left, right), self.panels, strict=True)):
                yield ir.Store(array, (index,), build.load(panel, half, _DEPTH, self._place(axis, index)))

        term = build.op(
            Opcode.MULADD, build.load(left, _ROW), build.load(right, _COLUMN), build.load(self.sums, _ROW, _COLUMN)
        )
        one = (
            *(ir.Define(array, zeroed=False) for array in (left, right)),
            *unrolled(_ROW, tile.each, read),
            *self._each_sum(lambda: (ir.Store(self.sums, (_ROW, _COLUMN), term),)),
        )
        left_over = build.sub(self.depth.count, build.mul(step, tile.depth))
        partial_step = ir.For(_DEPTH, build.ZERO, build.minimum(left_over, tile.depth), 1, one, plan.ROLLED)
        work = when(build.ge(left_over, tile.depth), unrolled(_DEPTH, tile.depth, lambda _: one), (partial_step,))
        every = LONGEST_CHAIN // tile.depth
        is_due = build.eq(host.rem(step, every), every - 1)
        return work + when(is_due, self._each_sum(self._settle)) if tile.compensated else work

    def _settle(self) -> ir.Block:
        running, total, scratch = (self.builder.context.var(name, self.type) for name in ("running", "total", "next"))
        pairs = ((running, self.sums), (total, self.settled))
        return (
            *(ir.Assign(var, build.load(array, _ROW, _COLUMN)) for var, array in pairs),
            *settled(running, total, scratch),
            *(ir.Store(array, (_ROW, _COLUMN), var) for var, array in pairs),
        )

    def _finish(self) -> ir.Block:
        product, total = self.product, build.load(self.sums, _ROW, _COLUMN)
        whole = build.op(Opcode.ADD, build.load(self.settled, _ROW, _COLUMN), total) if self.tile.compensated else total
        numbers = [
            build.add(side.base, self._place(axis, index))
            for axis, (side, index) in enumerate(zip(self.sides, (_ROW, _COLUMN), strict=True))
        ]
        inside = build.all_of(build.lt(number, side.count) for number, side in zip(numbers, self.sides, strict=True))
        return when(
            inside,
            (
                *(iteration(side.loop, number) for side, number in zip(self.sides, numbers, strict=True)),
                *product.prologue,
                ir.Assign(product.accumulator, build.op(Opcode.ADD, product.accumulator, whole)),
                *self.builder.context.in_order(product.epilogue),
            ),
        )
