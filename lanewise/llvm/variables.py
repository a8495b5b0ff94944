"""Variables in SSA form. A join gets a phi only for a variable that is read after it: most are dead at most joins."""

from typing import TypeAlias

from lanewise import ir
from lanewise.llvm.body import Body
from lanewise.llvm.syntax import value_type

# Idle lanes read variables that nothing has set, and may divide by them, so these are not `undef`.
UNSET = "zeroinitializer"

Values: TypeAlias = dict[ir.Var, "str | Join"]
Edge: TypeAlias = tuple[
    str, Values
]  # a jump: the block that it leaves, and the variables there that the join must know


class Join:
    """The start of the current block. It stands for the value of each variable that may differ between its edges."""

    def __init__(self, body: Body, edges: list[Edge]) -> None:
        self.edges, self.gap = edges, body.gap()
        self.phis: dict[ir.Var, str] = {}


class Variables:
    def __init__(self, body: Body) -> None:
        self.body = body
        self._unwritten: list[tuple[Join, ir.Var]] = []

    def read(self, var: ir.Var, values: Values) -> str:
        known = values.get(var, UNSET)
        if isinstance(known, str):
            return known
        phi = known.phis.get(var)
        if phi is None:
            phi = known.phis[var] = self.body.name_in(known.gap)
            self._unwritten.append((known, var))
        return phi

    def write_phis(self) -> None:
        """Once every edge is known. A phi may call for others, which join the list."""
        for join, var in self._unwritten:
            incoming = ", ".join([f"[{self.read(var, values)}, %{label}]" for label, values in join.edges])
            join.gap.lines.append(f"  {join.phis[var]} = phi {value_type(var.type)} {incoming}")
