"""LLVM's spelling of types and constants, and a builder of one function's text."""

import struct
from dataclasses import dataclass, field
from functools import cache

from lanewise.ir import Const, Type


@cache
def element_type(type_: Type) -> str:
    """f16 and bf16 travel as their bits."""
    if type_.is_bool:
        return "i1"
    return {32: "float", 64: "double"}[type_.bits] if type_.is_float and not type_.is_storage else f"i{type_.bits}"


def vector_of(element: str, lanes: int) -> str:
    return element if lanes == 1 else f"<{lanes} x {element}>"


@cache
def value_type(type_: Type) -> str:
    return vector_of(element_type(type_), type_.lanes)


def suffix(type_: Type) -> str:
    """What an overloaded intrinsic's name ends in."""
    element = f"f{type_.bits}" if type_.is_float and not type_.is_storage else element_type(type_)
    return element if type_.lanes == 1 else f"v{type_.lanes}{element}"


def constant(const: Const) -> str:
    type_, element = const.type, element_type(const.type)
    if isinstance(const.value, tuple):
        return "<" + ", ".join(f"{element} {value}" for value in const.value) + ">"
    if type_.is_bool:
        scalar = "true" if const.value else "false"
    elif type_.is_storage:
        half = struct.pack(">e", const.value) if type_.kind == "f" else struct.pack(">f", const.value)[:2]
        scalar = str(int.from_bytes(half))
    elif type_.is_float:
        scalar = "0x" + struct.pack(">d", const.value).hex().upper()
    else:
        scalar = str(const.value)
    return scalar if type_.lanes == 1 else f"splat ({element} {scalar})"


@dataclass
class Phi:
    name: str
    type: str
    incoming: list[tuple[str, str]]  # values, and the blocks that they come from

    def __str__(self) -> str:
        return f"  {self.name} = phi {self.type} " + ", ".join(f"[{value}, %{block}]" for value, block in self.incoming)


@dataclass
class Body:
    """The instructions of one function. Each gets the debug location that is current, if there is one."""

    declarations: dict[str, None]
    location: str = ""
    label: str = "entry"
    allocas: list[str] = field(default_factory=list)
    lines: list[str | Phi] = field(default_factory=list)
    phis: dict[str, Phi] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)
    _count: int = 0

    def name(self, hint: str = "") -> str:
        self._count += 1
        return f"{hint or 't'}.{self._count}"

    def do(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}{self.location}")

    def value(self, instruction: str) -> str:
        self._count += 1
        name = f"%t{self._count}"
        self.lines.append(f"  {name} = {instruction}{self.location}")
        return name

    def call(self, result: str, function: str, *args: tuple[str, str]) -> str:
        """Calls a function from outside the module, given the type and value of each argument."""
        self.declarations[f"declare {result} @{function}({', '.join(type_ for type_, _ in args)})"] = None
        call = f"call {result} @{function}({', '.join(f'{type_} {value}' for type_, value in args)})"
        if result != "void":
            return self.value(call)
        self.do(call)
        return ""

    def alloca(self, type_: str, alignment: int) -> str:
        name = "%" + self.name("slot")
        self.allocas.append(f"  {name} = alloca {type_}, align {alignment}")
        return name

    def start(self, label: str) -> None:
        self.label = label
        self.lines.append(f"{label}:")

    def phi(self, type_: str, incoming: list[tuple[str, str]]) -> Phi:
        """One that is left out unless its name gets into `used`: most variables are dead at most joins."""
        phi = Phi("%" + self.name("joined"), type_, incoming)
        self.phis[phi.name] = phi
        self.lines.append(phi)
        return phi

    def text(self) -> str:
        needed = [name for name in self.phis if name in self.used]
        for name in needed:
            needed += {value for value, _ in self.phis[name].incoming if value in self.phis} - self.used
            self.used.update(value for value, _ in self.phis[name].incoming)
        lines = (str(line) for line in self.lines if isinstance(line, str) or line.name in self.used)
        return "\n".join(["entry:", *self.allocas, *lines])
