"""Finds the stencils that pass whole images through temporaries, which a strip's rows can stand in for."""

from collections.abc import Iterator

from lanewise.analysis.access import sites
from lanewise.cpu.machine import Machine
from lanewise.cpu.policy.stencils import has_edges, is_pointwise
from lanewise.ir import Block, Define, For, build, walk
from lanewise.schedule import Recompute
from lanewise.schedule.replay import Draft

_RATIO = 8  # of a strip's rows to those that are computed twice
_MOST_PRODUCERS = 8


def fuse_producers(draft: Draft, machine: Machine) -> None:
    body, cache = draft.program.kernel.body, machine.l2 // 2
    for block in (body, *(loop.body for loop in walk.every_loop(body))):
        for *producers, consumer in _chains(block, cache):
            ids = tuple(each.label for each in producers)
            while ids and not draft.tries(Recompute(consumer.label, ids, cache, _RATIO)):
                ids = ids[1:]


def _chains(block: Block, cache: int) -> Iterator[list[For]]:
    """Loops that store only to large temporaries, with the first after them that stores to something else."""
    local = (stmt.buffer for stmt in block if isinstance(stmt, Define) and not stmt.buffer.origin)
    sizes = {each: build.integer_value(build.mul(build.product(each.shape), each.dtype.itemsize)) for each in local}
    large = {buffer for buffer, size in sizes.items() if size is None or size > cache}
    chain: list[For] = []
    for loop in (stmt for stmt in block if isinstance(stmt, For)) if large else ():
        stored = walk.stored_in((loop,))
        if not _is_stencil(loop):
            chain = []
        elif stored <= large:
            chain.append(loop)
        else:
            yield from [[*chain[-_MOST_PRODUCERS:], loop]] if chain else []
            chain = []


def _is_stencil(loop: For) -> bool:
    # Once a loop is cut into strips, its edges can no longer be peeled.
    if not walk.outermost(loop.body) and has_edges(loop):
        return False
    return is_pointwise((loop,), [site for site in sites((loop,)) if site.writes])
