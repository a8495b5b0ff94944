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
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import ClassVar

from lanewise.analysis.reductions import LONGEST_CHAIN, float_sums
from lanewise.ir import (
    F32,
    F64,
    I64,
    Assign,
    Block,
    Break,
    Const,
    Expr,
    For,
    If,
    Opcode,
    Stmt,
    Var,
    While,
    build,
    walk,
)
from lanewise.ir.loops import Fresh, most_trips, strip_mined, trips, with_steady_bounds
from lanewise.ir.walk import exits

_EMPTY = Const(-0.0, F32)


class Total(ABC):
    """A sum in two parts, from `open` to `close`. Terms go into `running`, and `flush` moves them to `rest`."""

    chain: ClassVar[int]  # the most terms between two flushes

    def __init__(self, running: Var, rest: Var) -> None:
        self.running, self.rest = running, rest

    def open(self) -> Block:
        return (Assign(self.rest, Const(-0.0, self.rest.type)),)

    @abstractmethod
    def flush(self) -> Block: ...

    @abstractmethod
    def close(self) -> Block: ...


class Widened(Total):
    """The rest is an f64."""

    chain = LONGEST_CHAIN

    def __init__(self, running: Var, fresh: Fresh) -> None:
        super().__init__(running, fresh(running.name, F64))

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


@dataclass(frozen=True)
class _Opened:
    """The sums that the loops around have opened, and the counters of terms that the outermost must set to 0."""

    totals: Mapping[Var, Total]
    counters: list[Var]


@dataclass(frozen=True)
class Summation:
    """The pass. `lanes` says among how many partial sums a loop's terms will be divided."""

    kind: type[Widened | Compensated]
    fresh: Fresh
    lanes: Callable[[For | While], int] = lambda loop: 1

    def block(self, block: Block, opened: _Opened | None = None, summing: Set[Var] = frozenset()) -> Block:
        """`summing` are the sums of the loops around the block."""
        result: list[Stmt] = []
        for stmt in block:
            if isinstance(stmt, For | While):
                result += self._loop(stmt, opened or _Opened({}, []), summing)
            else:
                result.append(walk.map_blocks(stmt, lambda inner: self.block(inner, opened, summing)))
        return tuple(result)

    def _loop(self, loop: For | While, opened: _Opened, summing: Set[Var]) -> Block:
        lanes = self.lanes(loop)
        if not (sums := _f32_sums(loop)):
            return (replace(loop, body=self.block(loop.body, opened if lanes == 1 else None, summing)),)
        terms, long = self.chains(loop.body)
        if lanes > 1:  # each lane closes the sums of its inner loops, and adds them as terms
            terms, long = terms + Counter(long), set()
        nested = walk.assigned_in(each for each in walk.statements(loop.body) if isinstance(each, For | While))
        longest = {var: self.kind.chain * lanes * (1 if var in summing or var in nested else 2) for var in sums}
        due = [var for var in sums if terms[var] and terms[var] * most_trips(loop) > longest[var]]
        # The sum goes into a variable of its own, so that to the loops around it is one plain term.
        own = {
            var: self.fresh(var.name, F32) for var in sums if var not in opened.totals and (var in due or var in long)
        }
        totals = [self.kind(running, self.fresh) for running in own.values()]
        inside = _Opened(
            {**opened.totals, **{total.running: total for total in totals}}, [] if own else opened.counters
        )
        body = walk.renamed(loop.body, own) if own else loop.body
        body = self.block(body, inside if lanes == 1 else None, {*summing, *sums, *own.values()})
        flush = self._flush([inside.totals[own.get(var, var)] for var in due], (terms[var] for var in due))
        middle = self.flushing(replace(loop, body=body), flush, None if own else opened.counters)
        if opened.totals and own:  # a counter may serve a sum that was opened further out
            opened.counters.extend(inside.counters)
        return (
            *(Assign(running, _EMPTY) for running in own.values()),
            *opening(totals),
            *(Assign(counter, build.ZERO) for counter in (inside.counters if own and not opened.totals else ())),
            *middle,
            *closing(totals),
            *(Assign(var, build.add(var, running), loop.loc) for var, running in own.items()),
        )

    def due(self, loop: For | While) -> Flush:
        """For a loop whose inner loops look after their sums themselves."""
        terms, long = self.chains(loop.body)
        terms.update(long)
        due = [var for var in _f32_sums(loop) if terms[var] and terms[var] * most_trips(loop) > self.kind.chain]
        return self._flush([self.kind(var, self.fresh) for var in due], (terms[var] for var in due))

    def _flush(self, totals: Sequence[Total], terms: Iterable[int]) -> Flush:
        return Flush(tuple(totals), max(self.kind.chain // max(terms, default=1), 1))

    def chains(self, block: Block) -> tuple[Counter[Var], set[Var]]:
        """How many terms one run of a block can add to each sum with no flush between, and the sums that it flushes."""
        terms, flushed = Counter[Var](), set[Var]()
        for stmt in block:
            terms.update(walk.writes(stmt))
            for added, inner in map(self.chains, walk.blocks(stmt)):
                if isinstance(stmt, For | While):
                    count, lanes = most_trips(stmt), self.lanes(stmt)
                    added, inner = (added + Counter(inner), set()) if lanes > 1 else (+added, inner)
                    long = {var for var, each in added.items() if each * count > self.kind.chain * lanes}
                    short = ((var, each) for var, each in added.items() if var not in long)
                    added, inner = (
                        Counter({var: 1 if lanes > 1 else int(each * count) for var, each in short}),
                        inner | long,
                    )
                terms.update(added)
                flushed |= inner
        return terms, flushed

    def flushing(self, loop: For | While, flush: Flush, counters: list[Var] | None = None) -> Block:
        """With `counters`, the loop may well be short and run often, so it flushes only once it has enough terms."""
        if not flush.totals:
            return (loop,)
        if isinstance(loop, While) or exits(loop.body, Break):
            return (replace(loop, body=(*flush.statements, *loop.body)),)
        lead, loop = with_steady_bounds(loop, self.fresh)
        lanes, after, half = self.lanes(loop), flush.statements, max(flush.every // 2, 1)
        size = lanes * (flush.every if counters is None else half)
        blocks, inner = strip_mined(loop, size, self.fresh(f"{loop.var.name.partition('.')[0]}_block", I64))
        if counters is not None:
            counters.append(count := self.fresh("terms", I64))
            added = Assign(count, build.add(count, trips(inner) if lanes == 1 else 1))
            after = added, If(build.ge(count, half), (*after, Assign(count, build.ZERO)), rare=True)
        return *lead, replace(blocks, body=(inner, *after))


def opening(totals: Iterable[Total]) -> Block:
    return tuple(stmt for total in totals for stmt in total.open())


def closing(totals: Iterable[Total]) -> Block:
    return tuple(stmt for total in totals for stmt in total.close())


def _f32_sums(loop: For | While) -> list[Var]:
    return [var for var in float_sums(loop) if var.type == F32]
