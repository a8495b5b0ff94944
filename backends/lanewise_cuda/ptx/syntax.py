"""Reads PTX text. A function's body is parsed only when it is asked for."""

import re
import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

from lanewise.errors import LanewiseError

_COMMENT = re.compile(r'//[^\n]*|/\*.*?\*/|("[^"\n]*")', re.S)
_ITEM = re.compile(
    r"\s*(?:\.(?:version|target|address_size|file)\b[^\n]*|\.section\b[^}]*\}"
    r"|(?:\.(?:visible|extern|weak)\s+)?(?:"
    r"\.(?:entry|func)\s*(?:\((?P<results>[^)]*)\))?\s*(?P<name>[\w$]+)\s*(?:\((?P<parameters>[^)]*)\))?"
    r"(?P<directives>[^{;]*)(?:;|(?P<body>\{))"
    r"|(?P<variable>\.(?:global|const|shared)\b[^;]*);))"
)
_STATEMENT = re.compile(r"\s*(?:\.loc\b[^\n]*|\.pragma\b[^;]*;|([{}])|([\w$]+)\s*:(?!:)|([^;]+);)")
_INSTRUCTION = re.compile(r"(?:@(\S+)\s+)?([\w.:]+)(.*)", re.S)
_OPERAND = re.compile(r"\{[^}]*\}|\([^)]*\)|[^,]+")
_DECLARATION = re.compile(
    r"\.(\w+)\s+(?:\.align\s+(\d+)\s+)?\.(\w+)\s+(?:\.ptr\s*(?:\.\w+\s*)*?\.align\s+\d+\s+)?([^=]*)(?:=(.*))?", re.S
)
_DECLARED = re.compile(r"([\w$%]+)(?:<(\d+)>|\[(\d*)\])?")
_BRACE = re.compile("[{}]")


class PtxError(LanewiseError):
    """The text is not PTX, or uses what the emulator does not know."""


class Type(NamedTuple):
    kind: str  # b, u, s, f, bf, tf or pred
    bits: int

    def __str__(self) -> str:
        return "pred" if self.kind == "pred" else f"{self.kind}{self.bits}"

    @property
    def is_float(self) -> bool:
        """Whether LLVM computes in it. The narrower formats stay bits."""
        return self.kind == "f" and self.bits >= 32

    @property
    def llvm(self) -> str:
        return {32: "float", 64: "double"}[self.bits] if self.is_float else f"i{self.bits}"


PRED, B32, B64, F32, F64 = Type("pred", 1), Type("b", 32), Type("b", 64), Type("f", 32), Type("f", 64)
INTEGERS = {f"{kind}{bits}": Type(kind, bits) for kind in "bus" for bits in (8, 16, 32, 64)}
FLOATS = {"f32": F32, "f64": F64}
NUMBERS = INTEGERS | FLOATS
TYPES = NUMBERS | {"pred": PRED, "f16": Type("f", 16), "bf16": Type("bf", 16), "tf32": Type("tf", 32)}


def literal(text: str, type_: Type) -> int:
    """The bits of a constant."""
    if text[:2].lower() in ("0f", "0d"):
        bits, given = int(text[2:], 16), "f" if text[1] in "fF" else "d"
        if not type_.is_float or type_.bits == 8 * struct.calcsize(given):
            return bits
        value = struct.unpack(given, bits.to_bytes(struct.calcsize(given), "little"))[0]
    elif type_.is_float:
        value = float(text)
    else:
        number = int(text, 8) if re.fullmatch(r"-?0\d+", text) else int(text.rstrip("U"), 0)
        return int(number != 0) if type_ is PRED else number % (1 << type_.bits)
    return int.from_bytes(struct.pack("f" if type_.bits == 32 else "d", value), "little")


def items(operand: str) -> list[str]:
    """The parts of `{a, b}` or `(a, b)`; any other operand is its own only part."""
    return [part for part in operand.strip("{}()").split(",") if part]


@dataclass(eq=False)
class Variable:
    space: str
    name: str
    type: Type
    align: int
    size: int | None  # in bytes; dynamic shared memory has none
    count: int | None = None  # `%r<3>` declares %r0, %r1 and %r2
    initial: bytes = b""


