"""Cuts the entry function and what it reaches out of the text. MLIR never sees the rest, which may not even parse."""

import re
from bisect import bisect_left
from collections import defaultdict
from math import prod
from typing import NamedTuple

import numpy as np

from lanewise.errors import CompileError, Diagnostic
from lanewise_mlir.frontend import dialects
from lanewise_mlir.frontend.outline import STRING, Item, Outline, blank

_FUNCTIONS = ("func.func", "util.func")
_PRIVATE = re.compile(r'\w+\.func\s+(?:private|nested)\b|".*?sym_visibility\s*=\s*"(?:private|nested)"', re.DOTALL)
# The `main` of a test or of a C program, unlike the one that holds a model.
_DRIVER = re.compile(
    r"[^(]*\(\s*+(?:%[\w$.]+\s*:\s*i32\s*,(?>[^()]*?(?:xmemref<|!llvm\.ptr))[^()]*+)?\)\s*+(?:->\s*i32\s*)?(?:attributes|\{)"
)
_ASKS_FOR_CODE = re.compile(r"llvm\.(?:module_asm|dependent_libraries)")
_FLAGS = re.compile(r'"0x((?:0[01])++)"(?=>\s*+:\s*+tensor<(\d{1,9}(?:x\d{1,9}){0,7})xi1>)')
_IREE_GLOBAL = re.compile(
    rf"util\.global(\s+\w+)?(\s+@(?:[\w$.]+|{STRING})\s*+)(?:\{{[^{{}}]*\}}\s*)?=([^:]*):\s*+(tensor<[^<>]*>|\w+)\s*\Z"
)


class Excerpt(NamedTuple):
    """`text` has no `module` around it, and each operation in it is at its place in the source."""

    text: str
    entry: str
    start: int  # of the entry, in the source


def excerpt(outline: Outline, entry: str | None) -> Excerpt:
    kernel = _entry(outline, entry)
    reached = _reached(outline, kernel)
    _check_modules(outline, kernel)
    for name, at in (each for item in outline.items if item in reached for each in item.operations):
        if not dialects.is_known(name):
            raise outline.source.error_at(at, "unsupported-operation", dialects.refusal(name))
    pieces: list[str] = []
    end = 0
    for item in outline.items:
        if item in reached:
            pieces += blank(outline.source.text[end : item.start]), _written(outline, item)
            end = item.stop
    return Excerpt("".join(pieces), kernel.name[1:], kernel.start)


def _entry(outline: Outline, entry: str | None) -> Item:
    defined = [item for item in outline.items if item.kind in _FUNCTIONS and item.body is not None]
    if not defined:
        raise _no_kernel(outline)
    if entry is None:

        def preference(item: Item) -> tuple[bool, bool, int]:
            is_driver = item.name == "@main" and _DRIVER.match(outline.text, item.start, item.stop)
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
            return source.error_at(
                outline.text.index(stray[0], item.start), "syntax", f"expected an operation: {message}"
            )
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


def _as_bits(found: re.Match[str]) -> str:
    """MLIR 22 writes a bit for each element of an i1 constant, and later versions a byte."""
    flags = np.frombuffer(bytes.fromhex(found[1]), np.uint8)
    if len(flags) != prod(map(int, found[2].split("x"))):
        return found[0]
    return f'"0x{np.packbits(flags, bitorder="little").tobytes().hex()}"'.ljust(len(found[0]))


def _written(outline: Outline, item: Item) -> str:
    """Without its locations, and in upstream's spelling."""
    text, respelled = outline.text, dialects.RESPELLED
    edits = [(at, at + len(name), respelled[name]) for name, at in item.operations if name in respelled]
    places = outline.locations
    for start, stop in places[bisect_left(places, (item.start, 0)) : bisect_left(places, (item.stop, 0))]:
        edits.append((start, stop, blank(text[start:stop])))
    pieces: list[str] = []
    end = item.start
    for start, stop, replacement in sorted(edits):
        pieces += text[end:start], replacement
        end = stop
    written = _FLAGS.sub(_as_bits, "".join([*pieces, text[end : item.stop]]))
    if item.kind == "util.func":
        return written.replace("util", "func", 1)
    if found := _IREE_GLOBAL.match(written):
        lines = "\n" * written.count("\n")
        return " ".join(found.expand(r"ml_program.global private\2(\3: \4) : \4").splitlines()) + lines
    if item.kind not in ("", "alias", "func", "memref.global", "ml_program.global") and not item.kind.startswith(
        "func."
    ):
        raise outline.source.error_at(item.start, "unsupported-operation", dialects.refusal(item.kind))
    return written
