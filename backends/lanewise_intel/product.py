"""Matrix products. A sub-group keeps 8 rows of the result in registers, with a lane for each column.

Operands come straight from global memory, as 2D or block messages, and meet in DPAS or in multiply-adds. Whatever
fills no such step, at an edge or in the fallback variant, is added one term at a time.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

from lanewise import ir
from lanewise.analysis.contraction import Contraction, find_contraction
from lanewise.analysis.reductions import LONGEST_CHAIN
from lanewise.gpu import host, plan
from lanewise.gpu.lower.builder import Builder, Grid, iteration, unrolled, when
from lanewise.gpu.lower.context import Context
from lanewise.gpu.lower.items import entered
from lanewise.gpu.lower.recipes import Recipes
from lanewise.gpu.nests import Nest, contiguity
from lanewise.gpu.steps.tiles import Tiles
from lanewise.ir import Opcode, build
from lanewise.passes.sums import settled
from lanewise_intel.devices import PAIRED, PLAIN, SUBGROUP, TRANSPOSED, Read2d
from lanewise_intel.layouts import fitted
from lanewise_intel.patches import BLOCK, STEP, STEPS, Patches, Run, part, set_part, with_block
from lanewise_intel.steering import Steering, Surface

DPAS = {ir.F16: "intel_sub_group_f16_f16_matrix_mad_k16", ir.BF16: "intel_sub_group_bf16_bf16_matrix_mad_k16"}
PACK = "pack"  # Intrinsic(low, high): two vectors of 16-bit values as one of words

_DPAS_DEPTH = 16
_MOST_BLOCKS = 4
_FEWEST_ROWS, _FEWEST_COLUMNS = 4, 16  # thinner products waste most of a tile
_ROW, _TERM, _PIECE = (ir.Var(f"{name}.g", ir.I64) for name in ("row", "term", "slab"))


@dataclass(frozen=True)
class Method:
    """`left` and `right` are the operands that 2D messages read. `halves` is the type that DPAS multiplies."""

    lanes: int
    column_blocks: int
    depth_blocks: int
    halves: ir.Type | None
    is_compensated: bool = False
    left: Surface | None = None
    right: Surface | None = None

    @property
    def is_all_2d(self) -> bool:
        return bool(self.left and self.right)


def product_steps(steering: Steering, recipes: Recipes, nest: Nest, step: Tiles, otherwise: ir.Block) -> ir.Block:
    context, product = recipes.context, find_contraction(nest.loops[0], recipes.context.facts)
    assert product
    type_ = product.accumulator.type
    rows, columns = map(context.trips, (product.rows, product.columns))
    inner = replace(product.columns, body=(*product.prologue, product.depth, *product.epilogue))
    source = (replace(product.rows, body=(inner,)),)
    steps, plain = otherwise, _plain_method(steering, product)
    methods = (plain, _with_surfaces(steering, context, product, plain))
    known = build.integer_value(context.trips(product.depth))
    is_long = type_ == ir.F32 and (known is None or known > LONGEST_CHAIN)
    for method in dict.fromkeys(map(_compensated, methods) if is_long else methods):
        conditions = [build.ge(rows, _FEWEST_ROWS), build.ge(columns, _FEWEST_COLUMNS)]
        conditions += [surface.guard for surface in (method.left, method.right) if surface]
        launch = recipes.launch("product", source, partial(_kernel, product, method))
        steps = when(build.all_of(conditions), launch, steps)
    return steps


def _compensated(method: Method) -> Method:
    """A second set of sums halves the tile, unless 2D messages deliver the operands packed, which leaves the room."""
    blocks = method.column_blocks if method.is_all_2d and method.halves else max(method.column_blocks // 2, 1)
    return replace(method, column_blocks=blocks, is_compensated=True)


def _stored(operand: ir.Expr) -> ir.Expr:
    """An operand before an f16 or bf16 was widened."""
    match operand:
        case ir.Op(Opcode.CAST, (narrow,), ir.F32) if narrow.type.is_storage:
            return narrow
    return operand


def _is_in_rows(product: Contraction) -> bool:
    """Whether neighbouring columns of the right operand are neighbours in memory."""
    return bool(contiguity((ir.Assign(product.accumulator, product.right),), product.columns.var))


def _plain_method(steering: Steering, product: Contraction) -> Method:
    xe, (left, right) = steering.xe, (_stored(each).type for each in (product.left, product.right))
    if xe.dpas_lanes and left == right and left in DPAS:
        lanes = xe.dpas_lanes
        depth_blocks = max(fitted(product.depth, 2 * _DPAS_DEPTH // lanes, lanes), _DPAS_DEPTH // lanes)
        # Scattered loads of a wide tile would not fit in the smaller registers.
        most = _MOST_BLOCKS if lanes == SUBGROUP or _is_in_rows(product) else 2
        return Method(lanes, fitted(product.columns, most, lanes), depth_blocks, left)
    blocks = min(xe.block_bytes // SUBGROUP // product.accumulator.type.itemsize, _MOST_BLOCKS)
    return Method(SUBGROUP, fitted(product.columns, blocks, SUBGROUP), fitted(product.depth, blocks, SUBGROUP), None)


def _with_surfaces(steering: Steering, context: Context, product: Contraction, method: Method) -> Method:
    def surface(operand: ir.Expr, read: Read2d, columns: ir.For, rows: ir.For) -> Surface | None:
        load = _stored(operand) if method.halves else operand
        fits = isinstance(load, ir.Load) and (method.halves or load.type.itemsize == read.unit_bytes)
        return steering.surface(context, load, read, columns, rows) if fits and isinstance(load, ir.Load) else None

    rows, columns, depth = product.rows, product.columns, product.depth
    right = surface(product.right, TRANSPOSED, depth, columns)
    if not method.halves:
        blocks = min(method.depth_blocks, 2) if right else method.depth_blocks  # its tile takes the other registers
        return replace(method, depth_blocks=blocks, left=surface(product.left, TRANSPOSED, rows, depth), right=right)
    right = right or surface(product.right, PAIRED, columns, depth)
    return replace(method, left=surface(product.left, PLAIN, depth, rows), right=right)


def _kernel(product: Contraction, method: Method, builder: Builder) -> Grid:
    builder.device = replace(builder.device, subgroup=method.lanes, interleave=method.lanes)
    maker = _Maker(product, method, builder)
    body, units = entered(builder, product.batch, [()] * len(product.batch), maker.tiles, maker.body())
    for loop in product.batch:
        builder.spread(loop, "grid")
    for loop in (product.rows, product.columns):
        builder.spread(loop, "subgroup-tiles")
    summary = f"A sub-group computes {STEPS} x {method.column_blocks * method.lanes} results of a matrix product."
    return Grid(
        body, units, build.const(method.lanes), build.const(builder.device.group), builder.device.group, summary
    )


def _get(array: ir.Buffer, block: ir.Expr, row: ir.Expr) -> ir.Expr:
    return part(build.load(array, block), row) if array.dtype.lanes > 1 else build.load(array, block, row)


def _set(array: ir.Buffer, block: ir.Expr, row: ir.Expr, value: ir.Expr) -> ir.Store:
    return set_part(array, block, row, value) if array.dtype.lanes > 1 else ir.Store(array, (block, row), value)


class _Maker:
    def __init__(self, product: Contraction, method: Method, builder: Builder) -> None:
        self.product, self.method, self.builder, self.patches = product, method, builder, Patches(builder)
        self.type, context, blocks = product.accumulator.type, builder.context, method.column_blocks
        self.tiles: dict[ir.Var, ir.Expr] = {}
        self.rows = self.patches.tiled(product.rows, STEPS, self.tiles)
        self.columns = self.patches.tiled(product.columns, blocks * method.lanes, self.tiles, blocks)
        self.turn, self.span = context.var("turn"), method.depth_blocks * method.lanes
        terms = builder.on_host("count", context.trips(product.depth))
        self.depth = Run(product.depth, build.mul(self.turn, self.span), terms, method.depth_blocks)
        # DPAS needs its sums in vectors. Multiply-adds on the parts of one make the compiler keep copies.
        shape = (self.type.widened(STEPS), blocks) if method.halves else (self.type, blocks, STEPS)
        self.sums, self.settled = builder.array("sums", *shape), builder.array("settled", self.type, blocks, STEPS)

    def body(self) -> ir.Block:
        method, terms = self.method, self.depth.count
        arrays = [self.sums, self.settled] if self.method.is_compensated else [self.sums]
        zero = build.const(-0.0, self.type)
        start = self._each_sum(lambda block, row: (_set(array, block, row, zero) for array in arrays))
        if method.is_all_2d:
            work = self._turns(host.ceil_div(terms, self.span))
        elif self.builder.width == 1:
            work = self._one_by_one(build.ZERO)
        else:
            turns = self.builder.context.var("turns")
            whole = build.TRUE if method.right else self.patches.is_whole(self.columns)
            most = build.select(whole, build.quot(terms, self.span), build.ZERO)
            work = (ir.Assign(turns, most), *self._turns(turns))
            if whole != build.TRUE or host.rem(terms, self.span) != build.ZERO:
                work += self._one_by_one(build.mul(turns, self.span))
        return (*(ir.Define(array, zeroed=False) for array in arrays), *start, *work, *self._finish(arrays))

    def _finish(self, arrays: Sequence[ir.Buffer]) -> ir.Block:
        product, totals = self.product, self.patches.array("totals", self.type, self.columns.blocks)

        def total(block: ir.Expr, row: ir.Expr) -> ir.Block:
            whole = reduce(partial(build.op, Opcode.ADD), (_get(array, block, row) for array in arrays))
            return (set_part(totals, block, row, whole),)

        added = build.op(Opcode.ADD, product.accumulator, _get(totals, BLOCK, STEP))
        rest = (
            *product.prologue,
            ir.Assign(product.accumulator, added),
            *self.builder.context.in_order(product.epilogue),
        )
        return (ir.Define(totals), *self._each_sum(total), *self.patches.each_point(self.rows, self.columns, rest))

    def _each_sum(self, body: Callable[[ir.Expr, ir.Expr], Iterable[ir.Stmt]]) -> ir.Block:
        return unrolled(BLOCK, self.columns.blocks, lambda block: unrolled(_ROW, STEPS, lambda row: body(block, row)))

    def _row(self, number: ir.Expr) -> ir.Stmt:
        return iteration(self.rows.loop, self.rows.clamped(number))

    def _add(self, block: ir.Expr, row: ir.Expr, left: ir.Expr, right: ir.Expr) -> ir.Stmt:
        total, is_float = _get(self.sums, block, row), self.type.is_float
        added = build.op(Opcode.FMA, left, right, total) if is_float else build.add(total, build.mul(left, right))
        return _set(self.sums, block, row, added)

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
        return (ir.For(_TERM, first, self.depth.count, 1, term + self._settling(_TERM, 1), plan.TAIL),)

    def _turns(self, count: ir.Expr) -> ir.Block:
        method, patches = self.method, self.patches
        left = _stored(self.product.left) if method.halves else self.product.left
        lefts = patches.array("lefts", left.type, self.depth.blocks)
        if method.left:
            turn = patches.read(lefts, method.left, self.rows, self.depth)
        else:
            turn = patches.gather(lefts, left, self.depth, self._row)
        turn += self._systolic(lefts, method.halves) if method.halves else self._multiply_adds(lefts)
        turn += self._settling(self.turn, self.span)
        return (ir.For(self.turn, build.ZERO, count, 1, turn, plan.ROLLED),)

    def _settling(self, counter: ir.Expr, terms: int) -> ir.Block:
        """Ends an iteration that adds so many terms."""
        every = LONGEST_CHAIN // terms
        is_due = build.eq(host.rem(counter, every), every - 1)
        return when(is_due, self._each_sum(self._settle)) if self.method.is_compensated else ()

    def _multiply_adds(self, lefts: ir.Buffer) -> ir.Block:
        """Each term of a row comes from the lane that holds it. Blocks move down, so that every index is constant."""
        patches, lanes, factor = self.patches, self.method.lanes, self.builder.context.var("factor", self.type)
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

        if self.method.right:
            work = unrolled(_TERM, lanes // STEPS, partial(from_surface, self.method.right))
        else:  # the compiler issues all the loads of an unrolled loop first, and scattered ones would then spill
            label = plan.UNROLLED if _is_in_rows(self.product) else plan.ROLLED
            work = (ir.For(_TERM, build.ZERO, build.const(lanes), 1, from_strips(_TERM), label),)
        blocks = [build.const(block) for block in range(slab.blocks)]
        work += tuple(ir.Store(lefts, (to,), build.load(lefts, build.add(to, 1))) for to in blocks[:-1])
        return (ir.For(_PIECE, build.ZERO, build.const(slab.blocks), 1, work, plan.ROLLED),)

    def _systolic(self, lefts: ir.Buffer, halves: ir.Type) -> ir.Block:
        """DPAS takes two terms in each word. Any pairing serves, if both operands use it.

        With 16 lanes the hardware pairs neighbours. With 8, a lane holds terms n and n + 8 of the left, so those pair.
        """
        patches, is_narrow = self.patches, self.method.lanes < _DPAS_DEPTH
        apart, spacing = (STEPS, 1) if is_narrow else (1, 2)

        def packed(low: ir.Expr, high: ir.Expr) -> ir.Expr:
            return ir.Intrinsic(PACK, (low, high), ir.U32.widened(STEPS))

        def one(piece: ir.Expr) -> ir.Block:
            terms, left = self.depth.after(build.mul(piece, _DPAS_DEPTH)), build.load(lefts, piece)
            pair = (build.load(lefts, build.add(build.mul(piece, 2), half)) for half in (0, 1))
            operand = packed(*pair) if is_narrow else left

            def term(half: int, index: ir.Expr) -> ir.Stmt:
                return iteration(terms.loop, terms.after(build.add(build.mul(index, spacing), half * apart)).base)

            if self.method.right:
                arrays = [patches.array("rights", ir.U32, self.columns.blocks)]
                fetch = patches.read(arrays[0], self.method.right, terms, self.columns)
            else:
                arrays, fetch = [patches.array(name, halves, self.columns.blocks) for name in ("lows", "highs")], ()
                for half, array in enumerate(arrays):
                    fetch += patches.gather(array, _stored(self.product.right), self.columns, partial(term, half))

            def multiply(block: ir.Expr) -> ir.Block:
                held = [build.load(array, block) for array in arrays]
                operands = (operand, held[0] if self.method.right else packed(*held), build.load(self.sums, block))
                return (ir.Store(self.sums, (block,), ir.Intrinsic(DPAS[halves], operands, self.sums.dtype)),)

            return (*fetch, *unrolled(BLOCK, self.columns.blocks, multiply))

        # Spelled out, since the compiler may leave so large a loop rolled, and its arrays in memory.
        return tuple(stmt for piece in range(self.span // _DPAS_DEPTH) for stmt in one(build.const(piece)))

    def _settle(self, block: ir.Expr, row: ir.Expr) -> ir.Block:
        running, total, scratch = (self.builder.context.var(name, self.type) for name in ("running", "total", "next"))
        pairs = ((running, self.sums), (total, self.settled))
        return (
            *(ir.Assign(var, _get(array, block, row)) for var, array in pairs),
            *settled(running, total, scratch),
            *(_set(array, block, row, var) for var, array in pairs),
        )
