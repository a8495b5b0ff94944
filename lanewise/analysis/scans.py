"""Recognises scans: loops that accumulate as a reduction does, but also read the running result.

for i in range(N):
    total += x[i]          # the terms
    y[i] = total
"""

from dataclasses import dataclass, replace
from itertools import groupby

from lanewise.analysis.access import Site
from lanewise.analysis.dependences import LoopMemory
from lanewise.analysis.facts import Blocker, Facts, carrying, first_of, source_name
from lanewise.analysis.in_place import NO_PAIRS, InPlace
from lanewise.analysis.liveness import exposed_in
from lanewise.analysis.lockstep import MOST_CARRIES, is_short
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.reductions import Reduction, find_reductions
from lanewise.analysis.slices import backward_slice
from lanewise.ir import I32, I64, Assign, Block, Buffer, Continue, For, Op, Opcode, Stmt, Store, Var, build, walk

_LONGEST_ADVANCE = 1 << 16  # of a counter, which then cannot step over the subscripts that fail their check


@dataclass(frozen=True)
class Scan:
    """`terms` is the part of the body that updates the carried variables. With it alone, they are the `folds`.

    It can run ahead of the body where no pair in `apart` is one array.
    """

    folds: tuple[Reduction, ...]
    terms: Block
    apart: tuple[tuple[Buffer, Buffer], ...]


def scan_of(loop: For, carried: tuple[Var, ...], in_place: InPlace) -> Scan | None:
    """If the variables are scanned, whatever else keeps the loop in order."""
    if not 0 < len(carried) <= MOST_CARRIES or not is_short(loop):
        return None
    if (slice_ := backward_slice(loop.body, carried, in_place)) is None:
        return None
    read = exposed_in(slice_.block).intersection(carried)
    folds, others = find_reductions(replace(loop, body=slice_.block), read, set(carried))
    return None if others else Scan(tuple(folds), slice_.block, slice_.apart)


def scan_blocker(loop: For, facts: Facts) -> Blocker | None:
    """Why the iterations cannot run in any order, given that each is told what the carried variables start as."""
    known, memory = facts[loop.var], facts.memory(loop.var)
    if not known.carried:
        return known.blocker or Blocker("no-scan", "no variable carries a running result that the loop reads")
    if other := next((each for each in known.obstacles if each.code != "carried-variable"), None):
        return replace(other, fix=None)
    if skips := walk.exits(loop.body, Continue):
        return Blocker("early-exit", f"the `continue` on line {skips[0].loc.line} decides what a scan takes in")
    layouts = walk.variables(*(part for view in memory.local if view.origin for part in walk.layout(view)))
    scan = scan_of(loop, known.carried, NO_PAIRS)
    if scan is None or not layouts.isdisjoint(walk.assigned_in(loop.body)):
        return carrying(loop, known.carried[0])
    if rounding := next((each for each in scan.folds if each.rounds), None):
        blocker = carrying(loop, rounding.var)
        why = f"each value of `{source_name(rounding.var)}` must be rounded as it is in order"
        return replace(blocker, reason=f"{blocker.reason}: {why}")
    appended = {root for root in memory.written if _appends(memory.by_root[root], scan, memory)}
    return first_of((), [each for each in known.dependences if each.sink.buffer.root not in appended])


def _appends(sites: list[Site], scan: Scan, memory: LoopMemory) -> bool:
    """Whether a buffer is only stored to as `y[n] = ...` or `y[n, d] = ...` beside `n += 1`.

    Then no two iterations meet in it.
    """
    stores = [site.access for site in sites if isinstance(site.access, Store)]
    buffer = sites[0].access.buffer
    is_plain = len(stores) == len(sites) and all(store.buffer is buffer for store in stores)
    if not (is_plain and all(map(memory.is_invariant, walk.layout(buffer)))):
        return False
    for fold in scan.folds:
        counter = fold.var
        is_rising = counter.type in (I32, I64) and all(_advances(each, counter) for each in fold.updates)
        if is_rising and _are_beside_a_step(stores, counter, memory.loop.body):
            for index, *others in zip(*(map(Polynomial.of, store.indices) for store in stores), strict=True):
                offset = index - Polynomial.of(build.cast(counter, I64))
                if all(other == index for other in others) and all(map(memory.is_invariant, offset.atoms)):
                    return True
    return False


def _are_beside_a_step(stores: list[Store], counter: Var, body: Block) -> bool:
    """Whether the stores all see one value of the counter, in a block that advances it."""
    wanted = set(map(id, stores))
    blocks = (body, *(block for each in walk.statements(body) for block in walk.blocks(each)))
    for block in (block for block in blocks if any(_advances(each, counter) for each in block)):
        for counts, run in groupby(block, lambda stmt: counter in walk.assigned_in((stmt,))):
            if not counts and sum(id(each) in wanted for each in walk.statements(run)) == len(stores):
                return True
    return False


def _advances(stmt: Stmt, counter: Var) -> bool:
    if not (isinstance(stmt, Assign) and stmt.target == counter):
        return False
    match stmt.value:
        case Op(Opcode.ADD, (first, second)) if counter in (first, second):
            return 0 < (build.integer_value(second if first == counter else first) or 0) <= _LONGEST_ADVANCE
    return False
