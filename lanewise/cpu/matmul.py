"""A contraction, packed, cache-blocked and register-tiled.

A panel of the right operand is packed once and stays in the L2 cache. Rows of the left operand pass over it a few
at a time, each register tile summing one block of the depth into a strip in L1. The nest's own prologue and epilogue
then run over that strip, so the register tile has no edges, masks or epilogue of its own.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from math import lcm

from lanewise.analysis.access import guarded_loads, stride
from lanewise.analysis.contraction import Contraction
from lanewise.cpu.code import prefetch
from lanewise.cpu.plan import Lanes, Tiles
from lanewise.cpu.thin import ThinSums, multiply_add, tile_rows
from lanewise.cpu.vectorize.transposing import in_tiles
from lanewise.ir import F32, F64, Assign, Block, Buffer, Expr, For, If, Load, Region, Store, Var, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.loops import ceil_div, quotient, remainder, round_down, trips
from lanewise.ir.vectors import splat

_AHEAD = 8  # rows of the right operand, which lie too far apart for hardware to prefetch

# The left operand at a row and a step of the block.
Operand = Callable[[Expr, Expr], Expr]
_Row = Callable[[Expr], Expr]


class Matmul:
    """Emits one product; the contraction's parts are lowered scalar code, and its loops have one thread's bounds."""

    def __init__(self, code: Code, tiles: Tiles, lanes: Lanes, vectorize: Callable[..., None]) -> None:
        self.code, self.tiles, self.lanes, self.vectorize = code, tiles, lanes, vectorize
        self.parts = tiles.contraction
        self.type = self.parts.accumulator.type
        self.turned = _turned(self.parts.left, self.parts.depth.var, self.parts.rows.var)
        # The left operand is packed so many rows at a time: whole cache lines, if it is read across them.
        self.group = lcm(tiles.rows, 2 * lanes.width) if self.turned else tiles.rows
        self.side_lanes = replace(lanes, interleave=1)

    def emit(self) -> None:
        code, tiles, parts = self.code, self.tiles, self.parts
        rows, columns, depth = (
            replace(each, start=code.let("start", each.start), stop=code.let("stop", each.stop))
            for each in (parts.rows, parts.columns, parts.depth)
        )
        length = code.let("depth", trips(depth))
        # Equal blocks, and one even of an empty depth, which still has a prologue and an epilogue to run.
        blocks = code.let("blocks", build.maximum(ceil_div(length, tiles.depth), 1))
        self.block = code.let("block", ceil_div(length, blocks))
        self.panel = code.scratch("panel", self.type, tiles.panel // tiles.columns, self.block, tiles.columns)
        self.strip = code.scratch("strip", self.type, tiles.rows, tiles.panel)
        # Sums of whole blocks wait here for the next, in f64 so that any depth keeps its accuracy.
        held = build.select(build.gt(blocks, 1), build.minimum(trips(rows), tiles.row_block), build.ZERO)
        self.earlier = code.scratch(
            "earlier", F64 if self.type == F32 else self.type, code.let("held", held), tiles.panel
        )
        self.packed = None if _lies_along(parts.left, depth.var) else self._room_for_left(rows, columns, blocks)
        self.thin = None if tiles.thin == build.FALSE else ThinSums(code, tiles, self.lanes, self.strip, self.vectorize)
        self._over_batch(parts.batch, lambda: self._product(rows, columns, depth, blocks))

    def _room_for_left(self, rows: For, columns: For, blocks: Expr) -> Buffer:
        """Slots for groups of rows. All but the last keep what they hold from the first panel for the others."""
        tiles, count = self.tiles, self.group
        length = tiles.depth + 16  # rows a power of two apart would compete for the same sets of the cache
        groups = build.mul(ceil_div(build.minimum(trips(rows), tiles.row_block), count), blocks)
        fitting = self.code.let("fitting", build.minimum(groups, tiles.kept // (count * length)))
        kept = self.code.let("kept", build.select(build.gt(trips(columns), tiles.panel), fitting, build.ZERO))
        return self.code.scratch("packed", self.type, build.add(kept, 1), count, length)

    def _over_batch(self, loops: tuple[For, ...], write: Callable[[], None]) -> None:
        if not loops:
            return write()
        with self.code.loop(loops[0].var, loops[0].start, loops[0].stop):
            return self._over_batch(loops[1:], write)

    def _span(self, loop: For, start: Expr, most: Expr | int) -> For:
        return replace(loop, start=start, stop=self.code.let("end", build.minimum(build.add(start, most), loop.stop)))

    def _product(self, rows: For, columns: For, depth: For, blocks: Expr) -> None:
        code, tiles = self.code, self.tiles
        with (
            code.loop("rows", rows.start, rows.stop, tiles.row_block) as first_row,
            code.loop("columns", columns.start, columns.stop, tiles.panel) as first_column,
            code.loop("block", build.ZERO, blocks) as block,
        ):
            is_first_panel = build.eq(first_column, columns.start)
            rows, columns = self._span(rows, first_row, tiles.row_block), self._span(columns, first_column, tiles.panel)
            depth = self._span(
                depth, code.let("first", build.add(depth.start, build.mul(block, self.block))), self.block
            )
            is_thin = code.let("thin", tiles.thin)
            with self._only_if(build.negation(is_thin)):
                self._pack_right(columns, depth)
            if self.thin:
                with self._only_if(is_thin):
                    self.thin.prepare(replace(self.parts, columns=columns, depth=depth))
            with (
                self._packed_left(rows, depth, block, is_first_panel, is_thin) as (group, left),
                code.loop("tile", group.start, group.stop, tiles.rows) as first,
            ):
                few = self._span(group, first, tiles.rows)
                self._sums(replace(self.parts, rows=few, columns=columns, depth=depth), left, is_thin)
                self._drain(few, columns, first_row, build.gt(block, 0), build.lt(build.add(block, 1), blocks))

    def _only_if(self, condition: Expr) -> AbstractContextManager[object]:
        return self.code.nested(lambda body: body if condition == build.TRUE else If(condition, body))

    def _sums(self, parts: Contraction, left: Operand, is_thin: Expr) -> None:
        """Fills the strip for a few rows."""
        code, rows = self.code, parts.rows
        if self.thin:
            with self._only_if(is_thin):
                self.thin.emit(parts)
        with self._only_if(build.negation(is_thin)):
            picked = tile_rows(code, rows, self.tiles.rows)
            with code.loop("tile", build.ZERO, ceil_div(trips(parts.columns), self.tiles.columns)) as tile:
                coming = code.let("coming", build.add(rows.stop, remainder(tile, self.tiles.rows)))
                self._register_tile(
                    [partial(left, row) for row in picked], partial(left, coming), tile, trips(parts.depth)
                )

    def _pack_right(self, columns: For, depth: For) -> None:
        code, width = self.code, self.tiles.columns
        right, k = self.parts.right, build.sub(depth.var, depth.start)
        turned = _turned(right, columns.var, depth.var)
        tile, count = code.fresh("tile"), code.let("tiles", ceil_div(trips(columns), width))
        zeros = Store(self.panel, (build.sub(count, 1), k, build.ZERO), splat(build.const(0, self.type), width))
        code.emit(If(build.ne(remainder(trips(columns), width), 0), (replace(depth, body=(zeros,)),)))
        # The operand is read in the order in which it lies: a tile at a time if it is turned, or else a row.
        with (
            nullcontext() if turned else code.loop(depth.var, depth.start, depth.stop),
            code.loop(tile, build.ZERO, count),
        ):
            some = self._span(columns, code.let("first", build.add(columns.start, build.mul(tile, width))), width)
            copy = (Store(self.panel, (tile, k, build.sub(columns.var, some.start)), right),)
            if turned:
                in_tiles(code, some, depth, copy, turned, self.lanes.width, width, tag=0)
            else:
                code.emit(*prefetch(right, {depth.var: build.add(depth.var, _AHEAD), columns.var: some.start}))
                self.vectorize(replace(some, body=copy), replace(self.lanes, tag=0))

    @contextmanager
    def _packed_left(
        self, rows: For, depth: For, block: Expr, is_first_panel: Expr, is_thin: Expr
    ) -> Iterator[tuple[For, Operand]]:
        """Gives the rows a group at a time, with their left operand. One that lies along the depth stays in place."""
        code, left, packed, width = self.code, self.parts.left, self.packed, self.lanes.width
        if packed is None:
            yield rows, lambda row, k: walk.substitute(left, {rows.var: row, depth.var: build.add(depth.start, k)})
            return
        last, count = build.sub(packed.shape[0], 1), self.group
        with code.loop("group", rows.start, rows.stop, count) as first:
            group = self._span(rows, first, count)
            before = build.mul(block, ceil_div(trips(rows), count))
            slot = code.let(
                "slot", build.minimum(build.add(before, quotient(build.sub(first, rows.start), count)), last)
            )
            copy = (Store(packed, (slot, build.sub(rows.var, first), build.sub(depth.var, depth.start)), left),)
            is_missing = build.any_of([is_first_panel, build.eq(slot, last)])
            with self._only_if(build.all_of([is_missing, build.negation(is_thin)])):
                if self.turned:
                    in_tiles(code, depth, group, copy, self.turned, width, 2 * width, tag=0, ahead=2 * width)
                else:
                    with code.loop(rows.var, group.start, group.stop):
                        self.vectorize(replace(depth, body=copy), replace(self.side_lanes, tag=0))
            yield group, lambda row, k: build.load(packed, slot, build.sub(row, first), k)

    def _register_tile(self, left: Sequence[_Row], coming: _Row, tile: Var, length: Expr) -> None:
        """`coming` is one of the rows that are next: each tile fetches one, so that none has to wait for them all."""
        code, width, unroll = self.code, self.lanes.width, self.tiles.unroll
        vector = self.type.widened(width)
        starts = range(0, self.tiles.columns, width)
        sums = [[code.variable("sum", build.const(-0.0, vector)) for _ in starts] for _ in range(self.tiles.rows)]

        def step(k: Expr) -> None:
            rights = [code.let("right", Load(self.panel, (tile, k, build.const(start)), vector)) for start in starts]
            for factors, row in zip(left, sums, strict=True):
                factor = code.let("left", splat(factors(k), width))
                code.emit(*(Assign(s, multiply_add(factor, right, s)) for s, right in zip(row, rights, strict=True)))

        with code.nested(lambda body: Region(self.lanes.tag, body)):
            unrolled = code.let("unrolled", round_down(length, unroll))
            with code.loop("k", build.ZERO, unrolled, unroll) as k:
                code.emit(*prefetch(coming(k), {}))
                for at in range(unroll):
                    step(build.add(k, at))
            if unroll > 1:
                with code.loop("k", unrolled, length) as k:
                    step(k)
        for at, row in enumerate(sums):
            places = (build.add(build.mul(tile, self.tiles.columns), start) for start in starts)
            code.emit(*(Store(self.strip, (build.const(at), place), s) for place, s in zip(places, row, strict=True)))

    def _drain(self, rows: For, columns: For, first_row: Expr, has_earlier: Expr, has_later: Expr) -> None:
        """Adds the strip to the sums of the earlier blocks; after the last block, finishes those elements."""
        code, parts = self.code, self.parts
        has_earlier, has_later = code.let("has_earlier", has_earlier), code.let("has_later", has_later)
        column = build.sub(columns.var, columns.start)
        place = (build.sub(rows.var, first_row), column)
        total = code.fresh("total", self.earlier.dtype)
        gather = (
            Assign(total, build.cast(build.load(self.strip, build.sub(rows.var, rows.start), column), total.type)),
            If(has_earlier, (Assign(total, build.add(total, build.load(self.earlier, *place))),)),
        )
        whole = build.cast(build.add(build.cast(parts.accumulator, total.type), total), self.type)
        finish: Block = (*parts.prologue, Assign(parts.accumulator, whole), *parts.epilogue)
        body = (*gather, If(has_later, (Store(self.earlier, place, total),), finish))
        with code.loop(rows.var, rows.start, rows.stop):
            self.vectorize(replace(columns, body=body), replace(self.side_lanes, tag=0))


def _lies_along(operand: Expr, var: Var) -> bool:
    return isinstance(operand, Load) and stride(operand, var) == build.ONE


def _turned(operand: Expr, along: Var, across: Var) -> list[Load]:
    """The loads that are wanted `along` one loop but lie along the other, if tiles can transpose them all."""
    loads = [load for load in dict.fromkeys(walk.loads(operand)) if stride(load, along) not in (build.ZERO, build.ONE)]
    return loads if all(stride(load, across) == build.ONE for load in loads) and not guarded_loads(operand) else []
