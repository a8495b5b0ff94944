"""The tiled matrix product of every GPU. A device supplies the methods by which a team sums one tile.

A product with too few tiles to fill the device is also split along its depth:

    for tile: sum over k; finish      ->      for slice: for tile: parts[slice] = sum over the slice's k
                                              for each result: sum over parts; finish
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeAlias

from lanewise import ir
from lanewise.analysis.contraction import Contraction, find_contraction
from lanewise.analysis.reductions import LONGEST_CHAIN
from lanewise.gpu import host, plan
from lanewise.gpu.budget import Effort
from lanewise.gpu.lower import grids
from lanewise.gpu.lower.builder import Builder, Grid, when
from lanewise.gpu.lower.context import Context
from lanewise.gpu.lower.items import entered
from lanewise.gpu.lower.recipes import Recipes
from lanewise.gpu.lower.tiles import Side
from lanewise.gpu.nests import Nest
from lanewise.gpu.steps.tiles import Product, Tiles
from lanewise.ir import Opcode, build

GRANULE = 512  # a slice's terms are a multiple of this, and so of those that any method takes at once
_PITCH = 16  # rows of the parts start at multiples of this, so that they can be stored wide
_PLACES = ("top", "height", "inside", "tile_row", "tile_column")
_BAND = 8  # rows of tiles that run side by side, and share their operands in the cache


@dataclass(frozen=True)
class Tile:
    """What one team computes: the sums of the terms from number `first` to `stop`, which start from `zero`."""

    product: Contraction
    rows: Side
    columns: Side
    first: ir.Expr
    stop: ir.Expr
    zero: ir.Const
    total: ir.Var
    # Takes a function that runs a block on each point of the tile, with the two loops' variables and `total` set.
    finished: Callable[[Callable[[ir.Block], ir.Block]], ir.Block]


class TileCode(NamedTuple):
    body: ir.Block
    team: int
    group: int
    summary: str
    resident_groups: int = 0


@dataclass(frozen=True)
class Method:
    """Computes tiles of `rows` x `columns`, where `guard` holds. The depth is split until there are `teams` of them."""

    role: str
    rows: int
    columns: int
    guard: ir.Expr
    code: Callable[[Builder, Tile], TileCode]
    teams: int = 0


# The best first. The sizes that no method takes run without tiles.
Methods: TypeAlias = Callable[[Context, Contraction], Sequence[Method]]


def without_signs(product: Contraction) -> tuple[Contraction, bool]:
    """The product of its factors without their negations, and whether the terms of that are to be subtracted."""
    (left, left_is_negated), (right, right_is_negated) = map(_without_sign, (product.left, product.right))
    return replace(product, left=left, right=right), left_is_negated != right_is_negated


def _without_sign(factor: ir.Expr) -> tuple[ir.Expr, bool]:
    match factor:
        case ir.Op(Opcode.NEG, (negated,)):
            bare, is_negated = _without_sign(negated)
            return bare, not is_negated
    return factor, False


def tile_count(context: Context, product: Contraction, rows: int, columns: int) -> ir.Expr:
    sides = host.ceil_div(context.trips(product.rows), rows), host.ceil_div(context.trips(product.columns), columns)
    return build.product((*map(context.trips, product.batch), *sides))


def product_steps(methods: Methods, recipes: Recipes, nest: Nest, step: Tiles, otherwise: ir.Block) -> ir.Block:
    found = find_contraction(nest.loops[0], recipes.context.facts)
    assert found and isinstance(step, Product)
    return _Lowering(recipes, found, step.way).steps(methods, recipes.as_fallback(otherwise))


class _Split(NamedTuple):
    steps: ir.Block  # the host's, ahead of any use of the rest
    slices: ir.Expr
    length: ir.Expr
    parts: ir.Buffer


class _Lowering:
    def __init__(self, recipes: Recipes, found: Contraction, way: str) -> None:
        self.recipes, self.context, self.way = recipes, recipes.context, way
        product, subtracts = without_signs(found)
        self.product, self.combiner = product, Opcode.SUB if subtracts else Opcode.ADD
        # With no terms, the total must leave even a zero's sign as it is.
        self.zero = build.const(0.0 if subtracts else -0.0, product.accumulator.type)
        self.total = self.context.var("total", self.zero.type)
        self.loops = (*product.batch, product.rows, product.columns)
        self.source = self._nest((*product.prologue, product.depth, *product.epilogue)).source

    def steps(self, methods: Methods, otherwise: ir.Block) -> ir.Block:
        chosen = [each for each in methods(self.context, self.product) if each.guard != build.FALSE]
        splitting = [each for each in chosen if each.teams]
        split = self._split(min(splitting, key=lambda each: each.rows * each.columns)) if splitting else None
        combining: ir.Block = ()
        if split:
            launch = self.recipes.launch("combine", self.source, partial(self._combining, split), Effort.LEAN)
            combining = when(build.gt(split.slices, 1), launch)
        steps = otherwise
        for method in reversed(chosen):
            kernel = partial(self._kernel, method, split if method.teams else None)
            launch = self.recipes.launch(method.role, self.source, kernel, Effort.TWO_WIDTHS)
            steps = when(method.guard, (*launch, *(combining if method.teams else ())), steps)
        return (*(split.steps if split else ()), *steps)

    def _nest(self, body: ir.Block) -> Nest:
        return Nest(self.loops, ((),) * len(self.loops), body)

    def _split(self, method: Method) -> _Split | None:
        context, steps = self.context, list[ir.Stmt]()
        tiles = build.maximum(tile_count(context, self.product, method.rows, method.columns), 1)
        wanted = host.clamped(build.quot(build.const(method.teams), tiles), 1, LONGEST_CHAIN)
        granules = build.maximum(host.ceil_div(context.trips(self.product.depth), GRANULE), 1)
        if build.ONE in (wanted, granules):
            return None
        each = context.count("granules", host.ceil_div(granules, wanted), steps, host.MOST_TRIPS // GRANULE)
        slices = context.count("slices", host.ceil_div(granules, each), steps, LONGEST_CHAIN)
        *outer, columns = map(context.trips, self.loops)
        pitch = build.mul(context.count("pitch", host.ceil_div(columns, _PITCH), steps, 1 << 56), _PITCH)
        parts = build.dense_buffer(context.unique("parts"), self.zero.type, (slices, *outer, pitch))
        room: ir.Expr = build.const(method.teams * method.rows * (method.columns + _PITCH))
        if context.is_fixed(*parts.shape):
            room = build.select(build.gt(slices, 1), build.product(parts.shape), build.ZERO)
        return _Split(tuple(steps), slices, build.mul(each, GRANULE), context.reserve(parts, room))

    def _part(self, split: _Split, number: ir.Expr) -> ir.Load:
        return build.load(split.parts, number, *(build.sub(loop.var, loop.start) for loop in self.loops))

    def _ends(self) -> ir.Block:
        """The code around the sum, with `total` in the place of its loop."""
        accumulator = self.product.accumulator
        added = ir.Assign(accumulator, build.op(self.combiner, accumulator, self.total))
        return (*self.product.prologue, added, *self.product.epilogue)

    def _kernel(self, method: Method, split: _Split | None, builder: Builder) -> Grid:
        context, product = self.context, self.product
        number, index = context.var("slice"), context.var("tile")
        places, tiles, rows, columns = self._placed(builder, method, index)
        axes, bounds = {index: tiles}, list[ir.Stmt]()
        first: ir.Expr = build.ZERO
        stop = builder.on_host("count", context.trips(product.depth))
        if split:
            axes, terms = {number: split.slices} | axes, stop
            first, stop = context.var("first"), context.var("stop")
            bounds += (
                ir.Assign(first, build.mul(number, split.length)),
                ir.Assign(stop, build.minimum(build.add(first, split.length), terms)),
            )

        def finished(each_point: Callable[[ir.Block], ir.Block]) -> ir.Block:
            earlier = len(builder.transfers)
            whole = each_point(context.in_order(self._ends()))
            if not split:
                return whole
            is_split = build.gt(split.slices, 1)
            builder.transfers[earlier:] = [replace(each, skipped=is_split) for each in builder.transfers[earlier:]]
            kept = ir.Store(split.parts, self._part(split, number).indices, self.total)
            return when(is_split, each_point((kept,)), whole)

        code = method.code(builder, Tile(product, rows, columns, first, stop, self.zero, self.total, finished))
        body, units = entered(builder, product.batch, [()] * len(product.batch), axes, (*places, *bounds, *code.body))
        for loop in (*self.loops, product.depth):
            builder.spread(loop, "grid" if loop in product.batch else self.way)
        team, group = build.const(code.team), build.const(code.group)
        return Grid(body, units, team, group, code.group, code.summary, resident_groups=code.resident_groups)

    def _placed(self, builder: Builder, method: Method, index: ir.Var) -> tuple[ir.Block, ir.Expr, Side, Side]:
        """Code that finds the tile of an index, which runs down a band and then along it; their number; its sides."""
        context, product = self.context, self.product
        # 32 bits hold any number of tiles, and are far quicker to divide.
        top, height, inside, row, column = (context.var(name, ir.U32) for name in _PLACES)
        rows, columns = (
            Side(
                loop, build.mul(build.cast(var, ir.I64), length), length, builder.on_host("count", context.trips(loop))
            )
            for loop, var, length in ((product.rows, row, method.rows), (product.columns, column, method.columns))
        )
        counts = [builder.on_host("tiles", host.ceil_div(side.count, side.length)) for side in (rows, columns)]
        number, down, across = (build.cast(each, ir.U32) for each in (index, *counts))
        places = (
            ir.Assign(top, build.mul(build.quot(build.quot(number, _BAND), across), _BAND)),
            ir.Assign(inside, build.sub(number, build.mul(top, across))),
            ir.Assign(height, build.minimum(build.sub(down, top), _BAND)),
            ir.Assign(column, build.quot(inside, height)),
            ir.Assign(row, build.add(top, build.sub(inside, build.mul(column, height)))),
        )
        return places, builder.on_host("tiles", build.product(counts)), rows, columns

    def _combining(self, split: _Split, builder: Builder) -> Grid:
        number = self.context.var("slice")
        added = ir.Assign(self.total, build.add(self.total, self._part(split, number)))
        summing = ir.For(number, build.ZERO, split.slices, 1, (added,), plan.PIPELINED)
        return grids.per_thread(self._nest((ir.Assign(self.total, self.zero), summing, *self._ends())), builder)
