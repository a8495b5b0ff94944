"""What the gate reads from a file of LLVM IR: its exported functions, their loops, and where their source is."""

import os
import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from lanewise.llvm_text.debug import DebugInfo, Place
from lanewise.llvm_text.definitions import Definition, Definitions
from lanewise.llvm_text.names import demangled
from lanewise.llvm_text.syntax import NAME
from lanewise_service.files import IR_COMMANDS
from lanewise_service.gate.baseline import Loop

_NOT_EXPORTED = re.compile(r"\b(internal|private|available_externally)\b")
_OF_CPP = re.compile(r"_ZN?K?(S[tas]|9__gnu_cxx)|_ZT[HW]|__clang_")
_RUST_SYMBOL = re.compile(r"_R|_ZN.*17h[0-9a-f]{16}E")
# By its demangled name. The user may implement a trait of the library, or a trait of their own for one of its types.
_RUST_CRATE = r"(core|alloc|std|hashbrown)::"
_OF_RUST = re.compile(rf"{_RUST_CRATE}|<(&(mut )?)?({_RUST_CRATE}|\[?\w+\]? )(?!.*\bas (?!{_RUST_CRATE}))")
_ATTACHMENT = re.compile(r"!([\w.]+) (!\d+)")
_LABEL, _JUMP = re.compile(rf"\s*({NAME}):"), re.compile(rf"label %({NAME})")
_SLOT, _KEPT = re.compile(rf"(%{NAME}) = alloca ptr\b"), re.compile(rf"store ptr (%{NAME}), ptr (%{NAME})")
_RECORD = re.compile(rf"#dbg_value\(\S+ (%{NAME}), (!\d+), !DIExpression\(\)")
_POINTER = re.compile(rf"(%{NAME}) = (?:getelementptr|load ptr|phi ptr|select).*?\bptr (?:\[ )?([%@]{NAME})")
_ACCESS = re.compile(rf"\b(load|store) (?:<\d+ x )?(\w+).*, ptr ([%@]{NAME})")
_WORK = re.compile(r"= (f\w+|mul|[su]div|[su]rem|select|shl|[al]shr|xor)\b|call .*?@([\w.$]+?)(?:\.v?\d*[fi]\d+)*\(")
# Only these are quoted: debug information may name any file, and reports are published.
_SOURCES = (*IR_COMMANDS, ".h", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".ipp", ".tpp")


class Body:
    """One definition. Its methods take lines of the file; a loop's is that of its header's label."""

    def __init__(self, definition: Definition, debug: DebugInfo) -> None:
        self.line, self._text, self._debug = definition.line, definition.text, debug

    @cached_property
    def subprogram(self) -> str:
        return _attachments(self._lines[0]).get("dbg", "")

    @property
    def rank(self) -> tuple[str, list[str]]:
        """Orders a generic function's instances: by their names in the debug information, then by their types."""
        return self._debug.name(self.subprogram), re.findall(r"\b(?:load|store) \S+", self._text)

    def holds(self, line: int) -> bool:
        return 0 <= line - self.line < len(self._lines)

    def place(self, line: int) -> Place | None:
        """That of a loop or an instruction, or failing that of the function."""
        text = self._lines[line - self.line]
        label = _LABEL.match(text)
        jumps = sorted(self._jumps[label[1]], key=lambda each: "llvm.loop" not in each) if label else []
        places = (*map(self._debug.loop_place, jumps), self._debug.place(_attachments(text).get("dbg", "")))
        return next(filter(None, places), None) or self._debug.place(self.subprogram)

    def counter(self, line: int) -> str | None:
        """The user's name for the first integer or pointer that a loop carries. A range `for` hides its own."""
        carried = re.findall(rf"(%{NAME}) = phi (?:i\d+|ptr) ", self._block(line))
        return next((self._names[each] for each in carried if self._names.get(each, "__")[:2] != "__"), None)

    def loop(self, path: str, line: int, shape: str) -> Loop:
        """A compiler's names for values change with any edit, so a buffer is known by its parameter's position."""
        block = "\n".join(map(self._block, self._loop_blocks(line)))
        accesses = [(kind, type_, self._buffer(pointer)) for kind, type_, pointer in _ACCESS.findall(block)]
        work = {operation or demangled(callee) for operation, callee in _WORK.findall(block)}
        return Loop(
            path,
            writes=tuple(sorted({name for kind, _, name in accesses if kind == "store"})),
            reads=tuple(sorted({name for kind, _, name in accesses if kind == "load"} | work)),
            walks=tuple(sorted({f"{name}.{type_}" for _, type_, name in accesses})),
            shape=shape,
        )

    def _loop_blocks(self, header: int) -> set[int]:
        """The blocks that lead back to a header, of those that can only be reached through it."""
        outside = _reached(min(self._successors), lambda block: () if block == header else self._successors[block])
        return _reached(header, lambda block: self._predecessors[block] - (outside - {header}))

    def _block(self, line: int) -> str:
        following = (self._lines[at] for at in range(max(line - self.line + 1, 0), len(self._lines)))
        return "\n".join(takewhile(lambda text: not re.match(rf"\s*({NAME}:|}})", text), following))

    def _buffer(self, pointer: str) -> str:
        seen = set()
        while pointer in self._bases and pointer not in seen:  # a phi can lead back to itself
            seen.add(pointer)
            pointer = self._bases[pointer]
        parameters = re.findall(rf"(%{NAME})(?:, |\) )", self._lines[0].partition("(")[2])
        return f"arg{parameters.index(pointer)}" if pointer in parameters else "other"

    @cached_property
    def _lines(self) -> list[str]:
        return self._text.split("\n")

    @cached_property
    def _bases(self) -> dict[str, str]:
        """Code that was not optimized keeps each parameter in a slot."""
        slots = set(_SLOT.findall(self._text))
        kept = {slot: pointer for pointer, slot in reversed(_KEPT.findall(self._text)) if slot in slots}
        return kept | dict(_POINTER.findall(self._text))

    @cached_property
    def _successors(self) -> dict[int, set[int]]:
        """A block is known by the line of its label, and a first one that has none by the function's."""
        found = ((_LABEL.match(text), line) for line, text in enumerate(self._lines, self.line))
        lines = {label[1]: line for label, line in found if label}
        starts = [*([self.line] if self._block(self.line).strip() or not lines else []), *lines.values()]
        return {start: {lines[to] for to in _JUMP.findall(self._block(start)) if to in lines} for start in starts}

    @cached_property
    def _predecessors(self) -> dict[int, set[int]]:
        found = defaultdict(set)
        for block, successors in self._successors.items():
            for each in successors:
                found[each].add(block)
        return found

    @cached_property
    def _names(self) -> dict[str, str]:
        records = _RECORD.findall(self._text)[::-1]
        return {value: self._debug.name(node) for value, node in records if self._debug.place(node)}

    @cached_property
    def _jumps(self) -> dict[str, list[dict[str, str]]]:
        """The attachments of the jumps to each label, the last first."""
        jumps = defaultdict(list)
        for text in reversed(self._lines):
            for label in _JUMP.findall(text):
                jumps[label].append(_attachments(text))
        return jumps


