"""Makes decisions of the passes' log, and checks each against the code that was really emitted."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Protocol

from lanewise.analysis.facts import Blocker, source_name
from lanewise.cpu.estimates import Estimates
from lanewise.decisions import Decision, Quote
from lanewise.ir import Block, Call, For, Function, Kernel, Region, Type, Unpack, Var, While, build, printer, walk
from lanewise.ir.loops import made_id, source_id, written_name
from lanewise.program import Note, Program

_SOUGHT = {"team": "start of a thread team", "streaming": "streaming store", "narrow": "arithmetic on narrow lanes"}
# The instruction to quote first for a pattern of access, where the loop has one: LLVM may find a better way.
_ACCESS_CLAIMS = {"gathered": "gather", "reversed": "shuffle", "transposed": "shuffle"}
_UNREACHABLE = Blocker("unreachable", "the loop never runs, or does nothing")
_UNCOUNTED = Blocker("while-loop", "no counter of the `while` moves evenly to a bound, so its length is not known")
_NOT_SCHEDULED = Blocker("not-scheduled", "the given schedule has no such step for it", "Add one, or give no schedule")


class Evidence(Protocol):
    """Finds instructions of one `Region` in the emitted code."""

    def vector(self, tag: int) -> tuple[Quote, ...]: ...

    def claimed(self, tag: int, claim: str) -> tuple[Quote, ...]: ...


def report(program: Program, lowered: Program, evidence: Evidence, estimates: Estimates) -> tuple[Decision, ...]:
    """`program` is as the shared passes left it."""
    reporter = _Reporter(program, lowered, evidence, estimates)
    found = [*reporter.loops(), *reporter.reductions(), *reporter.struct_returns(), *reporter.transforms()]
    seen: Counter[str] = Counter()
    unique = []
    for decision in sorted(found, key=lambda each: each.line):
        seen[decision.id] += 1
        path, _, kind = decision.id.rpartition(":")
        unique.append(replace(decision, id=f"{path}#{seen[decision.id]}:{kind}") if seen[decision.id] > 1 else decision)
    return tuple(unique)


def _sentence(text: str) -> str:
    return text if text.startswith("`") or "[" in text.split()[0] else text[0].upper() + text[1:]


def _outermost(block: Block) -> Iterator[For | While]:
    for stmt in block:
        if isinstance(stmt, For | While):
            yield stmt
        else:
            yield from (loop for inner in walk.blocks(stmt) for loop in _outermost(inner))


class _Reporter:
    """A loop keeps its id on the path of an ordinary call, so notes on the copies that steps made are passed over."""

    def __init__(self, program: Program, lowered: Program, evidence: Evidence, estimates: Estimates) -> None:
        self.program, self.lowered, self.evidence, self.estimates = program, lowered, evidence, estimates
        self.name = program.source.name
        self.written = {
            loop.label: loop for loop in walk.statements(program.source.body) if isinstance(loop, For | While)
        }
        self.kept = {loop.var: loop for loop in walk.every_loop(program.kernel.body)}
        self.notes: dict[tuple[str, str], Note] = {}
        for note in sorted(lowered.log, key=lambda each: not each.applied):
            # Threads that share a loop's blocks share the loop.
            is_shared = note.kind == "parallelize" and not note.is_aside
            self.notes.setdefault((source_id(note.loop) if is_shared else note.loop, note.kind), note)
        # A loop that was coalesced has the threads of the one that took it in.
        for note in reversed(list(self.notes.values())):
            if note.code == "coalesced" and (team := self.notes.get((note.details["into"], "parallelize"))):
                self.notes[note.loop, "parallelize"] = team
        self.tags: dict[str, int] = {}  # of the first vector loop that each loop is, or holds
        for id_, lanes in lowered.lanes.items():
            for each in (id_, *lanes.around):
                self.tags.setdefault(each, lanes.tag)

    def _standing_for(self, loop: For | While) -> For | None:
        var = self.program.standing_for(loop)
        return self.kept.get(var) if var else None

    def _decision(self, loop: For | While, note: Note, owner: str | None = None) -> Decision:
        path = "/".join(filter(None, (owner or self.name, loop.label, note.subject)))
        guard = {} if note.guard in (None, build.TRUE) else {"guard": printer.expression(note.guard or build.TRUE)}
        decision = Decision(
            f"{path}:{note.kind}",
            note.kind,
            "applied" if note.applied else "missed",
            note.subject or written_name(loop),
            loop.loc.line,
            note.code,
            _sentence(note.reason),
            note.fix,
            {**note.details, **guard},
        )
        if note.shown_by:
            decision = self._confirmed(decision, note.shown_by, note.tag or self.tags.get(note.loop))
        return self._estimated(decision, loop) if note.kind == "vectorize" and not owner else decision

    def _confirmed(self, decision: Decision, claim: str, tag: int | None) -> Decision:
        if claim != "vector":
            return decision.confirmed_by(self.evidence.claimed(tag, claim) if tag else (), _SOUGHT.get(claim, claim))
        quotes = self.evidence.vector(tag) if tag else ()
        if tag and quotes and decision.kind == "vectorize" and decision.code in _ACCESS_CLAIMS:
            quotes = tuple(dict.fromkeys((*self.evidence.claimed(tag, _ACCESS_CLAIMS[decision.code]), *quotes)))
        return decision.confirmed_by(quotes, "vector instruction")

    def _estimated(self, decision: Decision, loop: For | While) -> Decision:
        details = {"lane_by_lane": [], **self.estimates.get(loop.label, {})}
        if decision.outcome == "missed":
            del details["lane_by_lane"]
        return replace(decision, details=decision.details | details)

    def _missed(self, loop: For | While, kind: str, blocker: Blocker, owner: str | None = None) -> Decision:
        return self._decision(loop, Note.missed(loop.label, kind, blocker), owner)

    def loops(self) -> Iterator[Decision]:
        source = self.program.source
        outermost = {id(loop) for loop in _outermost(source.body)}
        for loop in walk.statements(source.body):
            if isinstance(loop, While) and loop.label not in self.program.counted:
                inside = self._lanes_around(loop) or _UNCOUNTED
                yield self._missed(loop, "vectorize", inside)
                if id(loop) in outermost:
                    yield self._missed(loop, "parallelize", inside)
            elif isinstance(loop, For | While):
                around = self._lanes_around(loop) if isinstance(loop, While) else None
                yield (
                    self._missed(loop, "vectorize", around)
                    if around
                    else self._decision(loop, self._note(loop, "vectorize"))
                )
                actual = self._standing_for(loop)
                if id(loop) in outermost or (actual and (actual.label, "parallelize") in self.notes):
                    yield self._decision(loop, self._note(loop, "parallelize"))
        for helper in {f.name: f for f in walk.callees(source.body) if not f.builtin}.values():
            for loop in walk.statements(helper.body):
                if isinstance(loop, For | While):
                    reason = f"it is inside the helper `{helper.name}`, and lanes go to the loops of the kernel"
                    yield self._missed(loop, "vectorize", Blocker("in-helper", reason), f"{self.name}/{helper.name}()")

    def _note(self, loop: For | While, kind: str) -> Note:
        """On a source loop's lanes or threads, also where the log has none."""
        if (actual := self._standing_for(loop)) is None:
            return Note.missed(loop.label, kind, _UNREACHABLE)
        around = self.program.facts.around(actual.var)
        if note := self.notes.get((actual.label, kind)):
            return note if note.applied else self._when_pinned(note, [*around, actual]) or note
        if kind == "parallelize" and around and (note := self.notes.get((around[0].label, kind))):
            reason = f"threads share the loop over `{written_name(around[0])}`, which now runs outside it"
            return Note.missed(loop.label, kind, Blocker("threads-elsewhere", reason)) if note.applied else note
        return Note.missed(loop.label, kind, self.program.facts[actual.var].blocker or _NOT_SCHEDULED)

    def _when_pinned(self, missed: Note, nest: list[For]) -> Note | None:
        """What the loop's copy for unit strides has, though the loop itself does not."""
        for pin in self.lowered.log:
            if pin.code == "unit-stride" and any(pin.loop == each.label for each in nest):
                note = self.notes.get((made_id(missed.loop, pin.details["copy"]), missed.kind))
                if note and note.applied:
                    return replace(note, guard=build.all_of(filter(None, (pin.guard, note.guard))))
        return None

    def _lanes_around(self, loop: While) -> Blocker | None:
        for outer in (each for each in self.kept.values() if each.label in self.lowered.lanes):
            if outer.label != loop.label and any(stmt.loc == loop.loc for stmt in walk.statements(outer.body)):
                reason = f"the loop over `{written_name(outer)}` on line {outer.loc.line} takes the lanes"
                return Blocker("lanes-elsewhere", reason)
        return None

    def transforms(self) -> Iterator[Decision]:
        notes = (note for note in self.lowered.log if note.kind not in ("vectorize", "parallelize", "reduction"))
        first = {(note.loop, note.kind, note.code, note.subject): note for note in reversed(list(notes))}
        for note in reversed(first.values()):
            # A nest with two products has the tiles of the second on a loop that a step made.
            id_ = source_id(note.loop) if note.code == "contraction" and not note.is_aside else note.loop
            if id_ in self.written:
                yield self._decision(self.written[id_], note)

    def reductions(self) -> Iterator[Decision]:
        """One for each accumulator, at the outermost loop that carries it."""
        seen, facts = set[int](), self.program.facts
        for loop in self.kept.values():
            for reduction in facts[loop.var].reductions if loop.label else ():
                if id(reduction.updates[0]) in seen:
                    continue
                seen.add(id(reduction.updates[0]))
                inner = walk.every_loop((loop,))
                carriers = [each for each in inner if any(r.var == reduction.var for r in facts[each.var].reductions)]
                yield self._reduction(loop, reduction.var, reduction.kind, reduction.updates[0].loc.line, carriers)

    def _reduction(self, loop: For, var: Var, kind: str, line: int, carriers: list[For]) -> Decision:
        name, marks = source_name(var), self.lowered.lanes
        id_, innermost = f"{self.name}/{source_id(loop.label)}/{name}:reduction", carriers[-1].label
        speculated = self.notes.get((innermost, "speculate"))
        if speculated and name in speculated.details["in_order"]:
            reason = f"`{name}` is set only in the few blocks of iterations that run in order"
            details: dict[str, Any] = {"operation": kind, "lanes": 1, "threads": False}
            return Decision(id_, "reduction", "missed", name, line, "rare-event", reason, details=details)
        hoists = (x for x in self.lowered.log if (x.loop, x.kind, x.subject) == (innermost, "hoist", name))
        moved_to = made_id(innermost, "quiet") if speculated else next((x.details["into"] for x in hoists), None)
        holders = [moved_to] if moved_to else [each.label for each in carriers]
        widened = next((each for each in holders if each in marks and self.evidence.vector(marks[each].tag)), None)
        team = next(
            (note for each in carriers if (note := self.notes.get((each.label, "parallelize"))) and note.applied), None
        )
        packed = (
            note for note in self.lowered.log if (note.loop, note.kind, note.subject) == (widened, "reduction", name)
        )
        count = next((note.details["lanes"] for note in packed), marks[widened].count) if widened else 1
        details = {"operation": kind, "lanes": count, "threads": bool(team)}
        if team:
            # A whole row of partials for each thread could overflow the stack.
            in_rows = team.loop != source_id(team.loop)
            details["storage"] = "heap" if in_rows or self.program.options.cxx_compiler == "msvc" else "vla"
        places = [*([f"each of {count} lanes"] if widened else []), *(["each thread"] if team else [])]
        if places:
            where = " and ".join(places)
            reason = f"`{name}` is a reduction ({kind}) over `{written_name(loop)}`, with a partial result in {where}"
            decision = Decision(id_, "reduction", "applied", name, line, kind, reason, details=details)
            if widened:
                return self._confirmed(decision, "vector", marks[widened].tag)
            return self._confirmed(decision, "team", team.tag if team else None)
        there = self.notes.get((moved_to, "vectorize")) if moved_to else None
        why = self._decision(carriers[-1], there or self._note(carriers[-1], "vectorize"))
        reason = f"`{name}` is a reduction ({kind}) that is not split: {why.reason[0].lower()}{why.reason[1:]}"
        return Decision(id_, "reduction", "missed", name, line, why.code, reason, why.fix, details)

    def struct_returns(self) -> Iterator[Decision]:
        calls = _tuple_calls(self.program.source)
        widened: dict[str, tuple[Function, int]] = {}
        for region in walk.statements(self.lowered.kernel.body if calls else ()):
            if isinstance(region, Region) and not any(
                isinstance(stmt, Region) for stmt in walk.statements(region.body)
            ):
                for twin in walk.callees(region.body):
                    known = widened.get(twin.name)
                    if twin.results[0].lanes > 1 and (not known or twin.results[0].lanes < known[0].results[0].lanes):
                        widened[twin.name] = twin, region.tag
        for name, call in calls.items():
            id_, line = f"{self.name}/{name}:struct-return", call.loc.line
            if name not in widened:
                reason = f"No vectorized loop calls `{name}` with arguments that differ between lanes"
                yield Decision(id_, "struct-return", "missed", name, line, "scalar-call", reason)
                continue
            twin, tag = widened[name]
            type_ = "{" + ", ".join(map(_spelled, twin.results)) + "}"
            code = "equal-members" if len(set(twin.results)) == 1 else "mixed-members"
            reason = f"`{name}` is called once for all lanes and returns a struct of vectors"
            decision = Decision(id_, "struct-return", "applied", name, line, code, reason, details={"type": type_})
            yield self._confirmed(decision, "vector", tag)


def _tuple_calls(kernel: Kernel) -> dict[str, Call]:
    """The first call of each function that returns a tuple."""
    bodies = [kernel.body, *(helper.body for helper in walk.callees(kernel.body) if not helper.builtin)]
    calls = [stmt.call for body in bodies for stmt in walk.statements(body) if isinstance(stmt, Unpack)]
    return {call.callee.name: call for call in reversed(calls) if len(call.callee.results) > 1}


def _spelled(type_: Type) -> str:
    element = {"f32": "float", "f64": "double", "bool": "i1"}.get(str(type_.element), f"i{type_.bits}")
    return f"<{type_.lanes} x {element}>"
