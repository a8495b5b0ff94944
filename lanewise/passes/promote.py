"""Keeps an element that a loop writes again and again in a variable for the length of that loop."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from lanewise.analysis.access import written_as
from lanewise.analysis.additive import is_update
from lanewise.analysis.dependences import LoopMemory
from lanewise.analysis.in_place import InPlace
from lanewise.analysis.liveness import LiveAfterLoops
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.totals import is_apart, is_fixed, memory_of
from lanewise.ir import Assign, Block, Expr, For, If, Load, Stmt, Store, Var, While, build, walk
from lanewise.ir.build import within
from lanewise.passes.normalize import as_branches
from lanewise.passes.spelling import as_sum, held_in, is_plain_sum, summed_in
from lanewise.program import Program

_MOST_SITES = 64


def run(program: Program) -> Program:
    """A sum is held in the widest type that its updates compute in, unless strict math asks for each rounding.

    for k: y[i] += x[i, k]      ->      total = y[i]
                                        for k: total += x[i, k]
                                        y[i] = total
    """
    body, in_place = program.kernel.body, program.in_place.copy()
    promoted = _Promoter(LiveAfterLoops(body), in_place, program.strict).block(body, program.ranges)
    return program.with_body(as_branches(promoted)).changed(in_place=in_place)


class _Promoter:
    def __init__(self, live: LiveAfterLoops, in_place: InPlace, strict: bool) -> None:
        self.live, self.in_place, self.strict = live, in_place, strict
        self.numbers = count(1)
        self.made: set[Var] = set()

    def block(self, block: Block, ranges: Ranges) -> Block:
        result: list[Stmt] = []
        for stmt in block:
            if isinstance(stmt, For | While):
                self._loop(stmt, ranges, result)
            else:
                result.append(walk.map_blocks(stmt, lambda inner: self.block(inner, ranges)))
        return tuple(result)

    def _loop(self, loop: For | While, ranges: Ranges, result: list[Stmt]) -> None:
        memory, write_back = memory_of(loop, ranges), list[Stmt]()
        for element in _promotable(memory):
            summed = self._as_sum(loop, element)
            is_float_sum = summed is not None and element.type.is_float
            if isinstance(loop, While):
                # Unlike a `for`, it does not keep arguments from being one array, so only accuracy is worth doing that.
                if not is_float_sum or element.type.bits > 32:
                    continue
                self.in_place.separate(element.buffer.root, memory.by_root)
            var = Var(
                f"{written_as(element)}.{next(self.numbers)}", summed_in(summed, element) if summed else element.type
            )
            self.made.add(var)
            loop = held_in(summed, element, var) if summed else _replaced(loop, element, var)
            axes = zip(element.indices, element.buffer.shape, strict=True)
            # The loop may never reach the access, and then nothing says that it is in bounds.
            safe = build.all_of(within(index, extent) for index, extent in axes if not ranges.contains(index, extent))
            start: Expr = build.cast(element, var.type)
            end: Expr = var
            if safe != build.TRUE and is_float_sum:
                start, end = build.const(-0.0, var.type), build.add(start, var)
            elif safe != build.TRUE:
                start = build.select(safe, start, build.const(0, var.type))
            elif result and _can_forward(previous := result[-1], element, loop):
                start = build.cast(walk.operands(previous)[0], var.type)
                result.pop()
            result.append(Assign(var, start, element.loc))
            store = Store(element.buffer, element.indices, build.cast(end, element.type), element.loc)
            write_back.append(store if safe == build.TRUE else If(safe, (store,)))
        inside = ranges.inside(loop) if isinstance(loop, For) else ranges
        result += [replace(loop, body=self.block(loop.body, inside)), *write_back]

    def _as_sum(self, loop: For | While, element: Load) -> For | While | None:
        if not element.type.is_float:
            return loop if is_plain_sum(loop, element) else None
        return None if self.strict else as_sum(loop, element, self.live[loop] | self.made)


def _can_forward(previous: Stmt, element: Load, loop: For | While) -> bool:
    """Whether the statement before a loop stores the element, and only the loop's own updates read that."""
    return is_update(previous, element) and not (isinstance(loop, For) and walk.loads(loop.start, loop.stop))


def _replaced(loop: walk.Loop, element: Load, var: Var) -> walk.Loop:
    def stored(block: Block) -> Block:
        return tuple(
            Assign(var, stmt.value, stmt.loc)
            if isinstance(stmt, Store) and is_update(stmt, element)
            else walk.map_blocks(stmt, stored)
            for stmt in block
        )

    return replace(loop, body=walk.rewrite_block(stored(loop.body), lambda expr: var if expr == element else expr))


def _promotable(memory: LoopMemory) -> Iterator[Load]:
    for root, group in memory.by_root.items():
        if root not in memory.written or len(group) > _MOST_SITES:
            continue
        stores = (site.access for site in group if site.writes and site.access.buffer not in memory.local)
        for element in dict.fromkeys(Load(store.buffer, store.indices, root.dtype, store.loc) for store in stores):
            if not all(is_fixed(index, memory) for index in element.indices):
                continue
            fixed, others = dict(enumerate(element.indices)), (s for s in group if s.access.indices != element.indices)
            if all(site.access.buffer is element.buffer for site in group) and all(
                is_apart(site, site.access.indices, fixed, memory) for site in others
            ):
                yield element
