"""What the lowering of a subscript or a call needs to lower the expressions inside it."""

import ast
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from lanewise.frontend.arithmetic import Arithmetic
from lanewise.frontend.builder import Builder
from lanewise.frontend.scope import Scope
from lanewise.frontend.source import Source
from lanewise.frontend.values import Kind, Value
from lanewise.ir import Buffer, Call, Expr


@dataclass(frozen=True)
class Results:
    """A call that gives a tuple, and has yet to be unpacked."""

    call: Call
    kinds: tuple[Kind, ...]


Result: TypeAlias = Value | Buffer | Results | list["Result"]


class Lowering(Protocol):
    """`expressions.Expressions` is the one there is."""

    scope: Scope
    source: Source
    builder: Builder
    arithmetic: Arithmetic

    def result(self, node: ast.expr) -> Result: ...
    def value(self, node: ast.expr) -> Value: ...
    def index(self, node: ast.expr, role: str) -> Expr: ...
    def constant(self, node: ast.expr, role: str) -> int: ...
    def shallow(self, value: Value) -> Value: ...
