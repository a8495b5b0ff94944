"""Matrix products. A sub-group keeps 8 rows of the result in registers, with a lane for each column.

Operands come straight from global memory, as 2D or block messages, and meet in DPAS or in multiply-adds. Whatever
fills no such step, at an edge or in the fallback variant, is added one term at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from lanewise import ir
from lanewise.analysis.contraction import Contraction
from lanewise.gpu import host, plan
from lanewise.gpu.instructions import Match, matching
from lanewise.gpu.lower.builder import Builder, iteration, unrolled
from lanewise.gpu.lower.context import Context
from lanewise.gpu.lower.products import Method, Tile, TileCode
from lanewise.gpu.lower.sums import Sums, is_long
from lanewise.gpu.nests import contiguity
from lanewise.ir import Opcode, build
from lanewise_intel.devices import PAIRED, PLAIN, SUBGROUP, TRANSPOSED, Read2d
from lanewise_intel.layouts import fitted
from lanewise_intel.patches import BLOCK, STEP, STEPS, Patches, Run, part, set_part, with_block
from lanewise_intel.steering import Steering, Surface

PACK = "pack"  # Intrinsic(low, high): two vectors of 16-bit values as one of words

_MOST_BLOCKS = 4
_FEWEST_ROWS, _FEWEST_COLUMNS = 4, 16  # thinner products waste most of a tile
_ROW, _TERM, _PIECE = (ir.Var(f"{name}.g", ir.I64) for name in ("row", "term", "slab"))


@dataclass(frozen=True)
class _Shape:
    """`left` and `right` are the operands that 2D messages read."""

    lanes: int
    column_blocks: int
    depth_blocks: int
    dpas: Match | None
    left: Surface | None = None
    right: Surface | None = None

    @property
    def is_all_2d(self) -> bool:
        return bool(self.left and self.right)


def methods(steering: Steering, context: Context, product: Contraction) -> Sequence[Method]:
    plain = _plain(steering, product, matching(product, context.device.matrix_instructions, may_round=False))
    shapes = [_with_surfaces(steering, context, product, plain), plain]
    if is_long(product.accumulator.type, context.trips(product.depth)):
        shapes = list(map(_compensated, shapes))
    rows, columns = map(context.trips, (product.rows, product.columns))

    def method(shape: _Shape) -> Method:
        guards = (surface.guard for surface in (shape.left, shape.right) if surface)
        guard = build.all_of([build.ge(rows, _FEWEST_ROWS), build.ge(columns, _FEWEST_COLUMNS), *guards])
        teams = context.device.threads // 4 // shape.lanes
        return Method("product", STEPS, shape.column_blocks * shape.lanes, guard, partial(_code, shape), teams)

    return list(map(method, dict.fromkeys(shapes)))


def _compensated(shape: _Shape) -> _Shape:
    """A second set of sums halves the tile, unless 2D messages deliver the operands packed, which leaves the room."""
    return shape if shape.is_all_2d and shape.dpas else replace(shape, column_blocks=max(shape.column_blocks // 2, 1))


def _is_in_rows(product: Contraction) -> bool:
    """Whether neighbouring columns of the right operand are neighbours in memory."""
    return bool(contiguity((ir.Assign(product.accumulator, product.right),), product.columns.var))


def _plain(steering: Steering, product: Contraction, dpas: Match | None) -> _Shape:
    if dpas:
        lanes, depth = dpas.instruction.columns, dpas.instruction.depth
        depth_blocks = max(fitted(product.depth, 2 * depth // lanes, lanes), depth // lanes)
        # Scattered loads of a wide tile would not fit in the smaller registers.
        most = _MOST_BLOCKS if lanes == SUBGROUP or _is_in_rows(product) else 2
        return _Shape(lanes, fitted(product.columns, most, lanes), depth_blocks, dpas)
    blocks = min(steering.xe.block_bytes // SUBGROUP // product.accumulator.type.itemsize, _MOST_BLOCKS)
    return _Shape(SUBGROUP, fitted(product.columns, blocks, SUBGROUP), fitted(product.depth, blocks, SUBGROUP), None)


def _with_surfaces(steering: Steering, context: Context, product: Contraction, shape: _Shape) -> _Shape:
    def surface(load: ir.Expr, read: Read2d, columns: ir.For, rows: ir.For) -> Surface | None:
        if not (isinstance(load, ir.Load) and (shape.dpas or load.type.itemsize == read.unit_bytes)):
            return None
        return steering.surface(context, load, read, columns, rows)

    rows, columns, depth, factors = product.rows, product.columns, product.depth, shape.dpas or product
    right = surface(factors.right, TRANSPOSED, depth, columns)
    if not shape.dpas:
        blocks = min(shape.depth_blocks, 2) if right else shape.depth_blocks  # its tile takes the other registers
        return replace(shape, depth_blocks=blocks, left=surface(factors.left, TRANSPOSED, rows, depth), right=right)
    right = right or surface(factors.right, PAIRED, columns, depth)
    return replace(shape, left=surface(factors.left, PLAIN, depth, rows), right=right)


def _code(shape: _Shape, builder: Builder, tile: Tile) -> TileCode:
    builder.device = replace(builder.device, subgroup=shape.lanes, interleave=shape.lanes)
    summary = f"A sub-group computes {STEPS} x {tile.columns.length} results of a matrix product."
    return TileCode(_Maker(shape, builder, tile).body(), shape.lanes, builder.device.group, summary)


class _Maker:
    def __init__(self, shape: _Shape, builder: Builder, tile: Tile) -> None:
        self.product, self.shape, self.builder, self.patches = tile.product, shape, builder, Patches(builder)
        self.tile, self.type, blocks = tile, tile.total.type, shape.column_blocks
        self.rows = Run(tile.rows.loop, tile.rows.base, tile.rows.count)
        self.columns = Run(tile.columns.loop, tile.columns.base, tile.columns.count, blocks)
        self.turn, self.span = builder.context.var("turn"), shape.depth_blocks * shape.lanes
        base = build.add(tile.first, build.mul(self.turn, self.span))
        self.depth = Run(self.product.depth, base, tile.stop, shape.depth_blocks)
        # DPAS needs its sums in vectors. Multiply-adds on the parts of one make the compiler keep copies.
        self.sums = Sums(builder, tile, (blocks, STEPS), as_vectors=bool(shape.dpas))

    def body(self) -> ir.Block:
        shape, first, terms = self.shape, self.tile.first, build.sub(self.tile.stop, self.tile.first)
        if shape.is_all_2d:
            work = self._turns(host.ceil_div(terms, self.span))
        elif self.builder.width == 1:
            work = self._one_by_one(first)
        else:
            turns = self.builder.context.var("turns")
            whole = build.TRUE if shape.right else self.patches.is_whole(self.columns)
            most = build.select(whole, build.quot(terms, self.span), build.ZERO)
            work = (ir.Assign(turns, most), *self._turns(turns))
            known = build.integer_value(self.builder.context.trips(self.product.depth))
            if whole != build.TRUE or known is None or known % self.span:
                work += self._one_by_one(build.add(first, build.mul(turns, self.span)))
        return (*self.sums.around(work), *self._finish())

    def _finish(self) -> ir.Block:
        """The loop over the rows stays rolled, and only a vector's parts can be picked at run time."""
        totals = self.patches.array("totals", self.type, self.columns.blocks)
        copied = self.sums.each(lambda block, row: (set_part(totals, block, row, self.sums.get(block, row)),))
        taken = ir.Assign(self.tile.total, part(build.load(totals, BLOCK), STEP))
        finished = self.tile.finished(lambda body: self.patches.each_point(self.rows, self.columns, (taken, *body)))
        return (ir.Define(totals), *copied, *finished)

    def _row(self, number: ir.Expr) -> ir.Stmt:
        return iteration(self.rows.loop, self.rows.clamped(number))

    def _add(self, block: ir.Expr, row: ir.Expr, left: ir.Expr, right: ir.Expr) -> ir.Stmt:
        total, is_float = self.sums.get(block, row), self.type.is_float
        added = build.op(Opcode.FMA, left, right, total) if is_float else build.add(total, build.mul(left, right))
        return self.sums.set(block, row, added)

    def _one_by_one(self, first: ir.Expr) -> ir.Block:
        product, context = self.product, self.builder.context
        lefts, right = self.builder.array("factors", self.type, STEPS), context.var("factor", self.type)

        def column(block: ir.Expr) -> ir.Block:
            return (
                iteration(product.columns, self.columns.clamped(self.patches.own(block))),
                ir.Assign(right, product.right),
                *unrolled(_ROW, STEPS, lambda row: (self._add(block, row, build.load(lefts, row), right),)),
            )

        term = (
            iteration(product.depth, _TERM),
            ir.Define(lefts, zeroed=False),
            *unrolled(_ROW, STEPS, lambda row: (self._row(row), ir.Store(lefts, (row,), product.left))),
            *unrolled(BLOCK, self.columns.blocks, column),
        )
        return (ir.For(_TERM, first, self.depth.count, 1, self.sums.settling(_TERM, 1) + term, plan.TAIL),)

    def _turns(self, count: ir.Expr) -> ir.Block:
        shape, patches = self.shape, self.patches
        left = (shape.dpas or self.product).left
        lefts = patches.array("lefts", left.type, self.depth.blocks)
        if shape.left:
            turn = patches.read(lefts, shape.left, self.rows, self.depth)
        else:
            turn = patches.gather(lefts, left, self.depth, self._row)
        turn += self._systolic(lefts, shape.dpas) if shape.dpas else self._multiply_adds(lefts)
        return (ir.For(self.turn, build.ZERO, count, 1, self.sums.settling(self.turn, self.span) + turn, plan.ROLLED),)

    def _multiply_adds(self, lefts: ir.Buffer) -> ir.Block:
        """Each term of a row comes from the lane that holds it. Blocks move down, so that every index is constant."""
        patches, lanes, factor = self.patches, self.shape.lanes, self.builder.context.var("factor", self.type)
        slab = self.depth.after(build.mul(_PIECE, lanes))

        def terms(lane: ir.Expr, right: ir.Expr) -> ir.Block:
            def add(row: ir.Expr) -> ir.Block:
                left = ir.Intrinsic(plan.SHUFFLE, (part(build.load(lefts, build.ZERO), row), lane), self.type)
                return (self._add(BLOCK, row, left, factor),)

            return (ir.Assign(factor, right), *unrolled(_ROW, STEPS, add))

        def from_strips(lane: ir.Expr) -> ir.Block:
            work = patches.strip(self.columns, terms(lane, self.product.right))
            return (iteration(slab.loop, slab.after(lane).base), *work)

        def from_surface(surface: Surface, half: ir.Expr) -> ir.Block:
            rights, first = patches.array("rights", self.type, self.columns.blocks), build.mul(half, STEPS)
            each = terms(build.add(first, STEP), part(build.load(rights, BLOCK), STEP))
            blocks = unrolled(BLOCK, self.columns.blocks, partial(with_block, each))
            fetch = patches.read(rights, surface, slab.after(first), self.columns)
            return (*fetch, *unrolled(STEP, STEPS, lambda _: blocks))

        if self.shape.right:
            work = unrolled(_TERM, lanes // STEPS, partial(from_surface, self.shape.right))
        else:  # the compiler issues all the loads of an unrolled loop first, and scattered ones would then spill
            label = plan.UNROLLED if _is_in_rows(self.product) else plan.ROLLED
            work = (ir.For(_TERM, build.ZERO, build.const(lanes), 1, from_strips(_TERM), label),)
        blocks = [build.const(block) for block in range(slab.blocks)]
        work += tuple(ir.Store(lefts, (to,), build.load(lefts, build.add(to, 1))) for to in blocks[:-1])
        return (ir.For(_PIECE, build.ZERO, build.const(slab.blocks), 1, work, plan.ROLLED),)

    def _systolic(self, lefts: ir.Buffer, dpas: Match) -> ir.Block:
        """DPAS takes two terms in each word. Any pairing serves, if both operands use it.

        With 16 lanes the hardware pairs neighbours. With 8, a lane holds terms n and n + 8 of the left, so those pair.
        """
        patches, row, sums = self.patches, dpas.instruction, self.sums.array
        is_narrow = self.shape.lanes < row.depth
        apart, spacing = (STEPS, 1) if is_narrow else (1, 2)

        def packed(low: ir.Expr, high: ir.Expr) -> ir.Expr:
            return ir.Intrinsic(PACK, (low, high), ir.U32.widened(STEPS))

        def one(piece: ir.Expr) -> ir.Block:
            terms, left = self.depth.after(build.mul(piece, row.depth)), build.load(lefts, piece)
            pair = (build.load(lefts, build.add(build.mul(piece, 2), half)) for half in (0, 1))
            operand = packed(*pair) if is_narrow else left

            def term(half: int, index: ir.Expr) -> ir.Stmt:
                return iteration(terms.loop, terms.after(build.add(build.mul(index, spacing), half * apart)).base)

            if self.shape.right:
                arrays = [patches.array("rights", ir.U32, self.columns.blocks)]
                fetch = patches.read(arrays[0], self.shape.right, terms, self.columns)
            else:
                arrays, fetch = [patches.array(name, row.right, self.columns.blocks) for name in ("lows", "highs")], ()
                for half, array in enumerate(arrays):
                    fetch += patches.gather(array, dpas.right, self.columns, partial(term, half))

            def multiply(block: ir.Expr) -> ir.Block:
                held = [build.load(array, block) for array in arrays]
                operands = (operand, held[0] if self.shape.right else packed(*held), build.load(sums, block))
                return (ir.Store(sums, (block,), ir.Intrinsic(row.name, operands, sums.dtype)),)

            return (*fetch, *unrolled(BLOCK, self.columns.blocks, multiply))

        # Spelled out, since the compiler may leave so large a loop rolled, and its arrays in memory.
        return tuple(stmt for piece in range(self.span // row.depth) for stmt in one(build.const(piece)))
