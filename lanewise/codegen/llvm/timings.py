"""What an instruction costs on one notional core, which stands for every x86 and Arm CPU.

It issues four instructions a cycle, has two floating-point pipes of the target's width among three vector pipes, and
finds its data in the second-level cache. The figures are round ones for cores from about 2020.
"""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from lanewise.codegen.llvm.listing import plain

_ISSUE = 0.25
_LOADED_BYTES, _STORED_BYTES = 32, 16  # a cycle
_PIPES = {"vector": 3, "float": 2, "shuffle": 1}  # the first include the others; 512 bits have only two
_RELOAD = 5  # the latency of a value that goes through the stack


class Timing(NamedTuple):
    """`busy` has the cycles for which it holds each unit. `alone` names the operation, if it is one lane's."""

    busy: Mapping[str, float]
    latency: float
    writes: str | None
    reads: tuple[str, ...]
    alone: str | None


class _Row(NamedTuple):
    """`pattern` matches a name, then a space and the kind of the first register: `v` for a vector or a float."""

    pattern: str
    unit: str
    cycles: float
    latency: float
    alone: str | None = None


# The first that matches. The divider's cycles are for each 16 bytes, and a gather's or a scatter's for each lane.
_ROWS = (
    _Row(r"i?div |[su]div ", "divider", 8, 16, "divide"),
    _Row(r"v?divss |fdiv s", "divider", 3, 11, "divide"),
    _Row(r"v?divsd |fdiv d", "divider", 4, 14, "divide"),
    _Row(r"v?sqrtss |fsqrt s", "divider", 3, 12, "square root"),
    _Row(r"v?sqrtsd |fsqrt d", "divider", 6, 18, "square root"),
    _Row(r"v?(div|sqrt)ps |f(div|sqrt) v4s", "packed divider", 2.75, 12),
    _Row(r"v?(div|sqrt)pd |f(div|sqrt) v", "packed divider", 5, 16),
    _Row(r"vp?gather", "gather", 0.75, 22),
    _Row(r"vp?scatter", "gather", 1.5, 1),
    _Row(r"v?cvtt?(u?si2s|s[sd]2)|[su]cvtf [sd]|fcvt\w* [sdhwx]", "float", 1, 6, "convert"),
    _Row(r"v?((add|sub|mul|min|max|fn?m(add|sub)\d+)s[sd]) |fn?(add|sub|mul|madd|msub) [sd]", "float", 0.5, 4, "float"),
    _Row(r"v?(round|rndscale)s[sd] |frint\w [sd]", "float", 1, 8, "float"),
    _Row(r"v?(pmulld|round|rndscale)", "float", 1, 9),
    _Row(r"vpmullq", "float", 1.5, 15),
    _Row(r"v?(pmul|pmadd|pdp|dpbf|cvt)|v?(add|sub|mul|min|max|cmp|rcp|rsqrt|fn?m)\w*[ps][sd] ", "float", 0.5, 4),
    _Row(r"(f(?!mov|neg|abs|csel)\w+|[su]?m(ul|l[as])l?2?|[su]dot|[su]cvtf) [vsd]", "float", 0.5, 3),
    _Row(r"imul |mulx? [^v]|[su]mul[hl] |m(add|sub) ", "multiplier", 1, 3, "multiply"),
    _Row(r"popcnt", "multiplier", 1, 3, "bit count"),
    _Row(r"[lt]zcnt|bs[rf]|clz [wx]", "multiplier", 1, 3),
    _Row(r"v?(perm|(insert|extract|shuf)[fi]|pmov[sz]x|pmov\w\w |align|p?(compress|expand))", "shuffle", 1, 3),
    _Row(
        r"v?(pinsr|pextr|extractps|p?movmsk|ptest|testp|pcmp\w+ k)|kmov|[su]mov|ins |mov v\d*[bhsd]\[", "shuffle", 1, 3
    ),
    _Row(
        r"v?(p?shuf|p?unpck|palign|pack|insertps|ps[lr]ldq|mov[lh]+p)|uzp|zip|trn|ext |tb[lx] |xtn", "shuffle", 0.5, 1
    ),
    _Row(r"vp?maskmov", "float", 1, 3),
    _Row(r"v?p?blendv", "vector", 0.67, 2),
    _Row(r"v?(mov|p?broadcast|lddqu)|ld|st|prefetch|prfm|vzero", "", 0, 0),
    _Row(r"j|b |b\.|[ct]bn?z|call|bl|ret", "branch", 0.5, 0),
    _Row(r"\S+ v", "vector", 0.33, 1),
    _Row("", "", 0, 1),
)
_REGISTER = re.compile(
    r"\b(?:(?:[xyz]mm|[vqdshb])(\d+)|[rxw](\d+)[dwb]?|[re]?([abcd])[xl]|[re]?(si|di|bp)l?|(k\d))\b(?:\.(\d*[bhsd]))?"
)
_ADDRESS = re.compile(r"(?:(\w+) ptr )?(\[(?!\d+\]).*\])")
_PRIVATE = re.compile(r"\[(r[si]p|sp|x29|rbp - \d+\])|\[x\d+, :lo12")  # the stack and constants stay in the first cache
_BYTES = {"byte": 1, "word": 2, "dword": 4, "qword": 8, "xmmword": 16, "ymmword": 32, "zmmword": 64}
_ARM_BYTES = {"q": 16, "v": 16, "d": 8, "x": 8}
_SETS_FLAGS = re.compile(r"(cmp|cmn|test|tst|bt|v?u?comis[sd]|fcmp|v?ptest|vtestp.|kortest.)$")
_READS_FLAGS = re.compile(r"cmov|set|adc|sbb|f?cs(el|et|inc|inv|neg)")
_ACCUMULATES = re.compile(r"vfn?m|vp?dp|vpternlog|vperm[it]2|f?ml[as]|[su](mlal|dot|adalp|aba)|b(sl|it|if)$")
_REPLACES = re.compile(r"v|k|mov|lea|set|cvt|pshuf|pmov|sqrt|round|popcnt|[lt]zcnt|andn$|s[ha][lr]x|rorx|mulx|pextr")
_ONE_LANE = re.compile(r"v?(pinsr|pextr|insertps|extractps|mov[hl]p[sd])|(ld|st)1 \{.*\}\[")


