"""Nests of independent loops whose bounds the host knows: what a grid is made of."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from types import UnionType

from lanewise import ir
from lanewise.analysis.access import sites, stride
from lanewise.gpu import host
from lanewise.gpu.lower.builder import Builder, iteration, when
from lanewise.gpu.lower.context import Context
from lanewise.ir import build, walk


def has(block: Iterable[ir.Stmt], kind: type | UnionType) -> bool:
    return any(isinstance(stmt, kind) for stmt in walk.statements(block))


def loaded_in(block: Iterable[ir.Stmt]) -> set[ir.Buffer]:
    return {expr.buffer.root for expr in walk.expressions(block) if isinstance(expr, ir.Load)}


def contiguity(block: ir.Block, var: ir.Var) -> int:
    """How much of a block's traffic moves to the next element when `var` does. Stores and inner loops count more."""
    changing = walk.assigned_in(block).keys() - {
        stmt.var for stmt in walk.statements(block) if isinstance(stmt, ir.For)
    }
    moving = (site for site in sites(block) if stride(site.access, var, changing) in (build.ONE, build.const(-1)))
    return sum((2 + site.writes) * (4 if site.loops else 1) for site in moving)


def can_repeat(context: Context, lead: ir.Block, rest: ir.Block) -> bool:
    """Whether each thread that runs a part of `rest` can first run `lead` for itself."""
    if not all(isinstance(stmt, ir.Assign | ir.Unpack | ir.Check | ir.If) for stmt in walk.statements(lead)):
        return False
    return loaded_in(lead).isdisjoint(context.with_partners(walk.stored_in(rest)))


@dataclass(frozen=True)
class Nest:
    """`leads[k]` runs in `loops[k]`, ahead of the next loop or of `body`. The loops' own bodies are not used."""

    loops: tuple[ir.For, ...]
    leads: tuple[ir.Block, ...]
    body: ir.Block

    @classmethod
    def of(cls, context: Context, loop: ir.For) -> "Nest":
        match loop.body:
            case (*lead, ir.For() as inner) if context.is_independent(inner) and context.knows(inner.start, inner.stop):
                if can_repeat(context, tuple(lead), (inner,)):
                    rest = cls.of(context, inner)
                    return cls((loop, *rest.loops), (tuple(lead), *rest.leads), rest.body)
        return cls((loop,), ((),), loop.body)

    @property
    def source(self) -> ir.Block:
        body = self.body
        for loop, lead in zip(reversed(self.loops), reversed(self.leads), strict=True):
            body = (replace(loop, body=(*lead, *body)),)
        return body

    def items(self, context: Context) -> ir.Expr:
        return build.product(map(context.trips, self.loops))

    def ending_in(self, *last: ir.For) -> "Nest | None":
        """The same nest with these loops innermost, if it can be."""
        if all(a is b for a, b in zip(reversed(last), reversed(self.loops), strict=False)):
            return self
        lead = [stmt for each in self.leads for stmt in each]
        if has(lead, ir.Check):
            return None
        loops = (*(loop for loop in self.loops if not any(loop is each for each in last)), *last)
        return Nest(loops, ((),) * len(loops), (*lead, *self.body))


def entered(
    builder: Builder, loops: Sequence[ir.For], leads: Sequence[ir.Block], tiles: dict[ir.Var, ir.Expr], body: ir.Block
) -> tuple[ir.Block, ir.Expr]:
    """Code that takes the item's number apart into the loops' variables and then `tiles`, and the number of items.

    A check must run even when a loop after it is empty, so such a loop keeps one item, which does nothing else.
    """
    context = builder.context
    numbers = [context.var(f"{loop.var.name.partition('.')[0]}_number") for loop in loops]
    counts = [builder.on_host("count", context.trips(loop)) for loop in loops]
    checked = next((at for at, lead in enumerate(leads) if has(lead, ir.Check)), len(loops) + len(tiles))
    axes = [*zip(numbers, counts, strict=True), *tiles.items()]
    axes = [
        (var, builder.on_host("extent", build.maximum(count, 1)) if at > checked else count)
        for at, (var, count) in enumerate(axes)
    ]
    for at in reversed(range(len(loops))):
        exists = build.lt(numbers[at], counts[at]) if at > checked else build.TRUE
        body = when(exists, (iteration(loops[at], numbers[at]), *leads[at], *body))
    decoding: list[ir.Stmt] = []
    remaining: ir.Expr = builder.item
    for at, (var, extent) in reversed(list(enumerate(axes))):
        decoding.append(ir.Assign(var, host.rem(remaining, extent) if at else remaining))
        remaining = build.quot(remaining, extent)
    return (*decoding, *body), build.product(extent for _, extent in axes)
