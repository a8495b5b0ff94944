"""Numbers the iterations of a nest, so that a grid of one dimension can take them."""

from collections.abc import Sequence

from lanewise import ir
from lanewise.gpu import host
from lanewise.gpu.lower.builder import Builder, iteration, when
from lanewise.gpu.nests import has
from lanewise.ir import build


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
