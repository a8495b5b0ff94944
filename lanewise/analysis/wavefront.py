"""Where the values of a wavefront come from: a serial loop of steps around a short loop over the lanes."""

from dataclasses import dataclass
from typing import NamedTuple

from lanewise.analysis.access import Access, before_checks, sites, stride, sure_loads, written_as
from lanewise.analysis.dependences import LoopMemory
from lanewise.analysis.distances import Vector, distance_vector
from lanewise.analysis.facts import Blocker
from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import Assign, Check, For, If, Load, Store, Unpack, build, walk

# From further back a value is loaded again. No tile has more steps, so its store has been made by then.
LONGEST_DELAY = 16
_FARTHEST_SHUFFLED = 4


class Passed(NamedTuple):
    """Lane r loads what `source` stored or loaded in lane `r - shift`, `delay` steps before."""

    source: Access
    delay: int
    shift: int


@dataclass(frozen=True)
class Wavefront:
    """`held` stores keep to one element a lane. A `crossing` access moves by 1 or -1 a step, in a row for each lane."""

    stores: list[Store]
    held: list[Store]
    passed: dict[Load, Passed]
    crossing: list[tuple[Access, int]]


def find_wavefront(steps: For, lanes: For, width: int, memory: LoopMemory) -> Wavefront | Blocker:
    """`memory` is that of `steps`. The lanes must be free to run in lockstep."""
    body, changing = lanes.body, walk.assigned_in(lanes.body)
    stores = [stmt for stmt in body if isinstance(stmt, Store)]
    head = body[: len(body) - len(stores)]
    is_straight = all(isinstance(stmt, Assign | Unpack | If | Check) for stmt in walk.statements(head))
    if not is_straight or walk.loads(*(operand for store in stores for operand in walk.operands(store))):
        return Blocker("control-flow", "a wavefront's body has no loop, and ends in all its stores")
    if len({store.buffer.root for store in stores}) < len(stores):
        return Blocker("dependence", "a wavefront stores to each buffer once")

    def pace(access: Access) -> int:
        along, down = (stride(access, loop.var, changing) for loop in (steps, lanes))
        near = down is None or abs(build.integer_value(down) or _FARTHEST_SHUFFLED + 1) <= _FARTHEST_SHUFFLED
        step = along and build.integer_value(along)
        return step if step in (1, -1) and step and not near and down != build.ZERO else 0

    def vector(store: Store, other: Access, shift: int | None) -> Vector | None:
        a, b = ([Polynomial.of(index) for index in each.indices] for each in (store, other))
        return distance_vector(a, b, (steps, lanes), memory.is_invariant, shift)

    loads = list(dict.fromkeys(site.access for site in sites(head) if isinstance(site.access, Load)))
    sure = set(sure_loads(before_checks(head)))
    held, passed, crossing = list[Store](), dict[Load, Passed](), list[tuple[Access, int]]()
    for store in stores:
        own = [load for load in loads if load.buffer.root is store.buffer.root]
        is_slot = (store.indices, store.buffer.shape) == ((lanes.var,), (lanes.stop,))
        if is_slot and all(x.buffer is store.buffer and x.indices == store.indices for x in own):
            held.append(store)
            continue
        is_once = vector(store, store, None) == (0, 0, True)
        crossing += [(store, pace(store))] if is_once and pace(store) else []
        for load in own:
            if load.buffer is not store.buffer or load not in sure:
                return _unknown(load)
            found = [(each, shift) for shift in range(1 - width, width) if (each := vector(store, load, shift))]
            if not all(each.is_exact and each.outer is not None for each, _ in found):
                return _unknown(load)
            delay, shift = min(((x.outer, shift) for x, shift in found if x.outer and x.outer > 0), default=(0, 0))
            if 0 < delay <= LONGEST_DELAY:
                passed[load] = Passed(store, delay, shift)
            elif is_once and pace(load):
                crossing.append((load, pace(load)))
        passed |= _chained({load: passed[load] for load in own if load in passed}) if is_once else {}
    written = {store.buffer.root for store in stores}
    crossing += ((x, pace(x)) for x in loads if x.buffer.root not in written and x in sure and pace(x))
    return Wavefront(stores, held, passed, crossing)


def _unknown(load: Load) -> Blocker:
    where = f"{written_as(load)} on line {load.loc.line}"
    return Blocker("unknown-dependence", f"{where} is under a condition, or at no fixed distance from the store")


def _chained(passed: dict[Load, Passed]) -> dict[Load, Passed]:
    """What one load has shifted into place, a later one with the same shift takes from there."""
    result, last = dict[Load, Passed](), dict[int, Load]()
    for load in sorted(passed, key=lambda each: passed[each].delay):
        _, delay, shift = passed[load]
        if shift and (before := last.get(shift)) and passed[before].delay < delay:
            result[load] = Passed(before, delay - passed[before].delay, 0)
        last[shift] = load
    return result
