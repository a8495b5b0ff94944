"""What each item of a nest keeps in the workspace, where its body takes several launches."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from lanewise import ir
from lanewise.analysis.liveness import exposed_in
from lanewise.gpu import host
from lanewise.gpu.lower.builder import SLICE_ALIGNMENT
from lanewise.gpu.lower.context import Context
from lanewise.gpu.nests import Nest
from lanewise.ir import build, walk
from lanewise.ir.layouts import map_accesses


class ItemState:
    """For calls in which the nest has at most `most` items."""

    def __init__(self, context: Context, nest: Nest, most: int) -> None:
        self.context, self.nest, items = context, nest, context.items(nest)
        is_few = build.le(items, most)
        self._items = build.select(is_few, items, build.ZERO) if context.is_fixed(items) else build.const(most)
        self._shape = tuple(map(context.trips, nest.loops))
        self._saved: dict[ir.Var, ir.Buffer] = {}

    def restoring(self, block: Iterable[ir.Stmt]) -> ir.Block:
        """Code for a launch: first it loads what it needs of the variables that earlier ones have saved."""
        needed = exposed_in(block := tuple(block))
        loads = (ir.Assign(var, build.load(array, *self.nest.item)) for var, array in self._saved.items())
        return (*(load for load in loads if load.target in needed), *block)

    def saving(self, block: ir.Block, later: ir.Block) -> ir.Block:
        """As `restoring`, and it ends by saving what the `later` code needs."""
        needed, new, stores = exposed_in(later), dict[ir.Var, ir.Buffer](), list[ir.Stmt]()
        for var in filter(needed.__contains__, walk.assigned_in(block)):
            if var not in self._saved:
                name = self.context.unique(f"{var.name.partition('.')[0]}_saved")
                new[var] = self.context.reserve(build.dense_buffer(name, var.type, self._shape), self._items)
            stores.append(ir.Store(new.get(var) or self._saved[var], self.nest.item, var))
        whole = self.restoring((*block, *stores))
        self._saved |= new
        return whole

    def with_buffers_kept(self, block: ir.Block, defines: Iterable[ir.Define]) -> ir.Block:
        """Makes each of these local buffers a row of one that all items share, and that outlasts a launch."""
        for define in defines:
            block = self._kept(tuple(stmt for stmt in block if stmt is not define), define.buffer)
        return block

    def _kept(self, block: ir.Block, local: ir.Buffer) -> ir.Block:
        context, multiple = self.context, SLICE_ALIGNMENT // local.dtype.itemsize
        elements = host.saturated_product(build.maximum(extent, 0) for extent in local.shape)
        pitch = build.mul(context.count("pitch", host.ceil_div(elements, multiple), []), multiple)
        shape, strides = (build.product(self._shape), *local.shape), (pitch, *local.strides)
        whole = replace(local, name=context.unique(local.name), shape=shape, strides=strides)
        context.reserve(whole, host.saturated_product((self._items, pitch)))
        context.moved(local, whole)
        item, rank = build.total(map(build.mul, self.nest.item, build.suffix_products(self._shape))), len(local.shape)

        @cache
        def moved(buffer: ir.Buffer) -> ir.Buffer:
            row = ir.Slice(whole, (item, *[build.ZERO] * rank), (None, *[1] * rank))
            origin = replace(buffer.origin, source=moved(buffer.origin.source)) if buffer.origin else row
            return replace(buffer, offset=build.add(buffer.offset, build.mul(item, pitch)), origin=origin)

        return map_accesses(block, lambda at: (moved(at.buffer) if at.buffer.root is local else at.buffer, at.indices))
