"""Keeps long f32 sums accurate: a sum takes a bounded number of terms, then is flushed into a second variable.

for i in range(N):               open
    s += x[i]           ->       for block in range(0, N, 256):
                                     for i in range(block, min(block + 256, N)):
                                         s += x[i]
                                     flush
                                 close
"""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

from lanewise.analysis.reductions import float_sums
from lanewise.ir import (
    F32,
    F64,
    Assign,
    Block,
    Break,
    Const,
    Expr,
    For,
    If,
    Opcode,
    Stmt,
    Type,
    Var,
    While,
    build,
    walk,
)
from lanewise.ir.walk import exits

Fresh = Callable[[str, Type], Var]

# With equal terms, which is the worst case in practice, so many additions lose less than 4e-6 of an f32 sum.
LONGEST_CHAIN = 256

_EMPTY = Const(-0.0, F32)


class Total(ABC):
    """A sum in two parts, from `open` to `close`. Terms go into `running`, and `flush` moves them to `rest`."""

    chain: ClassVar[int]  # the most terms between two flushes

    def __init__(self, running: Var, rest: Var) -> None:
        self.running, self.rest = running, rest

    @abstractmethod
    def open(self) -> Block: ...

    @abstractmethod
    def flush(self) -> Block: ...

    @abstractmethod
    def close(self) -> Block: ...


class Widened(Total):
    """The rest is an f64."""

    chain = LONGEST_CHAIN

    def __init__(self, running: Var, fresh: Fresh) -> None:
        super().__init__(running, fresh(running.name, F64))

    def open(self) -> Block:
        return Assign(self.rest, build.cast(self.running, F64)), Assign(self.running, _EMPTY)

    def flush(self) -> Block:
        return Assign(self.rest, self._whole), Assign(self.running, _EMPTY)

    def close(self) -> Block:
        return (Assign(self.running, build.cast(self._whole, F32)),)

    @property
    def _whole(self) -> Expr:
        return build.add(self.rest, build.cast(self.running, F64))


class Compensated(Total):
    """Kahan's sum, for devices that lack f64 or are slow at it: what a flush rounds away stays in `running`."""

    chain = 64  # a flush is cheap, and a thread may run several iterations of an outer loop on one sum

    def __init__(self, running: Var, fresh: Fresh) -> None:
        super().__init__(running, fresh(f"{running.name.partition('.')[0]}_settled", F32))
        self._next = fresh("next", F32)

    def open(self) -> Block:
        return (Assign(self.rest, _EMPTY),)

    def flush(self) -> Block:
        return settled(self.running, self.rest, self._next)

    def close(self) -> Block:
        return (Assign(self.running, build.add(self.rest, self.running)),)


def settled(running: Var, total: Var, scratch: Var) -> Block:
    """Moves what fits from `running` to `total`. An infinity or a NaN stays where it is."""
    moved = Assign(running, build.sub(running, build.sub(scratch, total))), Assign(total, scratch)
    return Assign(scratch, build.add(total, running)), If(is_finite(scratch), moved)


def is_finite(value: Expr) -> Expr:
    return build.lt(build.op(Opcode.ABS, value), build.const(math.inf, value.type))


@dataclass(frozen=True)
class Flush:
    """The sums that a loop must flush, at least `every` so many iterations of any one lane or thread."""

    totals: tuple[Total, ...]
    every: int

    @property
    def statements(self) -> Block:
        return tuple(stmt for total in self.totals for stmt in total.flush())


