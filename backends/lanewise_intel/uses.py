"""How the planned kernels reach each access of the source."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from lanewise import ir
from lanewise.analysis.access import Site, sites
from lanewise.gpu import plan
from lanewise.gpu.paths import first_variant
from lanewise.ir import walk
from lanewise_intel.steering import AccessKey, key_of


@dataclass
class Use:
    """The loads and stores of one buffer that are written alike. `site` is the most deeply nested of them.

    `transfers` are by kernel. With none, the accesses go to memory one by one, where they stand.
    """

    site: Site
    number: int  # among the uses of its buffer, from 1
    transfers: list[tuple[plan.DeviceKernel, plan.Transfer]] = field(default_factory=list)


def uses(whole: plan.Plan) -> list[Use]:
    """As the main path makes them, if it does. One that only finds its value in a register is left out."""
    written: dict[AccessKey, list[Site]] = defaultdict(list)
    for site in sites(whole.source.body):
        if site.loops and site.access.buffer.root in whole.source.buffers:
            written[key_of(site.access)].append(site)
    numbers: dict[ir.Buffer, int] = defaultdict(int)
    every: dict[AccessKey, Use] = {}
    for key, alike in written.items():
        numbers[key[0]] += 1
        every[key] = Use(max(alike, key=lambda site: len(site.loops)), numbers[key[0]])
    stops, reached = first_variant(whole), set[AccessKey]()
    for is_main in (True, False):
        kernels = [stop.kernel for stop in stops if stop.is_main == is_main]
        present = {key_of(site.access) for kernel in kernels for site in sites(kernel.body)}
        waiting = written.keys() & present
        for kernel in kernels:
            reached |= waiting & {key_of(site.access) for site in sites(tuple(_without_tails(kernel.body)))}
            for transfer in kernel.transfers:
                if (key := key_of(transfer.access)) in written:
                    every[key].transfers.append((kernel, transfer))
                    reached.add(key)
                    waiting.add(key)
        written = {key: alike for key, alike in written.items() if key not in waiting}
    return [use for key, use in every.items() if key in reached]


def _without_tails(block: ir.Block) -> Iterator[ir.Stmt]:
    for stmt in block:
        if not (isinstance(stmt, ir.For) and stmt.label == plan.TAIL):
            yield walk.map_blocks(stmt, lambda inner: tuple(_without_tails(inner)))
