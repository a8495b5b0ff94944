"""Writes one PTX function as LLVM IR, for one thread.

For most launches no pass of LLVM's runs on it, since they take less time than that would. So within a basic block, a
register's value goes straight to its uses, and only a register that is read in another block gets a stack slot.
"""

import re
import struct
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple, TypeAlias

from lanewise_cuda.ptx.layout import Layout
from lanewise_cuda.ptx.syntax import B32, Function, Instruction, Label, Module, Scope, Type, Variable, literal

Translation: TypeAlias = Callable[["Builder", Instruction], None]

# In the order of the first fields of the runtime's `Thread`. Launches have one dimension.
_SPECIAL = ("%tid.x", "%ntid.x", "%ctaid.x", "%nctaid.x", "%laneid", "%warpid")
_FIXED = {f"%{n}{name}.{axis}": int(n == "n") for n in ("", "n") for name in ("tid", "ctaid") for axis in "yz"}
_NUMBERED = re.compile(r"(.*?)(0|[1-9]\d*)")
_STALE = 0xA5A5A5A5A5A5A5A5  # in a register that was never written
_WORDS = 16  # enough for the operands of any instruction of a warp


def constant(bits: int, type_: Type) -> str:
    if not type_.is_float:
        return str(bits)
    if type_.bits == 64:
        return f"0x{bits:016X}"
    value = struct.unpack("f", struct.pack("I", bits))[0]
    return f"0x{struct.pack('>d', value).hex()}" if value == value else f"bitcast (i32 {bits} to float)"


class Register(NamedTuple):
    slot: str
    bits: int


