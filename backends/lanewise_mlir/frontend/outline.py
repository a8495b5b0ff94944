"""Divides the text into the items of its modules, and applies the limits, before MLIR's recursive parser sees it."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from lanewise_mlir.frontend.source import Source

STRING = r'"(?:[^"\\\n]++|\\.)*+"'  # followed by `?`, it takes one that is never closed too
_ASIDE = re.compile(
    rf"(?P<string>{STRING}?)|//[^\n\r]*|(?P<resources>\{{-\#(?:{STRING}?|//[^\n]*|[^#]|\#(?!-\}}))*+(?P<end>\#-\}})?)"
)
_RESOURCE = re.compile(rf"//[^\n]*|({STRING}?|[\w$.]++)(?:\s*+:\s*+({STRING}))?")
_TOKEN = re.compile(
    rf"""(?P<generic>"\w+\.[\w$.]++"(?=\s*\())
    |(?P<symbol>@(?:[\w$.]+|{STRING}))
    |sym_name\s*+=\s*+(?P<name>{STRING})
    |(?P<skipped>{STRING}?|->|<\s*+=|[%^](?:\d++|[\w$.-]+))
    |(?P<definition>[\#!][\w$.-]++(?=\s*=))
    |(?P<alias>[\#!][\w$.-]+)
    |(?<![\w$.])(?:(?P<location>loc(?=\s*\())
        |(?P<operation>(?:[a-zA-Z_]\w*+\.[\w$.]++|module|func)(?![\w$.]|\s*[=,}}]))
        |(?P<attributes>attributes\s*+\{{))
    |(?P<opening>[(\[{{<])|(?P<closing>[)\]}}>])
    |(?P<operator>[-+*]|(?:mod|floordiv|ceildiv)\b)|(?P<separator>[,=])""",
    re.VERBOSE | re.ASCII,
)
_EMPTY_BODY = re.compile(r"\{\s*+\}")
_REFERS = re.compile(r'(?<![\w$.])(?:callee|name|global)"?\s*=\Z')  # in generic form
_ESCAPE = re.compile(rb"\\([0-9a-fA-F]{2}|.)")
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_MODULES = ("module", "builtin.module")
_LONGEST_AFFINE = 4000  # MLIR parses a flat affine sum by recursion
_LARGEST_EXPANSION = 16  # times the limit on the source, once aliases are written out


@dataclass(eq=False)
class Item:
    """An operation that stands directly in a module, an alias, or, with no `kind`, the text before those."""

    kind: str
    start: int
    module: "Item | None"
    level: int  # the brackets around it
    stop: int = 0
    name: str = ""  # with its @, # or !
    body: int | None = None  # where its first region starts
    uses: dict[str, None] = field(default_factory=dict)  # symbols and aliases
    operations: list[tuple[str, int]] = field(default_factory=list)  # the names of those inside, with their places
    depth: int = 0  # of an alias's brackets, and
    size: int = 0  # its length, with other aliases written out


class _Bracket(NamedTuple):
    at: int
    character: str
    module: Item | None  # whose body it opens


def unquoted(name: str, errors: str = "replace") -> str:
    if not name.startswith('"'):
        return name

    def byte(found: re.Match[bytes]) -> bytes:
        return (
            bytes.fromhex(found[1].decode())
            if len(found[1]) == 2
            else {b"n": b"\n", b"t": b"\t"}.get(found[1], found[1])
        )

    return _ESCAPE.sub(byte, name[1:-1].encode()).decode(errors=errors)


def _is_mention(before: str) -> bool:
    """Whether the symbol after this text is in some tool's attribute, and so neither called nor loaded."""
    return before.endswith(("=", ",", "[", "<")) and not _REFERS.search(before)


class Outline:
    """`text` is the source with spaces for its comments and resources. `resources` has each blob's digits."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.resources: dict[str, str] = {}
        self.text = _ASIDE.sub(self._set_aside, source.text)
        self.items = [Item("", 0, None, 0)]
        self.locations: list[tuple[int, int]] = []
        self._open: list[_Bracket] = []
        self._aliases: dict[str, Item] = {}
        self._expansion = 0
        self._scan()

    def _set_aside(self, found: re.Match[str]) -> str:
        if found["string"]:
            return found[0]
        if found["resources"]:
            if not found["end"]:
                raise self.source.error_at(found.start(), "syntax", "this `{-#` is never closed by `#-}`")
            self.resources |= {unquoted(key): value[1:-1] for key, value in _RESOURCE.findall(found[0]) if value}
        return "\n".join(" " * len(line) for line in found[0].split("\n"))

    def _scan(self) -> None:
        location: tuple[int, int] | None = None  # where the open one starts, and within how many brackets
        operators = 0
        for token in _TOKEN.finditer(self.text):
            kind, at = token.lastgroup, token.start()
            if kind in ("opening", "attributes"):
                self._enter(token.end() - 1, may_be_body=kind == "opening")
            elif kind == "closing":
                self._leave(at)
                if location and len(self._open) <= location[1]:
                    self.locations.append((location[0], token.end()))
                    location = None
            elif kind in ("operator", "separator"):
                operators = operators + 1 if kind == "operator" else 0
                if operators > _LONGEST_AFFINE:
                    message = f"an expression has more than the limit of {_LONGEST_AFFINE} terms"
                    raise self.source.error_at(at, "too-deep", message)
            elif kind == "location":
                location = location or (at, len(self._open))
            elif kind and not location:
                self._note(kind, token[kind], at)
        self.items[-1].stop = len(self.text)
        if self._open:
            raise self.source.error_at(
                self._open[-1].at, "syntax", f"this `{self._open[-1].character}` is never closed"
            )

    def _note(self, kind: str, word: str, at: int) -> None:
        item, level = self.items[-1], len(self._open)
        if kind in ("operation", "generic"):
            if level == item.level:
                self._begin(word.strip('"'), at, item.module)
            elif self._open[-1].character == "{" and all(each.character != "<" for each in self._open):
                item.operations.append((word.strip('"'), at + (kind == "generic")))
        elif kind == "definition" and level == 0:
            self._begin("alias", at, None).name = word
            self._aliases[word] = self.items[-1]
        elif kind in ("definition", "alias"):
            self._use_alias(word, at)
        elif kind == "name" and level <= item.level + 2:
            item.name = item.name or f"@{unquoted(word)}"
        elif kind == "symbol":
            name = f"@{unquoted(word[1:])}"
            if level == item.level and not item.name:
                item.name = name
            elif not _is_mention(self.text[max(at - 80, 0) : at].rstrip()):
                item.uses[name] = None

    def _begin(self, kind: str, at: int, module: Item | None) -> Item:
        self.items[-1].stop = at
        self.items.append(Item(kind, at, module, len(self._open)))
        return self.items[-1]

    def _use_alias(self, name: str, at: int) -> None:
        item, used = self.items[-1], self._aliases.get(name)
        item.uses[name] = None
        if used and used is not item:
            size = used.size + used.stop - used.start
            item.size, self._expansion = item.size + size, self._expansion + size
            self._reach(len(self._open) + used.depth, at)
            if self._expansion > (most := _LARGEST_EXPANSION * self.source.limits.ir_source_bytes):
                message = f"its aliases expand to more than the limit of {most} bytes"
                raise self.source.error_at(at, "source-too-large", message)

    def _reach(self, depth: int, at: int) -> None:
        self.items[-1].depth = max(self.items[-1].depth, depth)
        if depth > self.source.limits.nesting_depth:
            raise self.source.error_at(at, "too-deep", self.source.too_deep("brackets and aliases"))

    def _enter(self, at: int, may_be_body: bool) -> None:
        item, character = self.items[-1], self.text[at]
        is_generic = self.text[item.start] == '"'
        around = "".join(bracket.character for bracket in self._open[item.level :])
        is_body = may_be_body and item.body is None and around + character == ("({" if is_generic else "{")
        is_module = is_body and item.kind in _MODULES
        if is_body and not (is_generic and _EMPTY_BODY.match(self.text, at)):
            item.body = at
        self._open.append(_Bracket(at, character, item if is_module else None))
        self._reach(len(self._open), at)
        if is_module:
            self._begin("", at + 1, item)

    def _leave(self, at: int) -> None:
        """`<` and `>` also compare, so they need not pair up."""
        character = self.text[at]
        while character != ">" and self._open and self._open[-1].character == "<":
            self._open.pop()
        last = self._open[-1] if self._open else None
        if not last or _CLOSERS[last.character] != character:
            if character == ">":
                return
            fault = (
                "nothing is open" if not last else f"the `{last.character}` on line {self._line(last.at)} is still open"
            )
            raise self.source.error_at(at, "syntax", f"found `{character}`, but {fault}")
        self._open.pop()
        if module := last.module:
            # The attributes of a module in generic form follow its body, and are one more item of its kind.
            is_generic = self.text[module.start] == '"'
            self._begin(module.kind, at, module.module).level = module.level
            self.items[-1].body = at
            if not is_generic:
                self._begin("", at + 1, module.module)

    def _line(self, at: int) -> int:
        return self.text.count("\n", 0, at) + 1
