"""The functions of a file of LLVM IR. Each is compiled as a module of its own, and reported at its source."""

import os
import re
from collections import Counter
from dataclasses import replace
from functools import cached_property
from itertools import count, takewhile
from pathlib import Path

from lanewise.decisions import Decision
from lanewise.llvm_text.debug import Place
from lanewise.llvm_text.definitions import Definition, Definitions
from lanewise.llvm_text.names import demangled, plain
from lanewise.llvm_text.syntax import NAME
from lanewise.registry import backend_name
from lanewise.result import Result
from lanewise_service.files import IR_COMMANDS
from lanewise_service.gate.baseline import Entry, Loop
from lanewise_service.gate.compiling import Outcome, Task
from lanewise_service.gate.findings import Finding, excerpt
from lanewise_service.gate.schedules import Schedules
from lanewise_service.gate.sources import Text

# These say that the text is no LLVM IR, or that the check is set up wrongly. Any other error is about one function.
_MISTAKES = ("syntax", "invalid-ir", "no-kernel", "unknown-entry", "bad-schedule", "internal-error")
_NOT_EXPORTED = re.compile(r"\b(internal|private|available_externally)\b")
# Each file that uses one of these has its own copy, which is checked as part of its callers.
_LIBRARY_COPY = re.compile(
    r'(linkonce\w*|hidden) [^@]*@"?(_ZN?K?(S[tas]|9__gnu_cxx|4core|5alloc|3std)|_ZT[HW]|__clang_)'
)
_ATTACHMENT = re.compile(r"!([\w.]+) (!\d+)")
_RECORD = re.compile(rf"#dbg_value\(\S+ (%{NAME}), (!\d+), !DIExpression\(\)")
_POINTER = re.compile(rf"(%{NAME}) = (?:getelementptr|load ptr|phi ptr|select).*?\bptr (?:\[ )?([%@]{NAME})")
_ACCESS = re.compile(rf"\b(load|store) (?:<\d+ x )?(\w+).*, ptr ([%@]{NAME})")
_WORK = re.compile(r"= (f\w+|mul|[su]div|[su]rem|select|shl|[al]shr|xor)\b|call .*?@([\w.$]+?)(?:\.v?\d*[fi]\d+)*\(")
# Only these are quoted: debug information may name any file, and reports are published.
_SOURCES = (*IR_COMMANDS, ".h", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".ipp", ".tpp")


def open_llvm(source: str, path: Path) -> list[Text]:
    """With no function to be made out, the error is left to the compiler."""
    file = _File(source, path)
    names = {symbol: demangled(symbol) for symbol in file.exported()}
    functions, seen = list[Text](), Counter[str]()
    # Rust's generic functions have one name for all their types, and their symbols change order with their hashes.
    for symbol in sorted(names, key=file.rank):
        seen[name := names[symbol]] += 1
        functions.append(Function(file, symbol, f"{name}#{seen[name]}" if seen[name] > 1 else name))
    return sorted(functions, key=lambda each: [*each.kernels.values()]) or [_Unread(source, "llvm")]


class _File:
    def __init__(self, source: str, path: Path) -> None:
        self.path, self.lines, self.definitions = path, dict(enumerate(source.split("\n"), 1)), Definitions(source)

    def exported(self) -> list[str]:
        """An alias counts, since rustc makes one of a function that equals another. A constructor's is its twin."""
        symbols = []
        for name, own in self.definitions.named.items():
            if name[0] != "@" or not (function := self.definitions.function(name)):
                continue
            linkage = own.text.partition("@")[0] if own is function else own.body.partition("alias")[0]
            is_twin = own is not function and demangled(name[1:]) == demangled(_symbol(function))
            if not (is_twin or _NOT_EXPORTED.search(linkage) or _LIBRARY_COPY.search(own.text.partition("(")[0])):
                symbols.append(name[1:])
        return symbols

    def rank(self, symbol: str) -> tuple[str, list[str]]:
        """By its full name in the debug information, and then by the types that it works on."""
        function = self.definitions.function(f"@{symbol}")
        types = re.findall(r"\b(?:load|store) \S+", function.text) if function else []
        return self.definitions.debug.name(self.subprogram(symbol)), types

    def subprogram(self, symbol: str) -> str:
        function = self.definitions.function(f"@{symbol}")
        return _attachments(function.text.partition("\n")[0]).get("dbg", "") if function else ""

    def place(self, line: int) -> Place | None:
        """That of the loop that starts at a label, or else of an instruction or a function."""
        debug, text = self.definitions.debug, self.lines.get(line, "")
        if not (label := re.match(rf"({NAME}):", text)):
            return debug.place(_attachments(text).get("dbg", ""))
        jump = re.compile(rf"label %{re.escape(label[1])}(?![-\w$.])")
        jumps = [_attachments(each) for each in reversed(self._function_around(line)) if jump.search(each)]
        jumps.sort(key=lambda each: "llvm.loop" not in each)
        return next(filter(None, map(debug.loop_place, jumps)), None)

    def counter(self, line: int) -> str | None:
        """The user's name for the first integer or pointer that the loop at a label carries."""
        debug, function = self.definitions.debug, "\n".join(self._function_around(line))
        records = ((value, node) for value, node in _RECORD.findall(function) if debug.place(node))
        names = {value: debug.name(node) for value, node in reversed(list(records))}
        phis = takewhile(lambda text: " = phi " in text, (self.lines.get(at, "") for at in count(line + 1)))
        carried = (found[1] for text in phis if (found := re.match(rf"\s*(%{NAME}) = phi (i\d+|ptr) ", text)))
        return next((names[value] for value in carried if names.get(value, "__")[:2] != "__"), None)

    def source_file(self, place: Place) -> Path:
        """The IR may have been made in another folder, or on another machine."""
        tried = (self.path.parent / place.path, self.path.parent / place.file, Path(place.file))
        return Path(os.path.relpath(next((each for each in tried if os.path.isfile(each)), tried[-1])))

    def _function_around(self, line: int) -> list[str]:
        first = next((at for at in range(line, 0, -1) if self.lines[at].lstrip().startswith("define")), line)
        last = next((at for at in range(line, len(self.lines)) if self.lines[at].startswith("}")), line)
        return [self.lines[at] for at in range(first, last)]


