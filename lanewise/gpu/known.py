"""Which loops the host can reach, and which values it has there."""

from collections import Counter
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from lanewise import ir
from lanewise.analysis.facts import Facts
from lanewise.codegen.cfamily.scopes import Scopes
from lanewise.gpu import host
from lanewise.ir import walk
from lanewise.program import Program


@dataclass(frozen=True)
class Known:
    values: frozenset[ir.Var]  # by the time of a launch
    fixed: frozenset[ir.Var]  # before a variant is chosen

    def knows(self, *exprs: ir.Expr) -> bool:
        return all(host.can_evaluate(expr, self.values) for expr in exprs)

    def is_fixed(self, *exprs: ir.Expr) -> bool:
        return all(host.can_evaluate(expr, self.fixed) for expr in exprs)

    def with_value(self, var: ir.Var, is_fixed: bool = False) -> "Known":
        return Known(self.values | {var}, self.fixed | {var} if is_fixed else self.fixed)


class HostView:
    """`at` has each loop whose bounds the host knows, and that it would reach if it ran the loops around.

    Of those, the `uncertain` ones stand in a branch that only the device can decide.
    """

    def __init__(self, kernel: ir.Kernel) -> None:
        given = frozenset((*kernel.scalars, *kernel.sizes))
        writes = Counter(var for stmt in walk.statements(kernel.body) for var in walk.writes(stmt))
        hoisted = Scopes.of(kernel.body, given).hoisted
        self.constants = {var for var, count in writes.items() if count == 1 and var not in hoisted}
        self.at: dict[ir.Var, Known] = {}
        self.uncertain: set[ir.Var] = set()
        self._visit(kernel.body, Known(given, given))

    def _visit(self, block: ir.Block, known: Known) -> None:
        for stmt in block:
            if isinstance(stmt, ir.If):
                self._visit(stmt.then, known)
                self._visit(stmt.otherwise, known)
                if not known.knows(stmt.condition):
                    self.uncertain.update(loop.var for loop in walk.outermost((stmt,)))
            elif not isinstance(stmt, ir.Assign | ir.For) or not known.knows(*walk.operands(stmt)):
                continue
            elif isinstance(stmt, ir.For):
                self.at[stmt.var] = known
                if not (walk.exits(stmt.body, ir.Break) or walk.exits(stmt.body, ir.Continue)):
                    self._visit(stmt.body, known.with_value(stmt.var))
            elif stmt.target in self.constants and not stmt.target.type.is_float:
                known = known.with_value(stmt.target, known.is_fixed(stmt.value))


_VIEWS: WeakKeyDictionary[Facts, HostView] = WeakKeyDictionary()


def host_view(program: Program) -> HostView:
    """Worked out once for each body, as its facts are."""
    if program.facts not in _VIEWS:
        _VIEWS[program.facts] = HostView(program.kernel)
    return _VIEWS[program.facts]
