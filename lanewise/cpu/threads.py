"""Shares a nest among a team of threads. Each takes a fixed part, so results repeat for a given team size."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from lanewise.analysis.reductions import COMBINERS, Reduction
from lanewise.cpu import partition
from lanewise.cpu.plan import Threads
from lanewise.cpu.vectorize.partials import after_updates, merged
from lanewise.ir import (
    BOOL,
    I64,
    Assign,
    Call,
    Expr,
    For,
    Function,
    If,
    Intrinsic,
    Opcode,
    Parallel,
    Region,
    Store,
    Unpack,
    Var,
    build,
)
from lanewise.ir.builder import Code
from lanewise.ir.loops import advanced, quotient, remainder, trips


class Team:
    """As many threads as the work pays for, at `most`. OpenMP may start fewer."""

    def __init__(self, code: Code, threads: Threads, has_results: bool) -> None:
        self.code, self.threads = code, threads
        wanted = code.let("wanted", quotient(threads.work, max(threads.threshold, 1)))
        available = build.minimum(wanted, Intrinsic("max_threads", (), I64))
        self.most = code.let("threads", build.select(build.gt(wanted, 1), available, build.ONE))
        self.thread, self.count = code.fresh("thread"), code.fresh("team")
        self._size = code.scratch("team", I64, 1) if has_results else None

    @contextmanager
    def running(self) -> Iterator[None]:
        code = self.code
        with code.nested(lambda body: Region(self.threads.tag, (Parallel(self.most, self.thread, self.count, body),))):
            yield
            if self._size:
                code.emit(If(build.eq(self.thread, 0), (Store(self._size, (build.ZERO,), self.count),)))

    def size(self) -> Expr:
        """How many threads ran, once they have."""
        assert self._size
        return self.code.let("team", build.load(self._size, build.ZERO))

    def part(self, loop: For, granule: Callable[[For], int], turn: Expr | None = None) -> For:
        """This thread's part of the nest, in one turn if there are several."""
        index, parts = self.thread, self.count
        if turn is None:
            return _part(self.code, loop, len(self.threads.loops), granule, index, parts)
        # Back and forth, so that no thread always gets the longer iterations of a turn.
        seat = build.select(build.eq(remainder(turn, 2), 0), index, build.sub(build.sub(parts, 1), index))
        place = self.code.let("part", build.add(build.mul(turn, parts), seat))
        return _part(self.code, loop, len(self.threads.loops), granule, place, build.mul(parts, self.threads.rounds))


def share(
    code: Code,
    loop: For,
    threads: Threads,
    granule: Callable[[For], int],
    reductions: Sequence[Reduction],
    lower_part: Callable[[For, list[Reduction]], None],
) -> None:
    """`lower_part` emits one thread's part of the loop, which has the extra accumulators that it is given."""
    team = Team(code, threads, has_results=bool(reductions))
    loop = replace(loop, start=code.let("start", loop.start), stop=code.let("stop", loop.stop))
    flags = {r.var: code.fresh("updated", BOOL) for r in reductions if r.kind not in COMBINERS}
    for var, flag in flags.items():
        loop = replace(loop, body=after_updates(loop.body, var, Assign(flag, build.op(Opcode.OR, flag, build.TRUE))))
    kept = [*(var for reduction in reductions for var in reduction.variables), *flags.values()]
    partials = {var: code.scratch("partials", var.type, team.most) for var in kept}
    with team.running():
        code.emit(*(Assign(r.var, r.identity) for r in reductions if r.kind in COMBINERS))
        code.emit(*(Assign(flag, build.FALSE) for flag in flags.values()))
        extra = [Reduction("or", flag, ()) for flag in flags.values()]
        if threads.rounds == 1:
            lower_part(team.part(loop, granule), extra)
        else:
            with code.loop("turn", build.ZERO, build.const(threads.rounds)) as turn:
                lower_part(team.part(loop, granule, turn), extra)
        code.emit(*(Store(buffer, (team.thread,), var) for var, buffer in partials.items()))
    if not reductions:
        return
    with code.loop("member", build.ZERO, team.size()) as member:
        values = {var: build.load(buffer, member) for var, buffer in partials.items()}
        code.emit(*(merged(r, values, values[flags[r.var]] if r.var in flags else build.TRUE) for r in reductions))


def _part(code: Code, loop: For, depth: int, granule: Callable[[For], int], index: Expr, parts: Expr) -> For:
    """Part `index` of `parts` of the nest. A loop too short for the whole team leaves the rest to the next."""
    total = code.let("trips", trips(loop))

    def results(routine: Function) -> tuple[Var, ...]:
        found = tuple(code.fresh("part") for _ in routine.results)
        code.emit(Unpack(found, Call(routine, (total, build.const(granule(loop)), index, parts))))
        return found

    body = loop.body
    if depth > 1:
        index, parts, inner_index, inner_parts = results(partition.SPLIT)
        assert isinstance(body[0], For)
        body = (_part(code, body[0], depth - 1, granule, inner_index, inner_parts),)
    start, stop = (code.let("boundary", advanced(loop, done)) for done in results(partition.SPAN))
    return replace(loop, start=start, stop=stop, body=body)
