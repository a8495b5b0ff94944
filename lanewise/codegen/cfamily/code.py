"""Pieces of printed code: expressions that know their precedence, and lines that know their region."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from lanewise.codegen.cfamily.ranges import Range


class Precedence(IntEnum):
    CHOICE = 0
    LOGIC = 1  # also the bitwise operators: mixed, they always get parentheses
    COMPARISON = 2
    SUM = 3
    PRODUCT = 4
    PREFIX = 5
    ATOM = 6


class Code(NamedTuple):
    text: str
    precedence: Precedence = Precedence.ATOM
    range: Range | None = None  # of an integer, where more is known than its type says

    def __str__(self) -> str:
        return self.text

    def at_least(self, precedence: int) -> str:
        return self.text if self.precedence >= precedence else f"({self.text})"


def call(function: str, *args: Code | str) -> Code:
    return Code(f"{function}({', '.join(map(str, args))})")


def prefix(operator: str, operand: Code) -> Code:
    doubled = operand.text.startswith(operator) and operator == "-"
    return Code(operator + operand.at_least(Precedence.ATOM if doubled else Precedence.PREFIX), Precedence.PREFIX)


def infix(left: Code, operator: str, right: Code) -> Code:
    if operator in ("+", "-", "*", "/", "%"):
        level = Precedence.SUM if operator in "+-" else Precedence.PRODUCT
        return Code(f"{left.at_least(level)} {operator} {right.at_least(level + 1)}", level)
    if operator in ("&", "|", "^", "<<", ">>"):
        level, inner = Precedence.LOGIC, Precedence.PREFIX
    elif operator in ("&&", "||"):
        level, inner = Precedence.LOGIC, Precedence.COMPARISON
    else:
        level, inner = Precedence.COMPARISON, Precedence.SUM
    return Code(f"{left.at_least(inner)} {operator} {right.at_least(inner)}", level)


class Line(NamedTuple):
    text: str
    depth: int = 0
    tag: int | None = None  # of the innermost `Region` around it


@dataclass(frozen=True)
class Source:
    """A whole file. `tags` maps a line's number, from 1, to the tag of its `Region`."""

    text: str
    tags: dict[int, int]

    @classmethod
    def of(cls, sections: Iterable[str | Iterable[Line]]) -> "Source":
        """The sections in order, with a blank line between them."""
        lines: list[Line] = []
        for section in sections:
            found = list(map(Line, section.splitlines()) if isinstance(section, str) else section)
            lines += [*found, Line("")] if found else []
        text = "\n".join("    " * line.depth + line.text for line in lines)
        return cls(text, {number: line.tag for number, line in enumerate(lines, 1) if line.tag is not None})
