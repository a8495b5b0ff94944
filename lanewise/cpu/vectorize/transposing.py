"""Square tiles that are read along one loop, transposed in registers, and used along the other."""

from collections.abc import Container, Sequence
from dataclasses import replace

from lanewise.cpu.vectorize.widen import wide, widen
from lanewise.ir import Assign, Buffer, Expr, For, Load, Region, Store, Type, Var, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.layouts import offset_by
from lanewise.ir.loops import advanced, round_down, trips
from lanewise.ir.vectors import SEGMENT_BYTES, joined, shuffle
from lanewise.program import Lanes
from lanewise.schedule.prefetch import hint_for


def transposed_tile(code: Code, load: Load, along: Var, width: int, length: int) -> list[Expr]:
    """For each of `length` steps along the load's rows, a vector of its values at `width` steps of `along`."""
    segment = _segment(load.type, length)

    def piece(row: int, column: int) -> Expr:
        moved = walk.substitute(load, {along: build.add(along, row)})
        assert isinstance(moved, Load)
        return replace(moved, type=load.type.widened(segment), offset=offset_by(moved, column))

    # Loading segments straight into place leaves only shuffles within segments.
    columns: list[Expr] = []
    for column in range(0, length, segment):
        rows = [joined([piece(at, column) for at in range(row, width, segment)]) for row in range(segment)]
        columns += _transposed_segments(code, [code.let("row", row) for row in rows], segment)
    return columns


def store_tile(code: Code, store: Store, along: Var, columns: list[Expr]) -> None:
    """The other way: stores the vectors at consecutive places of the store's rows."""
    width, segment = columns[0].type.lanes, _segment(store.buffer.dtype, len(columns))
    starts = range(0, len(columns), segment)
    blocks = [_transposed_segments(code, columns[column : column + segment], segment) for column in starts]
    for row in range(width):
        (moved,) = walk.substitute_block((store,), {along: build.add(along, row)})
        assert isinstance(moved, Store)
        first = row - row % segment
        for column, rows in zip(starts, blocks, strict=True):
            piece = shuffle(rows[row % segment], range(first, first + segment))
            code.emit(replace(moved, value=piece, offset=offset_by(moved, column)))


def _segment(type_: Type, length: int) -> int:
    return min(max(SEGMENT_BYTES // type_.itemsize, 2), length)


def _transposed_segments(code: Code, rows: list[Expr], segment: int) -> list[Expr]:
    """Interleaving the two halves of the rows, once for each bit of their number, transposes them."""
    width, half = rows[0].type.lanes, segment // 2

    def interleaved(a: Expr, b: Expr, start: int) -> Expr:
        picks = [
            base + start + at // 2 + width * (at % 2) for base in range(0, width, segment) for at in range(segment)
        ]
        return code.let("row", shuffle(a, picks, b))

    for _ in range(segment.bit_length() - 1):
        rows = [interleaved(rows[at], rows[at + half], start) for at in range(half) for start in (0, half)]
    return rows


def in_tiles(
    code: Code, across: For, along: For, loads: Sequence[Load], lanes: Lanes, aliases: Container[frozenset[Buffer]]
) -> None:
    """Runs the straight-line body of `along` over both loops, with the lanes on it. Edges that fill no tile are scalar.

    The rows that lie ahead are prefetched, since hardware does not follow so many.
    """
    body, width, ahead = along.body, lanes.width, lanes.ahead
    along, across = (
        replace(x, start=code.let("start", x.start), stop=code.let("stop", x.stop), length=None)
        for x in (along, across)
    )
    ends = [code.let("end", advanced(each, round_down(trips(each), width))) for each in (along, across)]
    values = {load: code.fresh("transposed", load.type) for load in loads}
    inner = walk.rewrite_block(body, lambda expr: values.get(expr, expr) if isinstance(expr, Load) else expr)
    with (
        code.loop("first", across.start, ends[1], width) as first,
        code.loop(along.var, along.start, ends[0], width),
        code.nested(lambda tile: Region(lanes.tag, tile, along.loc)),
    ):
        code.emit(Assign(across.var, first))
        for row in range(ahead, ahead + width) if ahead else ():
            place = {along.var: build.add(along.var, row), across.var: build.add(first, width - 1)}
            code.emit(*(hint for load in loads for hint in hint_for(load, place)))
        tiles = {var: transposed_tile(code, load, along.var, width, width) for load, var in values.items()}
        for at in range(width):
            code.emit(Assign(across.var, build.add(first, at)))
            code.emit(*(Assign(wide(var, width), tile[at]) for var, tile in tiles.items()))
            widen(code, inner, width, {along.var: 1}, tiles, aliases=aliases)
    with code.loop(along.var, along.start, along.stop):
        start = build.select(build.lt(along.var, ends[0]), ends[1], across.start)
        code.emit(replace(across, start=start, body=body))
