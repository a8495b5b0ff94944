from collections.abc import Iterator
from dataclasses import dataclass, replace

from lanewise.analysis.access import is_direct, stride
from lanewise.analysis.facts import Blocker, explain
from lanewise.analysis.lockstep import lockstep
from lanewise.analysis.ranges import LARGEST_SIZE
from lanewise.ir import Continue, Expr, For, Store, build, walk
from lanewise.program import Lanes, Note, Program, Streaming
from lanewise.schedule.editing import find, named, tag_for
from lanewise.schedule.specialize import guarded
from lanewise.schedule.step import Blocked, Count, LoopId, Step, Width, require

MOST_LANES = 64
_MOST_STREAMS = 8  # a core has only so many buffers in which to combine the stores of a line


@dataclass(frozen=True)
class Vectorize(Step):
    """Gives a loop the lanes: `width` iterations to a register, `interleave` registers at a time.

        for i in range(N): A(i)      ->      for i in range(0, N, 8): A(i : i + 8)      # the last one under a mask

    The widening pass does that, once the schedule is complete. With `stream_above`, outputs that are never read bypass
    the cache when the loop's buffers have more bytes than that. With `align`, a masked head brings the first store
    to a cache line. Legal if the iterations can run in lockstep. Where only the call can tell that, the other calls run
    a copy of the loop, i@scalar.
    """

    loop: LoopId
    width: Width
    interleave: Width = 1
    stream_above: Count | None = None
    align: bool = False

    def rewrite(self, program: Program) -> Program:
        loop, facts, count = find(program, self.loop), program.facts, self.width * self.interleave
        require(self.width > 1 and count <= MOST_LANES, "bad-width", f"from 2 to {MOST_LANES} iterations run at a time")
        if isinstance(plan := lockstep(loop, facts, program.in_place), Blocker):
            raise Blocked(plan)
        if plan.nearest and plan.nearest.distance < count:
            raise Blocked(explain(plan.nearest))
        require(not self.align or can_align(loop, program), "no-stream", f"{named(loop)} has no store to align")
        whole = facts.whole(loop.var)
        start = build.integer_value(whole.start)
        lanes = Lanes(
            tag_for(program),
            self.width,
            self.interleave,
            around=tuple(each.label for each in facts.around(loop.var)),
            nearest=plan.nearest,
            guard=plan.guard(count),
            apart=plan.apart,
            is_small=start is not None and abs(start) <= LARGEST_SIZE and abs(whole.step) < 1024,
            streaming=None if self.stream_above is None else self._streaming(loop, program, self.stream_above),
            aligned=self.align,
        )
        notes = _streaming_notes(loop, lanes.streaming) if lanes.streaming else ()
        program = guarded(program, loop, lanes.guard, (loop,), "scalar", keeps_dependences=True)
        return program.changed(lanes={**program.lanes, loop.label: lanes}).noting(*notes)

    def _streaming(self, loop: For, program: Program, threshold: int) -> Streaming:
        stores = streamable_stores(loop, program, self.width * self.interleave)
        require(stores, "no-stream", f"{named(loop)} has no store that can bypass the cache")
        return Streaming(tuple(dict.fromkeys(store.buffer for store in stores)), traffic_of(loop, program), threshold)


def _streaming_notes(loop: For, streaming: Streaming) -> Iterator[Note]:
    for buffer in (each.root for each in streaming.buffers):
        reason = f"`{buffer.name}` is only written, so its stores bypass the cache when the buffers do not fit in it"
        note = Note(loop.label, "streaming-store", "beyond-cache", reason, subject=buffer.name, shown_by="streaming")
        yield replace(note, guard=streaming.is_worthwhile)


def can_align(loop: For, program: Program) -> bool:
    """Whether its iterations may run in any order, and its stores fill rows whose addresses are known ahead."""
    changing, local = walk.assigned_in(loop.body), program.facts.memory(loop.var).local
    stores = [stmt for stmt in walk.statements(loop.body) if isinstance(stmt, Store)]
    fill_rows = all(
        is_direct(each) and stride(each, loop.var, changing) == build.ONE and each.buffer not in local
        for each in stores
    )
    return program.facts[loop.var].independent and loop.step == 1 and bool(stores) and fill_rows


def streamable_stores(loop: For, program: Program, count: int) -> list[Store]:
    """Those that fill whole lines of an output that nothing reads."""
    if not program.facts[loop.var].independent or loop.step != 1 or walk.exits(loop.body, Continue):
        return []
    changing, every = walk.assigned_in(loop.body), [s for s in walk.statements(loop.body) if isinstance(s, Store)]

    def can_stream(store: Store) -> bool:
        root, is_local = store.buffer.root, store.buffer in program.facts.memory(loop.var).local
        is_alone = root in program.write_only and not is_local and sum(x.buffer.root is root for x in every) == 1
        is_wide = count * store.buffer.dtype.itemsize >= 32
        return is_alone and is_wide and is_direct(store) and stride(store, loop.var, changing) == build.ONE

    stores = [stmt for stmt in loop.body if isinstance(stmt, Store) and can_stream(stmt)]
    return stores if len(stores) <= _MOST_STREAMS else []


def traffic_of(loop: For, program: Program) -> Expr:
    """The bytes of the parameters that a loop touches."""
    moved = (root for root in program.facts.memory(loop.var).by_root if root in program.kernel.buffers)
    return build.total(build.mul(build.product(root.shape), root.dtype.itemsize) for root in moved)
