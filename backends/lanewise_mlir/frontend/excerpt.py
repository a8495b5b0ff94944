"""Cuts the entry function and what it reaches out of the text. MLIR never sees the rest, which may not even parse."""

import re
from bisect import bisect_left
from collections import defaultdict
from typing import NamedTuple

from lanewise.errors import CompileError, Diagnostic
from lanewise_mlir.frontend import dialects, spelling
from lanewise_mlir.frontend.outline import STRING, Item, Outline, unquoted

_FUNCTIONS = ("func.func", "util.func")
_PRIVATE = re.compile(r'\w+\.func\s+(?:private|nested)\b|".*?sym_visibility\s*=\s*"(?:private|nested)"', re.DOTALL)
# The signature of a test or of a C program's `main`, unlike that of the `main` that holds a model.
_DRIVER = re.compile(
    r"[^(]*\(\s*+(?:%[\w$.]+\s*:\s*i32\s*,(?>[^()]*?(?:xmemref<|!llvm\.ptr))[^()]*+)?\)"
    r"\s*+(?:->[\s(]*+(?P<status>\w++)?[\s)]*+)?(?:attributes|\{)"
)
_ASKS_FOR_CODE = re.compile(r"llvm\.(?:module_asm|dependent_libraries)")
_STRINGS = re.compile(f"{STRING}?")


class Excerpt(NamedTuple):
    """`text` has no `module` around it, and each operation in it is at its place in the source."""

    text: str
    entry: str
    start: int  # of the entry, in the source


def excerpt(outline: Outline, entry: str | None) -> Excerpt:
    kernel = _entry(outline, entry)
    reached = _reached(outline, kernel)
    _check_modules(outline, kernel)
    for item in outline.items:
        if item in reached:
            _check_contents(outline, item)
    pieces: list[str] = []
    end = 0
    for item in outline.items:
        if item in reached:
            pieces += _blank(outline.source.text[end : item.start]), _written(outline, item)
            end = item.stop
    return Excerpt("".join(pieces), kernel.name[1:], kernel.start)


def _entry(outline: Outline, entry: str | None) -> Item:
    defined = [item for item in outline.items if item.kind in _FUNCTIONS and item.body is not None]
    if not defined:
        raise _no_kernel(outline)
    if entry is None:

        def preference(item: Item) -> tuple[bool, bool, int]:
            found = _DRIVER.match(outline.text, item.start, item.stop)
            is_driver = found and (item.name in ("@main", "@entry") or not found["status"])
            return not is_driver, not _PRIVATE.match(outline.text, item.start, item.body or 0), item.start

        return max(defined, key=preference)
    if named := [item for item in defined if item.name == f"@{entry}"]:
        return named[-1]
    names = ", ".join(item.name[1:] for item in defined)
    message = f"there is no function named {entry[:100]!a}; the module has {names:.500}"
    raise CompileError(Diagnostic(1, 1, "unknown-entry", message))


def _no_kernel(outline: Outline) -> CompileError:
    source, message = outline.source, "the module defines no `func.func`"
    for item in outline.items:
        if not item.kind and (stray := _written(outline, item).strip()):
            at = outline.text.index(stray[0], item.start)
            return source.error_at(at, "syntax", f"expected an operation: {message}")
        if item.body is not None and not item.kind.endswith("module"):
            return source.error_at(item.start, "no-kernel", f"{message}, and `{item.kind:.80}` is not one")
    return source.error_at(0, "no-kernel", message)


def _reached(outline: Outline, kernel: Item) -> set[Item]:
    """It includes what is no other tool's item but a slip of the pen, for the parser to report."""
    named = defaultdict(list)
    for item in outline.items:
        if item.kind == "alias" or (item.module is kernel.module and not item.kind.endswith("module")):
            named[item.name].append(item)
    slips = [item for item in outline.items if item.kind.partition(".")[0] in ("", "func") and item.kind != "func.func"]
    reached, waiting = set(slips), [kernel.name]
    while waiting:
        for item in named.pop(waiting.pop(), ()):
            reached.add(item)
            waiting += item.uses
    return reached | {kernel}


def _check_modules(outline: Outline, kernel: Item) -> None:
    """A module's attributes are dropped, which is wrong only for those that would add code to the library."""
    for item in outline.items:
        is_around = item.kind.endswith("module") and item.level < kernel.level
        if is_around and (found := _ASKS_FOR_CODE.search(outline.text, item.start, item.stop)):
            raise outline.source.error_at(found.start(), "unsupported", f"the attribute `{found[0]}` is not supported")


def _check_contents(outline: Outline, item: Item) -> None:
    for name, at in item.operations:
        if not dialects.is_known(spelling.OPERATIONS.get(name, name)):
            raise outline.source.error_at(at, "unsupported-operation", dialects.refusal(name))
    for string in _STRINGS.finditer(outline.text, item.start, item.stop):
        try:
            unquoted(string[0], errors="strict")
        except UnicodeDecodeError:
            raise outline.source.error_at(string.start(), "syntax", "this string's escapes are not UTF-8") from None


def _blank(text: str) -> str:
    """Spaces that keep each line, and the column of what follows, which MLIR counts in bytes."""
    return "\n".join(" " * len(line.encode()) for line in text.split("\n"))


def _written(outline: Outline, item: Item) -> str:
    """Without its locations, and in upstream's spelling."""
    text, renamed = outline.text, spelling.OPERATIONS
    named = [(item.kind, item.start), *item.operations]
    edits = [(at, at + len(name), renamed[name]) for name, at in named if name in renamed and text.startswith(name, at)]
    places = outline.locations
    for start, stop in places[bisect_left(places, (item.start, 0)) : bisect_left(places, (item.stop, 0))]:
        blank = _blank(text[start:stop])
        is_value = text[max(start - 80, item.start) : start].rstrip().endswith(("=", ",", "["))  # of an attribute
        edits.append((start, stop, "[]" + blank[2:] if is_value else blank))
    pieces: list[str] = []
    end = item.start
    for start, stop, replacement in sorted(edits):
        pieces += text[end:start], replacement
        end = stop
    written = spelling.respelled("".join([*pieces, text[end : item.stop]]))
    if "." in item.kind and not written.lstrip('"').startswith(("func.", "memref.global", "ml_program.global")):
        raise outline.source.error_at(item.start, "unsupported-operation", dialects.refusal(item.kind))
    return written
