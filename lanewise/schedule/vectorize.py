from collections.abc import Iterator
from dataclasses import dataclass, replace

from lanewise.analysis.access import is_direct, stride
from lanewise.analysis.facts import Blocker, Facts, explain
from lanewise.analysis.ranges import LARGEST_SIZE
from lanewise.ir import Continue, Define, Expr, For, Store, build, walk
from lanewise.ir.loops import trips
from lanewise.program import Lanes, Note, Program, Streaming
from lanewise.schedule.editing import find, named, tag_for
from lanewise.schedule.step import Count, LoopId, Step, Width, forbid, require

MOST_LANES = 64
_MOST_STREAMS = 8  # a core has only so many buffers in which to combine the stores of a line


@dataclass(frozen=True)
class Vectorize(Step):
    """Gives a loop the lanes: `width` iterations to a register, `interleave` registers at a time.

        for i in range(N): A(i)      ->      for i in range(0, N, 8): A(i : i + 8)      # the last one under a mask

    The widening pass does that, once the schedule is complete. With `stream_above`, outputs that are never read bypass
    the cache when the loop's buffers have more bytes than that. Legal if the iterations can run in lockstep.
    """

    loop: LoopId
    width: Width
    interleave: Width = 1
    stream_above: Count | None = None

    def rewrite(self, program: Program) -> Program:
        loop, facts, count = find(program, self.loop), program.facts, self.width * self.interleave
        require(self.width > 1 and count <= MOST_LANES, "bad-width", f"from 2 to {MOST_LANES} iterations run at a time")
        forbid(lanes_blocker(loop, facts))
        if (nearest := facts[loop.var].nearest) and nearest.distance < count:
            forbid(explain(nearest))
        whole = facts.whole(loop.var)
        start = build.integer_value(whole.start)
        lanes = Lanes(
            tag_for(program),
            self.width,
            self.interleave,
            around=tuple(each.label for each in facts.around(loop.var)),
            nearest=nearest,
            is_small=start is not None and abs(start) <= LARGEST_SIZE and abs(whole.step) < 1024,
            streaming=None if self.stream_above is None else self._streaming(loop, program, self.stream_above),
        )
        notes = _streaming_notes(loop, lanes.streaming) if lanes.streaming else ()
        return program.changed(lanes={**program.lanes, loop.label: lanes}).noting(*notes)

    def _streaming(self, loop: For, program: Program, threshold: int) -> Streaming:
        stores = streamable_stores(loop, program, self.width * self.interleave)
        require(stores, "no-stream", f"{named(loop)} has no store that can bypass the cache")
        return Streaming(tuple(dict.fromkeys(store.buffer for store in stores)), traffic_of(loop, program), threshold)


def _streaming_notes(loop: For, streaming: Streaming) -> Iterator[Note]:
    for buffer in streaming.buffers:
        reason = f"`{buffer.name}` is only written, so its stores bypass the cache when the buffers do not fit in it"
        note = Note(loop.label, "streaming-store", "beyond-cache", reason, subject=buffer.name, shown_by="streaming")
        yield replace(note, guard=streaming.is_worthwhile)


def lanes_blocker(loop: For, facts: Facts) -> Blocker | None:
    """What keeps even two iterations from running in lockstep."""
    known = facts[loop.var]
    if known.obstacle:
        return known.obstacle
    if known.nearest and known.nearest.distance < 2:
        return explain(known.nearest)
    defined = (stmt for stmt in walk.statements(loop.body) if isinstance(stmt, Define) and not stmt.buffer.origin)
    if local := next(defined, None):
        reason = f"each iteration makes its own `{local.buffer.name}` on line {local.loc.line}"
        return Blocker("local-buffer", reason, "Use plain variables in place of a small local buffer")
    count = build.integer_value(trips(loop))
    if count is not None and count < 2:
        return Blocker("too-short", f"it runs {'once' if count else 'no iterations'}")
    return None


def streamable_stores(loop: For, program: Program, count: int) -> list[Store]:
    """Those that fill whole lines of an output that nothing reads."""
    if not program.facts[loop.var].independent or loop.step != 1 or walk.exits(loop.body, Continue):
        return []
    changing, every = walk.assigned_in(loop.body), [s for s in walk.statements(loop.body) if isinstance(s, Store)]

    def can_stream(store: Store) -> bool:
        is_alone = store.buffer in program.write_only and sum(each.buffer is store.buffer for each in every) == 1
        is_wide = count * store.buffer.dtype.itemsize >= 32
        return is_alone and is_wide and is_direct(store) and stride(store, loop.var, changing) == build.ONE

    stores = [stmt for stmt in loop.body if isinstance(stmt, Store) and can_stream(stmt)]
    return stores if len(stores) <= _MOST_STREAMS else []


def traffic_of(loop: For, program: Program) -> Expr:
    """The bytes of the parameters that a loop touches."""
    moved = (root for root in program.facts.memory(loop.var).by_root if root in program.kernel.buffers)
    return build.total(build.mul(build.product(root.shape), root.dtype.itemsize) for root in moved)
