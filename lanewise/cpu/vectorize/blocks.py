"""Short sums inside the lanes, such as those of a quantized row's blocks, are taken along their own memory.

    for b:                                       for 16 blocks:
        for k in range(32):             ->           8 dot products, each of two whole blocks
            s += i32(w[b, k]) * i32(x[b, k])         s += a tree of shuffles and sums, with a block to a lane

That is done ahead of the body, and costs a block far less than a sum across the lanes does.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import gcd

from lanewise.analysis.access import guarded_loads, is_direct, stride
from lanewise.analysis.dots import Part, with_temporaries_inlined
from lanewise.analysis.liveness import without_dead_assignments
from lanewise.cpu.instructions import Instruction
from lanewise.cpu.machine import CACHE_LINE, Machine
from lanewise.cpu.vectorize.dots import Chosen, DotSum, best_rows, is_narrow
from lanewise.cpu.vectorize.widen import wide, widen
from lanewise.ir import I32, Assign, Block, Const, Effect, Expr, For, Load, Stmt, Var, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.dots import DOTS, WORD
from lanewise.ir.layouts import byte_address, offset_by
from lanewise.ir.loops import advanced, trips
from lanewise.ir.vectors import SEGMENT_BYTES, joined, shuffle, splat
from lanewise.program import Program
from lanewise.schedule.editing import may_change

_SHORTEST, _LONGEST = 16, 128
_AHEAD = 8192  # bytes
_SEGMENT = SEGMENT_BYTES // WORD.itemsize


@dataclass(frozen=True)
class BlockSums:
    """The sums over `inner` for each lane of `outer`. `operands` sets the variables that their parts read.

    `streams` are those of its loads that no other run of `outer` repeats.
    """

    outer: For
    inner: For
    sums: dict[Var, DotSum]
    operands: Block
    streams: tuple[Load, ...] = ()

    @property
    def length(self) -> int:
        return build.integer_value(trips(self.inner)) or 0

    @property
    def group(self) -> int:
        return next(iter(self.sums.values())).group

    def cost(self, lanes: int, machine: Machine) -> float:
        """In cycles."""
        registers = lanes * self.length / self.group / machine.lanes(WORD)
        parts = sum(each.instruction.cost * len(each.parts) for each in self.sums.values())
        return registers * (parts + len(self.operands) + 3 * len(self.sums)) / 2

    def emit(self, code: Code, lanes: int, active: Expr | None, machine: Machine) -> None:
        """Sets the sums' wide variables. Lanes past the `active` ones, an i32, repeat the last of those."""
        words = min(machine.lanes(WORD), lanes)
        tree = _Tree(
            code, self, words, active and code.let("last", build.sub(build.cast(active, self.inner.var.type), 1))
        )
        registers = [tree.in_order(first) for first in range(0, lanes, words)]
        code.emit(*(Assign(wide(var, lanes), joined([each[var] for each in registers])) for var in self.sums))


def with_block_sums(loop: For, program: Program, machine: Machine, width: int | None) -> tuple[Block, list[BlockSums]]:
    """The body of a loop with no views, which reads the sums' variables in place of the loops that they stand for."""
    body, found = list[Stmt](), list[BlockSums]()
    is_certain = bool(machine.dots) and (width or _SEGMENT) >= _SEGMENT
    for stmt in loop.body:
        made = _of_loop(loop, stmt, program, machine, len(found)) if is_certain and isinstance(stmt, For) else None
        if made:
            found.append(made[0])
        body += made[1] if made else (stmt,)
        is_certain &= bool(made) or isinstance(stmt, Assign)  # a check or a jump may be what makes a later load safe
    return tuple(body), found


