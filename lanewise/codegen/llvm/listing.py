"""An assembly listing, and the instructions in it that belong to each tagged region."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from copy import copy

from lanewise.codegen.llvm.module import UNTAGGED_LINE, VARIANT_TAGS
from lanewise.decisions import Quote

_MOST_QUOTED = 4
_DEBUG_ONLY = re.compile(r"\n(?:\t\.(?:loc|file)\b|\.Ltmp\d+:).*")
_LINE = re.compile(r"\n\t\.loc\t\d+ (\d+).*")
_COMMENT = re.compile(r" (?:#|//) .*")

# Instructions that work on several lanes: x86's packed forms, and Arm's with an arrangement or a whole q register.
_X86_PACKED = r"v?(\w+p[sd](2\w+)?|\w+2p[sdh]\w*|p\w+|movdq\w+|\w*broadcast\w+|(insert|extract|shuf)[fi]\w+|align[dq])"
_PACKED = re.compile(rf"^(\{{vex\}} )?{_X86_PACKED}\s.*[xyz]mm\d|\bv\d+\.\d+[bhsd]|\bq\d")
# Scalar code uses these too: to copy or clear a register, or for the sign of one float.
_ALSO_SCALAR = re.compile(
    r"^v?(mov[au]p[sd]|movdq[au]\w*)\s+[xyz]mm\d+, [xyz]mm\d+$"
    r"|^v?(p?xor|p?andn?|p?or|blendv)(p[sd])?\s+xmm|^mov[i]?\s+v\d"
)
_MOVES_ONLY = re.compile(r"^v?(p?maskmov|mov|p?broadcast|p?insr|p?extr|insert|extract|p?shuf|p?unpck|perm|ld|st|dup)")

# The instructions that bear out each claim of a decision, on x86 and then on Arm.
_CLAIMED = {
    "team": r".*(GOMP_parallel|_vcomp_fork)",
    "streaming": r"v?movnt",
    "shuffle": r"v?(p?shuf|p?unpck|perm|p?align|pack|p?blend(p[sd]|[wd])|ps[lr]ldq|(insert|extract)[fi]"
    r"|mov(lh|hl|s[lh]d|dd)|pmov(q[dwb]|d[wb]|wb))"
    r"|(ld[234]|uzp|zip|trn|ext |tb[lx]|xtn|rev|shrn|dup v\S+ v|mov v\S+\], v)",
    "multiply": r"v?(mulp|fn?m(add|sub)\d+p|pmul|pmadd)|(f|[su])?m(ul|l[as])l?2? v",
    "narrow": r"v?p(add|sub|mul|madd|avg|min|max|abs|s[rl][la]|cmp)\w*[bwd] |v?(p(and|x?or)|(and|x?or)ps)"
    r"|(?!ld|st|mov|dup)\w+ v\d+\.\d+[bhs]",
    "gather": r"vp?gather|v?(pinsr|insertps|movhp)|ld1 \{.*\}\[|mov v\S+\]",
}


class Listing:
    """`text` is the assembly without its debug lines. `tags` has the tag of each of its `lines`, or a negative one."""

    def __init__(self, assembly: str) -> None:
        self.tags: list[int] = []
        self._regions: dict[int, list[range]] = defaultdict(list)
        pieces, texts = _LINE.split("\n" + assembly), []
        for line, piece in zip((0, *pieces[1::2]), pieces[::2], strict=True):
            texts.append(text := _DEBUG_ONLY.sub("", piece))
            tag, first, own = int(line) - UNTAGGED_LINE, len(self.tags), text.partition("\n.Lfunc_end")[0].count("\n")
            self._regions[tag].append(range(first, first + own))
            self.tags += [tag] * own + [-1] * (text.count("\n") - own)
        self.text = "".join(texts)[1:]
        self.lines = self.text.split("\n")
        self._found: dict[int, tuple[Quote, ...]] = {}  # loops that were fused share a region

    def variant(self, at: int, regions: Mapping[int, int]) -> "Listing":
        """One of the module's variants. `regions` has, for each tag of a part of a region, the tag of the region."""
        part, first = copy(self), at * VARIANT_TAGS
        part._found, part._regions = {}, defaultdict(list)
        part.tags = [tag - first for tag in self.tags] if first else self.tags
        for tag, spans in self._regions.items():
            part._regions[regions.get(tag - first, tag - first)] += spans
        return part

    def quote(self, at: int) -> Quote:
        return Quote(_COMMENT.sub("", self.lines[at]), "asm", at + 1)

    def _instructions(self, tag: int) -> Iterator[int]:
        spans = sorted(self._regions[tag], key=lambda span: span.start)
        return (at for span in spans for at in span if is_instruction(self.lines[at]))

    def vector(self, tag: int) -> tuple[Quote, ...]:
        """Arithmetic first, one of each kind."""
        if tag not in self._found:
            self._found[tag] = self._vector(tag)
        return self._found[tag]

    def _vector(self, tag: int) -> tuple[Quote, ...]:
        best: dict[str, tuple[bool, bool, int]] = {}
        for at in self._instructions(tag):
            name = self.lines[at].split("\t")[1]
            if name in best and (not best[name][1] or "xmm" in self.lines[at]):
                continue
            if is_packed(line := plain(self.lines[at])):
                best[name] = bool(_MOVES_ONLY.match(line)), "xmm" in line, at
        return tuple(self.quote(at) for *_, at in sorted(best.values())[:_MOST_QUOTED])

    def claimed(self, tag: int, claim: str) -> tuple[Quote, ...]:
        """The first instruction of a kind in `_CLAIMED`, or of this name in any of x86's encodings."""
        sought = re.compile(_CLAIMED.get(claim, rf"(\{{vex\}} )?v?{claim} "))
        first = next((at for at in self._instructions(tag) if sought.match(plain(self.lines[at]))), None)
        return () if first is None else (self.quote(first),)


def is_instruction(line: str) -> bool:
    return line.startswith("\t") and line[1:2] not in ".#/"


def is_packed(instruction: str) -> bool:
    return bool(_PACKED.search(instruction)) and not _ALSO_SCALAR.search(instruction)


def plain(line: str) -> str:
    return " ".join(_COMMENT.sub("", line).split())