class Builder:
    """Values are LLVM's text for them. `locate` gives the address of a function of the runtime or the C library."""

    def __init__(self, module: Module, function: Function, layout: Layout, locate: Callable[[str], int]) -> None:
        self.module, self.layout, self._locate = module, layout, locate
        self.callees: list[Function] = []
        self.instruction: Instruction
        self._function, self._numbers = function, count()
        self._entry: list[str] = []
        self._code: list[str] = []
        self._stores: list[tuple[int, Register]] = []  # each with its place in the code
        self._loaded: dict[Register, None] = {}
        self._held: dict[Register, tuple[str, Type]] = {}  # the values that are known in this basic block
        self._declared: dict[tuple[Variable, str], Register] = {}
        self._slots: dict[object, str] = {}
        self._registers: dict[str, Register] = {}  # those of this scope that have been looked up
        self._names: ChainMap[str, Variable] = ChainMap({}, module.variables)
        self._labels: ChainMap[str, str] = ChainMap()
        for at, variable in enumerate((*function.results, *function.parameters)):
            self._names[variable.name], self._slots[variable] = variable, f"%argument{at}"
            self._entry += [
                f"%argument{at}.at = getelementptr ptr, ptr %arguments, i64 {at}",
                f"%argument{at} = load ptr, ptr %argument{at}.at",
            ]

    def text(self, linkage: str) -> str:
        heading = f'define {linkage} void @"{self._function.name}"(ptr %thread, ptr %arguments) nounwind {{'
        slots = (
            f"{slot} = alloca i{bits}\nstore i{bits} {_STALE % (1 << bits)}, ptr {slot}" for slot, bits in self._loaded
        )
        dead = {at for at, register in self._stores if register not in self._loaded}
        code = (line for at, line in enumerate(self._code) if at not in dead)
        return "\n".join([heading, *self._entry, *slots, *code, "ret void", "}"])

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        outer = self._names, self._labels, self._registers
        names = {f"{each.name}<>" if each.count else each.name: each for each in scope.variables}
        labels = {each.name: self.fresh() for each in scope.statements if isinstance(each, Label)}
        self._names, self._labels, self._registers = self._names.new_child(names), self._labels.new_child(labels), {}
        yield
        self._names, self._labels, self._registers = outer

    def fresh(self) -> str:
        return f"%v{next(self._numbers)}"

    def emit(self, text: str) -> None:
        self._code.append(text)

    def value(self, text: str) -> str:
        name = self.fresh()
        self._code.append(f"{name} = {text}")
        return name

    def label(self, name: str) -> str:
        return self._labels.get(name) or self.instruction.refuse(f"there is no label {name}")

    def end_block(self, terminator: str, following: str | None = None) -> None:
        self._code += [terminator, f"{(following or self.fresh())[1:]}:"]
        self._held = {}

    def slot(self, key: object, type_: str, initial: str | None = None) -> str:
        """The function's own place for `key`."""
        if key not in self._slots:
            name = self._slots[key] = self.fresh()
            self._entry.append(f"{name} = alloca {type_}")
            if initial:
                self._entry.append(f"store {type_} {initial}, ptr {name}")
        return self._slots[key]

    def variable(self, name: str) -> Variable:
        numbered = _NUMBERED.fullmatch(name)
        for names in self._names.maps:
            if name in names:
                return names[name]
            if numbered and (family := names.get(f"{numbered[1]}<>")) and int(numbered[2]) < (family.count or 0):
                return family
        return self.instruction.refuse(f"{name} is unknown")

    def parameter(self, variable: Variable) -> str:
        return self.slot(variable, f"[{variable.size} x i8]")

    def register(self, name: str) -> Register:
        if name not in self._registers:
            variable = self.variable(name)
            if variable.space != "reg":
                self.instruction.refuse(f"{name} is not a register")
            fresh = Register(self.fresh(), variable.type.bits)
            self._registers[name] = self._declared.setdefault((variable, name), fresh)
        return self._registers[name]

    def read(self, operand: str, type_: Type) -> str:
        """Of a register that is wider than the type, the low bits."""
        if operand not in self._registers and (value := self._other_than_register(operand, type_)):
            return value
        register = self._fitting(operand, type_)
        if register not in self._held:
            whole = type_ if type_.bits == register.bits else Type("b", register.bits)
            self._loaded[register] = None
            self._held[register] = self.value(f"load {whole.llvm}, ptr {register.slot}"), whole
        value, held = self._held[register]
        if held.llvm == type_.llvm:
            return value
        return self.from_bits(self.resize(self.to_bits(value, held), held, type_.bits), type_)

    def _fitting(self, operand: str, type_: Type) -> Register:
        register = self.register(operand)
        if register.bits < type_.bits:
            self.instruction.refuse(f"{operand} has only {register.bits} bits")
        return register

    def _other_than_register(self, operand: str, type_: Type) -> str | None:
        if operand[0] in "-0123456789":
            return constant(literal(operand, type_), type_)
        if operand[0] == "!":
            return self.value(f"xor i1 {self.read(operand[1:], type_)}, true")
        if operand in _FIXED:
            return str(_FIXED[operand])
        if operand in _SPECIAL:
            field = self.value(f"getelementptr i32, ptr %thread, i64 {_SPECIAL.index(operand)}")
            return self.resize(self.value(f"load i32, ptr {field}"), B32, type_.bits)
        variable = self.variable(operand)
        return None if variable.space in ("reg", "param") else str(self.layout.address(variable))

    def sources(self, *types: Type) -> list[str]:
        """The operands after the destination."""
        operands = self.instruction.operands[1:]
        if len(operands) != len(types):
            self.instruction.refuse(f"it must have {len(types) + 1} operands")
        return list(map(self.read, operands, types))

    def write(self, operand: str, value: str, type_: Type) -> None:
        """A wider register gets the value extended."""
        if operand == "_":
            return
        register = self._fitting(operand, type_)
        if register.bits > type_.bits:
            value, type_ = self.resize(self.to_bits(value, type_), type_, register.bits), Type("b", register.bits)
        self._held[register] = value, type_
        self._stores.append((len(self._code), register))
        self.emit(f"store {type_.llvm} {value}, ptr {register.slot}")

    def result(self, value: str, type_: Type) -> None:
        self.write(self.instruction.operands[0], value, type_)

    def resize(self, value: str, type_: Type, bits: int) -> str:
        verb = "trunc" if bits < type_.bits else "sext" if type_.kind == "s" else "zext"
        return value if bits == type_.bits else self.value(f"{verb} i{type_.bits} {value} to i{bits}")

    def to_bits(self, value: str, type_: Type) -> str:
        return self.value(f"bitcast {type_.llvm} {value} to i{type_.bits}") if type_.is_float else value

    def from_bits(self, value: str, type_: Type) -> str:
        return self.value(f"bitcast i{type_.bits} {value} to {type_.llvm}") if type_.is_float else value

    def binary(self, operation: str, type_: Type, a: str | int, b: str | int) -> str:
        return self.value(f"{operation} {type_.llvm} {a}, {b}")

    def select(self, condition: str, type_: Type, a: str | int, b: str | int) -> str:
        return self.value(f"select i1 {condition}, {type_.llvm} {a}, {type_.llvm} {b}")

    def intrinsic(self, name: str, type_: Type, *values: str | int, more: str = "") -> str:
        """One of LLVM's, whose operands and result have one type."""
        operands = ", ".join(f"{type_.llvm} {value}" for value in values)
        return self.value(f"call {type_.llvm} @llvm.{name}({operands}{more})")

    def call(self, returns: str, name: str, *arguments: str) -> str:
        text = f"call {returns} inttoptr (i64 {self._locate(name)} to ptr)({', '.join(arguments)})"
        if returns != "void":
            return self.value(text)
        self.emit(text)
        return ""

    def runtime(self, returns: str, name: str, *arguments: str) -> str:
        """Calls a function that takes the thread and the line first."""
        return self.call(returns, name, "ptr %thread", f"i32 {self.instruction.line}", *arguments)

    def collective(self, name: str, words: Sequence[str | int], results: int) -> list[str]:
        """Passes 32-bit words to an instruction of the warp, and gives those that come back in their place."""
        array = self.slot("words", f"[{_WORDS} x i32]")
        places = [self.value(f"getelementptr i32, ptr {array}, i64 {at}") for at in range(max(len(words), results))]
        self._code += (f"store i32 {word}, ptr {place}" for word, place in zip(words, places, strict=False))
        self.runtime("void", name, f"ptr {array}")
        return [self.value(f"load i32, ptr {place}") for place in places[:results]]