def _of_loop(outer: For, inner: For, program: Program, machine: Machine, number: int) -> tuple[BlockSums, Block] | None:
    length = build.integer_value(trips(inner)) or 0
    if not (_SHORTEST <= length <= _LONGEST and inner.step == 1 and all(isinstance(x, Assign) for x in inner.body)):
        return None
    reductions, carried = program.facts.accumulators(inner.var)
    totals = frozenset(each.var for each in reductions if each.kind == "sum")
    if carried or len(totals) < len(reductions) or not any(map(is_narrow, walk.expressions(inner.body))):
        return None
    body = without_dead_assignments(with_temporaries_inlined(inner.body, totals), totals)
    updates, changing = [stmt for stmt in body if isinstance(stmt, Assign)], walk.assigned_in(outer.body)
    others, written = changing.keys() - {inner.var}, walk.stored_in(outer.body)

    def is_in_rows(operand: Expr) -> bool:
        loads = walk.loads(operand)
        rest = walk.with_loads([Assign(inner.var, operand)], {load: build.const(0, load.type) for load in loads})
        steps = (stride(load, inner.var, others) for load in loads)
        return (
            all(step in (build.ZERO, build.ONE, build.const(2)) for step in steps)
            and all(is_direct(load) and stride(load, outer.var, others) for load in loads)
            and walk.read_in(rest).isdisjoint((outer.var, *changing))
            and not (guarded_loads(operand) or may_change(loads, written, program.in_place))
        )

    def suits(row: Instruction, total: Var, parts: list[Part]) -> bool:
        group = DOTS[row.code].group
        is_exact = total.type.bits == I32.bits or group == WORD.itemsize  # a block of bytes cannot wrap an i32
        operands = (each for part in parts for each in part[:2] if each)
        return is_exact and length % (2 * group) == 0 and all(map(is_in_rows, operands))

    chosen = best_rows(updates, {inner.var, *totals}, machine, suits) if walk.reads(inner).isdisjoint(changing) else {}
    groups = {DOTS[row.code].group for row, _ in chosen.values()}
    if len(groups) != 1 or any(each.target not in chosen for each in updates) or outer.var in walk.reads(inner):
        return None
    blocks, rest = _assembled(outer, inner, chosen, Code(f"b{number}_"))
    around = program.facts.around(outer.var)
    rows = walk.assigned_in(around[:1]).keys() - {outer.var, inner.var}
    loads = dict.fromkeys(part for part in walk.expressions(blocks.operands) if isinstance(part, Load))
    moving = (x for x in loads if outer.var in (read := walk.variables(x)) and not (around and rows.isdisjoint(read)))
    return replace(blocks, streams=tuple(moving)), rest


def _assembled(outer: For, inner: For, chosen: Chosen, code: Code) -> tuple[BlockSums, Block]:
    """A scale that may differ between the blocks, or wrap too soon, multiplies a sum of its own in the body."""
    held, sums, rest = dict[Expr, Var](), dict[Var, DotSum](), list[Stmt]()

    def operand(value: Expr) -> Expr:
        if not isinstance(value, Const) and value not in held:
            held[value] = code.variable("operand", value)
        return held.get(value, value)

    for total, (row, fitted) in chosen.items():
        by_scale: dict[Expr, list[Part]] = defaultdict(list)
        for left, right, scale in (part for parts in fitted for part in parts):
            a, b = (operand(x or build.const(1, type_)) for x, type_ in zip((left, right), DOTS[row.code], strict=True))
            is_early = isinstance(scale, Const) and total.type.bits == I32.bits
            part = Part(a, b, build.cast(scale, I32) if is_early else build.const(1, I32))
            by_scale[build.const(1, total.type) if is_early else scale].append(part)
        for scale, parts in by_scale.items():
            sums[own := code.fresh("block", I32)] = DotSum(row, tuple(parts))
            rest.append(Assign(total, build.add(total, build.mul(scale, build.cast(own, total.type))), inner.loc))
    return BlockSums(outer, inner, sums, tuple(code.statements)), tuple(rest)


