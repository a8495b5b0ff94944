"""The statements of a kernel in the making. Expressions are the loop IR's, and an `Intrinsic` names a function."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

from lanewise.ir import Buffer, Expr, Load, Var
from lanewise.ir import walk as expressions


class Place(NamedTuple):
    """In the user's Python. Lines and columns count characters from 1."""

    file: str
    line: int
    column: int
    text: str  # the whole line


@dataclass(eq=False)
class Statement:
    place: Place

    @property
    def operands(self) -> tuple[Expr, ...]:
        return ()

    @property
    def blocks(self) -> tuple[Block, ...]:
        return ()


Block: TypeAlias = list[Statement]


@dataclass(eq=False)
class Assign(Statement):
    target: Var | Load
    value: Expr

    @property
    def operands(self) -> tuple[Expr, ...]:
        return (self.value, self.target) if isinstance(self.target, Load) else (self.value,)


@dataclass(eq=False)
class Check(Statement):
    """Fails the call unless `condition` holds. Python would raise `error` here."""

    condition: Expr
    error: type[Exception]
    message: str

    @property
    def operands(self) -> tuple[Expr, ...]:
        return (self.condition,)


@dataclass(eq=False)
class Jump(Statement):
    keyword: Literal["break", "continue"]


@dataclass(eq=False)
class If(Statement):
    condition: Expr
    then: Block = field(default_factory=list)
    otherwise: Block = field(default_factory=list)

    @property
    def operands(self) -> tuple[Expr, ...]:
        return (self.condition,)

    @property
    def blocks(self) -> tuple[Block, ...]:
        return self.then, self.otherwise


@dataclass(eq=False)
class Loop(Statement):
    """`for var in range(*header)`, or with no variable, `while header[0]`."""

    var: Var | None
    header: tuple[Expr, ...]
    body: Block = field(default_factory=list)
    carried: frozenset[Var] = frozenset()  # the slots that one iteration may set for the next

    @property
    def operands(self) -> tuple[Expr, ...]:
        return self.header

    @property
    def blocks(self) -> tuple[Block, ...]:
        return (self.body,)


@dataclass(eq=False)
class Group(Statement):
    """Statements in line: a place to add to later, or one that `Leave` jumps to the end of."""

    body: Block = field(default_factory=list)

    @property
    def blocks(self) -> tuple[Block, ...]:
        return (self.body,)


@dataclass(eq=False)
class Leave(Statement):
    group: Group


@dataclass(eq=False)
class Allocate(Statement):
    """A local buffer, and the view of it as one row. `clear` stands in for it where it has to be made elsewhere."""

    buffer: Buffer
    flat: Buffer
    clear: Block

    @property
    def operands(self) -> tuple[Expr, ...]:
        return self.buffer.shape


def walk(block: Block) -> Iterator[Statement]:
    for statement in block:
        yield statement
        for inner in statement.blocks:
            yield from walk(inner)


def mapped(statement: Statement, change: Callable[[Expr], Expr], inner: Callable[[Statement], Block]) -> Statement:
    """A copy, with `change` applied to each part of its expressions and `inner` to each statement of its blocks."""

    def changed(expr: Expr) -> Expr:
        return expressions.rewrite(expr, change)

    blocks = [[made for each in block for made in inner(each)] for block in statement.blocks]
    match statement:
        case Assign(place, target, value):
            moved = changed(target) if isinstance(target, Load) else target
            assert isinstance(moved, Var | Load)
            return Assign(place, moved, changed(value))
        case Check(_, condition):
            return replace(statement, condition=changed(condition))
        case If(place, condition):
            return If(place, changed(condition), *blocks)
        case Loop(_, _, header):
            return replace(statement, header=tuple(map(changed, header)), body=blocks[0])
    return statement
