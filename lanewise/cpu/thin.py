"""A product with so few rows or columns that packing would cost more than the sums: its long side is read in place."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from lanewise.analysis.access import stride
from lanewise.analysis.contraction import Contraction
from lanewise.analysis.reductions import Reduction
from lanewise.cpu.code import prefetch
from lanewise.cpu.plan import Lanes, Tiles
from lanewise.ir import Assign, Buffer, Expr, For, If, Opcode, Store, Var, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.loops import trips

_FEW_ROWS = 3
_AHEAD = 4

Vectorize = Callable[[For, Lanes, list[Reduction]], None]


def _runs_along(operand: Expr, loop: For) -> bool:
    return all(stride(load, loop.var) in (build.ZERO, build.ONE) for load in walk.loads(operand))


def _reads_right_in_place(parts: Contraction) -> bool:
    return _runs_along(parts.right, parts.columns) or (
        _runs_along(parts.right, parts.depth) and _runs_along(parts.left, parts.depth)
    )


def _few_of(columns: int) -> int:
    """Up to so many of a register tile's columns, dot products are faster than the tile."""
    return 3 * columns // 8


def _is_narrow(parts: Contraction, columns: int) -> Expr:
    return build.le(trips(parts.columns), _few_of(columns)) if _runs_along(parts.left, parts.depth) else build.FALSE


def is_thin(parts: Contraction, columns: int) -> Expr:
    """The condition at the call. It is false where the long operand does not lie so that vectors can read it."""
    is_flat = build.le(trips(parts.rows), _FEW_ROWS) if _reads_right_in_place(parts) else build.FALSE
    return build.any_of([is_flat, _is_narrow(parts, columns)])


def multiply_add(a: Expr, b: Expr, total: Expr) -> Expr:
    return build.op(Opcode.MULADD, a, b, total) if total.type.is_float else build.add(total, build.mul(a, b))


class ThinSums:
    """Fills `strip` with the sums over the ranges that a contraction's loops have, which are at most one tile's."""

    def __init__(self, code: Code, tiles: Tiles, lanes: Lanes, strip: Buffer, vectorize: Vectorize) -> None:
        self.code, self.tiles, self.strip, self.vectorize = code, tiles, strip, vectorize
        self.lanes, self.zero, parts = replace(lanes, tag=0), build.const(-0.0, strip.dtype), tiles.contraction
        is_copied = _runs_along(parts.left, parts.depth) and not _runs_along(parts.right, parts.depth)
        self.columns = code.scratch("columns", strip.dtype, _few_of(tiles.columns), tiles.depth) if is_copied else None

    def prepare(self, parts: Contraction) -> None:
        """Lays a few columns along the depth, once for all rows."""
        if self.columns:
            copy = Store(self.columns, _from_start(parts.columns, parts.depth), parts.right)
            loops = replace(parts.columns, body=(replace(parts.depth, body=(copy,)),))
            self.code.emit(If(_is_narrow(parts, self.tiles.columns), (loops,)))

    def emit(self, parts: Contraction) -> None:
        capture, narrow = self.code.capture, _is_narrow(parts, self.tiles.columns)
        few_rows = capture(lambda: self._few_rows(parts)) if _reads_right_in_place(parts) else ()
        if narrow == build.FALSE:
            return self.code.emit(*few_rows)
        return self.code.emit(If(narrow, capture(lambda: self._few_columns(parts)), few_rows))

    def _few_columns(self, parts: Contraction) -> None:
        """A tile's rows go together, and share each vector of the column."""
        code, rows, columns = self.code, parts.rows, parts.columns
        right = build.load(self.columns, *_from_start(columns, parts.depth)) if self.columns else parts.right
        lefts = [walk.substitute(parts.left, {rows.var: row}) for row in tile_rows(code, rows, self.tiles.rows)]
        with code.loop(columns.var, columns.start, columns.stop):
            for at, total in enumerate(self._dots(parts.depth, lefts, right, replace(self.lanes, interleave=1))):
                code.emit(Store(self.strip, (build.const(at), *_from_start(columns)), total))

    def _few_rows(self, parts: Contraction) -> None:
        code, rows, columns, depth = self.code, parts.rows, parts.columns, parts.depth
        place = _from_start(rows, columns)
        if not _runs_along(parts.right, columns):
            with code.loop(columns.var, columns.start, columns.stop), code.loop(rows.var, rows.start, rows.stop):
                code.emit(Store(self.strip, place, self._dots(depth, [parts.left], parts.right, self.lanes)[0]))
            return
        with code.loop(rows.var, rows.start, rows.stop):
            self.vectorize(replace(columns, body=(Store(self.strip, place, self.zero),)), self.lanes, [])
        with code.loop(depth.var, depth.start, depth.stop), code.loop(rows.var, rows.start, rows.stop):
            later: dict[Var, Expr] = {depth.var: build.add(depth.var, _AHEAD)}
            hints = (hint for load in dict.fromkeys(walk.loads(parts.right)) for hint in prefetch(load, later))
            total = multiply_add(code.let("left", parts.left), parts.right, build.load(self.strip, *place))
            self.vectorize(replace(columns, body=(*hints, Store(self.strip, place, total))), self.lanes, [])

    def _dots(self, depth: For, lefts: Sequence[Expr], right: Expr, lanes: Lanes) -> list[Var]:
        shared = Assign(self.code.fresh("right", right.type), right)
        totals = [self.code.variable("sum", self.zero) for _ in lefts]
        updates = [Assign(t, multiply_add(left, shared.target, t)) for t, left in zip(totals, lefts, strict=True)]
        sums = [Reduction("sum", update.target, (update,)) for update in updates]
        self.vectorize(replace(depth, body=(shared, *updates)), lanes, sums)
        return totals


def tile_rows(code: Code, rows: For, count: int) -> list[Expr]:
    """Rows past the end repeat the last."""
    last = build.sub(rows.stop, 1)
    return [code.let("row", build.minimum(build.add(rows.start, at), last)) for at in range(count)]


def _from_start(*loops: For) -> tuple[Expr, ...]:
    return tuple(build.sub(loop.var, loop.start) for loop in loops)