@dataclass
class Instruction:
    """Its translation takes each modifier that it understands, and any that is left is an error."""

    line: int
    guard: str | None
    name: str
    operands: list[str]

    def __post_init__(self) -> None:
        self.opcode, *self.modifiers = self.name.split(".")

    def take(self, *choices: str) -> str | None:
        for modifier in self.modifiers:
            if modifier in choices:
                self.modifiers.remove(modifier)
                return modifier
        return None

    def need(self, *choices: str) -> str:
        if (found := self.take(*choices)) is None:
            others = "".join(f".{modifier}" for modifier in self.modifiers)
            self.refuse(f"it must have one of .{', .'.join(choices)}" + (f", but has {others}" if others else ""))
        return found

    def type(self, choices: Collection[str] = NUMBERS) -> Type:
        return TYPES[self.need(*choices)]

    def refuse(self, why: str) -> NoReturn:
        raise PtxError(f"cannot emulate {self.name} at line {self.line} of the PTX: {why}")


class Label(NamedTuple):
    name: str


@dataclass
class Scope:
    variables: list[Variable] = field(default_factory=list)
    statements: list["Instruction | Label | Scope"] = field(default_factory=list)


class Function(NamedTuple):
    name: str
    results: list[Variable]
    parameters: list[Variable]
    threads: range  # the sizes of block that it may be launched with
    start: int  # of its body in the text


class Module:
    def __init__(self, text: str) -> None:
        self._text = _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text).rstrip()
        self.functions: dict[str, Function] = {}
        self.variables: dict[str, Variable] = {}
        at = 0
        while at < len(self._text):
            item = _ITEM.match(self._text, at) or self._unreadable(at)
            at = item.end()
            if item["variable"]:
                self.variables |= {variable.name: variable for variable in _declared(item["variable"])}
            elif item["body"]:
                results, parameters = (_parameters(item[part] or "") for part in ("results", "parameters"))
                threads = _block_sizes(item["directives"])
                self.functions[item["name"]] = Function(item["name"], results, parameters, threads, at)
                at = self._past_body(at)

    def line(self, number: int) -> str:
        return " ".join(self._text.split("\n")[number - 1].split())

    def body(self, function: Function) -> Scope:
        text, at = self._text, function.start
        scopes, line, counted = [Scope()], 1, 0
        while True:
            found = _STATEMENT.match(text, at) or self._unreadable(at)
            brace, label, statement = found.groups()
            at = found.end()
            if brace == "{":
                scopes.append(Scope())
            elif brace:
                closed = scopes.pop()
                if not scopes:
                    return closed
                scopes[-1].statements.append(closed)
            elif label:
                scopes[-1].statements.append(Label(label))
            elif statement and statement[0] == ".":
                scopes[-1].variables += _declared(statement)
            elif statement:
                line, counted = line + text.count("\n", counted, found.start(3)), found.start(3)
                guard, name, rest = (_INSTRUCTION.match(statement) or self._unreadable(counted)).groups()
                scopes[-1].statements.append(Instruction(line, guard, name, _OPERAND.findall("".join(rest.split()))))

    def _past_body(self, start: int) -> int:
        depth = 1
        for brace in _BRACE.finditer(self._text, start):
            depth += 1 if brace[0] == "{" else -1
            if not depth:
                return brace.end()
        raise PtxError("the PTX ends inside a function")

    def _unreadable(self, at: int) -> NoReturn:
        line = self._text.count("\n", 0, len(self._text) - len(self._text[at:].lstrip())) + 1
        raise PtxError(f"cannot read line {line} of the PTX: {self.line(line):.80}")


def _block_sizes(directives: str) -> range:
    found = re.search(r"\.(max|req)ntid\s+(\d+)", directives)
    most = int(found[2]) if found else 1024
    return range(most if found and found[1] == "req" else 1, most + 1)


def _parameters(text: str) -> list[Variable]:
    return [variable for part in text.split(",") if part.strip() for variable in _declared(part.strip())]


def _declared(text: str) -> Iterator[Variable]:
    found = _DECLARATION.fullmatch(text)
    names = [_DECLARED.fullmatch(name.strip()) for name in found[4].split(",")] if found else []
    if not found or found[3] not in TYPES or not all(names):
        raise PtxError(f"cannot emulate the declaration {text:.80}")
    space, align, type_ = found[1], found[2], TYPES[found[3]]
    each = type_.bits // 8
    values = items("".join((found[5] or "").split()))
    initial = b"".join(literal(value, type_).to_bytes(each, "little") for value in values)
    for name, count, length in (name.groups() for name in names if name):
        size = None if length == "" else each * int(length or 1)
        yield Variable(space, name, type_, int(align or each), size, int(count) if count else None, initial)
