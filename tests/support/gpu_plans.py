"""The GPU mapping alone, which is quick because no device compiler runs, and random schedules for it."""

from lanewise.gpu.device import Device
from lanewise.gpu.nests import views_folded
from lanewise.gpu.pipeline import map_program, passes
from lanewise.gpu.policy.tilings import PRODUCTS, TRANSPOSES
from lanewise.gpu.steps import Collapse, Grid, Hold, Host, Product, Share, Slices, Teams, Transpose
from lanewise.ir import For, walk
from lanewise.options import Options
from lanewise.passes.manager import run_passes
from lanewise.passes.shared import analyse
from lanewise.schedule import Distribute, Reorder, Split
from lanewise.schedule.replay import Draft
from support.agree import parsed


def planned(source, **options):
    return map_program(analyse(parsed(source), Options(**options)), Device(), (TRANSPOSES, PRODUCTS), "k")


def random_schedule(source, rng, tiles=(Transpose, Product)):
    """Steps that are each legal after those before, whether or not they make sense."""
    draft = Draft(run_passes(passes(Device(), ()), analyse(parsed(source), Options(schedule=[]))))

    def loops():
        return walk.every_loop(views_folded(draft.program.kernel.body))

    def chain(loop, most):
        nest = [loop]
        while len(nest) < most and nest[-1].body and isinstance(nest[-1].body[-1], For):
            nest.append(nest[-1].body[-1])
        return [each.label for each in nest]

    for _ in range(rng.choice([0, 0, 1, 3]) if loops() else 0):
        loop = rng.choice(loops())
        nest = chain(loop, rng.randint(2, 3))
        split = Split(loop.label, rng.choice([2, 5, 32]))
        reorder = Reorder(tuple(rng.sample(nest, len(nest))))
        draft.tries(rng.choice([split, reorder, reorder, Distribute((loop.label,), rng.randint(1, 3))]))
    for loop in reversed(loops()):
        if rng.random() < 0.6 and len(pair := chain(draft.loop(loop.label), 2)) == 2:
            draft.tries(Collapse(tuple(pair)))
    for loop in loops():
        nests = [tuple(chain(loop, most)) for most in range(rng.randint(1, 4), 0, -1)]
        for kind in rng.sample([Grid, Teams], rng.choice([0, 1, 1, 2, 2])):
            any(draft.tries(kind(nest)) for nest in nests)
        if rng.random() < 0.5:
            by = rng.choice(["teams", "threads"])
            draft.tries(Slices(loop.label, by, rng.choice([1, 40, 300]), rng.choice([1, 3, 8])))
        if rng.random() < 0.5 and walk.outermost(loop.body):
            draft.tries(Host(loop.label))
    for loop in rng.sample(loops(), len(loops())):
        if rng.random() < 0.8:
            draft.tries(Share(loop.label))
    for loop in loops():
        inner = [stmt.label for stmt in loop.body if isinstance(stmt, For) and rng.random() < 0.8]
        if inner:
            draft.tries(Hold(tuple(inner)))
        if len(nest := chain(loop, 3)) > 1:
            draft.tries(*(kind(tuple(rng.sample(nest, 2))) for kind in rng.sample(tiles, 1)))
            draft.tries(tiles[-1](tuple(nest[:2])))
    return list(draft.program.steps)
