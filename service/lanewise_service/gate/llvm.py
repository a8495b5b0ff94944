"""The functions of a file of LLVM IR. Each is compiled as a module of its own, and reported at its source."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from lanewise.decisions import Decision
from lanewise.llvm_text.names import demangled, plain
from lanewise.registry import backend_name
from lanewise.result import Result
from lanewise_service.gate.baseline import Entry, Loop
from lanewise_service.gate.compiling import Outcome, Task
from lanewise_service.gate.findings import Finding, excerpt
from lanewise_service.gate.llvm_file import Body, LlvmFile
from lanewise_service.gate.nests import path_of
from lanewise_service.gate.schedules import Schedules
from lanewise_service.gate.sources import Text

# These say that the text is no LLVM IR, or that the check is set up wrongly. Any other error is about one function.
_MISTAKES = ("syntax", "invalid-ir", "no-kernel", "unknown-entry", "bad-schedule", "internal-error")


def open_llvm(source: str, path: Path) -> list[Text]:
    file = LlvmFile(source, path)
    exported, seen = file.exported(), Counter[str]()
    if not exported:  # a compiler's file may hold only data; of any other, the error is left to the compile
        return [] if "\nsource_filename = " in source else [_Unread(source, "llvm")]
    # Rust's generic functions have one name for all their types, and their symbols change order with their hashes.
    labels = {}
    for symbol in sorted(exported, key=lambda each: exported[each].rank):
        seen[name := demangled(symbol)] += 1
        labels[symbol] = f"{name}#{seen[name]}" if seen[name] > 1 else name
    return [Function(file, symbol, body, labels[symbol]) for symbol, body in exported.items()]


class _Unread(Text):
    def takes(self, target: str) -> bool:
        return backend_name(target) == "cpu"

    @cached_property
    def kernels(self) -> dict[str, int]:
        return {}


class Function(_Unread):
    """Its lines are those of its extract, which no edit of another function changes. So the cache has most of them."""

    def __init__(self, file: LlvmFile, symbol: str, body: Body, name: str) -> None:
        extract = file.definitions.extract(f"@{symbol}")
        super().__init__(extract.text, "llvm")
        self._file, self._symbol, self._body, self._origins = file, symbol, body, extract.lines
        self.kernels = {name: extract.lines.index(body.line) + 1}

    def task(self, file: str, kernel: str | None, target: str, schedules: Schedules) -> Task:
        return Task(self.source, self.language, self._symbol, target, schedules.options(file, kernel, target))

    def is_refusal(self, code: str) -> bool:
        return code not in _MISTAKES

    def reworded(self, outcome: Outcome) -> Outcome:
        """Without the remainders of vector loops: a loop that lost its vectors must not be taken for one of them."""
        if not isinstance(outcome, Result):
            return outcome
        kept = (each for each in outcome.decisions if not each.details.get("remainder"))
        return replace(outcome, decisions=tuple(map(self._named, kept)))

    def comparable(self, old: Entry, new: Entry) -> Entry:
        """A baseline of format 1 has the remainders, and gives loops of different functions one path."""
        decisions = tuple(each for each in old.decisions if each.code != "scalar-remainder")
        paths = [path_of(each.id) for each in decisions if each.kind == "vectorize"]
        if len(set(paths)) < len(paths):
            return _on_loops_of(new, replace(old, decisions=decisions))
        return replace(old, decisions=decisions, loops=tuple(each for each in old.loops if each.path in paths))

    def quoted(self, finding: Finding) -> Finding:
        line = self._origin(finding.line) if finding.line > 1 else self._body.line
        if not (place := self._file.place(line) or self._file.place(self._body.line)):
            return replace(finding, line=line, excerpt=excerpt(self._file.lines, line, None))
        path, lines = self._file.source_of(place)
        quoted = excerpt(lines, place.line, None)
        return replace(finding, elsewhere=path.as_posix(), line=place.line, column=None, excerpt=quoted)

    def _named(self, decision: Decision) -> Decision:
        """With the source's names, and no hash in its id."""
        path, subject, reason = decision.id.partition("/")[2], decision.subject, decision.reason
        if decision.kind == "vectorize":
            body = self._file.body_at(line := self._origin(decision.line))
            subject = body.counter(line) or ("loop" if subject.isdigit() or body.subprogram else subject)
        else:
            subject = plain(demangled(subject))
            path, reason = (text.replace(decision.subject, subject) for text in (path, reason))
        return replace(decision, id=f"{_owner(decision.id)}/{path}", subject=subject, reason=reason)

    def _loop(self, path: str, line: int) -> Loop:
        origin = self._origin(line)
        return self._file.body_at(origin).loop(path, origin, super()._loop(path, line).shape)

    def _origin(self, line: int) -> int:
        return self._origins[min(line, len(self._origins)) - 1]


def _owner(decision_id: str) -> str:
    """The function that holds the decision's loop or call."""
    return plain(demangled(decision_id.partition("/")[0])).replace("/", "%2F")


def _on_loops_of(new: Entry, old: Entry) -> Entry:
    """Takes each function's old loops for its new ones, in order. Those of a function that is gone are left out."""
    ids = {path_of(each.id): each.id for each in new.decisions if each.kind == "vectorize"}
    waiting = defaultdict(list)
    for loop in sorted(new.loops, key=lambda each: _rank(each.path)):
        waiting[_owner(ids[loop.path])].append(loop)
    decisions = [each for each in old.decisions if each.kind != "vectorize"]
    for record in sorted(old.decisions, key=lambda each: _rank(path_of(each.id))):
        if record.kind == "vectorize" and (own := waiting[_owner(record.id)]):
            decisions.append(replace(record, id=ids[own.pop(0).path]))
    added = {loop for own in waiting.values() for loop in own}
    return replace(old, decisions=tuple(decisions), loops=tuple(each for each in new.loops if each not in added))


def _rank(path: str) -> list[tuple[str, int, str]]:
    """Keeps a function's loops in one order, whichever number their `#` starts from."""
    return [(name, len(number), number) for name, _, number in (each.partition("#") for each in path.split("/"))]
