"""What got worse, or better, between two compiles of one kernel for one target."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from math import inf
from typing import NamedTuple

from lanewise.decisions import Decision
from lanewise.result import Result
from lanewise_service.gate.baseline import Entry, Loop, Record
from lanewise_service.gate.findings import Rule, Verdict
from lanewise_service.gate.matching import Pairs, match_loops
from lanewise_service.gate.nests import LOOP_KINDS, NEST_KINDS, Nests, path_of
from lanewise_service.gate.sources import Text

DEFAULT_SLOWDOWN = 2.0

# These come and go with the cost model, describe the source, or only repeat what a loop's decision says.
_UNGATED = (
    *("arithmetic", "carry", "distribute", "forward", "fuse", "hoist", "interchange", "merge", "pad", "peel"),
    *("prefetch", "privatize", "reorder", "shuffle", "skew", "specialize", "speculate", "streaming-store", "unroll"),
    *("unroll-and-jam", "reduction", "route", "view"),
)
# The codes of a loop that could have had the lanes or threads, but that the compiler passed over.
_PASSED_OVER = ("lanes-elsewhere", "threads-elsewhere", "other-loop", "few-iterations", "too-short", "too-small")
_IN_ORDER = ("dependence", "unknown-dependence", "carried-variable", "early-exit")
_MESSAGES = {"scattered": 0, "block": 1, "2d": 2}
_ACCESSES = {"transposed": -1, "strided": -2, "gathered": -3, "gather": -3}  # the others move whole vectors
_ACCESS_KINDS = ("vectorize", "vector-access", "send-hint")
_NOTICEABLE = 0.15  # of a kernel's cycles
_CALL_CYCLES = 100  # of any call, for its entry and its checks


class Change(NamedTuple):
    """`note` says what the two records do not."""

    rule: Rule
    before: Record | None
    after: Record | None
    note: str | None = None


def entry_of(result: Result, text: Text) -> Entry:
    gated = [decision for decision in result.decisions if decision.kind not in _UNGATED]
    lines = {path_of(decision.id): decision.line for decision in gated if decision.kind in LOOP_KINDS}
    estimated = (decision.details for decision in gated if decision.kind == "vectorize")
    sizes = {name: value for details in estimated for name, value in details.get("sizes", {}).items()}
    return Entry(
        decisions=tuple(sorted(map(_record, gated), key=lambda record: record.id)),
        buffers=tuple(parameter.name for parameter in result.signature if parameter.kind == "buffer"),
        loops=text.loops(result.kernel, lines),
        sizes=tuple(sorted(sizes.values())),
    )


def compare(old: Entry, new: Entry, max_slowdown: float = DEFAULT_SLOWDOWN) -> list[Change]:
    """Each change once. Beside a regression there are no notes, since they would mostly be its side effects."""
    before, after, pairs = Nests(old), Nests(new), match_loops(old.loops, new.loops)
    found = [*_loop_changes(before, after, pairs), *_nest_changes(before, after, pairs), *_subject_changes(old, new)]
    if 0 < 2 * after.cycles < before.cycles:  # what is left of the work may well go without tiles
        lesser = (Rule.LOST_TILE, Rule.WORSE_ACCESS, Rule.LANE_BY_LANE)
        found = [change._replace(rule=Rule.CHANGED) if change.rule in lesser else change for change in found]
    if not _is_worse(found):
        found += _slowdown(_estimated(before, after, pairs), _growth(before, after, pairs), max_slowdown)
    changes: dict[tuple[Rule, Record | None], Change] = {}
    for change in found:
        changes.setdefault((change.rule, change.after or change.before), change)
    is_worse = _is_worse(found)
    return [change for change in changes.values() if not (is_worse and change.rule.verdict is Verdict.NOTE)]


def _is_worse(changes: Sequence[Change]) -> bool:
    return any(change.rule.verdict is Verdict.REGRESSION for change in changes)


def _record(decision: Decision) -> Record:
    def number(name: str) -> int | None:
        value = decision.details.get(name)
        return value if isinstance(value, int) and value else None

    message = decision.details.get("kind") if decision.kind == "send-hint" else None
    alone = decision.details.get("lane_by_lane")
    return Record(
        *(decision.id, decision.kind, decision.subject, decision.outcome, decision.code),
        width=number("width"),
        message=message,
        send_bytes=number("bytes") if message else None,
        spill_bytes=number("spill_bytes"),
        cycles=decision.details.get("cycles_per_element"),
        elements=number("elements") if decision.kind == "vectorize" else None,
        lane_by_lane=None if alone is None else tuple(each["operation"] for each in alone),
    )


def _loop_changes(old: Nests, new: Nests, pairs: Pairs) -> Iterator[Change]:
    for was, loop in pairs:
        for kind in LOOP_KINDS:
            before, after = old.of(was).get(kind), new.of(loop).get(kind)
            if before and before.applied and not (after and after.applied):
                yield from _given_up(before, loop, new)
            elif after and was.depth == loop.depth and _is_newly_in_order(was, old, after):
                yield Change(Rule.DEPENDENCE, before, after)
            elif before and after and not (before.code in _PASSED_OVER and old.takers(was, kind)):
                yield from _graded(before, after)
    kept, known = {was for was, _ in pairs}, {loop for _, loop in pairs}
    for was in old.loops:
        if was not in kept:
            yield from (Change(Rule.REMOVED, record, None) for record in old.of(was).values() if record.applied)
    has_fast_loops = any(record.applied for loop in new.loops for record in new.of(loop).values())
    for loop in new.loops:
        if loop not in known:
            yield from (Change(Rule.ADDED, None, record) for record in new.of(loop).values())
            yield from _new_serial_loop(loop, new) if has_fast_loops else ()


def _given_up(before: Record, loop: Loop, new: Nests) -> Iterator[Change]:
    """A loop no longer has its lanes or threads. That is harmless if it could, and another of its nest does."""
    after, takers = new.of(loop).get(before.kind), new.takers(loop, before.kind)
    if takers and (after is None or after.code in _PASSED_OVER):
        widest = max(takers, key=lambda record: record.width or 0)
        worse = (change for change in _graded(before, widest) if change.rule.verdict is Verdict.REGRESSION)
        yield next(worse, Change(Rule.MOVED, before, widest))
    elif cause := after or next(iter(new.around(loop, before.kind)), None):
        yield Change(Rule.CHANGED if cause.code == "too-small" else Rule.MISSED, before, cause)


def _is_newly_in_order(loop: Loop, old: Nests, after: Record) -> bool:
    """A loop that ran under another's lanes or threads, or was fused with it, has gained a dependence."""
    before = old.of(loop)
    if after.code not in _IN_ORDER or any(record.code in _IN_ORDER for record in before.values()):
        return False
    if after.code == "early-exit" and any(record.subject == "while" for record in before.values()):
        return False
    was_passed_over = after.kind in before and before[after.kind].code in _PASSED_OVER
    return not before or (was_passed_over and bool(old.takers(loop, after.kind)))


