"""Sums a tile on tensor cores. The warps stand in a grid, and take the tile's blocks in turn along each side."""

from functools import partial
from typing import NamedTuple

from lanewise import ir
from lanewise.gpu import host, plan
from lanewise.gpu.instructions import Match
from lanewise.gpu.lower.builder import Builder, unrolled
from lanewise.gpu.lower.products import Tile, TileCode
from lanewise.gpu.lower.sums import Sums
from lanewise.ir import Opcode, build
from lanewise_cuda.product.fragments import BLOCK, IN_QUAD, QUAD, QUARTERS, WARP, WORDS, Fragments
from lanewise_cuda.product.panels import Operand, Panel, pipelined
from lanewise_cuda.product.results import results

# Tensor cores truncate as they add, which would bias a long sum. So they sum only this many instructions' terms, from
# zero, and an ordinary addition brings those to the total.
_CHAIN = 2
_PADDING = 8
_DOWN, _ACROSS, _LINK = (ir.Var(f"{name}.g", ir.I64) for name in ("down", "across", "link"))


class Shape(NamedTuple):
    warps: tuple[int, int]
    chains: int  # in a turn
    stages: int
    resident_groups: int


# By whether the tile is large, and whether both operands are copied. Those that are not take registers on their way.
SHAPES = {
    (True, True): Shape((2, 2), 1, 3, 2),
    (True, False): Shape((2, 4), 1, 2, 1),
    (False, True): Shape((2, 2), 2, 3, 0),
    (False, False): Shape((2, 2), 1, 2, 0),
}


def code(match: Match, is_large: bool, builder: Builder, tile: Tile) -> TileCode:
    return _Maker(match, is_large, builder, tile).code()