@dataclass
class Summation:
    """The pass. A loop that `is_spread` over lanes or threads stays whole, with what is due in `flushes`."""

    kind: type[Widened | Compensated]
    fresh: Fresh
    is_spread: Callable[[For], bool] = lambda loop: False
    flushes: dict[Var, Flush] = field(default_factory=dict)
    totals: list[Total] = field(default_factory=list)

    def block(self, block: Block, opened: Mapping[Var, Total] | None = None) -> Block:
        """`opened` are the sums that a loop around the block has opened."""
        result: list[Stmt] = []
        for stmt in block:
            if isinstance(stmt, For | While):
                result += self._loop(stmt, opened or {})
            else:
                result.append(walk.map_blocks(stmt, lambda inner: self.block(inner, opened)))
        return tuple(result)

    def _loop(self, loop: For | While, opened: Mapping[Var, Total]) -> Block:
        sums = _f32_sums(loop)
        terms, long = self.chains(loop.body) if sums else (Counter(), set())
        due = [var for var in sums if terms[var] * _most_trips(loop) > self.kind.chain]
        own = [self.kind(var, self.fresh) for var in sums if var not in opened and (var in due or var in long)]
        self.totals += own
        inside = {**opened, **{total.running: total for total in own}}
        flush = self._flush([inside[var] for var in due], terms)
        return opening(own) + self.flushing(replace(loop, body=self.block(loop.body, inside)), flush) + closing(own)

    def due(self, loop: For | While) -> Flush:
        """For a loop whose inner loops look after their sums themselves."""
        terms, long = self.chains(loop.body)
        terms.update(long)
        due = (var for var in _f32_sums(loop) if terms[var] * _most_trips(loop) > self.kind.chain)
        return self._flush([self.kind(var, self.fresh) for var in due], terms)

    def _flush(self, totals: Sequence[Total], terms: Counter[Var]) -> Flush:
        return Flush(tuple(totals), max(self.kind.chain // max((terms[each.running] for each in totals), default=1), 1))

    def chains(self, block: Block) -> tuple[Counter[Var], set[Var]]:
        """How many terms one run of a block can add to each sum with no flush between, and the sums that it flushes."""
        terms, flushed = Counter[Var](), set[Var]()
        for stmt in block:
            terms.update(walk.writes(stmt))
            trips = _most_trips(stmt) if isinstance(stmt, For | While) else 1
            for added, inner in map(self.chains, walk.blocks(stmt)):
                long = {var for var, count in added.items() if trips > 1 and count * trips > self.kind.chain}
                flushed |= inner | long
                terms.update({var: int(count * trips) for var, count in added.items() if var not in long})
        return terms, flushed

    def flushing(self, loop: For | While, flush: Flush) -> Block:
        if not flush.totals:
            return (loop,)
        if isinstance(loop, While) or exits(loop.body, Break):
            return (replace(loop, body=(*flush.statements, *loop.body)),)
        if self.is_spread(loop):
            self.flushes[loop.var] = flush
            return (loop,)
        return in_blocks(loop, flush.every, flush.statements, self.fresh)


def opening(totals: Iterable[Total]) -> Block:
    return tuple(stmt for total in totals for stmt in total.open())


def closing(totals: Iterable[Total]) -> Block:
    return tuple(stmt for total in totals for stmt in total.close())


def _f32_sums(loop: For | While) -> list[Var]:
    return [var for var in float_sums(loop) if var.type == F32]


def _most_trips(loop: For | While) -> float:
    known = build.integer_value(build.trip_count(loop.start, loop.stop, loop.step)) if isinstance(loop, For) else None
    return 2.0**63 if known is None else known


def in_blocks(loop: For, size: int, after_each: Block, fresh: Fresh) -> Block:
    """Blocks count from 0, so that none passes the end of i64 where the loop's bounds are near it."""
    changing, lead, bounds = walk.assigned_in(loop.body), list[Stmt](), list[Expr]()
    for bound in (loop.start, loop.stop):
        if walk.loads(bound) or not walk.variables(bound).isdisjoint(changing):
            lead.append(Assign(held := fresh("bound", bound.type), bound))
            bound = held
        bounds.append(bound)
    done, trips = (
        fresh(f"{loop.var.name.partition('.')[0]}_block", loop.var.type),
        build.trip_count(bounds[0], bounds[1], loop.step),
    )
    start, stop = (
        build.add(bounds[0], build.mul(count, loop.step))
        for count in (done, build.minimum(build.add(done, size), trips))
    )
    return *lead, For(done, build.ZERO, trips, size, (replace(loop, start=start, stop=stop), *after_each))