class LlvmFile:
    def __init__(self, source: str, path: Path) -> None:
        self.path, self.lines, self.definitions = path, dict(enumerate(source.split("\n"), 1)), Definitions(source)
        named = (each for name, each in self.definitions.named.items() if name[0] == "@")
        self._bodies = [Body(each, self.definitions.debug) for each in named]

    def exported(self) -> dict[str, Body]:
        """An alias counts, since rustc makes one of a function that equals another. A constructor's is its twin."""
        found = {}
        for name, own in self.definitions.named.items():
            if name[0] != "@" or not (function := self.definitions.function(name)):
                continue
            linkage = own.text.partition("@")[0] if own is function else own.body.partition("alias")[0]
            is_twin = own is not function and demangled(name[1:]) == demangled(_symbol(function))
            if not (is_twin or _NOT_EXPORTED.search(linkage) or is_library_copy(name[1:])):
                found[name[1:]] = self.body_at(function.line)
        return found

    def body_at(self, line: int) -> Body:
        return self._bodies[max(bisect(self._bodies, line, key=lambda body: body.line) - 1, 0)]

    def place(self, line: int) -> Place | None:
        body = self.body_at(line)
        return body.place(line) if body.holds(line) else None

    def source_of(self, place: Place) -> tuple[Path, dict[int, str]]:
        """A file and its lines. The IR may have been made in another folder, or on another machine."""
        tried = (self.path.parent / place.path, self.path.parent / place.file, Path(place.file))
        path = Path(os.path.relpath(next((each for each in tried if os.path.isfile(each)), tried[-1])))
        is_source = os.path.isfile(path) and path.resolve().suffix.lower() in _SOURCES
        return path, dict(enumerate(path.read_text("utf-8-sig", "replace").split("\n"), 1)) if is_source else {}


def is_library_copy(symbol: str) -> bool:
    """Each file that uses a generic function of the standard library has a copy, which is checked in its callers."""
    return bool(_OF_RUST.match(demangled(symbol)) if _RUST_SYMBOL.match(symbol) else _OF_CPP.match(symbol))


def _reached(start: int, following: Callable[[int], Iterable[int]]) -> set[int]:
    found = {start}
    for block in (pending := [start]):
        pending += (new := set(following(block)) - found)
        found |= new
    return found


def _attachments(line: str) -> dict[str, str]:
    return dict(_ATTACHMENT.findall(line))


def _symbol(function: Definition) -> str:
    return function.text.partition("@")[2].partition("(")[0].strip('" ')
