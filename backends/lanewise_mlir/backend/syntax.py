"""MLIR's spelling of types and constants, and a builder of one function's text."""

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from lanewise.abi import Names
from lanewise.codegen.llvm.syntax import constant as llvm_constant
from lanewise.ir import F32, I64, Const, Type


def element_type(type_: Type) -> str:
    """f16 and bf16 travel as their bits."""
    if type_.is_bool:
        return "i1"
    return f"f{type_.bits}" if type_.is_float and not type_.is_storage else f"i{type_.bits}"


def vector_of(element: str, lanes: int) -> str:
    return element if lanes == 1 else f"vector<{lanes}x{element}>"


def sized_type(type_: Type) -> str:
    return vector_of(element_type(type_), type_.lanes)


def value_type(type_: Type) -> str:
    """A scalar i64 is an `index`, as loops and subscripts need it."""
    return "index" if type_ == I64 else sized_type(type_)


def stored_type(type_: Type) -> str:
    """As it lies in memory, where a bool is one byte."""
    return vector_of("i8" if type_.is_bool else str(type_.element).replace("u", "i"), type_.lanes)


def literal(const: Const) -> str:
    """What follows `arith.constant`."""
    type_, value = const.type, const.value
    if isinstance(value, tuple):
        text = f"[{', '.join(_number(lane, type_.element) for lane in value)}]"
    else:
        text = _number(value, type_.element)
    if type_.lanes > 1:
        return f"dense<{text}> : {value_type(type_)}"
    return text if type_.is_bool else f"{text} : {value_type(type_)}"


def _number(value: float, type_: Type) -> str:
    if type_.is_bool:
        return "true" if value else "false"
    if type_.is_storage:
        return llvm_constant(Const(value, type_))
    if not type_.is_float:
        return str(value)
    if not math.isfinite(value):
        return "0x" + struct.pack(">f" if type_ == F32 else ">d", value).hex().upper()
    digits, mark, exponent = repr(float(value)).partition("e")
    return (digits if "." in digits else f"{digits}.0") + mark + exponent


def listed(types: Sequence[str]) -> str:
    """The arrow and result types of an operation, if it has results."""
    return "" if not types else f" -> {types[0]}" if len(types) == 1 else f" -> ({', '.join(types)})"


class Line(NamedTuple):
    text: str
    tag: int = 0


class Body:
    """The operations of one function. Constants and stack buffers stand at its top, where every region sees them."""

    def __init__(self) -> None:
        self.tag = 0
        self._top: list[Line] = []
        self._lines: list[Line] = []
        self._indent = "  "
        self._names = Names(may_hide_library=True)
        self._constants: dict[Const, str] = {}
        self._count = 0

    def name(self, hint: str = "") -> str:
        if stem := hint.partition(".")[0].partition("[")[0]:
            return "%" + self._names.fresh(stem)
        self._count += 1
        return f"%{self._count}"

    def do(self, operation: str) -> None:
        self._lines.append(Line(self._indent + operation, self.tag))

    def value(self, operation: str, hint: str = "") -> str:
        name = self.name(hint)
        self.do(f"{name} = {operation}")
        return name

    def values(self, operation: str, hints: Sequence[str]) -> list[str]:
        names = [self.name(hint) for hint in hints]
        self.do(f"{', '.join(names)} = {operation}" if names else operation)
        return names

    def at_top(self, operation: str, hint: str) -> str:
        name = self.name(hint)
        self._top.append(Line(f"  {name} = {operation}"))
        return name

    def constant(self, const: Const) -> str:
        if const not in self._constants:
            hint = f"c{const.value}".replace("-", "m") if const.type == I64 else "cst"
            self._constants[const] = self.at_top(f"arith.constant {literal(const)}", hint)
        return self._constants[const]

    def named(self, compute: Callable[[], str], hint: str) -> str:
        """The value that `compute` gives, with a name in place of its number if it is new."""
        first = len(self._lines)
        value = compute()
        start = f"{self._indent}{value} = "
        for at in reversed(range(first, len(self._lines)) if value[1].isdigit() else ()):
            if (line := self._lines[at]).text.startswith(start):
                name = self.name(hint)
                self._lines[at] = line._replace(text=line.text.replace(value, name, 1))
                return name
        return value

    @contextmanager
    def region(self, closing: str = "}") -> Iterator[None]:
        outer, self._indent = self._indent, self._indent + "  "
        yield
        self._indent = outer
        self.do(closing)

    def lines(self) -> list[Line]:
        return self._top + self._lines
