"""Finds the time loops whose sweeps would wait for memory, and sizes their tiles."""

from lanewise.analysis.access import Site, sites
from lanewise.analysis.sweeps import slope, subscripts
from lanewise.cpu.machine import KIB, Machine
from lanewise.ir import Block, For, Op, build, walk
from lanewise.ir.loops import most_trips
from lanewise.program import Program
from lanewise.schedule import Blocked, Timetile
from lanewise.schedule.peel import SETTLED
from lanewise.schedule.timetile import find_stencil, row_bytes

_LONGEST_WINDOW = 16  # iterations of a loop over a stencil's points
# By the number of axes: the rows by which the last sweep of a tile lags. All of them must stay in the cache.
_LAGS = {1: 64, 2: 20, 3: 8}
_SMALLEST_TILE = 512 * KIB
_RATIO = 12  # one thread has no wedge, and waits for the others


def timetile_for(loop: For, program: Program, machine: Machine) -> Timetile | None:
    if not any(isinstance(stmt, For) for stmt in loop.body) or most_trips(loop) < 2:
        return None
    memory = program.facts.memory(loop.var)
    stores = [site for group in memory.by_root.values() for site in group if site.writes and site.loops]
    # A loop whose iterations keep to their own elements is no time loop, and threads can share it as it is.
    if all(map(memory.partitions, memory.written - memory.local)) or not is_pointwise(loop.body, stores):
        return None
    try:
        rows, columns = find_stencil(loop, program)
    except Blocked:
        return None
    pace, cache = max(slope(rows, sign).pace for sign in (1, -1)), _tile_bytes(machine)
    size, longest = build.integer_value(row_bytes(memory, rows)), max(most_trips(x.loop) for x in rows if x.loop)
    if not pace or longest <= _LONGEST_WINDOW or (size is not None and size * longest <= cache):
        return None
    axes = max(len(_long_loops(site)) for site in stores)
    is_wide = any(each.loop and most_trips(each.loop) > _LONGEST_WINDOW for each in columns)
    steps = max(_LAGS[min(axes, 3)] // pace, 2)
    return Timetile(loop.label, steps, cache, machine.l1 // 2, axes=2 if is_wide else 1, ratio=_RATIO)


def _tile_bytes(machine: Machine) -> int:
    """Beyond a small L2, the next cache costs less than the edges of smaller tiles would."""
    return max(machine.l2 * 5 // 8, min(2 * machine.l2, _SMALLEST_TILE))


def is_time_tiled(around: list[For], program: Program) -> bool:
    tiled = {note.loop for note in program.log if (note.kind, note.code) == ("tile", "time")}
    return any(each.label in tiled for each in around)


def has_edges(loop: For) -> bool:
    """Whether it tests, clamps or wraps its variable."""
    settled = (x for x in walk.expressions(loop.body) if isinstance(x, Op) and x.code in SETTLED)
    return any(loop.var in walk.variables(each) and not walk.loads(each) for each in settled)


def is_pointwise(block: Block, stores: list[Site]) -> bool:
    """Whether each long loop inside walks an axis of a store, in the order of memory: no product, and no transpose."""
    walked = set()
    for site in stores:
        counters = [each.var for each in _long_loops(site)]
        if [var for index in subscripts(site.access) for var in counters if var in walk.variables(index)] != counters:
            return False
        walked.update(counters)
    return bool(walked) and all(each.var in walked for site in sites(block) for each in _long_loops(site))


def _long_loops(site: Site) -> list[For]:
    return [each for each in site.loops if isinstance(each, For) and most_trips(each) > _LONGEST_WINDOW]
