from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from lanewise.analysis.access import Access, by_root
from lanewise.analysis.dependences import LoopMemory
from lanewise.analysis.facts import Blocker, Claim, source_name
from lanewise.analysis.liveness import exposed_in
from lanewise.analysis.lockstep import are_apart
from lanewise.analysis.sweeps import Sweep, find_sweeps, swept_axes
from lanewise.ir import I64, Assign, Block, Buffer, Define, Expr, For, If, Var, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.layouts import map_accesses
from lanewise.ir.loops import ceil_div, is_arithmetic, made_id, quotient, trips
from lanewise.program import Note, Program
from lanewise.schedule.bands import LARGEST_ROW, clipped, team_size, whole_length
from lanewise.schedule.budget import paying_for
from lanewise.schedule.editing import (
    are_small,
    code_for,
    copied,
    find,
    is_known_ahead,
    look_up,
    named,
    require_no_checks,
    rewritten,
)
from lanewise.schedule.step import Blocked, Copies, Count, LoopId, Loops, Step, require


class Halo(NamedTuple):
    """The rows from `low` after a strip's first to `high` after its last."""

    low: int
    high: int


class Pipeline(NamedTuple):
    """Sweeps that pass rows through temporaries, which `defines` make. The last is the consumer."""

    sweeps: list[Sweep]
    defines: list[Define]
    axes: Mapping[Buffer, int]
    apart: tuple[tuple[Buffer, Buffer], ...]