def _new_serial_loop(loop: Loop, new: Nests) -> Iterator[Change]:
    """A CPU's loop is judged by its lanes, and a GPU's by its threads. One that is known to cost little passes."""
    record = next((new.of(loop)[kind] for kind in LOOP_KINDS if kind in new.of(loop)), None)
    if not record or record.applied or record.code in _PASSED_OVER or new.takers(loop, record.kind):
        return
    if not new.cycles:
        yield Change(Rule.SERIAL_LOOP, None, record)
    elif (share := record.total_cycles / new.cycles) > _NOTICEABLE:
        yield Change(Rule.SERIAL_LOOP, None, record, f"It takes about {share:.0%} of the kernel's cycles")


def _nest_changes(old: Nests, new: Nests, pairs: Pairs) -> Iterator[Change]:
    """Tiles and the like, which may move among the loops of their nest. One change a nest."""
    heirs, seen = defaultdict[Loop, list[Loop]](list), set[tuple[str, str]]()
    for was, loop in pairs:
        heirs[was].append(loop)
    for was, loops in heirs.items():
        for kind, before in old.of(was, NEST_KINDS).items():
            now = [record for loop in loops for record in new.related(loop, kind)]
            kept = [each for each in now if each.applied and (kind != "tile" or each.code == before.code)]
            if (nest := (was.nest, kind)) in seen or bool(kept) == before.applied:
                continue
            seen.add(nest)
            if kept:
                yield Change(Rule.IMPROVED, before, kept[0])
                continue
            after = next((each for each in now if not each.applied), None)
            if not after and (own := next(iter(new.of(loops[0]).values()), None)):
                after = Record(own.id, kind, own.subject, "missed", "gone")  # the loop's decision gives it a place
            yield Change(Rule.LOST_TILE if kind == "tile" else Rule.MISSED, before, after)


