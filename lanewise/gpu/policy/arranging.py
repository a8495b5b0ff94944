"""The steps that rewrite nests, which come before any loop is given its place."""

from lanewise import ir
from lanewise.gpu.device import Device
from lanewise.gpu.known import HostView, Known, host_view
from lanewise.gpu.nests import Nest, contiguity, has, known_trips, without_views
from lanewise.gpu.policy.launching import is_launched, is_long_accumulation
from lanewise.gpu.policy.sharing import sharing_step, to_share
from lanewise.gpu.steps import Collapse
from lanewise.ir import build, walk
from lanewise.schedule import Distribute, Forward, Peel, Reorder
from lanewise.schedule.replay import Draft
from lanewise.schedule.step import require

_MOST_REORDERED = 8


def arrange(device: Device, draft: Draft) -> None:
    for loop in walk.outermost(draft.program.kernel.body):
        _totals_apart(device, draft, loop)
    _reorder(device, draft, host_view(draft.program), draft.program.kernel.body)
    for loop in walk.every_loop(draft.program.kernel.body):
        if draft.program.facts[loop.var].dependences and not walk.every_loop(loop.body):
            _carried_in_a_variable(device, draft, loop.label)
    for loop in reversed(walk.every_loop(draft.program.kernel.body)):
        match draft.loop(loop.label).body:
            case (ir.For() as inner,):
                draft.tries(Collapse((loop.label, inner.label)))


def _totals_apart(device: Device, draft: Draft, loop: ir.For) -> None:
    """Rows can be cut into slices only if they are independent, so a total over them, as in a loss, gets its own loop.

    What each row adds waits in a buffer. That is small beside the data only if the rows are those of an array.
    """
    program, facts = draft.program, draft.program.facts
    is_small = loop.start == build.ZERO and (loop.stop in program.kernel.sizes or isinstance(loop.stop, ir.Const))
    if not (is_small and (known_trips(loop) or 0) <= device.threads and loop.var in host_view(program).at):
        return
    if not (facts[loop.var].parallel and is_long_accumulation(facts, device, loop)):
        return
    if any(each is not loop for each in to_share(facts, device, (loop,))):
        after = 1 + max(at for at, stmt in enumerate(loop.body) if has((stmt,), ir.For))
        with draft.attempt():
            draft.take(Distribute((loop.label,), after, "totals"))
            is_free = draft.program.facts[draft.loop(loop.label).var].independent
            require(is_free, "carried-variable", "the loops inside add to a total themselves")


def _carried_in_a_variable(device: Device, draft: Draft, id_: str) -> None:
    """`y[i] = y[i - 1] + x[i]` is a scan once a variable holds `y[i - 1]`. The first iteration may have to go first."""
    for steps in ((Forward(id_),), (Peel(id_), Forward(id_))):
        with draft.attempt():
            draft.take(*steps)
            require(sharing_step(draft.program.facts, device, draft.loop(id_)), "no-scan", "it would stay in order")
            return


def _reorder(device: Device, draft: Draft, view: HostView, block: ir.Block) -> None:
    for loop in map(without_views, walk.outermost(block)):
        facts = draft.program.facts
        if not is_launched(facts, device, view, loop) or is_long_accumulation(facts, device, loop):
            continue
        known = view.at[loop.var]
        if facts[loop.var].independent:
            _along_memory(draft, Nest.deepest(draft.program, loop, known), known)
        elif nest := _moved_inside(draft, loop, known):
            _along_memory(draft, nest, known)
        else:
            _reorder(device, draft, view, loop.body)


def _along_memory(draft: Draft, nest: Nest, known: Known) -> None:
    """Neighbouring threads take neighbouring iterations of the last loop, so that should walk memory best."""
    best = max(reversed(nest.loops), key=lambda loop: contiguity(nest.body, loop.var))
    if best is not nest.loops[-1]:
        passed = nest.labels[nest.labels.index(best.label) + 1 :]
        _reordered(draft, (*passed, best.label), len(passed) + 1, known)


def _moved_inside(draft: Draft, serial: ir.For, known: Known) -> Nest | None:
    """A serial loop inside the parallel ones in it takes one launch, instead of one for each of its iterations."""
    facts = draft.program.facts
    match serial.body:
        case (ir.For() as inner,) if facts[inner.var].independent and not facts[serial.var].reductions:
            nest = Nest.deepest(draft.program, inner, known)
        case _:
            return None
    if any(nest.leads) or has(nest.body, ir.Define):
        return None
    return _reordered(draft, (*nest.labels, serial.label), len(nest.loops), known)


def _reordered(draft: Draft, order: tuple[str, ...], depth: int, known: Known) -> Nest | None:
    """Takes the step only if a grid can then take the first `depth` loops."""
    with draft.attempt():
        require(len(order) <= _MOST_REORDERED, "too-large", "the nest is too deep")
        draft.take(Reorder(order))
        first = without_views(draft.loop(order[0]))
        nest = Nest.deepest(draft.program, first, known)
        is_grid = draft.program.facts[first.var].independent and len(nest.loops) >= depth
        require(is_grid, "dependence", "the outer loops would not be independent")
        return nest
    return None
