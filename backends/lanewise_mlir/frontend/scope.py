"""The state of one import: what each SSA value stands for, and the statements so far.

A value with one use is written into that use, so that `total += a * b` reaches the analyses as one statement.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mlir import ir as mlir

from lanewise import ir
from lanewise.analysis.polynomial import Polynomial
from lanewise.errors import CompileError, Diagnostic
from lanewise.frontend.builder import Builder
from lanewise.ir import build, printer, walk
from lanewise.ir.labels import Labels
from lanewise.status import Status
from lanewise_mlir.frontend.constants import Constants
from lanewise_mlir.frontend.source import Source

_LARGEST_REPEATED = 12
_KEEP_SIGN = (ir.Opcode.ADD, ir.Opcode.MUL, ir.Opcode.FLOORDIV, ir.Opcode.MOD, ir.Opcode.MIN, ir.Opcode.MAX)


def only_user(value: mlir.Value) -> mlir.Operation | None:
    uses = iter(value.uses)
    first = next(uses, None)
    return first.owner.operation if first and next(uses, None) is None else None


def has_load(expr: ir.Expr) -> bool:
    return bool(walk.loads(expr))


class Packing(NamedTuple):
    """The packed tensor has an axis for each of `order`, and then one within the tile for each of `tiled`."""

    is_pack: bool
    order: tuple[int, ...]
    tiled: tuple[int, ...]


@dataclass
class Notes:
    """What the bufferized module no longer says, by the place of each operation."""

    constants: Constants
    tensor_arguments: tuple[int, ...]
    packings: dict[ir.Loc, Packing] = field(default_factory=dict)
    tensors: dict[ir.Loc, tuple[list[int], list[int]]] = field(default_factory=dict)  # see `tensor_places`


class Scope(Builder):
    """`run` imports a block's operations and returns its terminator."""

    def __init__(self, source: Source, notes: Notes, run: Callable[["Scope", mlir.Block], mlir.Operation]) -> None:
        super().__init__()
        self.source, self.notes, self._run = source, notes, run
        self.operation: mlir.Operation
        self.buffers: dict[mlir.Value, ir.Buffer] = {}
        self.sizes: dict[ir.Var, None] = {}
        self.equalities: list[tuple[ir.Expr, ir.Expr]] = []  # that every call must meet
        self.outputs: dict[mlir.Value, Callable[[Sequence[ir.Expr]], ir.Buffer]] = {}  # allocations that are returned
        self.globals: dict[str, mlir.Operation] = {}
        self.counters: set[ir.Var] = set()  # loop variables that are never negative
        self.owned: set[mlir.Value] = set()  # each has a variable to itself, which its last use may overwrite
        self.accumulators: dict[mlir.Value, ir.Expr | None] = {}  # for a `maxnumf`, whether it has met a number
        self.loop_indices: list[ir.Expr] = []  # of the linalg operation
        self.is_frozen = False  # the block writes no memory until its end
        self.depth = 0
        self._scalars: dict[mlir.Value, ir.Expr] = {}
        self._unread: dict[mlir.Value, None] = {}  # hold a load that must happen before the next store
        self._fills: dict[ir.Buffer, tuple[ir.Const, list[ir.Stmt]]] = {}  # with the block in which that is known
        self._labels = Labels()

    def run(self, block: mlir.Block) -> mlir.Operation:
        return self._run(self, block)

    def error(self, code: str, message: str) -> CompileError:
        return CompileError(Diagnostic(self.loc.line, self.loc.column, code, message))

    def unsupported(self, form: str = "", fix: str = "") -> CompileError:
        return self.source.unsupported(self.operation, form, fix)

    def variable(self, name: str, type_: ir.Type) -> ir.Var:
        return ir.Var(self.unique(name), type_)

    def scalar(self, value: mlir.Value) -> ir.Expr:
        self._unread.pop(value, None)
        return self._scalars[value]

    def scalars(self, values: Sequence[mlir.Value]) -> list[ir.Expr]:
        return [self.scalar(value) for value in values]

    def steady(self, expr: ir.Expr) -> ir.Expr:
        """The value in a form that a layout or a loop's bound may repeat."""
        return self.snapshot(expr) if self.size(expr) > 3 * _LARGEST_REPEATED or has_load(expr) else expr

    def alias(self, value: mlir.Value, expr: ir.Expr) -> None:
        self._scalars[value] = expr

    def bind(self, value: mlir.Value, expr: ir.Expr) -> None:
        self._scalars[value] = expr = self.shallow(expr)
        if isinstance(expr, ir.Var | ir.Const):
            return
        user, owner = only_user(value), value.owner
        reads = not self.is_frozen and has_load(expr)
        if user and user.block == (owner if isinstance(owner, mlir.Block) else owner.operation.block):
            if reads:
                self._unread[value] = None
        elif reads or expr.type.is_float or not self.is_small(expr):
            self._keep(value)

    def is_small(self, expr: ir.Expr) -> bool:
        return self.size(expr) <= _LARGEST_REPEATED and (expr.type == ir.I64 or self.is_cheap(expr))

    def _keep(self, value: mlir.Value) -> None:
        expr = self._scalars[value]
        self._scalars[value] = var = self.variable(self.source.name(value), expr.type)
        self.emit(ir.Assign(var, expr, self.source.place(value.location) or self.loc))

    def settle(self) -> None:
        """Runs the loads that are still waiting for their use. Call it before anything that may write."""
        for value in self._unread:
            self._keep(value)
        self._unread.clear()

    @contextmanager
    def region(self) -> Iterator[list[ir.Stmt]]:
        self.settle()
        loc, operation = self.loc, self.operation
        self.depth += 1
        if self.depth > self.source.limits.nesting_depth:
            raise self.error("too-deep", self.source.too_deep("loops and branches"))
        with self.diverted() as block:
            yield block
        self.depth -= 1
        self.loc, self.operation = loc, operation

    @contextmanager
    def labelled(self, name: str) -> Iterator[str]:
        with self._labels.inside(label := self._labels.fresh(name)):
            yield label

    @contextmanager
    def loop(self, name: str, start: ir.Expr, stop: ir.Expr, step: int = 1) -> Iterator[ir.Var]:
        var = self.variable(name, ir.I64)
        if self.is_natural(start):
            self.counters.add(var)
        with self.labelled(name) as label, self.region() as body:
            yield var
        self.emit(ir.For(var, start, stop, step, tuple(body), label, self.loc))

    def is_natural(self, expr: ir.Expr) -> bool:
        """Whether an index is plainly never negative, so that truncating and flooring division agree on it."""
        if isinstance(expr, ir.Op):
            return expr.type == ir.I64 and expr.code in _KEEP_SIGN and all(map(self.is_natural, expr.args))
        value = build.integer_value(expr)
        return expr in self.sizes or expr in self.counters if value is None else value >= 0

    def require(self, condition: ir.Expr, status: Status) -> None:
        if condition != build.TRUE:
            name = self.source.written(self.operation.location)
            self.emit(ir.Check(condition, status, self.loc._replace(text=f"`{name}`" if name else "")))

    def require_equal(self, a: ir.Expr, b: ir.Expr) -> None:
        """Of two extents."""
        gap = (Polynomial.of(a) - Polynomial.of(b)).constant
        if gap:
            extents = f"{printer.expression(a)} and {printer.expression(b)}"
            raise self.error("shape-mismatch", f"the extents {extents} must be equal here")
        if gap is None:
            self.equalities += [] if self.depth else [(a, b)]
            self.require(build.eq(a, b), Status.BAD_SIZE)

    def element(self, buffer: ir.Buffer, indices: Sequence[ir.Expr]) -> ir.Load:
        """A memref of rank 0 is a buffer of one element."""
        return ir.Load(buffer, tuple(indices) or (build.ZERO,), buffer.dtype, self.loc)

    def store(self, element: ir.Load, value: ir.Expr) -> None:
        if element.buffer.root.contents:
            raise self.error("bad-constant", f"`{element.buffer.root.name}` is a constant, and cannot be written")
        self.settle()
        self._fills.pop(element.buffer.root, None)
        self.emit(ir.Store(element.buffer, element.indices, value, self.loc))

    def note_fill(self, buffer: ir.Buffer, value: ir.Expr | None) -> None:
        """Every element of the buffer has just been set to this value."""
        if isinstance(value, ir.Const) and not buffer.origin:
            self._fills[buffer] = value, self.statements

    def fill_of(self, buffer: ir.Buffer) -> ir.Const | None:
        """The constant that every element of a buffer holds here, if one is known."""
        value, block = self._fills.get(buffer, (None, None))
        return value if block is self.statements else None

    def define(self, buffer: ir.Buffer, name: str) -> ir.Buffer:
        shape, strides = (tuple(map(self.steady, exprs)) for exprs in (buffer.shape, buffer.strides))
        buffer = replace(
            buffer, name=name, shape=shape, strides=strides, offset=self.steady(buffer.offset), loc=self.loc
        )
        self.emit(ir.Define(buffer, self.loc))
        return buffer
