"""An assembly listing, and the instructions in it that belong to each tagged region."""

import re
from collections import defaultdict
from copy import copy

from lanewise.codegen.llvm.module import UNTAGGED_LINE, VARIANT_TAGS

_MOST_QUOTED = 4
_DEBUG_ONLY = re.compile(r"\n(?:\t\.(?:loc|file)\b|\.Ltmp\d+:).*")
_LINE = re.compile(r"\t\.loc\t\d+ (\d+)")
_INSTRUCTION = re.compile(r"\n\t(\w+)\t(.*)")
_COMMENT = re.compile(r" (?:#|//) .*")

# Instructions that work on several lanes: x86's packed forms, and Arm's with an arrangement or a whole q register.
_X86_PACKED = r"v?(\w+p[sd](2\w+)?|\w+2p[sdh]\w*|p\w+|movdq\w+|\w*broadcast\w+|(insert|extract)[fi]\w+)"
_PACKED = re.compile(rf"^{_X86_PACKED}\s.*[xyz]mm\d|\bv\d+\.\d+[bhsd]|\bq\d")
# Scalar code uses these too: to copy or clear a register, or for the sign of one float.
_ALSO_SCALAR = re.compile(
    r"^v?(mov[au]p[sd]|movdq[au]\w*)\s+[xyz]mm\d+, [xyz]mm\d+$"
    r"|^v?(p?xor|p?andn?|p?or|blendv)(p[sd])?\s+xmm|^mov[i]?\s+v\d"
)
_TEAM = re.compile(r"\n\t[a-z].*(GOMP_parallel|_vcomp_fork).*")
_STREAMING = re.compile(r"\n\tv?movnt.*")
_MOVES_ONLY = re.compile(r"^v?(p?maskmov|mov|p?broadcast|p?insr|p?extr|insert|extract|p?shuf|p?unpck|perm|ld|st|dup)")


class Listing:
    """`text` is the assembly without its debug lines."""

    def __init__(self, assembly: str) -> None:
        self._regions: dict[int, list[str]] = defaultdict(list)
        pieces = _LINE.split(assembly)
        for line, code in zip(pieces[1::2], pieces[2::2], strict=True):
            self._regions[int(line) - UNTAGGED_LINE].append(code.partition("\n.Lfunc_end")[0])
        self._found: dict[int, tuple[str, ...]] = {}  # loops that were fused share a region
        self.text = _DEBUG_ONLY.sub("", "\n" + assembly)[1:]

    def _code(self, tag: int) -> str:
        return "".join(self._regions[tag])

    def variant(self, at: int) -> "Listing":
        """The regions of one of the module's variants."""
        part = copy(self)
        part._found = {}
        part._regions = defaultdict(list, {tag - at * VARIANT_TAGS: lines for tag, lines in self._regions.items()})
        return part

    def vector(self, tag: int) -> tuple[str, ...]:
        """Arithmetic first, one of each kind."""
        if tag not in self._found:
            self._found[tag] = self._vector(tag)
        return self._found[tag]

    def _vector(self, tag: int) -> tuple[str, ...]:
        best: dict[str, tuple[tuple[bool, bool, int], str]] = {}
        for at, (name, operands) in enumerate(_INSTRUCTION.findall(self._code(tag))):
            if name in best and not best[name][0][1]:
                continue
            line = _quoted(f"{name} {operands}")
            is_narrow = "xmm" in line
            if not (is_narrow and name in best) and _PACKED.search(line) and not _ALSO_SCALAR.search(line):
                best[name] = (bool(_MOVES_ONLY.match(line)), is_narrow, at), line
        return tuple(line for _, line in sorted(best.values())[:_MOST_QUOTED])

    def team(self, tag: int) -> tuple[str, ...]:
        return self._first(_TEAM, tag)

    def streaming(self, tag: int) -> tuple[str, ...]:
        return self._first(_STREAMING, tag)

    def named(self, tag: int, name: str) -> tuple[str, ...]:
        """An instruction of this name, in any of x86's encodings."""
        return self._first(re.compile(rf"\n\t(\{{vex\}}\s+)?v?{name}\s.*"), tag)

    def _first(self, instruction: re.Pattern[str], tag: int) -> tuple[str, ...]:
        found = instruction.search(self._code(tag))
        return (_quoted(found[0]),) if found else ()


def _quoted(line: str) -> str:
    return " ".join(_COMMENT.sub("", line).split())