class _Tree:
    """Works on registers of so many `words`. Each comes with the block that each of its lanes holds a part of."""

    def __init__(self, code: Code, blocks: BlockSums, words: int, last: Expr | None) -> None:
        self.code, self.blocks, self.words, self.last = code, blocks, words, last
        self.lanes = words * blocks.group
        self.piece = gcd(blocks.length, self.lanes)  # the elements of one block in a register

    def in_order(self, first: int) -> dict[Var, Expr]:
        """For as many blocks as a register has lanes."""
        owners, sums = self._summed(range(first, first + self.words))
        return {var: shuffle(each, [owners.index(block) for block in sorted(owners)]) for var, each in sums.items()}

    def _summed(self, blocks: range) -> tuple[list[int], dict[Var, Expr]]:
        if len(blocks) * self.piece == self.lanes:
            return [block for block in blocks for _ in range(self.words // len(blocks))], self._dots(blocks)
        half = len(blocks) // 2
        (low, first), (high, second) = self._summed(blocks[:half]), self._summed(blocks[half:])
        pairs = list(_pairs(low, high))
        sides = list(zip(*pairs, strict=True))
        halves = {var: [shuffle(first[var], picks, second[var]) for picks in sides] for var in first}
        sums = {var: self.code.let("tree", build.add(*each)) for var, each in halves.items()}
        return [[*low, *high][lane] for lane, _ in pairs], sums

    def _dots(self, blocks: range) -> dict[Var, Expr]:
        code, whole, lanes = self.code, self.blocks, self.lanes
        sums: dict[Var, Expr] = dict.fromkeys(whole.sums, build.const(0, I32.widened(self.words)))
        loads = dict.fromkeys(part for part in walk.expressions(whole.operands) if isinstance(part, Load))
        for start in range(0, whole.length, self.piece):
            places = [(block, at) for block in blocks for at in range(start, start + self.piece)]
            values, shared = {load: code.fresh("element", load.type) for load in loads}, dict[Expr, Expr]()
            code.emit(*(Assign(wide(var, lanes), self._read(load, places)) for load, var in values.items()))
            code.emit(*(hint for load in whole.streams for hint in self._hint(load, blocks[0], start)))
            state = [*values.values(), *walk.assigned_in(whole.operands)]
            widen(code, walk.with_loads(whole.operands, values), lanes, {}, state)
            for var, each in whole.sums.items():
                sums[var] = code.let("dots", build.add(sums[var], each.terms(code, I32, lanes, shared)))
        return sums

    def _hint(self, load: Load, block: int, at: int) -> Block:
        """So much arithmetic stands between the loads that too few would be under way to keep memory busy."""
        line = CACHE_LINE // load.type.itemsize
        if (block * self.blocks.length + at) % line >= self.lanes:
            return ()
        return (Effect("prefetch", (build.add(byte_address(load, self._place(block, at)), _AHEAD),)),)

    def _place(self, block: int, at: int) -> dict[Var, Expr]:
        outer, inner = self.blocks.outer, self.blocks.inner
        lane = build.minimum(self.last, block) if self.last else build.const(block)
        return {
            outer.var: build.add(outer.var, build.mul(lane, outer.step)),
            inner.var: advanced(inner, build.const(at)),
        }

    def _read(self, load: Load, places: Sequence[tuple[int, int]]) -> Expr:
        """Its value for each block and iteration. Nothing is read outside the span of those."""
        outer, inner, (block, at), count = self.blocks.outer, self.blocks.inner, places[0], len(places)
        along, across = (build.integer_value(stride(load, each.var) or load) for each in (inner, outer))
        if places[-1][0] == block or (across is not None and not self.last):
            offsets = [(b - block) * (across or 0) * outer.step + (k - at) * (along or 0) for b, k in places]
            first, span = walk.substitute(load, self._place(block, at)), max(offsets) + 1
            assert isinstance(first, Load)
            if not any(offsets):
                return splat(first, count)
            if min(offsets) == 0 and count <= span <= 2 * count:
                low = replace(first, type=load.type.widened(count))
                high = replace(low, offset=offset_by(low, span - count)) if span > count else None
                return shuffle(low, [each if each < count else each + 2 * count - span for each in offsets], high)
        return joined([self._read(load, places[: count // 2]), self._read(load, places[count // 2 :])])


def _pairs(low: Sequence[int], high: Sequence[int]) -> Iterator[tuple[int, int]]:
    """The lanes of two registers, paired by their block. Where they can, pairs stay in their segment."""
    lanes, owners = len(low), [*low, *high]
    size = _SEGMENT if low[0] == low[1] else lanes
    for start in range(0, lanes, size):
        waiting: dict[int, int] = {}
        for lane in (*range(start, start + size), *range(lanes + start, lanes + start + size)):
            if owners[lane] in waiting:
                yield waiting.pop(owners[lane]), lane
            else:
                waiting[owners[lane]] = lane
