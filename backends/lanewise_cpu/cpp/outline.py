"""Cuts the work of each thread team out into a function, which may return early and has its own variables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

from lanewise import ir
from lanewise.codegen.cfamily.ranges import Range
from lanewise.ir import walk

Parameters: TypeAlias = Sequence[ir.Var | ir.Buffer]


@dataclass
class Share:
    """One thread's part. Its first two parameters are the thread's number and the size of the team."""

    name: str
    region: ir.Parallel
    parameters: Parameters
    ranges: dict[ir.Var, Range] = field(default_factory=dict)

    @cached_property
    def partials(self) -> set[ir.Buffer]:
        """The buffers that hold one result for each thread."""
        stores = (stmt for stmt in self.region.body if isinstance(stmt, ir.Store))
        return {store.buffer for store in stores if store.indices == (self.region.thread,)}


def outlined(body: ir.Block, parameters: Parameters, prefix: str) -> tuple[ir.Block, dict[str, Share]]:
    """Leaves in the place of each team an effect, named like its share, that reads what the share takes."""
    regions: dict[str, ir.Parallel] = {}
    shares: dict[str, Share] = {}

    def cut(stmt: ir.Stmt) -> ir.Stmt:
        if not isinstance(stmt, ir.Parallel):
            return stmt
        regions[name := f"{prefix}_{len(regions) + 1}"] = stmt
        return ir.Effect(name)

    def fill(stmt: ir.Stmt) -> ir.Stmt:
        if not (isinstance(stmt, ir.Effect) and stmt.name in regions):
            return stmt
        region = regions[stmt.name]
        taken = sorted(used_in(region.body) & outside.keys(), key=outside.__getitem__)
        shares[stmt.name] = Share(stmt.name, region, (region.thread, region.team, *taken))
        return replace(stmt, args=(region.threads, *(each for each in taken if isinstance(each, ir.Var))))

    body = _changed(body, cut)
    defined = (stmt.buffer for stmt in walk.statements(body) if isinstance(stmt, ir.Define))
    outside = {each: at for at, each in enumerate(dict.fromkeys([*parameters, *defined, *walk.assigned_in(body)]))}
    return _changed(body, fill), shares


def used_in(block: ir.Block) -> set[ir.Var | ir.Buffer]:
    """The variables that a block reads, and the buffers that it touches."""
    reached = {part.buffer.root for part in walk.expressions(block) if isinstance(part, ir.Load | ir.Address)}
    return {*walk.read_in(block), *reached, *walk.stored_in(block)}


def _changed(block: ir.Block, change: Callable[[ir.Stmt], ir.Stmt]) -> ir.Block:
    """From the outside in."""
    return tuple(walk.map_blocks(change(stmt), lambda inner: _changed(inner, change)) for stmt in block)
