"""Brings accumulations into one form: the loops that accumulate are innermost, and the accumulator is a variable.

Each element still takes the same values in the same order, so these rewrites hold under strict math too.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from lanewise.analysis.access import Access, Site, written_as
from lanewise.analysis.dependences import LoopMemory
from lanewise.analysis.entry import within
from lanewise.analysis.liveness import Liveness
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.reductions import fold_kind
from lanewise.ir import Assign, Block, Expr, For, If, Load, Op, Opcode, Stmt, Store, Var, build, walk

_MOST_SITES = 64


def sink_accumulating_loops(block: Block, ranges: Ranges) -> Block:
    """Reorders nests such as `for k: for j: out[j] += ...` so that each element is finished before the next."""
    liveness = Liveness(block)

    def visit(inner: Block, around: Ranges) -> Block:
        return tuple(each(stmt, around) for stmt in inner)

    def each(stmt: Stmt, around: Ranges) -> Stmt:
        if not isinstance(stmt, For):
            return walk.map_blocks(stmt, lambda inner: visit(inner, around))
        return _sunk(stmt, around, liveness) or replace(stmt, body=visit(stmt.body, around.inside(stmt)))

    return visit(block, ranges)


def _sunk(outer: For, ranges: Ranges, liveness: Liveness) -> For | None:
    loops, hoisted = [outer], list[Stmt]()
    while (body := loops[-1].body) and isinstance(body[-1], For) and all(isinstance(s, Assign) for s in body[:-1]):
        hoisted += body[:-1]
        loops.append(body[-1])
    if len(loops) < 2 or not all(isinstance(stmt, Assign | Store | If) for stmt in walk.statements(body)):
        return None
    stores = [stmt for stmt in walk.statements(body) if isinstance(stmt, Store)]
    used = walk.variables(*(build.load(store.buffer, *store.indices) for store in stores))
    if not stores or outer.var in used or not any(loop.var in used for loop in loops):
        return None
    memory = LoopMemory(outer, ranges)
    if not all(memory.is_invariant(bound) for loop in loops[1:] for bound in (loop.start, loop.stop)):
        return None
    if not (liveness.exposed(outer) | liveness.after(outer)).isdisjoint(memory.changing):
        return None
    # What is set between the loops will be set anew in each iteration, so it must come out the same each time.
    once = [var for stmt in hoisted for var in walk.writes(stmt)]
    if len(set(once)) < len(once) or not set(once).isdisjoint(walk.assigned_in(body)):
        return None
    if any(isinstance(part, Load) and part.buffer.root in memory.written for part in walk.expressions(hoisted)):
        return None
    if any((liveness.exposed(loop) & memory.changing.keys()) - {*once, *(o.var for o in loops)} for loop in loops):
        return None
    order = sorted(loops, key=lambda loop: loop.var not in used)
    nest: Block = (*hoisted, *body)
    for loop in reversed(order):
        nest = (replace(loop, body=nest),)
    (result,) = nest
    assert isinstance(result, For)
    return result if _owns_its_elements(result, sum(loop.var in used for loop in loops), ranges) else None


def _owns_its_elements(loop: For, depth: int, ranges: Ranges) -> bool:
    """Whether each iteration of the outer `depth` loops touches elements that no other does."""
    memory = LoopMemory(loop, ranges)
    inner = loop.body[0]
    if not all(map(memory.partitions, memory.written)):
        return False
    return depth == 1 or (isinstance(inner, For) and _owns_its_elements(inner, depth - 1, ranges.inside(loop)))


def promote_elements(block: Block, ranges: Ranges, strict: bool) -> Block:
    """Keeps an element that a loop writes again and again in a variable for the length of that loop."""
    return _Promoter(strict).block(block, ranges)


class _Promoter:
    def __init__(self, strict: bool) -> None:
        self.strict = strict
        self.numbers = count(1)

    def block(self, block: Block, ranges: Ranges) -> Block:
        result: list[Stmt] = []
        for stmt in block:
            if not isinstance(stmt, For):
                result.append(walk.map_blocks(stmt, lambda inner: self.block(inner, ranges)))
                continue
            write_back: list[Stmt] = []
            for element in _promotable(LoopMemory(stmt, ranges)):
                var, stmt = self._held_in_variable(element, stmt)
                axes = zip(element.indices, element.buffer.shape, strict=True)
                # The loop may never reach the access, and then nothing says that it is in bounds.
                safe = build.all_of(
                    within(index, extent) for index, extent in axes if not ranges.contains(index, extent)
                )
                store = Store(element.buffer, element.indices, build.cast(var, element.type), element.loc)
                if safe != build.TRUE:
                    result.append(
                        Assign(var, build.select(safe, build.cast(element, var.type), build.const(0, var.type)))
                    )
                    write_back.append(If(safe, (store,)))
                    continue
                start: Expr = element
                is_read = bool(walk.loads(stmt.start, stmt.stop))
                if result and not is_read and isinstance(previous := result[-1], Store) and _is_at(previous, element):
                    start = previous.value
                    result.pop()
                result.append(Assign(var, build.cast(start, var.type), element.loc))
                write_back.append(store)
            result += [replace(stmt, body=self.block(stmt.body, ranges.inside(stmt))), *write_back]
        return tuple(result)

    def _held_in_variable(self, element: Load, loop: For) -> tuple[Var, For]:
        stores = [stmt for stmt in walk.statements(loop.body) if isinstance(stmt, Store) and _is_at(stmt, element)]
        wide = {_widened_accumulator(store.value, element) for store in stores}
        held = wide.pop()
        is_only_accumulated = walk.expressions(loop.body).count(element) == len(stores)
        if wide or held is None or not is_only_accumulated or (self.strict and element.type.is_float):
            held = element
        var = Var(f"{written_as(element)}.{next(self.numbers)}", held.type)

        def stored(inner: Block) -> Block:
            return tuple(
                Assign(var, stmt.value if held is element else walk.operands(stmt.value)[0], stmt.loc)
                if isinstance(stmt, Store) and _is_at(stmt, element)
                else walk.map_blocks(stmt, stored)
                for stmt in inner
            )

        return var, replace(loop, body=walk.rewrite_block(stored(loop.body), lambda e: var if e == held else e))


def _widened_accumulator(value: Expr, element: Load) -> Expr | None:
    """The wide copy of `element` in `narrow(wide(element) + term)`: such a sum can stay wide to its end."""
    match value:
        case Op(Opcode.CAST, (total,)) if not element.type.is_storage and not element.type.is_bool:
            wide = build.cast(element, total.type)
            is_wider = total.type.is_float == element.type.is_float and total.type.bits >= element.type.bits
            return wide if is_wider and fold_kind(total, wide) == "sum" else None
    return None


def _is_at(access: Access, element: Load) -> bool:
    return access.buffer is element.buffer and access.indices == element.indices


def _promotable(memory: LoopMemory) -> Iterator[Load]:
    for root, group in memory.by_root.items():
        if root not in memory.written or len(group) > _MOST_SITES:
            continue
        stores = (site.access for site in group if site.writes and site.access.buffer not in memory.local)
        for element in dict.fromkeys(Load(store.buffer, store.indices, root.dtype, store.loc) for store in stores):
            loads = walk.loads(*element.indices)
            axes = (axis for load in loads for axis in zip(load.indices, load.buffer.shape, strict=True))
            if not all(map(memory.is_invariant, element.indices)) or not all(memory.outside.contains(*a) for a in axes):
                continue
            if all(_is_at(site.access, element) or _is_elsewhere(site, element, memory) for site in group):
                yield element


def _is_elsewhere(site: Site, element: Load, memory: LoopMemory) -> bool:
    if site.access.buffer is not element.buffer:
        return False
    ranges = memory.outside.inside(memory.loop, *(loop for loop in site.loops if isinstance(loop, For)))
    gaps = (Polynomial.of(a) - Polynomial.of(b) for a, b in zip(site.access.indices, element.indices, strict=True))
    return any(ranges.is_nonnegative(gap - 1) or ranges.is_nonnegative(-gap - 1) for gap in gaps)
