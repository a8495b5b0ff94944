"""What got worse, or better, between two compiles of one kernel for one target."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from lanewise.decisions import Decision
from lanewise.result import Result
from lanewise_service.gate.baseline import Entry, Loop, Record
from lanewise_service.gate.findings import Rule, Verdict
from lanewise_service.gate.matching import match_loops
from lanewise_service.gate.sources import Text

LOOP_KINDS = ("vectorize", "parallelize")
# These come and go with the cost model, describe the source, or only repeat what a loop's decision says.
_UNGATED = (
    *("fuse", "hoist", "interchange", "prefetch", "shuffle", "streaming-store", "tile", "unroll", "unroll-and-jam"),
    *(
        "arithmetic",
        "carry",
        "distribute",
        "forward",
        "guess",
        "merge",
        "pad",
        "peel",
        "privatize",
        "reorder",
        "skew",
        "specialize",
        "speculate",
    ),
    *("reduction", "route", "view"),
)
# The codes of a loop that could have had the lanes or threads, but that the compiler passed over.
_PASSED_OVER = ("lanes-elsewhere", "threads-elsewhere", "other-loop", "few-iterations", "too-short", "too-small")
_IN_ORDER = ("dependence", "unknown-dependence", "carried-variable", "early-exit")
_MESSAGES = {"scattered": 0, "block": 1, "2d": 2}


class Change(NamedTuple):
    rule: Rule
    before: Record | None
    after: Record | None


def entry_of(result: Result, text: Text) -> Entry:
    gated = [decision for decision in result.decisions if decision.kind not in _UNGATED]
    lines = {_path(decision.id): decision.line for decision in gated if decision.kind in LOOP_KINDS}
    return Entry(
        decisions=tuple(sorted(map(_record, gated), key=lambda record: record.id)),
        buffers=tuple(parameter.name for parameter in result.signature if parameter.kind == "buffer"),
        loops=text.loops(result.kernel, lines),
    )


def compare(old: Entry, new: Entry) -> list[Change]:
    """Each change once. Beside a regression there are no notes, since they would mostly be its side effects."""
    changes: dict[tuple[Rule, Record | None], Change] = {}
    for change in (*_loop_changes(_Nests(old), _Nests(new)), *_subject_changes(old, new)):
        changes.setdefault((change.rule, change.after or change.before), change)
    is_worse = any(rule.verdict is Verdict.REGRESSION for rule, _ in changes)
    return [change for change in changes.values() if not (is_worse and change.rule.verdict is Verdict.NOTE)]


def _record(decision: Decision) -> Record:
    def number(name: str) -> int | None:
        value = decision.details.get(name)
        return value if isinstance(value, int) and value else None

    message = decision.details.get("kind") if decision.kind == "send-hint" else None
    identity = decision.id, decision.kind, decision.subject, decision.outcome, decision.code
    return Record(*identity, number("width"), message, number("bytes") if message else None, number("spill_bytes"))


def _path(decision_id: str) -> str:
    return decision_id.rpartition(":")[0].partition("/")[2]


class _Nests:
    """The decisions of an entry, by the loop that they are about."""

    def __init__(self, entry: Entry) -> None:
        self.loops = entry.loops
        self._own: dict[str, dict[str, Record]] = defaultdict(dict)
        self._inside: dict[str, list[Record]] = defaultdict(list)
        for record in entry.decisions:
            if record.kind in LOOP_KINDS:
                self._own[path := _path(record.id)][record.kind] = record
                for outer in _outers(path):
                    self._inside[outer].append(record)

    def of(self, loop: Loop) -> Mapping[str, Record]:
        return self._own[loop.path]

    def around(self, loop: Loop, kind: str) -> list[Record]:
        return [self._own[outer][kind] for outer in _outers(loop.path) if kind in self._own[outer]]

    def takers(self, loop: Loop, kind: str) -> list[Record]:
        """The loops around and inside this one that have lanes or threads. A sibling's do nothing for it."""
        related = (*self.around(loop, kind), *self._inside[loop.path])
        return [record for record in related if record.kind == kind and record.applied]


def _outers(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _loop_changes(old: _Nests, new: _Nests) -> Iterator[Change]:
    pairs = match_loops(old.loops, new.loops)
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
    for loop in new.loops:
        if loop not in known:
            yield from (Change(Rule.ADDED, None, record) for record in new.of(loop).values())


def _given_up(before: Record, loop: Loop, new: _Nests) -> Iterator[Change]:
    """A loop no longer has its lanes or threads. That is harmless if it could, and another of its nest does."""
    after, takers = new.of(loop).get(before.kind), new.takers(loop, before.kind)
    if takers and (after is None or after.code in _PASSED_OVER):
        widest = max(takers, key=lambda record: record.width or 0)
        yield Change(Rule.NARROWER if _rank(widest) < _rank(before) else Rule.MOVED, before, widest)
    elif cause := after or next(iter(new.around(loop, before.kind)), None):
        yield Change(Rule.CHANGED if cause.code == "too-small" else Rule.MISSED, before, cause)


def _is_newly_in_order(loop: Loop, old: _Nests, after: Record) -> bool:
    """A loop that ran under another's lanes or threads, or was fused with it, has gained a dependence."""
    before = old.of(loop)
    if after.code not in _IN_ORDER or any(record.code in _IN_ORDER for record in before.values()):
        return False
    was_passed_over = after.kind in before and before[after.kind].code in _PASSED_OVER
    return not before or (was_passed_over and bool(old.takers(loop, after.kind)))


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
            if record.kind not in LOOP_KINDS:
                groups[record.kind, names.get(record.subject, record.subject)][side].append(record)
    for befores, afters in groups.values():
        for before, after in zip_longest(*_unequalled(befores, afters)):
            if before and after:
                yield from _graded(before, after)
            elif after:
                yield Change(Rule.SPILLS if after.spill_bytes else Rule.ADDED, None, after)
            elif before.applied:
                yield Change(Rule.REMOVED, before, None)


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


def _rank(record: Record) -> tuple[int, bool, int, int]:
    width = (record.width or record.send_bytes or 0) if record.applied else 0
    return -(record.spill_bytes or 0), record.applied, _MESSAGES.get(record.message or "", 0), width


def _graded(before: Record, after: Record) -> Iterator[Change]:
    rules = (Rule.SPILLS, Rule.SLOWER_SEND if before.message else Rule.MISSED, Rule.SLOWER_SEND, Rule.NARROWER)
    for rule, was, now in zip(rules, _rank(before), _rank(after), strict=True):
        if was != now:
            yield Change(rule if now < was else Rule.IMPROVED, before, after)
            return
    if before.code != after.code:
        yield Change(Rule.CHANGED, before, after)
