"""Many of a stencil's vectors straddle two cache lines, so one that has both neighbours is shuffled, not loaded."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from lanewise.analysis import costs
from lanewise.analysis.access import address, is_direct
from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import (
    Assign,
    Block,
    Buffer,
    Expr,
    Load,
    Op,
    Opcode,
    Region,
    Stmt,
    Store,
    Type,
    Unpack,
    Var,
    build,
    walk,
)
from lanewise.ir.builder import Code
from lanewise.ir.layouts import offset_by
from lanewise.ir.vectors import SEGMENT_BYTES, shuffle

# With more arithmetic than this, loads are not what takes the time, and shuffles only compete with it.
_MOST_CYCLES_A_LOAD = 1.0
# In a longer row, LLVM keeps vectors for the next register's lanes, and spills.
_LONGEST_ROW = 9

# Loads of one row lie a constant number of elements apart.
_Row = tuple[Buffer, Type, Polynomial]


def has_neighbouring_loads(block: Block) -> bool:
    """A quick test of scalar code: whether it loads three elements of one buffer."""
    loads = Counter(load.buffer for load in {part for part in walk.expressions(block) if isinstance(part, Load)})
    return max(loads.values(), default=0) >= 3


def with_fewer_loads(code: Code, block: Block, tag: int) -> tuple[Block, bool]:
    """Takes widened code, and says whether it found any vector to shuffle. The shuffles go in regions with this tag."""
    vectors = {part for part in walk.expressions(block) if part.type.lanes > 1}
    loads = Counter(part.buffer for part in vectors if isinstance(part, Load))
    arithmetic = sum(costs.own_cost(part) for part in vectors if _is_arithmetic(part))
    if max(loads.values(), default=0) < 3 or arithmetic > _MOST_CYCLES_A_LOAD * loads.total():
        return block, False
    block = _rewritten(code, block, tag)
    return block, any(isinstance(stmt, Region) for stmt in walk.statements(block))


def _is_arithmetic(expr: Expr) -> bool:
    return not (isinstance(expr, Load) or (isinstance(expr, Op) and expr.code is Opcode.SPLAT))


def _rewritten(code: Code, block: Block, tag: int) -> Block:
    def emit() -> None:
        for run in _runs(block):
            if walk.blocks(run[0][0]):
                code.emit(walk.map_blocks(run[0][0], lambda inner: _rewritten(code, inner, tag)))
            else:
                _emit_run(code, run, tag)

    return code.capture(emit)


def _is_whole(load: Load) -> bool:
    is_consecutive = load.type.lanes > 1 and (load.offset or build.ZERO).type.lanes == 1
    return is_consecutive and load.mask is None and load.buffer.dtype.itemsize >= 4 and is_direct(load)


def _runs(block: Block) -> Iterator[list[tuple[Stmt, list[Load]]]]:
    """Statements with their loads, in pieces that make all of them, from memory and addresses that do not change."""
    run: list[tuple[Stmt, list[Load]]] = []
    addressing: set[Var] = set()
    for stmt in block:
        if not isinstance(stmt, Assign | Unpack | Store):
            yield from filter(None, (run, [(stmt, [])]))
            run, addressing = [], set()
            continue
        loads = list(filter(_is_whole, walk.loads(*walk.operands(stmt))))
        run.append((stmt, loads))
        addressing |= walk.variables(*loads)
        if isinstance(stmt, Store) or not addressing.isdisjoint(walk.writes(stmt)):
            yield run
            run, addressing = [], set()
    yield from filter(None, [run])


def _between(starts: Collection[int]) -> set[int]:
    """Every other one, where they follow each other."""
    chosen: set[int] = set()
    for start in sorted(starts):
        if start - 1 in starts and start + 1 in starts and start - 1 not in chosen:
            chosen.add(start)
    return chosen


def _emit_run(code: Code, run: list[tuple[Stmt, list[Load]]], tag: int) -> None:
    places = {load: _place(load) for _, loads in run for load in loads}
    starts: dict[_Row, set[int]] = defaultdict(set)
    for row, start in places.values():
        starts[row].add(start)
    shuffled = {
        (row, start) for row, found in starts.items() if len(found) <= _LONGEST_ROW for start in _between(found)
    }
    if not shuffled:
        return code.emit(*(stmt for stmt, _ in run))
    known: dict[tuple[_Row, int], Expr] = {}

    def vector(load: Load, row: _Row, start: int) -> Expr:
        if (row, start) in known:
            return known[row, start]
        if (row, start) not in shuffled:
            return known.setdefault((row, start), code.let("neighbour", load))
        low, high = (vector(replace(load, offset=offset_by(load, step)), row, start + step) for step in (-1, 1))
        with code.nested(lambda body: Region(tag, body)):
            return known.setdefault((row, start), code.let("between", shuffle(low, _picks(load.type), high)))

    def read(expr: Expr) -> Expr:
        return vector(expr, *places[expr]) if isinstance(expr, Load) and expr in places else expr

    for stmt, _ in run:
        code.emit(*walk.rewrite_block((stmt,), read))
    return None


def _place(load: Load) -> tuple[_Row, int]:
    place = address(load)
    start = place.terms.get((), 0)
    return (load.buffer, load.type, place - start), start


def _picks(type_: Type) -> list[int]:
    """Half of each segment from either neighbour, which is one instruction."""
    segment = SEGMENT_BYTES // type_.element.itemsize
    return [lane + 1 if lane % segment < segment // 2 else type_.lanes + lane - 1 for lane in range(type_.lanes)]
