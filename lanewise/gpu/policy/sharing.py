"""Which loops a team would share, and whether a nest is better off with teams."""

from collections.abc import Iterator

from lanewise import ir
from lanewise.analysis.access import sites
from lanewise.analysis.facts import Blocker, Facts
from lanewise.analysis.histograms import histogram_kinds
from lanewise.analysis.scans import scan_blocker
from lanewise.gpu.device import Device
from lanewise.gpu.nests import Nest, contiguity, known_trips
from lanewise.gpu.steps import Histogram, Scan, Share
from lanewise.ir import walk
from lanewise.ir.loops import source_id
from lanewise.schedule.privatize import is_scattered

_MOST_HELD_BUFFERS = 5


def is_long(device: Device, loop: ir.For) -> bool:
    trips = known_trips(loop)
    return trips is None or trips >= device.subgroup


def is_worth_spreading(facts: Facts, device: Device, loop: ir.For) -> bool:
    return is_long(device, loop) and facts[loop.var].parallel


def sharing_step(facts: Facts, device: Device, loop: ir.For) -> Share | None:
    """The step by which a team could share the loop, if that would pay."""
    known, actual = facts[loop.var], facts.find(loop.label)
    if known.parallel or not (actual and is_long(device, loop)):
        return Share(loop.label) if is_worth_spreading(facts, device, loop) else None
    # Parallel loops inside take the threads at less cost, unless data picks the bins or the rows to pack.
    is_innermost = not any(is_worth_spreading(facts, device, inner) for inner in walk.every_loop(loop.body))
    if known.carried:
        return Scan(loop.label) if (is_innermost or known.dependences) and not scan_blocker(actual, facts) else None
    stores = (each.source for each in known.dependences if isinstance(each.source, ir.Store))
    pays = is_innermost or any(is_scattered(store, loop) for store in stores)
    return Histogram(loop.label) if pays and not isinstance(histogram_kinds(actual, facts), Blocker) else None


def to_share(facts: Facts, device: Device, block: ir.Block) -> Iterator[ir.For]:
    """The outermost loops that are worth it, except where one inside walks memory better."""
    for loop in walk.outermost(block):
        if sharing_step(facts, device, loop) and not any(
            contiguity(inner.body, inner.var) > contiguity(inner.body, loop.var)
            for inner in to_share(facts, device, loop.body)
        ):
            yield loop
        else:
            yield from to_share(facts, device, loop.body)


def authors(loops: list[ir.For]) -> list[ir.For]:
    """Without the compiler's own, such as those that clear a buffer."""
    return [loop for loop in loops if source_id(loop.label)]


def suits_teams(device: Device, nest: Nest, shared: list[ir.For]) -> bool:
    """Whether memory runs along the shared loops rather than the nest's, and they leave no long loop to one thread."""
    inner = authors(shared)
    along = sum(contiguity(loop.body, loop.var) for loop in inner)
    across = max(sum(contiguity(loop.body, outer.var) for loop in inner) for outer in nest.loops)
    is_better = bool(inner) and (along > across or not across)
    return is_better and not _has_serial_loop(device, nest.body, {loop.var for loop in shared})


def _has_serial_loop(device: Device, block: ir.Block, shared: set[ir.Var]) -> bool:
    for stmt in block:
        if isinstance(stmt, ir.For) and stmt.var in shared:
            continue
        is_short = isinstance(stmt, ir.For) and (known_trips(stmt) or device.subgroup) < device.subgroup
        is_long = isinstance(stmt, ir.For | ir.While) and not is_short
        if is_long and shared.isdisjoint(loop.var for loop in walk.every_loop((stmt,))):
            return True
        if any(_has_serial_loop(device, inner, shared) for inner in walk.blocks(stmt)):
            return True
    return False


def to_hold(nest: Nest, shared: list[ir.For]) -> list[ir.For]:
    """Loops over one range, such as the passes of a softmax, that come back to a few buffers."""
    loops = [loop for loop in authors(shared) if any(stmt is loop for stmt in nest.body)]
    ranges = [(loop.start, loop.stop, loop.step) for loop in loops]
    loops = [loop for loop, each in zip(loops, ranges, strict=True) if each == ranges[0]]
    roots = [{site.access.buffer.root for site in sites(loop.body)} for loop in loops]
    everything = set[ir.Buffer]().union(*roots)
    return loops if len(everything) < sum(map(len, roots)) and len(everything) <= _MOST_HELD_BUFFERS else []