class _Maker:
    def __init__(self, match: Match, is_large: bool, builder: Builder, tile: Tile) -> None:
        self.instruction, self.builder, self.tile = match.instruction, builder, tile
        factors = (match.left, tile.rows), (match.right, tile.columns)
        self.operands = [Operand.of(builder, tile.product, value, side) for value, side in factors]
        self.shape = shape = SHAPES[is_large, all(each.copied for each in self.operands)]
        # Each byte that is loaded alone takes a whole register.
        self.links = 1 if builder.width == 1 and self.instruction.left.itemsize == 1 else _CHAIN
        self.depth = shape.chains * self.links * self.instruction.depth
        self.blocks = [
            each.side.length // BLOCK // warps for each, warps in zip(self.operands, shape.warps, strict=True)
        ]
        left = Fragments(builder, self.instruction, self.operands[0], (shape.stages, self.depth), 0, False)
        right = Fragments(builder, self.instruction, self.operands[1], (shape.stages, self.depth), left.bytes, True)
        self.fragments = left, right
        # A thread has two rows of each block, and two pairs of its columns.
        own = 2 * self.blocks[0], 4 * self.blocks[1]
        self.sums = Sums(builder, tile, own, terms=self.links * self.instruction.depth, in_memory=True)

    def code(self) -> TileCode:
        builder, tile, shape = self.builder, self.tile, self.shape
        threads = shape.warps[0] * shape.warps[1] * WARP
        panels = [
            Panel(builder, tile, operand, fragments.element, self.depth, threads, is_turned=False)
            for operand, fragments in zip(self.operands, self.fragments, strict=True)
        ]
        body = pipelined(builder, tile, panels, self.sums, self.depth, shape.stages, self._turn)
        body += results(builder, tile, self.sums, self._row, self._column, threads, _PADDING)
        summary = f"A group computes a {tile.rows.length} x {tile.columns.length} tile of a matrix product"
        summary += f" on tensor cores, {self.depth} terms at a time."
        return TileCode(body, threads, threads, summary, shape.resident_groups)

    def _first(self, axis: int) -> ir.Expr:
        """Where the warp's first block starts in the tile's rows (axis 0) or columns."""
        warp, (down, across) = build.quot(plan.THREAD, WARP), self.shape.warps
        return build.mul(host.rem(warp, across) if axis else host.rem(build.quot(warp, across), down), BLOCK)

    def _past(self, axis: int, block: ir.Expr) -> ir.Expr:
        return build.mul(block, self.shape.warps[axis] * BLOCK)

    def _start(self, axis: int, block: ir.Expr) -> ir.Expr:
        return build.add(self._first(axis), self._past(axis, block))

    def _row(self, index: ir.Expr) -> ir.Expr:
        return build.add(self._start(0, build.quot(index, 2)), self.fragments[0].place(host.rem(index, 2), QUAD))

    def _column(self, index: ir.Expr) -> ir.Expr:
        half, own = host.rem(build.quot(index, 2), 2), build.add(build.mul(IN_QUAD, 2), host.rem(index, 2))
        return build.add(self._start(1, build.quot(index, 4)), self.fragments[1].place(half, own))

    def _turn(self, stage: ir.Expr, fetch: ir.Block) -> ir.Block:
        runs = range(self.shape.chains)
        return tuple(stmt for run in runs for stmt in self._chains(stage, run, () if run else fetch))

    def _chains(self, stage: ir.Expr, run: int, fetch: ir.Block) -> ir.Block:
        """The right operand's fragments stay in registers, while those of the left pass them block by block."""
        lefts = self.builder.array("lefts", WORDS, self.links)
        rights = self.builder.array("rights", WORDS, self.blocks[1], self.links)

        def load(axis: int, block: ir.Expr) -> ir.Block:
            def link(number: ir.Expr) -> ir.Block:
                words = build.load(rights, block, number) if axis else build.load(lefts, number)
                term = build.mul(build.add(number, run * self.links), self.instruction.depth)
                return self.fragments[axis].load(words, stage, self._first(axis), self._past(axis, block), term)

            return unrolled(_LINK, self.links, link)

        def row(down: ir.Expr) -> ir.Block:
            def block(across: ir.Expr) -> ir.Block:
                return tuple(stmt for half in (0, 1) for stmt in self._multiply(lefts, rights, down, across, half))

            return (ir.Define(lefts, zeroed=False), *load(0, down), *unrolled(_ACROSS, self.blocks[1], block))

        fetched = unrolled(_ACROSS, self.blocks[1], partial(load, 1))
        return (ir.Define(rights, zeroed=False), *fetched, *fetch, *unrolled(_DOWN, self.blocks[0], row))

    def _multiply(self, lefts: ir.Buffer, rights: ir.Buffer, down: ir.Expr, across: ir.Expr, half: int) -> ir.Block:
        """One chain, for a block of rows and half a block of columns."""
        (left, right), sums, total = self.fragments, self.sums, self.tile.total.type
        room = self.builder.array("chain", self.instruction.sum.widened(4), 1)
        chain = build.load(room, build.ZERO)

        def link(number: ir.Expr) -> ir.Block:
            words = [left.word(build.load(lefts, number), *quarter) for quarter in QUARTERS]
            words += [right.word(build.load(rights, across, number), half, late) for late in (0, 1)]
            return (ir.Store(room, (build.ZERO,), ir.Intrinsic(self.instruction.name, (*words, chain), room.dtype)),)

        places = [
            (build.add(build.mul(down, 2), at // 2), build.add(build.mul(across, 4), 2 * half + at % 2))
            for at in range(4)
        ]
        # Integer additions are exact, and beside rounded factors truncation is as nothing.
        is_direct = (total.is_integer and total.bits <= 32) or self.instruction.rounds
        start, end = list[ir.Stmt](), list[ir.Stmt]()
        for at, place in zip(map(build.const, range(4)), places, strict=True):
            part = build.cast(ir.Op(Opcode.EXTRACT, (chain, at), self.instruction.sum), total)
            if is_direct:
                begun = build.op(Opcode.INSERT, chain, at, build.cast(sums.get(*place), self.instruction.sum))
                start.append(ir.Store(room, (build.ZERO,), begun))
            else:
                part = build.add(sums.get(*place), part)
            end.append(sums.set(*place, part))
        return (ir.Define(room), *start, *unrolled(_LINK, self.links, link), *end)