@dataclass(frozen=True)
class Recompute(Step):
    """Computes for each strip of a loop's rows just the rows of its `producers` that it reads: overlapped tiling.

        t = zeros(H + 2, W)                             for each strip of n rows:                # i#2@strip
        for i in range(H + 2): t[i] = f(x, i)    ->         t = zeros(n + 2, W)
        for i in range(H): y[i] = g(t, i)                   for i in the strip and 2 more: t[i - first] = f(x, i)
                                                            for i in the strip: y[i] = g(t, i - first)

    Neighbouring strips both compute the rows between them, and so are independent. A strip's temporaries have about
    `cache` bytes, but it is `ratio` times as high as those rows. Calls with smaller temporaries, with too few rows for
    the threads, or that write over an input run a copy, @plain.

    Legal if the producers come just before the loop and store only to local buffers that nothing else uses, if each
    loop is independent and touches those within a fixed distance of its row, and if the loop overwrites no input.
    """

    loop: LoopId
    producers: Loops
    cache: Count
    ratio: Copies = 1

    def rewrite(self, program: Program) -> Program:
        code, loops = code_for(program), [find(program, id_) for id_ in (*self.producers, self.loop)]
        pipeline, consumer = find_pipeline(loops, program), loops[-1]
        program = paying_for(program, tuple(loops), 1)
        ranges, extents = halos(pipeline.sweeps)
        sizes = (_row_bytes(each.buffer, pipeline.axes[each.buffer]) for each in pipeline.defines)
        size, total = build.total(sizes), code.let("total", trips(consumer))
        is_large = build.gt(build.mul(size, trips(consumer)), self.cache)
        least = max(self.ratio * max(high - low for low, high in ranges), 1)
        threads = code.let("threads", team_size(program))
        is_shared = build.ge(quotient(total, threads), max(least // 2, 1))
        bounds = (bound for each in pipeline.sweeps for bound in (each.start, each.stop))
        bounded = are_small(bounds, program.kernel.sizes)
        guard = build.all_of([bounded, is_large, is_shared, are_apart(pipeline.apart)])
        strip, plain = code.fresh("strip"), copied((*pipeline.defines, *loops), "plain", code)
        with code.nested(lambda body: If(guard, body, plain, consumer.loc)):
            fitting = quotient(build.const(self.cache), build.minimum(build.maximum(size, 1), LARGEST_ROW))
            each_thread = ceil_div(ceil_div(total, code.let("most", build.maximum(fitting, least))), threads)
            strips = code.let("strips", build.mul(each_thread, threads))
            height = code.let("height", ceil_div(total, strips))
            id_ = made_id(consumer.label, "strip")
            with code.nested(lambda body: For(strip, build.ZERO, strips, 1, body, id_, consumer.loc)):
                first = code.let("first", build.add(consumer.start, build.mul(strip, height)))
                _emit_strip(code, pipeline, first, height, ranges, extents)
        swept = [each.loop for each in pipeline.sweeps if each.loop]
        claims = {each.var: whole_length(each, program) for each in swept}
        claims[strip] = Claim((), build.ONE, tuple(each.label for each in swept[:-1]))
        block = tuple(code.statements)
        program = _replacing(program, loops, pipeline.defines, block, claims)
        reason = f"Its rows are computed for each strip of {named(consumer)}, into a buffer of the strip's own"
        note = Note("", "fuse", "producer", reason, {"into": consumer.label}, guard=is_large)
        return program.noting(*(replace(note, loop=id_) for id_ in self.producers))


def find_pipeline(loops: Sequence[For], program: Program) -> Pipeline:
    """Raises Blocked."""
    *producers, consumer = loops
    require(producers, "unknown-loop", "no producer is named")
    facts, around = program.facts, program.facts.around(consumer.var)
    block = around[-1].body if around else facts.block
    start, end = (next((at for at, stmt in enumerate(block) if stmt is each), 0) for each in (loops[0], consumer))
    run = block[start : end + 1]
    between = [stmt for stmt in run if not isinstance(stmt, For)]
    is_run = [*map(id, loops)] == [id(stmt) for stmt in run if isinstance(stmt, For)]
    is_run &= all(isinstance(x, Define) or (isinstance(x, Assign) and is_arithmetic(x.value)) for x in between)
    require(is_run, "imperfect-nest", f"the producers do not come, in this order, just before {named(consumer)}")
    for at, loop in enumerate(run):
        if isinstance(loop, For):
            require_no_checks(loop)
            later = walk.assigned_in(stmt for stmt in run[at + 1 :] if not isinstance(stmt, For))
            clashing = (walk.assigned_in(run).keys() - walk.assigned_in(between).keys()) | later.keys()
            passed = [var for var in exposed_in((loop,)) if var in clashing]
            passed += (var for var in walk.assigned_in((loop,)) if var in facts.live_after(loop.var) or var in later)
            names = ", ".join(sorted({*map(source_name, passed)}))
            require(not passed, "carried-variable", f"`{names}` passes a value into or out of {named(loop)}")

    temporaries, inside = walk.stored_in(producers), by_root(tuple(loops))
    own = {stmt.buffer for stmt in walk.statements(loops) if isinstance(stmt, Define)}
    temporaries -= own
    defines = [stmt for stmt in block if isinstance(stmt, Define) and stmt.buffer in temporaries]
    views = {x.buffer.root for x in walk.statements(block) if isinstance(x, Define) and x.buffer.origin}
    everywhere = by_root(block)
    is_private = all(root not in views and len(everywhere[root]) == len(inside[root]) for root in temporaries)
    reason = "a producer stores to more than local buffers, with no views, that just these loops use"
    require(defines and len(defines) == len(temporaries) and is_private, "local-buffer", reason)
    inputs, outputs = by_root(tuple(producers)), [root for root in inside if root in walk.stored_in((consumer,))]
    require(inputs.keys().isdisjoint(outputs), "dependence", f"{named(consumer)} overwrites what a producer uses")

    whole = LoopMemory(For(Var("", I64), build.ZERO, build.ONE, 1, tuple(loops)), program.ranges)
    axes = swept_axes(tuple(producers), temporaries)
    require(
        len(axes) == len(temporaries), "imperfect-nest", "no producer sweeps the rows of a buffer that it stores to"
    )
    sweeps = find_sweeps(tuple(loops), temporaries, axes, facts, partial(is_known_ahead, whole))
    if isinstance(sweeps, Blocker):
        raise Blocked(sweeps)
    is_whole = len(sweeps) == len(loops) and sweeps[-1].loop
    require(is_whole, "no-operand", f"{named(consumer)} does not sweep the rows of what the producers store")
    pairs = tuple((a, b) for a in outputs for b in inputs if program.in_place.may_be_one(a, b))
    return Pipeline(sweeps, defines, axes, pairs)


def halos(sweeps: Sequence[Sweep]) -> tuple[list[Halo], dict[Buffer, Halo]]:
    """The rows that each sweep runs for a strip, and those of each temporary that they touch."""
    ranges, touched = list[Halo](), dict[Buffer, Halo]()
    for sweep in reversed(sweeps):
        writes = [(each, touched[each.root]) for each in sweep.reaches if each.writes and each.root in touched]
        own = _hull(*(Halo(rows.low - each.high, rows.high - each.low) for each, rows in writes))
        ranges.insert(0, own)
        for each in sweep.reaches:
            rows = Halo(own.low + each.low, own.high + each.high)
            touched[each.root] = _hull(rows, touched.get(each.root, rows))
    return ranges, touched


def _hull(*parts: Halo) -> Halo:
    return Halo(min((each.low for each in parts), default=0), max((each.high for each in parts), default=0))


def _row_bytes(buffer: Buffer, axis: int) -> Expr:
    return build.mul(build.product(buffer.shape[:axis] + buffer.shape[axis + 1 :]), buffer.dtype.itemsize)


def _emit_strip(
    code: Code, pipeline: Pipeline, first: Expr, height: Expr, ranges: Sequence[Halo], extents: Mapping[Buffer, Halo]
) -> None:
    small: dict[Buffer, Buffer] = {}
    for define in pipeline.defines:
        old, shape = define.buffer, list(define.buffer.shape)
        shape[pipeline.axes[old]] = build.add(height, extents[old].high - extents[old].low)
        small[old] = build.dense_buffer(code.fresh(source_name(old)).name, old.dtype, shape, old.loc)
        code.emit(replace(define, buffer=small[old]))

    def moved(access: Access) -> tuple[Buffer, tuple[Expr, ...]]:
        if (old := access.buffer) not in small:
            return old, access.indices
        indices, axis = list(access.indices), pipeline.axes[old]
        indices[axis] = build.sub(indices[axis], build.add(first, extents[old].low))
        return small[old], tuple(indices)

    for sweep, (low, high) in zip(pipeline.sweeps, ranges, strict=True):
        (stmt,) = map_accesses((sweep.stmt,), moved)
        code.emit(clipped(sweep, stmt, build.add(first, low), build.add(build.add(first, height), high)))


def _replacing(
    program: Program, loops: Sequence[For], defines: Sequence[Define], block: Block, claims: Mapping[Var, Claim]
) -> Program:
    """With the block in place of the loops and of their temporaries."""
    around = program.facts.around(loops[-1].var)
    for producer in loops[:-1]:
        program = rewritten(program, producer, ())
    program = rewritten(program, loops[-1], block, keeps_dependences=True, claims=claims)

    def kept(inner: Block) -> Block:
        return tuple(stmt for stmt in inner if not any(stmt is each for each in defines))

    if around:
        outer = look_up(program, around[-1].label)
        return rewritten(program, outer, (replace(outer, body=kept(outer.body)),), keeps_dependences=True)
    facts = copy(program.facts)
    facts.block = kept(facts.block)
    return replace(program, kernel=replace(program.kernel, body=facts.block), known_facts=facts)
