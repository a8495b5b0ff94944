"""Interchange: an outer vector loop moves inside blocks of its inner loop, so that memory is read along its rows."""

from collections.abc import Callable
from dataclasses import replace

from lanewise.analysis.liveness import Liveness
from lanewise.ir import Assign, Block, For, Store, build, walk
from lanewise.vector.code import Code, advanced, trips
from lanewise.vector.plan import Strips


def in_strips(code: Code, loop: For, blocks: For, strips: Strips, vectorize: Callable[[For], None]) -> None:
    """`blocks`, a statement of the lowered body, steps through the inner loop; its own body does one block."""
    at = next(at for at, stmt in enumerate(loop.body) if stmt is blocks)
    before, after = loop.body[:at], loop.body[at + 1 :]
    own = walk.assigned_in(loop.body)
    liveness = Liveness(loop.body)
    live = liveness.after(blocks) | liveness.exposed(blocks)
    # A variable that lives from one part of the body to the next waits in an array, an element for each column.
    waiting = {
        var: code.scratch("waiting", var.type, strips.columns) for var in own if var in live and var != blocks.var
    }
    loop = replace(loop, start=code.let("start", loop.start))
    total = code.let("trips", trips(loop))
    with code.loop("strip", build.ZERO, total, strips.columns) as first:
        count = code.let("columns", build.minimum(build.sub(total, first), strips.columns))

        def over_strip(body: Block, is_first: bool = False, is_last: bool = False) -> None:
            column = code.fresh("column")
            read, changed = walk.read_in(body), walk.assigned_in(body)
            needed = [] if is_first else [var for var in waiting if var in read or var in changed]
            restore = (Assign(var, build.load(waiting[var], column)) for var in needed)
            save = (Store(waiting[var], (column,), var) for var in changed if var in waiting and not is_last)
            index = Assign(loop.var, advanced(loop, build.add(first, column)))
            if body:
                vectorize(For(column, build.ZERO, count, 1, (index, *restore, *body, *save), loc=loop.loc))

        over_strip(before, is_first=True)
        with code.loop(blocks.var, blocks.start, blocks.stop, blocks.step):
            over_strip(blocks.body)
        over_strip(after, is_last=True)
