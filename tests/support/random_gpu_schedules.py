"""Random legal schedules for a GPU, whether or not they make sense."""

from itertools import permutations

from lanewise.gpu.nests import views_folded
from lanewise.gpu.steps import Collapse, Grid, Histogram, Hold, Host, Scan, Share, Slices, Teams
from lanewise.ir import For, walk
from lanewise.schedule import Distribute, Forward, Peel, Reorder, Split
from lanewise.schedule.replay import Draft
from support.gpu_plans import unscheduled


def random_schedule(source, math, tiles, rng):
    """As JSON. `tiles` are the target's kinds of tile; the lowering may yet find no operand for one."""
    draft = Draft(unscheduled(source, math=math))
    for _ in range(rng.choice([0, 0, 1, 3]) if _loops(draft) else 0):
        _rewrite(draft, rng.choice(_loops(draft)), rng)
    for loop in reversed(_loops(draft)):
        if rng.random() < 0.4 and len(pair := _chain(draft.loop(loop.label), 2)) == 2:
            draft.tries(Collapse(pair))
    loops = _loops(draft)
    for loop in loops:
        _launch(draft, loop, rng)
    for loop in rng.sample(loops, len(loops)):
        if rng.random() < 0.8:
            ways = Share(loop.label), Scan(loop.label), Histogram(loop.label, rng.choice([0, 40, 4096]))
            any(map(draft.tries, ways))
    for loop in loops:
        if inner := tuple(stmt.label for stmt in loop.body if isinstance(stmt, For) and rng.random() < 0.9):
            draft.tries(Hold(inner))
        for pair in permutations(_chain(loop, 3), 2):
            for kind in rng.sample(tiles, len(tiles))[rng.random() < 0.5 :]:
                draft.tries(kind(pair))
    return list(draft.program.steps)


def _loops(draft):
    return walk.every_loop(views_folded(draft.program.kernel.body))


def _chain(loop, most):
    """The ids of loops that each end the one before."""
    nest = [loop]
    while len(nest) < most and nest[-1].body and isinstance(nest[-1].body[-1], For):
        nest.append(nest[-1].body[-1])
    return tuple(each.label for each in nest)


def _rewrite(draft, loop, rng):
    nest, name = _chain(loop, rng.randint(2, 3)), f"n{len(draft.program.steps)}"
    steps = [
        Split(loop.label, rng.choice([2, 5, 32]), name),
        Reorder(tuple(rng.sample(nest, len(nest)))),
        Distribute(nest[: rng.choice([1, 1, 2])], rng.randint(1, 3), name),
        Peel(loop.label, f"{name}head", f"{name}tail"),
        Forward(loop.label),
    ]
    any(map(draft.tries, rng.sample(steps, len(steps))))


def _launch(draft, loop, rng):
    nests = [_chain(loop, most) for most in range(rng.randint(1, 4), 0, -1)]
    for kind in rng.sample([Grid, Teams], rng.choice([0, 1, 1, 2, 2])):
        any(draft.tries(kind(nest)) for nest in nests)
    if rng.random() < 0.5:
        by, jobs, granule = rng.choice(["teams", "threads"]), rng.choice([1, 40, 300]), rng.choice([1, 3, 8])
        draft.tries(Slices(loop.label, by, jobs, granule))
    if rng.random() < 0.5 and walk.outermost(loop.body):
        draft.tries(Host(loop.label))
