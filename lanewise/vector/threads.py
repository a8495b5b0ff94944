"""Shares a nest among a team of threads. Each takes a fixed part, so results repeat for a given team size."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from lanewise.analysis.reductions import COMBINERS, Reduction
from lanewise.ir import (
    BOOL,
    I64,
    Assign,
    Buffer,
    Expr,
    For,
    If,
    Intrinsic,
    Opcode,
    Parallel,
    Region,
    Store,
    Var,
    While,
    build,
)
from lanewise.vector.code import Code, advanced, ceil_div, trips
from lanewise.vector.partials import after_updates, merged
from lanewise.vector.plan import Plan, Threads

# A loop that gives each part this many granules is divided evenly enough.
_EVEN_ENOUGH = 4


def share(
    code: Code,
    loop: For,
    threads: Threads,
    plan: Plan,
    reductions: Sequence[Reduction],
    lower_part: Callable[[For, list[Reduction]], None],
) -> None:
    """`lower_part` emits one thread's part of the loop, which has the extra accumulators that it is given."""
    wanted = code.let("wanted", build.quot(threads.work, max(threads.threshold, 1)))
    most = code.let("threads", build.select(build.gt(wanted, 1), build.minimum(wanted, _MAX_THREADS), build.ONE))
    loop = replace(loop, start=code.let("start", loop.start), stop=code.let("stop", loop.stop))
    flags = {r.var: code.fresh("updated", BOOL) for r in reductions if r.kind not in COMBINERS}
    for var, flag in flags.items():
        loop = replace(loop, body=after_updates(loop.body, var, Assign(flag, build.op(Opcode.OR, flag, build.TRUE))))
    kept = [*(var for reduction in reductions for var in reduction.variables), *flags.values()]
    partials = {var: code.scratch("partials", var.type, most) for var in kept}
    size = code.scratch("team", I64, 1) if kept else None

    thread, team = code.fresh("thread"), code.fresh("team")
    with code.nested(lambda body: Region(threads.tag, (Parallel(most, thread, team, body, loop.loc),), loop.loc)):
        code.emit(*(Assign(r.var, r.identity) for r in reductions if r.kind in COMBINERS))
        code.emit(*(Assign(flag, build.FALSE) for flag in flags.values()))
        extra = [Reduction("or", flag, ()) for flag in flags.values()]
        if threads.rounds == 1:
            lower_part(_part(code, loop, len(threads.loops), plan, thread, team), extra)
        else:
            with code.loop("round", build.ZERO, build.const(threads.rounds)) as turn:
                # Back and forth, so that no thread always gets the longer iterations of a round.
                seat = build.select(
                    build.eq(build.binary(Opcode.AND, turn, 1), 0), thread, build.sub(build.sub(team, 1), thread)
                )
                index = code.let("part", build.add(build.mul(turn, team), seat))
                lower_part(_part(code, loop, len(threads.loops), plan, index, build.mul(team, threads.rounds)), extra)
        code.emit(*(Store(buffer, (thread,), var) for var, buffer in partials.items()))
        if size:
            code.emit(If(build.eq(thread, 0), (Store(size, (build.ZERO,), team),)))
    if size:
        _merge(code, reductions, partials, flags, size)


_MAX_THREADS = Intrinsic("max_threads", (), I64)


def _merge(
    code: Code, reductions: Sequence[Reduction], partials: dict[Var, Buffer], flags: dict[Var, Var], size: Buffer
) -> None:
    with code.loop("member", build.ZERO, build.load(size, build.ZERO)) as member:

        def partial(var: Var) -> Expr:
            return build.load(partials[var], member)

        for reduction in reductions:
            code.emit(
                merged(reduction, partial, partial(flags[reduction.var]) if reduction.var in flags else build.TRUE)
            )


def _part(code: Code, loop: For, depth: int, plan: Plan, index: Expr, parts: Expr) -> For:
    """Part `index` of `parts` of the nest. A loop too short for the whole team leaves the rest to the next."""
    granule = plan.granule(loop)
    total = code.let("trips", trips(loop))
    units = code.let("units", ceil_div(total, granule))
    body = loop.body
    if depth > 1:
        own = code.variable("parts", parts)
        code.emit(While(_is_uneven(own, parts, units), (Assign(own, build.sub(own, 1)),)))
        left = code.let("left", build.quot(parts, own))
        assert isinstance(body[0], For)
        body = (_part(code, body[0], depth - 1, plan, code.let("part", build.binary(Opcode.REM, index, left)), left),)
        index, parts = code.let("part", build.quot(index, left)), own

    def boundary(at: Expr) -> Expr:
        return advanced(loop, build.minimum(build.mul(build.quot(build.mul(units, at), parts), granule), total))

    first, end = code.variable("first", loop.start), code.variable("end", loop.stop)
    code.emit(If(build.gt(parts, 1), (Assign(first, boundary(index)), Assign(end, boundary(build.add(index, 1))))))
    return replace(loop, start=first, stop=end, body=body)


def _is_uneven(own: Var, parts: Expr, units: Expr) -> Expr:
    def leaves_rest(whole: Expr) -> Expr:
        return build.ne(build.binary(Opcode.REM, whole, own), 0)

    is_short = build.all_of([build.lt(units, build.mul(own, _EVEN_ENOUGH)), leaves_rest(units)])
    return build.select(build.gt(own, 1), build.any_of([leaves_rest(parts), is_short]), build.FALSE)
