"""Adds statements to a kernel, and names its variables."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from enum import IntEnum
from typing import TypeVar

from lanewise.ir import I64, Const, Expr, Intrinsic, Load, Type, Var, build, walk
from lanewise.specializer.code.faults import Raises
from lanewise.specializer.code.ranges import Ranges
from lanewise.specializer.code.tree import Assign, Block, Check, Group, If, Loop, Place, Statement

Emitted = TypeVar("Emitted", bound=Statement)

_SMALL = 16  # nodes in an integer expression that is written out again in place of being named
_LARGEST_DEFINITION = 200


class Care(IntEnum):
    """How much a kernel allows for. A call that needs more fails, and is made again by the next."""

    USUAL = 0
    CAREFUL = 1  # wraps every negative index, and stretches extents that turn out to be 1
    EXACT = 2  # also stops at the very statement where Python would raise, and says which


class Builder:
    """A variable is set in one place, unless it is a slot: slots carry values round loops and out of branches."""

    def __init__(self, place: Place, care: Care) -> None:
        self.place, self.care, self.is_careful = place, care, care > Care.USUAL
        self.block: Block = []
        self.ranges = Ranges()
        self.slots: set[Var] = set()
        self.births: dict[Var, int] = {}
        self.clock = 0  # orders the making of variables and arrays, and the writes to arrays
        self.now: int | None = None  # while statements are added to an earlier place, the time of that place
        self.last_write = 0
        self.last_doubt = 0  # when a loop last read a copy that stands for a view
        self.depth = 0  # how many of the user's loops are around `block`
        self.hints: dict[str, str] = {}  # what the user calls each name
        self._uses: dict[str, int] = {}

    def tick(self) -> int:
        self.clock += 1
        return self.clock

    def name(self, hint: str) -> str:
        """The number keeps it apart from the language's own names."""
        stem = re.sub(r"\W", "_", hint, flags=re.ASCII).strip("_0123456789")[:40] or "t"
        self._uses[stem] = self._uses.get(stem, 0) + 1
        self.hints[name := f"{stem}_{self._uses[stem]}"] = hint
        return name

    def variable(self, hint: str, type_: Type) -> Var:
        var = Var(self.name(hint), type_)
        self.births[var] = self.tick()
        return var

    def slot(self, hint: str, type_: Type) -> Var:
        self.slots.add(var := self.variable(hint, type_))
        return var

    def emit(self, statement: Emitted) -> Emitted:
        self.block.append(statement)
        return statement

    def assign(self, target: Var | Load, value: Expr) -> None:
        if target != value or isinstance(target, Load):
            self.emit(Assign(self.place, target, value))

    def reserve(self) -> Block:
        """A place for statements that are not known yet."""
        return self.emit(Group(self.place)).body

    def require(self, condition: Expr, error: type[Exception], message: str) -> None:
        if condition == build.FALSE:
            raise Raises(error, message)
        if condition != build.TRUE:
            self.emit(Check(self.place, condition, error, message))

    def is_steady(self, expr: Expr) -> bool:
        """Whether it would have the same value later."""
        return not any(isinstance(part, Load) or part in self.slots for part in walk.subexpressions(expr))

    def is_older(self, expr: Expr, time: int) -> bool:
        return all(self.births[var] <= time for var in walk.variables(expr))

    def is_cheap(self, expr: Expr) -> bool:
        """Whether it may be written several times in one statement."""
        parts = walk.subexpressions(expr)
        is_index = all(part.type == I64 and not isinstance(part, Intrinsic | Load) for part in parts)
        return isinstance(expr, Var | Const) or (is_index and len(parts) <= _SMALL)

    def is_plain(self, expr: Expr) -> bool:
        """Whether it is steady, and too cheap to need a name."""
        return self.is_cheap(expr) and self.is_steady(expr)

    def named(self, expr: Expr, hint: str = "t") -> Expr:
        """Its present value, as a plain expression."""
        if self.is_plain(expr):
            return expr
        var = self.variable(hint, expr.type)
        self.assign(var, expr)
        if not expr.type.is_float:
            self.ranges.intervals[var] = self.ranges.interval(expr)
        if (
            self.is_steady(expr)
            and len(walk.subexpressions(whole := self.ranges.expanded(expr))) <= _LARGEST_DEFINITION
        ):
            self.ranges.definitions[var] = whole
        return var

    def shared(self, expr: Expr) -> Expr:
        """For use several times in one statement."""
        return expr if isinstance(expr, Var) else self.named(expr)

    @contextmanager
    def inside(self, block: Block, depth: int | None = None, place: Place | None = None) -> Iterator[None]:
        saved = self.block, self.depth, self.place
        self.block, self.depth, self.place = block, self.depth if depth is None else depth, place or self.place
        try:
            yield
        finally:
            self.block, self.depth, self.place = saved

    @contextmanager
    def when(self, condition: Expr) -> Iterator[None]:
        with self.inside(self.emit(If(self.place, condition)).then):
            yield

    def counter(self, hint: str, start: Expr, stop: Expr, step: Expr = build.ONE) -> Var:
        """The variable of a loop over this range."""
        var, sign = self.variable(hint, I64), build.integer_value(step)
        if sign is None and self.ranges.is_natural(step):
            sign = 1
        if sign and self.is_steady(start) and self.is_steady(stop):
            self.ranges.bounds[var] = (start, build.sub(stop, 1)) if sign > 0 else (build.add(stop, 1), start)
        return var

    @contextmanager
    def loops(self, shape: Sequence[Expr], order: Sequence[int] | None = None) -> Iterator[list[Expr]]:
        """A nest over every index of a shape. `order` lists the axes from the outermost loop inwards."""
        indices: list[Expr] = [build.ZERO] * len(shape)
        with ExitStack() as nest:
            for axis in range(len(shape)) if order is None else order:
                if shape[axis] != build.ONE:
                    indices[axis] = var = self.counter("ijklmnop"[axis % 8], build.ZERO, shape[axis])
                    loop = self.emit(Loop(self.place, var, (build.ZERO, shape[axis], build.ONE)))
                    nest.enter_context(self.inside(loop.body))
            yield indices
