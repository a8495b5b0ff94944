"""The decisions that every GPU back end reports: what the steps logged of each loop, where a kernel bears it out."""

from collections import defaultdict
from collections.abc import Iterator

from lanewise import ir
from lanewise.analysis.facts import Blocker, source_name
from lanewise.analysis.histograms import histogram_kinds
from lanewise.analysis.scans import scan_blocker
from lanewise.decisions import Decision
from lanewise.gpu.lower.context import Context
from lanewise.gpu.lower.slices import slices_id
from lanewise.gpu.policy.sharing import is_long
from lanewise.gpu.steps.placement import WAYS
from lanewise.ir import walk
from lanewise.ir.loops import source_id, written_name
from lanewise.program import Note, Program

_TILED = ("subgroup-tiles", "product-tiles", "transposed-tiles")
_FREEDOMS = {"scan": "carry only a scan", "atomic": "meet only in updates that commute"}


def loop_decisions(before: Program, context: Context) -> Iterator[Decision]:
    """`before` is the program ahead of the GPU's passes. Its loops are closest to those that the author wrote."""
    return _Report(before, context).decisions(before.source.body, False)


class _Report:
    def __init__(self, before: Program, context: Context) -> None:
        self.before, self.device, self.facts = before, context.device, before.facts
        self._loops = {loop.var: loop for loop in walk.every_loop(before.kernel.body)}
        self._seen: set[str] = set()
        self._logged: dict[str, dict[str, Note]] = defaultdict(dict)  # by the id of the author's loop, then by code
        self._collapsed: dict[str, str] = {}
        self._carries: dict[str, dict[str | None, Note]] = defaultdict(dict)  # likewise, then by what is carried
        self._shared_bins = context.shared_bins
        for note in context.program.log:
            if note.kind in ("carry", "reduction"):
                self._carries[source_id(note.loop)][note.subject] = note
            if note.kind == "collapse":
                self._collapsed[source_id(note.loop)] = source_id(note.details["into"])
            elif note.kind == "parallelize" and _is_borne_out(note, context):
                self._logged[source_id(note.loop)][note.code] = note
        # Loops may have been interchanged since the source.
        labels = {note.loop for notes in self._logged.values() for note in notes.values() if note.code in WAYS}
        spread = (loop for loop in walk.every_loop(context.program.kernel.body) if loop.label in labels)
        self._within = {source_id(inner.label) for loop in spread for inner in walk.every_loop(loop.body)}

    def _actual(self, loop: ir.For | ir.While) -> ir.For | None:
        var = self.before.standing_for(loop)
        return self._loops.get(var) if var else None

    def _ways(self, loop: ir.For | ir.While) -> list[Note]:
        """How the loop is spread, the best description first."""
        actual = self._actual(loop)
        labels = [actual.label] if actual and actual.label else []
        while labels and (into := self._collapsed.get(labels[-1])) and into not in labels:
            labels.append(into)
        notes = {code: note for label in labels for code, note in self._logged[label].items()}
        return [notes[way] for way in WAYS if way in notes]

    def decisions(self, block: ir.Block, inside: bool) -> Iterator[Decision]:
        for stmt in block:
            spread = isinstance(stmt, ir.For | ir.While) and bool(self._ways(stmt))
            if isinstance(stmt, ir.For | ir.While) and stmt.label and stmt.label not in self._seen:
                self._seen.add(stmt.label)
                yield from self._decided(stmt, inside or stmt.label in self._within)
            for inner in walk.blocks(stmt):
                yield from self.decisions(inner, inside or spread)

    def _decided(self, loop: ir.For | ir.While, inside: bool) -> Iterator[Decision]:
        stem, line = f"{self.before.kernel.name}/{loop.label}", loop.loc.line
        identity = f"{stem}:parallelize"
        cost = "Each thread runs it in order" if inside else "It runs in order, which is slow on a GPU"
        if self.before.standing_for(loop) is None:
            if not inside:
                reason = f"No counter moves evenly to a bound, so only running it tells how long it is. {cost}"
                yield Decision(identity, "parallelize", "missed", "while", line, "while-loop", reason)
            return
        name, notes, actual = written_name(loop), self._ways(loop), self._actual(loop)
        ways = [note.code for note in notes]
        if actual is None:
            yield Decision(identity, "parallelize", "missed", name, line, "no-effect", "Nothing uses what it computes")
            return
        if not ways and inside and isinstance(loop, ir.While):
            return
        if not ways:
            yield self._missed(loop, actual, identity, cost, inside)
            return
        carries = list(self._carries[notes[0].loop].values())
        freedom = _FREEDOMS[carries[0].code] if carries else "can run in any order"
        reason = f"The iterations of `{name}` {freedom}: {notes[0].reason}"
        details: dict[str, object] = {"schedule": ways[0], "at_other_sizes": ways[1:]}
        yield Decision(identity, "parallelize", "applied", name, line, ways[0], reason, details=details)
        if ways[0] in _TILED:
            yield Decision(f"{stem}:tile", "tile", "applied", name, line, ways[0], reason)
        for note in self._carries[loop.label].values():
            yield self._carried(note, stem, line)
        for reduction in self.facts[actual.var].reductions if actual.label == loop.label else ():
            total = source_name(reduction.var)
            is_cut = "slices" in ways and ways[0] not in ("team", "registers")
            how = "in slices, which a second launch combines" if is_cut else "by shuffles and shared memory"
            reason = f"Threads keep their own `{total}` over `{name}`, and merge them {how}, always in one order"
            details = {"operation": reduction.kind, "stages": 1 + ("slices" in ways)}
            if ways[0] in _TILED:
                reason = f"Each tile keeps its `{total}` in registers. Where tiles are few, slices of `{name}` run side"
                reason += " by side, and a second launch combines them, always in one order"
                details["stages"] = 1
            identity = f"{stem}/{reduction.var.name}:reduction"
            yield Decision(identity, "reduction", "applied", total, line, "tree", reason, details=details)

    def _carried(self, note: Note, stem: str, line: int) -> Decision:
        subject, reason, details = note.subject or "", note.reason, dict(note.details)
        if note.code == "atomic":
            details["shared_bins"] = most = self._shared_bins.get(subject.partition(".")[0], 0)
            copies = f". Where a group has at most {most} bins, it counts in shared memory and merges that at the end"
            reason += copies if most else ", in global memory"
        identity = f"{stem}/{subject}:{note.kind}"
        return Decision(identity, note.kind, "applied", subject, line, note.code, reason, details=details)

    def _missed(self, loop: ir.For | ir.While, actual: ir.For, identity: str, cost: str, inside: bool) -> Decision:
        name, blocker = written_name(loop), self._blocker(actual)
        holds_threads = any(map(self._ways, walk.every_loop(actual.body)))
        if on_host := self._logged[actual.label].get("host"):
            cost = on_host.reason
        elif not inside and not holds_threads:
            cost = "One thread runs all of it, which is slow on a GPU"
        elif not inside and not blocker:
            cost = "Those threads run it in order"
        if blocker:
            code, reason, fix = blocker.code, f"{blocker.reason}. {cost}", blocker.fix
        elif not is_long(self.device, actual):
            code, reason, fix = "few-iterations", f"`{name}` has fewer iterations than a sub-group has threads", None
        elif not inside and not holds_threads and self.before.options.schedule is not None:
            code, reason, fix = "not-scheduled", f"No step of the schedule spreads `{name}`. {cost}", None
        else:
            code, reason, fix = "other-loop", f"Another loop of the nest takes the threads from `{name}`. {cost}", None
        return Decision(identity, "parallelize", "missed", name, loop.loc.line, code, reason, fix)

    def _blocker(self, loop: ir.For) -> Blocker | None:
        """Scans and histograms have none. Of a loop that is nearly one, it says what is missing."""
        known = self.facts[loop.var]
        if known.parallel:
            return None
        found = scan_blocker(loop, self.facts) if known.carried else histogram_kinds(loop, self.facts)
        return found if isinstance(found, Blocker) else None


def _is_borne_out(note: Note, context: Context) -> bool:
    """Bound sizes can settle a guard, and then the ways that it rules out have no kernel."""
    if note.code == "slices":
        return bool(context.ways[slices_id(note.loop)])
    return not note.applied or note.code in context.ways[note.loop]
