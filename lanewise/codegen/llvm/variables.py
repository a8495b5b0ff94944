"""Variables in SSA form. A join gets a phi only for a variable that is read after it: most are dead at most joins."""

from typing import TypeAlias

from lanewise import ir
from lanewise.codegen.llvm.body import Body
from lanewise.codegen.llvm.syntax import value_type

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

    def phi(self, join: Join, var: ir.Var) -> str:
        name = join.phis.get(var)
        if name is None:
            name = join.phis[var] = self.body.name_in(join.gap)
            self._unwritten.append((join, var))
        return name

    def write_phis(self) -> None:
        """Once every edge is known. A phi may call for others, which join the list."""
        for join, var in self._unwritten:
            sources = [(values[var], label) for label, values in join.edges]
            incoming = ", ".join(
                [f"[{at if isinstance(at, str) else self.phi(at, var)}, %{label}]" for at, label in sources]
            )
            join.gap.lines.append(f"  {join.phis[var]} = phi {value_type(var.type)} {incoming}")
