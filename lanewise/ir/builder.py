"""Writes IR, statement by statement."""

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


class BlockBuilder:
    """Statements in the making."""

    def __init__(self) -> None:
        self.statements: list[Stmt] = []

    def emit(self, *stmts: Stmt) -> None:
        self.statements += stmts

    @contextmanager
    def diverted(self) -> Iterator[list[Stmt]]:
        """What is emitted inside goes to a new block."""
        outer, self.statements = self.statements, []
        try:
            yield self.statements
        finally:
            self.statements = outer

    def capture(self, write: Callable[[], object]) -> Block:
        with self.diverted() as inner:
            write()
        return tuple(inner)

    @contextmanager
    def nested(self, wrap: Callable[[Block], Stmt | Block]) -> Iterator[None]:
        """What is emitted inside is passed to `wrap`, whose result is emitted in its place."""
        with self.diverted() as inner:
            yield
        wrapped = wrap(tuple(inner))
        self.emit(*(wrapped if isinstance(wrapped, tuple) else (wrapped,)))


class Code(BlockBuilder):
    """The compiler's own statements, with a supply of names that no user can write."""

    def __init__(self, mark: str = "v") -> None:
        """Builders that write into one function need different marks."""
        super().__init__()
        self._mark = mark
        self._numbers = count(1)

    def fresh(self, name: str, type_: Type = I64) -> Var:
        return Var(f"{name}.{self._mark}{next(self._numbers)}", type_)

    def variable(self, name: str, value: Expr) -> Var:
        var = self.fresh(name, value.type)
        self.emit(Assign(var, value))
        return var

    def let(self, name: str, value: Expr) -> Expr:
        """The value as it is now, cheap to repeat."""
        return value if isinstance(value, Const) else self.variable(name, value)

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
