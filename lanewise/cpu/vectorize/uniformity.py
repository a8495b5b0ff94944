"""How each value differs between the lanes of a vector: not at all, by a fixed step, or arbitrarily."""

from collections import Counter
from collections.abc import Iterable, Mapping

from lanewise.analysis.access import Access
from lanewise.analysis.liveness import Liveness
from lanewise.analysis.polynomial import Polynomial
from lanewise.cpu.vectorize.jumps import exit_test
from lanewise.ir import I64, Assign, Block, Expr, For, If, Stmt, Unpack, Var, While, walk

_UNIFORM = Polynomial({})


class Uniformity:
    """Of a block with no jumps. `steps` has the variables that grow by a constant from lane to lane.

    `results` are read after the block. If it is `masked`, they keep their values in the lanes that do not run.
    """

    def __init__(
        self, block: Block, steps: Mapping[Var, int], varying: Iterable[Var], results: Iterable[Var], masked: bool
    ) -> None:
        self.steps = dict(steps)
        self.varying = set(varying)
        self.liveness = Liveness(block, frozenset(results))
        self.kept = set(results) if masked else set()
        self._writes = Counter(var for stmt in walk.statements(block) for var in walk.writes(stmt))
        self._changed = True
        while self._changed:
            self._changed = False
            self._block(block, self.kept)

    def is_uniform(self, *exprs: Expr) -> bool:
        for part in walk.subexpressions(*exprs):
            if type(part) is Var and (part in self.varying or part in self.steps):
                return False
        return True

    def slope(self, expr: Expr) -> Polynomial | None:
        """The difference between neighbouring lanes of an integer, if they all have the same."""
        if isinstance(expr, Var) and expr in self.steps:
            return Polynomial.of(self.steps[expr])
        if self.is_uniform(expr):
            return _UNIFORM
        value, slope = Polynomial.of(expr), _UNIFORM
        for atom in value.atoms:
            if self.is_uniform(atom):
                continue
            parts = value.split(atom)
            if not isinstance(atom, Var) or atom not in self.steps or not parts or not self.is_uniform(*parts[0].atoms):
                return None
            slope += parts[0] * self.steps[atom]
        return slope if self._has_first_lane(expr) else None

    def _has_first_lane(self, expr: Expr) -> bool:
        """Whether scalar code can evaluate it for the first lane: a term that cancels out is evaluated too."""
        parts = walk.subexpressions(expr)
        return not any(part in self.varying for part in parts if isinstance(part, Var))

    def stride(self, access: Access) -> Polynomial | None:
        """The distance, in elements, between the addresses of neighbouring lanes, if they all have the same."""
        total = self.slope(access.offset) if access.offset else _UNIFORM
        for index, stride in zip(access.indices, access.buffer.strides, strict=True):
            slope = self.slope(index)
            if slope is None or total is None:
                return None
            if slope.terms:
                total += slope * Polynomial.of(stride)
        return total

    def diverges(self, loop: For | While) -> bool:
        """Whether lanes can leave the loop at different times."""
        test = exit_test(loop)
        return not self.is_uniform(*walk.operands(loop), *([test.condition] if test else []))

    def kept_in(self, stmt: If | For | While, kept: set[Var]) -> list[set[Var]]:
        """For each block of a statement, the variables that the lanes which skip it still need."""
        if not isinstance(stmt, If):
            return [kept | self.liveness.after(stmt) if self.diverges(stmt) else kept]
        if self.is_uniform(stmt.condition):
            return [kept, kept]
        return [kept | self.liveness.before_otherwise(stmt), kept | self.liveness.after(stmt)]

    def _block(self, block: Block, kept: set[Var]) -> None:
        for stmt in block:
            self._statement(stmt, kept)

    def _statement(self, stmt: Stmt, kept: set[Var]) -> None:
        match stmt:
            case Assign(target, value):
                self._set(target, value, kept)
            case Unpack(targets, call):
                for target in targets:
                    self._set(target, call, kept)
            case For() | While() | If():
                if isinstance(stmt, For):
                    self._set(stmt.var, stmt.start, set())
                for inner, inner_kept in zip(walk.blocks(stmt), self.kept_in(stmt, kept), strict=True):
                    self._block(inner, inner_kept)

    def _set(self, var: Var, value: Expr, kept: set[Var]) -> None:
        if var in self.varying or (var not in kept and self.is_uniform(value)):
            return
        is_index = var.type == I64 and var not in kept and self._writes[var] == 1
        slope = self.slope(value) if is_index else None
        step = slope and slope.constant
        if step and self.steps.get(var) == step:
            return
        self._changed = True
        if step and var not in self.steps:
            self.steps[var] = step
        else:
            self.steps.pop(var, None)
            self.varying.add(var)