def _growth(old: Nests, new: Nests, pairs: Pairs) -> float:
    """How many times the cycles a call takes. With other guesses at its sizes, only as many elements compare."""
    cycles = old.cycles
    if old.sizes != new.sizes:
        heirs = {was.nest: loop.nest for was, loop in reversed(pairs)}
        known = ((old.work[was], new.work[nest]) for was, nest in heirs.items())
        cycles = sum(was.cycles / was.elements * now.elements for was, now in known if was.elements)
    return (new.cycles + _CALL_CYCLES) / (cycles + _CALL_CYCLES) if cycles and new.cycles else 1


def _estimated(old: Nests, new: Nests, pairs: Pairs) -> list[tuple[Record | None, Record]]:
    """The decisions that hold the new loops' estimates, each after the one that it was."""
    origins = {loop: old.of(was).get("vectorize") for was, loop in reversed(pairs)}
    return [(origins.get(loop), after) for loop in new.loops if (after := new.of(loop).get("vectorize"))]


def _slowdown(loops: Sequence[tuple[Record | None, Record]], growth: float, most: float) -> Iterator[Change]:
    """Of a call, or of one loop for each of its elements if that shows in a call. It names the loop that grew most."""
    if growth <= min(most, 1 + _NOTICEABLE):
        return

    def added(before: Record | None, after: Record) -> float:
        return after.total_cycles - (before.total_cycles if before else 0)

    before, after = max(loops, key=lambda pair: added(*pair))
    if growth > most:
        note = f"A call is estimated to take {growth:.1f} times the cycles, and {most:g} is allowed"
        yield Change(Rule.SLOWER, before, after, note)
    elif before and before.applied == after.applied and (after.cycles or 0) > most * (before.cycles or inf):
        note = f"An element is estimated to take over {most:g} times the cycles, and a call {growth:.1f} times"
        yield Change(Rule.SLOWER, before, after, note)


def _subject_changes(old: Entry, new: Entry) -> Iterator[Change]:
    """Decisions on a buffer, a function or the kernel. A buffer with a new name is known by its position."""
    renamed = {
        was: name
        for was, name in zip(old.buffers, new.buffers, strict=False)
        if was not in new.buffers and name not in old.buffers
    }
    groups: dict[tuple[str, str], tuple[list[Record], list[Record]]] = defaultdict(lambda: ([], []))
    for side, entry, names in ((0, old, renamed), (1, new, {})):
        for record in entry.decisions:
            if record.kind not in (*LOOP_KINDS, *NEST_KINDS):
                subject = names.get(record.subject, record.subject) if path_of(record.id) else ""
                groups[record.kind, subject][side].append(record)
    for befores, afters in groups.values():
        for before, after in zip_longest(*_unequalled(befores, afters)):
            if before and after:
                yield from _graded(before, after)
            elif after:
                yield Change(Rule.SPILLS if after.spill_bytes else Rule.ADDED, None, after)
            elif before.applied:
                is_lost = before.kind == "dpas" and len(new.loops) >= len(old.loops)
                yield Change(Rule.MISSED if is_lost else Rule.REMOVED, before, None)


def _unequalled(befores: Sequence[Record], afters: Sequence[Record]) -> tuple[list[Record], list[Record]]:
    """Cancels the records that rank the same, those with one id first, and gives the rest, best first."""
    same = set(befores) & set(afters)
    left, right = [], [record for record in afters if record not in same]
    for before in befores:
        if before in same:
            continue
        if equal := next((after for after in right if _rank(after) == _rank(before)), None):
            right.remove(equal)
        else:
            left.append(before)
    return sorted(left, key=_rank, reverse=True), sorted(right, key=_rank, reverse=True)


def _rank(record: Record) -> tuple[int, bool, int, int, int]:
    width = (record.width or record.send_bytes or 0) if record.applied else 0
    access = _ACCESSES.get(record.code, 0) if record.kind in _ACCESS_KINDS else 0
    return -(record.spill_bytes or 0), record.applied, _MESSAGES.get(record.message or "", 0), access, width


def _graded(before: Record, after: Record) -> Iterator[Change]:
    missed = Rule.SLOWER_SEND if before.message else Rule.MISSED
    rules = (Rule.SPILLS, missed, Rule.SLOWER_SEND, Rule.WORSE_ACCESS, Rule.NARROWER)
    for rule, was, now in zip(rules, _rank(before), _rank(after), strict=True):
        if was != now:
            yield Change(rule if now < was else Rule.IMPROVED, before, after)
            return
    if before.lane_by_lane is not None and not set(after.lane_by_lane or ()) <= set(before.lane_by_lane):
        yield Change(Rule.LANE_BY_LANE, before, after)
    elif before.code != after.code:
        yield Change(Rule.CHANGED, before, after)
