"""Small tools for writing lowered code."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from lanewise.ir import (
    I32,
    I64,
    Address,
    Assign,
    Block,
    Buffer,
    Call,
    Const,
    Define,
    Effect,
    Expr,
    For,
    Load,
    Op,
    Opcode,
    Shuffle,
    Stmt,
    Store,
    Type,
    Var,
    build,
    walk,
)

# x86 shuffles are cheapest within 16 bytes.
SEGMENT_BYTES = 16


class Code:
    """Statements in the making, and a supply of names that no user can write."""

    def __init__(self) -> None:
        self.statements: list[Stmt] = []
        self._numbers = count(1)

    def fresh(self, name: str, type_: Type = I64) -> Var:
        return Var(f"{name}.v{next(self._numbers)}", type_)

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
    def loop(self, var: Var | str, start: Expr, stop: Expr, step: int = 1) -> Iterator[Var]:
        index = self.fresh(var) if isinstance(var, str) else var
        with self.nested(lambda body: For(index, start, stop, step, body)):
            yield index

    def scratch(self, name: str, dtype: Type, *shape: Expr | int) -> Buffer:
        extents = [build.const(extent) if isinstance(extent, int) else extent for extent in shape]
        buffer = build.dense_buffer(self.fresh(name).name, dtype, extents)
        self.emit(Define(buffer, zeroed=False))
        return buffer


def splat(value: Expr, lanes: int) -> Expr:
    if value.type.lanes == lanes:
        return value
    type_ = value.type.widened(lanes)
    return Const(value.value, type_) if isinstance(value, Const) else Op(Opcode.SPLAT, (value,), type_)


def ramp(lanes: int, step: int = 1, type_: Type = I64) -> Const:
    """0, step, 2 * step, ..."""
    return Const(tuple(type_.wrap(lane * step) for lane in range(lanes)), type_.widened(lanes))


def leading_lanes(count: Expr, lanes: int) -> Expr:
    """The mask of the first `count` lanes, an i32 from 1 to `lanes`."""
    return build.lt(ramp(lanes, 1, I32), splat(count, lanes))


def leading_count(mask: Op) -> Expr | None:
    """How many lanes a mask has, if `leading_lanes` made it."""
    match mask:
        case Op(Opcode.LT, (Const(tuple()) as places, Op(Opcode.SPLAT, (count,)))):
            return count if places == ramp(mask.type.lanes, 1, I32) else None
    return None


def shuffle(first: Expr, picks: Sequence[int], second: Expr | None = None) -> Expr:
    if second is None and list(picks) == list(range(first.type.lanes)):
        return first
    return Shuffle(first, second or build.const(0, first.type), tuple(picks), first.type.widened(len(picks)))


def extract(vector: Expr, lane: Expr | int) -> Expr:
    return Op(Opcode.EXTRACT, (vector, build.const(lane) if isinstance(lane, int) else lane), vector.type.element)


def insert(vector: Expr, lane: Expr | int, value: Expr) -> Expr:
    return Op(Opcode.INSERT, (vector, build.const(lane) if isinstance(lane, int) else lane, value), vector.type)


def any_lane(mask: Expr) -> Expr:
    return Op(Opcode.ANY, (mask,), mask.type.element)


def byte_address(access: Load | Store, values: Mapping[Var, Expr]) -> Expr:
    """Where the access lies when the variables have those values."""
    index = build.add(build.flat_index(access.buffer, access.indices), access.offset or 0)
    return build.add(
        Address(access.buffer.root), build.mul(walk.substitute(index, values), access.buffer.dtype.itemsize)
    )


def prefetch(expr: Expr, values: Mapping[Var, Expr]) -> Block:
    """A hint for a load, at an address that may lie outside its buffer; none if computing that could fault or hang."""
    if not isinstance(expr, Load):
        return ()
    address = byte_address(expr, values)
    parts = walk.subexpressions(address)
    is_risky = any(isinstance(part, Load) or (isinstance(part, Call) and not part.callee.builtin) for part in parts)
    return () if is_risky else (Effect("prefetch", (address,)),)


def round_down(value: Expr, multiple: int) -> Expr:
    """For a value that is not negative."""
    if multiple & (multiple - 1) == 0 and build.integer_value(value) is None:
        return build.binary(Opcode.AND, value, -multiple) if multiple > 1 else value
    return build.mul(build.quot(value, multiple), multiple)


def quotient(value: Expr, divisor: Expr | int) -> Expr:
    """Of a value that is not negative by a positive one."""
    known = divisor if isinstance(divisor, int) else build.integer_value(divisor)
    if known and known.bit_count() == 1 and build.integer_value(value) is None:
        return build.binary(Opcode.SHR, value, known.bit_length() - 1) if known > 1 else value
    return build.quot(value, divisor)


def remainder(value: Expr, divisor: Expr | int) -> Expr:
    return build.binary(Opcode.REM, value, divisor)


def ceil_div(value: Expr, divisor: int | Expr) -> Expr:
    return quotient(build.add(value, divisor - 1 if isinstance(divisor, int) else build.sub(divisor, 1)), divisor)


def advanced(loop: For, iterations: Expr) -> Expr:
    """The loop's variable after so many iterations."""
    return build.add(loop.start, build.mul(iterations, loop.step))


def trips(loop: For) -> Expr:
    return build.trip_count(loop.start, loop.stop, loop.step)


@contextmanager
def in_blocks(code: Code, loop: For, size: int) -> Iterator[For]:
    """Emits a loop over blocks of so many iterations, and gives the loop over one block."""
    total = code.let("trips", trips(loop))
    with code.loop("block", build.ZERO, total, size) as done:
        end = build.minimum(build.add(done, size), total)
        yield replace(loop, start=code.let("start", advanced(loop, done)), stop=code.let("stop", advanced(loop, end)))


def without_views(block: Block) -> Block:
    """Addresses the views that a block defines from their roots, so that the block's variables can be rewritten."""
    views = {stmt.buffer for stmt in walk.statements(block) if isinstance(stmt, Define) and stmt.buffer.origin}

    def load(expr: Expr) -> Expr:
        if isinstance(expr, Load) and expr.buffer in views:
            root = expr.buffer.root
            return Load(root, _origin(root), expr.type, expr.loc, build.flat_index(expr.buffer, expr.indices))
        return expr

    def statement(stmt: Stmt) -> Stmt:
        if isinstance(stmt, Store) and stmt.buffer in views:
            root = stmt.buffer.root
            return replace(stmt, buffer=root, indices=_origin(root), offset=build.flat_index(stmt.buffer, stmt.indices))
        return walk.map_blocks(stmt, statements)

    def statements(inner: Block) -> Block:
        return tuple(statement(stmt) for stmt in inner if not (isinstance(stmt, Define) and stmt.buffer in views))

    return statements(walk.rewrite_block(block, load)) if views else block


def _origin(buffer: Buffer) -> tuple[Expr, ...]:
    return (build.ZERO,) * len(buffer.shape)
