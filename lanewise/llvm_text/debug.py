"""Debug information: how much of a text it is, and which places in the source it names."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from lanewise.llvm_text.syntax import unescaped

# What debug information adds to code: attachments, records, and the calls that older releases have for records.
IN_CODE = re.compile(
    r",? !(?:dbg|DIAssignID|heapallocsite) !\d+\b"
    r"|^[ \t]*+(?:#dbg_\w+|(?:tail )?call void @llvm\.dbg\.\w+)\(.*\)(?: #\d+)?(?:, !dbg !\d+)?[ \t\r]*$",
    re.MULTILINE,
)
_NODES = re.compile(r"^!\d+ = (?:distinct )?!(?:DI.*|\{[!\d, nul]*\}\r?$)\n?", re.MULTILINE)
_LIBRARY = re.compile(r"^/(usr/(local/)?(include|lib)|rustc|rust/deps)\b|/(include/c\+\+|lib/clang|rustlib|\.cargo)/")
_DEEPEST = 200  # of inlined calls; a text that LLVM has not verified may have a cycle


def without_debug_information(text: str) -> str:
    """Good for counting only: what is left may name what is gone."""
    return IN_CODE.sub("", _NODES.sub("", text))


def is_debug_node(text: str) -> bool:
    return text.startswith(("!DI", "distinct !DI"))


class Place(NamedTuple):
    """`file` is relative to `directory`, unless it is absolute."""

    directory: str
    file: str
    line: int

    @property
    def path(self) -> str:
        return posixpath.normpath(posixpath.join(self.directory, self.file))


class DebugInfo:
    """`nodes` has the text of each metadata node, by its name, such as `!7`."""

    def __init__(self, nodes: Mapping[str, str]) -> None:
        self._nodes = nodes

    def place(self, node: str) -> Place | None:
        """That of a location, a function or a variable. Code inlined from a library is placed at the user's call."""
        return next((each for each in self._frames(node) if each.line and not _LIBRARY.search(each.path)), None)

    def loop_place(self, jump: Mapping[str, str]) -> Place | None:
        """From the attachments of the jump that repeats it. clang lists where a loop starts, and rustc does not."""
        listed = re.findall(r"!\d+", self._nodes.get(jump.get("llvm.loop", ""), ""))
        return next(filter(None, map(self.place, (*listed, jump.get("dbg", "")))), None)

    def name(self, node: str) -> str:
        return unescaped(self._field(node, "name"))

    def _frames(self, node: str) -> Iterator[Place]:
        for _ in range(_DEEPEST):
            if not is_debug_node(self._nodes.get(node, "")):
                return
            file = self._field(node, "file") or self._field(self._field(node, "scope"), "file")
            if (name := self._field(file, "filename")) and (line := self._field(node, "line")).isdecimal():
                yield Place(unescaped(self._field(file, "directory")), unescaped(name), int(line))
            node = self._field(node, "inlinedAt")

    def _field(self, node: str, name: str) -> str:
        found = re.search(rf'[( ]{name}: ("[^"]*"|!?\d{{1,9}})', self._nodes.get(node, ""))
        return found[1] if found else ""
