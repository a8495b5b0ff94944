"""Writes lowered code, statement by statement."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from lanewise.ir import (
    I64,
    Assign,
    Block,
    Buffer,
    Const,
    Define,
    Expr,
    For,
    Stmt,
    Type,
    Var,
    build,
)


class Code:
    """Statements in the making, and a supply of names that no user can write."""

    def __init__(self, mark: str = "v") -> None:
        """Builders that write into one function need different marks."""
        self._mark = mark
        self.statements: list[Stmt] = []
        self._numbers = count(1)

    def fresh(self, name: str, type_: Type = I64) -> Var:
        return Var(f"{name}.{self._mark}{next(self._numbers)}", type_)

    def emit(self, *stmts: Stmt) -> None:
        self.statements += stmts

    def variable(self, name: str, value: Expr) -> Var:
        var = self.fresh(name, value.type)
        self.emit(Assign(var, value))
        return var

    def let(self, name: str, value: Expr) -> Expr:
        """The value as it is now, cheap to repeat."""
        return value if isinstance(value, Const) else self.variable(name, value)

    def capture(self, write: Callable[[], object]) -> Block:
        with self.nested(lambda _: ()) as inner:
            write()
        return tuple(inner)

    @contextmanager
    def nested(self, wrap: Callable[[Block], Stmt | Block]) -> Iterator[list[Stmt]]:
        """What is emitted inside is passed to `wrap`, whose result is emitted in its place."""
        outer, self.statements = self.statements, []
        yield (inner := self.statements)
        self.statements = outer
        wrapped = wrap(tuple(inner))
        self.emit(*(wrapped if isinstance(wrapped, tuple) else (wrapped,)))

    @contextmanager
    def loop(self, var: Var | str, start: Expr, stop: Expr, step: int = 1, label: str = "") -> Iterator[Var]:
        index = self.fresh(var) if isinstance(var, str) else var
        with self.nested(lambda body: For(index, start, stop, step, body, label)):
            yield index

    def scratch(self, name: str, dtype: Type, *shape: Expr | int) -> Buffer:
        extents = [build.const(extent) if isinstance(extent, int) else extent for extent in shape]
        buffer = build.dense_buffer(self.fresh(name).name, dtype, extents)
        self.emit(Define(buffer, zeroed=False))
        return buffer