class _Unread(Text):
    def takes(self, target: str) -> bool:
        return backend_name(target) == "cpu"

    @cached_property
    def kernels(self) -> dict[str, int]:
        return {}


class Function(_Unread):
    """Its lines are those of its extract, which no edit of another function changes. So the cache has most of them."""

    def __init__(self, file: _File, symbol: str, name: str) -> None:
        self._file, self._symbol, extract = file, symbol, file.definitions.extract(f"@{symbol}")
        super().__init__(extract.text, "llvm")
        function = file.definitions.function(f"@{symbol}")
        assert function
        self._origins, self._heading = extract.lines, function.line
        self.kernels = {name: extract.lines.index(function.line) + 1}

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

    def comparable(self, old: Entry) -> Entry:
        """An older baseline has the remainders."""
        paths = {
            each.id.partition("/")[2].rpartition(":")[0] for each in old.decisions if each.code == "scalar-remainder"
        }
        decisions = tuple(each for each in old.decisions if each.code != "scalar-remainder")
        return replace(old, decisions=decisions, loops=tuple(each for each in old.loops if each.path not in paths))

    def quoted(self, finding: Finding) -> Finding:
        line = self._origins[min(finding.line, len(self._origins)) - 1] if finding.line > 1 else self._heading
        if not (place := self._file.place(line) or self._file.place(self._heading)):
            return replace(finding, line=line, excerpt=excerpt(self._file.lines, line, None))
        path = self._file.source_file(place)
        is_source = os.path.isfile(path) and path.resolve().suffix.lower() in _SOURCES
        lines = dict(enumerate(path.read_text("utf-8-sig", "replace").split("\n"), 1)) if is_source else {}
        quoted = excerpt(lines, place.line, None)
        return replace(finding, elsewhere=path.as_posix(), line=place.line, column=None, excerpt=quoted)

    def _named(self, decision: Decision) -> Decision:
        """With the source's names, and no hash in its id."""
        owner, _, path = decision.id.partition("/")
        subject, reason = decision.subject, decision.reason
        if decision.kind == "vectorize":
            is_named = not subject.isdigit() and not self._file.subprogram(self._symbol)
            subject = self._file.counter(self._origins[decision.line - 1]) or (subject if is_named else "loop")
        else:
            subject = plain(demangled(subject))
            path, reason = (text.replace(decision.subject, subject) for text in (path, reason))
        id_ = f"{plain(demangled(owner)).replace('/', '%2F')}/{path}"
        return replace(decision, id=id_, subject=subject, reason=reason)

    def _loop(self, path: str, line: int) -> Loop:
        """A compiler's names for values change with any edit, so a buffer is known by its parameter's position."""
        first = next((at for at in range(line - 1, -1, -1) if self.lines[at].lstrip().startswith("define")), 0)
        function = "\n".join(self.lines[first:]).partition("\n}")[0]
        bases = dict(_POINTER.findall(function))
        parameters = re.findall(rf"(%{NAME})(?:, |\) )", self.lines[first].partition("(")[2])
        block = re.split(r"\n(?! )", "\n".join(self.lines[line:]), maxsplit=1)[0]

        def buffer(pointer: str) -> str:
            for _ in bases:  # a phi can lead back to itself
                pointer = bases.get(pointer, pointer)
            return f"arg{parameters.index(pointer)}" if pointer in parameters else "other"

        accesses = [(kind, type_, buffer(pointer)) for kind, type_, pointer in _ACCESS.findall(block)]
        work = {operation or demangled(callee) for operation, callee in _WORK.findall(block)}
        return replace(
            super()._loop(path, line),
            writes=tuple(sorted({name for kind, _, name in accesses if kind == "store"})),
            reads=tuple(sorted({name for kind, _, name in accesses if kind == "load"} | work)),
            walks=tuple(sorted({f"{name}.{type_}" for _, type_, name in accesses})),
        )


def _attachments(line: str) -> dict[str, str]:
    return dict(_ATTACHMENT.findall(line))


def _symbol(function: Definition) -> str:
    return function.text.partition("@")[2].partition("(")[0].strip('" ')