@cache
def _row(key: str) -> _Row:
    return next(row for row in _ROWS if re.match(row.pattern, key))


@lru_cache(maxsize=8192)
def timing(line: str, is_x86: bool) -> Timing:
    text = plain(line).removeprefix("{vex} ")
    name, _, operands = text.partition(" ")
    found = list(_REGISTER.finditer(operands))
    registers = [f"v{each[1]}" if each[1] else each[each.lastindex or 0] for each in found]
    row = _row(f"{name} {_kind(found[0], operands, is_x86) if found else ''}")
    width = 64 if "zmm" in text else 32 if "ymm" in text else 16
    busy = {"issue": _ISSUE} | _held(row, name, width)
    address = None if name == "lea" else _ADDRESS.search(operands)
    stores = bool(address) and (operands.startswith(address[0]) if is_x86 and address else name.startswith("st"))
    stores = stores and not _SETS_FLAGS.match(name) and not name.startswith("pref")
    writes, reads = _registers(name, operands, registers, stores, is_x86)
    latency, alone = row.latency, row.alone
    if address and row.unit != "gather":
        busy |= {"store": 1.0} if stores else {"load": 0.5}
        if _PRIVATE.match(address[2]):
            writes, reads = (address[2], reads) if stores else (writes, (*reads, address[2]))
            latency += _RELOAD * stores
        else:
            size = _BYTES.get(address[1], 0) if is_x86 else _arm_bytes(name, operands)
            busy["cache"] = 0 if name.startswith("pr") else size / (_STORED_BYTES if stores else _LOADED_BYTES)
            latency += _RELOAD * (not stores and row.latency == 0)
            if _ONE_LANE.match(text) or (stores and size < 16):
                alone = "store" if stores else "load"
    return Timing(busy, latency, writes, reads, alone)


def _kind(first: re.Match[str], operands: str, is_x86: bool) -> str:
    if is_x86:
        return "v" if first[1] else first[0][0]
    return first[0][0] + (first[6] or "") + "[" * operands.startswith("[", first.end())


def _held(row: _Row, name: str, width: int) -> dict[str, float]:
    match row.unit:
        case "":
            return {}
        case "packed divider":
            return {"divider": row.cycles * width / 16}
        case "gather":
            lanes = width // (8 if name.endswith(("q", "pd")) or name[-3:-1] == "qp" or name[-2] == "q" else 4)
            return {"gather": row.cycles * lanes, "issue": 1 + lanes / 8, "cache": row.cycles * lanes}
        case "float" | "shuffle" | "vector":
            operations = max(row.cycles * _PIPES[row.unit], 1)
            return {row.unit: row.cycles, "vector": operations / (2 if width == 64 else _PIPES["vector"])}
    return {row.unit: row.cycles}


def _registers(
    name: str, operands: str, registers: list[str], stores: bool, is_x86: bool
) -> tuple[str | None, tuple[str, ...]]:
    """The register that it writes, and those that it reads."""
    if _SETS_FLAGS.match(name):
        return "flags", tuple(registers)
    if stores or not registers:
        return None, tuple(registers)
    if name in ("div", "idiv", "mul") and is_x86:
        return "a", ("a", *registers)
    if "xor" in name and len(set(registers)) == 1 < len(registers):
        return registers[0], ()
    is_read = _ACCUMULATES.match(name) or (is_x86 and not _REPLACES.match(name) and operands.count(",") < 2)
    is_read = is_read or ("{k" in operands and "{z}" not in operands and not operands.startswith("k"))
    return registers[0], (*registers[not is_read :], *["flags"] * bool(_READS_FLAGS.match(name)))


def _arm_bytes(name: str, operands: str) -> int:
    if "}[" in operands or name.endswith("1r"):
        return 4
    count = operands.partition("[")[0].count(",")
    return count * _ARM_BYTES.get(operands.lstrip("{ ")[0], 4)
