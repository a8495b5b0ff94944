"""Launches that are decided, but whose kernels are yet to be made at each width."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeAlias

from lanewise import ir
from lanewise.gpu.budget import Effort
from lanewise.gpu.lower.builder import Builder, Grid
from lanewise.gpu.lower.context import Context
from lanewise.gpu.nests import Nest
from lanewise.gpu.steps.tiles import Tiles
from lanewise.ir import build, walk

RECIPE = "recipe"


@dataclass(frozen=True)
class Recipe:
    """How to make one launch at any width. `source` is the code that it stands for.

    The kernel does nothing unless all `conditions` hold. Each has a value only if those before it hold.
    """

    role: str
    source: ir.Block
    make: Callable[[Builder], Grid]
    effort: Effort
    conditions: tuple[ir.Expr, ...]


def recipes_in(steps: Iterable[ir.Stmt]) -> list[int]:
    launches = (stmt for stmt in walk.statements(steps) if isinstance(stmt, ir.Effect) and stmt.name == RECIPE)
    return [build.integer_value(stmt.args[0]) or 0 for stmt in launches]


class Recipes:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.all: list[Recipe] = []
        self._conditions: tuple[ir.Expr, ...] = ()

    @contextmanager
    def only_if(self, condition: ir.Expr) -> Iterator[None]:
        """For the launches in a branch that the device decides."""
        outer, self._conditions = self._conditions, (*self._conditions, condition)
        yield
        self._conditions = outer

    def launch(
        self, role: str, source: Iterable[ir.Stmt], make: Callable[[Builder], Grid], most: Effort = Effort.ALL_WIDTHS
    ) -> ir.Block:
        """A host step, which each variant fills in at its own width."""
        source = tuple(source)
        effort = min(self.context.budget.effort(source), most)
        self.all.append(Recipe(role, source, make, effort, self._conditions))
        return (ir.Effect(RECIPE, (build.const(len(self.all) - 1),)),)

    def as_fallback(self, steps: ir.Block) -> ir.Block:
        """Marks steps that only unusual sizes take, which are not worth a kernel for each width."""
        for index in recipes_in(steps):
            self.all[index] = replace(self.all[index], effort=min(self.all[index].effort, Effort.TWO_WIDTHS))
        return steps


# Gives the host's steps for a nest in tiles. Its last argument computes the same without them. It raises Blocked if the
# device has no use for the tiles.
TileLowering: TypeAlias = Callable[[Recipes, Nest, Tiles, ir.Block], ir.Block]
