"""A front end's builder: it names temporaries, knows their ranges, and keeps expressions shallow."""

from collections import Counter

from lanewise.frontend.intervals import Interval, interval, returned
from lanewise.ir import APPROXIMATE, NOWHERE, Assign, Call, Const, Expr, If, Op, Stmt, Type, Unpack, Var, build, walk
from lanewise.ir.builder import BlockBuilder

_DEEPEST = 32
_LARGEST_REPEATED = 8


class Builder(BlockBuilder):
    def __init__(self) -> None:
        super().__init__()
        self.loc = NOWHERE  # of the statement that is being lowered
        self.temporaries: set[Var] = set()
        self.ranges: dict[Var, Interval] = {}  # of sizes, loop variables and temporaries
        self._taken: set[str] = set()
        self._repeats: Counter[str] = Counter()
        self._measures: dict[int, tuple[int, int, Expr]] = {}  # by identity; holding the node keeps its id taken

    def unique(self, name: str) -> str:
        """`name` the first time, then `name.2` and so on."""
        if name in self._taken:
            return self._numbered(name)
        self._taken.add(name)
        return name

    def _numbered(self, name: str) -> str:
        self._repeats[name] += 1
        return f"{name}.{self._repeats[name] + 1}"

    def temporary(self, type_: Type) -> Var:
        self.temporaries.add(var := Var(self._numbered("t"), type_))
        return var

    def snapshot(self, expr: Expr) -> Var:
        """A variable that keeps the value that `expr` has now."""
        var = self.temporary(expr.type)
        self.emit(Assign(var, expr, self.loc))
        if var.type.is_integer:
            self.ranges[var] = self.interval(expr)
        return var

    def unpack(self, call: Call) -> tuple[Var, ...]:
        """Variables that keep the results of the call."""
        targets = tuple(map(self.temporary, call.callee.results))
        self.emit(Unpack(targets, call, self.loc))
        self.ranges |= {var: returned(call.callee, at) for at, var in enumerate(targets) if var.type.is_integer}
        return targets

    def interval(self, expr: Expr) -> Interval:
        return interval(expr, self.ranges)

    def size(self, expr: Expr) -> int:
        return self._measure(expr)[1]

    def shallow(self, expr: Expr) -> Expr:
        return self.snapshot(expr) if self._measure(expr)[0] > _DEEPEST else expr

    def is_cheap(self, expr: Expr) -> bool:
        return self.size(expr) <= _LARGEST_REPEATED and not any(
            isinstance(part, Call) or (isinstance(part, Op) and part.code in APPROXIMATE)
            for part in walk.subexpressions(expr)
        )

    def reusable(self, expr: Expr) -> Expr:
        """An expression with this value that costs little to write twice."""
        return expr if self.is_cheap(expr) else self.snapshot(expr)

    def choose(self, condition: Expr, then: tuple[list[Stmt], Expr], otherwise: tuple[list[Stmt], Expr]) -> Expr:
        """One of two values, each with the statements that it needs; only the chosen side runs."""
        if (known := build.integer_value(condition)) is not None:
            block, value = then if known else otherwise
            self.emit(*block)
            return value
        if not then[0] and not otherwise[0]:
            return build.select(condition, then[1], otherwise[1])
        result = self.temporary(then[1].type)
        if result.type.is_integer:
            self.ranges[result] = self.interval(then[1]).union(self.interval(otherwise[1]))
        first, second = ((*block, Assign(result, value, self.loc)) for block, value in (then, otherwise))
        self.emit(If(condition, first, second, self.loc))
        return result

    def _measure(self, expr: Expr) -> tuple[int, int, Expr]:
        """The depth and the number of nodes."""
        if isinstance(expr, Var | Const):
            return 1, 1, expr
        if id(expr) not in self._measures:
            depths, sizes, _ = zip((0, 0, expr), *map(self._measure, walk.operands(expr)), strict=True)
            self._measures[id(expr)] = 1 + max(depths), 1 + sum(sizes), expr
        return self._measures[id(expr)]
