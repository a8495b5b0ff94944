"""A module's text, cut into its definitions. One function with what it needs makes a module of its own."""

import re
from collections import Counter
from functools import cached_property
from typing import NamedTuple

from lanewise.llvm_text import debug
from lanewise.llvm_text.syntax import NAME, TOKEN_START, unescaped, without_comments

_START = re.compile(
    rf"{TOKEN_START}(?:(?:define|declare)\s[^@]*+(?P<function>@{NAME})?|attributes\s+(?P<group>#\d+)\s*="
    rf"|(?P<type>%{NAME})\s*+=\s*+type\b|(?P<named>[@!$^]{NAME})\s*+=|(?P<target>target\s+\w+)\s*+="
    r'|source_filename\s*=|module\s+asm\b)|"[^"]*"'
)
_VARIANTS = '"vector-function-abi-variant"'
_REFERENCE = re.compile(rf'[@%]{NAME}|{TOKEN_START}\${NAME}|[!#]\d+|{_VARIANTS}\s*=\s*"[^"]*"|"[^"]*"')
_ALIAS = re.compile(rf'[^"]*\balias\b.*, ptr (@{NAME})\s*$')
# These hold the line of a Rust panic and of a C assertion.
_PANIC_PLACE = re.compile(r'(constant <\{ ptr, \[16 x i8\] \}> <\{ ptr @\S+, \[16 x i8\]) c"[^"]*"')
_ASSERTION_LINE = re.compile(r"(@__assert_fail\([^()\n]*, i32 (?:noundef )?)\d+")


class Definition(NamedTuple):
    line: int
    text: str

    @property
    def body(self) -> str:
        """What follows the `=`."""
        return self.text.partition("=")[2].strip()


class Extract(NamedTuple):
    """`lines` says which line of the whole text each of its lines was."""

    text: str
    lines: tuple[int, ...]


class Definitions:
    """`named` holds them by name, with its sign and no quotes: `@f`, `%struct.S`, `#0`, `!7`."""

    def __init__(self, text: str) -> None:
        code, self.named = without_comments(text), dict[str, Definition]()
        starts = [found for found in _START.finditer(code) if found[0][0] != '"']
        ends = [*(found.start() for found in starts), len(code)]
        self._common, line = [Definition(1, code[: ends[0]])], 1 + code.count("\n", 0, ends[0])
        for found, end in zip(starts, ends[1:], strict=True):
            definition = Definition(line, code[found.start() : end])
            line += definition.text.count("\n")
            name = _key(found[found.lastgroup]) if found.lastgroup else None
            # A name that is defined twice is the parser's to refuse.
            if name and (found.lastgroup == "target" or self.named.setdefault(name, definition) is not definition):
                self._common.append(definition)

    @cached_property
    def debug(self) -> debug.DebugInfo:
        return debug.DebugInfo({name: each.body for name, each in self.named.items() if name[0] == "!"})

    def function(self, name: str) -> Definition | None:
        """The definition of a function, or of the one that an alias stands for."""
        found = self.named.get(name)
        if found and found.text[0] == "@" and (alias := _ALIAS.match(found.body)):
            found = self.named.get(_key(alias[1]))
        return found if found and found.text.startswith("define") else None

    def extract(self, function: str) -> Extract:
        """A module of a function and what it reaches, without debug information.

        An edit elsewhere in the source leaves it the same, since all that a compiler numbers is numbered anew.
        """
        needed = {function: self._code(function)}
        for name in (pending := [function]):
            for other in self._references(name, needed[name]):
                if other in self.named and other not in needed:
                    needed[other] = self._code(other)
                    pending.append(other)
        names, counts = {}, Counter[str]()
        for name in needed:
            if name[0] in "!#" or (name[0] == "@" and self.named[name].body.startswith("private ")):
                sign = "@.extracted." if name[0] == "@" else name[0]
                names[name], counts[sign] = f"{sign}{counts[sign]}", counts[sign] + 1
        # What has a new name comes last, in the order of its first use, as its place shifts with its number.
        ordered = sorted(needed, key=lambda name: (0, 0) if name in names else (-1, self.named[name].line))
        parts = [*self._common, *(Definition(self.named[name].line, needed[name]) for name in ordered)]
        kept = [
            (number, _REFERENCE.sub(lambda found: names.get(_key(found[0]), found[0]), text).rstrip())
            for part in parts
            for number, text in enumerate(part.text.split("\n"), part.line)
            if text.strip()
        ]
        return Extract("".join(f"{text}\n" for _, text in kept), tuple(number for number, _ in kept))

    def _code(self, name: str) -> str:
        """A definition without what says where its source is."""
        definition = self.named[name]
        if name[0] == "!" and (found := re.fullmatch(r"((?:distinct )?!\{)([!\d, ]*)\}", definition.body)):
            nodes = [node for node in found[2].replace(",", " ").split() if not self._is_debug(node)]
            return f"{name} = {found[1]}{', '.join(nodes)}}}"
        text = debug.IN_CODE.sub("", definition.text)
        return _ASSERTION_LINE.sub(r"\g<1>0", _PANIC_PLACE.sub(r"\1 zeroinitializer", text))

    def _is_debug(self, node: str) -> bool:
        return node in self.named and debug.is_debug_node(self.named[node].body)

    def _references(self, name: str, text: str) -> list[str]:
        found = [f"${name[1:]}"] if name[0] == "@" else []  # a bare `comdat` has the name of its owner
        for token in _REFERENCE.findall(text):
            if token.startswith(_VARIANTS):
                found += (f"@{variant}" for variant in re.findall(r"\(([^()]+)\)", token))
            elif token[0] != '"':
                found.append(_key(token))
        return found


def _key(token: str) -> str:
    return token[0] + unescaped(token[1:]) if token[1:2] == '"' else token
